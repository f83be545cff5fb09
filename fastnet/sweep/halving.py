"""Successive halving (Jamieson and Talwalkar, 2016): at each rung, only the best go on.

Who goes on follows from each run's standing at that rung and from nothing else, so neither the
order of work nor what a folder already holds can change it.
"""

import heapq
import math
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastnet.plumbing.wording import joined
from fastnet.settings.table import OBJECTIVE
from fastnet.store.rungs import Standings
from fastnet.sweep.blocks import Block
from fastnet.sweep.plan import Plan
from fastnet.sweep.tables import Tables

EARLIEST = 27  # no rung comes before one part in so many of a run, unless it is the only one
FEWEST_FINISHING = 81  # one configuration in so many
RELEASE_SECONDS = 1.0  # between handing on the rows of pruned runs


class Stage(NamedTuple):
    """Configurations train for one part in `parts` of their length, and `n_going_on` do more."""

    parts: float
    n_entering: int
    n_going_on: int


def stages(n_configurations: int, halving: int | None) -> list[Stage]:
    if not halving or n_configurations == 1:
        return []
    n_rungs = 1
    while halving ** (n_rungs + 1) <= min(FEWEST_FINISHING, n_configurations / 2):
        n_rungs += 1
    counts = [-(-n_configurations // halving**k) for k in range(n_rungs + 1)]
    parts = np.geomspace(max(min(halving**n_rungs, EARLIEST), halving), halving, n_rungs).round(1)
    return [Stage(float(parts[k]), *counts[k : k + 2]) for k in range(n_rungs)]


def paused(family: Block, stage: Stage) -> Block:
    return family._replace(pause=math.ceil(family.timetable.last / stage.parts))


def describe_stages(stages: list[Stage], families: list[Block]) -> str:
    lengths = {family.timetable.last for family in families}
    rungs = [
        f"step {paused(families[0], stage).pause:,}" if len(lengths) == 1 else f"1/{stage.parts:g}"
        for stage in stages
    ]
    counts = joined(f"{stage.n_going_on:,} after {rung}" for stage, rung in zip(stages, rungs))
    return f"Configurations that go on: {counts}{' of their length' * (len(lengths) > 1)}."


def measure_for(plan: Plan) -> str:
    """The column of `runs` that decides at a rung."""
    has_validation = plan.families[0].shape.n_val > 0
    rows = "val" if has_validation and "train" not in (plan.rank_by or "") else "train"
    losses = {tuple(family.config[name] for name in OBJECTIVE) for family in plan.families}
    # Only classes have a choice of losses, and two of those cannot be compared.
    return f"{rows}_loss" if len(losses) == 1 else f"{rows}_balanced_accuracy"


def standings_of(runs: pa.Table, measure: str) -> dict[str, float]:
    """By run; lower is better.

    The loss at the rung, since the lowest so far would favour runs that go on to overfit.
    """
    values = runs[measure].to_numpy() * (1 if measure.endswith("loss") else -1)
    return dict(
        zip(runs["run_id"].to_pylist(), np.where(np.isnan(values), np.inf, values).tolist())
    )


class Rung:
    """Keeps the best configurations so far. Any other is out for good, and is let go at once."""

    def __init__(
        self,
        families: list[Block],
        stage: Stage,
        measure: str,
        known: Standings,
        let_go: Callable[[Iterable[str], Tables | None], None],
    ) -> None:
        """known: is added to. let_go: is given runs that are out, and those of their rows that
        were made here."""
        self.out: set[str] = set()  # run ids
        self._size, self._measure, self._known, self._let_go = (
            stage.n_going_on,
            measure,
            known,
            let_go,
        )
        self._keys: dict[str, str] = {}  # by run id, into `known`
        self._configuration: dict[str, str] = {}  # by run id
        self._runs: dict[str, list[str]] = {}  # by configuration
        for family in families:
            for run in family.runs:
                self._keys[run.run_id] = f"{run.run_id} {family.pause} {measure}"
                self._configuration[run.run_id] = run.config_id
                self._runs.setdefault(run.config_id, []).append(run.run_id)
        self._leaders: list[tuple[float, str]] = []  # a heap, with the worst first
        self._held: list[Tables] = []
        self._newly_out: list[str] = []
        self._released_at = time.monotonic()
        self.unmeasured = {run for run, key in self._keys.items() if key not in known}
        self._enter(self._runs)

    def _enter(self, configurations: Iterable[str]) -> None:
        for configuration in configurations:
            if not self.unmeasured.isdisjoint(runs := self._runs[configuration]):
                continue
            mean = math.fsum(self._known[self._keys[run]] for run in runs) / len(runs)
            heapq.heappush(self._leaders, (-mean, configuration))
            if len(self._leaders) > self._size:
                self._newly_out += self._runs[heapq.heappop(self._leaders)[1]]

    def add(self, tables: Tables) -> None:
        """Rows that end at this rung."""
        found = standings_of(tables["runs"], self._measure)
        self._known.update((self._keys[run], value) for run, value in found.items())
        self.unmeasured -= found.keys()
        self._held.append(tables)
        self._enter({self._configuration[run] for run in found})
        if time.monotonic() - self._released_at > RELEASE_SECONDS:
            self.release()

    def release(self) -> None:
        leaving, is_out = None, pc.field("run_id").isin(pa.array(self._newly_out, pa.string()))
        if self._held and self._newly_out:
            held = {name: pa.concat_tables(t[name] for t in self._held) for name in self._held[0]}
            leaving = {name: rows.combine_chunks().filter(is_out) for name, rows in held.items()}
            self._held = [
                {name: rows.combine_chunks().filter(~is_out) for name, rows in held.items()}
            ]
        self._let_go(self._newly_out, leaving)
        self.out.update(self._newly_out)
        self._newly_out, self._released_at = [], time.monotonic()
