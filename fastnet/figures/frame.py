"""Panels in the user's own style: in their axes, or in a figure as their rcParams would make it."""

from itertools import product
from typing import Any

from matplotlib import rcParams, rcParamsDefault
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D

from fastnet.analysis.labels import is_ordered, named
from fastnet.figures import scales
from fastnet.figures.colours import colours_for
from fastnet.figures.panels import Panels, grid_shape, panel_title
from fastnet.figures.scales import Scale
from fastnet.figures.series import Keys
from fastnet.figures.style import NotebookFigure, embed_truetype, inches, literal, wrapped
from fastnet.figures.ticks import also_spanning, room_for, set_scale
from fastnet.plumbing.errors import InputError

MOST_KEYS, MOST_KEYS_INSIDE = 10, 4  # more hues in an order get a colour bar
LEAST_PANEL, USUAL_PANEL, MARGINS = 0.85, 1.6, 0.6  # inches


def require_axes(ax: Any) -> None:
    if ax is not None and not isinstance(ax, Axes):
        raise InputError(f"ax must be one matplotlib Axes, not {type(ax).__name__}. Pass axes[0].")


def _own(name: str, usual: Any) -> Any:
    """The user's rcParam, if they have changed it."""
    return usual if rcParams[name] == rcParamsDefault[name] else rcParams[name]  # type: ignore[index]


def _points(size: Any) -> float:
    return FontProperties(size=size).get_size_in_points()


def palette(name: str, values: list[Any]) -> list[Any]:
    cycle = _own("axes.prop_cycle", None)
    own = cycle.by_key().get("color", []) if cycle and name != "verdict" else []
    return own[: len(values)] if len(own) >= len(values) else colours_for(name, values)


