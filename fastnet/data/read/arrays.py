"""Whatever a user passes as x or y, as a checked NumPy array."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from fastnet.plumbing.errors import InputError

REAL_KINDS = "biuf"
FEW_CELLS = 2**14


def is_frame(value: Any) -> bool:
    """Whether this is a pandas DataFrame, without the cost of importing pandas."""
    return hasattr(value, "iloc") and hasattr(value, "columns")


def as_array(raw: Any, name: str) -> np.ndarray:
    """An array of real numbers where `raw` holds nothing else; otherwise of text or objects."""
    if hasattr(raw, "toarray"):
        raise InputError(f"{name} is a sparse matrix. Pass {name}.toarray().")
    if np.ma.is_masked(raw):
        raw = np.where(raw.mask, None, raw.data)
    try:
        array = np.asarray(raw)
        if array.dtype.kind == "O":
            unboxed = np.array(array.tolist())
            array = unboxed if unboxed.dtype.kind in REAL_KINDS else array
        elif array.dtype.kind in "US" and not isinstance(raw, np.ndarray):
            array = np.array(raw, dtype=object)  # or the numbers beside the text turn into text
    except ValueError:
        raise InputError(f"The rows of {name} differ in length. Make them alike.") from None
    if array.dtype.kind == "c":
        raise InputError(f"{name} holds complex numbers. Split them into two real columns.")
    if array.dtype.kind == "V":
        raise InputError(f"{name} is an array of records. Pass pandas.DataFrame({name}).")
    if array.ndim == 0:
        raise InputError(
            f"{name} must be an array with a row per sample, not {type(raw).__name__}."
        )
    if array.size == 0:
        raise InputError(f"{name} is empty: its shape is {array.shape}. Pass at least one row.")
    return array.astype(str) if array.dtype.kind in "SMm" else array


def as_columns(raw: Any, name: str) -> np.ndarray:
    """`raw` as (rows, columns): a vector is one column, and an image is flattened."""
    array = as_array(raw, name)
    return array.reshape(len(array), -1)


def is_whole(values: np.ndarray) -> bool:
    return values.dtype.kind != "f" or bool(
        ((values == values.round()) & (abs(values) < 2e18)).all()
    )


def is_finite(array: np.ndarray) -> bool:
    if array.size < FEW_CELLS:
        return np.count_nonzero(np.isfinite(array)) == array.size
    return bool(-np.inf < array.min() <= array.max() < np.inf)  # which needs no second array


def require_finite(array: np.ndarray, name: str, *, allow_gaps: bool = False) -> None:
    if array.dtype.kind != "f" or is_finite(array):
        return
    bad = np.isinf(array) if allow_gaps else ~np.isfinite(array)
    if bad.any():
        row, column = np.unravel_index(bad.argmax(), bad.shape)
        raise InputError(
            f"{name}[{row}, {column}] is {array[row, column]}, and a network needs finite numbers. "
            "Replace the value or leave the row out."
        )


def narrowed(array: np.ndarray, dtype: DTypeLike, name: str) -> np.ndarray:
    """`array` as C-contiguous `dtype`, copied only if need be."""
    if array.dtype == dtype:
        return np.ascontiguousarray(array)
    try:
        with np.errstate(over="raise"):
            return np.ascontiguousarray(array, dtype=dtype)
    except FloatingPointError:
        raise InputError(
            f"A value of {np.abs(array).max():.3g} in {name} is too large for {np.dtype(dtype)}. "
            "Rescale the data, or set dtype to float64."
        ) from None
