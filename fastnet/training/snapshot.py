"""One run, in plain arrays and numbers that mean the same on every processor."""

from typing import Any, NamedTuple

import numpy as np


class Snapshot(NamedTuple):
    arrays: dict[str, np.ndarray]  # weights_1, first_weights_1, state0_weights_1, ..., log_curves
    counters: dict[str, float]
    seconds: float = 0.0  # that a sweep has spent on it
    preparation: dict[str, Any] | None = None  # of its data, where it is kept to predict with

    @property
    def n_bytes(self) -> int:
        return sum(array.nbytes for array in self.arrays.values())
