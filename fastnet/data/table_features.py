"""The feature columns of a table: which are kept, and how later rows are matched with them."""

from collections.abc import Sequence

import numpy as np

from fastnet.data.examples import Features, Schema, blocks
from fastnet.data.levels import restored
from fastnet.data.read.cells import Cells
from fastnet.data.read.numbers import read_numbers
from fastnet.data.read.screening import reason_to_leave_out
from fastnet.data.read.spelling import AS_TYPED
from fastnet.data.read.table import UNNAMED, Table
from fastnet.plumbing.errors import InputError
from fastnet.plumbing.wording import counted, joined, listed, quoted


def features_like(table: Table, schema: Schema, levels: list[list[str]]) -> Features:
    """New rows, read as the training rows were."""
    columns = columns_like(table, schema, list(table.columns))
    features = gather_features(columns, schema, np.ones(len(table), bool))
    return restored(features, levels) if table.typed else features


def read_feature(table: Table, name: str, as_typed: bool) -> np.ndarray | Cells:
    column = table.columns[name]
    if name in table.categorical:
        was_typed = as_typed and not isinstance(column, np.ndarray)  # a number has no spelling
        return Cells.of(column, spelling=AS_TYPED if was_typed else None)
    return read_numbers(table, name, "feature")


def choose_features(
    table: Table,
    columns: dict[str, np.ndarray | Cells],
    offered: list[str],
    notes: list[str],
    keep_numbers: bool,
) -> tuple[Schema, list[str]]:
    """The columns worth learning from, and those that were left out as dates."""
    reasons = {}
    first = next(iter(table.columns))
    for name, column in columns.items():
        is_kept = name in table.categorical or (keep_numbers and isinstance(column, np.ndarray))
        if not is_kept and (reason := reason_to_leave_out(name, column, name == first)):
            reasons[name] = reason
    if len(reasons) == len(columns):  # with nothing else to learn from, 1, 2, 3 is meant as x
        reasons = {name: reason for name, reason in reasons.items() if reason != "row numbers"}
    left_out = joined(
        f"{quoted(name)} ({reason})"
        for name, reason in reasons.items()
        if not (reason == "empty" and name.startswith(UNNAMED))
    )
    if len(reasons) == len(columns):
        raise InputError(
            f"{table.source} has no column left to learn from"
            f"{f', once these are left out: {left_out}' if left_out else ''}. It needs a column "
            f"of numbers or categories beside the target. {table.listing()}"
        )
    if left_out:
        notes.append(f"Left out: {left_out}")
    used = [name for name in columns if name not in reasons]
    numbers = [name for name in used if isinstance(columns[name], np.ndarray)]
    texts = [name for name in used if isinstance(columns[name], Cells)]
    dates = [name for name, reason in reasons.items() if reason == "dates"]
    return Schema(numbers, texts, offered, table.named, len(table.columns)), dates


def columns_like(
    table: Table, schema: Schema, present: Sequence[str]
) -> dict[str, np.ndarray | Cells]:
    """The schema's columns: by name where both sides have names, or else by their number."""
    used = schema.used
    by_position = next((n for n in (schema.offered, used) if len(n) == len(present)), None)
    found = {name: table.lookup(name) for name in used}
    lacking = [name for name in used if found[name] is None]
    if by_position and (not table.named or (lacking and not schema.named)):
        found = dict(zip(by_position, present))
    elif not table.named and (schema.named or len(table.columns) != schema.n_columns):
        raise InputError(
            f"{table.source} has {counted(len(present), 'column')} and no names for them, but "
            f"training used {len(used):,}: {listed(used)}. Give the same columns."
        )
    elif lacking:
        raise InputError(
            f"{table.source} lacks {listed(lacking)}, which training used. {table.listing()}"
        )
    numbers = {
        n: read_numbers(table, str(found[n]), "number", schema.notation(n)) for n in schema.numbers
    }
    texts = {
        n: Cells.of(table.columns[str(found[n])], spelling=schema.spelling(n)) for n in schema.texts
    }
    return numbers | texts


def gather_features(
    columns: dict[str, np.ndarray | Cells], schema: Schema, keep: np.ndarray
) -> Features:
    rows = np.flatnonzero(keep)
    numbers = np.empty((len(rows), len(schema.numbers)))
    vectors = [np.asarray(columns[name]) for name in schema.numbers]
    for part in blocks(len(rows), min(len(vectors), 64)) if vectors else ():
        chosen = part if len(rows) == len(keep) else rows[part]
        numbers[part] = np.array([vector[chosen] for vector in vectors]).T
    cells = [columns[name] for name in schema.texts]
    return Features(numbers, [c.categories().take(rows) for c in cells if isinstance(c, Cells)])
