"""Loss against step, and the final score against the learning rate."""

import numpy as np
from matplotlib.figure import Figure

from fastnet.analysis.reader import Reader
from fastnet.analysis.summary import higher_is_better
from fastnet.figures import quantities, scales
from fastnet.figures.colours import FAINT_INK
from fastnet.figures.layout import Layout, view_of
from fastnet.figures.lines import curves_of, draw_curves
from fastnet.figures.series import LANE, lane
from fastnet.figures.sheet import Sheet
from fastnet.figures.style import styled
from fastnet.figures.suiting import HIGHEST
from fastnet.plumbing.errors import InputError, unknown

LOSSES = {"train": "training", "val": "validation"}
LOWEST = 1e-6  # of the scale, in units of a constant predictor's loss


def _constant(sheet: Sheet, value: float) -> None:
    for panel in sheet.panels.values():
        panel.plot(sheet.x.limits, [value] * 2, color=FAINT_INK, linestyle=":", linewidth=1)
    sheet.keys.explain("a constant predictor", color=FAINT_INK, linestyle=":", linewidth=1)


@styled()
def loss_curves(results: Reader | Layout, rows: str = "train") -> Figure:
    """The loss on the "train" or "val" rows: the median over seeds, in a band of their range."""
    if rows not in LOSSES:
        raise unknown("rows", rows, LOSSES)
    view = view_of(results, "lines")
    constant = view.runs[f"constant_{rows}_loss"].mean()
    if np.isnan(constant):
        raise InputError("These runs have no validation rows. Draw the training loss instead.")
    losses = view.placed(quantities.read(view.results, f"{rows}_loss", "curves"))
    last = view.runs["steps_done"].max()
    # One run on its way to inf would flatten all the others.
    seen = np.append(losses["value"][np.isfinite(losses["value"])], constant)
    top = HIGHEST * max(constant, view.runs[f"{rows}_loss"].min())
    y = scales.logarithmic(f"{LOSSES[rows]} loss", seen.clip(LOWEST * constant, top))
    diverged = view.runs["status"] == "diverged"
    room = scales.widened(y, LANE, at_top=True) if diverged.any() else y
    sheet = Sheet(view, scales.linear("step", 0, last, whole=True), room)
    sheet.rule()
    _constant(sheet, constant)
    for panel, runs in sheet.each(view.runs.assign(diverged=diverged)):
        if len(when := runs["steps_done"][runs["diverged"]]):
            late = when.median() > last / 2
            lane(panel, True, f"{len(when)} of {len(runs)} diverged", on_left=late)
    draw_curves(sheet, curves_of(losses.assign(which=0), np.nanmedian), [{}], until=last)
    return sheet.finish(f"{LOSSES[rows].capitalize()} loss: the median and the range of the runs")


@styled()
def score_by_rate(results: Reader | Layout) -> Figure:
    """The mean final score against the learning rate, in a band of its 95% interval."""
    view = view_of(results, "rates")
    table = view.configurations.sort_values("x")
    rank_by = table["rank_by"].iloc[0]
    constant = view.runs[f"constant_{rank_by}"].mean()
    scores = np.append(table[["score", "score_low", "score_high"]], constant)
    at_top = not higher_is_better(rank_by)  # where the worst scores are
    if not at_top:
        scores = scores[np.isfinite(scores)].clip(constant - 0.5)  # R2 has no floor
        y = scales.linear(rank_by, scores.min(), max(scores.max(), constant + 0.1))
    else:
        y = scales.logarithmic(rank_by, scores[np.isfinite(scores)].clip(max=HIGHEST * constant))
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
    _constant(sheet, constant)
    for panel, hue, rows in sheet.each(table, "hue"):
        at, score, whole = rows["x"], rows["score"], rows["n_diverged"] == 0
        sheet.pen(panel, hue).band(at, rows["score_low"], rows["score_high"])
        sheet.pen(panel, hue).line(at, score, marker="o", markersize=3)
        sheet.pen(panel, hue).mark(at[~whole], "seeds diverged", at_top)
        sheet.pen(panel, hue).mark(at[whole & (score < y.limits[0])], "below the scale")
        sheet.pen(panel, hue).mark(at[whole & (score > y.limits[1])], "above the scale")
    return sheet.finish("Score against learning rate: the mean and its 95% interval")
