"""What a sweep will take of the machine, and how many workers fit."""

import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastnet.plumbing.errors import InputError
from fastnet.plumbing.resources import free_bytes
from fastnet.plumbing.wording import counted
from fastnet.sweep.blocks import Block
from fastnet.training.memory import spell_bytes

STORED_SHARE = 0.35  # of a log's size in memory, after compression
START_BYTES = 1200  # a run's rows of `runs` and `starts`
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


class Needs(NamedTuple):
    workers: int
    seconds: float
    memory: int
    disk: int

    @classmethod
    def of(cls, blocks: list[Block], cores: int, in_memory: bool) -> "Needs":
        logs = sum(len(b.runs) * b.log_bytes for b in blocks)
        n_runs = sum(len(block.runs) for block in blocks)
        starts = START_BYTES * n_runs
        largest = max((b.shared_bytes + len(b.runs) * b.run_bytes for b in blocks), default=1)
        data = max(map(_data_bytes, blocks), default=0)
        shared = data + n_runs * PLANNED_BYTES + (logs + starts) * in_memory
        workers = max(1, min(cores, len(blocks), (free_bytes() - shared) // largest))
        each = [block.seconds for block in blocks]
        seconds = max(sum(each) / workers, *each, 0)
        disk = 0 if in_memory else int(STORED_SHARE * logs) + starts
        return cls(workers, seconds, PROCESS_BYTES + shared + workers * largest, disk)

    def with_figures(self, families: list[Block]) -> "Needs":
        """They read the logs of the runs that they show: each configuration at its best rate."""
        runs = [run for family in families for run in family.runs]
        n_rates = len({run.config["lr"] for run in runs})
        shown = sum(len(family.runs) * family.log_bytes for family in families) // n_rates
        return self._replace(memory=self.memory + DRAWING_BYTES + len(runs) * START_BYTES + shown)

    def require(self, folder: Path | None) -> None:
        remedy = "Sweep fewer runs, or raise log_every."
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
