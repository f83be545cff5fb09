"""From a configuration's seeds and folds to one line and its band."""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

Centre = Callable[..., np.ndarray]  # np.nanmean or np.nanmedian


class Log(NamedTuple):
    """One run's values."""

    steps: np.ndarray
    values: np.ndarray
    diverged_at: float | None


class Curve(NamedTuple):
    steps: np.ndarray
    low: np.ndarray
    middle: np.ndarray
    high: np.ndarray
    ends: np.ndarray  # the steps at which runs diverged


def on_steps(steps: np.ndarray, log: Log) -> np.ndarray:
    """One run's values at `steps`. Once it has diverged they are inf, and once it has ended NaN."""
    finite = np.isfinite(log.values)
    found = np.full(len(steps), np.nan)
    if finite.any():
        found = np.interp(steps, log.steps[finite], log.values[finite], left=np.nan, right=np.nan)
    return found if log.diverged_at is None else np.where(steps >= log.diverged_at, np.inf, found)


def over_runs(values: np.ndarray, centre: Centre) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The centre along axis 0, in which inf counts, between the ends of what is finite."""
    finite = np.where(np.isfinite(values), values, np.nan)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # where none is known
        return np.fmin.reduce(finite), centre(values, axis=0), np.fmax.reduce(finite)


def curve(logs: Sequence[Log], centre: Centre) -> Curve:
    """At each step that any of the runs logged."""
    steps = np.unique(np.concatenate([log.steps[~np.isnan(log.values)] for log in logs]))
    values = np.array([on_steps(steps, log) for log in logs])
    ends = np.unique([log.diverged_at for log in logs if log.diverged_at is not None])
    return Curve(steps, *over_runs(values, centre), ends)
