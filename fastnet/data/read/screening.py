"""Columns that hold nothing to learn from."""

import re

import numpy as np

from fastnet.data.read.arrays import is_whole
from fastnet.data.read.cells import Cells, matching
from fastnet.data.read.table import UNNAMED

FEWEST_ROWS = 5  # in fewer, any column may look like anything
FEWEST_COUNTED_ROWS = 10
FEW_LABELS = 10
# A "number" alone is not enough: an atomic number or a Reynolds number is a measurement.
NUMBERED = (
    "account|case|code|customer|employee|invoice|order|patient|record|row|sample|serial|ticket"
)
IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(u?id($|[\W_])|(key|no\.|#)$)|^(index|idx|row|no)$|(^|[\W_]|en)nr\.?$|nummer$"
    rf"|(^|[\W_])({NUMBERED})[\W_]?(number|num|no)$)|[a-z]I[dD]$"
)
RUNNING_TOTAL_NAME = re.compile(r"(?i:(^|[\W_])to[\W_]date)|[a-z]ToDate")
DATE_NAME = re.compile(r"(?i:(^|[\W_])(date|datum|fecha)($|[\W_]))|[a-z]Date$")
SERIAL_DATES = (10_000, 60_000)  # 1927 to 2064, as a spreadsheet counts days
MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = (
    r"(?i)^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d)?\d\d"
    rf"|\d\d?[- ]{MONTH}[- ]\d\d(\d\d)?|{MONTH} \d\d?,? \d{{4}})($|[ T,])"
)


def reason_to_leave_out(name: str, column: np.ndarray | Cells, is_first: bool) -> str | None:
    if isinstance(column, Cells):
        n_rows, n_filled = len(column.codes), int(column.counts.sum())
    else:
        n_rows, n_filled = len(column), int((~np.isnan(column)).sum())
    if not n_filled:
        return "empty"
    if name.startswith(UNNAMED) and 2 * n_filled < n_rows:
        return "no name, and mostly empty"
    if name.startswith(f"{UNNAMED}0") and is_first and _may_be_index(column, n_filled):
        return "a saved row index"
    if isinstance(column, Cells):
        return _reason_for_text(column, n_filled)
    if (
        DATE_NAME.search(name)
        and not RUNNING_TOTAL_NAME.search(name)
        and SERIAL_DATES[0] < np.nanmin(column) <= np.nanmax(column) < SERIAL_DATES[1]
    ):
        return "dates"
    if n_rows >= FEWEST_COUNTED_ROWS and _counts_rows(column):
        return "row numbers"
    if IDENTIFIER_NAME.search(name) and n_rows >= FEWEST_ROWS:
        values = column[~np.isnan(column)]
        if is_whole(values) and len(np.unique(values)) > 0.9 * n_filled:
            return "identifiers"
    return None


def _may_be_index(column: np.ndarray | Cells, n_filled: int) -> bool:
    """Not so measurements, or a few labels that repeat. Joined tables do repeat 0, 1, 2, ..."""
    if isinstance(column, Cells):
        n_distinct = int(np.count_nonzero(column.counts))
    else:
        values = column[~np.isnan(column)].astype(np.float64, copy=False)
        if not is_whole(values):
            return False
        if 2 * np.count_nonzero(np.diff(values) == 1) > n_filled:
            return True
        n_distinct = len(np.unique(values))
    return bool(n_distinct > min(FEW_LABELS, n_filled / 2))


def _counts_rows(numbers: np.ndarray) -> bool:
    first = float(numbers[0])
    ends_right = first in (0, 1) and numbers[-1] == first + len(numbers) - 1
    return bool(ends_right and (np.diff(numbers) == 1).all())


def _reason_for_text(cells: Cells, n_filled: int) -> str | None:
    if cells.counts[matching(cells.values, DATE)].sum() >= 0.9 * n_filled:
        return "dates"
    n_distinct = np.count_nonzero(cells.counts)
    if n_distinct == 1 and n_filled == len(cells.codes) > 1:
        return "the same text in every row"
    if n_distinct == n_filled >= FEWEST_ROWS or n_distinct > max(10, n_filled / 2):
        return f"identifiers or free text, {n_distinct:,} distinct in {n_filled:,}"
    return None
