"""Puts a scale on an axis, with ticks that stay apart at whatever size it is drawn."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.ticker import FuncFormatter, Locator, NullLocator

from fastnet.figures import scales
from fastnet.figures.scales import Scale
from fastnet.figures.style import inches, line_height, literal

MOST_NAMES = 32


def room_for(texts: Sequence[str], size: float, side_by_side: bool) -> float:
    """Inches from one tick to the next."""
    if not side_by_side:
        return line_height(size)
    return inches(max(texts, key=len, default=""), size) + size / 150


def fits(scale: Scale, length: float, size: float) -> bool:
    """Whether all its labels have room side by side, on an axis of so many inches."""
    if len(scale.ticks) > MOST_NAMES:
        return False
    places, halves = scales.along(scale, length), [inches(t, size) / 2 + 0.03 for t in scale.texts]
    return all(abs(q - p) > a + b for (p, a), (q, b) in pairwise(zip(places, halves)))


class Fitting(Locator):
    axis: Axis

    def __init__(self, scale: Scale) -> None:
        self.scale = scale
        self.texts: dict[float, str] = {}
        self._plain = {text: literal(text) for text in scale.texts}

    def __call__(self) -> list[float]:
        scale, axis = self.scale, self.axis
        low, high = axis.get_view_interval()
        if (low, high) != scale.limits and not scale.counts:  # the user has moved them
            scale = scales.between("", (low, high), scale.log)
        self.texts = dict(zip(scale.ticks, scale.texts))
        if scale.are_names and len(scale.ticks) <= MOST_NAMES:
            return scale.ticks
        label, is_across = axis.majorTicks[0].label1, isinstance(axis, XAxis)
        length = axis.axes.bbox.size[0 if is_across else 1] / axis.figure.dpi
        size = label.get_fontproperties().get_size_in_points()
        scale = scale._replace(limits=(low, high))
        side_by_side = is_across and not label.get_rotation()
        if side_by_side and fits(scale, length, size):
            return scale.ticks
        return scales.thinned(scale, length, room_for(scale.texts, size, side_by_side)).ticks

    def spell(self, tick: float, _: int | None) -> str:
        text = self.texts.get(tick) or scales.short(tick)
        return self._plain.get(text, text)


def set_scale(axis: Axis, scale: Scale) -> None:
    panel: Axes = axis.axes
    name = "x" if isinstance(axis, XAxis) else "y"
    if axis.get_scale() != (kind := "log" if scale.log else "linear"):
        panel.set(**{f"{name}scale": kind})
    panel.set(**{f"{name}lim": scale.limits})
    axis.set_major_locator(locator := Fitting(scale))
    axis.set_major_formatter(FuncFormatter(locator.spell))
    if scale.log or scale.counts:
        axis.set_minor_locator(NullLocator())
    if axis.get_visible() and not rcParams["text.parse_math"]:
        axis.get_major_ticks(min(len(scale.ticks), 2 * MOST_NAMES))  # made later, they would parse


def also_spanning(scale: Scale, axis: Axis) -> Scale:
    """Wide enough to keep in sight what the axis shows already."""
    shown = axis.get_view_interval()
    sharing = (
        axis.axes.get_shared_y_axes() if axis is axis.axes.yaxis else axis.axes.get_shared_x_axes()
    )
    has_data = any(axes.has_data() for axes in sharing.get_siblings(axis.axes))
    if scale.counts or not has_data or (scale.log and min(shown) <= 0):
        return scale
    both = np.array([*shown, *scale.limits])
    if (limits := (both.min(), both.max())) == scale.limits:
        return scale
    return scales.between(scale.label, limits, scale.log)
