"""The values that one setting is swept over."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from fastnet.plumbing.errors import InputError
from fastnet.settings.config import is_left_out
from fastnet.settings.searching import SPAN, parse_span
from fastnet.settings.setting import Setting

MAX_RUNS = 1_000_000
_RANGE = re.compile(r"\s*(logspace|linspace|range)\s*\((.*)\)\s*", re.IGNORECASE)


def require_few(count: float, what: str) -> None:
    if count > MAX_RUNS:
        raise InputError(
            f"{what} makes {count:,.0f} runs, and a sweep takes at most {MAX_RUNS:,}. "
            "Sweep fewer values, or fewer settings at once."
        )


def _expand_range(setting: Setting, kind: str, arguments: str) -> Iterable[Any]:
    written = f'{setting.name} = "{kind}({arguments})"'
    try:
        if kind == "range":
            values: Any = range(*map(int, arguments.split(",")))
            count = len(values)
        else:
            *ends, count = *map(float, arguments.split(",")[:-1]), int(arguments.split(",")[-1])
            low, high = ends
        if count < 1 or (kind == "logspace" and min(ends) <= 0):
            raise ValueError
    except TypeError, ValueError, OverflowError:
        raise InputError(
            f"{written} is not a range. Write logspace(1e-4, 1, 9) or linspace(0, 1, 5), with the "
            "first value, the last and their number, or range(1, 9) as in Python."
        ) from None
    require_few(count, written)
    if kind == "range":
        return values
    values = (np.geomspace if kind == "logspace" else np.linspace)(low, high, count)
    if "float" not in setting.python_type:
        return values.round().tolist()
    return [float(f"{value:.12g}") for value in values]  # 0.001, not 0.0010000000000000002


def is_several(value: Any) -> bool:
    if isinstance(value, str | Mapping) or getattr(value, "ndim", 1) == 0:
        return False
    return isinstance(value, Iterable)


def parse_axis(setting: Setting, given: Any) -> list[Any]:
    """Parsed values, and spans to draw from. None among them leaves the setting at its default."""
    if isinstance(given, range):
        require_few(len(given), setting.name)
    items = (
        (sorted(given, key=str) if isinstance(given, set) else list(given))
        if is_several(given)
        else [given]
    )
    if not items:
        raise InputError(f"{setting.name} is an empty list. Give it a value, or leave it out.")
    if (
        setting.name == "hidden"
        and len(items) > 1
        and all(isinstance(n, int | np.integer) for n in items)
    ):
        raise InputError(
            f"hidden = {list(map(int, items))} could mean two things. For one network with these "
            f'layers write "{"-".join(map(str, items))}"; for networks of one layer each write '
            f"{[str(n) for n in items]}, or depth = 1 with these widths.".replace("'", '"')
        )
    values: list[Any] = []
    for item in items:
        if isinstance(item, str) and (found := _RANGE.fullmatch(item)):
            values += map(setting.parse, _expand_range(setting, found[1].lower(), found[2]))
        elif isinstance(item, str) and (found := SPAN.fullmatch(item)):
            values.append(parse_span(setting, found[1].lower(), found[2]))
        elif is_left_out(setting.name, item) or (
            setting.default is None and str(item).lower() in ("none", "off")
        ):
            values.append(None)  # TOML and flags have no null, and `clip` may be swept against off
        else:
            values.append(setting.parse(item))
    return values
