"""Configurations that differ in one setting, and what their ranking says of a run's advice."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fastnet.analysis.axes import CONFIGURATION, filled_out, find_axes, other_axes
from fastnet.analysis.configurations import Configurations
from fastnet.analysis.labels import Sweep
from fastnet.analysis.summary import higher_is_better
from fastnet.diagnosis.advice import Better, Neighbours
from fastnet.diagnosis.changes import SHAPE, Changes
from fastnet.diagnosis.scores import CLEAR, SLIGHT, judged_scores, luck
from fastnet.diagnosis.signs import HALF_WAY, SOME_SCORE
from fastnet.diagnosis.symptoms import Settings
from fastnet.settings.config import activations_of
from fastnet.settings.table import CODES, OBJECTIVE, SWEPT
from fastnet.store.schema import BASELINE_SCORES, SCORES

SCORE_COLUMNS = (*SCORES, *BASELINE_SCORES, *OBJECTIVE, "n_train", "n_val")
EXPERIMENT = ("train_rows", "label_noise")  # they set the problem, so no advice may change them


class Standings:
    """All of a folder's runs on one data set. Configurations go by their place in `settings`."""

    def __init__(self, runs: pd.DataFrame, rank_by: str, sweeps: list[Sweep]) -> None:
        self._runs, self.rank_by, self._sweeps = runs, rank_by, sweeps
        self._config, self.config_ids = pd.factorize(runs["config_id"])
        others = {"config_id", "dataset", "length", "n_features", "task", "standardize", *CODES}
        columns = [name for name in runs if name in others or name in CONFIGURATION]
        self._firsts = runs.loc[~runs["config_id"].duplicated(), columns].reset_index(drop=True)
        self.settings = Configurations(self._firsts, sweeps)
        self._scores = self.scores_of(runs)
        self._is_pruned = (runs["status"] == "pruned").to_numpy()

    def scores_of(self, runs: pd.DataFrame) -> dict[str, np.ndarray]:
        columns = {name: runs[name].to_numpy() for name in SCORE_COLUMNS}
        return judged_scores(columns, self.rank_by.partition("_")[2])

    def good_seeds(self, runs: pd.DataFrame) -> np.ndarray:
        """For each of these runs, the upper quartile of its configuration's seeds on its fold."""
        n_folds = self._runs["folds"].fillna(1).iloc[0]

        def keys(rows: pd.DataFrame) -> np.ndarray:
            config = self.config_ids.get_indexer(rows["config_id"])
            return config * n_folds + rows["fold"].fillna(0).to_numpy()

        seeds = pd.Series(self._scores["score"]).mask(self._is_pruned).groupby(keys(self._runs))
        return seeds.quantile(0.75, interpolation="higher").loc[keys(runs)].to_numpy()

    @cached_property
    def means(self) -> dict[str, list[Any]]:
        """`merit` orders them as the ranking does."""
        numbers = {name: values for name, values in self._scores.items() if name != "metric"}
        means = pd.DataFrame(numbers).groupby(self._config).mean()
        means["ranked"] = self._runs[self.rank_by].groupby(self._config).mean()
        means["merit"] = means["ranked"] * (1 if higher_is_better(self.rank_by) else -1)
        means.loc[np.unique(self._config[self._is_pruned]), "merit"] = -np.inf
        lead, linear_lead = means["score"] - means["chance"], means["linear"] - means["chance"]
        least = np.fmax(SOME_SCORE * linear_lead, luck(HALF_WAY, means["n_rows"].min()))
        means["learned"] = (lead >= least) & (means["loss"] < means["constant_loss"])
        means["is_good"] = means["learned"] & ~(linear_lead - lead >= CLEAR)
        return means.to_dict("list")

    @cached_property
    def lines(self) -> dict[str, dict[int, list[_Line]]]:
        """By setting and configuration: the lines along that setting that pass through it.

        None has a pruned configuration, of which it is not known whether it would have learned.
        """
        axes = find_axes(self._firsts)
        found: dict[str, dict[int, list[_Line]]] = {}
        configs = self._firsts.reset_index(names="config")
        configs = configs.drop(np.unique(self._config[self._is_pruned]))
        never = EXPERIMENT + OBJECTIVE * self.rank_by.endswith("loss")
        for axis in (axis for axis in axes if axis not in never):
            rows = filled_out(configs, fixed := other_axes(axes, [axis]))
            groups = rows.groupby(fixed, dropna=False).indices.values() if fixed else [rows.index]
            numbers, through = rows["config"].to_numpy(), found.setdefault(axis, {})
            for members in (numbers[group].tolist() for group in groups if len(group) > 1):
                line = _Line(self, members)
                for config in members:
                    through.setdefault(config, []).append(line)
        return found

    def changes_between(self, own: Settings, other: int) -> Changes:
        """All that differs and has an effect, as an optimizer's own rate may."""
        theirs = self.settings[other]
        changes = {
            name: theirs[name]
            for name in self.settings.varying
            if theirs[name] != own[name]
            and name in SWEPT
            and (name in SHAPE or _has_effect(name, theirs))
        }
        if theirs["optimizer_code"] not in (None, own["optimizer_code"]):
            changes["optimizer"] = theirs["rule"]
        for name, default in theirs["rule"].hyperparameters.items():
            if own[name] is None and theirs[name] == default:  # it comes with the optimizer
                del changes[name]
        if str(changes.get("batch_size")).isdecimal():
            changes["batch_size"] = int(changes["batch_size"])
        if (code := theirs["activation_code"]) not in (None, own["activation_code"]):
            functions = activations_of(theirs["activation"], code, self._sweeps)
            changes["activation"] = functions[0] if len(functions) == 1 else functions
        return changes


