"""Which spellings are one name, or one value."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

# Two cases of a word are two values, as AA and Aa are, if neither is rare.
FEWEST_ROWS = 5
SMALLEST_SHARE = 0.1


def key(value: object) -> str:
    """What spellings of one name or label share: "Yes ", "yes" and "yes.", or "2" and "2.0"."""
    return _without_idle_end(_plain(value).casefold())


def _cased_key(value: object) -> str:
    return _without_idle_end(_plain(value))


def _plain(value: object) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(value)).replace("\0", "").split())


def _without_idle_end(text: str) -> str:
    stem, _, end = text.rpartition(".")
    is_idle = stem.lstrip("-").isdigit() if end == "0" else not end and stem[-1:].isalnum()
    return stem if is_idle else text


@dataclass(frozen=True)
class Spelling:
    """How one column's cells are told apart. By default, cells with one `key` are one value."""

    as_typed: bool = False
    cased: frozenset[str] = frozenset()  # the keys under which case still counts

    def name(self, cell: object) -> str:
        """What all the spellings of this cell's value share."""
        if self.as_typed:
            return str(cell)
        folded = key(cell)
        return _cased_key(cell) if folded in self.cased else folded

    @classmethod
    def of_column(cls, cells: Sequence[str], counts: Iterable[int]) -> Spelling:
        """From a column's distinct cells, and the number of rows that has each."""
        alike: dict[str, list[tuple[str, int]]] = {}
        for cell, count in zip(cells, counts):
            if count:
                alike.setdefault(key(cell), []).append((cell, count))
        is_alone = len(alike) == 1  # then case is all that the column says
        several = (word for word in alike if len(alike[word]) > 1)
        return cls(cased=frozenset(w for w in several if _case_counts(alike[w], is_alone)))

    @classmethod
    def of_values(cls, values: Iterable[object]) -> Spelling:
        """From values that are known to be distinct."""
        first: dict[str, object] = {}
        return cls(cased=frozenset(key(v) for v in values if first.setdefault(key(v), v) != v))


AS_TYPED = Spelling(as_typed=True)


def _case_counts(spellings: list[tuple[str, int]], is_alone: bool) -> bool:
    rows: Counter[str] = Counter()
    for cell, count in spellings:
        rows[_cased_key(cell)] += count
    if len(rows) == 1:
        return False
    (_, first), (_, second) = rows.most_common(2)
    is_rival = second > 1 and 2 * second >= first  # in a table too small for FEWEST_ROWS
    return is_alone or is_rival or second >= max(FEWEST_ROWS, SMALLEST_SHARE * rows.total())
