"""Rows that remember that they were prepared, so that nothing prepares them twice."""

from typing import Any

import numpy as np


class PreparedRows(np.ndarray):
    """Its slices and copies remember too. What is computed from it is a plain array."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(np.ndarray)
