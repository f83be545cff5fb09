"""A stored chart as a figure."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import NullLocator

from fastnet.analysis.labels import named
from fastnet.figures import scales
from fastnet.figures.chart import Chart, Mark, Panel
from fastnet.figures.colours import FAINT_INK, INK, colours_for
from fastnet.figures.sheet import EDGE, HANDLE
from fastnet.figures.style import (
    BODY,
    SMALL,
    TITLE,
    StyledFigure,
    inches,
    line_height,
    styled,
    wrapped,
)

WIDTH, ROW_HEIGHT, LONE_ROW_HEIGHT, LEGEND_LINE = 8.6, 2.3, 3.1, 0.22  # inches
PANELS_ACROSS = 3
FEW_VALUES = 10  # an x column with no more than this gets a tick at each
FILL = 0.2  # the opacity of bands and histograms
STROKES: dict[str, dict[str, Any]] = {
    "line": {"linewidth": 1.1},
    "dots": {"marker": "o", "markersize": 3.5},
    "dashes": {"linestyle": "--", "linewidth": 1.1},
    "rings": {"marker": "o", "markersize": 8, "fillstyle": "none", "linestyle": "", "zorder": 3},
}


def _scale(
    chart: Chart, table: pd.DataFrame, columns: list[str], limits: Sequence[float] | None
) -> scales.Scale:
    """Spans all of `columns`, and takes its label from the first."""
    label = chart.labels.get(columns[0], columns[0])
    values = np.array(limits or table[columns].to_numpy(float, na_value=np.nan), float)
    values = values[np.isfinite(values)]
    if columns[0] in chart.log:
        scale = scales.logarithmic(label, values)
    else:
        low, high = (values.min(), values.max()) if values.size else (0, 1)
        scale = scales.linear(label, low, high)
    return scale._replace(limits=(limits[0], limits[1])) if limits else scale


def _x_scale(chart: Chart, table: pd.DataFrame, panel: Panel) -> scales.Scale:
    scale = _scale(chart, table, [panel.x], panel.x_limits)
    values = sorted(table[panel.x].dropna().unique())
    if len(values) > FEW_VALUES:
        return scale
    texts = list(map(scales.short, values)) if scale.log else scales.alike(values)
    return scale._replace(ticks=values, texts=texts)


def _y_scale(chart: Chart, table: pd.DataFrame, panel: Panel) -> scales.Scale:
    alike = [p for p in chart.panels if p.marks[0].y == panel.marks[0].y]
    marks = [mark for other in alike for mark in other.marks]
    tops = [mark.value for mark in marks if mark.kind == "band" and mark.value]
    return _scale(chart, table, [mark.y for mark in marks] + tops, panel.y_limits)


def _set_scales(axes: Axes, x: scales.Scale, y: scales.Scale) -> None:
    axes.set(xscale="log" if x.log else "linear", yscale="log" if y.log else "linear")
    for axis, scale in ((axes.xaxis, x), (axes.yaxis, y)):
        axis.set_minor_locator(NullLocator())
        axis.set_ticks(scale.ticks, scale.texts)
        axis.set_label_text(scale.label, size=BODY)
    axes.set(xlim=x.limits, ylim=y.limits)
    axes.grid(axis="y")


def _draw_heat(axes: Axes, chart: Chart, x: str, mark: Mark, rows: pd.DataFrame) -> None:
    cells = rows.pivot_table(mark.value, mark.y, x)
    mesh = axes.pcolormesh(cells.columns, cells.index, cells, shading="nearest", cmap="YlGn")
    mesh.set(alpha=0.8, rasterized=True)  # light enough for a black line to show on it
    bar = axes.figure.colorbar(mesh, ax=axes, pad=0.02)
    bar.set_label(chart.labels.get(str(mark.value), str(mark.value)), size=BODY)


def _draw_series(axes: Axes, x: str, mark: Mark, rows: pd.DataFrame, colour: Any) -> None:
    xs, ys = rows[x], rows[mark.y]
    if mark.kind == "band":
        axes.fill_between(xs, ys, rows[mark.value], color=colour, alpha=FILL, linewidth=0)
    elif mark.kind == "histogram":
        axes.fill_between(xs, ys, step="mid", color=colour, alpha=FILL, linewidth=0)
        axes.step(xs, ys, where="mid", color=colour, linewidth=0.9)
    else:
        axes.plot(xs, ys, color=colour, **STROKES[mark.kind])


def _draw_panel(
    axes: Axes, chart: Chart, table: pd.DataFrame, panel: Panel, colours: dict[Any, Any]
) -> None:
    chosen = table.sort_values(panel.x, kind="stable")
    for column, value in panel.where.items():
        chosen = chosen[chosen[column] == value]
    for mark in panel.marks:
        rows = chosen.dropna(subset=[panel.x, mark.y])
        if rows.empty:
            continue
        if mark.kind == "heat":
            _draw_heat(axes, chart, panel.x, mark, rows)
            continue
        groups = rows.groupby(chart.hue, dropna=False, sort=False) if chart.hue else [(None, rows)]
        for value, group in groups:
            _draw_series(axes, panel.x, mark, group, colours.get(value, INK))
    _set_scales(axes, _x_scale(chart, table, panel), _y_scale(chart, table, panel))
    axes.set_title(panel.title, {"size": BODY, "weight": "bold"}, "left")


def _colours(chart: Chart, table: pd.DataFrame) -> dict[Any, Any]:
    if chart.hue is None or not (values := table[chart.hue].dropna().unique().tolist()):
        return {}
    values = values if isinstance(values[0], str) else sorted(values)
    return dict(zip(values, colours_for(chart.hue, values)))


def _keys(chart: Chart, colours: dict[Any, Any]) -> dict[str, Artist]:
    keys: dict[str, Artist] = {}
    for value, colour in colours.items():
        text = value if isinstance(value, str) else named(str(chart.hue), value)
        keys[text] = Line2D([], [], color=colour, linewidth=3)
    for mark in (mark for panel in chart.panels for mark in panel.marks if mark.label):
        stroke = STROKES.get(mark.kind)
        keys[mark.label] = (
            Line2D([], [], color=INK, **stroke) if stroke else Patch(color=INK, alpha=FILL)
        )
    return keys


@styled()
def draw(chart: Chart, table: pd.DataFrame) -> Figure:
    colours = _colours(chart, table)
    keys = _keys(chart, colours)
    n_rows = -(-len(chart.panels) // PANELS_ACROSS)
    n_columns = -(-len(chart.panels) // n_rows)
    key_lines = math.ceil(sum(inches(text) + HANDLE + EDGE for text in keys) / (WIDTH - 2 * EDGE))
    figure = StyledFigure()
    y = max(n_rows * ROW_HEIGHT, LONE_ROW_HEIGHT)
    panels_top = y
    if keys:
        figure.legend(
            list(keys.values()),
            list(keys),
            loc="lower left",
            bbox_to_anchor=(EDGE, y),
            bbox_transform=figure.dpi_scale_trans,
            ncols=-(-len(keys) // key_lines),
            borderaxespad=0,
        )
        y += key_lines * LEGEND_LINE + 0.06
    for text, size, weight, colour in (
        (chart.caption, SMALL, "normal", FAINT_INK),
        (chart.title, TITLE, "bold", INK),
    ):
        lines = wrapped(text, WIDTH - 2 * EDGE, size, weight)
        font = {"size": size, "weight": weight, "color": colour, "va": "bottom"}
        figure.text(EDGE, y, "\n".join(lines), font, transform=figure.dpi_scale_trans)
        y += len(lines) * line_height(size) + 0.04
    figure.set_size_inches(WIDTH, y + EDGE / 2)
    room = (0, 0, 1, panels_top / figure.get_figheight())
    figure.set_layout_engine("constrained", rect=room, w_pad=0.1, h_pad=0.07)
    grid = figure.add_gridspec(n_rows, n_columns)
    for i, panel in enumerate(chart.panels):
        _draw_panel(figure.add_subplot(grid[i]), chart, table, panel, colours)
    return figure
