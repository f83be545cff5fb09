"""Numbered rows of text cells, from a text file or a sheet -> a Table."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa

from fastnet.data.read.limits import check_shape
from fastnet.data.read.notation import proven_marks
from fastnet.data.read.placement import Placement, Row, Trained, find_placement
from fastnet.data.read.table import Table, column_names
from fastnet.plumbing.errors import InputError
from fastnet.plumbing.wording import counted, quoted

BLOCK_CELLS = 2**16

Record = tuple[int, Row]  # a row that is not blank, with the number of its line


def outline(
    source: str,
    sample: list[Record],
    wanted: Sequence[str],
    separator: str | None,
    trained: Trained | None,
) -> tuple[Table, Placement]:
    """What the first rows tell: a table that has its names but no cells yet, and where they are."""
    if not sample:
        raise InputError(f"{source} is empty. Export the data again.")
    rows = [[cell.strip() for cell in row] for _, row in sample]
    check_shape(source, 1, max(map(len, rows)))
    placement = find_placement(rows, wanted, separator, trained)
    if placement.start == len(rows):
        raise InputError(f"{source} has a header but no rows of data. Export the data again.")
    names = column_names(
        placement.header[: placement.width] if placement.header else range(placement.width)
    )
    marks = proven_marks(cell for row in rows[placement.start :] for cell in row)
    table = Table(
        source,
        dict.fromkeys(names),
        bool(placement.header),
        str,
        False,
        separator,
        decimal_marks=marks,
    )
    if titles := placement.start - bool(placement.header):
        first = quoted(" ".join(filter(None, rows[0])), 40)
        table.notes.append(f"Skipped {counted(titles, 'line')} above the table, from {first}")
    return table, placement


def fill(table: Table, records: Iterable[Record], unit: str) -> Table:
    """Put the rows of data in the table, a block at a time, as Python's strings are large."""
    width = len(table.columns)
    lines = array("q")
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    cells = _rows_of_width(table, records, unit, lines)
    while block := list(islice(cells, max(1000, BLOCK_CELLS // width))):
        check_shape(table.source, len(lines), width)
        for chunk, column in zip(chunks, zip(*block)):
            chunk.append(pa.array(column, pa.string()))
    table.columns = dict(zip(table.columns, (pa.chunked_array(c, pa.string()) for c in chunks)))
    numbers = np.array(lines)
    table.place = lambda row: f"{unit} {numbers[row]}"
    return table


def _rows_of_width(
    table: Table, records: Iterable[Record], unit: str, lines: array[int]
) -> Iterator[Row]:
    width = len(table.columns)
    for line, row in records:
        if len(row) != width and (len(row) < width or "".join(row[width:]).strip()):
            if row[0].startswith("# "):
                continue
            text = quoted((table.separator or ",").join(row))
            raise InputError(
                f"{table.source}, {unit} {line}: {text} has {counted(len(row), 'cell')}, but the "
                f"{'header' if table.named else 'table'} has {width:,}. Delete it if it is a note; "
                "else fill in what it lacks, or put quotes around cells that hold the separator."
            )
        lines.append(line)
        yield row
