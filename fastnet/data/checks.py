"""Checks on the JSON that a saved network brings, whose sizes end up in raw memory."""

from typing import Any

import numpy as np


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def finite_numbers(values: Any, length: int, name: str) -> np.ndarray:
    array = np.array(values, np.float64)
    is_sound = array.shape == (length,) and np.isfinite(array).all()
    require(is_sound, f"{name} is not a list of {length:,} finite numbers")
    return array


def distinct_words(values: Any, name: str) -> list[str]:
    are_words = isinstance(values, list) and all(isinstance(value, str) for value in values)
    require(
        are_words and len(set(values)) == len(values), f"{name} is not a list of distinct words"
    )
    return values
