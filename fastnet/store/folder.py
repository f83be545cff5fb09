"""The layout of a result folder, and its parquet files.

Each table is a folder of parts. A part has the same file name, and the same runs, in every table.
`0-schema.parquet` sorts first and has no rows: readers take the columns from it, and fastnet the
format version. Names that start with a dot are invisible to parquet readers.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from fastnet.plumbing.errors import InputError
from fastnet.plumbing.files import durable
from fastnet.store.schema import FORMAT_VERSION, SCHEMAS

SCHEMA_FILE = "0-schema.parquet"
VERSION_KEY = b"fastnet_format_version"
SWEEPS = "sweeps"
DETAIL_TABLES = tuple(table for table in SCHEMAS if table != "runs")


def lock(folder: Path) -> FileLock:
    return FileLock(folder / ".lock")


def write_part(table: pa.Table, file: IO[bytes]) -> None:
    floats = [field.name for field in table.schema if field.type == pa.float64()]
    pq.write_table(
        table,
        file,
        compression="zstd",
        use_dictionary=[name for name in table.column_names if name not in floats],
        use_byte_stream_split=floats,  # half the size of the dictionary that floats would get
        write_statistics=False,
        write_page_checksum=True,
    )


def part_names(folder: Path, table: str) -> list[str]:
    return sorted(path.name for path in (folder / table).glob("part-*.parquet"))


@contextmanager
def opened(path: Path) -> Iterator[pa.NativeFile]:
    """A part, held open so that a writer's replacing it cannot tear the read."""
    try:
        with pa.OSFile(os.fspath(path)) as file:
            yield file
    except PermissionError:
        raise
    except (OSError, pa.ArrowInvalid) as error:
        state = "damaged" if path.exists() else "missing"
        remedy = f"Delete {path.parent.parent / 'runs' / path.name} and run the sweep again, which "
        remedy += "trains only the runs that were in that part."
        if path.name == SCHEMA_FILE:
            remedy = "Copy it from another result folder."
        raise InputError(f"{path} is {state}. {remedy}") from error


def _visible(folder: Path) -> set[str]:
    return {name for name in os.listdir(folder) if not name.startswith(".")}


def holds_results(folder: Path) -> bool:
    """False where a sweep may start a new folder. InputError for one that it must not touch."""
    schema_file = folder / "runs" / SCHEMA_FILE
    if not folder.exists():
        return False
    if folder.is_dir() and all(
        name in DETAIL_TABLES and (folder / name / SCHEMA_FILE).exists()
        for name in _visible(folder)
    ):
        return False
    if not schema_file.exists():
        raise InputError(
            f"{folder} is not a fastnet result folder: it has no runs/{SCHEMA_FILE}. "
            "Name a result folder or, for a sweep, one that is new or empty."
        )
    with opened(schema_file) as file:
        version = int((pq.read_schema(file).metadata or {}).get(VERSION_KEY, 0))
    if not version:
        raise InputError(f"{folder} was not written by fastnet. Name another folder.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{folder} has format version {version}, and this fastnet knows {FORMAT_VERSION}. "
            "Upgrade fastnet, or name another folder."
        )
    return True


def _add_tables(folder: Path) -> None:
    for table in (*DETAIL_TABLES, "runs"):  # `runs` last: it marks the folder as whole
        if not (folder / table).exists():
            draft = folder / f".{table}"
            draft.mkdir(exist_ok=True)
            schema = SCHEMAS[table].with_metadata({VERSION_KEY: str(FORMAT_VERSION)})
            with durable(draft / SCHEMA_FILE) as file:
                pq.write_table(schema.empty_table(), file)
            draft.rename(folder / table)


def create(folder: Path) -> None:
    """Make the empty tables. A folder that is new appears with all of them, or not at all."""
    if not folder.exists():
        draft = folder.with_name(f".{uuid4().hex}.draft")
        try:
            draft.mkdir(parents=True)
            _add_tables(draft)
            draft.rename(folder)
        except OSError:
            shutil.rmtree(draft, ignore_errors=True)
            if not folder.exists():  # otherwise another sweep was quicker
                raise
    with lock(folder):
        _add_tables(folder)
