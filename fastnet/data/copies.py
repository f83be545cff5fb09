"""Rows that are copies of each other, on which a network scores by memory alone."""

import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastnet.data.examples import Features, Numbered, blocks, canonical

# Equal rows are copies once their share of some class passes TOLERATED + MARGIN * chance.
TOLERATED = 0.01
MARGIN = 10
FEWEST_DISTINCT = 25  # fewer are a truth table, each row of which has to be learned
COMMON_ROW = 0.1  # a row that is more of the table than this is an ordinary case, and no copy
QUICK_COLUMNS = 3


class Repeats(NamedTuple):
    n_rows: int  # of the rows that equal an earlier one, in features and targets
    groups: np.ndarray | None  # a number for each row that its copies share; None if none matter


def find_repeats(features: Features, y: np.ndarray, strata: np.ndarray) -> Repeats:
    """y: (n, n_targets), as numbers. strata: each row's class, or 0."""
    quick = np.sort(_hash_rows(features.numbers[:, :QUICK_COLUMNS]))
    if np.diff(quick).all():
        return Repeats(0, None)
    inputs, whole = _hashes(features, y)
    distinct = np.unique(whole, return_index=True)[1]
    count = len(y) - len(distinct)
    if not count or len(distinct) < FEWEST_DISTINCT:
        return Repeats(count, None)
    shares = 1 - np.bincount(strata[distinct]) / np.maximum(np.bincount(strata), 1)
    floor = _share_with_other_targets(inputs[distinct])
    for stratum in np.flatnonzero((shares > TOLERATED) & (shares < 1)):
        chance = max(floor, _crowding(features, y, distinct[strata[distinct] == stratum]))
        if shares[stratum] > TOLERATED + MARGIN * chance:
            return Repeats(count, _groups(inputs, strata))
    return Repeats(count, None)


def count_copies(data: Numbered, others: Numbered) -> int:
    """How many of the other rows are copies of the data's; 0 if few, or there by chance."""
    features, y = data
    inputs, whole = _hashes(features, y)
    is_known = np.isin(_hashes(*others)[1], whole)
    if is_known.mean() <= TOLERATED:
        return 0
    distinct = np.unique(whole, return_index=True)[1]
    chance = max(_share_with_other_targets(inputs[distinct]), _crowding(features, y, distinct))
    are_copies = len(distinct) >= FEWEST_DISTINCT and is_known.mean() > TOLERATED + MARGIN * chance
    return int(is_known.sum()) if are_copies else 0


def _share_with_other_targets(inputs: np.ndarray) -> float:
    """Equal features with unequal targets were not copied, so they show what chance does."""
    return 1 - len(np.unique(inputs)) / len(inputs)


def _crowding(features: Features, y: np.ndarray, distinct: np.ndarray) -> float:
    """How many of these rows a further one would equal, if the columns were independent."""
    expected = float(len(distinct))
    for column in _columns(features, y):
        shares = np.unique(column[distinct], return_counts=True)[1] / len(distinct)
        expected *= float((shares**2).sum())
        if expected < 1e-9:
            break
    return expected


def _columns(features: Features, y: np.ndarray) -> Iterator[np.ndarray]:
    yield from features.numbers.T
    yield from (text.codes for text in features.texts)
    yield from y.T


def _groups(inputs: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Each row's first copy. Rows that could not be held out together each stand alone."""
    _, firsts, codes, sizes = np.unique(inputs, True, True, True)
    is_common = sizes > max(2, COMMON_ROW * len(inputs))
    n_strata = int(strata.max()) + 1
    is_lone_in_class = np.bincount(np.unique(codes * n_strata + strata) % n_strata) == 1
    stands_alone = is_common[codes] | is_lone_in_class[strata]
    return np.where(stands_alone, np.arange(len(inputs)), firsts[codes])


def _hashes(features: Features, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """64 bits for each row's features, and for its features and targets together."""
    inputs = _hash_rows(features.numbers)
    for text in features.texts:  # by name, since two sources number their levels differently
        names = np.array([zlib.crc32(name.encode()) for name in [*text.names, ""]], np.uint64)
        inputs = _stir(inputs + names[text.codes])
    return inputs, _stir(inputs) + _hash_rows(y)


def _hash_rows(numbers: np.ndarray) -> np.ndarray:
    hashes = np.empty(len(numbers), np.uint64)
    salts = _stir(np.arange(1, numbers.shape[1] + 1, dtype=np.uint64))
    for rows in blocks(*numbers.shape):
        bits = canonical(numbers[rows]).view(np.uint64)
        hashes[rows] = np.einsum("ij->i", _stir(bits ^ salts))
    return hashes


def _stir(bits: np.ndarray) -> np.ndarray:
    """Lets every bit reach all others, as MurmurHash3's last step does."""
    for factor in (0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53):
        bits = bits ^ (bits >> np.uint64(33))
        bits *= np.uint64(factor)
    return bits ^ (bits >> np.uint64(33))
