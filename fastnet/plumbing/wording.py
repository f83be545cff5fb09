"""Counts, lists and values, as messages spell them."""

from collections.abc import Iterable
from numbers import Real
from typing import Any


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 'es' if noun.endswith('s') else 's'}"


def quoted(value: object, longest: int = 60) -> str:
    """A user's name or cell, cut short, and escaped so that it cannot steer a terminal."""
    if isinstance(value, str) and len(value) > longest:
        value = value[:longest] + "..."
    return repr(value)


def joined(phrases: Iterable[str], most: int = 12) -> str:
    items = list(phrases)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def listed(values: Iterable[object], most: int = 12) -> str:
    return joined(map(quoted, values), most)


def is_unset(value: Any) -> bool:
    """None, or any of the ways in which pandas hands back a null cell."""
    if isinstance(value, float | Real):
        return bool(value != value)
    return value is None or type(value).__name__ == "NAType"


def spell(value: Any, digits: int = 4) -> str:
    """A setting's value as a user would type it, with nothing in it that steers a terminal."""
    if is_unset(value):
        return "none"
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() and abs(value) < 1e15 else f"{value:.{digits}g}"
    if isinstance(value, str):
        return "".join(c if c.isprintable() else repr(c)[1:-1] for c in value) or "none"
    return str(value).lower()


def spell_score(value: float) -> str:
    if is_unset(value):
        return ""
    return f"{value:.3f}" if value == 0 or 0.01 <= abs(value) < 1000 else f"{value:.2g}"
