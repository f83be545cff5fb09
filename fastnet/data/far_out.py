"""Cells so far from the rest of their column that scaling would squash it: 999999, or a slip.

What marks them is the empty stretch before them. A long tail has none, however skewed it is.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastnet.data.examples import Sources, blocks, extremes
from fastnet.plumbing.wording import counted, joined, quoted

LEAST_LEAP = 6  # a far-out cell is so many times as far from the median as any ordinary one
FEWEST_ORDINARY = 10
SURE_OF_TAIL = 100  # fewer ordinary cells may hide a long tail, so the leap must be longer
# Far-out cells are a minority with few values. Many values are a population of their own.
MOST_VALUES, MOST_VALUES_PER_ROW = 5, 0.02
MOST_SHARE = 1 / 3  # of the cells that are off the median
FEW_LEVELS, MOST_SHARE_AMONG_LEVELS = 10, 0.15  # doses of 1, 10 and 100 are all ordinary
SAMPLE_ROWS = 500
TELLING_Z = 3


class Fence(NamedTuple):
    """A column's cells under `low` or over `high` are far out."""

    column: int
    low: float
    high: float
    below: float | None = None  # what is read in their place; None reads them as gaps
    above: float | None = None

    def excludes(self, values: np.ndarray) -> np.ndarray:
        return (values < self.low) | (values > self.high)

    def mended(self, values: np.ndarray) -> np.ndarray:
        below, above = np.array([self.below, self.above], np.float64)
        return np.where(values < self.low, below, np.where(values > self.high, above, values))

    def fitted(self, values: np.ndarray, y: np.ndarray, are_classes: bool) -> Fence:
        """Cells that tell of the target are read as just past the ordinary ones, and still do."""
        is_ordinary = (self.low <= values) & (values <= self.high)
        if not is_ordinary.any():
            return self
        least, most = float(values[is_ordinary].min()), float(values[is_ordinary].max())
        margin = (most - least) / 2
        tells_below, tells_above = (
            _targets_differ(y[is_far], y[~is_far], are_classes)
            for is_far in (values < self.low, values > self.high)
        )
        return self._replace(
            below=least - margin if tells_below else None,
            above=most + margin if tells_above else None,
        )


def fences_for(sources: Sources, task: str) -> list[Fence]:
    """The data are judged alone, and then with each other source, which cannot move a fence."""
    data, *others = sources.given
    fences: dict[int, Fence] = {}
    for judged in [[data], *([data, other] for other in others)]:
        quantities = [source.y for source in judged] if task == "regression" else []
        for fence in find_fences([source.features.numbers for source in judged], quantities):
            fences.setdefault(fence.column, fence)
    return sorted(fences.values())


def find_fences(
    numbers: Sequence[np.ndarray], quantities: Sequence[np.ndarray] = ()
) -> list[Fence]:
    """One for each column that has far-out cells. Each array is (rows, columns), from one source.

    quantities: those rows' targets, for regression. Cells that the target follows are honest.
    """
    fences = []
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        for column in _suspects(numbers):
            values = np.concatenate([part[:, column] for part in numbers], dtype=np.float64)
            fence = _fence(column, values)
            if fence and not (quantities and _are_extreme(quantities, fence.excludes(values))):
                fences.append(fence)
    return fences


def far_out_cells(numbers: Sequence[np.ndarray], names: Sequence[str], fences: list[Fence]) -> str:
    """The columns with cells beyond their fence, for a message; empty if there are none."""
    found = []
    for fence in fences:
        values = np.concatenate([part[:, fence.column] for part in numbers], dtype=np.float64)
        if len(far := values[fence.excludes(values)]):
            cells = f"{counted(len(far), 'cell')}, such as {far[0]:.9g}"
            found.append(f"{quoted(names[fence.column])} ({cells})")
    return joined(found)


