"""Training and scoring a block."""

import threading
import time
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastnet.catalogue.probes import Probe
from fastnet.data.dataset import Dataset
from fastnet.data.treatment import Treatment
from fastnet.plumbing.cores import SpareCores
from fastnet.probes.measure import Pause, Reading, probe_seconds, probed_rows
from fastnet.settings.config import Config
from fastnet.settings.table import OBJECTIVE
from fastnet.store import states
from fastnet.sweep.blocks import BLOCK_BYTES, Block
from fastnet.sweep.tables import Tables, block_tables, dataset_columns, probe_table
from fastnet.training.baselines import baseline_scores
from fastnet.training.logbook import Columns
from fastnet.training.scoring import Scorer
from fastnet.training.snapshot import Snapshot
from fastnet.training.stack import Progress, Stack

SHORT_SECONDS = 1.0  # of training that is stopped, and not worth a checkpoint
SPARE_FOLD_BYTES = 32 * 2**20  # of folds held for later, beside the latest two
States = dict[tuple[str, int], Snapshot]  # by run id and step


class Fold:
    """One split under one treatment and in one dtype, ready to be scored on."""

    def __init__(self, dataset: Dataset, number: int, dtype: str, treatment: Treatment) -> None:
        split = dataset.treated(number, dtype, treatment)
        parts = {"train": split.train, "val": split.val, "test": split.test}
        self.dataset, self.number, self.train = dataset, number, split.train
        self.preparation, self.treatment = split.preparation, treatment
        self.n_bytes = sum(rows.x.nbytes for rows in parts.values() if rows)
        self.scorers = {
            name: Scorer(rows, dataset.task, dataset.n_outputs)
            for name, rows in parts.items()
            if rows
        }
        self._columns: dict[tuple[Any, ...], dict[str, Any]] = {}
        self._lock = threading.Lock()  # so that one worker fits the linear model for all

    @cached_property
    def probed(self) -> Scorer:
        return Scorer(probed_rows(self.train), self.dataset.task, self.dataset.n_outputs)

    def columns(self, config: Config) -> dict[str, Any]:
        """Of the `runs` table, those that all runs on this fold with this loss share."""
        loss = {name: config[name] for name in OBJECTIVE}
        with self._lock:
            if (key := tuple(loss.values())) not in self._columns:
                baselines = baseline_scores(self.scorers["train"], self.scorers.get("val"), **loss)
                shared = dataset_columns(self.dataset, self.number, self.treatment)
                self._columns[key] = shared | baselines
        return self._columns[key]

    def final_scores(self, stack: Stack, progress: Progress | None) -> Columns:
        scores = {
            "train": stack.score(self.scorers["train"], progress),
            "val": stack.val_scores,
        }
        stack.mark_diverged(~np.isfinite(scores["train"]["loss"]))
        if "test" in self.scorers:
            scores["test"] = stack.score(self.scorers["test"], progress)
        return {f"{rows}_{name}": v for rows, found in scores.items() for name, v in found.items()}


class Stop(Exception):
    """Raised by a call of `Progress`, for training to hand in what it has reached."""


