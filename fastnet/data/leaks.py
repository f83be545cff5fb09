"""Columns that give the target away: they flatter every network, and are gone in real use."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from fastnet.data.examples import Examples
from fastnet.plumbing.wording import listed, quoted

FEWEST_ROWS = 30
MOST_CELLS = 500_000  # a leak shows in a sample
MOST_COLUMNS = 1000
MOST_LEVELS = 50
NEARLY_ALWAYS = 0.98
CLOSE_CORRELATION = 0.97
RARE_CLASS = 0.2
FEWEST_FLAGGED = 15
FEWEST_OUTSIDE = 5  # rows outside the largest class; fewer lie side by side by chance


def find_leaks(examples: Examples, y: np.ndarray, classes: list[Any] | None) -> list[str]:
    """One warning for each kind of leak. y is (n, n_targets): class indices, or quantities."""
    if len(examples) < FEWEST_ROWS or examples.full_scale:
        return []
    size = MOST_CELLS // min(len(examples.schema.used), MOST_COLUMNS) // y.shape[1]
    size = min(len(y), max(size, FEWEST_ROWS))
    rows = np.sort(np.random.default_rng(0).choice(len(y), size, replace=False))
    found: dict[str, dict[str, None]] = {}
    numbers = np.ascontiguousarray(examples.features.numbers[rows, :MOST_COLUMNS].T, np.float64)
    suspects = np.arange(len(numbers))
    if classes is not None:
        enough = max(MOST_LEVELS, len(classes) + (1 - NEARLY_ALWAYS) * size)
        for every in 4, 1:  # more rows only add changes, and a few clear most columns
            some = numbers[suspects, ::every]
            changes = [_fewest_changes(some, target) for target in y[rows[::every]].T]
            suspects = suspects[np.min(changes, axis=0) < enough]
    for name, values, is_text in _columns(examples, rows, numbers, suspects):
        known = ~np.isnan(values)
        if known.sum() < FEWEST_ROWS:
            continue
        for target in y[rows[known]].T:
            if classes is not None:
                evidence = _gives_class(values[known], target, classes, is_text)
            else:
                evidence = None if is_text else _gives_quantity(values[known], target)
            if evidence:
                found.setdefault(evidence, {})[name] = None
    return [
        f"{listed(names)} may give the target away: {evidence}. "
        "Leave out with --drop whatever is not known before the outcome."
        for evidence, names in found.items()
    ]


def _columns(
    examples: Examples, rows: np.ndarray, numbers: np.ndarray, suspects: np.ndarray
) -> Iterator[tuple[str, np.ndarray, bool]]:
    for name, text in islice(zip(examples.schema.texts, examples.features.texts), MOST_COLUMNS):
        yield name, text.codes[rows].astype(np.float64), True
    for i in suspects:
        yield examples.schema.numbers[i], numbers[i], False


def _fewest_changes(columns: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Of class, along each column's order. With many, `_gives_class` would surely pass it."""
    changes = np.count_nonzero(np.diff(target[columns.argsort()]), axis=1)
    ties = len(target) - 1 - np.count_nonzero(np.diff(np.sort(columns)) > 0, axis=1)
    return changes - 2 * ties  # however ties and gaps are ordered


def _gives_quantity(values: np.ndarray, target: np.ndarray) -> str | None:
    with np.errstate(all="ignore"):  # a constant column has no correlation
        close = abs(np.corrcoef(values, target)[0, 1]) >= CLOSE_CORRELATION
    return f"the correlation with it is over {CLOSE_CORRELATION}" if close else None


def _gives_class(
    values: np.ndarray, target: np.ndarray, classes: list[Any], is_text: bool
) -> str | None:
    alone = "one column alone tells the classes apart"
    sizes = np.bincount(target)
    outside = len(target) - sizes.max()
    if outside < FEWEST_OUTSIDE:
        return None
    allowed_misses = (1 - NEARLY_ALWAYS) * outside
    levels, codes = np.unique(values, return_inverse=True)
    settles_class = _misses(codes, target) <= allowed_misses
    if len(levels) > min(MOST_LEVELS, len(values) // 5):
        # Values that seldom repeat settle any class, so the classes must also come in long runs.
        changes = np.count_nonzero(np.diff(target[np.lexsort((target, codes))]))
        in_runs = changes < np.count_nonzero(sizes) + allowed_misses
        return alone if settles_class and in_runs and not is_text else None
    if settles_class:
        return alone
    if len(levels) == 2:
        flagged = np.bincount(target[codes == np.bincount(codes).argmin()])
        label = flagged.argmax()
        is_sure = flagged[label] >= max(FEWEST_FLAGGED, NEARLY_ALWAYS * flagged.sum())
        if is_sure and sizes[label] <= RARE_CLASS * len(target):
            return f"the rarer of its two values all but settles the label {quoted(classes[label])}"
    return None


def _misses(codes: np.ndarray, target: np.ndarray) -> int:
    """How many rows are not of the commonest class among the rows with their value."""
    n_classes = int(target.max()) + 1
    pairs, sizes = np.unique(codes * n_classes + target, return_counts=True)
    commonest = np.zeros(codes.max() + 1, np.int64)
    np.maximum.at(commonest, pairs // n_classes, sizes)
    return len(target) - int(commonest.sum())
