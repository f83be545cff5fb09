"""Counts and lists, as messages spell them."""

from collections.abc import Iterable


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
