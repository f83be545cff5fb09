"""An axis that every panel shares: its limits, and a few ticks with plain labels."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from fastnet.analysis.labels import spelt

LONGEST_LABEL = 28
MARGIN = 0.05  # of a linear axis, beyond its values
FEW_VALUES = 10  # an axis with no more than this gets a tick at each
OFF_CENTRE = 0.1  # of a cell: how far values may be from even steps, and still keep their units


class Scale(NamedTuple):
    label: str
    limits: tuple[float, float]
    ticks: list[float]
    texts: list[str]
    log: bool = False
    counts: bool = False  # its places are 0, 1, 2..., and only the texts say what they stand for

    @property
    def are_names(self) -> bool:
        """Ticks between numbers can be left out, but those of names cannot."""
        return self.counts and sum(text[0].isalpha() for text in self.texts) > 1


def short(number: float, digits: int = 6) -> str:
    """0.01, 250, 1e-5 and 1e4."""
    if number == 0 or 1e-3 <= abs(number) < 1e4:
        return _plain(number, digits)
    return _with_exponent(number, digits)


def alike(numbers: Sequence[float]) -> list[str]:
    """The labels of one linear axis: all plain, or all with an exponent."""
    plain = all(n == 0 or 1e-4 <= abs(n) < 1e6 for n in numbers)
    return distinct(numbers, _plain if plain else _with_exponent, 6)


def distinct(values: Sequence[Any], spell: Callable[[Any, int], str], digits: int) -> list[str]:
    """With as many more digits as it takes for the labels to differ."""
    while len(set(texts := [spell(value, digits) for value in values])) < len(values):
        if (digits := digits + 1) > 17:
            break
    return texts


def _plain(number: float, digits: int) -> str:
    return np.format_float_positional(number, digits, fractional=False, trim="-")


def _with_exponent(number: float, digits: int) -> str:
    leading, exponent = f"{number:.{digits - 1}e}".split("e")
    return f"{leading.rstrip('0').rstrip('.')}e{int(exponent)}" if number else "0"


def between(label: str, limits: tuple[float, float], log: bool, whole: bool = False) -> Scale:
    """With exactly these limits, and round ticks."""
    low, high = sorted(limits)
    if log and high > 4 * low:
        bottom, top = math.log10(low), math.log10(high)
        stride = math.ceil((top - bottom) / 6)
        powers = [k for k in range(math.floor(bottom), math.ceil(top) + 1) if k % stride == 0]
        multiples = (1, 2, 5) if top - bottom < 1.8 else (1,)
        ticks = [t for k in powers for m in multiples if low <= (t := float(f"{m}e{k}")) <= high]
        return Scale(label, limits, ticks, list(map(short, ticks)), log)
    inset = (high - low) * MARGIN / (1 + 2 * MARGIN) * 1.001  # where the values begin
    locator = MaxNLocator(5, integer=whole, steps=[1, 2, 5, 10])
    rounded = locator.tick_values(low + inset, high - inset)
    ticks = [0.0 if abs(t) < 1e-9 * (high - low) else float(f"{t:.14g}") for t in rounded]
    ticks = [t for t in ticks if low <= t <= high and not (whole and t % 1)]
    return Scale(label, limits, ticks, alike(ticks), log)


def linear(label: str, low: float, high: float, whole: bool = False) -> Scale:
    if low == high:
        return Scale(label, (low - 1, high + 1), [low], alike([low]))
    margin = MARGIN * (high - low)
    return between(label, (low - margin, high + margin), False, whole)


def logarithmic(label: str, values: Any) -> Scale:
    """Spans the values that are positive and finite, with room for marks above and below."""
    values = np.asarray(values, float)
    logs = np.log10(values[(values > 0) & np.isfinite(values)]).clip(-300, 300)
    low, high = (logs.min(), logs.max()) if logs.size else (-1, 1)
    margin = max(0.1 * (high - low), (0.8 - (high - low)) / 2)
    return between(label, (10.0 ** max(low - margin, -305), 10.0 ** min(high + margin, 305)), True)


def spanning(label: str, values: Any, log: bool, whole: bool = False) -> Scale:
    values = np.asarray(values, float)
    values = values[np.isfinite(values)]
    if log:
        return logarithmic(label, values)
    low, high = (values.min(), values.max()) if values.size else (0, 1)
    return linear(label, low, high, whole)


def ticked_at(scale: Scale, values: Sequence[float]) -> Scale:
    """With a tick at each value, if they are few."""
    if len(values) > FEW_VALUES:
        return scale
    ticks = [value for value in values if value > 0 or not scale.log]
    digits = 6 if all(tick % 1 == 0 for tick in ticks) else 3
    return scale._replace(ticks=ticks, texts=distinct(ticks, short, digits))


def _unevenness(values: np.ndarray) -> float:
    """How far sorted values are from even steps, at most, in steps."""
    even, step = np.linspace(values[0], values[-1], len(values), retstep=True)
    return float(np.abs(values - even).max() / step)


def grows_by_factors(values: Sequence[float] | np.ndarray) -> bool:
    """Whether sorted values span a wide range, and lie more evenly on a logarithmic axis."""
    if len(values) < 2 or not 0 < 4 * values[0] <= values[-1]:
        return False
    if len(values) == 2:
        return values[-1] >= 10 * values[0]
    return _unevenness(np.log(values)) < _unevenness(np.array(values, float))


def cells(label: str, values: list[Any]) -> Scale:
    """A cell for each value. Numbers in even steps or even factors keep their units."""
    if len(values) < 3 or not all(type(v) in (int, float) and v == v for v in values):
        return categories(label, values)
    numbers = np.array(values, float)
    log = numbers[0] > 0 and _unevenness(np.log(numbers)) < _unevenness(numbers)
    places = np.log10(numbers) if log else numbers
    if _unevenness(places) > OFF_CENTRE:
        return categories(label, values)
    half = np.ptp(places) / (len(values) - 1) / 2
    ends = np.array([places[0] - half, places[-1] + half])
    low, high = 10**ends if log else ends
    return ticked_at(between(label, (low, high), bool(log), type(values[0]) is int), values)


def along(scale: Scale, length: float) -> np.ndarray:
    """Where its ticks lie on an axis of this length, from an arbitrary start."""
    where = np.log if scale.log else np.asarray
    return where(scale.ticks) * length / np.ptp(where(scale.limits))


def thinned(scale: Scale, length: float, room: float) -> Scale:
    """Without the ticks that are under `room` from the last, on an axis of this length."""
    places = along(scale, length)
    kept: list[int] = []
    for i in np.argsort(places):
        if not kept or places[i] - places[kept[-1]] >= room:
            kept.append(i)
    ticks, texts = [scale.ticks[i] for i in kept], [scale.texts[i] for i in kept]
    return scale._replace(ticks=ticks, texts=texts)


def widened(scale: Scale, share: float, at_top: bool, text: str = "") -> Scale:
    """With this share of its length left free at one end, and `text` at a tick there."""
    low, high = np.log10(scale.limits) if scale.log else scale.limits
    extra = (high - low) * share / (1 - share)
    ends = np.array(
        [low, high + extra, high + extra / 2] if at_top else [low - extra, high, low - extra / 2]
    )
    low, high, middle = 10 ** ends.clip(-307, 307) if scale.log else ends
    if text:
        scale = scale._replace(ticks=[*scale.ticks, middle], texts=[*scale.texts, text])
    return scale._replace(limits=(low, high))


def categories(label: str, values: list[Any]) -> Scale:
    texts = distinct(values, lambda value, digits: spelt(label, value, digits), 4)
    half = LONGEST_LABEL // 2
    texts = [t if len(t) <= LONGEST_LABEL else f"{t[:half]}…{t[-half:]}" for t in texts]
    limits = -0.5, max(len(values), 1) - 0.5
    return Scale(label, limits, list(range(len(values))), texts, counts=True)
