"""Which setting goes where in a figure, and what the figure holds fixed."""

from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from fastnet.analysis.axes import (
    CONFIGURATION,
    MAIN,
    axis_for,
    position,
    values_of,
)
from fastnet.analysis.labels import named, repeats, unscored
from fastnet.analysis.reader import Reader
from fastnet.figures.colours import INK, colours_for
from fastnet.figures.holding import configurations, held, how_held, ordered, pruned
from fastnet.plumbing.errors import InputError, unknown
from fastnet.plumbing.wording import joined, spell
from fastnet.settings.table import SETTINGS

PANELS = {"columns": ("activation",), "rows": ("init",)}
# For each kind of figure, the places inside a panel, and the settings that have first call on them
KINDS: dict[str, dict[str, tuple[str, ...]]] = {
    "lines": {"hue": ("depth", "hidden")},
    "rates": {"x": ("lr",), "hue": ("depth", "hidden")},
    "map": {"y": ("depth", "hidden"), "x": ("width",)},
    "panels": {},
}
MOST_VALUES = {"hue": 10, "x": 32, "y": 32, "columns": 16, "rows": 16}
MOST_PANELS = 36
FEW_RUNS = 10_000  # are quicker to judge all at once than view by view
OF_EACH_RUN = ("run", "config_id", "depth", "status", "steps_done", "pruned")
ALWAYS_STATED = (*MAIN, "optimizer", "lr", "batch_size", "steps")


@dataclass(eq=False)
class View:
    """The runs that one kind of figure shows: one configuration to each combination of places."""

    results: Reader
    places: dict[str, str]  # place: setting
    values: dict[str, list[Any]]  # place: its setting's values
    configurations: pd.DataFrame  # summary rows, with the position in each place as a column
    colours: list[Any]  # by position in "hue"
    caption: str

    @cached_property
    def runs(self) -> pd.DataFrame:
        """Rows of `results.runs` with their places; a run that fits several places is in each."""
        places = self.configurations[["config_id", *MOST_VALUES]]
        runs = self.results.runs.assign(verdict=self.results.verdicts()["verdict"])
        return (
            runs.assign(pruned=pruned(runs)).reset_index(names="run").merge(places, on="config_id")
        )

    @cached_property
    def start(self) -> pd.DataFrame:
        """Each layer at step 0, measured and predicted, with its run's places."""
        return self.placed(self.results.read("layers", step=0).merge(self.results.theory()))

    def placed(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows.merge(self.runs[[*OF_EACH_RUN, *MOST_VALUES]], on="run")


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
        self._configurations = configurations(self.results)
        self._views: dict[str, View] = {}
        if len(self.results) <= FEW_RUNS:
            self.results.verdicts()

    def view(self, kind: str) -> View:
        if kind not in self._views:
            self._views[kind] = self._view(kind)
        return self._views[kind]

    def _places(self, kind: str) -> dict[str, str]:
        wanted = KINDS[kind] | PANELS
        places = {"x": "lr"} if kind == "rates" else {}
        for place, setting in self.asked.items():
            if place in wanted and place not in places and setting not in places.values():
                places[place] = setting
        left = [axis for axis in self.axes if axis not in places.values()]
        for place, settings in wanted.items():
            if place not in places and (first := [name for name in settings if name in left]):
                places[place] = first[0]
                left.remove(first[0])
        # Other settings take what is free. Failing those, panels are merged to fill a place.
        left = [axis for axis in left if axis != "lr"]
        spare = [place for place in reversed(PANELS) if place in places.keys() - self.asked.keys()]
        for place in (place for place in wanted if place not in places):
            if left:
                places[place] = left.pop(0)
            elif place in KINDS[kind] and spare:
                places[place] = places.pop(spare.pop(0))
        free = [place for place in (*KINDS[kind], "columns") if place not in places]
        if not places and "lr" in self.axes:
            places[free[0]] = "lr"
        return places

    def _view(self, kind: str) -> View:
        places = self._places(kind)
        rows = held(self.results, self._configurations, list(places.values()))
        values = {place: ordered(self.results, rows, setting) for place, setting in places.items()}
        room = {place: min(len(values[place]), MOST_VALUES[place]) for place in places}
        while prod(room.get(place, 1) for place in PANELS) > MOST_PANELS:
            room[max(PANELS, key=room.__getitem__)] -= 1
        left_out = []
        rows = rows.assign(**dict.fromkeys(MOST_VALUES, 0))
        for place, setting in places.items():
            every = values[place]
            kept = np.linspace(0, len(every) - 1, room[place]).round().astype(int)
            values[place] = [every[i] for i in kept]
            if missing := [spell(value) for i, value in enumerate(every) if i not in kept]:
                left_out.append(f"{setting} {joined(missing, 6)}")
            rows[place] = position(rows, setting, values[place])
        rows = rows[(rows[list(MOST_VALUES)] >= 0).all(axis=1)]
        runs = self.results.runs
        shown = self.results.only(runs["run_id"][runs["config_id"].isin(rows["config_id"])])
        caption = self._caption(shown.runs, places, left_out)
        return View(shown, places, values, rows, self._colours(places, values), caption)

    def _colours(self, places: dict[str, str], values: dict[str, list[Any]]) -> list[Any]:
        """Chosen among all of the folder's values, so that narrowing the runs changes no colour."""
        if "hue" not in places:
            return [INK]
        setting = places["hue"]
        every = values_of(self.results.whole.runs, setting) or values["hue"]
        colours = colours_for(setting, every)
        return [
            colours[i] for i in position(pd.DataFrame({setting: values["hue"]}), setting, every)
        ]

    def _caption(self, shown: pd.DataFrame, places: dict[str, str], left_out: list[str]) -> str:
        fixed = [spell(self.dataset)]
        uneven = any(len(set(hidden.split("-"))) > 1 for hidden in shown["hidden"].unique())
        settings = dict.fromkeys(axis_for(name, self.axes) for name in CONFIGURATION)
        for setting in (name for name in settings if name not in places.values()):
            found = values_of(shown, setting)
            if setting in self.axes:
                fixed += how_held(self.results, shown, setting)
            elif len(found) == 1 and _is_worth_stating(setting, found[0], uneven):
                fixed.append(named(setting, found[0]))
            elif setting == "lr":
                fixed.append(f"each optimizer's own lr ({joined(map(spell, found))})")
        text = f"Held fixed: {'; '.join(fixed)}. Over {repeats(shown)}."
        text = " ".join([text, *unscored(shown, self.results.rank_by[self.dataset])])
        if self.results.conditions:
            text += f" Only runs with {' and '.join(map(spell, self.results.conditions))}."
        if left_out := [*left_out, *map(spell, self.other_datasets)]:
            text += f" Not shown: {'; '.join(left_out)}. Choose with --where."
        return text


def _is_worth_stating(setting: str, value: Any, uneven: bool) -> bool:
    if setting == "hidden":
        return uneven
    if setting == "width" and uneven:  # it is only the widest layer's
        return False
    usual = SETTINGS[setting].default, SETTINGS[setting].off
    return not pd.isna(value) and (setting in ALWAYS_STATED or value not in usual)


def view_of(results: Reader | Layout, kind: str) -> View:
    return (results if isinstance(results, Layout) else Layout(results)).view(kind)
