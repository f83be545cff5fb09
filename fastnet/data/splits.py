"""Which rows train, validate and test: drawn one by one, drawn in groups, or cut by time."""

from typing import NamedTuple

import numpy as np

from fastnet.data.dealing import deal_groups
from fastnet.plumbing.errors import InputError
from fastnet.plumbing.wording import counted

FEWEST_ROWS = 10
FEWEST_SCORED_ROWS = 2  # R² needs two
TRAIN, TEST = -1, -2
TRAIN_ON_ALL = "pass --val-fraction 0 to train on every row"


class Shape(NamedTuple):
    """The size of one fold."""

    n_train: int
    n_val: int
    n_test: int
    n_features: int


class Assignment(NamedTuple):
    """Each row's part: the fold that validates on it, or TRAIN (none does), or TEST."""

    parts: np.ndarray
    in_order: bool = False  # whether a fold trains only on the parts before it

    def train(self, fold: int) -> np.ndarray:
        others = self.parts < fold if self.in_order else self.parts != fold
        return np.flatnonzero(others & (self.parts != TEST))

    def val(self, fold: int) -> np.ndarray:
        return np.flatnonzero(self.parts == fold)

    def test(self) -> np.ndarray:
        return np.flatnonzero(self.parts == TEST)


def assign_rows(
    strata: np.ndarray,
    val_fraction: float | None,
    folds: int | None,
    test_fraction: float | None,
    seed: int,
    *,
    groups: np.ndarray | None = None,
    times: np.ndarray | None = None,
) -> Assignment:
    """Split so that every part has each stratum in proportion. Fractions are of all rows.

    Rows with equal `groups` stay together. With `times`, only they count: the latest are held out.
    """
    if (val_fraction or 0) + (test_fraction or 0) >= 1:
        raise InputError(
            f"--val-fraction {val_fraction} and --test-fraction {test_fraction} leave no rows to "
            "train on. Lower one of them."
        )
    sizes = _Sizes(val_fraction or 0, folds or 0, test_fraction or 0)
    if not any(sizes):
        return Assignment(np.full(len(strata), TRAIN, np.int32))
    rng = np.random.default_rng(seed)
    if times is not None:
        parts = _cut_by_time(times, sizes)
    elif groups is not None:
        parts = _draw_groups(groups, strata, sizes, rng)
    else:
        parts = _draw_rows(strata, sizes, rng)
    _require_enough_rows(parts, sizes)
    return Assignment(parts, in_order=times is not None)


class _Sizes(NamedTuple):
    """0 where a setting is off."""

    val_fraction: float
    folds: int
    test_fraction: float

    @property
    def n_validation_sets(self) -> int:
        return self.folds or int(self.val_fraction > 0)


def _require_enough_rows(parts: np.ndarray, sizes: _Sizes) -> None:
    n, n_sets = len(parts), sizes.n_validation_sets
    if sizes.test_fraction and np.count_nonzero(parts == TEST) < FEWEST_SCORED_ROWS:
        raise InputError(
            f"--test-fraction {sizes.test_fraction} of {counted(n, 'row')} leaves too few to test "
            "on. Raise it, or leave it out."
        )
    smallest = np.bincount(parts[parts >= 0], minlength=n_sets).min(initial=n)
    if n_sets and (n < FEWEST_ROWS or smallest < FEWEST_SCORED_ROWS):
        raise InputError(
            f"Too few rows to validate on: {n:,} would give a validation set of {smallest}, and "
            f"it takes {FEWEST_ROWS} in all and {FEWEST_SCORED_ROWS} in each set. "
            f"Add rows, or {TRAIN_ON_ALL}."
        )


def _cut_by_time(times: np.ndarray, sizes: _Sizes) -> np.ndarray:
    """The earliest rows only ever train. Each cut lies between two times, as near as it can."""
    before_test, n_sets = 1 - sizes.test_fraction, sizes.n_validation_sets
    step = before_test / (sizes.folds + 1) if sizes.folds else sizes.val_fraction
    starts = {fold: before_test - (n_sets - fold) * step for fold in range(n_sets)}
    if sizes.test_fraction:
        starts[TEST] = before_test
    _, ranks, counts = np.unique(times, return_inverse=True, return_counts=True)
    if len(counts) <= len(starts):
        raise InputError(
            f"The column of --split-by has {counted(len(counts), 'distinct value')}, and this "
            f"split takes {len(starts) + 1}. Give a finer column, or fewer folds."
        )
    share_before = (np.cumsum(counts) - counts) / len(times)
    parts = np.full(len(counts), TRAIN, np.int32)
    cut = 0
    for i, (part, start) in enumerate(starts.items()):
        latest = len(counts) - len(starts) + i  # that leaves a time for each later part
        cut = min(max(int(abs(share_before - start).argmin()), cut + 1), latest)
        parts[cut:] = part
    return parts[ranks]


def _draw_groups(
    groups: np.ndarray, strata: np.ndarray, sizes: _Sizes, rng: np.random.Generator
) -> np.ndarray:
    parts = np.full(len(groups), TRAIN, np.int32)
    rest = np.arange(len(groups))
    for part, fraction in ((TEST, sizes.test_fraction), (0, sizes.val_fraction)):
        if fraction:
            share = np.clip(fraction * len(groups), 0.5, len(rest) - 0.5) / len(rest)
            held = deal_groups(groups[rest], strata[rest], np.array([1 - share, share]), rng) == 1
            parts[rest[held]] = part
            rest = rest[~held]
            if not len(rest):
                raise InputError("Whole groups leave no rows to train on. Hold fewer out.")
    if sizes.folds:
        shares = np.full(sizes.folds, 1 / sizes.folds)
        parts[rest] = deal_groups(groups[rest], strata[rest], shares, rng)
    return parts


def _draw_rows(strata: np.ndarray, sizes: _Sizes, rng: np.random.Generator) -> np.ndarray:
    n = len(strata)
    parts = np.full(n, TRAIN, np.int32)
    order = rng.permutation(n)
    compact = strata.astype(np.min_scalar_type(strata.max()))  # small integers sort by radix
    order = order[np.argsort(compact[order], kind="stable")]
    for part, fraction in ((TEST, sizes.test_fraction), (0, sizes.val_fraction)):
        if fraction:
            held = _hold_out(strata[order], round(fraction * n))
            parts[order[held]] = part
            order = order[~held]
    if sizes.folds:
        parts[order] = np.arange(len(order)) % min(sizes.folds, n)
    return parts


def _hold_out(sorted_strata: np.ndarray, size: int) -> np.ndarray:
    """A mask of about `size` rows. Each stratum gives one if it can, and never its last."""
    counts = np.bincount(sorted_strata)
    share = counts * size / len(sorted_strata)
    taken = np.floor(share).astype(np.intp)
    if size >= len(counts):
        taken = np.maximum(taken, 1)
    most_owed = np.argsort(taken - share, kind="stable")
    taken[most_owed[: max(0, size - taken.sum())]] += 1
    taken = np.minimum(taken, counts - 1)
    rank = np.arange(len(sorted_strata)) - (np.cumsum(counts) - counts)[sorted_strata]
    return rank < taken[sorted_strata]
