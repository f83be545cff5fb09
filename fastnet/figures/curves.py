"""Loss against step, and the final score against the learning rate."""

import numpy as np
from matplotlib.figure import Figure

from fastnet.analysis.reader import Reader
from fastnet.analysis.summary import higher_is_better
from fastnet.figures import scales
from fastnet.figures.colours import FAINT_INK
from fastnet.figures.layout import Layout, view_of
from fastnet.figures.series import LANE, band, lane, line, mark, on_steps, over_runs
from fastnet.figures.sheet import Sheet
from fastnet.figures.style import styled
from fastnet.plumbing.errors import InputError, unknown

LOSSES = {"train": "training", "val": "validation"}
HIGHEST, LOWEST = 100, 1e-6  # of the scale, in units of a constant predictor's loss


def _constant(sheet: Sheet, value: float) -> None:
    for panel in sheet.panels.values():
        panel.plot(sheet.x.limits, [value] * 2, color=FAINT_INK, linestyle=":", linewidth=1)
    sheet.explain("a constant predictor", color=FAINT_INK, linestyle=":", linewidth=1)


@styled()
def loss_curves(results: Reader | Layout, rows: str = "train") -> Figure:
    """The loss on the "train" or "val" rows: the median over seeds, in a band of their range."""
    if rows not in LOSSES:
        raise unknown("rows", rows, LOSSES)
    view = view_of(results, "lines")
    constant = view.runs[f"constant_{rows}_loss"].mean()
    if np.isnan(constant):
        raise InputError("These runs have no validation rows. Draw the training loss instead.")
    curves = view.results.read("curves")
    loss = curves["mean_loss"].fillna(curves["loss"]) if rows == "train" else curves["val_loss"]
    steps, losses = curves["step"].to_numpy(), loss.to_numpy()
    rows_of = curves.groupby("run").indices
    series = []
    for (row, column, hue), runs in view.runs.groupby(["rows", "columns", "hue"]):
        logs = [(rows_of[r.run], r.status == "diverged") for r in runs.itertuples()]
        x = np.unique(np.concatenate([steps[at][~np.isnan(losses[at])] for at, _ in logs]))
        values = np.array([on_steps(x, steps[at], losses[at], ended) for at, ended in logs])
        ends = np.unique([steps[at[-1]] for at, ended in logs if ended])
        series.append(((row, column), hue, x, *over_runs(values), ends))

    # One run on its way to inf would flatten all the others.
    seen = np.append(losses[np.isfinite(losses)], constant)
    top = HIGHEST * max(constant, view.runs[f"{rows}_loss"].min())
    y = scales.logarithmic(f"{LOSSES[rows]} loss", seen.clip(LOWEST * constant, top))
    diverged = view.runs["status"] == "diverged"
    room = scales.widened(y, LANE, at_top=True) if diverged.any() else y
    sheet = Sheet(view, scales.linear("step", 0, steps.max(), whole=True), room)
    sheet.rule()
    _constant(sheet, constant)
    for panel, runs in sheet.each(view.runs.assign(diverged=diverged)):
        if len(when := runs["steps_done"][runs["diverged"]]):
            late = when.median() > steps.max() / 2
            lane(panel, True, f"{len(when)} of {len(runs)} diverged", on_left=late)
    for key, hue, x, low, middle, high, ends in series:
        panel = sheet.panels[key]
        band(sheet, panel, hue, x, low, high)
        line(sheet, panel, hue, x, middle)
        mark(sheet, panel, hue, ends, "diverged", until=steps.max())
        above = x[np.isfinite(middle) & (middle > y.limits[1])]
        mark(sheet, panel, hue, [] if len(ends) else above[-1:], "above the scale")
        mark(sheet, panel, hue, x[middle < y.limits[0]][:1], "below the scale")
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
        band(sheet, panel, hue, at, rows["score_low"], rows["score_high"])
        line(sheet, panel, hue, at, score, marker="o", markersize=3)
        mark(sheet, panel, hue, at[~whole], "seeds diverged", at_top)
        mark(sheet, panel, hue, at[whole & (score < y.limits[0])], "below the scale")
        mark(sheet, panel, hue, at[whole & (score > y.limits[1])], "above the scale")
    return sheet.finish("Score against learning rate: the mean and its 95% interval")
