"""Table -> Examples: which columns are targets, which are features, and of what kind."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from fastnet.data.cells import Cells, matching
from fastnet.data.encoding import training_levels
from fastnet.data.examples import (
    Categories,
    Examples,
    Features,
    Notation,
    Request,
    Roles,
    Schema,
    blocks,
)
from fastnet.data.levels import restored
from fastnet.data.notation import MISSING, PLAIN_INTEGER, is_word
from fastnet.data.numbers import Role, read_numbers
from fastnet.data.screening import reason_to_leave_out
from fastnet.data.spelling import AS_TYPED, Spelling, key
from fastnet.data.split_columns import check_split_columns, read_split_columns
from fastnet.data.summary_rows import refuse_summary_rows
from fastnet.data.table import UNNAMED, Table
from fastnet.data.tasks import Targets, as_labels, infer_task
from fastnet.plumbing.errors import InputError
from fastnet.plumbing.wording import counted, joined, listed, quoted


def examples_from_table(table: Table, request: Request) -> Examples:
    if not request.roles.target:
        if request.like:
            raise InputError(
                f"The training data name no target column, so {table.source} must be a pair (x, y)."
            )
        raise InputError(
            f"Say which column of {table.source} to predict, with --target. {table.listing()}"
        )
    targets = list(dict.fromkeys(map(table.find, request.roles.target)))
    for name in targets:
        if f"{name}.1" in table.columns:
            raise InputError(f"{table.source} has two columns {quoted(name)}. Rename one of them.")
    return examples_from_tables(table, table, targets, request)


def examples_from_tables(x: Table, y: Table, targets: list[str], request: Request) -> Examples:
    """Features from `x` and the `targets` of `y`, which is the same table or one as long."""
    offered = [name for name in x.columns if x is not y or name not in targets]
    roles = _resolve(x, y, targets, request.roles)
    as_typed = set(roles.categorical or ())
    x.categorical |= as_typed
    typed_targets = as_typed.difference(offered)
    y.categorical |= typed_targets
    outcomes = {name: _read_target(y, name, request, name in typed_targets) for name in targets}
    notes = list(x.notes)
    dates: list[str] = []
    if request.like:
        schema = request.like.schema
        columns = _columns_like(x, schema, offered)
    else:
        unused = {*(roles.drop or ()), *roles.splitting}
        columns = {n: _read_feature(x, n, n in as_typed) for n in offered if n not in unused}
    if x is y:
        refuse_summary_rows(x, columns | outcomes, targets)
    if not request.like:
        schema, dates = _choose_features(x, columns, offered, notes, keep_numbers=x is not y)
        used = {name: columns[name] for name in schema.used} | (outcomes if x is y else {})
        schema = replace(schema, notations=_notations(x, used, notes))
        spelled = [(name, columns[name]) for name in schema.texts]
        _note_spellings([*outcomes.items(), *spelled], notes)

    known, values = _rows_with_targets(y, outcomes, request)
    if not known.all():
        notes.append(f"Dropped {counted(int((~known).sum()), 'row')} with no target")
    features = _gather(columns, schema, known)
    if not request.like:
        spellings = zip(schema.texts, (text.spelling for text in features.texts))
        schema = replace(schema, spellings={n: s for n, s in spellings if s != Spelling()})
    elif x.typed:
        rows = np.arange(len(request.like))
        features = restored(
            features, [training_levels(t, rows) for t in request.like.features.texts]
        )
    examples = Examples(features, values, schema, roles, notes, dates=dates)
    if request.like:
        check_split_columns(x, np.flatnonzero(known), request.like)
    else:
        read_split_columns(x, np.flatnonzero(known), examples)
    return examples


def _resolve(x: Table, y: Table, targets: list[str], asked: Roles) -> Roles:
    """The user's names as the tables spell them, and in their order."""

    def find(name: str) -> str:
        return (x.lookup(name) is None and y.named and y.lookup(name)) or x.find(name)

    def in_order(names: set[str]) -> tuple[str, ...] | None:
        return tuple(name for name in x.columns | y.columns if name in names) or None

    roles = Roles(
        target=tuple(targets) if x is y else None,
        drop=in_order(set(map(x.find, asked.drop or ()))),
        categorical=in_order(set(map(find, asked.categorical or ()))),
        group=None if asked.group is None else x.find(asked.group),
        split_by=None if asked.split_by is None else x.find(asked.split_by),
    )
    others = {"drop": roles.drop or (), "group": [roles.group], "split-by": [roles.split_by]}
    for flag, names in others.items():
        if both := [name for name in roles.target or () if name in names]:
            raise InputError(f"{listed(both)} is given as both --target and --{flag}. Choose one.")
    return roles


