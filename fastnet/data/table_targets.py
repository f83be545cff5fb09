"""The target columns of a table: as numbers or as labels, and the rows that have them."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from fastnet.data.examples import Examples, ReadOptions
from fastnet.data.read.categories import Categories
from fastnet.data.read.cells import Cells, matching
from fastnet.data.read.notation import MISSING, PLAIN_INTEGER, Notation, is_word
from fastnet.data.read.numbers import Expected, read_numbers
from fastnet.data.read.spelling import AS_TYPED, key
from fastnet.data.read.table import Table
from fastnet.data.tasks import Targets, as_labels, infer_task
from fastnet.plumbing.errors import InputError
from fastnet.plumbing.wording import listed, quoted


def read_target(
    table: Table, name: str, options: ReadOptions, as_typed: bool
) -> np.ndarray | Cells:
    """Numbers, or the cells of labels. as_typed: whether the user named it in `categorical`."""
    column = table.columns[name]
    like = options.like
    if like and isinstance(like.y, Categories):
        return Cells.of(column, _gap_words_among(like.y.levels), like.y.spelling)
    if as_typed:
        return _typed_labels(table, name, options.task)
    is_text = not isinstance(column, np.ndarray)
    is_declared = is_text and name in table.categorical and options.task != "regression"
    if is_declared and (kept := _gap_words_among(column.unique().to_pylist())):
        return Cells.of(column, kept)
    by_task: dict[str | None, Expected] = {None: "target", "regression": "number"}
    expected = by_task.get(options.task, "label")
    values = read_numbers(table, name, expected, _trained_notation(name, like))
    if not is_text or isinstance(values, Cells):
        return values
    if expected == "label" and not like and _spelling_matters(cells := Cells.of(column), values):
        return cells
    # Labels that only look like numbers stay text: "36 months", or a DataFrame's "1".
    has_words = any(is_word(cell.strip()) for cell in column[:100].drop_null().to_pylist())
    if table.typed or (has_words and values.dtype != bool):
        known = values[~np.isnan(values), None]
        if len(known) and (options.task or infer_task(known)) != "regression":
            return Cells.of(column)
    return values


def _typed_labels(table: Table, name: str, task: str | None) -> np.ndarray | Cells:
    """Text, but for numbers that would be written again just as they were typed."""
    if task == "regression":
        raise InputError(
            f"The target {quoted(name)} is given as --categorical, which makes it classes, but the "
            "task is regression. Leave one of the two out."
        )
    column = table.columns[name]
    if not isinstance(column, np.ndarray):
        cells = Cells.of(column)
        if table.typed or not matching(cells.values, PLAIN_INTEGER)[cells.counts > 0].all():
            return Cells.of(column, spelling=AS_TYPED)
    return read_numbers(table, name, "number")


def _gap_words_among(labels: Sequence[object]) -> list[str]:
    return [word for word in MISSING if word and word in labels]


def _trained_notation(name: str, like: Examples | None) -> Notation | None:
    if like is None:
        return None
    return next(
        (like.schema.notation(t) for t in like.roles.target or () if key(t) == key(name)), None
    )


def _spelling_matters(cells: Cells, numbers: np.ndarray) -> bool:
    """Whether codes such as 1.1 and 1.10 are the same as numbers."""
    is_fraction = numbers % 1 > 0
    return len(np.unique(cells.codes[is_fraction])) > len(np.unique(numbers[is_fraction]))


def rows_with_targets(
    table: Table, outcomes: dict[str, np.ndarray | Cells], options: ReadOptions
) -> tuple[np.ndarray, Targets]:
    """Which rows have every target, and their targets."""
    texts = [name for name, column in outcomes.items() if isinstance(column, Cells)]
    if texts:
        cells = [
            c if isinstance(c, Cells) else Cells.of(table.columns[n]) for n, c in outcomes.items()
        ]
        kept = _gap_words_among(
            [v for c in cells for v in c.values.filter(c.counts > 0).to_pylist()]
        )
        every = pa.chunked_array([c.values.take(c.codes) for c in cells])
        # Together, to share one list of classes.
        labels = Cells.of(every, kept, cells[0].spelling).categories()
        labels = labels._replace(codes=labels.codes.reshape(len(cells), -1).T)
        gaps = labels.codes < 0
    else:
        numbers = np.column_stack([np.asarray(column) for column in outcomes.values()])
        gaps = np.isnan(numbers)
    known = gaps.sum(axis=1) == 0
    if not known.any():
        raise InputError(
            f"No row of {table.source} has a value for {listed(outcomes)}. Check --target."
        )
    if texts:
        if len(outcomes) > 1 and len(labels.levels) > 2:
            raise InputError(
                f"Several targets must all be numbers, or share two labels such as yes and no, but "
                f"{listed(texts)} in {table.source} is other text. Predict it on its own."
            )
        return known, labels.take(np.flatnonzero(known))
    is_declared = options.task != "regression" and set(outcomes) <= table.categorical
    return known, as_labels(numbers[known]) if is_declared else numbers[known]
