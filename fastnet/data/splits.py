"""Which rows train, validate and test. Only `split_seed` and the labels have a say."""

from typing import Any, NamedTuple

import numpy as np

from fastnet.plumbing.errors import InputError
from fastnet.plumbing.wording import counted, listed

FOLDS_BELOW_ROWS = 1000
DEFAULT_FOLDS = 5
DEFAULT_VAL_FRACTION = 0.2
FEWEST_ROWS = 10
FEWEST_SCORED_ROWS = 2  # R² needs two
TRAIN, TEST = -1, -2


class Assignment(NamedTuple):
    """Each row's part: the fold that validates on it, or TRAIN (none does), or TEST."""

    parts: np.ndarray

    def train(self, fold: int) -> np.ndarray:
        return np.flatnonzero((self.parts != fold) & (self.parts != TEST))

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
) -> Assignment:
    """Split so that every part has each stratum in proportion. Fractions are of all rows."""
    n = len(strata)
    if (val_fraction or 0) + (test_fraction or 0) >= 1:
        raise InputError(
            f"--val-fraction {val_fraction} and --test-fraction {test_fraction} leave no rows to "
            "train on. Lower one of them."
        )
    parts = np.full(n, TRAIN, np.int32)
    if not (val_fraction or folds or test_fraction):
        return Assignment(parts)
    rng = np.random.default_rng(seed)
    order = rng.permutation(n)
    compact = strata.astype(np.min_scalar_type(strata.max()))  # small integers sort by radix
    order = order[np.argsort(compact[order], kind="stable")]
    for part, fraction in ((TEST, test_fraction), (0, val_fraction)):
        if fraction:
            held = _hold_out(strata[order], round(fraction * n))
            parts[order[held]] = part
            order = order[~held]
    if folds:
        parts[order] = np.arange(len(order)) % min(folds, n)
    if test_fraction and np.count_nonzero(parts == TEST) < FEWEST_SCORED_ROWS:
        raise InputError(
            f"--test-fraction {test_fraction} of {counted(n, 'row')} leaves too few to test on. "
            "Raise it, or leave it out."
        )
    smallest = len(order) // folds if folds else np.count_nonzero(parts == 0)
    if (folds or val_fraction) and (n < FEWEST_ROWS or smallest < FEWEST_SCORED_ROWS):
        raise InputError(
            f"Too few rows to validate on: {n:,} would give a validation set of {smallest}, and "
            f"it takes {FEWEST_ROWS} in all and {FEWEST_SCORED_ROWS} in each set. "
            "Pass --val-fraction 0 to train on every row."
        )
    return Assignment(parts)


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


def rows_per_class(
    assignment: Assignment, strata: np.ndarray, classes: list[Any]
) -> dict[Any, int]:
    """Without test rows, and without classes that no row has."""
    counts = np.bincount(strata[assignment.parts != TEST], minlength=len(classes))
    return {classes[i]: int(counts[i]) for i in np.flatnonzero(counts)}


def require_every_class(
    assignment: Assignment, strata: np.ndarray, classes: list[Any], folds: int | None
) -> None:
    """A validation set that lacks a class flatters a network that never predicts it."""
    counts = rows_per_class(assignment, strata, classes)
    if lone := [label for label, count in counts.items() if count == 1]:
        beside = ", test rows aside," if len(assignment.test()) else ","
        raise InputError(
            f"Only one row has the label {listed(lone)}{beside} so it cannot be both learned and "
            "validated on. Correct or remove the row, use --task regression if the target is a "
            "quantity, or pass --val-fraction 0 to train on every row."
        )
    if folds:  # each class is dealt out in turn, so it reaches as many folds as it has rows
        absent = [label for label, count in counts.items() if count < folds]
        remedy = f"Pass --folds {min(counts.values())}"
    else:
        held = {classes[i] for i in np.flatnonzero(np.bincount(strata[assignment.val(0)]))}
        absent = [label for label in counts if label not in held]
        remedy = "Raise --val-fraction"
    if absent:
        raise InputError(
            f"A validation set would have no row with the label {listed(absent)}, so its score "
            f"would mislead. {remedy}, add rows, or pass --val-fraction 0 to train on every row."
        )
