"""Loss against step, and the final score against the learning rate."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from fastnet.analysis.reader import Reader
from fastnet.analysis.summary import higher_is_better
from fastnet.figures import quantities, scales
from fastnet.figures.colours import FAINT_INK
from fastnet.figures.layout import Layout, view_of
from fastnet.figures.lines import curves_of, draw_curves, draw_points
from fastnet.figures.panels import Panels
from fastnet.figures.series import LANE, lane
from fastnet.figures.sheet import Sheet
from fastnet.figures.style import styled
from fastnet.figures.suiting import HIGHEST
from fastnet.plumbing.errors import InputError, unknown

LOSSES = {"train": "training", "val": "validation"}
LOWEST = 1e-6  # of the scale, in units of a constant predictor's loss


def draw_constant(panels: Panels, value: float) -> None:
    style: dict[str, Any] = {"color": FAINT_INK, "linestyle": ":", "linewidth": 1}
    for panel in panels.panels.values():
        panel.plot(panels.x.limits, [value] * 2, **style)
    panels.keys.explain("a constant predictor", **style)


def score_scale(rank_by: str, scores: ArrayLike, constant: float) -> scales.Scale:
    seen = np.append(scores, constant)
    seen = seen[np.isfinite(seen)]
    if not higher_is_better(rank_by):
        return scales.logarithmic(rank_by, seen.clip(max=HIGHEST * constant))
    seen = seen.clip(constant - 0.5)  # R2 has no floor
    return scales.linear(rank_by, seen.min(), max(seen.max(), constant + 0.1))


def score_points(table: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """Summary rows, as `draw_points` and `Cells.numbers` take them."""
    stopped = table["config_id"].isin(runs["config_id"][runs["status"] == "pruned"].unique())
    ends = {"low": table["score_low"], "middle": table["score"], "high": table["score_high"]}
    return table.assign(**ends, diverged=table["n_diverged"] > 0, pruned=stopped, which=0)


@styled()
def loss_curves(results: Reader | Layout, rows: str = "train") -> Figure:
    """The loss on the "train" or "val" rows: the median over seeds, in a band of their range."""
    if rows not in LOSSES:
        raise unknown("rows", rows, LOSSES)
    view = view_of(results, "lines")
    constant = view.results.runs[f"constant_{rows}_loss"].mean()
    if np.isnan(constant):
        raise InputError("These runs have no validation rows. Draw the training loss instead.")
    losses = view.placed(quantities.read(view.results, f"{rows}_loss", "curves"))
    last = view.runs["steps_done"].max()
    # One run on its way to inf would flatten all the others.
    seen = np.append(losses["value"][np.isfinite(losses["value"])], constant)
    top = HIGHEST * max(constant, view.results.runs[f"{rows}_loss"].min())
    y = scales.logarithmic(f"{LOSSES[rows]} loss", seen.clip(LOWEST * constant, top))
    diverged = view.runs["status"] == "diverged"
    room = scales.widened(y, LANE, at_top=True) if diverged.any() else y
    sheet = Sheet(view, scales.linear("step", 0, last, whole=True), room)
    sheet.rule()
    draw_constant(sheet, constant)
    for panel, runs in sheet.each(view.runs.assign(diverged=diverged)):
        if len(when := runs["steps_done"][runs["diverged"]]):
            late = when.median() > last / 2
            lane(panel, True, f"{len(when)} of {len(runs)} diverged", on_left=late)
    draw_curves(
        sheet, curves_of(losses.assign(which=0), np.nanmedian), [{}], until=last, limits=y.limits
    )
    return sheet.finish(f"{LOSSES[rows].capitalize()} loss: the median and the range of the runs")


@styled()
def score_by_rate(results: Reader | Layout) -> Figure:
    """The mean final score against the learning rate, in a band of its 95% interval."""
    view = view_of(results, "rates")
    table = view.configurations.sort_values("x")
    rank_by = table["rank_by"].iloc[0]
    constant = view.results.runs[f"constant_{rank_by}"].mean()
    at_top = not higher_is_better(rank_by)  # where the worst scores are
    y = score_scale(rank_by, table[["score", "score_low", "score_high"]], constant)
    rates = view.values["x"]
    x = scales.categories("lr", rates)
    if min(rates) > 0:
        x = scales.logarithmic("lr", rates)
        table["x"] = table["lr"]
    has_lane = table["n_diverged"].any()
    sheet = Sheet(view, x, scales.widened(y, LANE, at_top, "off scale") if has_lane else y)
    sheet.rule()
    for panel in sheet.panels.values() if has_lane else ():
        lane(panel, at_top)
    draw_constant(sheet, constant)
    points = score_points(table, view.runs)
    draw_points(sheet, points, [{}], not view.is_scattered, at_top, limits=y.limits)
    return sheet.finish("Score against learning rate: the mean and its 95% interval")
