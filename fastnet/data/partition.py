"""The split that a data set gets: its defaults, what must stay together, and what is refused."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastnet.data.copies import find_repeats
from fastnet.data.examples import Examples
from fastnet.data.splits import TEST, TRAIN_ON_ALL, Assignment, assign_rows
from fastnet.plumbing.errors import InputError
from fastnet.plumbing.wording import counted, listed, quoted

FOLDS_BELOW_ROWS = 1000
DEFAULT_FOLDS = 5
DEFAULT_VAL_FRACTION = 0.2


@dataclass
class Partition:
    """A split, with the settings that give it again, and what there is to say about it."""

    assignment: Assignment
    val_fraction: float | None
    folds: int | None
    split_seed: int | None  # None where it has no effect
    basis: bytes = b""  # whatever shaped the split besides the targets and these settings
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass
class _Pool:
    """The rows to split. Those with one number in `groups` are a `unit`, and stay together."""

    strata: np.ndarray
    classes: list[Any]  # empty unless each row has exactly one
    groups: np.ndarray | None = None
    unit: str = "row"

    def units_per_class(self, among: np.ndarray) -> dict[int, int]:
        """For the strata that have any."""
        strata = self.strata[among]
        if self.groups is not None:
            n_strata = len(self.classes) or 1
            strata = np.unique(self.groups[among].astype(np.int64) * n_strata + strata) % n_strata
        return {stratum: n for stratum, n in enumerate(np.bincount(strata).tolist()) if n}

    def labels(self, strata: list[int]) -> str:
        return listed(self.classes[stratum] for stratum in strata)


def partition(
    examples: Examples,
    y: np.ndarray,
    classes: list[Any],
    *,
    val_fraction: float | None,
    folds: int | None,
    has_val_data: bool,
    test_fraction: float | None,
    seed: int,
) -> Partition:
    """y: (n, n_targets), as numbers. classes: empty unless each row has exactly one."""
    is_default = val_fraction is None and folds is None and not has_val_data
    if is_default and len(y) < FOLDS_BELOW_ROWS and examples.times is None:
        folds = DEFAULT_FOLDS
    elif is_default:
        val_fraction = DEFAULT_VAL_FRACTION
    pool = _Pool(y[:, 0] if classes else np.zeros(len(y), np.int32), classes)
    validates = bool(val_fraction or folds)
    if not (validates or test_fraction):
        return Partition(assign_rows(pool.strata, None, None, None, seed), val_fraction, None, None)

    if examples.times is not None:
        ranks = np.unique(examples.times, return_inverse=True)[1]
        assignment = assign_rows(pool.strata, val_fraction, folds, test_fraction, seed, times=ranks)
        result = Partition(assignment, val_fraction, folds, None, _basis(b"times", ranks))
        result.warnings += _one_sided_classes(pool, assignment, folds or int(validates))
    else:
        notes = _keep_together(pool, examples, y) + _doubt_about_time(examples)
        result = _draw(pool, val_fraction, folds, test_fraction, seed, is_default)
        result.notes += notes
    if validates and (y == y[0]).all():
        raise InputError("Every row has the same target, so there is nothing to learn. Check it.")
    if validates and classes:
        result.warnings += _rare_classes(pool)
    return result


def _basis(kind: bytes, numbers: np.ndarray | None) -> bytes:
    return b"" if numbers is None else kind + numbers.astype("<i8").tobytes()


def _keep_together(pool: _Pool, examples: Examples, y: np.ndarray) -> list[str]:
    """Give the rows the user's groups, or else those of their copies. Returns notes."""
    if examples.groups is not None:
        pool.groups, pool.unit = examples.groups.codes, "group"
        return []
    if examples.is_known_sound:
        return []
    count, groups = find_repeats(examples.features, y, pool.strata)
    said = f"Repeats of an earlier row: {count:,}"
    if groups is None:
        return [f"{said}. Being few, or likely by chance, they split like any row"] if count else []
    pool.groups, pool.unit = groups, "distinct row"
    return [f"{said}. A row and its copies stay on one side of the split"]


def _doubt_about_time(examples: Examples) -> list[str]:
    if not examples.dates or examples.groups is not None:
        return []
    name = examples.dates[0]
    return [
        f"Rows are split at random, though {quoted(name)} holds dates. To score on later rows "
        f"than were trained on, pass --split-by {quoted(name)}"
    ]


