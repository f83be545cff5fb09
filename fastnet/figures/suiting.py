"""The scale that suits a setting or a measurement."""

from typing import Any

import numpy as np
import pandas as pd

from fastnet.analysis.axes import NULL_IS_ALL
from fastnet.figures import scales
from fastnet.figures.scales import Scale
from fastnet.plumbing.errors import InputError, unknown

KINDS = ("linear", "log")
SHARES = ("accuracy", "auc", "r2", "fraction")  # how the names of bounded measures end
WIDE = 30  # a measure whose ends differ by this factor gets a logarithmic axis
HIGHEST = 100  # of a loss's scale, in units of a constant predictor's loss
LOWEST_R2 = -1


def require_kind(kind: str | None) -> None:
    if kind is not None and kind not in KINDS:
        raise unknown("scale", kind, KINDS)


def setting_scale(
    name: str, values: list[Any], runs: pd.DataFrame, kind: str | None = None
) -> tuple[Scale, np.ndarray]:
    """For sorted values: a scale, and where on it each one lies."""
    numbers = list(values)
    if is_all := name in NULL_IS_ALL and pd.isna(values[-1]):
        numbers[-1] = float(runs[NULL_IS_ALL[name]][runs[name].isna()].max())
    if name == "batch_size" and all(str(value).isdecimal() for value in values):
        numbers = list(map(int, values))
    is_numeric = all(type(n) in (int, float) and np.isfinite(n) for n in numbers)
    if kind and not is_numeric:
        raise InputError(f"{name} is not all numbers, so it has no {kind} scale. Leave that out.")
    # 0 beside 1e-4, 1e-3 and 1e-2 fits on neither kind of axis.
    is_odd = is_numeric and not kind and numbers[0] == 0 and len(numbers) > 2
    if not is_numeric or (is_odd and _spans_decades(numbers[1:])):
        return scales.categories(name, values), np.arange(len(values))
    is_drawn = len(numbers) > scales.FEW_VALUES and not is_all  # then small ones may repeat
    spread = np.sort(runs[name].to_numpy(float)) if is_drawn else numbers
    log = kind == "log" if kind else scales.grows_by_factors(spread)
    scale = scales.spanning(name, numbers, log, whole=all(n % 1 == 0 for n in numbers))
    scale = scale if name.startswith("n_") else scales.ticked_at(scale, numbers)
    if is_all:
        kept = [
            pair
            for pair in zip(scale.ticks, scale.texts)
            if pair[0] <= max(numbers[:-1], default=0)
        ]
        ticks, texts = map(list, zip(*kept, (numbers[-1], "all")))
        scale = scale._replace(ticks=ticks, texts=texts)
    return scale, np.array(numbers, float)


def scattered_scale(name: str, values: list[Any], runs: pd.DataFrame) -> tuple[Scale, np.ndarray]:
    """The same for dots, which need a strip to spread in where many share a value."""
    if len(values) <= scales.FEW_VALUES:
        return scales.categories(name, values), np.arange(len(values))
    return setting_scale(name, values, runs)


def _spans_decades(numbers: list[float]) -> bool:
    return numbers[-1] >= WIDE * numbers[0] and scales.grows_by_factors(numbers)


def in_sight(name: str, values: np.ndarray, runs: pd.DataFrame, start: float = 0) -> np.ndarray:
    """Finite values, clipped so that one run on its way to inf does not flatten all the others.

    start: the highest loss before training, which is always in sight.
    """
    values = values[np.isfinite(values)]
    if values.size and name.endswith("r2") and values.max() > LOWEST_R2:
        return values.clip(LOWEST_R2)
    if values.size and name.endswith("loss"):
        constant = np.nan_to_num(runs["constant_train_loss"].max())
        return values.clip(max=max(HIGHEST * max(constant, values.min()), start))
    return values


def is_wide(names: list[str], values: np.ndarray) -> bool:
    """Whether finite values are better seen on a logarithmic axis."""
    positive = values[values > 0]
    if any(name.endswith(SHARES) for name in names) or (values < 0).any():
        return False
    return 2 * positive.size > values.size and positive.max() >= WIDE * positive.min()
