"""Training and scoring a block."""

import threading
import time
from functools import cached_property
from typing import Any

import numpy as np

from fastnet.data.dataset import Dataset
from fastnet.kernels import records
from fastnet.network import initialize
from fastnet.network.engine import Progress
from fastnet.network.initialize import Scales
from fastnet.network.layout import Layout
from fastnet.network.scoring import Scorer
from fastnet.network.training import Columns, Training, n_copies, set_run_settings
from fastnet.store.schema import START_ROWS
from fastnet.sweep.blocks import Block
from fastnet.sweep.tables import Tables, block_tables, dataset_columns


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

    @cached_property
    def columns(self) -> dict[str, Any]:
        """Of the `runs` table, those that are the same for every run on this fold."""
        columns = dataset_columns(self.dataset, self.number)
        for name in self.scorers.keys() - {"test"}:
            for metric, score in self.scorers[name].constant(self.train).items():
                columns[f"constant_{name}_{metric}"] = score
        return columns

    def final_scores(self, training: Training, progress: Progress | None) -> Columns:
        scores = {
            "train": training.score(self.scorers["train"], progress),
            "val": training.val_scores,
        }
        training.mark_diverged(~np.isfinite(scores["train"]["loss"]))
        if "test" in self.scorers:
            scores["test"] = training.score(self.scorers["test"], progress)
        return {f"{rows}_{name}": v for rows, found in scores.items() for name, v in found.items()}


class Trainer:
    """Trains blocks on one data set, from any number of threads."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self._folds: dict[tuple[int, str], Fold] = {}
        self._lock = threading.Lock()

    def fold(self, block: Block) -> Fold:
        key = block.fold, block.config["dtype"]
        with self._lock:
            if key not in self._folds:
                self._folds = {k: f for k, f in self._folds.items() if 0 <= block.fold - k[0] <= 1}
                self._folds[key] = Fold(self.dataset, *key)
            return self._folds[key]

    def layout(self, block: Block) -> Layout:
        return Layout(block.config, block.shape.n_features, self.dataset.n_outputs)

    def first_states(self, block: Block, copies: int) -> tuple[np.ndarray, list[Scales]]:
        layout, x = self.layout(block), self.fold(block).train.x
        states = layout.new_states(len(block.runs), copies)
        views = layout.views(states)
        keys = [(id(c.init), c["gain"], c["bias_std"]) for _, c, *_ in block.runs]
        scales: dict[tuple[Any, ...], Scales] = {}
        drawn: dict[tuple[Any, ...], int] = {}  # runs that differ only in training start alike
        for number, (key, (_, config, seed, _)) in enumerate(zip(keys, block.runs)):
            if key not in scales:
                scales[key] = initialize.scales(config, layout)
            if (twin := drawn.setdefault((key, seed), number)) != number:
                states[number, : layout.n_weights] = states[twin, : layout.n_weights]
                continue
            initialize.draw_parameters(config, scales[key], seed, views, number)
            if config.init.name == "lsuv":
                rows = initialize.lsuv_rows(x, block.timetable.batch, seed)
                initialize.calibrate(layout, scales[key], states[number], rows)
        return states, [scales[key] for key in keys]

    def __call__(self, block: Block, progress: Progress | None = None) -> Tables:
        fold, task = self.fold(block), self.dataset.task
        started = time.perf_counter()
        states, scales = self.first_states(block, n_copies(block.config))
        runs = np.zeros(len(block.runs), records.RUN)
        runs["seed"] = [run.seed for run in block.runs]
        set_run_settings(runs, [run.config for run in block.runs], block.timetable)
        training = Training(
            block.config, self.layout(block), block.timetable, task, states, runs, START_ROWS
        )
        training.run(fold.train, fold.scorers.get("val"), progress)
        results = fold.final_scores(training, progress)
        share = (runs["step"] + 1) / (runs["step"] + 1).sum()
        results["seconds"] = (time.perf_counter() - started) * share
        return block_tables(block, training, fold.columns | results, fold.train.x, scales)
