"""A DataFrame, a Series or an array of mixed cells -> a Table."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fastnet.data.read.limits import check_shape
from fastnet.data.read.table import Column, Table, column_names
from fastnet.plumbing.errors import InputError

NUMBER_KINDS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")


def table_in_memory(raw: Any, source: str) -> Table:
    frame = pd.DataFrame(raw)
    if frame.empty:
        raise InputError(f"{source} is empty: its shape is {frame.shape}. Pass at least one row.")
    check_shape(source, *frame.shape)
    series = dict(zip(column_names(list(frame.columns)), (column for _, column in frame.items())))
    if complex_columns := [name for name, column in series.items() if column.dtype.kind == "c"]:
        raise InputError(
            f"Column {complex_columns[0]!r} of {source} holds complex numbers. "
            "Split it into two real columns."
        )
    return Table(
        source,
        {name: _column(column) for name, column in series.items()},
        named=list(series) != [str(i) for i in range(len(series))],
        place=lambda row: f"row {row} (from 0)",
        typed=True,
        categorical=frozenset(
            name for name, column in series.items() if column.dtype == "category"
        ),
        originals=series,
    )


def _column(series: pd.Series) -> Column:
    if series.dtype == np.float64 or series.dtype == np.int64:
        return series.to_numpy()
    if series.dtype == "category":
        series = series.astype(object)
    kind = pd.api.types.infer_dtype(series)
    if kind == "boolean" and not series.hasnans:
        return series.to_numpy(bool)
    if kind in NUMBER_KINDS:
        return series.where(series.notna(), None).to_numpy(np.float64, na_value=np.nan)
    if kind != "string":
        series = series.astype(object).map(str, na_action="ignore").astype(object)
    text = pa.array(series, pa.large_string(), from_pandas=True)
    return text if isinstance(text, pa.ChunkedArray) else pa.chunked_array([text])
