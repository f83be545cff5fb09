"""Tables from result folders, or from a sweep that kept them in memory."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from fastnet.plumbing.errors import InputError, warn
from fastnet.plumbing.wording import counted, listed
from fastnet.store.folder import RECORD, SWEEPS, holds_results, names_in
from fastnet.store.inventory import Inventory, pruned_in
from fastnet.store.parts import PART_BYTES, Columns, opened, read_part
from fastnet.store.probes import ProbeLog, read_probes
from fastnet.store.schema import SCHEMAS
from fastnet.store.states import Shelf, kept_weights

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

    def shelves(self) -> list[Shelf]:
        """Of kept weights."""
        return list(map(kept_weights, self.paths))

    def probes(self) -> pa.Table:
        """Of all the runs, finished or not, in no order."""
        return read_probes(self.paths)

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
    """A run that several folders hold is read where it got furthest, and then from the first."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = paths

    @classmethod
    def of(cls, inventory: Inventory) -> Folders:
        """Without looking through the folder again."""
        folders = cls([inventory.folder])
        folders.homes = _homes(inventory)
        return folders

    @cached_property
    def homes(self) -> dict[str, Any]:  # type: ignore[override]
        homes: dict[str, Any] = {}
        broken: set[str] = set()
        reach: dict[str, float] = {}
        for inventory in map(Inventory, self.paths):
            for run_id, home in _homes(inventory).items():
                if (steps := inventory.reach(run_id)) > reach.get(run_id, -1):
                    homes[run_id], reach[run_id] = home, steps
            broken |= inventory.broken()
        if n := len(broken - homes.keys()):
            warn(
                f"Left out {counted(n, 'run')} whose rows are not all there, as in a copy made "
                "while a sweep ran. Copy the folder again, or run the sweep to train them again."
            )
        return homes

    def _read_part(self, part: Any, table: str, columns: Columns, where: pc.Expression) -> pa.Table:
        folder, name, n_runs = part
        if n_runs and not _still_has(folder / "runs" / name, n_runs):
            raise InputError(
                f"A later sweep has finished some of these pruned runs. Load {folder} again."
            )
        if not (path := folder / table / name).exists() and table == "starts":
            return self.read(table, columns, run_ids=())  # its runs are whole without one
        return read_part(path, columns, where)

    def sweeps(self) -> list[Record]:
        records = [record for folder in self.paths for record in _records(folder / SWEEPS)]
        return sorted(records, key=lambda record: record["started"])


def _homes(inventory: Inventory) -> dict[str, Any]:
    """A part with pruned runs can lose them, so it comes with its number of runs."""
    parts = {
        name: (inventory.folder, name, len(part.whole) if part.pruned else 0)
        for name, part in inventory.parts.items()
    }
    return {run_id: parts[name] for run_id, name in inventory.homes.items()}


def _still_has(path: Path, n_runs: int) -> bool:
    with suppress(FileNotFoundError), opened(path) as file:
        return file.metadata.num_rows >= n_runs
    return False


def _records(folder: Path) -> Iterator[Record]:
    names = [name for name in names_in(folder) if not name.startswith(".")]
    if strays := [name for name in names if not RECORD.fullmatch(name)]:
        warn(f"Ignored {listed(strays)} in {folder}, which only sweeps should write to.")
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

    def __init__(self, record: Record, kept: Shelf, probed: ProbeLog) -> None:
        self._record, self._kept, self._probed = record, kept, probed
        self._parts: list[list[dict[str, pa.Table]]] = [[]]  # each of one block or more
        self._part_bytes = 0
        self.homes = {}
        self.finished: set[str] = set()

    def add(self, tables: dict[str, pa.Table]) -> None:
        if self._part_bytes >= PART_BYTES:
            self._parts.append([])
            self._part_bytes = 0
        self._parts[-1].append(tables)
        self._part_bytes += sum(table.get_total_buffer_size() for table in tables.values())
        run_ids = tables["runs"]["run_id"].to_pylist()
        self.homes |= dict.fromkeys(run_ids, len(self._parts) - 1)
        self.finished.update(set(run_ids).difference(pruned_in(tables["runs"])))

    def commit_if_due(self) -> bool:
        """There is no disk to reach."""
        return False

    close = commit_if_due

    def _read_part(self, part: Any, table: str, columns: Columns, where: pc.Expression) -> pa.Table:
        rows = pa.concat_tables(block[table] for block in self._parts[part])
        return ds.dataset(rows.combine_chunks()).to_table(columns and list(columns), where)

    def sweeps(self) -> list[Record]:
        return [self._record]

    def shelves(self) -> list[Shelf]:
        return [self._kept]

    def probes(self) -> pa.Table:
        return self._probed.in_memory()


def result_folder(path: str | os.PathLike[str]) -> Path:
    folder = Path(path).expanduser()
    if not holds_results(folder):
        raise InputError(f"There are no results in {folder}. Name the folder that a sweep wrote.")
    return folder.absolute()


def open_folders(paths: Iterable[str | os.PathLike[str]]) -> Source:
    if not (folders := list(dict.fromkeys(map(result_folder, paths)))):
        raise InputError("Name at least one result folder.")
    return Folders(folders)
