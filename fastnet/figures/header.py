"""A standard figure's title, caption and legends, stacked above its panels."""

from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fastnet.figures.colours import FAINT_INK, INK
from fastnet.figures.panels import grid_shape
from fastnet.figures.style import SMALL, TITLE, inches, line_height, wrapped

EDGE, HANDLE = 0.15, 0.42  # inches
WIDTH, ROW_HEIGHT, LONE_ROW_HEIGHT = 8.6, 2.3, 3.1  # of a figure whose panels have their own scales
PANELS_ACROSS = 3
Legends = Sequence[dict[str, Artist]]


def write(figure: Figure, x: float, y: float, text: str, **style: Any) -> None:
    """At so many inches from the lower left corner."""
    figure.text(x, y, text, transform=figure.dpi_scale_trans, **style)


def add_header(
    figure: Figure, title: str, caption: str, legends: Legends, width: float, y: float
) -> None:
    """Stack them upward from y, and give the figure its size. Both are in inches."""
    room = width - 2 * EDGE
    for entries in filter(None, legends):
        texts = [wrapped(text, room - HANDLE) or [""] for text in entries]
        widths = [max(map(inches, lines)) + HANDLE for lines in texts]
        n_columns = len(widths) if sum(widths) <= room else max(1, int(room / max(widths)))
        figure.legend(
            list(entries.values()),
            list(map("\n".join, texts)),
            loc="lower left",
            bbox_to_anchor=(EDGE, y),
            bbox_transform=figure.dpi_scale_trans,
            ncols=n_columns,
            borderaxespad=0,
            borderpad=0,
            columnspacing=1.4,
            handlelength=1.7,
            handletextpad=0.6,
        )
        y += -(-len(texts) // n_columns) * max(map(len, texts)) * 1.25 * line_height(SMALL) + 0.04
    for text, size, weight, colour in (
        (caption, SMALL, "normal", FAINT_INK),
        (title, TITLE, "bold", INK),
    ):
        lines = wrapped(text, room, size, weight)
        style = {"size": size, "weight": weight, "color": colour, "va": "bottom"}
        write(figure, EDGE, y + 0.04, "\n".join(lines), **style)
        y += len(lines) * line_height(size) + 0.06
    figure.set_size_inches(width, y + EDGE)


def add_loose_panels(figure: Figure, n: int) -> list[Axes]:
    """Panels that may each have their own scales. `finish_loose` lays them out."""
    figure.set_layout_engine("constrained")  # before any colour bar takes its place
    grid = figure.add_gridspec(*grid_shape(1, n, PANELS_ACROSS))
    return [figure.add_subplot(grid[i]) for i in range(n)]


def finish_loose(figure: Figure, n: int, title: str, caption: str, legends: Legends) -> Figure:
    top = max(grid_shape(1, n, PANELS_ACROSS)[0] * ROW_HEIGHT, LONE_ROW_HEIGHT)
    add_header(figure, title, caption, legends, WIDTH, top + 0.04)
    room = (0, 0, 1, top / figure.get_figheight())
    figure.set_layout_engine("constrained", rect=room, w_pad=0.1, h_pad=0.07)
    return figure