def _notations(
    table: Table, columns: dict[str, np.ndarray | Cells], notes: list[str]
) -> dict[str, Notation]:
    found = {n: v for n, v in table.notations.items() if isinstance(columns.get(n), np.ndarray)}
    if units := [f"{quoted(name)} ({n.unit})" for name, n in found.items() if n.unit]:
        notes.append(f"Units removed: {joined(units)}")
    return found


def _note_spellings(columns: list[tuple[str, np.ndarray | Cells]], notes: list[str]) -> None:
    for heading, sign, find in (
        ("Spellings read as one value", " = ", Cells.merged),
        ("Read as distinct values, though only their case differs", " / ", Cells.kept_apart),
    ):
        found = [
            f"{sign.join(map(quoted, spellings[:5]))} in {quoted(name)}"
            for name, column in columns
            if isinstance(column, Cells)
            for spellings in find(column)
        ]
        if found:
            notes.append(f"{heading}: {joined(found)}")


def features_like(table: Table, schema: Schema, levels: list[list[str]]) -> Features:
    """New rows, read as the training rows were."""
    columns = _columns_like(table, schema, list(table.columns))
    features = _gather(columns, schema, np.ones(len(table), bool))
    return restored(features, levels) if table.typed else features


def _read_feature(table: Table, name: str, as_typed: bool) -> np.ndarray | Cells:
    column = table.columns[name]
    if name in table.categorical:
        was_typed = as_typed and not isinstance(column, np.ndarray)  # a number has no spelling
        return Cells.of(column, spelling=AS_TYPED if was_typed else None)
    return read_numbers(table, name, "feature")


def _choose_features(
    table: Table,
    columns: dict[str, np.ndarray | Cells],
    offered: list[str],
    notes: list[str],
    keep_numbers: bool,
) -> tuple[Schema, list[str]]:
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


def _columns_like(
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


def _gather(columns: dict[str, np.ndarray | Cells], schema: Schema, keep: np.ndarray) -> Features:
    rows = np.flatnonzero(keep)
    numbers = np.empty((len(rows), len(schema.numbers)))
    vectors = [np.asarray(columns[name]) for name in schema.numbers]
    for part in blocks(len(rows), min(len(vectors), 64)) if vectors else ():
        chosen = part if len(rows) == len(keep) else rows[part]
        numbers[part] = np.array([vector[chosen] for vector in vectors]).T
    cells = [columns[name] for name in schema.texts]
    return Features(numbers, [c.categories().take(rows) for c in cells if isinstance(c, Cells)])


def _read_target(table: Table, name: str, request: Request, as_typed: bool) -> np.ndarray | Cells:
    column = table.columns[name]
    like = request.like
    if like and isinstance(like.y, Categories):
        return Cells.of(column, _gap_words_among(like.y.levels), like.y.spelling)
    if as_typed:
        return _typed_labels(table, name, request.task)
    is_text = not isinstance(column, np.ndarray)
    is_declared = is_text and name in table.categorical and request.task != "regression"
    if is_declared and (kept := _gap_words_among(column.unique().to_pylist())):
        return Cells.of(column, kept)
    roles: dict[str | None, Role] = {None: "target", "regression": "number"}
    role = roles.get(request.task, "label")
    values = read_numbers(table, name, role, _trained_notation(name, like))
    if not is_text or isinstance(values, Cells):
        return values
    if role == "label" and not like and _spelling_matters(cells := Cells.of(column), values):
        return cells
    # Labels that only look like numbers stay text: "36 months", or a DataFrame's "1".
    has_words = any(is_word(cell.strip()) for cell in column[:100].drop_null().to_pylist())
    if table.typed or (has_words and values.dtype != bool):
        known = values[~np.isnan(values), None]
        if len(known) and (request.task or infer_task(known)) != "regression":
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


def _rows_with_targets(
    table: Table, outcomes: dict[str, np.ndarray | Cells], request: Request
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
    is_declared = request.task != "regression" and set(outcomes) <= table.categorical
    return known, as_labels(numbers[known]) if is_declared else numbers[known]
