"""The text values of new rows, against those that training saw."""

import warnings

import numpy as np

from fastnet.data.encoding import MISSING_LEVEL
from fastnet.data.examples import Categories, Features, key
from fastnet.plumbing.wording import joined, listed, quoted

NONE = "none"  # the one word that is a value to us and a gap to pandas.read_csv


def restored(features: Features, known: list[list[str]]) -> Features:
    """Undo what pandas.read_csv does to categories, wherever only one level can be meant."""
    return features._replace(texts=[_restored(*pair) for pair in zip(features.texts, known)])


def _restored(text: Categories, known: list[str]) -> Categories:
    by_number: dict[float | None, list[str]] = {}
    for level in known:
        by_number.setdefault(_number(level), []).append(level)
    by_number.pop(None, None)
    codes, levels = text.codes, list(text.levels)
    for i, level in enumerate(levels):
        alike = by_number.get(_number(level), [])
        if len(alike) == 1 and alike[0] != key(level):  # the code 01 arrives as 1
            levels[i] = alike[0]
    if NONE in known and MISSING_LEVEL not in known and (codes < 0).any():
        return Categories(np.where(codes < 0, len(levels), codes), [*levels, NONE])
    return Categories(codes, levels)


def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if abs(number) < 2**53 else None  # longer codes would collide


def warn_of_unseen(features: Features, names: list[str], known: list[list[str]]) -> None:
    found = []
    for name, text, levels in zip(names, features.texts, map(set, known)):
        if unseen := [level for level in text.levels if key(level) not in levels]:
            found.append(f"{listed(unseen, 5)} in column {quoted(name)}")
    if found:
        warnings.warn(
            f"Training did not see {joined(found)}. Such a value counts as none of its column's "
            "categories. If it is one of them, spell it as the training data do.",
            stacklevel=6,  # the caller of Network.predict
        )
