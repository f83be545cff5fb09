"""Data as parsed, before any split or scaling: what every kind of source is turned into."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fastnet.data.checks import distinct_words, require
from fastnet.data.read.categories import Categories
from fastnet.data.read.notation import Notation
from fastnet.data.read.spelling import Spelling

BLOCK_CELLS = 2**16
ABREAST_CELLS = 2**10


def blocks(n_rows: int, n_columns: int) -> Iterator[slice]:
    """Row ranges small enough that temporaries stay in cache and add nothing to peak memory."""
    step = max(1, BLOCK_CELLS // max(1, n_columns))
    return (slice(start, start + step) for start in range(0, n_rows, step))


class Features(NamedTuple):
    """numbers: (n, k), of any real dtype, NaN where missing. texts: one entry a text column."""

    numbers: np.ndarray
    texts: list[Categories]


@dataclass(frozen=True)
class Schema:
    """The names of the input columns. Without a header they are positions: "0", "1", ...

    `offered` has every column but the targets, used or not, in the source's order.
    """

    numbers: list[str]
    texts: list[str]
    offered: list[str]
    named: bool
    n_columns: int  # of the source, with its targets
    notations: dict[str, Notation] | None = field(default=None, compare=False)  # None: unknown
    spellings: dict[str, Spelling] = field(default_factory=dict, compare=False)  # if not plain
    text_encoding: str | None = field(default=None, compare=False)

    @classmethod
    def positional(cls, n_columns: int) -> Schema:
        names = [str(i) for i in range(n_columns)]
        return cls(names, [], names, False, n_columns)

    def notation(self, name: str) -> Notation | None:
        return None if self.notations is None else self.notations.get(name, Notation())

    def spelling(self, name: str) -> Spelling:
        return self.spellings.get(name, Spelling())

    @property
    def used(self) -> list[str]:
        used = {*self.numbers, *self.texts}
        return [name for name in self.offered if name in used]

    def to_json(self) -> dict[str, Any]:
        spellings = {name: [s.as_typed, sorted(s.cased)] for name, s in self.spellings.items()}
        return asdict(self) | {"spellings": spellings}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Schema:
        fields = dict(record)
        numbers, texts, offered = (
            distinct_words(fields[name], name) for name in ("numbers", "texts", "offered")
        )
        if fields.get("notations") is not None:
            fields["notations"] = {n: Notation(*v) for n, v in fields["notations"].items()}
            for unit, mark, _ in fields["notations"].values():
                require(isinstance(unit, str) and mark in ("", ".", ","), "a notation is unknown")
        fields["spellings"] = {
            name: Spelling(as_typed, frozenset(distinct_words(cased, "a spelling")))
            for name, (as_typed, cased) in fields.get("spellings", {}).items()
        }
        schema = cls(**fields)
        "".encode(schema.text_encoding or "utf-8")  # LookupError if there is no such encoding
        is_offered = len(schema.used) == len(numbers) + len(texts)
        require(is_offered and len(offered) <= schema.n_columns, "the lists of columns disagree")
        return schema


class Roles(NamedTuple):
    """The columns that the user gave a part, under the names of the settings that do so."""

    target: tuple[str, ...] | None = None
    drop: tuple[str, ...] | None = None
    categorical: tuple[str, ...] | None = None
    group: str | None = None
    split_by: str | None = None

    @property
    def splitting(self) -> list[str]:
        return [name for name in (self.group, self.split_by) if name is not None]

    @property
    def names(self) -> list[str]:
        return [
            *(self.target or ()),
            *(self.drop or ()),
            *(self.categorical or ()),
            *self.splitting,
        ]


@dataclass
class Examples:
    """Features with their targets. y is (n, n_targets): numbers, or labels as Categories."""

    features: Features
    y: np.ndarray | Categories
    schema: Schema
    roles: Roles = field(default_factory=Roles)  # with the names as the source spells them
    notes: list[str] = field(default_factory=list)
    task: str | None = None  # where the source knows it
    full_scale: float | None = None  # of images
    test: Examples | None = None  # where the source brings its own test rows
    groups: Categories | None = None  # of the rows, under `group`
    times: np.ndarray | None = None  # of the rows, under `split_by`
    dates: list[str] = field(default_factory=list)  # the columns that were left out as dates

    @classmethod
    def of_numbers(
        cls, x: np.ndarray, y: np.ndarray, task: str | None = None, full_scale: float | None = None
    ) -> Examples:
        """From arrays that need no reading. x: (n, columns). y: (n,) or (n, n_targets)."""
        features, schema = Features(np.ascontiguousarray(x), []), Schema.positional(x.shape[1])
        return cls(features, y.reshape(len(y), -1), schema, task=task, full_scale=full_scale)

    @property
    def is_known_sound(self) -> bool:
        """Built-in data and IDX folders, which know their task, are not searched for faults."""
        return self.task is not None

    def __len__(self) -> int:
        return len(self.features.numbers)


class Numbered(NamedTuple):
    """One source's rows, with labels as class indices but nothing fitted yet."""

    features: Features
    y: np.ndarray

    def followed_by(self, other: Numbered) -> Numbered:
        numbers = np.concatenate([self.features.numbers, other.features.numbers])
        texts = list(map(Categories.followed_by, self.features.texts, other.features.texts))
        return Numbered(Features(numbers, texts), np.concatenate([self.y, other.y]))


class Sources(NamedTuple):
    """The rows of `data`, and those of `val_data` and `test_data` where there are any."""

    data: Numbered
    val: Numbered | None
    test: Numbered | None

    @property
    def given(self) -> list[Numbered]:
        return [source for source in self if source]


@dataclass(frozen=True)
class ReadOptions:
    """What the user asked of a source. Validation and test data are read `like` the training's."""

    roles: Roles = field(default_factory=Roles)
    task: str | None = None
    like: Examples | None = None
    encoding: str | None = None


def extremes(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's least and greatest number; NaN for a column of gaps."""
    n_rows, width = numbers.shape
    # NumPy is several times quicker down long rows, so rows are first laid side by side.
    abreast = max(1, min(n_rows, ABREAST_CELLS // max(1, width)))
    even = n_rows - n_rows % abreast
    wide = numbers[:even].reshape(even // abreast, abreast * width)
    least, greatest = (
        pick.reduce(np.vstack([pick.reduce(wide).reshape(abreast, width), numbers[even:]]))
        for pick in (np.fmin, np.fmax)
    )
    return least, greatest


def canonical(numbers: np.ndarray) -> np.ndarray:
    """A float64 copy in which equal numbers have equal bits."""
    copy = np.add(numbers, 0.0, dtype="<f8")  # adding 0 turns -0 into 0
    copy[np.isnan(copy)] = np.nan  # NaN has many bit patterns
    return copy
