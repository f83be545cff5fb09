"""Parsed features -> a network's inputs, by rules fitted on the training rows alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fastnet.data.checks import distinct_words, finite_numbers, require
from fastnet.data.examples import Features, Schema, blocks, extremes
from fastnet.data.far_out import Fence
from fastnet.data.read.arrays import narrowed
from fastnet.data.read.categories import Categories
from fastnet.plumbing.aligned import aligned_zeros
from fastnet.plumbing.errors import InputError

MISSING_LEVEL = ""
FAR_REACHES = 2
TINY = 8  # times below the least training value


class Reach(NamedTuple):
    """By column, where the training values lie. In powers of two, which give no cell away."""

    below: np.ndarray  # the farthest from the mean; 0 in a constant column
    above: np.ndarray
    least: np.ndarray  # 0 unless all are positive


def _power_of_two(values: np.ndarray, rounded: np.ufunc) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.nan_to_num(2 ** rounded(np.log2(values)), posinf=0)


def _take(
    numbers: np.ndarray, rows: np.ndarray, fences: Sequence[Fence], dtype: DTypeLike = np.float64
) -> np.ndarray:
    """A copy of these rows, with their far-out cells replaced."""
    block = numbers.take(rows, axis=0).astype(dtype, copy=False)
    for fence in fences:
        block[:, fence.column] = fence.mended(block[:, fence.column])
    return block


def column_statistics(
    numbers: np.ndarray, rows: np.ndarray, fences: Sequence[Fence] = ()
) -> tuple[np.ndarray, np.ndarray, Reach]:
    """Each column's mean, standard deviation and reach over `rows`, with gaps at the mean.

    A constant column's deviation is exactly 0. Columns are taken relative to their largest value,
    so that squares of 1e-200 and 1e200 survive.
    """
    width = numbers.shape[1]
    low, high = np.full(width, np.nan), np.full(width, np.nan)
    total, count, squares = np.zeros((3, width))
    narrowest = np.float32 if numbers.dtype == np.float32 and not fences else np.float64
    with np.errstate(over="ignore", invalid="ignore"):
        for part in blocks(len(rows), width):
            block = _take(numbers, rows[part], fences, narrowest)
            least, greatest = extremes(block)
            block = block.astype(np.float64, copy=False)
            low, high = np.fmin(low, least), np.fmax(high, greatest)
            sums = block.sum(axis=0)
            if np.isnan(sums).any():
                block[gaps := np.isnan(block)] = 0
                sums = block.sum(axis=0)
                count -= gaps.sum(axis=0)
            total += sums
            count += len(block)
        varies, has_gaps = low < high, (count < len(rows)).any()
        mean = np.where(varies, total / np.maximum(count, 1), np.nan_to_num(low))
        unit = np.where(varies, np.maximum(-low, high), 1)
        for part in blocks(len(rows), width):
            block = _take(numbers, rows[part], fences)
            block -= mean
            block /= unit
            if has_gaps:
                block[np.isnan(block)] = 0
            squares += np.einsum("ij,ij->j", block, block)
    std = unit * np.sqrt(squares / len(rows))
    if not np.isfinite(mean + std).all():
        raise InputError("The data hold numbers too near 1e308 to be averaged. Rescale them.")
    with np.errstate(over="ignore"):
        sides = np.maximum([mean - low, high - mean], std)
    below, above = _power_of_two(sides, np.ceil) * varies
    return mean, std, Reach(below, above, _power_of_two(low, np.floor) * varies)


def training_levels(text: Categories, rows: np.ndarray) -> list[str]:
    """The levels that get a column each; a missing cell is a level like any other."""
    names = [MISSING_LEVEL, *text.names]
    return [names[i] for i in np.flatnonzero(np.bincount(text.codes[rows] + 1))]


def bin_edges(
    numbers: np.ndarray, rows: np.ndarray, bins: int, fences: Sequence[Fence]
) -> list[np.ndarray]:
    """Each column's distinct quantiles over `rows`."""
    edges, by_column = [], {fence.column: fence for fence in fences}
    for column in range(numbers.shape[1]):
        values = numbers[rows, column].astype(np.float64)
        values = by_column[column].mended(values) if column in by_column else values
        known = values[~np.isnan(values)]
        shares = np.linspace(0, 1, bins + 1)
        edges.append(np.unique(np.quantile(known if len(known) else [0.0], shares)))
    return edges


