"""One value for each layer, from the input to the output."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fastnet.analysis.reader import Reader
from fastnet.figures import scales
from fastnet.figures.layout import Layout, View, view_of
from fastnet.figures.sheet import Sheet
from fastnet.figures.style import styled

POINT = ["rows", "columns", "hue", "layer"]
ROUNDING = 1e-6  # a spread under this can be float32's, on activations near 1


def _layers(last: int) -> scales.Scale:
    return scales.linear("layer (1 is next to the input)", 1, max(last, 1), whole=True)


def _rms(rows: pd.DataFrame, column: str) -> pd.Series:
    """The theory predicts the RMS over draws. Dividing first keeps the squares of 1e-200 alive."""
    keys = [rows[name] for name in POINT]
    finite = rows[column].where(np.isfinite(rows[column]))
    largest = finite.groupby(keys).transform("max")
    shares = (finite / largest.where(largest > 0, 1)) ** 2
    return finite.groupby(keys).max() * shares.groupby(keys).mean() ** 0.5


def _against_theory(view: View, column: str, label: str, title: str) -> Figure:
    rows = view.start
    points = rows.groupby(POINT)[column].agg(["min", "max"])
    points = points.assign(rms=_rms(rows, column), theory=_rms(rows, f"predicted_{column}"))
    points = points.reset_index()
    y = scales.logarithmic(label, points[["rms", "theory"]])
    sheet = Sheet(view, _layers(points["layer"].max()), y)
    sheet.rule()
    dots = {"marker": "o", "markersize": 3 if points["layer"].max() < 40 else 1.5, "linestyle": ""}
    sheet.keys.explain("measured: RMS and range of the runs", **dots)
    for panel, hue, group in sheet.each(points, "hue"):
        x = group["layer"].to_numpy()
        sheet.pen(panel, hue).band(
            x, group["min"].where(group["min"] > 0, group["rms"]), group["max"]
        )
        if n_predicted := (group["theory"].between(0, np.inf, "neither")).sum():
            dash = {"marker": "_", "markersize": 14} if n_predicted == 1 else {}  # wider than a dot
            sheet.pen(panel, hue).line(x, group["theory"], linewidth=1, **dash)
            sheet.keys.explain("mean-field prediction", linewidth=1)
        sheet.pen(panel, hue).line(x, group["rms"], **dots)
        sheet.pen(panel, hue).mark(x[group["min"] == 0], "exactly 0")
        sheet.pen(panel, hue).mark(x[np.isinf(group["max"]) | group["max"].isna()], "inf or NaN")
    if points["theory"].isna().groupby([points[name] for name in POINT[:-1]]).all().any():
        sheet.caption += " Networks that the theory does not cover have no prediction."
    floor = points["rms"].between(ROUNDING / 1e4, ROUNDING) & (
        points["theory"] < points["rms"] / 100
    )
    if column == "act_spread" and floor.any():
        sheet.caption += " Where the dots level off above the line, only rounding error is left."
    return sheet.finish(title)


@styled()
def gradient_by_layer(results: Reader | Layout) -> Figure:
    """Each layer's gradient norm at step 0, with the mean-field prediction drawn through it."""
    title = "Gradient norm by layer, at step 0"
    return _against_theory(view_of(results, "lines"), "grad_norm", "gradient norm", title)


@styled()
def spread_by_layer(results: Reader | Layout) -> Figure:
    """How much each layer's activations differ from one row to the next, at step 0."""
    title = "Activation spread by layer, at step 0"
    return _against_theory(view_of(results, "lines"), "act_spread", "std across rows", title)


@styled()
def units_by_layer(results: Reader | Layout) -> Figure:
    """Each hidden layer's dead or saturated share, at step 0 and at each run's last step."""
    view = view_of(results, "lines")
    rows = view.results.read("layers", ["step", "layer", "dead_fraction", "saturated_fraction"])
    rows["share"] = np.fmax(rows["dead_fraction"], rows["saturated_fraction"])
    diverged = view.runs[view.runs["status"] == "diverged"]  # their last step is mostly NaN
    last = rows["step"] == rows.groupby("run")["step"].transform("max")
    last &= ~rows["run"].isin([*diverged["run"], *view.runs["run"][view.runs["pruned"]]])
    y = scales.Scale("dead or saturated", (-0.05, 1.15), [0, 0.5, 1], ["0%", "50%", "100%"])
    sheet = Sheet(view, _layers(view.runs["depth"].max()), y)
    sheet.rule()
    for label, moment, style in (
        ("at step 0", rows["step"] == 0, {"linestyle": ":", "marker": "_", "markersize": 4}),
        ("at the last step", last & (rows["step"] > 0), {"marker": "o", "markersize": 2.5}),
    ):
        shares = view.placed(rows[moment].dropna(subset="share")).groupby(POINT)["share"].mean()
        for panel, hue, group in sheet.each(shares.reset_index(), "hue"):
            sheet.pen(panel, hue).line(group["layer"], group["share"], **style)
            sheet.keys.explain(label, **style)
    for panel, hue, runs in sheet.each(diverged, "hue"):
        sheet.pen(panel, hue).mark(runs["depth"].clip(1).unique(), "diverged")
    return sheet.finish("Dead units or saturated activations by layer: the mean of the runs")
