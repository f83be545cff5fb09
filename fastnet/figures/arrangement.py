"""Which column goes where in a plot of the user's, and which runs that leaves to show."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from fastnet.analysis.axes import CONFIGURATION, axis_for, filled_out, position, values_of
from fastnet.analysis.design import is_scattered
from fastnet.analysis.reader import Reader
from fastnet.figures.holding import configurations, held, how_held, ordered, pruned
from fastnet.figures.places import MOST_PANELS, PANELS
from fastnet.plumbing.errors import InputError, unknown
from fastnet.plumbing.wording import joined, spell

WITHIN_RUNS = ("step", "layer")
REPEATS = ("seed", "fold")
FEW_PANELS = 6  # a setting with more values is not given panels unasked
KEYWORDS = {"columns": "col", "rows": "row"}


def require_columns(results: Reader, names: Sequence[Any], others: Sequence[str] = ()) -> None:
    known = [*results.axes, *others, "verdict", *results.runs]
    for name in names:
        if not isinstance(name, str) or name not in known:
            raise unknown("column", name, known)


class Arrangement:
    """asked: place -> column, or None where it is free. inner: "step" or "layer" -> how many
    values it has, if it needs a place."""

    def __init__(
        self,
        results: Reader,
        asked: Mapping[str, str | None],
        one_panel: bool,
        inner: Mapping[str, int] | None = None,
    ) -> None:
        self.places = {
            place: axis_for(name, results.axes) for place, name in asked.items() if name is not None
        }
        if len(set(self.places.values())) < len(self.places):
            raise InputError("A column can have only one place in a figure. Give it once.")
        if one_panel and self.places.keys() & PANELS:
            raise InputError("ax holds one panel. Leave out col and row, or leave out ax.")
        self._free = [
            place
            for place in asked
            if place not in self.places and not (one_panel and place in PANELS)
        ]
        self.notes: list[str] = []
        self.results = self._on_its_data(results)
        self._place_inner(inner or {})
        self.runs = self.with_verdicts(self.results.runs, *self.places.values())
        # Dots that no line joins need no setting to be held.
        self.is_scattered = is_scattered(self.results)
        self.has_outcomes = any(map(self.is_outcome, self.places.values()))
        if (left := self._place_others()) and not (self.is_scattered or self.has_outcomes):
            self._hold(left)
        runs = self.runs.assign(run=np.arange(len(self.runs)), pruned=pruned(self.runs))
        kept = ["run", "pruned", "config_id", "status", "steps_done", "n_train"]
        axes = [name for name in self.places.values() if name in self.results.axes]
        self.runs = runs if self.is_scattered else filled_out(runs, axes)
        self._kept = list(dict.fromkeys([*kept, *(n for n in self.places.values() if n in runs)]))
        self.values: dict[str, list[Any]] = {}

    def with_verdicts(self, runs: pd.DataFrame, *names: str) -> pd.DataFrame:
        """They are slow to find, so only if they are among `names`."""
        if "verdict" not in names:
            return runs
        return runs.assign(verdict=self.results.verdict_names)

    def meaning(self, name: str) -> str:
        """For "score", the column behind it."""
        columns = set(self.results.rank_by.values())
        return columns.pop() if name == "score" and len(columns) == 1 else name

    def _on_its_data(self, results: Reader) -> Reader:
        """Data sets take a place if there is one. Otherwise only the latest is shown."""
        if "dataset" not in results.axes or "dataset" in self.places.values():
            return results
        if self._give_place("dataset", len(results.sweeps)):
            return results
        self.notes.append(f"Not shown: {joined(map(spell, list(results.sweeps)[1:]), 3)}.")
        return next(results.by_dataset())

    def _give_place(self, name: str, n_values: int) -> bool:
        for place in self._free:
            if place == "hue" or n_values <= FEW_PANELS:
                self.places[place] = name
                self._free.remove(place)
                return True
        return False

    def _place_inner(self, inner: Mapping[str, int]) -> None:
        for name, n_values in inner.items():
            if name not in self.places.values() and not self._give_place(name, n_values):
                raise InputError(
                    f"y has a value for each {name}, and no place is left for them. "
                    f'Choose one with {name}=1, or pass hue="{name}".'
                )

    def is_outcome(self, name: str) -> bool:
        """Measured of each run, and not decided by its settings."""
        if name in (*WITHIN_RUNS, *REPEATS, *CONFIGURATION, "dataset", "length", "log_every"):
            return False
        return name not in ("config_id", "run_id") and not name.startswith("n_")

    def _moves_with(self, name: str, fixed: list[str]) -> bool:
        rows = self.runs.drop_duplicates("config_id")[list(dict.fromkeys([*fixed, name]))]
        n_kinds = len(rows[fixed].drop_duplicates()) if fixed else 1
        return len(rows.drop_duplicates()) > n_kinds

    def _place_others(self) -> list[str]:
        """Give the other settings that vary the places that are free. Returns the rest."""
        axes = self.results.axes
        left = [axis for axis in axes if axis not in self.places.values()]
        for place, name in self.places.items():
            if name in (*axes, *WITHIN_RUNS, *REPEATS) or self.is_outcome(name):
                continue
            # It stands for settings, as n_params does for width. A line follows only one of them.
            behind = [a for a in left if self._moves_with(name, [b for b in axes if b != a])]
            told = [a for a in behind if not self._moves_with(a, [name])]
            gone = behind[-1:] if place in ("x", "y") else told or behind[-1:]
            left = [axis for axis in left if axis not in gone]
        if self.is_scattered:
            return left
        counts = {axis: len(values_of(self.runs, axis)) for axis in left}
        most_first = sorted(left, key=lambda axis: -counts[axis])  # colours hold more than panels
        return [axis for axis in most_first if not self._give_place(axis, counts[axis])]

    def _hold(self, fixed: list[str]) -> None:
        every = self.results
        placed = [axis for axis in every.axes if axis not in fixed]
        shown = self.runs["config_id"].isin(held(every, configurations(every), placed)["config_id"])
        self.runs = self.runs[shown].reset_index(drop=True)
        self.results = every.only(self.runs["run_id"])
        phrases = [phrase for axis in fixed for phrase in how_held(every, self.runs, axis)]
        self.notes += [f"Held fixed: {'; '.join(phrases)}."] if phrases else []

    def placed(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Rows that have a `run`, with their position in each place. This settles `values`."""
        rows = rows.merge(self.runs[self._kept], on="run").assign(hue=0, rows=0, columns=0)
        for place, name in self.places.items():
            values = ordered(self.results, rows if name in WITHIN_RUNS else self.runs, name)
            if (position(rows, name, values) < 0).any():  # runs on which it has no effect
                values = [*rows[name][position(rows, name, values) < 0].unique().tolist(), *values]
            self.values[place], rows[place] = values, position(rows, name, values)
        counts = {place: len(self.values[place]) for place in PANELS if place in self.values}
        if prod(counts.values()) > MOST_PANELS:
            asked = " and ".join(f"{KEYWORDS[place]}={self.places[place]!r}" for place in counts)
            raise InputError(
                f"{asked} would make {prod(counts.values()):,} panels, and a figure has room for "
                f"{MOST_PANELS}. Use hue, or choose some values with where()."
            )
        return rows
