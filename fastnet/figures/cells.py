"""A cell for each pair of values. They are one image, so any number is quick and none is lost."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.image import AxesImage
from matplotlib.patches import Patch

from fastnet.figures.colours import VERDICT_COLOURS
from fastnet.figures.panels import Panels
from fastnet.figures.scales import Scale
from fastnet.figures.suiting import scattered_scale

MOST_APART = 40  # cells along a side that still have room for gaps, hatching and splitting
FINEST_SPLIT = 60
HATCHED: dict[str, Any] = {"hatch": "///", "edgecolor": "#999999", "linewidth": 0}
DIVERGED_COLOUR = VERDICT_COLOURS["exploding"]


def _edges(scale: Scale, n_cells: int) -> np.ndarray:
    """In the units that are left once a logarithmic axis has taken its logarithm."""
    low, high = np.log10(scale.limits) if scale.log else scale.limits
    return np.linspace(low, high, n_cells + 1)


class Cells:
    """Draws rows that have a position `x` and `y` in a grid, which fills the scales."""

    def __init__(self, panels: Panels, n_x: int, n_y: int) -> None:
        self.panels, self.n_x, self.n_y = panels, n_x, n_y
        self.is_fine = max(n_x, n_y) > MOST_APART
        self._x, self._y = _edges(panels.x, n_x), _edges(panels.y, n_y)

    def image(self, panel: Axes, pixels: np.ndarray, **style: Any) -> AxesImage:
        extent = (*self._x[[0, -1]], *self._y[[0, -1]])
        image = AxesImage(panel, interpolation="none", origin="lower", extent=extent, **style)
        image.set(data=pixels, transform=panel.transLimits + panel.transAxes, clip_path=panel.patch)
        panel.grid(False)
        return panel.add_image(image)

    def _gaps(self, panel: Axes) -> None:
        if not self.is_fine:
            x, y = self._x, self._y
            lines = [[(at, y[0]), (at, y[-1])] for at in x] + [
                [(x[0], at), (x[-1], at)] for at in y
            ]
            width = 1.2 if max(self.n_x, self.n_y) <= 12 else 0.4
            self._add(panel, LineCollection(lines, colors=panel.get_facecolor(), linewidths=width))

    def _add(self, panel: Axes, shapes: LineCollection | PolyCollection) -> None:
        shapes.set_transform(panel.transLimits + panel.transAxes)
        panel.add_collection(shapes, autolim=False)

    def names(self, runs: pd.DataFrame, codes: np.ndarray, colours: list[Any]) -> None:
        """Each run has the colour of its code. A cell is split where its runs differ, or if there
        is no room for that, has the commonest."""
        palette = to_rgba_array([*colours, "none"])
        for panel, rows in self.panels.each(runs[["rows", "columns", "x", "y"]].assign(code=codes)):
            counts = np.zeros((self.n_y, self.n_x, len(colours)), np.int32)
            np.add.at(counts, (rows["y"], rows["x"], rows["code"]), 1)
            totals = counts.sum(axis=2, keepdims=True)
            if self.n_x > MOST_APART:
                slices = np.where(totals[..., 0], counts.argmax(axis=2), len(colours))
            else:
                n = min(np.lcm.reduce(np.unique(totals[totals > 0]), dtype=object), FINEST_SPLIT)
                middles = (np.arange(n) + 0.5) / n * totals
                slices = (middles[..., None] >= counts.cumsum(axis=2)[:, :, None]).sum(axis=3)
            self.image(panel, palette[slices.reshape(self.n_y, -1)])
            self._gaps(panel)

    def numbers(self, table: pd.DataFrame, shades: ScalarMappable) -> None:
        """A row for each cell, with its `value`, and whether it `diverged` or was `pruned`."""
        for panel, rows in self.panels.each(table):
            grid = np.full((self.n_y, self.n_x), np.nan)
            grid[rows["y"], rows["x"]] = rows["value"].mask(rows["pruned"])
            self.image(panel, grid, cmap=shades.cmap, norm=shades.norm)
            self._cover(panel, rows[rows["pruned"]], "pruned early", VERDICT_COLOURS["pruned"])
            if self.is_fine:
                self._cover(panel, rows[rows["diverged"]], "diverged", DIVERGED_COLOUR)
            elif rows["diverged"].any():
                self._hatch(panel, rows[rows["diverged"]])
            self._gaps(panel)

    def _cover(self, panel: Axes, rows: pd.DataFrame, label: str, colour: str) -> None:
        if len(rows):
            pixels = np.zeros((self.n_y, self.n_x, 4))
            pixels[rows["y"], rows["x"]] = to_rgba_array(colour)
            self.image(panel, pixels)
            self.panels.keys[label] = Patch(color=colour)

    def _hatch(self, panel: Axes, rows: pd.DataFrame) -> None:
        x, y = self._x, self._y
        corners = [
            [(x[i], y[j]), (x[i + 1], y[j]), (x[i + 1], y[j + 1]), (x[i], y[j + 1])]
            for i, j in zip(rows["x"], rows["y"])
        ]
        self._add(panel, PolyCollection(corners, facecolor="none", **HATCHED))
        self.panels.keys["runs diverged"] = Patch(facecolor="none", **HATCHED)


class Dots:
    """The same for scattered configurations. places: where each position of x and of y lies."""

    def __init__(self, panels: Panels, places: Mapping[str, np.ndarray]) -> None:
        self.panels, self.places = panels, places

    def _scatter(self, panel: Axes, rows: pd.DataFrame, n: int, **style: Any) -> None:
        x, y = (
            self.places[name][rows[name]] + (spread(rows["config_id"], name) if scale.counts else 0)
            for name, scale in (("x", self.panels.x), ("y", self.panels.y))
        )
        panel.scatter(x, y, s=np.clip(5000 / n, 2, 36), **{"linewidths": 0, **style})

    def names(self, runs: pd.DataFrame, codes: np.ndarray, colours: list[Any]) -> None:
        """A dot has the colour of its commonest code."""
        keys = ["rows", "columns", "x", "y", "config_id", "code"]
        counts = runs[keys[:-1]].assign(code=codes).groupby(keys).size().reset_index(name="n")
        dots = counts.sort_values("n", ascending=False, kind="stable").drop_duplicates(keys[:-1])
        for panel, rows in self.panels.each(dots.sort_values("code", ascending=False)):
            self._scatter(panel, rows, len(dots), c=to_rgba_array(colours)[rows["code"]])

    def numbers(self, table: pd.DataFrame, shades: ScalarMappable) -> None:
        others = {
            "pruned early": ("pruned", {"marker": "o", "color": VERDICT_COLOURS["pruned"]}),
            "diverged": ("diverged", {"marker": "X", "color": DIVERGED_COLOUR}),
        }
        for panel, rows in self.panels.each(table):
            for label, (column, style) in others.items():
                if rows[column].any():
                    self._scatter(panel, rows[rows[column]], len(table), **style)
                    self.panels.keys.explain(label, linestyle="", markeredgewidth=0, **style)
            rows = rows[~rows["pruned"] & ~rows["diverged"]]
            self._scatter(
                panel, rows, len(table), c=rows["value"], cmap=shades.cmap, norm=shades.norm
            )


def scattered(
    places: Mapping[str, str], values: Mapping[str, list[Any]], runs: pd.DataFrame
) -> tuple[Scale, Scale, dict[str, np.ndarray]]:
    """The scales of x and y, and the places that `Dots` needs."""
    (x, at_x), (y, at_y) = (scattered_scale(places[p], values[p], runs) for p in "xy")
    return x, y, {"x": at_x, "y": at_y}


def spread(config_ids: pd.Series, salt: str = "") -> np.ndarray:
    """An offset for each configuration, so that dots at one name do not hide each other."""
    hashes = pd.util.hash_array((config_ids + salt).to_numpy(object))
    return 0.6 * (hashes / 2.0**64 - 0.5)
