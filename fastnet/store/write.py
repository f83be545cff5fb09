"""Adding runs to a folder so that no crash, and no other writer, can spoil it.

A commit holds the folder's lock. It writes a draft of its part in every table, and then marks the
`runs` draft as ready. Only after that are the drafts renamed into place, `runs` last. So whoever
takes the lock after a crash finishes a commit that was ready, and drops one that was not.
"""

import json
import os
import time
from pathlib import Path
from typing import Any
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fastnet.plumbing.digest import digest
from fastnet.plumbing.files import durable, replacing, sync_folder
from fastnet.store import folder as layout
from fastnet.store.folder import DETAIL_TABLES, SWEEPS, part_names
from fastnet.store.read import read_part
from fastnet.store.schema import SCHEMAS

COMMIT_SECONDS = 2.0
BUFFER_BYTES = 48 * 2**20
# A part is rewritten with each commit until it holds this much, and then never touched again.
# Merging finished parts instead would pull files from under readers.
PART_BYTES = 6 * 2**20


class DoneRuns:
    """The ids of a folder's runs. Refreshing reads only the parts that changed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.ids: set[str] = set()
        self._stamps: dict[str, tuple[int, int]] = {}

    def refresh(self) -> set[str]:
        for name in part_names(self.folder, "runs"):
            path = self.folder / "runs" / name
            status = path.stat()
            if self._stamps.get(name) != (stamp := (status.st_ino, status.st_size)):
                for table in DETAIL_TABLES:
                    with layout.opened(self.folder / table / name) as file:
                        pq.read_metadata(file)
                self.ids.update(read_part(path, ["run_id"])["run_id"].to_pylist())
                self._stamps[name] = stamp  # last, so that Ctrl-C cannot make us forget a run
        return self.ids


def _publish(folder: Path, name: str) -> None:
    for table in DETAIL_TABLES:
        draft = folder / table / f".{name}.draft"
        if draft.exists():
            os.replace(draft, folder / table / name)
            sync_folder(draft.parent)
    os.replace(folder / "runs" / f".{name}.ready", folder / "runs" / name)


def _recover(folder: Path) -> None:
    for ready in (folder / "runs").glob(".*.ready"):
        _publish(folder, ready.stem[1:])
    for table in (*SCHEMAS, SWEEPS):
        for draft in (folder / table).glob(".*.draft"):
            draft.unlink()
    kept = set(part_names(folder, "runs"))
    for table in DETAIL_TABLES:  # left over once a user has deleted a damaged part's `runs` file
        for name in set(part_names(folder, table)) - kept:
            (folder / table / name).unlink()


class Writer:
    def __init__(self, folder: Path, record: dict[str, Any]) -> None:
        self.folder, self._done = folder, DoneRuns(folder)
        self._waiting: list[dict[str, pa.Table]] = []
        self._waiting_bytes, self._committed_at = 0, time.monotonic()
        self._start_part()
        layout.create(folder)
        with layout.lock(folder):
            _recover(folder)
            self.done = self._done.refresh()
            (folder / SWEEPS).mkdir(exist_ok=True)
            name = digest(json.dumps(record | {"started": None}))  # a repeat replaces its record
            with replacing(folder / SWEEPS / f"{name}.json") as file:
                file.write(json.dumps(record, indent=1).encode())

    def _start_part(self) -> None:
        self._name = f"part-{time.time_ns() // 10**6}-{uuid4().hex[:8]}.parquet"
        self._part = {table: schema.empty_table() for table, schema in SCHEMAS.items()}

    def add(self, tables: dict[str, pa.Table]) -> None:
        self._waiting.append(tables)
        self._waiting_bytes += sum(table.get_total_buffer_size() for table in tables.values())

    def commit(self, only_if_due: bool = False) -> None:
        """Put the added runs on the disk, but for any that another sweep has put there first."""
        early = time.monotonic() - self._committed_at < COMMIT_SECONDS
        if not self._waiting or (only_if_due and early and self._waiting_bytes < BUFFER_BYTES):
            return
        with layout.lock(self.folder):
            _recover(self.folder)
            new = {name: pa.concat_tables([t[name] for t in self._waiting]) for name in SCHEMAS}
            ids = new["runs"]["run_id"].to_pylist()
            if twice := self._done.refresh().intersection(ids):
                once = ~pc.field("run_id").isin(list(twice))
                new = {name: table.filter(once) for name, table in new.items()}
            if len(new["runs"]):
                self._extend_part(new)
            self.done.update(ids)
        self._waiting, self._waiting_bytes, self._committed_at = [], 0, time.monotonic()

    def _extend_part(self, new: dict[str, pa.Table]) -> None:
        name, part = self._name, self._part
        part = {
            table: pa.concat_tables([part[table], new[table]]).combine_chunks() for table in part
        }
        self._start_part()  # if this is cut short, a later commit must not build on a stale part
        for table, rows in part.items():
            with durable(self.folder / table / f".{name}.draft") as file:
                layout.write_part(rows, file)
            sync_folder(self.folder / table)
        runs = self.folder / "runs"
        os.replace(runs / f".{name}.draft", runs / f".{name}.ready")
        sync_folder(runs)
        _publish(self.folder, name)
        if sum(rows.nbytes for rows in part.values()) < PART_BYTES:
            self._name, self._part = name, part
