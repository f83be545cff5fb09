"""A condition on the runs table, such as `steps == 500 and init in [he_normal, normal]`.

It is parsed and walked, never evaluated: DataFrame.query would let it call any method.
"""

import ast
import operator
from contextlib import suppress
from difflib import get_close_matches
from functools import reduce
from typing import Any

import pandas as pd

from fastnet.analysis.axes import matching, values_of
from fastnet.kernels.records import COMPLETED, PRUNED, STATUSES
from fastnet.plumbing.errors import InputError, unknown
from fastnet.plumbing.wording import joined, quoted, spell
from fastnet.settings.table import SETTINGS, SWEPT

ORDERS = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}
JOINS = {
    **dict.fromkeys((ast.And, ast.BitAnd), operator.and_),
    **dict.fromkeys((ast.Or, ast.BitOr), operator.or_),
}
MOST_LISTED = 50
WORDS = {"true": True, "false": False, "null": None}
HINT = """Compare columns with values, as in "depth <= 8 and activation in ['relu', 'tanh']"."""


def rows_where(runs: pd.DataFrame, condition: str, every: pd.DataFrame) -> pd.Series:
    """Which of the runs meet the condition. At least one does. They are some of `every` run."""
    try:
        tree = ast.parse(str(condition).strip(), mode="eval").body
        rows = _rows(tree, every).set_axis(every["run_id"])[runs["run_id"]].set_axis(runs.index)
    except InputError:
        raise
    except SyntaxError, TypeError, ValueError, OverflowError, RecursionError, MemoryError:
        raise InputError(f"Cannot read the condition {quoted(condition)}. {HINT}") from None
    if not rows.any():
        names = dict.fromkeys(n.id for n in ast.walk(tree) if isinstance(n, ast.Name))
        found = (f"{n}: {joined(map(spell, values_of(runs, n)))}" for n in names if n in runs)
        raise InputError(f"No run has {quoted(condition)}. Choose from {'; '.join(found)}.")
    return rows


def _rows(node: ast.expr, runs: pd.DataFrame) -> pd.Series:
    match node:
        case ast.BoolOp(op, parts):
            return reduce(JOINS[type(op)], (_rows(part, runs) for part in parts))
        case ast.BinOp(left, ast.BitAnd() | ast.BitOr() as op, right):
            return JOINS[type(op)](_rows(left, runs), _rows(right, runs))
        case ast.UnaryOp(ast.Not() | ast.Invert(), part):
            return ~_rows(part, runs)
        case ast.Name():
            return _compared(node, ast.Eq(), ast.Constant(True), runs)
        case ast.Compare(left, ops, rights):
            links = zip([left, *rights], ops, rights)
            return reduce(operator.and_, (_compared(*link, runs) for link in links))
    raise ValueError


def _compared(left: ast.expr, op: ast.cmpop, right: ast.expr, runs: pd.DataFrame) -> pd.Series:
    names = [side.id for side in (left, right) if isinstance(side, ast.Name)]
    columns = [name for name in names if name in runs]
    if not columns:
        raise unknown("column", names[0], runs.columns) if names else ValueError
    column = runs[columns[0]]
    flipped = not (isinstance(left, ast.Name) and left.id == column.name)
    other = left if flipped else right
    is_text = not pd.api.types.is_numeric_dtype(column)
    if type(op) in ORDERS:
        if column.name == "batch_size":
            column = column.replace("full", "inf").astype(float)
        limit = runs[columns[1]] if len(columns) == 2 else _value(other, as_text=False)
        return ORDERS[type(op)](*((limit, column) if flipped else (column, limit)))
    if len(columns) == 2 and not is_text:
        equal = column == runs[columns[1]]
    else:
        items = other.elts if isinstance(other, ast.List | ast.Tuple | ast.Set) else [other]
        values = [_text(item, column) if is_text else _value(item, False) for item in items]
        equal = matching(runs, columns[0], values)
        if column.dtype.kind == "f" and not equal.any():  # a value as a figure rounds it
            typed = {_value(item, is_text) for item in items}
            equal = column.isin([v for v in column.dropna().unique() if float(spell(v)) in typed])
    return ~equal if isinstance(op, ast.NotEq | ast.NotIn | ast.IsNot) else equal


def _text(node: ast.expr, column: pd.Series) -> str | None:
    """A value as the column spells it. A misspelling is refused, as `!=` would keep every run."""
    text, name = _value(node, as_text=True), str(column.name)
    if text is None or (column == text).any():
        return text
    if text == "none" and column.hasnans:
        return None
    known = column.dropna().unique().tolist()
    if name == "status":
        known = [*STATUSES[COMPLETED:], PRUNED]
    elif name in SWEPT or name == "task":
        with suppress(InputError):
            return SETTINGS[name].spelt(SETTINGS[name].parse(text))
    # Where users choose the names, one in quotes is taken as meant, unless it is nearly another.
    is_open = name in ("activation", "init") or name not in (*SWEPT, "task", "status")
    is_meant = is_open and not isinstance(node, ast.Name) and not get_close_matches(text, known)
    if not (is_meant or text in known):
        raise unknown(name, text, known[:MOST_LISTED])
    return text


def _value(node: ast.expr, as_text: bool) -> Any:
    """A literal. A bare word is text, since a shell takes away one pair of quotes."""
    value = WORDS.get(node.id, node.id) if isinstance(node, ast.Name) else ast.literal_eval(node)
    if as_text:
        return None if value is None else str(value)
    if value == "none":
        return None
    if isinstance(value, str):
        return float(value)
    return value
