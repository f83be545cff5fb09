"""The text values of new rows, against those that training saw."""

import numpy as np

from fastnet.data.encoding import MISSING_LEVEL
from fastnet.data.examples import Features
from fastnet.data.read.categories import Categories
from fastnet.data.read.notation import MISSING
from fastnet.plumbing.errors import warn
from fastnet.plumbing.wording import joined, listed, quoted

NONE = "none"  # the one word that is a value to us and a gap to pandas.read_csv


def restored(features: Features, known: list[list[str]]) -> Features:
    """Undo what pandas.read_csv does to categories, wherever only one level can be meant."""
    return features._replace(texts=[_restored(*pair) for pair in zip(features.texts, known)])


def _restored(text: Categories, known: list[str]) -> Categories:
    by_value: dict[float | str | None, list[str]] = {}
    for level in known:
        by_value.setdefault(_as_pandas_reads(level), []).append(level)
    by_value.pop(None, None)
    levels = list(text.levels)
    for i, name in enumerate(text.names):
        alike = by_value.get(_as_pandas_reads(levels[i]), [])
        if len(alike) == 1 and alike[0] != name:  # the code 01 arrives as 1
            levels[i] = alike[0]
    typed_gaps = MISSING if text.spelling.as_typed else ()
    lost = [level for level in known if level.lower() == NONE or level in typed_gaps]
    if len(lost) == 1 and MISSING_LEVEL not in known and (text.codes < 0).any():
        codes = np.where(text.codes < 0, len(levels), text.codes)
        return text._replace(codes=codes, levels=levels + lost)
    return text._replace(levels=levels)


def _as_pandas_reads(text: str) -> float | str | None:
    """None for text that it leaves alone."""
    if text.lower() in ("true", "false"):
        return text.lower()
    try:
        number = float(text)
    except ValueError:
        return None
    return number if abs(number) < 2**53 else None  # longer codes would collide


def warn_of_unseen(features: Features, names: list[str], known: list[list[str]]) -> None:
    found = []
    for name, text, levels in zip(names, features.texts, map(set, known)):
        if unseen := [level for level, n in zip(text.levels, text.names) if n not in levels]:
            found.append(f"{listed(unseen, 5)} in column {quoted(name)}")
    if found:
        warn(
            f"Training did not see {joined(found)}. Such a value counts as none of its column's "
            "categories. If it is one of them, spell it as the training data do."
        )
