"""Which task a target poses, and what its classes are."""

from typing import Any

import numpy as np

from fastnet.data.read.arrays import REAL_KINDS, as_columns, is_whole, require_finite
from fastnet.data.read.categories import Categories
from fastnet.data.read.limits import MAX_CLASSES
from fastnet.plumbing.errors import InputError
from fastnet.plumbing.wording import counted, listed

Targets = np.ndarray | Categories  # (n, n_targets): numbers, or labels


def as_targets(raw: Any) -> Targets:
    """A user's y exactly as it is spelled. Gaps are refused."""
    y = as_columns(raw, "y")
    if y.dtype.kind in REAL_KINDS:
        require_finite(y, "y")
        return y
    if y.dtype.kind == "O":
        for (row, _), label in np.ndenumerate(y):
            if not isinstance(label, str):
                raise InputError(
                    f"y must be all numbers or all text, with no gaps, but y[{row}] is {label!r}. "
                    "Correct it or leave the row out."
                )
    return as_labels(y.astype(str))


def as_labels(y: Targets) -> Categories:
    if isinstance(y, Categories):
        return y
    levels = np.unique(y)
    codes = np.searchsorted(levels, y)
    if levels.dtype.kind == "f" and is_whole(levels):
        levels = levels.astype(np.int64)
    return Categories(codes, levels.tolist())


def shape_of(y: Targets) -> tuple[int, ...]:
    return y.codes.shape if isinstance(y, Categories) else y.shape


def is_flags(y: Targets) -> bool:
    return isinstance(y, np.ndarray) and bool(((y == 0) | (y == 1)).all())


def is_one_hot(y: Targets) -> bool:
    if isinstance(y, Categories) or y.shape[1] == 1:
        return False
    return is_flags(y) and bool((y.sum(axis=1) == 1).all())


def infer_task(y: Targets) -> str:
    """Text is labels. So are whole numbers that are few, or that count up from 0 or 1."""
    n_rows, n_targets = shape_of(y)
    if n_targets > 1:
        if is_one_hot(y):
            return "multiclass"
        return "multilabel" if isinstance(y, Categories) or is_flags(y) else "regression"
    if isinstance(y, Categories):
        return "binary" if len(y.levels) <= 2 else "multiclass"
    if is_flags(y):
        return "binary"
    if not is_whole(y):
        return "regression"
    values = np.unique(y)
    if len(values) in (1, n_rows):
        return "regression"
    if len(values) == 2:
        return "binary"
    low, high = int(values[0]), int(values[-1])
    counts_up = low in (-1, 0, 1) and (high <= 10 or high - low + 1 == len(values) <= 30)
    return "multiclass" if counts_up or len(values) <= 4 else "regression"


def find_classes(y: Targets, task: str) -> list[Any] | None:
    """The sorted labels in y, after checking that they suit the task. None for regression."""
    n_rows, n_targets = shape_of(y)
    if task == "regression":
        return None
    if task == "multiclass" and is_one_hot(y):
        return list(range(n_targets))
    if (task == "multilabel") != (n_targets > 1):
        raise InputError(
            f"Task {task} does not suit {counted(n_targets, 'target column')}: binary and "
            "multiclass take one, multilabel takes several, and regression takes any number."
        )
    if isinstance(y, np.ndarray) and is_flags(y):
        return [False, True] if y.dtype == bool else [0, 1]
    classes = as_labels(y).levels
    if len(classes) == 1:
        raise InputError(
            f"Every row has the label {listed(classes)}, so there is nothing to learn. "
            "Check --target, or add rows of another class."
        )
    found = f"The target has {len(classes):,} distinct values ({listed(classes, 5)})"
    if task != "multiclass" and len(classes) > 2:
        raise InputError(
            f"{found}, but task {task} takes two. Use one target with --task multiclass, "
            "or --task regression for quantities."
        )
    if len(classes) > MAX_CLASSES or (n_rows >= 50 and len(classes) > 0.9 * n_rows):
        raise InputError(
            f"{found} in {n_rows:,} rows: too many to be classes (the limit is {MAX_CLASSES:,}, "
            "and they must repeat). Check --target, or use --task regression for quantities."
        )
    return classes
