"""Table -> Examples: which columns are targets, which are features, and of what kind."""

from dataclasses import replace

import numpy as np

from fastnet.data.encoding import training_levels
from fastnet.data.examples import Examples, ReadOptions, Roles
from fastnet.data.levels import restored
from fastnet.data.read.cells import Cells
from fastnet.data.read.notation import Notation
from fastnet.data.read.spelling import Spelling
from fastnet.data.read.summary_rows import refuse_summary_rows
from fastnet.data.read.table import Table
from fastnet.data.split_columns import check_split_columns, read_split_columns
from fastnet.data.table_features import choose_features, columns_like, gather_features, read_feature
from fastnet.data.table_targets import read_target, rows_with_targets
from fastnet.plumbing.errors import InputError
from fastnet.plumbing.wording import counted, joined, listed, quoted


def examples_from_table(table: Table, options: ReadOptions) -> Examples:
    if not options.roles.target:
        if options.like:
            raise InputError(
                f"The training data name no target column, so {table.source} must be a pair (x, y)."
            )
        raise InputError(
            f"Say which column of {table.source} to predict, with --target. {table.listing()}"
        )
    targets = list(dict.fromkeys(map(table.find, options.roles.target)))
    for name in targets:
        if f"{name}.1" in table.columns:
            raise InputError(f"{table.source} has two columns {quoted(name)}. Rename one of them.")
    return examples_from_tables(table, table, targets, options)


def examples_from_tables(x: Table, y: Table, targets: list[str], options: ReadOptions) -> Examples:
    """Features from `x` and the `targets` of `y`, which is the same table or one as long."""
    offered = [name for name in x.columns if x is not y or name not in targets]
    roles = _resolve(x, y, targets, options.roles)
    as_typed = set(roles.categorical or ())
    x.categorical |= as_typed
    typed_targets = as_typed.difference(offered)
    y.categorical |= typed_targets
    outcomes = {name: read_target(y, name, options, name in typed_targets) for name in targets}
    notes = list(x.notes)
    dates: list[str] = []
    if options.like:
        schema = options.like.schema
        columns = columns_like(x, schema, offered)
    else:
        unused = {*(roles.drop or ()), *roles.splitting}
        columns = {n: read_feature(x, n, n in as_typed) for n in offered if n not in unused}
    if x is y:
        refuse_summary_rows(x, columns | outcomes, targets)
    if not options.like:
        schema, dates = choose_features(x, columns, offered, notes, keep_numbers=x is not y)
        used = {name: columns[name] for name in schema.used} | (outcomes if x is y else {})
        schema = replace(schema, notations=_notations(x, used, notes))
        spelled = [(name, columns[name]) for name in schema.texts]
        _note_spellings([*outcomes.items(), *spelled], notes)

    known, values = rows_with_targets(y, outcomes, options)
    if not known.all():
        notes.append(f"Dropped {counted(int((~known).sum()), 'row')} with no target")
    features = gather_features(columns, schema, known)
    if not options.like:
        spellings = zip(schema.texts, (text.spelling for text in features.texts))
        schema = replace(schema, spellings={n: s for n, s in spellings if s != Spelling()})
    elif x.typed:
        rows = np.arange(len(options.like))
        features = restored(
            features, [training_levels(t, rows) for t in options.like.features.texts]
        )
    examples = Examples(features, values, schema, roles, notes, dates=dates)
    if options.like:
        check_split_columns(x, np.flatnonzero(known), options.like)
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
