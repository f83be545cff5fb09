"""An axis that every panel shares: its limits, and a few ticks with plain labels."""

import math
from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from fastnet.plumbing.wording import spell

LONGEST_LABEL = 28


class Scale(NamedTuple):
    label: str
    limits: tuple[float, float]
    ticks: list[float]
    texts: list[str]
    log: bool = False


def short(number: float) -> str:
    """0.01, 250, 1e-5 and 1e4."""
    if number == 0 or 1e-3 <= abs(number) < 1e4:
        return f"{number:.6g}"
    return _with_exponent(number)


def alike(numbers: list[float]) -> list[str]:
    """The labels of one linear axis: all plain, or all with an exponent."""
    plain = all(n == 0 or 1e-4 <= abs(n) < 1e6 for n in numbers)
    return [f"{n:.6g}" if plain or n == 0 else _with_exponent(n) for n in numbers]


def _with_exponent(number: float) -> str:
    digits, exponent = f"{number:.5e}".split("e")
    return f"{float(digits):g}e{int(exponent)}"


def linear(label: str, low: float, high: float, whole: bool = False) -> Scale:
    if low == high:
        return Scale(label, (low - 1, high + 1), [low], alike([low]))
    margin = 0.05 * (high - low)
    locator = MaxNLocator(5, integer=whole, steps=[1, 2, 5, 10])
    ticks = [t for t in locator.tick_values(low, high) if low - margin <= t <= high + margin]
    return Scale(
        label, (low - margin, high + margin), ticks, alike([round(t, 12) + 0.0 for t in ticks])
    )


def logarithmic(label: str, values: Any) -> Scale:
    """Spans the values that are positive and finite, with room for marks above and below."""
    values = np.asarray(values, float)
    logs = np.log10(values[(values > 0) & np.isfinite(values)]).clip(-300, 300)
    low, high = (logs.min(), logs.max()) if logs.size else (-1, 1)
    margin = max(0.1 * (high - low), (0.8 - (high - low)) / 2)
    low, high = max(low - margin, -305), min(high + margin, 305)
    stride = math.ceil((high - low) / 6)
    powers = [10.0**k for k in range(math.floor(low), math.ceil(high) + 1) if k % stride == 0]
    multiples = (1, 2, 5) if high - low < 1.8 else (1,)
    ticks = [m * p for p in powers for m in multiples if low <= math.log10(m * p) <= high]
    return Scale(label, (10.0**low, 10.0**high), ticks, list(map(short, ticks)), log=True)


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
    texts = [spell(value) for value in values]
    half = LONGEST_LABEL // 2
    texts = [t if len(t) <= LONGEST_LABEL else f"{t[:half]}…{t[-half:]}" for t in texts]
    return Scale(label, (-0.5, max(len(values), 1) - 0.5), list(range(len(values))), texts)
