"""Rows that sum up other rows, and so are no samples."""

from collections.abc import Collection

import numpy as np

from fastnet.data.read.arrays import is_whole
from fastnet.data.read.cells import Cells, matching
from fastnet.data.read.table import Table

TOTALS = "(grand |sub)?totals?|sum|summe|gesamt|totaal|totale|合计|合計|итого"
AVERAGES = "mean|average|avg|median|mittelwert"
TOTAL = rf"(?i)^({TOTALS})( ?/ ?({AVERAGES}))?[\s:]*(\(.*\))?$"
AVERAGE = rf"(?i)^({AVERAGES})[\s:]*$"
EXTREME = r"(?i)^(min|max)(imum)?[\s:.]*$"
_WORD = f"({TOTALS}|{AVERAGES}|ergebnis)"
ANY_LABEL = rf"(?i)^{_WORD}($|\W)|\W{_WORD}\W*$|{EXTREME}"

FOOT_ROWS = 6
FEW_LABELLED = 3
MOST_CHECKED = 20  # labelled rows in a column
MOST_COLUMNS = 200
REMEDY = "so this row sums up others, and is no sample. Delete it, and any row like it."

Numbers = dict[str, np.ndarray]


def refuse_summary_rows(
    table: Table, columns: dict[str, np.ndarray | Cells], targets: Collection[str]
) -> None:
    """columns: those that have been read. A label may stand in a dropped one, too."""
    if len(table) < 3:
        return
    names = [name for name, column in columns.items() if isinstance(column, np.ndarray)]
    numbers = {
        name: np.asarray(columns[name])
        for i, name in enumerate(names)
        if i < MOST_COLUMNS or name in targets
    }
    with np.errstate(over="ignore", invalid="ignore"):
        for name, raw in table.columns.items():
            cells = columns.get(name, raw)
            if not isinstance(cells, np.ndarray):
                cells = cells if isinstance(cells, Cells) else Cells.of(raw)
                _refuse_labelled(table, name, cells, numbers)
        _refuse_unlabelled(table, numbers, targets)


def _refuse_labelled(table: Table, name: str, cells: Cells, numbers: Numbers) -> None:
    """Labels can be honest ("Max", "average"), so most need the row's numbers to bear them out."""
    is_label = matching(cells.values, ANY_LABEL)
    if not is_label.any():
        return
    n_rows, is_labelled = len(table), is_label[cells.codes]
    rows = np.flatnonzero(is_labelled).tolist()
    for row in (r for r in rows if r == 0 or r >= max(2, n_rows - FOOT_ROWS)):
        code = int(cells.codes[row])
        if cells.counts[code] > 1:
            continue
        label = cells.values[code : code + 1]
        # In a short table, a lone "average" can be a rating.
        is_odd = n_rows > 20 or _has_empty_text(table, row)
        is_plain = matching(label, TOTAL)[0] or (is_odd and matching(label, AVERAGE)[0])
        if is_plain and (row == 0 or row >= n_rows - 3):
            raise table.error(row, name, f"stands here alone, {REMEDY}")
        if matching(label, EXTREME)[0] and _holds_extremes(numbers, row, ~is_labelled):
            raise table.error(row, name, f"stands beside each column's extreme, {REMEDY}")

    bounds, checked, found = [-1, *rows, n_rows], rows[:MOST_CHECKED], []
    for before, row, after in zip(bounds, checked, bounds[2:]):
        groups: list[slice | np.ndarray] = [slice(before + 1, row), slice(row + 1, after)]
        if len(rows) <= FEW_LABELLED:
            groups.append(~is_labelled)
        if any(_summarised(numbers, row, group) for group in groups):
            found.append(row)
    if 2 * len(found) > len(checked):
        raise table.error(found[0], name, f"stands beside sums or means of other rows, {REMEDY}")


def _refuse_unlabelled(table: Table, numbers: Numbers, targets: Collection[str]) -> None:
    last = len(table) - 1
    foot = [(row, slice(row)) for row in range(max(3, last + 1 - FOOT_ROWS), last + 1)]
    for row, group in [*foot, (0, slice(1, None))]:
        n_others = row or last
        filled = _filled(numbers, row)
        sums = [name for name in filled if _is_sum(numbers[name], row, group)]
        fewest = 3 if n_others < 5 else 1 if row == last else 2  # fewer could agree by chance
        if 2 * len(sums) > len(filled) and len(sums) >= fewest:
            side = "above" if row else "below"
            raise table.error(row, sums[0], f"is the sum of the cells {side}, {REMEDY}")
        # The centre of a designed experiment has the features' means, but not the target's.
        for name in (name for name in filled if name in targets and n_others >= 5):
            is_summary = name in sums or _is_mean(numbers[name], row, group)
            if is_summary and _summarised(numbers, row, group):
                what = "sum" if name in sums else "mean"
                raise table.error(row, name, f"is the {what} of its column, {REMEDY}")


def _has_empty_text(table: Table, row: int) -> bool:
    texts = (column for column in table.columns.values() if not isinstance(column, np.ndarray))
    return not all((column[row].as_py() or "").strip() for column in texts)


def _filled(numbers: Numbers, row: int) -> list[str]:
    return [name for name, column in numbers.items() if not np.isnan(column[row])]


def _holds_extremes(numbers: Numbers, row: int, others: np.ndarray) -> bool:
    columns = [numbers[name] for name in _filled(numbers, row)]
    return bool(columns and others.any()) and any(
        all(column[row] == extreme.reduce(column[others]) for column in columns)
        for extreme in (np.fmin, np.fmax)
    )


def _summarised(numbers: Numbers, row: int, group: slice | np.ndarray) -> bool:
    """Whether most of the row's numbers are sums or means of the group's. One mean is no proof."""
    columns = [numbers[name] for name in _filled(numbers, row)]
    sums = [_is_sum(column, row, group) for column in columns]
    n = sum(is_sum or _is_mean(column, row, group) for is_sum, column in zip(sums, columns))
    return 2 * n > len(columns) and (n > 1 or any(sums))


def _is_sum(column: np.ndarray, row: int, group: slice | np.ndarray) -> bool:
    parts, value = column[group], float(column[row])
    if len(parts) < 2 or not abs(value) > np.fmax.reduce(abs(parts[:1000].astype(np.float64))):
        return False
    is_exact = value.is_integer() and is_whole(parts[-10:])  # or 1, 2, 4 ... 1024 ends in its sum
    return abs(float(np.nansum(parts)) - value) <= (0 if is_exact else 1e-3 * abs(value))


def _is_mean(column: np.ndarray, row: int, group: slice | np.ndarray) -> bool:
    """To the digits shown. A value that other rows have too, such as 3 out of 5, proves nothing."""
    parts, value = column[group], float(column[row])
    if len(parts) < (10 if value.is_integer() else 2):  # a few whole numbers agree by chance
        return False
    mean = parts.mean()  # far quicker than nanmean
    if np.isnan(mean) and not np.isnan(parts).all():
        mean = np.nanmean(parts)
    decimals = len(np.format_float_positional(value).partition(".")[2])
    rounding = 0.5 * 10.0**-decimals + 1e-12 * abs(value)
    return bool(abs(mean - value) <= rounding and (abs(column - value) <= rounding).sum() == 1)
