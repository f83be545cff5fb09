"""`Results.plot`: any quantity against any other."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fastnet.analysis.reader import Reader
from fastnet.figures import quantities, scales, suiting
from fastnet.figures.arrangement import WITHIN_RUNS, Arrangement, require_columns
from fastnet.figures.frame import Frame, palette, require_axes
from fastnet.figures.lines import curves_of, draw_curves, draw_points, points_of
from fastnet.figures.scales import Scale
from fastnet.plumbing.errors import InputError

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
    frame = Frame(x, _y_scale(plan, names, rows, at, yscale), ax, plan.places, plan.values)
    styles = _styles(frame, names, rows)
    if plan.places["x"] == "step":
        draw_curves(frame, curves_of(rows, np.nanmean), styles)
    else:
        is_joined = not (plan.has_outcomes or (plan.is_scattered and plan.places["x"] != "layer"))
        apart = ["config_id"] if plan.places["x"] in ("layer", "seed", "fold") else []
        is_worst_high = not plan.meaning(names[0]).endswith(suiting.SHARES)
        points = points_of(rows, at["step"] is not None or "step" in plan.places.values())
        draw_points(frame, points, styles, is_joined, is_worst_high, apart)
    return frame.finish(plan.notes)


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
        seen = suiting.in_sight(name, rows[name].to_numpy(), plan.runs)
        log = kind == "log" if kind else suiting.is_wide([name], seen)
        return scales.spanning(name, seen, log), rows[name].to_numpy()
    scale, places = suiting.setting_scale(name, values, plan.runs, kind)
    return scale, places[rows["x"]]


def _y_scale(
    plan: Arrangement,
    names: list[str],
    rows: pd.DataFrame,
    at: Mapping[str, int | None],
    kind: str | None,
) -> Scale:
    names = list(map(plan.meaning, names))
    first = rows["value"][rows["step"] == 0] if "step" in rows else rows["value"][:0]
    start = np.nan_to_num(first[np.isfinite(first)].max())
    seen = np.concatenate(
        [
            suiting.in_sight(names[which], values.to_numpy(), plan.runs, start)
            for which, values in rows.groupby("which")["value"]
        ]
    )
    endings = {name.rpartition("_")[2] for name in names}
    label = endings.pop() if len(endings) == 1 < len(names) else ", ".join(names)
    taken_at = [f"{key} {value}" for key, value in at.items() if value is not None]
    if "step" in rows and at["step"] is None and "step" not in plan.places.values():
        steps = rows["step"].dropna().unique()
        taken_at.append(f"step {steps[0]:.0f}" if len(steps) == 1 else "the last step")
    label += f" at {', '.join(taken_at)}" if taken_at else ""
    return scales.spanning(label, seen, kind == "log" if kind else suiting.is_wide(names, seen))


def _styles(frame: Frame, names: list[str], rows: pd.DataFrame) -> list[dict[str, Any]]:
    """Several y differ in their strokes, or in their colours if no hue needs those."""
    if len(names) == 1:
        return [{}]
    if "hue" not in frame.places:
        frame.colours, rows["hue"] = palette("y", names), rows["which"]
        for name, colour in zip(names, frame.colours):
            frame.keys.explain(name, color=colour)
        return [{}] * len(names)
    has_dots = frame.places["x"] != "step"
    styles = [{"linestyle": line} | ({"marker": dot} if has_dots else {}) for line, dot in STROKES]
    for name, style in zip(names, styles):
        frame.keys.explain(name, **style, markersize=3)
    return styles
