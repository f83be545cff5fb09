"""Rows with a `value` and their places -> a line or dots for each configuration, in any panels."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rcParams

from fastnet.figures.colours import PRUNED_INK
from fastnet.figures.panels import Panels
from fastnet.figures.repeats import Centre, Curve, Log, curve

SERIES = ["rows", "columns", "hue", "which", "pruned"]
MOST_DOTS, MOST_BARS = 30, 300  # on a line, and among dots
MOST_BANDS = 40  # more would only hide the lines
PRUNED = "pruned early"
Curves = list[tuple[tuple[Any, ...], Curve]]  # each after its values of SERIES
Styles = Sequence[Mapping[str, Any]]  # by `which`


def points_of(rows: pd.DataFrame, is_at_step: bool = False) -> pd.DataFrame:
    """For each configuration and x: the mean, the range of what is finite, and any divergence.

    is_at_step: the values are of given steps, and not of wherever each run ended.
    """
    values = rows["value"]
    rows = rows.assign(finite=values.where(np.isfinite(values)), ended=rows["status"] == "diverged")
    if is_at_step:  # before a run diverged, its values were sound
        rows["ended"] &= rows["step"] >= rows["steps_done"]
        rows["pruned"] = False
    groups = rows.groupby([*SERIES, "x", "config_id"])
    points = groups.agg(low=("finite", "min"), high=("finite", "max"), diverged=("ended", "any"))
    return points.assign(middle=groups["value"].sum() / groups.size()).reset_index()


def draw_points(
    panels: Panels,
    points: pd.DataFrame,
    styles: Styles,
    is_joined: bool,
    is_worst_high: bool,
    apart: Sequence[str] = (),
    limits: tuple[float, float] | None = None,
) -> None:
    """apart: further columns that tell lines apart. Pruned configurations are on no line.

    limits: of the scale, where a panel has a strip that is no part of it.
    """
    by = ["hue", "which", "pruned", *apart]
    bottom, top = limits or panels.y.limits
    size = 0.6 * rcParams["lines.markersize"]
    for panel, hue, which, is_pruned, *_, rows in panels.each(points, *by):
        pen = panels.pen(panel, hue, is_pruned)
        x, low, middle, high = (rows[name].to_numpy() for name in ("x", "low", "middle", "high"))
        style = {"marker": "o", "markersize": size, **styles[which]}
        if is_joined and (apart or not is_pruned) and rows["x"].is_unique:
            pen.band(x, low, high)
            if len(rows) > MOST_DOTS:
                del style["marker"]
        else:
            style |= {"linestyle": "", "markersize": size if len(points) < 1000 else size / 2}
            if len(points) <= MOST_BARS and not is_pruned:
                pen.bars(x, low, high, width=1)
        if is_pruned:
            style["fillstyle"] = "none"
            panels.keys.explain(PRUNED, color=PRUNED_INK, **style)
        pen.line(x, middle, **style)
        whole = ~rows["diverged"].to_numpy()
        pen.mark(x[~whole], "runs diverged", is_worst_high)
        pen.mark(x[whole & (middle == np.inf)], "inf or NaN")
        pen.mark(x[whole & (middle < bottom)], "below the scale")
        pen.mark(x[whole & np.isfinite(middle) & (middle > top)], "above the scale")


def curves_of(rows: pd.DataFrame, centre: Centre) -> Curves:
    """A curve for each configuration in each of its places."""
    steps, values, runs = (rows[name].to_numpy() for name in ("step", "value", "run"))
    ends = rows["steps_done"].where(rows["status"] == "diverged").to_numpy()
    found = []
    for (*key, _), at in rows.groupby([*SERIES, "config_id"]).indices.items():
        at = at[np.lexsort((steps[at], runs[at]))]
        logs = [
            Log(steps[own], values[own], None if np.isnan(ends[own[0]]) else ends[own[0]])
            for own in np.split(at, np.flatnonzero(np.diff(runs[at])) + 1)
        ]
        found.append((tuple(key), curve(logs, centre)))
    return found


def draw_curves(
    panels: Panels,
    curves: Curves,
    styles: Styles,
    until: float | None = None,
    limits: tuple[float, float] | None = None,
) -> None:
    """until: the step to which a dashed line leads from a divergence."""
    is_crowded = len(curves) > MOST_BANDS * len(panels.panels)
    bottom, top = limits or panels.y.limits
    for (row, column, hue, which, is_pruned), (x, low, middle, high, ends) in curves:
        pen = panels.pen(panels.panels[row, column], hue, is_pruned)
        shown = (x > 0) | (not panels.x.log)
        if is_pruned:
            panels.keys.explain(PRUNED, color=PRUNED_INK)
        elif not is_crowded:
            pen.band(x[shown], low[shown], high[shown])
        thin = {"linewidth": 0.6} if is_crowded or is_pruned else {}
        pen.line(x[shown], middle[shown], **styles[which], **thin)
        pen.mark(ends, "diverged", until=until)
        above = x[np.isfinite(middle) & (middle > top)]
        pen.mark([] if len(ends) else above[-1:], "above the scale")
        pen.mark(x[middle < bottom][:1], "below the scale")
