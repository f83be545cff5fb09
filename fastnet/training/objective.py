"""What the loss makes of rows and outputs: the rows' weights, and squared error's probabilities."""

from typing import Any

import numpy as np

from fastnet.plumbing.errors import InputError

LEAST_PROBABILITY = 1e-15  # so that its log is finite


def _classes(y: np.ndarray) -> np.ndarray:
    return y[:, 0].astype(np.intp)


def balancing_weights(
    y: np.ndarray, n_outputs: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """By class, n / (K n_c) over the K classes that have rows, and 1 for any other."""
    counts = np.bincount(_classes(y), weights, minlength=max(n_outputs, 2))
    even = counts.sum() / np.count_nonzero(counts)
    return even / np.where(counts > 0, counts, even)


def row_weights(
    y: np.ndarray, by_class: np.ndarray | None, weights: np.ndarray | None = None
) -> np.ndarray | None:
    """The factor on each row's loss, or None where all are 1."""
    if by_class is None:
        return weights
    return by_class[_classes(y)] * (1 if weights is None else weights)


def sample_weights(given: Any, n_rows: int) -> np.ndarray | None:
    """A user's, checked, and scaled to a mean of 1."""
    if given is None:
        return None
    try:
        weights = np.asarray(given, np.float64)
    except TypeError, ValueError:
        raise InputError("sample_weight holds more than numbers. Give one for each row.") from None
    if weights.shape != (n_rows,):
        raise InputError(
            f"sample_weight has shape {weights.shape}. Give one for each of the {n_rows:,} rows."
        )
    if not ((weights >= 0) & (weights < np.inf)).all():
        raise InputError("sample_weight holds a negative number, NaN or inf. Give 0 or more.")
    if not weights.any():
        raise InputError("Every sample_weight is zero. Give some row a weight above 0.")
    weights = weights / weights.max()  # first, so that their sum cannot overflow
    return weights / weights.mean()


@np.errstate(all="ignore")
def as_logits(outputs: np.ndarray, task: str) -> np.ndarray:
    """For outputs (rows, outputs) that were fitted to 0 and 1: those of the nearest probabilities.

    An output that is not finite stays so.
    """
    outputs = outputs.astype(np.float64)
    if task == "multiclass":  # lower all alike, until those still above 0 add up to 1
        below_top = outputs - outputs.max(axis=1, keepdims=True)
        sums = np.sort(below_top)[:, ::-1].cumsum(axis=1)
        level = ((sums - 1) / np.arange(1, sums.shape[1] + 1)).max(axis=1, keepdims=True)
        odds = np.maximum(below_top - level, LEAST_PROBABILITY)
    else:
        odds = outputs.clip(LEAST_PROBABILITY, 1) / (1 - outputs).clip(LEAST_PROBABILITY, 1)
    return np.log(odds) + 0 * outputs