def _draw(
    pool: _Pool,
    val_fraction: float | None,
    folds: int | None,
    test_fraction: float | None,
    seed: int,
    is_default: bool,
) -> Partition:
    """A random split with every class in every validation set. Default folds give way to that."""
    validates, asked = bool(val_fraction or folds), folds
    if pool.groups is not None and pool.unit == "group":
        folds = _fit_to_groups(
            int(pool.groups.max()) + 1, folds, is_default, validates, bool(test_fraction)
        )
    while True:
        assignment = assign_rows(
            pool.strata, val_fraction, folds, test_fraction, seed, groups=pool.groups
        )
        absent = _absent_classes(pool, assignment, folds) if validates and pool.classes else []
        if not (absent and is_default and folds and folds > 2):
            break
        folds -= 1
    if absent:
        raise _absence(pool, assignment, absent, folds)
    result = Partition(assignment, val_fraction, folds, seed, _basis(b"groups", pool.groups))
    if folds != asked:
        reason = "every class" if pool.classes else "a group"
        result.notes.append(f"{folds} folds, not {asked}, so that each has {reason}")
    return result


def _fit_to_groups(
    n_groups: int, folds: int | None, is_default: bool, validates: bool, tests: bool
) -> int | None:
    """The folds, lowered if they are the default and outnumber the groups."""
    if folds and is_default:
        folds = max(2, min(folds, n_groups - tests))
    if n_groups < (needed := (folds or 1 + validates) + tests):
        raise InputError(
            f"The column of --group makes {counted(n_groups, 'group')}, and this split takes "
            f"{needed}. Give a finer column or fewer folds, or {TRAIN_ON_ALL}."
        )
    return folds


def _absent_classes(pool: _Pool, assignment: Assignment, folds: int | None) -> list[int]:
    """A validation set that lacks a class flatters a network that never predicts it."""
    kept = assignment.parts != TEST
    if lone := [stratum for stratum, n in pool.units_per_class(kept).items() if n == 1]:
        beside = "," if kept.all() else ", test rows aside,"
        raise InputError(
            f"Only one {pool.unit} has the label {pool.labels(lone)}{beside} so it cannot be both "
            "learned and validated on. Correct or remove it, use --task regression if the target "
            f"is a quantity, or {TRAIN_ON_ALL}."
        )
    is_present = np.zeros((1 + (folds or 1), len(pool.classes)), bool)  # TRAIN is the last
    is_present[assignment.parts[kept], pool.strata[kept]] = True
    needed = is_present[:-1] if folds else is_present
    return np.flatnonzero(is_present.any(axis=0) & ~needed.all(axis=0)).tolist()


def _absence(
    pool: _Pool, assignment: Assignment, absent: list[int], folds: int | None
) -> InputError:
    fewest = min(pool.units_per_class(assignment.parts != TEST).values())
    if folds and fewest < folds:
        remedy = f"Pass --folds {fewest}"
    else:
        remedy = "Raise --val-fraction" if pool.groups is None else "Try another --split-seed"
    return InputError(
        f"A validation set would have no {pool.unit} with the label {pool.labels(absent)}, so its "
        f"score would mislead. {remedy}, add rows, or {TRAIN_ON_ALL}."
    )


def _one_sided_classes(pool: _Pool, assignment: Assignment, n_folds: int) -> list[str]:
    """Time leaves no choice of rows, so a class that one side lacks can only be pointed out."""
    if not (pool.classes and n_folds):
        return []
    every = pool.units_per_class(assignment.parts != TEST).keys()
    unscored = {s for i in range(n_folds) for s in every - pool.units_per_class(assignment.val(i))}
    unlearned = every - pool.units_per_class(assignment.train(0))
    faults = {
        "A validation set has no row with the label {}, so its score leaves that out.": unscored,
        "The earliest rows, which train, have no label {}, so it cannot be learned.": unlearned,
    }
    return [text.format(pool.labels(sorted(strata))) for text, strata in faults.items() if strata]


def _rare_classes(pool: _Pool) -> list[str]:
    counts = np.bincount(pool.strata, minlength=len(pool.classes))
    rare = np.flatnonzero(counts < DEFAULT_FOLDS).tolist()
    if not rare:
        return []
    return [
        f"Fewer than {DEFAULT_FOLDS} rows have the label {pool.labels(rare)}, so validation says "
        "little about it. Check its spelling, or add rows."
    ]