def _suspects(numbers: Sequence[np.ndarray]) -> list[int]:
    """Spares most columns a sort: an empty stretch is no shorter in a sample with the extremes."""
    kept = []
    for part in numbers:
        if len(part) <= SAMPLE_ROWS:
            kept.append(part)
        else:
            sample = part[np.random.RandomState(0).randint(len(part), size=SAMPLE_ROWS)]
            kept += [sample, np.array(extremes(part))]
    suspects: list[int] = []
    for span in blocks(numbers[0].shape[1], SAMPLE_ROWS):
        cells = np.sort(np.concatenate([part[:, span] for part in kept], dtype=np.float64).T)
        middle = np.count_nonzero(~np.isnan(cells), axis=1, keepdims=True) // 2
        distances = np.sort(abs(cells - np.take_along_axis(cells, middle, axis=1)))
        near, far = distances[:, :-1], distances[:, 1:]
        is_outer = (np.arange(near.shape[1]) >= middle) & (near > 0)
        leaps = (is_outer & (far > LEAST_LEAP / 2 * near)).any(axis=1)
        is_unseen = np.count_nonzero(distances > 0, axis=1) < FEWEST_ORDINARY
        suspects += (span.start + np.flatnonzero(leaps | is_unseen)).tolist()
    return suspects


def _fence(column: int, values: np.ndarray) -> Fence | None:
    values = np.sort(values[~np.isnan(values)])
    if len(values) <= FEWEST_ORDINARY:
        return None
    median = values[len(values) // 2]
    offsets = values[values != median] - median
    offsets = offsets[np.argsort(abs(offsets), kind="stable")]
    distances = abs(offsets)
    leaps = np.flatnonzero(distances[1:] > LEAST_LEAP * distances[:-1]) + 1
    for n_ordinary in leaps[leaps >= max(FEWEST_ORDINARY, (1 - MOST_SHARE) * len(offsets))]:
        ordinary, reach = offsets[:n_ordinary], distances[n_ordinary - 1]
        # The longer a side's tail, or the sparser the column, the further its next cell may lie.
        typical = distances[n_ordinary // 2] * len(offsets) / len(values)
        down, up = (max(LEAST_LEAP, tail / typical) for tail in (-ordinary.min(), ordinary.max()))
        reach *= max(1, SURE_OF_TAIL / n_ordinary)
        fence = Fence(column, float(median - down * reach), float(median + up * reach))
        far = values[fence.excludes(values)]
        is_clear = len(far) == len(offsets) - n_ordinary and np.isfinite(fence[1:3]).all()
        if is_clear and _are_strays(far, ordinary, len(values)):
            return fence
    return None


def _are_strays(far: np.ndarray, ordinary: np.ndarray, n_cells: int) -> bool:
    if len(np.unique(far)) > max(MOST_VALUES, MOST_VALUES_PER_ROW * n_cells):
        return False
    return len(far) <= MOST_SHARE_AMONG_LEVELS * n_cells or len(np.unique(ordinary)) > FEW_LEVELS


def _are_extreme(quantities: Sequence[np.ndarray], is_far: np.ndarray) -> bool:
    """Whether most of these rows have a target well beyond those of all other rows."""
    y = np.concatenate(quantities, dtype=np.float64)
    least, most = y[~is_far].min(axis=0), y[~is_far].max(axis=0)
    is_beyond = abs(y[is_far] - (least + most) / 2) > most - least
    return bool(is_beyond.any(axis=1).mean() > 0.5)


def _targets_differ(few: np.ndarray, rest: np.ndarray, are_classes: bool) -> bool:
    """A z-test on each target's mean, or on each class's share."""
    if not len(few):
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        if are_classes:
            n_classes = max(few.max(), rest.max()) + 1
            seen, usual = (np.bincount(y[:, 0], minlength=n_classes) / len(y) for y in (few, rest))
            spread = np.sqrt(usual * (1 - usual))
        else:
            seen, usual, spread = few.mean(axis=0), rest.mean(axis=0), rest.std(axis=0)
        return bool((abs(seen - usual) * np.sqrt(len(few)) > TELLING_Z * spread).any())