class Frame(Panels):
    """places: place -> column. values: place -> that column's values.

    keeps_view: what `ax` shows already stays in sight.
    """

    def __init__(
        self,
        x: Scale,
        y: Scale,
        ax: Axes | None,
        places: dict[str, str] | None = None,
        values: dict[str, list[Any]] | None = None,
        keeps_view: bool = True,
    ) -> None:
        self.places, self.values, self.keys = places or {}, values or {}, Keys()
        hues = self.values.get("hue")
        self.colours = palette(self.places["hue"], hues) if hues else ["C0"]
        self._has_bar = False
        if ax is not None and keeps_view:
            x, y = also_spanning(x, ax.xaxis), also_spanning(y, ax.yaxis)
        self.x, self.y = x, y
        self.panels = self._new_panels() if ax is None else {(0, 0): ax}
        self.first = self.panels[0, 0]
        self.figure: Figure = self.first.get_figure(root=True)  # type: ignore[assignment]
        embed_truetype(self.figure)
        for panel in self.panels.values():
            set_scale(panel.xaxis, x)
            set_scale(panel.yaxis, y)
        if len(self.panels) == 1:
            self.first.set(xlabel=literal(x.label), ylabel=literal(y.label))

    def _new_panels(self) -> dict[tuple[int, ...], Axes]:
        shape = [len(self.values.get(place, [None])) for place in ("rows", "columns")]
        n_rows, n_columns = grid_shape(*shape)
        width, height = rcParams["figure.figsize"]
        if n_rows * n_columns > 1:
            least = LEAST_PANEL if _own("figure.figsize", None) else USUAL_PANEL
            width = max(width, least * n_columns + MARGINS)
            height = min(height, width * n_rows / n_columns + MARGINS)
            height = max(height, least * n_rows + 2 * MARGINS)
        figure = NotebookFigure(figsize=(width, height), layout="constrained")
        grid = figure.add_gridspec(n_rows, n_columns)
        panels: dict[tuple[int, ...], Axes] = {}
        size = _points(_own("axes.titlesize", "medium"))
        for i, key in enumerate(product(*map(range, shape))):
            first = panels.get((0, 0))
            panel = panels[key] = figure.add_subplot(grid[i], sharex=first, sharey=first)
            is_lowest = i + n_columns >= shape[0] * shape[1]
            panel.tick_params(labelleft=i % n_columns == 0, labelbottom=is_lowest)
            panel.set_xlabel(literal(self.x.label) * is_lowest)
            if title := panel_title(self.places, self.values, key):
                lines = wrapped(title, (width - MARGINS) / n_columns, size)
                panel.set_title(literal("\n".join(lines)), size=size)
        if n_rows > 1:
            figure.supylabel(literal(self.y.label), size=rcParams["axes.labelsize"])
        else:
            panels[0, 0].set_ylabel(literal(self.y.label))
        return panels

    def colour_bar(self, shades: ScalarMappable, scale: Scale, extend: str = "neither") -> None:
        axes = list(self.panels.values())
        bar = self.figure.colorbar(shades, ax=axes if len(axes) > 1 else self.first, extend=extend)
        self._has_bar = True
        bar.set_label(literal(scale.label))
        set_scale(bar.ax.yaxis, scale)

    def _hue_keys(self) -> dict[str, Artist]:
        if "hue" not in self.places:
            return {}
        name, values = self.places["hue"], self.values["hue"]
        if len(values) > MOST_KEYS and is_ordered(name, values):
            scale = scales.cells(name, values)
            norm = (LogNorm if scale.log else Normalize)(*scale.limits)
            self.colour_bar(ScalarMappable(norm, ListedColormap(self.colours)), scale)
            return {}
        texts = scales.categories(name, values).texts
        if (self.keys or len(self.panels) > 1) and named(name, values[0]) != texts[0]:
            texts = [f"{name} {text}" for text in texts]  # a title would seem to cover all keys
        return dict(zip(texts, (Line2D([], [], color=c, linewidth=3) for c in self.colours)))

    def finish(self, notes: list[str], is_full: bool = False) -> Figure:
        """Add the legend and the notes. is_full: a legend inside would hide something."""
        hues = self._hue_keys()
        room = self.first.bbox.width / self.figure.dpi
        pad = rcParams["axes.titlepad"]
        if entries := hues | self.keys:
            style = _legend_style(entries, self.places["hue"] if hues and not self.keys else None)
            outside = {"frameon": False, "borderpad": 0, "alignment": "left", **style}
            if len(self.panels) > 1:
                n_columns = _columns_for(entries, self.figure.get_figwidth())
                outside |= {"title": None, "ncols": n_columns}
                self.figure.legend(loc="outside lower center", **outside)
            elif self._has_bar:
                outside |= {"bbox_to_anchor": (0, 1), "ncols": _columns_for(entries, room)}
                legend = self.first.legend(loc="lower left", borderaxespad=0.2, **outside)
                pad += 72 * legend.get_window_extent().height / self.figure.dpi
            elif is_full or len(entries) > MOST_KEYS_INSIDE:
                room -= self._legend_beside(outside)
            else:
                self.first.legend(loc=rcParams["legend.loc"], **style)
        width = room_for(self.x.texts, _points(rcParams["xtick.labelsize"]), side_by_side=True)
        if self.x.are_names and width * len(self.x.texts) > 0.85 * room:
            for panel in self.panels.values():
                panel.tick_params("x", labelrotation=90)
        size = _points("small")
        if notes and len(self.panels) == 1:
            lines = wrapped(" ".join(notes), 0.9 * self.first.bbox.width / self.figure.dpi, size)
            self.first.set_title(literal("\n".join(lines)), loc="left", size=size, pad=pad)
        elif notes:
            lines = wrapped(" ".join(notes), 0.95 * self.figure.get_figwidth(), size)
            self.figure.suptitle(literal("\n".join(lines)), size=size)
        return self.figure

    def _legend_beside(self, style: dict[str, Any]) -> float:
        """Returns the inches that it takes."""
        legend = self.first.legend(loc="upper left", bbox_to_anchor=(1, 1), **style)
        taken = legend.get_window_extent().width
        if self.figure.get_layout_engine() is None:  # make room, as a colour bar does
            left, bottom, width, height = self.first.get_position().bounds
            share = max(1 - taken / self.first.bbox.width, 0.5)
            self.first.set_position((left, bottom, share * width, height))
            self.first.set_in_layout(True)
        return taken / self.figure.dpi


def _legend_style(entries: dict[str, Artist], title: str | None) -> dict[str, Any]:
    size = _own("legend.fontsize", "small")
    tight = {"handlelength": 1.8, "handletextpad": 0.5, "labelspacing": 0.25, "columnspacing": 1}
    return {
        "handles": list(entries.values()),
        "labels": list(map(literal, entries)),
        "title": title and literal(title),
        "fontsize": size,
        "title_fontsize": _own("legend.title_fontsize", size),
        **{name: _own(f"legend.{name}", value) for name, value in tight.items()},
    }


def _columns_for(entries: dict[str, Artist], room: float) -> int:
    size = _points(_own("legend.fontsize", "small"))
    widest = max(inches(text, size) for text in entries) + 3.3 * size / 72  # with its handle
    n_lines = -(-len(entries) // max(1, int(room / widest)))
    return -(-len(entries) // n_lines)
