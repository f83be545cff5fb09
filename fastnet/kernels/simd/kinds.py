"""Numba's types for kernels' annotations, since a callback is compiled before its first call."""

import inspect
from collections.abc import Callable
from typing import get_args

import numba
import numpy as np
from numba.core import types

from fastnet.kernels.simd.types import IntPointer, Pointer, SumPointer, Vector, WordPointer
from fastnet.kernels.simd.vectors import Kind, PointerKind, RecordsKind


def kind_of(annotation: object, dtype: np.dtype) -> Kind:
    """dtype: of the network, which a `Pointer` points to."""
    pointer = PointerKind(numba.from_dtype(dtype))
    plain: dict[object, Kind] = {
        **{None: types.void, bool: types.boolean, int: types.intp, float: types.float64},
        **{Pointer: pointer, Vector: pointer.vector, IntPointer: PointerKind(types.int32)},
        **{WordPointer: PointerKind(types.int64), SumPointer: PointerKind(types.float64)},
    }
    if annotation in plain:
        return plain[annotation]
    if rows := get_args(annotation):  # Records[...]
        return RecordsKind(kind_of(rows[0], dtype))
    if (record := getattr(annotation, "dtype", None)) is not None:
        return numba.from_dtype(record)
    fields = [kind_of(field, dtype) for field in annotation.__annotations__.values()]
    return types.BaseTuple.from_types(fields, annotation)


def kinds_of(function: Callable[..., object], dtype: np.dtype) -> list[Kind]:
    """Of its result, and then of its arguments."""
    signature = inspect.signature(function)
    arguments = (argument.annotation for argument in signature.parameters.values())
    return [kind_of(annotation, dtype) for annotation in (signature.return_annotation, *arguments)]
