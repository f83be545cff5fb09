"""Standardising a plain array of finite numbers, as the estimators do."""

from typing import NamedTuple

import numpy as np

from fastnet.data.encoding import column_statistics
from fastnet.data.examples import blocks
from fastnet.plumbing.aligned import aligned_zeros


class Scaling(NamedTuple):
    offset: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, weights: np.ndarray | None, constant: float) -> Scaling:
        """constant: the scale of a constant column; inf turns it into 0 for any input."""
        mean, std, _ = column_statistics(values, np.arange(len(values)))
        if weights is not None:  # on standardised values, whose squares cannot overflow
            shares, unit = weights / weights.sum(), np.where(std > 0, std, 1)
            parts = list(blocks(*values.shape))
            shift = sum(shares[rows] @ ((values[rows] - mean) / unit) for rows in parts)
            mean = mean + shift * unit
            variance = sum(shares[rows] @ ((values[rows] - mean) / unit) ** 2 for rows in parts)
            std = std * np.sqrt(variance)
        return cls(mean, np.where(std > 0, std, constant))

    def apply(self, x: np.ndarray) -> np.ndarray:
        offset, scale = (values.astype(x.dtype) for values in self)  # half the work in float32
        scaled, divisor = aligned_zeros(x.shape, x.dtype), np.where(scale > 0, scale, np.inf)
        for rows in blocks(*x.shape):
            np.divide(x[rows] - offset, divisor, out=scaled[rows])
        return scaled
