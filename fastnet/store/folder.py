"""The layout of a result folder.

Each table is a folder of parts. A part has the same file name, and the same runs, in every table
but `probes`, which is there only once a sweep has asked for some.
`0-schema.parquet` sorts first and has no rows: readers take the columns from it, and fastnet the
format version. Names that start with a dot are invisible to parquet readers. A file whose name has
none of the forms below is not fastnet's, and is never read or touched.
"""

import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from filelock import SoftFileLease, Timeout

from fastnet.plumbing.errors import InputError
from fastnet.plumbing.files import DRAFT, draft_beside, rename
from fastnet.store.migrations import require_known_columns
from fastnet.store.parts import is_current, opened, write_part
from fastnet.store.schema import DETAIL_TABLES, FORMAT_VERSION, SCHEMA_FILE, SCHEMA_OF

VERSION_KEY = b"fastnet_format_version"
SWEEPS, WEIGHTS, CHECKPOINTS, RUNGS = "sweeps", "weights", "checkpoints", "rungs"
PART = re.compile(r"part-\d+-[0-9a-f]{8}\.parquet")
RECORD = re.compile(r"[0-9a-f]{16}\.json")
# What a killed sweep leaves. The second form is format 1's, and may hold a first batch.
LEFT_OVER = re.compile(rf"{DRAFT.pattern}|\.{PART.pattern}\.(draft|ready)")
LEASE_SECONDS = 10  # how long the lock of a sweep that died on another machine holds the others up
EMPTY_LEASE_SECONDS = 1  # a sweep that died as it took the lock leaves one that never expires


def _empty_since(marker: Path) -> int | None:
    with suppress(FileNotFoundError):
        status = marker.stat()
        return None if status.st_size else status.st_mtime_ns
    return None


@contextmanager
def lock(folder: Path) -> Iterator[None]:
    """A file that its holder keeps touching, since Lustre and some NFS have no locks."""
    marker = folder / ".lease"
    lease = SoftFileLease(marker, lease_duration=LEASE_SECONDS)
    while not lease.is_locked:
        before = _empty_since(marker)
        with suppress(Timeout):
            lease.acquire(timeout=EMPTY_LEASE_SECONDS)
        if before and before == _empty_since(marker):
            marker.unlink(missing_ok=True)
    try:
        yield
    finally:
        lease.release()


def new_part_name(after: Iterable[str] = ()) -> str:
    """It sorts behind those names, even if another machine's clock made them."""
    later = [int(name.split("-")[1]) + 1 for name in after if PART.fullmatch(name)]
    return f"part-{max([time.time_ns() // 10**6, *later])}-{uuid4().hex[:8]}.parquet"


def names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except FileNotFoundError:
        return []


def holds_results(folder: Path) -> bool:
    """False where a sweep may start a new folder. InputError for one that it must not touch."""
    schema_file = folder / "runs" / SCHEMA_FILE
    if not folder.exists():
        return False
    if folder.is_dir() and all(
        name.startswith(".") or (name in DETAIL_TABLES and (folder / name / SCHEMA_FILE).exists())
        for name in names_in(folder)
    ):
        return False
    if not schema_file.exists():
        raise InputError(
            f"{folder} is not a fastnet result folder: it has no runs/{SCHEMA_FILE}. "
            "Name a result folder or, for a sweep, one that is new or empty."
        )
    with opened(schema_file) as file:
        schema = file.physical_schema
    version = int((schema.metadata or {}).get(VERSION_KEY, 0))
    if not version:
        raise InputError(f"{folder} was not written by fastnet. Name another folder.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{folder} has format version {version}, and this fastnet knows {FORMAT_VERSION}. "
            "Upgrade fastnet, or name another folder."
        )
    require_known_columns("runs", schema.names, schema_file)
    return True


def _write_schema(table: str, folder: Path) -> None:
    schema = SCHEMA_OF[table].with_metadata({VERSION_KEY: str(FORMAT_VERSION)})
    write_part(schema.empty_table(), folder / SCHEMA_FILE)


def _has_current_schema(folder: Path, table: str) -> bool:
    if not (path := folder / table / SCHEMA_FILE).exists():
        return False
    with opened(path) as file:
        version = (file.physical_schema.metadata or {}).get(VERSION_KEY, 0)
        return int(version) == FORMAT_VERSION and is_current(table, file)


def update_table(folder: Path, table: str) -> None:
    """Make it, or give it today's schema. Hold the lock."""
    if not (folder / table).exists():
        (draft := folder / f".{table}").mkdir(exist_ok=True)
        _write_schema(table, draft)
        rename(draft, folder / table)
    elif not _has_current_schema(folder, table):
        _write_schema(table, folder / table)


def update_tables(folder: Path) -> None:
    """Give every table today's schema, and drop what a killed sweep left. Hold the lock."""
    for table in (*DETAIL_TABLES, "runs"):  # `runs` last: it marks the folder as whole
        update_table(folder, table)
    for place in (*SCHEMA_OF, SWEEPS, RUNGS):
        for name in filter(LEFT_OVER.fullmatch, names_in(folder / place)):
            (folder / place / name).unlink()


def create(folder: Path) -> None:
    """A folder that is new appears with all of its tables, or not at all."""
    if folder.exists():
        return
    draft = draft_beside(folder)
    try:
        draft.mkdir(parents=True)
        update_tables(draft)
        rename(draft, folder)
    except BaseException as error:
        shutil.rmtree(draft, ignore_errors=True)
        if not (isinstance(error, OSError) and folder.exists()):  # else another sweep was quicker
            raise
