"""A grid of cells with column names, whatever it was read from, before any column has a type."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from fastnet.data.read.notation import Notation
from fastnet.data.read.spelling import key
from fastnet.plumbing.errors import InputError
from fastnet.plumbing.wording import listed, quoted

UNNAMED = "Unnamed: "  # pandas' word, so that its saved row index looks like any other
Column = np.ndarray | pa.ChunkedArray  # numbers with NaN for gaps, or text


@dataclass
class Table:
    source: str
    columns: dict[str, Any]  # of Column
    named: bool  # whether the names come from a header, and are not just positions
    place: Callable[[int], str]  # a row's number -> where its owner finds it, such as "line 7"
    typed: bool = False  # whether text is text by its owner's choice, as in a DataFrame
    separator: str | None = None
    decimal_marks: frozenset[str] = frozenset()  # those that some cell is known to use
    categorical: frozenset[str] = frozenset()  # by their dtype, or by the user's word
    notes: list[str] = field(default_factory=list)
    doubt: str = ""  # why its names may not be what the user sees in the file
    notations: dict[str, Notation] = field(default_factory=dict)  # filled as numbers are read
    originals: dict[str, Any] = field(default_factory=dict)  # a DataFrame's columns, as they were

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def shown(self, row: int, name: str) -> str:
        cell = self.columns[name][row]
        return quoted(cell.item() if isinstance(cell, np.generic) else cell.as_py())

    def error(self, row: int, name: str, complaint: str) -> InputError:
        shown = self.shown(row, name)
        return InputError(
            f"{self.source}, {self.place(row)}, column {quoted(name)}: {shown} {complaint}"
        )

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        by_key: dict[str, list[str]] = {}
        for name in self.columns:
            by_key.setdefault(key(name), []).append(name)
        return by_key

    def lookup(self, name: str) -> str | None:
        """The column that `name` means, whatever its case and padding."""
        if name in self.columns:
            return name
        matches = self._by_key.get(key(name), [])
        if len(matches) > 1:
            raise InputError(
                f"{quoted(name)} could be any of {listed(matches)} in {self.source}. "
                "Spell it exactly."
            )
        if not matches and not self.named:
            names = list(self.columns)
            return {str(i - len(names)): n for i, n in enumerate(names)}.get(name)
        return matches[0] if matches else None

    def find(self, name: str) -> str:
        found = self.lookup(name)
        if found is not None:
            return found
        names, guess = list(self.columns), ""
        if (
            self.named
            and name.removeprefix("-").isdecimal()
            and -len(names) <= int(name) < len(names)
        ):
            guess = f" It has a header, so give the name: {quoted(names[int(name)])}."
        elif self.named and (near := get_close_matches(key(name), self._by_key, n=1)):
            guess = f" Did you mean {quoted(self._by_key[near[0]][0])}?"
        raise InputError(f"{self.source} has no column {quoted(name)}.{guess} {self.listing()}")

    def listing(self) -> str:
        if self.named:
            return f"Its columns are {listed(self.columns, 100)}.{self.doubt and f' {self.doubt}.'}"
        notes = "".join(f" {note}." for note in self.notes)
        return (
            f"It has no header, so its columns go by position, from 0 to {len(self.columns) - 1} "
            f"(-1 is the last).{notes}"
        )


def column_names(header: Sequence[object]) -> list[str]:
    """Names without padding, and distinct: as in pandas, a second "a" becomes "a.1"."""
    names = [str(cell).strip() or f"{UNNAMED}{i}" for i, cell in enumerate(header)]
    taken = set(names)
    repeats: Counter[str] = Counter()
    for i, name in enumerate(names):
        if name in repeats:
            while names[i] in taken:
                names[i] = f"{name}.{repeats[name]}"
                repeats[name] += 1
            taken.add(names[i])
        else:
            repeats[name] = 1
    return names
