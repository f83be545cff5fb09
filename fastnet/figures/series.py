"""A line with a band over its seeds, and marks for the values that a scale cannot show."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

# label: (marker, whether it goes at the top)
MARKS = {
    "diverged": ("x", True),
    "inf or NaN": ("x", True),
    "above the scale": ("^", True),
    "below the scale": ("v", False),
    "exactly 0": ("v", False),
    "runs diverged": ("x", False),
}
LANE, LANE_COLOUR = 0.21, "#fbe9e7"  # its share of a panel's height, which holds every hue's marks


def lane(panel: Axes, at_top: bool, text: str = "", on_left: bool = False) -> None:
    """A strip along one edge that is no part of the scale, so that no mark reads as a value."""
    bottom = 1 - LANE if at_top else 0
    place: dict[str, Any] = {"transform": panel.transAxes, "zorder": 3.5}
    panel.add_artist(Rectangle((0, bottom), 1, LANE, color=LANE_COLOUR, linewidth=0, **place))
    if not text:
        return
    x, side = (0.02, "left") if on_left else (0.98, "right")
    backing = {"color": LANE_COLOUR, "pad": 2}
    place["zorder"] = 3.7
    panel.text(
        x, bottom + LANE / 2, text, ha=side, va="center", weight="bold", bbox=backing, **place
    )


class Keys(dict[str, Artist]):
    """What a legend explains besides the hues."""

    def explain(self, label: str, **style: Any) -> None:
        if label not in self:
            self[label] = Line2D([], [], **{"color": rcParams["text.color"], **style})


@dataclass
class Pen:
    """Draws in one colour, in a panel whose scales are set."""

    panel: Axes
    colour: Any
    keys: Keys = field(default_factory=Keys)
    hue: int = 0
    n_hues: int = 1

    def line(self, x: Any, y: Any, **style: Any) -> None:
        y = np.asarray(y, float)
        drawn = np.isfinite(y) & ((y > 0) | (self.panel.get_yscale() != "log"))
        if "marker" not in style and (lone := _lone(drawn)).any():
            style |= {"marker": "o", "markersize": 3, "markevery": lone}
        above = 3 - self.hue / self.n_hues / 2  # a deep network would cover the shallow ones
        style = {"color": self.colour, "zorder": above, **style}
        self.panel.plot(x, np.where(drawn, y, np.nan), scalex=False, scaley=False, **style)

    def band(self, x: Any, low: Any, high: Any, alpha: float = 0.15) -> None:
        bottom, top = sorted(self.panel.get_ylim())
        low, high = (np.clip(np.asarray(end, float), bottom, top) for end in (low, high))
        if (is_wide := np.abs(high - low) > 0).any():
            self.panel.fill_between(x, low, high, color=self.colour, alpha=alpha, linewidth=0)
        # A band needs two neighbours, so a point that has none gets a bar.
        if (lone := _lone(np.isfinite(low + high)) & is_wide).any():
            self.bars(np.asarray(x)[lone], low[lone], high[lone], width=4)

    def bars(self, x: Any, low: Any, high: Any, width: float) -> None:
        self.panel.vlines(x, low, high, [self.colour], alpha=0.35, linewidth=width)

    def mark(
        self, x: Any, label: str, at_top: bool | None = None, until: float | None = None
    ) -> None:
        """Each hue's marks have a height of their own near the edge, so that none hides another.

        With `until`, a dashed line leads from the first mark to there.
        """
        if not len(x):
            return
        marker, usually_at_top = MARKS[label]
        at_top = usually_at_top if at_top is None else at_top
        inset = 0.03 + self.hue * min(0.035, 0.15 / self.n_hues)
        style: dict[str, Any] = {"marker": marker, "markersize": 5, "linestyle": ""}
        x = np.asarray(x, float).clip(min(self.panel.get_xlim()), max(self.panel.get_xlim()))
        y = np.full(len(x), 1 - inset if at_top else inset)
        place: dict[str, Any] = {"transform": self.panel.get_xaxis_transform(), "c": self.colour}
        self.panel.plot(x, y, zorder=4, **place, **style)
        if until is not None:
            self.panel.plot([min(x), until], [y[0]] * 2, "--", linewidth=1.2, zorder=3.6, **place)
        self.keys.explain(label, **style)


def _lone(known: np.ndarray) -> np.ndarray:
    padded = np.concatenate([[False], known, [False]])
    return known & ~padded[:-2] & ~padded[2:]
