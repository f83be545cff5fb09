"""A stored chart as a figure."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from fastnet.analysis.labels import named
from fastnet.figures import scales
from fastnet.figures.chart import Chart, Mark, Panel
from fastnet.figures.colours import INK, colours_for
from fastnet.figures.header import add_loose_panels, finish_loose
from fastnet.figures.series import Pen
from fastnet.figures.style import BODY, StyledFigure, styled
from fastnet.figures.ticks import set_scale

FILL = 0.2  # the opacity of bands and histograms
STROKES: dict[str, dict[str, Any]] = {
    "line": {"linewidth": 1.1},
    "dots": {"marker": "o", "markersize": 3.5},
    "dashes": {"linestyle": "--", "linewidth": 1.1},
    "rings": {"marker": "o", "markersize": 8, "fillstyle": "none", "linestyle": "", "zorder": 4},
}


def _scale(
    chart: Chart, table: pd.DataFrame, columns: list[str], limits: Sequence[float] | None
) -> scales.Scale:
    """Spans all of `columns`, and takes its label from the first."""
    label = chart.labels.get(columns[0], columns[0])
    values = np.array(limits or table[columns].to_numpy(float, na_value=np.nan), float)
    scale = scales.spanning(label, values, columns[0] in chart.log)
    return scale._replace(limits=(limits[0], limits[1])) if limits else scale


def _x_scale(chart: Chart, table: pd.DataFrame, panel: Panel) -> scales.Scale:
    scale = _scale(chart, table, [panel.x], panel.x_limits)
    return scales.ticked_at(scale, sorted(table[panel.x].dropna().unique()))


def _y_scale(chart: Chart, table: pd.DataFrame, panel: Panel) -> scales.Scale:
    alike = [p for p in chart.panels if p.marks[0].y == panel.marks[0].y]
    marks = [mark for other in alike for mark in other.marks]
    tops = [mark.value for mark in marks if mark.kind == "band" and mark.value]
    return _scale(chart, table, [mark.y for mark in marks] + tops, panel.y_limits)


def _draw_heat(axes: Axes, chart: Chart, x: str, mark: Mark, rows: pd.DataFrame) -> None:
    cells = rows.pivot_table(mark.value, mark.y, x)
    mesh = axes.pcolormesh(cells.columns, cells.index, cells, shading="nearest", cmap="YlGn")
    mesh.set(alpha=0.8, rasterized=True)  # light enough for a black line to show on it
    bar = axes.figure.colorbar(mesh, ax=axes, pad=0.02)
    bar.set_label(chart.labels.get(str(mark.value), str(mark.value)), size=BODY)


def _draw_series(pen: Pen, x: str, mark: Mark, rows: pd.DataFrame) -> None:
    xs, ys = rows[x], rows[mark.y]
    if mark.kind == "band":
        pen.band(xs, ys, rows[mark.value], FILL)
    elif mark.kind == "histogram":
        pen.panel.fill_between(xs, ys, step="mid", color=pen.colour, alpha=FILL, linewidth=0)
        pen.panel.step(xs, ys, where="mid", color=pen.colour, linewidth=0.9)
    else:
        pen.line(xs, ys, **STROKES[mark.kind])


def _draw_panel(
    axes: Axes, chart: Chart, table: pd.DataFrame, panel: Panel, colours: dict[Any, Any]
) -> None:
    x, y = _x_scale(chart, table, panel), _y_scale(chart, table, panel)
    for axis, scale in ((axes.xaxis, x), (axes.yaxis, y)):
        set_scale(axis, scale)
        axis.set_label_text(scale.label, size=BODY)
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
            _draw_series(Pen(axes, colours.get(value, INK)), panel.x, mark, group)
    axes.grid(axis="y")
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
    figure, colours = StyledFigure(), _colours(chart, table)
    for axes, panel in zip(add_loose_panels(figure, len(chart.panels)), chart.panels):
        _draw_panel(axes, chart, table, panel, colours)
    legends = [_keys(chart, colours)]
    return finish_loose(figure, len(chart.panels), chart.title, chart.caption, legends)
