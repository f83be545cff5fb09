"""Which runs a folder holds whole, and in which part.

A run is whole if one part has all its rows, in every table. A kill, a copy that was made while a
sweep wrote, or two folders merged into one can leave runs that are not, or that are there twice.
"""

import json
import math
import os
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastnet.kernels.records import PRUNED
from fastnet.plumbing.digest import digest
from fastnet.plumbing.errors import warn
from fastnet.plumbing.files import replacing
from fastnet.plumbing.wording import listed
from fastnet.store.folder import PART, names_in
from fastnet.store.parts import is_current, opened, read_part
from fastnet.store.schema import SCHEMA_FILE, SCHEMA_OF, SCHEMAS

# What was found in each part, so that a sweep need not open a thousand of them. Only a cache.
INDEX = "fastnet-index.json"
FEWEST_INDEXED_PARTS = 16
_EXAMINED = ["run_id", "n_logged", "depth", "status", "steps_done", "has_theory"]
_COLUMNS_KEY = digest(*(name for schema in SCHEMAS.values() for name in schema.names))


class Part(NamedTuple):
    stamp: list[int]  # its files' sizes and times
    whole: list[str]  # run ids
    broken: list[str]  # in `runs`, but short of rows elsewhere
    is_tidy: bool  # its files have today's columns, and no rows of runs that `runs` lacks
    pruned: dict[str, int]  # the steps done, by run id


def pruned_in(runs: pa.Table) -> dict[str, int]:
    rows = runs.select(["run_id", "steps_done"]).filter(pc.equal(runs["status"], PRUNED))
    return dict(zip(*rows.to_pydict().values()))


def _stamp(folder: Path, name: str) -> list[int]:
    stamp: list[int] = []
    root = os.fspath(folder)
    for table in SCHEMAS:
        try:
            status = os.stat(f"{root}/{table}/{name}")  # pathlib would take longer than the call
            stamp += status.st_size, status.st_mtime_ns
        except FileNotFoundError:
            stamp += 0, 0
    return stamp


def _rows_due(runs: pa.Table) -> dict[str, np.ndarray]:
    """How many rows each run should have in each table."""
    n_logged = runs["n_logged"].to_numpy()
    return {
        "runs": np.ones(len(runs), int),
        "curves": n_logged,
        "layers": n_logged * (runs["depth"].to_numpy() + 1),
        "starts": runs["has_theory"].to_numpy().astype(int),
    }


def _examine(folder: Path, name: str, stamp: list[int]) -> Part:
    try:
        runs = read_part(folder / "runs" / name, _EXAMINED)
    except FileNotFoundError:
        return Part(stamp, [], [], is_tidy=False, pruned={})
    ids = np.array(runs["run_id"].to_pylist(), object)
    is_whole, is_tidy = np.ones(len(ids), bool), True
    for table, due in _rows_due(runs).items():
        try:
            with opened(folder / table / name) as file:
                is_tidy &= is_current(table, file)
                # A part only grows at its end, so the right number of rows means the right rows.
                if file.metadata.num_rows != due.sum():
                    found = Counter(file.to_table(columns=["run_id"])["run_id"].to_pylist())
                    is_whole &= np.array([found[run] for run in ids]) == due
                    is_tidy &= found.keys() <= set(ids)
        except FileNotFoundError:
            is_whole &= due == 0
    return Part(stamp, ids[is_whole].tolist(), ids[~is_whole].tolist(), is_tidy, pruned_in(runs))


class Inventory:
    """Of the parts that hold a run whole, its home is where it got furthest, and then the first."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.parts: dict[str, Part] = {}
        self.homes: dict[str, str] = {}  # run id: part's name
        self.finished: set[str] = set()  # those that are not pruned there
        self._pruned: dict[str, int] = {}  # the steps of the others
        self.strangers: list[str] = []  # files among the parts that are not fastnet's
        self._has_twins = False
        self.refresh(self._read_index())

    def refresh(self, indexed: dict[str, Part] | None = None) -> None:
        """Open only the parts that have changed."""
        by_table = {
            table: set(names_in(self.folder / table)) - {SCHEMA_FILE} for table in SCHEMA_OF
        }
        every = set().union(*map(by_table.__getitem__, SCHEMAS))
        own = set(filter(PART.fullmatch, every))
        self.strangers = sorted(
            f"{table}/{name}"
            for table, names in by_table.items()
            for name in names - own
            if not (name.startswith((".", "_")) or PART.fullmatch(name))
        )
        known = self.parts if indexed is None else indexed
        for name in self.parts.keys() - own:
            self._note(name, None)
        for name in own:
            stamp, part = _stamp(self.folder, name), known.get(name)
            if not part or part.stamp != stamp:
                part = _examine(self.folder, name, stamp)
            if part is not self.parts.get(name):
                self._note(name, part)

    def note_written(self, name: str, runs: pa.Table) -> None:
        stamp, run_ids = _stamp(self.folder, name), runs["run_id"].to_pylist()
        self._note(name, Part(stamp, run_ids, [], is_tidy=True, pruned=pruned_in(runs)))

    def reach(self, run_id: str) -> float:
        """The steps of a pruned run; infinite for a finished one, and -1 for any other."""
        return math.inf if run_id in self.finished else self._pruned.get(run_id, -1)

    def _note(self, name: str, part: Part | None) -> None:
        """`parts` changes last, so that after Ctrl-C a refresh does this again."""
        before = self.parts[name].whole if name in self.parts else []
        now = part.whole if part else []
        if now[: len(before)] != before:  # it has lost runs, which may be at home elsewhere
            for known in self.homes, self.finished, self._pruned:
                known.clear()
            for other in self.parts.keys() - {name}:
                self._house(other, self.parts[other])
        if part:
            self._house(name, part)
            self.parts[name] = part
        else:
            del self.parts[name]

    def _house(self, name: str, part: Part) -> None:
        for run_id in part.whole:
            reach = part.pruned.get(run_id, math.inf)
            if (home := self.homes.setdefault(run_id, name)) != name:
                self._has_twins = True
                if (-self.reach(run_id), home) < (-reach, name):
                    continue
                self.homes[run_id] = name
            if run_id in part.pruned:
                self._pruned[run_id] = part.pruned[run_id]
            else:
                self.finished.add(run_id)

    def broken(self) -> set[str]:
        return {run for part in self.parts.values() for run in part.broken if run not in self.homes}

    def warn_of_strangers(self) -> None:
        if self.strangers:
            warn(
                f"fastnet did not write {listed(self.strangers)} in {self.folder}, and ignores it. "
                "pandas would read it as a part of that table, so move it elsewhere."
            )

    def to_rewrite(self) -> dict[str, list[str]]:
        """The parts that need it, with the runs to keep: all but those at home elsewhere."""
        found = {}
        for name, part in self.parts.items():
            if self._has_twins or part.broken or not part.is_tidy:
                every = part.whole + part.broken
                kept = [run for run in every if self.homes.get(run, name) == name]
                if len(kept) < len(every) or not part.is_tidy:
                    found[name] = kept
        return found

    def _read_index(self) -> dict[str, Part]:
        with suppress(OSError, ValueError, TypeError, LookupError, AttributeError):
            index = json.loads((self.folder / INDEX).read_bytes())
            return {name: Part(*fields) for name, fields in index[_COLUMNS_KEY].items()}
        return {}

    def write_index(self) -> None:
        if len(self.parts) >= FEWEST_INDEXED_PARTS:
            with suppress(OSError), replacing(self.folder / INDEX) as file:
                file.write(json.dumps({_COLUMNS_KEY: self.parts}).encode())
