"""What every grid of panels can do, however it is laid out."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from fastnet.analysis.labels import named
from fastnet.figures.colours import PRUNED_INK
from fastnet.figures.scales import Scale
from fastnet.figures.series import Keys, Pen

WRAP_AT = 4  # panels in a row, where one setting makes them all


@dataclass(eq=False)
class Panels:
    panels: dict[tuple[int, ...], Axes]  # by row and column
    x: Scale
    y: Scale
    colours: list[Any]  # by hue
    keys: Keys

    def each(self, rows: pd.DataFrame, *by: str) -> Iterator[tuple[Any, ...]]:
        """(panel, *values of `by`, rows) for each group of rows."""
        for (row, column, *rest), group in rows.groupby(["rows", "columns", *by]):
            yield self.panels[row, column], *rest, group

    def pen(self, panel: Axes, hue: int, pruned: bool = False) -> Pen:
        if pruned:  # behind all the others
            return Pen(panel, PRUNED_INK, self.keys, hue=1)
        return Pen(panel, self.colours[hue], self.keys, hue, len(self.colours))


def grid_shape(n_rows: int, n_columns: int, wrap_at: int = WRAP_AT) -> tuple[int, int]:
    """Panels that one setting makes are wrapped into even lines."""
    if min(n_rows, n_columns) > 1:
        return n_rows, n_columns
    n_panels = n_rows * n_columns
    n_columns = -(-n_panels // -(-n_panels // wrap_at))
    return -(-n_panels // n_columns), n_columns


def panel_title(places: dict[str, str], values: dict[str, list[Any]], key: tuple[int, ...]) -> str:
    at = {"columns": key[1], "rows": key[0]}
    return ", ".join(named(places[p], values[p][i]) for p, i in at.items() if p in places)
