"""Values that a sampled sweep draws, the steps at which a sweep keeps weights, and its probes."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fastnet.catalogue.own import own_probe
from fastnet.catalogue.probes import PROBES, Probe
from fastnet.plumbing.errors import InputError
from fastnet.settings.parse import one_of, whole
from fastnet.settings.setting import Setting

SPAN = re.compile(r"\s*(loguniform|uniform)\s*\((.*)\)\s*", re.IGNORECASE)
LAST = "last"


class Span(NamedTuple):
    """All the values between two ends, both included."""

    low: float
    high: float
    is_log: bool
    is_whole: bool

    @classmethod
    def of(cls, setting: Setting, low: Any, high: Any, is_log: bool) -> Span:
        """ValueError unless the setting takes numbers, and these are in order."""
        ends = [setting.parse(end) for end in (low, high)]
        if not all(type(end) in (int, float) for end in ends):
            raise InputError(f"{setting.name} is no number, so it has no range. List its values.")
        if not (is_log and 0) <= ends[0] < ends[1] or (is_log and not ends[0]):
            raise ValueError
        return cls(ends[0], ends[1], is_log, is_whole=type(ends[0]) is int)

    def at(self, share: float) -> float:
        """The value so far along, with few enough digits to read and to type."""
        low, high = self.low, self.high + self.is_whole
        value = low * (high / low) ** share if self.is_log else low + (high - low) * share
        if self.is_whole:
            return min(int(value), int(self.high))
        digits = 3 + int(-math.log10(1 - low / high))
        return min(max(float(f"{value:.{digits}g}"), low), high)

    def __str__(self) -> str:
        return f"{'log' * self.is_log}uniform({self.low}, {self.high})"


def parse_span(setting: Setting, kind: str, arguments: str) -> Span:
    try:
        low, high = map(str.strip, arguments.split(","))
        return Span.of(setting, low, high, kind == "loguniform")
    except InputError:
        raise
    except ValueError:
        raise InputError(
            f'{setting.name} = "{kind}({arguments})" is not a range. Write the lowest value and '
            "then the highest, as uniform(0, 0.5) or, above 0, as loguniform(1e-4, 1)."
        ) from None


def kept_steps(value: Any) -> tuple[int | str, ...]:
    items = [value] if np.ndim(value) == 0 else list(value)
    words = [str(item).strip().lower() for item in items]
    try:
        steps = sorted({whole(0)(word) for word in words if word != LAST})
    except ValueError:
        raise ValueError(f'"{LAST}", or steps such as [0, 500, "{LAST}"]') from None
    return (*steps, *[LAST] * (LAST in words))


def _probe(item: Any) -> list[Probe]:
    if isinstance(item, Mapping):
        if not all(isinstance(n, str) and n not in PROBES and callable(f) for n, f in item.items()):
            raise ValueError("names, functions, or a dict of new names and their functions")
        return [own_probe(function, name) for name, function in item.items()]
    return [own_probe(item) if callable(item) else PROBES[one_of("probe", PROBES)(item)]]


def probe_list(value: Any) -> tuple[Probe, ...]:
    items = value if isinstance(value, list | tuple | set | np.ndarray) else [value]
    found: dict[str, Probe] = {}
    for probe in (probe for item in items for probe in _probe(item)):
        if found.setdefault(probe.name, probe) != probe:
            raise InputError(
                f"Two probes are called {probe.name}. Name them in a dict, as "
                'probes=["rank", {"first": f, "second": g}].'
            )
    return tuple(found.values())
