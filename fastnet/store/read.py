"""Tables from result folders, or from a sweep that kept them in memory."""

import json
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from fastnet.plumbing.errors import InputError
from fastnet.plumbing.wording import counted, listed
from fastnet.store.folder import RECORD, SWEEPS, holds_results, names_in
from fastnet.store.inventory import Inventory
from fastnet.store.parts import PART_BYTES, Columns, read_part
from fastnet.store.schema import SCHEMAS

Record = dict[str, Any]  # what a sweep was asked for
RECORD_KEYS = {
    *("started", "command", "settings", "rank_by", "activations"),
    *("data_settings", "data_fingerprint", "data_description"),
}


class Source:
    """Whole runs, each once, in parts. A run's rows are together, by step and then by layer."""

    paths: Sequence[Path] = ()
    homes: dict[str, Any]  # run id: the part that holds it

    def sweeps(self) -> list[Record]:
        """Oldest first."""
        raise NotImplementedError

    def _read_part(self, part: Any, table: str, columns: Columns, where: pc.Expression) -> pa.Table:
        raise NotImplementedError

    def by_part(self, run_ids: Iterable[str] | None = None) -> dict[Any, list[str]]:
        """Those of the runs that are here; by default all."""
        found: dict[Any, list[str]] = {}
        for run_id in self.homes if run_ids is None else run_ids:
            if (part := self.homes.get(run_id)) is not None:
                found.setdefault(part, []).append(run_id)
        return found

    def read(
        self,
        table: str,
        columns: Columns = None,
        run_ids: Iterable[str] | None = None,
        where: pc.Expression | None = None,
    ) -> pa.Table:
        pieces = []
        for part, ids in self.by_part(run_ids).items():
            wanted = pc.field("run_id").isin(ids)
            wanted = wanted if where is None else wanted & where
            pieces.append(self._read_part(part, table, columns, wanted))
        if not pieces:
            return SCHEMAS[table].empty_table().select(columns or SCHEMAS[table].names)
        return pa.concat_tables(pieces)


class Folders(Source):
    """A run that several folders hold is read from the first."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = paths

    @classmethod
    def of(cls, inventory: Inventory) -> "Folders":
        """Without looking through the folder again."""
        folders = cls([inventory.folder])
        folders.homes = _homes(inventory)
        return folders

    @cached_property
    def homes(self) -> dict[str, Any]:  # type: ignore[override]
        homes: dict[str, Any] = {}
        broken: set[str] = set()
        for inventory in map(Inventory, reversed(self.paths)):
            homes |= _homes(inventory)
            broken |= inventory.broken()
        if n := len(broken - homes.keys()):
            warnings.warn(
                f"Left out {counted(n, 'run')} whose rows are not all there, as in a copy made "
                "while a sweep ran. Copy the folder again, or run the sweep to train them again.",
                stacklevel=1,
            )
        return homes

    def _read_part(self, part: Any, table: str, columns: Columns, where: pc.Expression) -> pa.Table:
        folder, name = part
        if not (path := folder / table / name).exists() and table == "starts":
            return self.read(table, columns, run_ids=())  # its runs are whole without one
        return read_part(path, columns, where)

    def sweeps(self) -> list[Record]:
        records = [record for folder in self.paths for record in _records(folder / SWEEPS)]
        return sorted(records, key=lambda record: record["started"])


def _homes(inventory: Inventory) -> dict[str, Any]:
    parts = {name: (inventory.folder, name) for name in inventory.parts}
    return {run_id: parts[name] for run_id, name in inventory.homes.items()}


def _records(folder: Path) -> Iterator[Record]:
    names = [name for name in names_in(folder) if not name.startswith(".")]
    if strays := [name for name in names if not RECORD.fullmatch(name)]:
        text = f"Ignored {listed(strays)} in {folder}, which only sweeps should write to."
        warnings.warn(text, stacklevel=1)
    for name in filter(RECORD.fullmatch, names):
        try:
            record = json.loads((folder / name).read_bytes())
        except ValueError:
            record = None
        if not isinstance(record, dict) or not record.keys() >= RECORD_KEYS:
            raise InputError(f"{folder / name} is damaged. Delete it; the tables are not affected.")
        yield record


class Memory(Source):
    """Stands in for both a folder and its `Writer`."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._parts: list[list[dict[str, pa.Table]]] = [[]]  # each of one block or more
        self._part_bytes = 0
        self.homes = {}
        self.done = self.homes

    def add(self, tables: dict[str, pa.Table]) -> None:
        if self._part_bytes >= PART_BYTES:
            self._parts.append([])
            self._part_bytes = 0
        self._parts[-1].append(tables)
        self._part_bytes += sum(table.get_total_buffer_size() for table in tables.values())
        self.homes |= dict.fromkeys(tables["runs"]["run_id"].to_pylist(), len(self._parts) - 1)

    def commit_if_due(self) -> None:
        """There is no disk to reach."""

    close = commit_if_due

    def _read_part(self, part: Any, table: str, columns: Columns, where: pc.Expression) -> pa.Table:
        rows = pa.concat_tables(block[table] for block in self._parts[part])
        return ds.dataset(rows.combine_chunks()).to_table(columns and list(columns), where)

    def sweeps(self) -> list[Record]:
        return [self._record]


def result_folder(path: str | os.PathLike[str]) -> Path:
    folder = Path(path).expanduser()
    if not holds_results(folder):
        raise InputError(f"There are no results in {folder}. Name the folder that a sweep wrote.")
    return folder.absolute()


def open_folders(paths: Iterable[str | os.PathLike[str]]) -> Source:
    if not (folders := list(dict.fromkeys(map(result_folder, paths)))):
        raise InputError("Name at least one result folder.")
    return Folders(folders)
