"""Training and scoring a block."""

import threading
import time
from typing import Any

import numpy as np

from fastnet.data.dataset import Dataset
from fastnet.plumbing.cores import SpareCores
from fastnet.sweep.blocks import Block
from fastnet.sweep.tables import Tables, block_tables, dataset_columns
from fastnet.training.baselines import baseline_scores
from fastnet.training.logbook import Columns
from fastnet.training.scoring import Scorer
from fastnet.training.stack import Progress, Stack


class Fold:
    """One split in one dtype, ready to be scored on."""

    def __init__(self, dataset: Dataset, number: int, dtype: str) -> None:
        split = dataset.split(number, dtype)
        parts = {"train": split.train, "val": split.val, "test": split.test}
        self.dataset, self.number, self.train = dataset, number, split.train
        self.scorers = {
            name: Scorer(rows, dataset.task, dataset.n_outputs)
            for name, rows in parts.items()
            if rows
        }
        self._columns: dict[str, Any] = {}
        self._lock = threading.Lock()  # so that one worker fits the linear model for all

    @property
    def columns(self) -> dict[str, Any]:
        """Of the `runs` table, those that are the same for every run on this fold."""
        with self._lock:
            if not self._columns:
                baselines = baseline_scores(self.scorers["train"], self.scorers.get("val"))
                self._columns = dataset_columns(self.dataset, self.number) | baselines
        return self._columns

    def final_scores(self, stack: Stack, progress: Progress | None) -> Columns:
        scores = {
            "train": stack.score(self.scorers["train"], progress),
            "val": stack.val_scores,
        }
        stack.mark_diverged(~np.isfinite(scores["train"]["loss"]))
        if "test" in self.scorers:
            scores["test"] = stack.score(self.scorers["test"], progress)
        return {f"{rows}_{name}": v for rows, found in scores.items() for name, v in found.items()}


class Trainer:
    """Trains blocks on one data set, from any number of threads."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.cores = SpareCores()  # that no worker is using
        self._folds: dict[tuple[int, str], Fold] = {}
        self._lock = threading.Lock()

    def fold(self, block: Block) -> Fold:
        key = block.fold, block.config["dtype"]
        with self._lock:
            if key not in self._folds:
                self._folds = {k: f for k, f in self._folds.items() if 0 <= block.fold - k[0] <= 1}
                self._folds[key] = Fold(self.dataset, *key)
            return self._folds[key]

    def started(self, block: Block) -> Stack:
        configs, seeds = [run.config for run in block.runs], [run.seed for run in block.runs]
        stack = Stack(configs, seeds, block.shape.n_features, self.dataset.n_outputs)
        stack.cores = self.cores
        stack.start()
        stack.calibrate(self.fold(block).train.x, block.timetable.batch)
        return stack

    def __call__(self, block: Block, progress: Progress | None = None) -> Tables:
        fold, task = self.fold(block), self.dataset.task
        started = time.perf_counter()
        stack = self.started(block)
        stack.begin(stack.configs, block.timetable, task, fold.train, fold.scorers.get("val"))
        stack.advance(progress=progress)
        results = fold.final_scores(stack, progress)
        share = (stack.steps + 1) / (stack.steps + 1).sum()
        results["seconds"] = (time.perf_counter() - started) * share
        return block_tables(block, stack, fold.columns | results, fold.train.x)
