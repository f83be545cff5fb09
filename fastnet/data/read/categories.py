"""A column whose cells are a few values that repeat."""

from typing import Any, NamedTuple

import numpy as np

from fastnet.data.read.spelling import Spelling


class Categories(NamedTuple):
    """Cells as positions in the sorted `levels`; -1 is a missing cell."""

    codes: np.ndarray
    levels: list[Any]
    spelling: Spelling = Spelling()

    @property
    def names(self) -> list[str]:
        """The levels as they are matched with those of other rows."""
        return [self.spelling.name(level) for level in self.levels]

    def take(self, rows: np.ndarray) -> Categories:
        """These rows alone, without the levels that none of them has."""
        codes = self.codes[rows]
        present = np.flatnonzero(np.bincount(codes.ravel() + 1)[1:])
        renumbered = np.full(len(self.levels) + 1, -1)
        renumbered[present] = np.arange(len(present))
        return Categories(renumbered[codes], [self.levels[i] for i in present], self.spelling)

    def followed_by(self, other: Categories) -> Categories:
        levels = dict(zip(other.names, other.levels)) | dict(zip(self.names, self.levels))
        places = {name: place for place, name in enumerate(sorted(levels))}
        codes = [np.array([*map(places.get, part.names), -1])[part.codes] for part in (self, other)]
        return Categories(np.concatenate(codes), [levels[name] for name in places], self.spelling)
