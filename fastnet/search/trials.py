"""One run's configuration under various changes, trained in memory and within a budget."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from fastnet.analysis.axes import CONFIGURATION
from fastnet.analysis.reader import Reader
from fastnet.data.dataset import Dataset
from fastnet.diagnosis.changes import SHAPE, Changes, named_settings, spell_changes
from fastnet.diagnosis.symptoms import Symptoms
from fastnet.diagnosis.verdicts import find
from fastnet.plumbing.errors import InputError
from fastnet.settings.config import DEFAULTS
from fastnet.settings.table import DATA
from fastnet.sweep import record
from fastnet.sweep.plan import Plan
from fastnet.sweep.request import Request, parse_request
from fastnet.sweep.run import Sweep
from fastnet.sweep.tables import data_settings
from fastnet.sweep.trainer import Trainer

FRESH_SEEDS = 1000  # after the run's own, where those of a search begin
WORST = -1.0  # merit: how far below a constant a run fell says nothing of how near a cure is


class Outcome(NamedTuple):
    """Of one run."""

    seed: int
    fold: int
    score: float  # in the column that ranks
    merit: float  # the same, on a scale where 1 is perfect and the folds are alike
    verdict: str
    symptoms: Symptoms


@dataclass
class Trial:
    changes: Changes
    outcomes: dict[int, Outcome] = field(default_factory=dict)  # by repeat

    @property
    def merit(self) -> float:
        return fmean(outcome.merit for outcome in self.outcomes.values())

    @property
    def worst(self) -> Outcome:
        return min(self.outcomes.values(), key=lambda outcome: outcome.merit)

    def share(self, *verdicts: str) -> float:
        return fmean(outcome.verdict in verdicts for outcome in self.outcomes.values())

    def without(self, names: Iterable[str]) -> Changes:
        dropped = set(names)
        return {name: value for name, value in self.changes.items() if name not in dropped}

    @property
    def settings(self) -> list[str]:
        return named_settings(self.changes)


class Trials:
    """Repeat 0 has the run's own seed and fold. Each other has a new seed, and the next fold."""

    def __init__(
        self,
        row: Mapping[str, Any],
        dataset: Dataset,
        rank_by: str,
        workers: int | None,
        on_progress: Callable[[int], object],
    ) -> None:
        """row: of `runs`, with the data and the user's own functions in their places."""
        self._row, self._rank_by, self._workers = dict(row), rank_by, workers
        self._trainers = {row["standardize"]: Trainer(dataset)}
        self._n_folds, self._on_progress = dataset.n_folds, on_progress
        self._own_linear: float | None = None
        self._trials: dict[str, Trial] = {}
        self.log: list[tuple[Trial, int]] = []  # each run's trial and repeat, in order
        self.limit = 0  # of runs in all
        self.has_run_out = False

    def __getitem__(self, changes: Changes) -> Trial:
        key = spell_changes(dict(sorted(changes.items())))
        return self._trials.setdefault(key, Trial(changes))

    @property
    def trained(self) -> list[Trial]:
        return [trial for trial in self._trials.values() if trial.outcomes]

    def train(self, candidates: Iterable[Changes], repeat: int = 0) -> list[Trial]:
        """As many as the limit allows, from the first. Returns those that have this repeat."""
        trials = list({id(trial): trial for trial in map(self.__getitem__, candidates)}.values())
        missing = [trial for trial in trials if repeat not in trial.outcomes]
        by_scaling: dict[bool, list[Trial]] = {}
        room = max(self.limit - len(self.log), 0)
        self.has_run_out |= len(missing) > room
        for trial in missing[:room]:
            by_scaling.setdefault((self._row | trial.changes)["standardize"], []).append(trial)
        for group in by_scaling.values():
            self._train(group, repeat)
        return [trial for trial in trials if repeat in trial.outcomes]

    def _request(self, candidates: list[Changes], **others: Any) -> Request:
        points = [{n: (self._row | c)[n] for n in CONFIGURATION} for c in candidates]
        for point in points:
            point["activation"] = [point["activation"]]  # or one for each layer would be swept
        data = {name: (self._row | candidates[0])[name] for name in DATA}
        return parse_request(None, {**data, **points[0], "include": points[1:], **others})

    def command(self, changes: Changes) -> str | None:
        """That sweeps the run's settings with these changes, less what need not be said."""
        request = self._request([changes])
        plan = Plan(request, self._trainers[(self._row | changes)["standardize"]].dataset)
        [config] = plan.configs
        defaults = DEFAULTS | config.optimizer.defaults | {"hidden": None}
        needless = SHAPE[:2] if len(set(config.widths)) > 1 else SHAPE[2:]
        axes = {
            name: values
            for name, values in request.axes.items()
            if name not in needless and (name in changes or values != [defaults.get(name)])
        }
        spelled = data_settings(plan.dataset)  # in which a table in memory is only a word
        data = {name: v for name, v in request.data.items() if spelled[name] != DATA[name].default}
        return record.describe(replace(request, axes=axes, data=data), plan, None)["command"]

    def _train(self, trials: list[Trial], repeat: int) -> None:
        row = self._row
        seed = row["seed"] + (repeat and FRESH_SEEDS + repeat)
        fold = ((row["fold"] or 0) + repeat) % self._n_folds
        standardize = (row | trials[0].changes)["standardize"]
        candidates = [trial.changes for trial in trials]
        try:
            with warnings.catch_warnings(action="ignore"):  # the user's own sweep gave them
                request = self._request(candidates, seed=seed, rank_by=self._rank_by)
                trainer = self._trainers.get(standardize)
                sweep = Sweep(request, workers=self._workers, trainer=trainer, only_fold=fold)
        except InputError:  # some changes make no sense together, or take too much memory
            if candidates == [{}]:
                raise
            for trial in trials if len(trials) > 1 else ():
                self._train([trial], repeat)
            return
        self._trainers[standardize] = sweep.trainer
        results = sweep.train(Reader, quiet=True)
        # A point that is only another's in other words has no run of its own.
        by_config = dict(zip(map(id, sweep.plan.configs), trials))
        runs = (run for family in sweep.plan.families for run in family.runs)
        by_run = {run.run_id: by_config[id(run.config)] for run in runs}
        run_ids, scores = results.runs["run_id"].tolist(), results.runs["score"].tolist()
        for at, run, _ in sorted(results._examined(), key=lambda found: found[0]):
            trial = by_run[run_ids[at]]
            outcome = Outcome(seed, fold, scores[at], self._merit(run), find(run).verdict, run)
            trial.outcomes[repeat] = outcome
            self.log.append((trial, repeat))
        self._on_progress(len(run_ids))

    def _merit(self, run: Symptoms) -> float:
        if self._rank_by.endswith("loss"):
            return max(WORST, 1 - run.loss / (run.constant_loss or 1))
        linear = float(np.nan_to_num(run.linear))
        if self._own_linear is None:
            self._own_linear = linear
        return max(WORST, run.score) - linear + self._own_linear