class Outcome(NamedTuple):
    tables: Tables | None  # None while the block is unfinished
    kept: States
    checkpoints: States
    probes: pa.Table | None = None  # the rows of this visit alone

    def rest_of(self, block: Block) -> Block | None:
        if self.tables:
            return None
        reached = {run_id: state for (run_id, _), state in self.checkpoints.items()}
        keep = {
            run: [s for s in steps if (run, s) not in self.kept]
            for run, steps in block.keep.items()
        }
        start = max(block.start, sum(step for _, step in self.checkpoints) // len(block.runs))
        states = {**block.states, **reached}
        return block._replace(start=start, states=states, keep=keep, probes=self._unprobed(block))

    def _unprobed(self, block: Block) -> dict[str, dict[int, list[Probe]]]:
        rows = self.probes.select(["run_id", "step"]).to_pydict() if self.probes else {}
        done = set(zip(*rows.values()))
        return {
            run: {step: probes for step, probes in due.items() if (run, step) not in done}
            for run, due in block.probes.items()
        }


class _Visit:
    """One call of a trainer on a block: its clock, and the states that go in and out."""

    def __init__(self, block: Block, stack: Stack, started: float, progress: Progress) -> None:
        self._block, self._stack, self._started, self._progress = block, stack, started, progress
        self._seconds_before = np.zeros(len(block.runs))
        for number, run in enumerate(block.runs if block.states else ()):
            if state := block.states.get(run.run_id):
                stack.restore(number, state)
                self._seconds_before[number] = state.seconds
        self._steps_before = stack.steps
        self._readings: list[tuple[str, int, Probe, Reading]] = []

    @property
    def _elapsed(self) -> float:
        return time.perf_counter() - self._started

    @property
    def is_long(self) -> bool:
        return self._elapsed > min(SHORT_SECONDS, states.CHECKPOINT_SECONDS)

    def watch(self, seconds: float) -> None:
        self._progress(seconds)
        if self._elapsed > states.CHECKPOINT_SECONDS and "running" in self._stack.statuses:
            raise Stop

    def seconds(self) -> np.ndarray:
        """By run. They share this visit's time by their steps."""
        steps = self._stack.steps - self._steps_before + 1
        return self._seconds_before + self._elapsed * steps / steps.sum()

    def kept(self, step: int, fold: Fold) -> States:
        seconds, preparation = self.seconds().tolist(), fold.preparation.to_json()
        return {
            (run.run_id, step): self._stack.snapshot(k)._replace(
                seconds=seconds[k], preparation=preparation
            )
            for k, run in enumerate(self._block.runs)
            if step in self._block.keep[run.run_id]
        }

    def probe(self, step: int, fold: Fold) -> None:
        """Each run that has reached this step has all its probes there, or else none."""
        stack, block, pause = self._stack, self._block, None
        is_there = (stack.steps == step) & (np.array(stack.statuses) == "running")
        for number in np.flatnonzero(is_there).tolist():
            run_id = block.runs[number].run_id
            if probes := block.probes[run_id].get(step):
                pause = pause or Pause(stack, fold.probed)
                found = zip(probes, list(pause.readings(number, run_id, probes)))
                self._readings += [(run_id, step, *pair) for pair in found]
                self.watch(probe_seconds(probes, stack.layout, block.shape.n_train))

    def outcome(self, tables: Tables | None, kept: States, checkpoints: States) -> Outcome:
        return Outcome(tables, kept, checkpoints, probe_table(self._readings))

    def checkpoints(self) -> States:
        seconds, steps = self.seconds().tolist(), self._stack.steps.tolist()
        return {
            (run.run_id, steps[k]): self._stack.snapshot(k)._replace(seconds=seconds[k])
            for k, run in enumerate(self._block.runs)
            if steps[k]
        }


class Trainer:
    """Trains blocks on one data set, from any number of threads."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.cores = SpareCores()  # that no worker is using
        self._folds: dict[tuple[int, str, Treatment], Fold] = {}  # the last used last
        self._lock = threading.Lock()

    def fold(self, block: Block) -> Fold:
        key = block.fold, block.config["dtype"], block.treatment
        with self._lock:
            if (fold := self._folds.pop(key, None)) is None:
                while sum(f.n_bytes for f in [*self._folds.values()][:-1]) > SPARE_FOLD_BYTES:
                    del self._folds[next(iter(self._folds))]
                fold = Fold(self.dataset, *key)
            self._folds[key] = fold
            return fold

    def started(self, block: Block) -> Stack:
        configs, seeds = [run.config for run in block.runs], [run.seed for run in block.runs]
        stack = Stack(configs, seeds, block.shape.n_features, self.dataset.n_outputs)
        stack.cores = self.cores
        stack.start()
        stack.calibrate(self.fold(block).train.x, block.timetable.batch)
        return stack

    def __call__(self, block: Block, progress: Progress) -> Outcome:
        """It comes back with no tables if `progress` raises Stop, and at times in a long block."""
        fold, started = self.fold(block), time.perf_counter()
        stack, task = self.started(block), self.dataset.task
        stack.begin(stack.configs, block.timetable, task, fold.train, fold.scorers.get("val"))
        visit = _Visit(block, stack, started, progress)
        kept: States = {}
        kept_at, probed_at = (set().union(*steps.values()) for steps in (block.keep, block.probes))
        try:
            for step in sorted(s for s in kept_at | probed_at if s <= block.stop):
                stack.advance(step, visit.watch)
                if step in kept_at:
                    kept |= visit.kept(step, fold)
                if step in probed_at:
                    visit.probe(step, fold)
                if len(kept) * block.state_bytes > BLOCK_BYTES and step < block.stop:
                    raise Stop
            stack.advance(block.stop, visit.watch)
        except Stop:
            return visit.outcome(None, kept, visit.checkpoints() if visit.is_long or kept else {})
        is_rung = block.pause is not None
        checkpoints = visit.checkpoints() if is_rung or visit.is_long else {}
        if is_rung:
            stack.cut_short(block.stop)
        try:
            stack.advance(progress=progress)
            results = fold.final_scores(stack, progress) | {"seconds": visit.seconds()}
        except Stop:
            return visit.outcome(None, kept, checkpoints)
        tables = block_tables(block, stack, fold.columns(block.config) | results, fold.train.x)
        return visit.outcome(tables, kept, checkpoints if is_rung else {})
