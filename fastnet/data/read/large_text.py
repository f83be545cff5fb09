"""The quick way through a large text file: Arrow's parser, told what the first rows showed.

It is only a short cut. Wherever Arrow could read a cell or a row otherwise than the careful reader
in text_file.py, it gives up, and that reader takes the whole file.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from fastnet.data.read.cells import flags, matching
from fastnet.data.read.decoding import UTF_8
from fastnet.data.read.limits import check_shape
from fastnet.data.read.notation import MISSING, point_may_group
from fastnet.data.read.records import Record
from fastnet.data.read.streams import BLOCK_BYTES, open_unpacked
from fastnet.data.read.table import Column, Table

GAPS = [padding + gap for gap in (*MISSING, "NAN", "-nan") for padding in ("", " ")]
NO_MARK = "\n"  # as the decimal mark, it lets only whole numbers through


def read_regular_columns(
    path: Path,
    encoding: str,
    table: Table,
    sample: list[Record],
    verbatim: Sequence[str],
    ends_blank: Callable[[int], bool],
) -> dict[str, Column] | None:
    """The table's columns, or None if a row is out of the ordinary and needs the careful reader.

    ends_blank(n): whether the file's last n rows are empty. To Arrow, a row of NAs looks the same.
    """
    first_line, first_row = sample[0]
    if len(first_row) < len(table.columns):
        return None
    mark = _decimal_mark(table)
    types = [_type(mark, cells) for cells in zip(*(row for _, row in sample))]
    types = types[: len(table.columns)] + [pa.null()] * (len(first_row) - len(table.columns))
    for name in filter(None, map(table.lookup, verbatim)):
        types[list(table.columns).index(name)] = pa.string()
    names = [str(i) for i in range(len(types))]
    # Numbers leave Arrow batch by batch, since its allocator keeps whatever it has once held.
    stores: list[Any] = [[] if kind == pa.string() else bytearray() for kind in types]
    n_rows = n_blank = 0
    try:
        with open_unpacked(path) as stream:
            for batch in csv.open_csv(
                stream,
                csv.ReadOptions(
                    use_threads=False,  # threads read ahead, and so hold much of the file
                    block_size=max(BLOCK_BYTES, min(2000 * len(names), 16 * BLOCK_BYTES)),
                    skip_rows=first_line - 1,
                    column_names=names,
                    encoding="utf8" if encoding == UTF_8 else encoding,
                ),
                csv.ParseOptions(delimiter=table.separator),
                csv.ConvertOptions(
                    column_types=dict(zip(names, types)),
                    null_values=GAPS,
                    decimal_point=mark,
                ),
            ):
                n_rows += len(batch)
                check_shape(path, n_rows, len(names))
                blank = _blank_rows(batch)
                n_filled = 0 if n_blank else len(batch) - int(blank.sum())
                if not blank[n_filled:].all() or any(map(_is_misquoted, batch.columns)):
                    return None
                n_blank += len(batch) - n_filled  # spreadsheets leave blank rows at the end
                for store, column in zip(stores, batch[:n_filled].columns[: len(table.columns)]):
                    if isinstance(store, list):
                        store.append(column)
                        continue
                    numbers = np.asarray(column, np.float64)
                    if np.count_nonzero(np.isnan(numbers)) > column.null_count:
                        return None  # a spelling of NaN that only Arrow knows
                    store += numbers.data
    except pa.ArrowInvalid:
        return None
    if n_blank and not ends_blank(n_blank):
        return None
    return {
        name: pa.chunked_array(store) if isinstance(store, list) else np.frombuffer(store)
        for name, store in zip(table.columns, stores)
    }


def _decimal_mark(table: Table) -> str:
    if table.decimal_marks == {","}:
        return ","
    return NO_MARK if point_may_group(table.separator, table.decimal_marks) else "."


def _type(mark: str, cells: tuple[str, ...]) -> pa.DataType:
    """Text, unless whatever Arrow goes on to accept as a number has one reading only."""
    filled = [cell.strip() for cell in cells if cell.strip() not in MISSING]
    if not filled or (mark != "." and any("." in cell for cell in filled)):
        return pa.string()
    try:
        pa.array([cell.replace(mark, ".") for cell in filled], pa.string()).cast(pa.float64())
    except pa.ArrowInvalid:
        return pa.string()
    return pa.float64()


def _blank_rows(batch: pa.RecordBatch) -> np.ndarray:
    blank = np.ones(len(batch), bool)
    for column in batch.columns:
        if blank.any():
            is_text = column.type == pa.string()
            blank &= flags(
                pc.equal(pc.ascii_trim_whitespace(column), "") if is_text else column.is_null()
            )
    return blank


def _is_misquoted(column: pa.Array) -> bool:
    """Whether a cell has a quote after padding, or a line end, as one does after an open quote."""
    if column.type != pa.string():
        return False
    text = bytes(column.buffers()[2] or b"")  # all its cells' bytes, end to end
    return (
        b"\n" in text or b"\r" in text or (b' "' in text and bool(matching(column, '^ +"').any()))
    )
