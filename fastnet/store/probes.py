"""The `probes` table. Its parts are its own, since a run can gain rows long after it has ended.

A measurement is the rows of one run, probe and step, and one part holds all of them. Where several
parts have it, the last counts. So does only the last part's version of a user's own probe, for each
run. Readers and the sweep that tidies the folder go by that one rule.
"""

import time
from collections.abc import Container, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastnet.catalogue.probes import Probe
from fastnet.store import folder as layout
from fastnet.store import parts
from fastnet.store.schema import PROBES, SCHEMA_OF

_KEYS = ["run_id", "probe", "probe_code", "step"]
NO_ROWS = SCHEMA_OF[PROBES].empty_table()


def _read_parts(folder: Path, columns: parts.Columns = None) -> dict[Path, pa.Table]:
    """Oldest first."""
    found = {}
    for name in sorted(filter(layout.PART.fullmatch, layout.names_in(folder / PROBES))):
        with suppress(FileNotFoundError):  # another sweep has replaced its rows
            found[folder / PROBES / name] = parts.read_part(folder / PROBES / name, columns)
    return found


def _counting(tables: Sequence[pa.Table]) -> list[np.ndarray]:
    """For each part, which of its rows count."""
    lengths = list(map(len, tables))
    if len(tables) < 2:
        return [np.ones(n, bool) for n in lengths]
    rows = pa.concat_tables(table.select(_KEYS) for table in tables)
    keys = rows.to_pandas(strings_to_categorical=True)
    keys["part"] = np.repeat(np.arange(len(tables)), lengths)
    keys["probe_code"] = keys["probe_code"].cat.codes
    latest = keys.groupby(["run_id", "probe"], observed=True)["probe_code"].transform("last")
    home = keys.groupby(_KEYS, observed=True)["part"].transform("max")
    counts = (keys["probe_code"] == latest) & (keys["part"] == home)
    return np.split(counts.to_numpy(), np.cumsum(lengths)[:-1])


def _once(tables: Sequence[pa.Table]) -> pa.Table:
    counted = (table.filter(counts) for table, counts in zip(tables, _counting(tables)))
    return pa.concat_tables([NO_ROWS, *counted])


def read_probes(folders: Sequence[Path]) -> pa.Table:
    found = [part for folder in folders for part in _read_parts(folder).items()]
    return _once([table for _, table in sorted(found, key=lambda part: part[0].name)])


def tidy_probes(folder: Path) -> None:
    """Drop the rows that do not count, so that pandas sees the same. Hold the lock."""
    found = _read_parts(folder, _KEYS)
    for path, counts in zip(found, _counting(list(found.values()))):
        with suppress(PermissionError):  # on Windows, a reader has it open; the next sweep will do
            if not counts.any():
                path.unlink()
            elif not counts.all():
                parts.write_part(parts.read_part(path).filter(counts), path)


class ProbeLog:
    """What some probes have measured of some runs. With no folder, the rows stay in memory."""

    def __init__(
        self, folder: Path | None, probes: Sequence[Probe], run_ids: Container[str]
    ) -> None:
        self._folder = folder
        self._steps: dict[tuple[str, str], set[int]] = {}  # by run id and probe
        self._rows: list[pa.Table] = []  # of the part that is growing, or else all
        self._name, self._n_committed, self._committed_at = "", 0, time.monotonic()
        if folder and probes:
            stored = _once(list(_read_parts(folder).values()))
            versions = {(probe.name, probe.code) for probe in probes}
            groups = stored.group_by(_KEYS[:3]).aggregate([("step", "distinct")])
            columns = groups.select([*_KEYS[:3], "step_distinct"]).to_pydict().values()
            for run_id, name, code, steps in zip(*columns):
                if (name, code) in versions and run_id in run_ids:
                    self._steps[run_id, name] = set(steps)

    def steps(self, run_id: str, probe: Probe) -> Container[int]:
        return self._steps.get((run_id, probe.name), ())

    def add(self, rows: pa.Table) -> None:
        self._rows.append(rows)
        for run_id, name, step in zip(
            *rows.select(["run_id", "probe", "step"]).to_pydict().values()
        ):
            self._steps.setdefault((run_id, name), set()).add(step)

    def in_memory(self) -> pa.Table:
        return pa.concat_tables([NO_ROWS, *self._rows])

    def commit_if_due(self, seconds: float) -> None:
        if time.monotonic() - self._committed_at >= seconds:
            self.commit()

    def commit(self) -> None:
        if not self._folder or len(self._rows) == self._n_committed:
            return
        rows = self.in_memory().combine_chunks()
        with layout.lock(self._folder):
            layout.update_table(self._folder, PROBES)
            place = self._folder / PROBES
            self._name = self._name or layout.new_part_name(after=layout.names_in(place))
            try:
                parts.write_part(rows, place / self._name)
            except PermissionError:  # on Windows, a reader keeps the part open
                self._name = layout.new_part_name(after=[self._name])
                parts.write_part(rows, place / self._name)
        if rows.nbytes < parts.PART_BYTES:
            self._rows, self._n_committed = [rows], 1
        else:
            self._rows, self._n_committed, self._name = [], 0, ""
        self._committed_at = time.monotonic()

    def close(self) -> None:
        self.commit()
        if self._folder and self._steps:
            with layout.lock(self._folder):
                tidy_probes(self._folder)


def up_to_their_ends(rows: pa.Table, runs: pa.Table) -> pa.Table:
    """Those of `runs`, in its order, with its position as `run`. Others are still under way."""
    run = pc.index_in(rows["run_id"], runs["run_id"].combine_chunks())
    reached = pc.less_equal(rows["step"], runs["steps_done"].take(run))
    order = [(name, "ascending") for name in ("run", "step", "probe", "layer")]
    return rows.append_column("run", run).filter(reached).sort_by(order)
