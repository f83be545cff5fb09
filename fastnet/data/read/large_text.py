"""The quick way through a large text file: Arrow's parser, told what the first rows showed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from fastnet.data.read.cells import flags
from fastnet.data.read.decoding import UTF_8
from fastnet.data.read.limits import check_shape
from fastnet.data.read.notation import MISSING, point_may_group
from fastnet.data.read.records import Record
from fastnet.data.read.streams import BLOCK_BYTES, open_unpacked
from fastnet.data.read.table import Column, Table


def read_regular_columns(
    path: Path, encoding: str, table: Table, sample: list[Record], verbatim: Sequence[str]
) -> dict[str, Column] | None:
    """The table's columns, or None if a row is out of the ordinary and needs the careful reader."""
    first_line, first_row = sample[0]
    if len(first_row) < len(table.columns):
        return None
    mark = "," if table.decimal_marks == {","} else "."
    types = [_type(table, mark, cells) for cells in zip(*(row for _, row in sample))]
    types = types[: len(table.columns)] + [pa.null()] * (len(first_row) - len(table.columns))
    for name in filter(None, map(table.lookup, verbatim)):
        types[list(table.columns).index(name)] = pa.string()
    names = [str(i) for i in range(len(types))]
    # Numbers leave Arrow batch by batch, since its allocator keeps whatever it has once held.
    stores: list[Any] = [[] if kind == pa.string() else bytearray() for kind in types]
    n_rows, has_ended = 0, False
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
                    null_values=[*MISSING, *(f" {gap}" for gap in MISSING)],
                    decimal_point=mark,
                ),
            ):
                n_rows += len(batch)
                check_shape(path, n_rows, len(names))
                blank = _blank_rows(batch)
                n_filled = 0 if has_ended else len(batch) - int(blank.sum())
                if not blank[n_filled:].all() or _spans_lines(batch):
                    return None
                has_ended |= n_filled < len(batch)  # spreadsheets leave blank rows at the end
                for store, column in zip(stores, batch[:n_filled].columns[: len(table.columns)]):
                    if isinstance(store, list):
                        store.append(column)
                    else:
                        store += np.asarray(column, np.float64).data
    except pa.ArrowInvalid:
        return None
    return {
        name: pa.chunked_array(store) if isinstance(store, list) else np.frombuffer(store)
        for name, store in zip(table.columns, stores)
    }


def _type(table: Table, mark: str, cells: tuple[str, ...]) -> pa.DataType:
    """Text, unless whatever Arrow goes on to accept as a number has one reading only."""
    filled = [cell.strip() for cell in cells if cell.strip() not in MISSING]
    if mark == "," and any("." in cell for cell in filled):
        return pa.string()
    try:
        pa.array([cell.replace(mark, ".") for cell in filled], pa.string()).cast(pa.float64())
    except pa.ArrowInvalid:
        return pa.string()
    if not filled:
        return pa.string()
    if mark == "," or not point_may_group(table.separator, table.decimal_marks):
        return pa.float64()
    return pa.int64() if all(cell.lstrip("-").isdigit() for cell in filled) else pa.string()


def _blank_rows(batch: pa.RecordBatch) -> np.ndarray:
    blank = np.ones(len(batch), bool)
    for column in batch.columns:
        if blank.any():
            is_text = column.type == pa.string()
            blank &= flags(
                pc.equal(pc.ascii_trim_whitespace(column), "") if is_text else column.is_null()
            )
    return blank


def _spans_lines(batch: pa.RecordBatch) -> bool:
    """Whether a cell holds a line end, as one does after a quote that is left open."""
    # A text column's third buffer is all its cells' bytes, end to end.
    texts = (bytes(c.buffers()[2] or b"") for c in batch.columns if c.type == pa.string())
    return any(b"\n" in text or b"\r" in text for text in texts)
