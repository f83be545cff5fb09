"""A column of text as its distinct values, so that each is looked at once."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastnet.data.read.categories import Categories
from fastnet.data.read.notation import MISSING
from fastnet.data.read.spelling import Spelling, key
from fastnet.data.read.table import Column

PADDING = " \t\r\n\0\u00a0\u200b\u202f\u3000\ufeff"


class Cells(NamedTuple):
    """`values[codes[row]]` is a row's cell without padding; `counts` is 0 for gaps."""

    codes: np.ndarray
    values: pa.Array
    counts: np.ndarray
    spelling: Spelling | None  # None: as the cells themselves show

    @classmethod
    def of(
        cls, column: Column, keep: Collection[str] = (), spelling: Spelling | None = None
    ) -> Cells:
        """keep: words that are values here, though they usually mark a gap."""
        if spelling and spelling.as_typed:
            keep = [word for word in MISSING if word]
        if isinstance(column, np.ndarray):
            column = pa.chunked_array([pa.array(column, from_pandas=True)])
        text = column.cast(pa.large_string()).fill_null("").combine_chunks()
        encoded = pc.utf8_trim(text, PADDING).dictionary_encode()
        codes, values = encoded.indices.to_numpy(), encoded.dictionary
        is_gap = flags(
            pc.is_in(values, pa.array([m for m in MISSING if m not in keep], values.type))
        )
        counts = np.where(is_gap, 0, np.bincount(codes, minlength=len(values)))
        return cls(codes, values, counts, spelling)

    def first_row(self, among: np.ndarray) -> int:
        """The first row whose value is marked in `among`."""
        return int(among[self.codes].argmax())

    def categories(self) -> Categories:
        """The spellings of one value are one level, under the commonest of them."""
        cells, spelling = self.values.to_pylist(), self._spelling()
        names = [spelling.name(cell) if count else "" for cell, count in zip(cells, self.counts)]
        commonest = {names[i]: cells[i] for i in np.argsort(self.counts, kind="stable")}
        ordered = sorted(filter(None, commonest), key=lambda name: (key(commonest[name]), name))
        places = {name: i for i, name in enumerate(ordered)}
        codes = np.array([places.get(name, -1) for name in names], np.int32)
        return Categories(codes[self.codes], [commonest[name] for name in ordered], spelling)

    def merged(self) -> list[list[str]]:
        """The spellings of each level that has several."""
        return _sharing(self._spelling().name, self.values.filter(self.counts > 0).to_pylist())

    def kept_apart(self) -> list[list[str]]:
        """The levels that differ only in case, unless the user asked for that."""
        return _sharing(key, self.categories().levels) if self._spelling().cased else []

    def _spelling(self) -> Spelling:
        return self.spelling or Spelling.of_column(self.values.to_pylist(), self.counts.tolist())


def _sharing(name: Callable[[str], str], cells: list[str]) -> list[list[str]]:
    by_name: dict[str, list[str]] = {}
    for cell in cells:
        by_name.setdefault(name(cell), []).append(cell)
    return [sorted(alike) for alike in by_name.values() if len(alike) > 1]


def flags(booleans: pa.Array) -> np.ndarray:
    return booleans.to_numpy(zero_copy_only=False)


def matching(values: pa.Array, pattern: str) -> np.ndarray:
    return flags(pc.match_substring_regex(values, pattern))
