"""The unit of work: a few runs of one family, which go through the kernels as one stack.

A family is all the runs on one fold that agree in every `stacked` setting.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from fastnet.catalogue.probes import Probe
from fastnet.data.dataset import Shape
from fastnet.data.treatment import Treatment
from fastnet.kernels.layout import copy_layout
from fastnet.settings.config import Config
from fastnet.training import cost, memory
from fastnet.training.snapshot import Snapshot
from fastnet.training.stack import n_copies
from fastnet.training.timetable import Timetable

BLOCK_SECONDS = 0.2  # long enough to hide Python's share of a block
BLOCK_BYTES = 16 * 2**20


class Run(NamedTuple):
    run_id: str
    config_id: str
    config: Config
    seed: int
    corrections: str | None


class Block(NamedTuple):
    """A whole family, or a part of one. It may be trained on another kind of processor."""

    runs: list[Run]
    config: Config  # stands for what the runs share
    fold: int
    shape: Shape
    n_params: int
    timetable: Timetable
    step_seconds: float
    other_seconds: float  # of each run, as are the next three
    run_bytes: int
    log_bytes: int
    state_bytes: int
    shared_bytes: int
    start: int = 0  # the step that its runs are expected to go on from
    pause: int | None = None  # a rung of halving, at which their rows end
    states: Mapping[str, Snapshot] = {}  # by run id: what they do go on from
    keep: Mapping[str, list[int]] = {}  # by run id: the steps whose states are wanted
    probes: Mapping[str, Mapping[int, list[Probe]]] = {}  # by run id and step

    @classmethod
    def empty(cls, config: Config, fold: int, shape: Shape, n_outputs: int) -> Block:
        layout = copy_layout(config, shape.n_features, n_outputs)
        timetable = Timetable.of(config, shape.n_train, shape.n_val)
        scored = shape.n_train, shape.n_val, shape.n_test
        step = cost.step_seconds(layout, timetable.batch, config.optimizer)
        seconds = cost.RUN_SECONDS + sum(scored) * cost.row_seconds(layout)
        run_bytes = memory.run_bytes(layout, timetable, n_copies(config), max(scored))
        shared_bytes = memory.stack_bytes(layout, timetable.batch, config.optimizer)
        memory.require_room(shared_bytes + run_bytes, layout.n_params)
        log_bytes = memory.log_bytes(layout, timetable)
        state_bytes = memory.state_bytes(layout, n_copies(config)) + log_bytes
        costs = step, seconds, run_bytes, log_bytes, state_bytes, shared_bytes
        return cls([], config, fold, shape, layout.n_params, timetable, *costs)

    @property
    def treatment(self) -> Treatment:
        return Treatment.of(self.config)

    @property
    def stop(self) -> int:
        return self.timetable.last if self.pause is None else self.pause

    @property
    def run_seconds(self) -> float:
        return self.other_seconds + (self.stop - self.start) * self.step_seconds

    @property
    def seconds(self) -> float:
        return self.run_seconds * len(self.runs)


def make_blocks(families: Iterable[Block], workers: int) -> list[Block]:
    """Split by split, so that few are in memory, and then the longest first."""
    left = list(families)
    total = sum(family.seconds for family in left)
    seconds = BLOCK_SECONDS if workers == 1 else min(BLOCK_SECONDS, total / (4 * workers))
    blocks = []
    for family in left:
        size = max(1, min(int(seconds / family.run_seconds), BLOCK_BYTES // family.run_bytes))
        for start in range(0, len(family.runs), size):
            blocks.append(family._replace(runs=family.runs[start : start + size]))
    return sorted(blocks, key=lambda block: (block.fold, block.treatment.order, -block.seconds))
