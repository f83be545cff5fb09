"""`Results.plot`: any quantity against any other."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fastnet.analysis.reader import Reader
from fastnet.figures import quantities, scales, suiting
from fastnet.figures.arrangement import REPEATS, WITHIN_RUNS, Arrangement, require_columns
from fastnet.figures.frame import Frame, palette, require_axes
from fastnet.figures.lines import Curves, curves_of, draw_curves, draw_points, points_of
from fastnet.figures.scales import Scale
from fastnet.plumbing.errors import InputError

BAND_REACH = 10  # the factor by which a scale may go beyond the lines, for their bands
STROKES = (("-", "o"), ("--", "s"), (":", "^"), ("-.", "D"))  # for each of several y


def plot(
    results: Reader,
    y: str | Sequence[str],
    places: Mapping[str, str | None],
    ax: Axes | None,
    at: Mapping[str, int | None],
    xscale: str | None,
    yscale: str | None,
) -> Figure:
    """places: the column for "x", "hue", "columns" and "rows". at: the step and the layer."""
    names: list[Any] = list(dict.fromkeys(y)) if isinstance(y, list | tuple | pd.Index) else [y]
    _check(results, names, places, ax, at)
    for kind in xscale, yscale:
        suiting.require_kind(kind)
    within = any(key in places.values() or at[key] is not None for key in WITHIN_RUNS)
    tables = {name: quantities.table_of(results, name, within) for name in names}
    by_layer = any(quantities.has_layers(results, *pair) for pair in tables.items())
    inner = {"layer": results.runs["depth"].max() + 1} if by_layer and at["layer"] is None else {}
    plan = Arrangement(results, places, ax is not None, inner)
    if len(names) > len(STROKES) and "hue" in plan.places:
        raise InputError(f"Beside a hue, a plot has room for {len(STROKES)} of y. Give fewer.")
    parts = (
        quantities.chosen(plan.results, name, table, at, plan.places.values()).assign(which=i)
        for i, (name, table) in enumerate(tables.items())
    )
    rows = plan.placed(pd.concat(parts, ignore_index=True))
    x, rows["x"] = _x_scale(plan, rows, xscale)
    if len(names) > 1 and "hue" not in plan.places:
        rows["hue"] = rows["which"]
    if plan.places["x"] == "step":
        curves = curves_of(rows, np.nanmean)
        points = _as_points(curves)
    else:
        points = points_of(rows, at["step"] is not None or "step" in plan.places.values())
    label = _y_label(plan, names, rows, at)
    frame = Frame(x, _y_scale(plan, names, points, label, yscale), ax, plan.places, plan.values)
    styles = _styles(frame, names)
    if plan.places["x"] == "step":
        draw_curves(frame, curves, styles)
    else:
        is_joined = not (plan.has_outcomes or (plan.is_scattered and plan.places["x"] != "layer"))
        apart = ["config_id"] if plan.places["x"] in ("layer", *REPEATS) else []
        is_worst_high = not plan.meaning(names[0]).endswith(suiting.SHARES)
        draw_points(frame, points, styles, is_joined, is_worst_high, apart)
    return frame.finish(plan.notes)


def _as_points(curves: Curves) -> pd.DataFrame:
    steps, *ends = (np.concatenate([curve[i] for _, curve in curves]) for i in range(4))
    which = np.repeat([key[3] for key, _ in curves], [len(curve.steps) for _, curve in curves])
    return pd.DataFrame({"x": steps, "which": which, **dict(zip(("low", "middle", "high"), ends))})


def _check(
    results: Reader,
    names: list[Any],
    places: Mapping[str, str | None],
    ax: Axes | None,
    at: Mapping[str, int | None],
) -> None:
    require_axes(ax)
    given = [name for place, name in places.items() if name is not None or place == "x"]
    require_columns(results, given, WITHIN_RUNS)
    if not names:
        raise InputError('y is empty. Name a column, such as "val_loss".')
    for key in WITHIN_RUNS:
        if key in given and at[key] is not None:
            raise InputError(f"{key} has a place in the plot, so leave out {key}={at[key]}.")


def _x_scale(plan: Arrangement, rows: pd.DataFrame, kind: str | None) -> tuple[Scale, np.ndarray]:
    """The scale, and each row's place on it."""
    name, values = plan.places["x"], plan.values["x"]
    if name in WITHIN_RUNS:
        return scales.spanning(name, values, kind == "log", whole=True), rows[name].to_numpy()
    if plan.is_outcome(name) and pd.api.types.is_float_dtype(rows[name]):
        if rows[name].isna().all():
            raise InputError(f"{name} was not measured in any of these runs. Choose another x.")
        seen = suiting.in_sight(name, rows[name].to_numpy(), plan.runs)
        log = kind == "log" if kind else suiting.is_wide([name], seen)
        return scales.spanning(name, seen, log), rows[name].to_numpy()
    scale, places = suiting.setting_scale(name, values, plan.runs, kind)
    return scale, places[rows["x"]]


def _y_scale(
    plan: Arrangement, names: list[str], points: pd.DataFrame, label: str, kind: str | None
) -> Scale:
    """Spans the lines, and as much of their bands as does not flatten them."""
    names = list(map(plan.meaning, names))
    first = points["middle"][(points["x"] == 0) & (plan.places["x"] == "step")]
    start = np.nan_to_num(first[np.isfinite(first)].max())
    seen = []
    for which, some in points.groupby("which"):
        middles, ends = some["middle"].to_numpy(), some[["low", "high"]].to_numpy().ravel()
        if (positive := middles[np.isfinite(middles) & (middles > 0)]).size:
            reach = positive.min() / BAND_REACH, positive.max() * BAND_REACH
            ends = np.where(ends > 0, ends.clip(*reach), ends)
        seen.append(suiting.in_sight(names[which], np.append(middles, ends), plan.runs, start))
    values = np.concatenate(seen)
    return scales.spanning(label, values, kind == "log" if kind else suiting.is_wide(names, values))


def _y_label(
    plan: Arrangement, names: list[str], rows: pd.DataFrame, at: Mapping[str, int | None]
) -> str:
    names = list(map(plan.meaning, names))
    endings = {name.rpartition("_")[2] for name in names}
    label = endings.pop() if len(endings) == 1 < len(names) else ", ".join(names)
    taken_at = [f"{key} {value}" for key, value in at.items() if value is not None]
    if "step" in rows and at["step"] is None and "step" not in plan.places.values():
        steps = rows["step"].dropna().unique()
        taken_at.append(f"step {steps[0]:.0f}" if len(steps) == 1 else "the last step")
    return f"{label} at {', '.join(taken_at)}" if taken_at else label


def _styles(frame: Frame, names: list[str]) -> list[dict[str, Any]]:
    """Several y differ in their strokes, or in their colours if no hue needs those."""
    if len(names) == 1:
        return [{}]
    if "hue" not in frame.places:
        frame.colours = palette("y", names)
        for name, colour in zip(names, frame.colours):
            frame.keys.explain(name, color=colour)
        return [{}] * len(names)
    has_dots = frame.places["x"] != "step"
    styles = [{"linestyle": line} | ({"marker": dot} if has_dots else {}) for line, dot in STROKES]
    for name, style in zip(names, styles):
        frame.keys.explain(name, **style, markersize=3)
    return styles
