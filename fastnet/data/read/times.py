"""A column of dates or numbers, as numbers that put its rows in order."""

import numpy as np
import pandas as pd
import pyarrow as pa

from fastnet.data.read.cells import Cells, matching
from fastnet.data.read.notation import WITH_MARK
from fastnet.data.read.numbers import read_numbers
from fastnet.data.read.table import Table

# Every one is tried, with spaces for the separators, and all that fit the whole column count.
DATE_FORMATS = (
    *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%y %m %d", "%d %m %y", "%m %d %y", "%Y %m", "%m %Y"),
    *("%Y %b %d", "%d %b %Y", "%b %d %Y", "%y %b %d", "%d %b %y", "%Y %b", "%b %Y"),
)
DATE_AND_CLOCK = r"^(?P<date>.*?)(?:[ T,]+(?P<clock>\d\d?:\d\d.*))?$"
MONTH_POINT_YEAR = r"^(0[1-9]|1[0-2])\.(19|20)\d\d$"  # a number too, but 01.2024 follows 12.2023
HALF_A_CENTURY = 50 * 365 * 86_400
REMEDY = "Write the dates as 2024-01-31, or give --split-by a column of numbers."


def read_times(table: Table, name: str, rows: np.ndarray) -> np.ndarray:
    """(readings, len(rows)), in seconds for dates. A column such as 01/02/2024 has two readings."""
    column = table.columns[name]
    if isinstance(column, np.ndarray) or _holds_numbers(cells := Cells.of(column)):
        times = np.asarray(read_numbers(table, name, "number"), np.float64)[None, rows]
        is_gap = np.isnan(times[0])
    else:
        present, codes = np.unique(cells.codes[rows], return_inverse=True)
        times = _dates(cells.values.take(present))[:, codes]
        is_gap = cells.counts[cells.codes[rows]] == 0
    if is_gap.any():
        complaint = "is a gap, so --split-by cannot place its row. Fill it in, or delete the row."
        raise table.error(int(rows[is_gap.argmax()]), name, complaint)
    unread = np.isnan(times)
    if unread.any(axis=1).all():
        row = rows[unread[unread.sum(axis=1).argmin()].argmax()]
        complaint = f"is no number, nor a date in a form that all the column shares. {REMEDY}"
        raise table.error(int(row), name, complaint)
    return times[~unread.any(axis=1)]


def require_one_order(table: Table, name: str, rows: np.ndarray, times: np.ndarray) -> None:
    """Which is the day need not be known, as long as it makes no difference to the split."""
    first, *others = (np.unique(reading, return_inverse=True)[1] for reading in times)
    for ranks in others:
        if (differs := ranks != first).any():
            raise table.error(
                int(rows[(differs & (np.ptp(times, axis=0) > 0)).argmax()]),
                name,
                "is ambiguous: no cell of the column shows which part is the day, the month or "
                f"the year, and the rows' order depends on it. {REMEDY}",
            )


def _holds_numbers(cells: Cells) -> bool:
    if matching(cells.values, MONTH_POINT_YEAR)[cells.counts > 0].all():
        return False
    is_number = matching(cells.values, "|".join(WITH_MARK.values()))
    return bool(2 * cells.counts[is_number].sum() > cells.counts.sum())


def _dates(values: pa.Array) -> np.ndarray:
    """(formats that fit some value, values): seconds, and NaN where a format does not fit."""
    text = pd.Series(values.to_pylist(), dtype=object)
    iso = _seconds(text.where(matching(values, r"^\d{4}-")), "ISO8601")
    if not np.isnan(iso).any():
        return iso[None]
    parts = text.str.extract(DATE_AND_CLOCK)
    clocks = _seconds("1970-01-01 " + parts["clock"].fillna("00:00"), "mixed")
    codes, dates = pd.factorize(parts["date"].fillna(""))
    spaced = dates.str.replace(r"[-/., ]+", " ", regex=True)
    spaced = spaced.str.replace(r"([A-Za-z]{3})[A-Za-z]+", r"\1", regex=True)
    readings = [iso]
    for form in DATE_FORMATS:
        days = _seconds(spaced, form)
        if "%y" in form:  # 65 and 75 may be ten years apart, or ninety
            days[days - np.fmin.reduce(days) > HALF_A_CENTURY] = np.nan
        if not np.isnan(days).all():
            readings.append(days[codes] + clocks)
    return np.array(readings)


def _seconds(text: pd.Series | pd.Index, form: str) -> np.ndarray:
    moments = pd.to_datetime(text, format=form, utc=True, errors="coerce")
    since = moments - pd.Timestamp(0, unit="s", tz="UTC")
    return np.array(since / np.timedelta64(1, "s"), np.float64)
