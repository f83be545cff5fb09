"""Rows that remember that they were prepared, so that nothing prepares them twice."""

from typing import Any

import numpy as np


class PreparedRows(np.ndarray):
    """Its slices, copies and stacks remember too. What is computed from it is a plain array."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(np.ndarray)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        result = super().__array_function__(function, types, args, kwargs)
        return result.view(PreparedRows) if function in (np.concatenate, np.vstack) else result


def are_prepared(rows: Any) -> bool:
    return isinstance(rows[0] if isinstance(rows, list) and rows else rows, PreparedRows)
