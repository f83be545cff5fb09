"""The runs that each kind of standard figure shows, and their places in it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from fastnet.analysis.axes import CONFIGURATION, axis_for, position, values_of
from fastnet.analysis.design import is_scattered
from fastnet.analysis.importance import can_be_told, importance_in
from fastnet.analysis.labels import all_named, spelt
from fastnet.analysis.reader import Reader
from fastnet.figures.captions import caption
from fastnet.figures.colours import INK, colours_for
from fastnet.figures.holding import configurations, held, ordered, pruned
from fastnet.figures.places import MOST_PANELS, MOST_VALUES, PANELS, asked_of, places_for
from fastnet.plumbing.errors import InputError, unknown
from fastnet.plumbing.wording import counted, joined, spell

FEW_RUNS = 10_000  # are quicker to judge all at once than view by view
MOST_RUNS, ENOUGH_SEEDS = 5_000, 10  # beyond both, further seeds hardly change a picture
MOST_RATES = 32
BEST = {"lines": ("hue", 6), "panels": ("columns", 4)}  # of scattered configurations
OF_EACH_RUN = ("run", "config_id", "depth", "status", "steps_done", "pruned")


@dataclass(eq=False)
class View:
    """The runs that one kind of figure shows: one configuration to each combination of places,
    unless they are scattered."""

    results: Reader
    places: dict[str, str]  # place: setting
    values: dict[str, list[Any]]  # place: its setting's values
    configurations: pd.DataFrame  # summary rows, with the position in each place as a column
    colours: list[Any]  # by position in "hue"
    caption: str
    is_scattered: bool
    judge: Callable[[Reader], np.ndarray]

    @cached_property
    def runs(self) -> pd.DataFrame:
        """The runs with their places; a run that fits several places is in each."""
        runs = self.results.runs
        runs = runs.assign(run=np.arange(len(runs)), pruned=pruned(runs))
        return runs[list(OF_EACH_RUN)].merge(self.configurations[["config_id", *MOST_VALUES]])

    @cached_property
    def judged(self) -> pd.DataFrame:
        """The same, with each one's `verdict`."""
        return self.runs.assign(verdict=self.judge(self.results)[self.runs["run"]])

    @cached_property
    def start(self) -> pd.DataFrame:
        """Each layer at step 0, measured and predicted, with its run's places."""
        measured = self.results.read("layers", ["layer", "grad_norm", "act_spread"], step=0)
        predicted = self.results.theory()
        predicted["run"] = pd.Index(self.results.runs["run_id"]).get_indexer(
            predicted.pop("run_id")
        )
        return self.placed(measured.merge(predicted, on=["run", "layer"]))

    def placed(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows.merge(self.runs, on="run")


class Layout:
    """Results, and the settings to put in a figure's `rows`, `columns`, `hue`, `x` and `y`.

    Places that are left out are filled with the settings that vary. Of several data sets, the
    one that was swept last is shown.
    """

    def __init__(self, results: Reader, **places: str) -> None:
        for place, setting in places.items():
            if place not in MOST_VALUES:
                raise unknown("place", place, MOST_VALUES)
            if setting not in CONFIGURATION:
                raise unknown("setting", setting, CONFIGURATION)
        if len(set(places.values())) < len(places):
            raise InputError("A setting can have only one place in a figure. Give it once.")
        self.dataset, *self.other_datasets = results.sweeps
        self.results = next(results.by_dataset())
        self.axes = self.results.axes
        self.asked = {place: axis_for(setting, self.axes) for place, setting in places.items()}
        self.is_scattered = is_scattered(self.results)
        self.configurations = configurations(self.results)
        self._views: dict[str, View] = {}
        self._run_ids = pd.Index(self.results.runs["run_id"])
        self._verdicts = np.full(len(self.results), "", object)

    @cached_property
    def importance(self) -> pd.DataFrame | None:
        """Of scattered configurations, if they are enough."""
        summary = self.configurations.drop_duplicates("config_id")
        return importance_in(summary, self.axes) if can_be_told(self.results) else None

    @cached_property
    def counts(self) -> dict[str, int]:
        return {axis: len(values_of(self.configurations, axis)) for axis in self.axes}

    @cached_property
    def by_importance(self) -> list[str]:
        if self.importance is None:
            return sorted(self.axes, key=lambda axis: -self.counts[axis])
        return self.importance["setting"].tolist()

    def view(self, kind: str) -> View:
        if kind not in self._views:
            self._views[kind] = self._view(kind)
        return self._views[kind]

    def _judge(self, some: Reader) -> np.ndarray:
        """Their verdicts. No run is judged twice."""
        at = self._run_ids.get_indexer(some.runs["run_id"])
        if (is_new := self._verdicts[at] == "").any():
            if len(self.results) <= FEW_RUNS:
                self._verdicts = self.results.verdict_names
            else:
                new = some if is_new.all() else some.only(self._run_ids[at[is_new]])
                self._verdicts[at[is_new]] = new.verdict_names
        return self._verdicts[at]

    def _of_scattered(self, kind: str) -> tuple[dict[str, str], pd.DataFrame, list[str]]:
        """Every configuration as a dot, or as lines only the best."""
        places, rows = asked_of(kind, self.asked), self.configurations
        if kind == "map":
            left = (axis for axis in self.by_importance if axis not in places.values())
            places |= dict(zip([place for place in "xy" if place not in places], left))
        if kind not in BEST:
            return places, rows.drop_duplicates(["config_id", *places.values()]), []
        if places:
            return places, rows.drop_duplicates(list(places.values())), ["all but the best of each"]
        place, n = BEST[kind]
        rows = rows.drop_duplicates("config_id").head(n)
        rows = rows[rows["n_pruned"] <= rows["n_pruned"].iloc[0]]
        settings = rows[self.by_importance].to_dict("records")
        names = [f"{rank}: {all_named(row)}" for rank, row in enumerate(settings, 1)]
        rest = [f"all but the best {counted(len(rows), 'configuration')}"]
        return {place: "configuration"}, rows.assign(configuration=names), rest

    def _view(self, kind: str) -> View:
        left_out: list[str] = []
        if self.is_scattered:
            places, rows, left_out = self._of_scattered(kind)
        else:
            places = places_for(kind, self.asked, self.counts)
            rows = held(self.results, self.configurations, list(places.values()))
        values = {place: ordered(self.results, rows, name) for place, name in places.items()}
        rows = rows.assign(**dict.fromkeys(MOST_VALUES, 0))
        for place, n in self._room(kind, values).items():
            setting, every = places[place], values[place]
            kept = np.linspace(0, len(every) - 1, n).round().astype(int)
            values[place] = [every[i] for i in kept]
            if missing := [spelt(setting, every[i]) for i in np.setdiff1d(range(len(every)), kept)]:
                left_out.append(f"{setting} {joined(missing, 6)}")
            rows[place] = position(rows, setting, values[place])
        rows = rows[(rows[list(MOST_VALUES)] >= 0).all(axis=1)]
        runs = self.results.runs[["run_id", "config_id", "seed"]]
        runs = runs[runs["config_id"].isin(rows["config_id"].unique())]
        if kind in BEST:  # they read each run's logs, where the others go by the summary
            seeds = np.unique(runs["seed"])
            if (n := max(ENOUGH_SEEDS, MOST_RUNS * len(seeds) // len(runs))) < len(seeds):
                runs = runs[runs["seed"] < seeds[n]]
                left_out.append(f"seeds from {seeds[n]} up")
        is_all = len(runs) == len(self.results)
        shown = self.results if is_all else self.results.only(runs["run_id"])
        moving = [*places.values(), *(self.axes if self.is_scattered else ())]
        text = caption(self.results, shown.runs, moving, self.with_other_datasets(left_out))
        if kind not in BEST and (others := [a for a in moving if a not in places.values()]):
            text += f" A dot is a configuration; they also differ in {joined(others)}."
        colours = self._colours(places, values)
        return View(shown, places, values, rows, colours, text, self.is_scattered, self._judge)

    def with_other_datasets(self, left_out: list[str]) -> list[str]:
        return [*left_out, *map(spell, self.other_datasets)]

    def _room(self, kind: str, values: dict[str, list[Any]]) -> dict[str, int]:
        """How many of its values each place can show."""
        most = MOST_VALUES | ({"x": MOST_RATES} if kind == "rates" else {})
        if self.is_scattered:
            most |= dict.fromkeys("xy", len(self.configurations))
        room = {place: min(len(every), most[place]) for place, every in values.items()}
        while prod(room.get(place, 1) for place in PANELS) > MOST_PANELS:
            room[max((place for place in PANELS if place in room), key=room.__getitem__)] -= 1
        return room

    def _colours(self, places: dict[str, str], values: dict[str, list[Any]]) -> list[Any]:
        """Chosen among all of the folder's values, so that narrowing the runs changes no colour."""
        if "hue" not in places:
            return [INK]
        setting, runs = places["hue"], self.results.whole.runs
        every = (setting in runs and values_of(runs, setting)) or values["hue"]
        colours = colours_for(setting, every)
        return [
            colours[i] for i in position(pd.DataFrame({setting: values["hue"]}), setting, every)
        ]


def layout_of(results: Reader | Layout) -> Layout:
    return results if isinstance(results, Layout) else Layout(results)


def view_of(results: Reader | Layout, kind: str) -> View:
    return layout_of(results).view(kind)
