"""Points of a space, spread evenly by Sobol's sequence. More of them begin with the same ones."""

from collections.abc import Iterator
from math import prod
from typing import Any

import numpy as np
lazy from scipy.stats import qmc

from fastnet.plumbing.digest import digest
from fastnet.settings.searching import Span
from fastnet.settings.table import SWEPT
from fastnet.sweep.request import Axes

BITS = 30
AT_ONCE = 256


def n_points(axes: Axes) -> int:
    """Of a grid, which has no spans."""
    return prod(len(values) for name, values in axes.items() if name != "seed")


def _pick(values: list[Any], share: float) -> tuple[int, float | None]:
    """A place in the list, each as likely as the next, and the draw if a span is there."""
    place, within = divmod(share * len(values), 1)
    value = values[int(place)]
    return int(place), value.at(within) if isinstance(value, Span) else None


def sampled_points(axes: Axes) -> Iterator[tuple[object, dict[str, Any]]]:
    """Without end, each after a key that tells it from the others.

    The order in which the settings were written does not matter.
    """
    given = sorted(axes.keys() & SWEPT.keys())
    varied = [name for name in given if len(axes[name]) > 1 or isinstance(axes[name][0], Span)]
    fixed = {name: axes[name][0] for name in given if name not in varied}
    # A fixed shift of the digits in place of SciPy's scrambling, which may change with its version.
    shifts = np.array([int(digest(name), 16) % 2**BITS for name in varied], np.int64)
    sequence = qmc.Sobol(len(varied), scramble=False, bits=BITS)
    while True:
        shares = ((sequence.random(AT_ONCE) * 2**BITS).astype(np.int64) ^ shifts) / 2**BITS
        for row in shares.tolist():
            picks = tuple(_pick(axes[name], share) for name, share in zip(varied, row))
            point = fixed | {
                name: axes[name][place] if drawn is None else drawn
                for name, (place, drawn) in zip(varied, picks)
            }
            yield picks, {name: value for name, value in point.items() if value is not None}