def _has_effect(name: str, settings: Settings) -> bool:
    return name == "residual" or SWEPT[name].has_effect(settings)


def _size(value: Any) -> float:
    """Of a setting that is a number. Without a limit on the batch or the gradient, it is inf."""
    return np.inf if value in (None, "full") else float(value)


class _Line:
    """Configurations that differ in one setting."""

    def __init__(self, standings: Standings, members: list[int]) -> None:
        self.standings, self.members = standings, members
        self._sizes: dict[str, np.ndarray] = {}

    @cached_property
    def learners(self) -> list[int]:
        """The best first."""
        means = self.standings.means
        learned = (config for config in self.members if means["learned"][config])
        return sorted(learned, key=means["merit"].__getitem__, reverse=True)

    def nearest(self, name: str, own: Any, wanted: Any) -> tuple[int, bool] | None:
        """Of those on the wanted side of `own`, the nearest to `wanted`, and if it lies beyond."""
        value = self.standings.settings.value
        if SWEPT[name].column not in (int, float) and name != "batch_size":
            return next(((c, False) for c in self.members if value(c, name) == wanted), None)
        if name not in self._sizes:
            self.members.sort(key=lambda config: _size(value(config, name)))
            self._sizes = {name: np.array([_size(value(c, name)) for c in self.members])}
        sizes, own, wanted = self._sizes[name], _size(own), _size(wanted)
        step = 1 if wanted > own else -1
        place = int(sizes.searchsorted(wanted, "right" if step > 0 else "left")) - (step > 0)
        for at, is_beyond in (place, False), (place + step, True):
            if 0 <= at < len(sizes) and (sizes[at] > own if step > 0 else sizes[at] < own):
                return self.members[at], is_beyond
        return None


class Around(Neighbours):
    """Of one configuration."""

    def __init__(self, standings: Standings, config: int) -> None:
        self.standings, self.config = standings, config
        self.settings = standings.settings[config]

    def _ranks_above(self, other: int) -> bool:
        merit = self.standings.means["merit"]
        return merit[other] > merit[self.config]

    def _lead_of(self, other: int) -> float:
        score = self.standings.means["score"]
        return score[other] - score[self.config]

    def _is_better(self, other: int) -> bool:
        return self._ranks_above(other) and self._lead_of(other) >= SLIGHT

    @cached_property
    def better(self) -> list[Better]:
        standings, means, found = self.standings, self.standings.means, {}
        inits = None, self.settings["init_code"]  # a folder cannot hand out the user's own
        value = standings.settings.value
        for axis, through in standings.lines.items():
            for line in through.get(self.config, ()):
                usable = (c for c in line.learners if value(c, "init_code") in inits)
                if self._is_better(best := next(usable, self.config)):
                    found[best] = axis in SHAPE, -means["merit"][best]
        return [self._as_advice(other) for other in sorted(found, key=found.__getitem__)]

    def _as_advice(self, other: int) -> Better:
        standings, means = self.standings, self.standings.means
        changes = standings.changes_between(self.settings, other)
        return Better(changes, standings.rank_by, means["ranked"][other], means["is_good"][other])

    def contradict(self, changes: Changes) -> bool:
        """Between two failures the ranking is mostly luck, so it must be clear and on the way."""
        has_learned = self.standings.means["learned"][self.config]
        for name, wanted in changes.items():
            axis = (
                "length"
                if name in ("steps", "epochs") and "length" in self.standings.lines
                else name
            )
            for line in self.standings.lines.get(axis, {}).get(self.config, ()):
                if not (nearest := line.nearest(name, self.settings[name], wanted)):
                    continue
                other, is_beyond = nearest
                if has_learned and not self._ranks_above(other):
                    return True
                if not is_beyond and self._lead_of(other) <= -CLEAR:
                    return True
        return False

    def have_tried(self, changes: Changes) -> bool:
        other = self.standings.settings.find(self.settings, changes) if changes else None
        if other is None:
            return False
        return not (self.standings.means["learned"][other] and self._is_better(other))
