"""What a sweep will take of the machine, and how many workers fit."""

import math
import shutil
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastnet.plumbing.errors import InputError
from fastnet.plumbing.resources import free_bytes
from fastnet.plumbing.wording import counted
from fastnet.store.states import HELD_BYTES
from fastnet.sweep.blocks import Block
from fastnet.sweep.halving import Stage
from fastnet.sweep.resuming import Resumer
from fastnet.training.memory import spell_bytes

STORED_SHARE = 0.35  # of a log's size in memory, after compression
START_BYTES = 1200  # a run's rows of `runs` and `starts`
PREPARATION_BYTES = 80  # for each feature, beside kept weights
PLANNED_BYTES = 2500  # a run's id and settings, as Python objects
DRAWING_BYTES = 50 * 2**20  # matplotlib and a picture
PROCESS_BYTES = 400 * 2**20  # Python, the libraries and the writer's buffers


def spell_seconds(seconds: float) -> str:
    for unit, length in ("days", 86400), ("h", 3600), ("min", 60):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 1 else "under a second"


def _data_bytes(block: Block) -> int:
    n_train, n_val, n_test, n_features = block.shape
    return (n_train + n_val + n_test) * n_features * np.dtype(block.config["dtype"]).itemsize


def _going_on(stages: list[Stage], n_rungs: int) -> float:
    """The share of the configurations that get past so many rungs."""
    return math.prod(stage.n_going_on / stage.n_entering for stage in stages[:n_rungs])


def _share_of_work(stages: list[Stage]) -> float:
    ends = [0, *(1 / stage.parts for stage in stages), 1]
    return sum(_going_on(stages, k) * (b - a) for k, (a, b) in enumerate(pairwise(ends)))


def _kept_bytes(block: Block, resumer: Resumer, stages: list[Stage]) -> float:
    steps = Counter(step for run in block.runs for step in resumer.to_keep(block, run))
    size = block.state_bytes + PREPARATION_BYTES * block.shape.n_features
    return size * sum(
        count * _going_on(stages, sum(step * s.parts > block.timetable.last for s in stages))
        for step, count in steps.items()
    )


class Needs(NamedTuple):
    workers: int
    seconds: float
    memory: int
    disk: int

    @classmethod
    def of(
        cls, blocks: list[Block], cores: int, in_memory: bool, stages: list[Stage], resumer: Resumer
    ) -> Needs:
        logs = sum(len(b.runs) * b.log_bytes for b in blocks)
        n_runs = sum(len(block.runs) for block in blocks)
        starts = START_BYTES * n_runs
        kept = sum(_kept_bytes(block, resumer, stages) for block in blocks)
        # The states that wait at the first rung, which a folder takes in beyond some size.
        waiting = (
            sum(len(b.runs) * b.state_bytes for b in blocks) * _going_on(stages, 1) * bool(stages)
        )
        largest = max((b.shared_bytes + len(b.runs) * b.run_bytes for b in blocks), default=1)
        data = max(map(_data_bytes, blocks), default=0)
        stored = logs + starts + kept + waiting if in_memory else min(waiting, HELD_BYTES)
        shared = data + n_runs * PLANNED_BYTES + int(stored)
        workers = max(1, min(cores, len(blocks), (free_bytes() - shared) // largest))
        each = [block.seconds for block in blocks]
        seconds = max(sum(each) * _share_of_work(stages) / workers, *each, 0)
        disk = 0 if in_memory else int(STORED_SHARE * logs + starts + kept + waiting)
        return cls(workers, seconds, PROCESS_BYTES + shared + workers * largest, disk)

    def with_figures(self, families: list[Block]) -> Needs:
        """They read the logs of the runs that they show: each configuration at its best rate."""
        runs = [run for family in families for run in family.runs]
        n_rates = len({run.config["lr"] for run in runs})
        shown = sum(len(family.runs) * family.log_bytes for family in families) // n_rates
        return self._replace(memory=self.memory + DRAWING_BYTES + len(runs) * START_BYTES + shown)

    def require(self, folder: Path | None) -> None:
        remedy = "Sweep fewer runs, raise log_every, or keep fewer weights."
        if folder is None:
            what, needed, free = "memory", self.memory - PROCESS_BYTES, free_bytes()
            remedy += " With `out`, the tables go to a folder."
        else:
            existing = next(path for path in (folder, *folder.parents) if path.exists())
            what, needed, free = "disk", self.disk, shutil.disk_usage(existing).free
        if needed > free:
            raise InputError(
                f"This sweep needs about {spell_bytes(needed)} of {what}, and {spell_bytes(free)} "
                f"is free. {remedy}"
            )

    def __str__(self) -> str:
        return (
            f"Estimate: {spell_seconds(self.seconds)} "
            f"on {counted(self.workers, 'worker')}, "
            f"{spell_bytes(self.memory)} of memory, {spell_bytes(self.disk)} of disk."
        )
