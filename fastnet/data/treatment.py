"""What a run may change about its training rows: how many, their labels, and their encoding."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

ROWS, NOISE = 1, 2  # each has random numbers of its own


class Treatment(NamedTuple):
    """The settings of these names. The default changes nothing."""

    train_rows: int | None = None
    label_noise: float = 0.0
    bins: int = 0

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Treatment:
        train_rows, label_noise, bins = map(settings.get, cls._fields)
        return cls(train_rows, label_noise or 0.0, bins or 0)

    @property
    def order(self) -> tuple[float, int, float]:
        """To sort by, with the most rows and inputs first."""
        return -(self.train_rows or np.inf), -self.bins, self.label_noise


UNTREATED = Treatment()


def first_rows(rows: np.ndarray, strata: np.ndarray, n: int, seed: int) -> np.ndarray:
    """The first n of one order, any start of which has each stratum in proportion.

    strata: of these rows. The result is sorted, so that all of them are the rows as they were.
    """
    shuffled = np.random.default_rng([seed, ROWS]).permutation(len(rows))
    order = shuffled[np.argsort(strata[shuffled], kind="stable")]
    counts, sorted_strata = np.bincount(strata), strata[order]
    rank = np.arange(len(rows)) - (np.cumsum(counts) - counts)[sorted_strata]
    share_before = np.empty(len(rows))
    share_before[order] = (rank + 0.5) / counts[sorted_strata]
    return np.sort(rows[shuffled[np.argsort(share_before[shuffled], kind="stable")[:n]]])


def with_wrong_labels(
    y: np.ndarray, rows: np.ndarray, share: float, n_classes: int, seed: int
) -> np.ndarray:
    """A copy of the labels y (n, 1), in which that share of `rows` has another class.

    Each row of the data has its turn and its wrong class, whatever the share and the fold.
    """
    rng = np.random.default_rng([seed, NOISE])
    turns, shifts = rng.random(len(y)), rng.integers(1, n_classes, len(y))
    hit = rows[np.argsort(turns[rows])[: round(share * len(rows))]]
    noisy = y.copy()
    noisy[hit, 0] = (y[hit, 0] + shifts[hit]) % n_classes
    return noisy
