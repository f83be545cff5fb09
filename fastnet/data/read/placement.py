"""Where the table is among the first rows of a file: under which titles, with which header."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from fastnet.data.read.notation import is_number, is_word
from fastnet.data.read.spelling import key

MOST_TITLE_ROWS = 200
BODY_ROWS = 50

Row = list[str]


class Placement(NamedTuple):
    header: Row | None
    start: int  # of the data, counted in rows that are not blank
    width: int


class Trained(NamedTuple):
    """The keys that a network knows. They settle what a few new rows of text leave in doubt."""

    columns: set[str]
    categories: set[str]

    def is_a_whole_cell(self, line: str) -> bool:
        known = self.columns | self.categories
        return len(self.columns) == 1 and key(line.strip().strip('"')) in known

    def is_data(self, row: Row) -> bool:
        keys = [key(cell) for cell in row if cell]
        is_familiar = 2 * sum(cell in self.categories for cell in keys) >= len(keys)
        return is_familiar and not self.columns.issubset(keys)


def body_of(rows: list[Row]) -> list[Row]:
    """Some rows that are surely data, whatever stands above them."""
    return rows[len(rows) // 2 :][:BODY_ROWS]


def usual_width(rows: list[Row]) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0]


def find_placement(
    rows: list[Row], wanted: Sequence[str], separator: str | None, trained: Trained | None
) -> Placement:
    """rows: cells without padding, and no blank rows. wanted: names that the user gave."""
    body = _Body(rows, separator)
    top = rows[:MOST_TITLE_ROWS]
    first_data = next((i for i, row in enumerate(top) if body.is_data(row)), len(top) - 1)
    candidates = range(first_data + 1)
    names = {key(name) for name in wanted if not _is_position(name, body.width)}
    headers = [i for i in candidates if _has_name(rows, i, names) or body.is_header(rows, i)]
    if trained and not body.numeric and trained.is_data(rows[0]):
        headers = []
    if not headers:
        start = next(i for i in candidates if i == first_data or not body.is_title(rows[i]))
        data = [row for row in rows[start:] if len(row) == body.width]
        return Placement(None, start, max(map(_reach, data or body.rows)))

    # The fullest row is the header: group names above it and units below it have gaps.
    at = max(headers, key=lambda i: (_filled(rows[i]) + 2 * _has_name(rows, i, names), -i))
    header, reach = rows[at], max(map(_reach, rows[at + 1 :]), default=0)
    if header[0] == "#" and len(header) == body.width + 1:  # as numpy.savetxt writes it
        header = header[1:]
    elif len(header) == reach - 1 == body.width - 1 and body.has_row_names:
        header = ["", *header]
    return Placement(header, at + 1, min(len(header), max(_reach(header), reach)))


class _Body:
    """What the rows of data look like."""

    def __init__(self, rows: list[Row], separator: str | None) -> None:
        sample = body_of(rows)
        self.width = usual_width(sample)
        self.rows = [row for row in sample if len(row) == self.width]
        self.reach = max(map(_reach, self.rows))
        # R gives row names no header. Among commas, an extra cell is as likely half of "1,5".
        names = {row[0] for row in self.rows if row[0].isdigit() or is_word(row[0])}
        self.has_row_names = separator != "," and len(names) == len(self.rows)
        self.filled = sorted(map(_filled, self.rows))[len(self.rows) // 2]
        self.numeric = [
            i
            for i, cells in enumerate(zip(*self.rows))
            if sum(map(is_number, cells)) > sum(map(is_word, cells))
        ]

    def _numeric_cells(self, row: Row) -> Row:
        return [row[i] for i in self.numeric if i < len(row)]

    def _is_wide(self, row: Row) -> bool:
        fits = abs(len(row) - self.width) <= 1 or _reach(row) == self.reach
        return fits and 2 * _filled(row) > self.filled

    def is_data(self, row: Row) -> bool:
        cells = self._numeric_cells(row)
        return self._is_wide(row) and sum(map(is_number, cells)) > sum(map(is_word, cells))

    def is_title(self, row: Row) -> bool:
        if len(row) != self.width:
            return any(map(is_word, row)) and 2 * sum(map(is_number, row)) < self.width
        return (
            not self._is_wide(row)
            and is_word(next(filter(None, row)))
            and (_filled(row) == 1 or any(map(is_word, self._numeric_cells(row))))
        )

    def is_header(self, rows: list[Row], at: int) -> bool:
        row = rows[at]
        if not self._is_wide(row) or (len(row) < self.reach and not self.has_row_names):
            return False
        if not self.numeric:  # among text, names are the cells that do not come again
            is_first = not any(map(self._is_wide, rows[:at]))
            return is_first and 2 * sum(_recurs(rows, at, i) for i in range(len(row))) < len(row)
        cells = self._numeric_cells(row)
        n_words = sum(map(is_word, cells))
        has_words = n_words > 0 and n_words >= sum(map(is_number, cells))
        return has_words or self._counts_up(cells) or (at == 0 and self._names_a_scale(rows))

    def _names_a_scale(self, rows: list[Row]) -> bool:
        """As in 400,410,label: whole numbers rising over fractions, and a word that is no class."""
        row, cells = rows[0], self._numeric_cells(rows[0])
        if len(row) != self.width or len(cells) < 2 or not all(map(str.isdecimal, cells)):
            return False
        columns = list(zip(*self.rows))
        texts = [i for i, cell in enumerate(row) if i not in self.numeric and is_word(cell)]
        return (
            all(float(a) < float(b) for a, b in pairwise(cells))
            and any(2 * sum(map(str.isdecimal, columns[i])) < len(self.rows) for i in self.numeric)
            and any(2 * len(set(columns[i])) <= len(self.rows) for i in texts)
            and not any(_recurs(rows, 0, i) for i in texts)
        )

    def _counts_up(self, cells: Row) -> bool:
        """Whether this is 0, 1, 2, ...: the header that pandas gives to unnamed columns."""
        cells = [cell for cell in cells if cell and not is_word(cell)]
        if len(cells) < 3 or cells != [str(i) for i in range(len(cells))]:
            return False
        others = [cell for row in self.rows for cell in self._numeric_cells(row)]
        return len(cells) >= 8 or 2 * sum(map(str.isdigit, others)) < len(others)


def _filled(row: Row) -> int:
    return len(row) - row.count("")


def _reach(row: Row) -> int:
    """The length of a row without the empty cells at its end."""
    return next((i + 1 for i in reversed(range(len(row))) if row[i]), 0)


def _is_position(name: str, width: int) -> bool:
    digits = name.removeprefix("-")
    return digits.isdecimal() and int(digits) <= width


def _recurs(rows: list[Row], at: int, column: int) -> bool:
    return any(row[column : column + 1] == [rows[at][column]] for row in rows[at + 1 :])


def _has_name(rows: list[Row], at: int, names: set[str]) -> bool:
    row = rows[at]
    return _filled(row) > 1 and any(
        key(cell) in names and not _recurs(rows, at, i) for i, cell in enumerate(row)
    )