@dataclass(frozen=True)
class Encoder:
    """Numbers become (x - offset) / scale, with `fill` for gaps; the one-hot columns follow.

    A scale of 0 marks a column that was constant in training, and turns it into 0.
    Cells beyond a column's fence are replaced first. With `edges`, a column for each bin comes
    last: how much of it lies below the number (Gorishniy, Rubachev and Babenko, 2022).
    """

    fill: np.ndarray
    offset: np.ndarray
    scale: np.ndarray
    levels: list[list[str]]
    fences: list[Fence] = field(default_factory=list)
    edges: list[np.ndarray] = field(default_factory=list)  # by column of numbers
    reach: Reach | None = None

    @classmethod
    def fit(
        cls,
        features: Features,
        rows: np.ndarray,
        standardize: bool,
        full_scale: float | None,
        fences: list[Fence],
    ) -> Encoder:
        levels = [training_levels(text, rows) for text in features.texts]
        zeros = np.zeros(features.numbers.shape[1])
        if full_scale:
            return cls(zeros, zeros, zeros + (full_scale if standardize else 1), levels)
        mean, std, reach = column_statistics(features.numbers, rows, fences)
        if not standardize:
            return cls(mean, zeros, zeros + 1, levels, reach=reach)
        return cls(mean, mean, std, levels, fences, reach=reach)

    @property
    def n_features(self) -> int:
        n_bins = sum(len(edges) - 1 for edges in self.edges)
        return len(self.fill) + sum(map(len, self.levels)) + n_bins

    @property
    def changes_nothing(self) -> bool:
        return not (self.levels or self.edges or self.offset.any() or (self.scale != 1).any())

    def far_outside(self, numbers: np.ndarray) -> dict[int, np.ndarray]:
        """By column, the cells far beyond the training rows' that no fence replaces.

        Values in too large a unit lie near 0, and so not far off. They count if most cells do.
        """
        if self.reach is None:
            return {}
        below, above, least = self.reach
        low = np.where(below > 0, self.fill - FAR_REACHES * below, -np.inf)
        high = np.where(above > 0, self.fill + FAR_REACHES * above, np.inf)
        fenced = [fence.column for fence in self.fences]
        low[fenced], high[fenced] = -np.inf, np.inf
        is_far, n_tiny = np.zeros(len(low), bool), np.zeros(len(low), int)
        for part in blocks(*numbers.shape):
            is_far |= ((numbers[part] < low) | (numbers[part] > high)).any(axis=0)
            n_tiny += (numbers[part] < least / TINY).sum(axis=0)
        is_tiny = (least > 0) & (2 * n_tiny > len(numbers))
        low = np.where(is_tiny, np.maximum(low, least / TINY), low)
        return {
            k: numbers[(numbers[:, k] < low[k]) | (numbers[:, k] > high[k]), k]
            for k in np.flatnonzero(is_far | is_tiny).tolist()
        }

    def _write_bins(self, block: np.ndarray, x: np.ndarray) -> None:
        end = self.n_features
        for values, edges in zip(block.T[::-1], self.edges[::-1]):
            below = np.clip(values[:, None], edges[:-1], edges[1:]) - edges[:-1]
            x[:, end - len(edges) + 1 : end] = below / np.diff(edges)
            end -= len(edges) - 1

    def apply(self, features: Features, rows: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        """The inputs for `rows`: (len(rows), n_features), C-contiguous and finite."""
        x = aligned_zeros((len(rows), self.n_features), dtype)
        start = len(self.fill)
        may_have_gaps = features.numbers.dtype.kind == "f" or bool(self.fences)
        divisor = np.where(self.scale == 0, np.inf, self.scale)
        for part in blocks(len(rows), start):
            block = _take(features.numbers, rows[part], self.fences)
            if may_have_gaps and (gaps := np.isnan(block)).any():
                np.copyto(block, self.fill, where=gaps)
            self._write_bins(block, x[part])
            with np.errstate(over="ignore", invalid="ignore"):
                block -= self.offset
                block /= divisor
            if not np.isfinite(block).all():
                raise InputError("A feature lies too far from its training values to be scaled.")
            x[part, :start] = narrowed(block, dtype, "the features")
        for text, levels in zip(features.texts, self.levels):
            if len(levels) > 1:  # a constant column stays 0, and so does an unseen level
                place = {level: start + i for i, level in enumerate(levels)}
                places = [place.get(name, -1) for name in [*text.names, MISSING_LEVEL]]
                columns = np.array(places)[text.codes[rows]]
                seen = np.flatnonzero(columns >= 0)
                x[seen, columns[seen]] = 1
            start += len(levels)
        return x

    def to_json(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name).tolist() for name in ("fill", "offset", "scale")}
        edges = [edges.tolist() for edges in self.edges]
        arrays["reach"] = self.reach and [part.tolist() for part in self.reach]
        return {**arrays, "levels": self.levels, "fences": self.fences, "edges": edges}

    @classmethod
    def from_json(cls, record: dict[str, Any], schema: Schema) -> Encoder:
        fill, offset, scale = (
            finite_numbers(record[name], len(schema.numbers), name)
            for name in ("fill", "offset", "scale")
        )
        require((scale >= 0).all(), "a scale is negative")
        levels = [distinct_words(words, "a column's levels") for words in record["levels"]]
        require(len(levels) == len(schema.texts), "the levels do not match the text columns")
        fences = [Fence(*fence) for fence in record.get("fences", ())]
        for column, *numbers in fences:
            require(type(column) is int and 0 <= column < len(fill), "a fence has no column")
            limits = [*numbers[:2], *(stand_in or 0 for stand_in in numbers[2:])]
            finite_numbers(limits, len(numbers), "a fence")
        edges = [finite_numbers(e, len(e) or 1, "the bins") for e in record.get("edges", ())]
        require(len(edges) in (0, len(fill)), "the bins do not match the columns")
        require(all((np.diff(e) > 0).all() for e in edges), "the bins are out of order")
        parts = [finite_numbers(part, len(fill), "reach") for part in record.get("reach") or ()]
        require(len(parts) in (0, len(Reach._fields)), "the reach is not whole")
        reach = Reach(*parts) if parts else None
        return cls(fill, offset, scale, levels, fences, edges, reach)
