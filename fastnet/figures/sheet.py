"""A titled grid of panels that share their scales.

Everything is placed in inches, from the measured widths of its texts. matplotlib's layout engines
would draw each figure twice.
"""

from itertools import product

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import offset_copy

from fastnet.analysis.labels import named
from fastnet.figures.colours import FAINT_INK
from fastnet.figures.header import EDGE, add_header, write
from fastnet.figures.layout import View
from fastnet.figures.panels import Panels, grid_shape, panel_title
from fastnet.figures.scales import Scale
from fastnet.figures.series import Keys
from fastnet.figures.style import BODY, SMALL, StyledFigure, inches, line_height, wrapped
from fastnet.figures.ticks import fits, set_scale

GAP, TICK, COLOUR_BAR = 0.25, 0.12, 1.0  # inches
NARROWEST = 6.5  # of all panels together, so that a caption has room


class Sheet(Panels):
    def __init__(self, view: View, x: Scale, y: Scale, size: tuple[float, float] | None = None):
        """`size` is each panel's, in inches; by default, fewer panels are larger."""
        self.view, self.x, self.y, self.caption = view, x, y, view.caption
        self.figure = StyledFigure()
        self.keys, self.colours = Keys(), view.colours
        shape = [len(view.values.get(place, [None])) for place in ("rows", "columns")]
        n_panels = shape[0] * shape[1]
        self.n_rows, self.n_columns = grid_shape(*shape)
        width, self.height = size or (2.8, 3.2 if n_panels == 1 else 2.3 if n_panels < 5 else 1.7)
        self.width = max(width, (NARROWEST + GAP) / self.n_columns - GAP)
        self.upright = not x.counts or fits(x, self.width, SMALL)
        self.panels = {
            key: self._panel(i % self.n_columns == 0, i + self.n_columns >= n_panels)
            for i, key in enumerate(product(*map(range, shape)))
        }

    def _panel(self, leftmost: bool, lowest: bool) -> Axes:
        panel = self.figure.add_axes((0, 0, 1, 1), autoscale_on=False)
        for axis, scale, shown in ((panel.xaxis, self.x, lowest), (panel.yaxis, self.y, leftmost)):
            axis.set_visible(shown)  # ticks are most of the cost of a panel
            set_scale(axis, scale)
        if not self.upright:
            panel.tick_params("x", labelrotation=90)
        return panel

    def rule(self) -> None:
        """Draw a faint line across each panel at each tick of y."""
        for panel in self.panels.values():
            panel.hlines(self.y.ticks, *self.x.limits, "#e6e6e6", linewidth=0.6, zorder=0)

    def _headings(self, tally: bool) -> dict[tuple[int, ...], tuple[list[str], list[str]]]:
        """Each panel's title, and the count of its runs' verdicts."""
        view, found = self.view, {}
        by_panel = dict(list((view.judged if tally else view.runs).groupby(["rows", "columns"])))
        for key in self.panels:
            note = "" if key in by_panel else "not run"
            if tally and key in by_panel:
                counts = by_panel[key]["verdict"].value_counts().items()
                note = ", ".join(f"{n:,}\N{NO-BREAK SPACE}{verdict}" for verdict, n in counts)
            title = panel_title(view.places, view.values, key)
            found[key] = wrapped(title, self.width, BODY, "bold"), wrapped(note, self.width)
        return found

    def finish(
        self, title: str, tally: bool = True, bar: tuple[ScalarMappable, Scale] | None = None
    ) -> Figure:
        """Add the title, caption, legends and labels, and put everything in its place."""
        headings = self._headings(tally)
        n_titles, n_notes = (max(map(len, lines)) for lines in zip(*headings.values()))
        note_height = n_notes * line_height(SMALL)
        head = n_titles * line_height(BODY) + note_height + 0.2
        label = line_height(BODY) + 0.08
        left = EDGE + label + max(map(inches, self.y.texts), default=0) + TICK
        ticks = line_height(SMALL) if self.upright else max(map(inches, self.x.texts))
        bottom = EDGE + label + ticks + TICK
        across = self.n_columns * (self.width + GAP) - GAP
        down = max(self.n_rows * (self.height + head), inches(self.y.label, BODY) + head)
        width = left + across + GAP + (COLOUR_BAR if bar else 0)
        hues: dict[str, Artist] = {
            named(self.view.places["hue"], value): Line2D([], [], color=colour, linewidth=3)
            for value, colour in zip(self.view.values.get("hue", ()), self.colours)
        }
        add_header(self.figure, title, self.caption, [self.keys, hues], width, bottom + down)
        height = self.figure.get_figheight()

        def box(x: float, y: float, w: float, h: float) -> tuple[float, float, float, float]:
            return x / width, y / height, w / width, h / height

        pitch = down / self.n_rows
        for i, (key, panel) in enumerate(self.panels.items()):
            row, column = divmod(i, self.n_columns)
            x, y = left + column * (self.width + GAP), bottom + down - (row + 1) * pitch
            panel.set_position(box(x, y, self.width, pitch - head))
            names, notes = map("\n".join, headings[key])
            panel.set_title(
                names, {"size": BODY, "weight": "bold"}, "left", pad=72 * note_height + 5
            )
            above = offset_copy(panel.transAxes, self.figure, y=2, units="points")
            panel.text(0, 1, notes, transform=above, va="bottom", color=FAINT_INK)
        write(
            self.figure, left + across / 2, EDGE, self.x.label, size=BODY, ha="center", va="bottom"
        )
        middle = bottom + (down - head) / 2
        write(
            self.figure, EDGE, middle, self.y.label, size=BODY, rotation=90, ha="left", va="center"
        )
        if bar:
            tall = min(down - head, 3)
            slot = self.figure.add_axes(box(left + across + GAP, middle - tall / 2, 0.15, tall))
            colours = self.figure.colorbar(bar[0], slot)
            colours.set_ticks(bar[1].ticks, labels=bar[1].texts)
            write(
                self.figure,
                width - EDGE,
                middle,
                bar[1].label,
                rotation=90,
                ha="right",
                va="center",
            )
        return self.figure
