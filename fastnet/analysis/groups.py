"""Which runs are these? A few conditions on the settings that pick out most of a set of runs."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fastnet.analysis.axes import matching, values_of
from fastnet.analysis.labels import named
from fastnet.plumbing.blas import one_blas_thread
from fastnet.plumbing.wording import spell

MOST_VALUES = 24  # of one setting, that conditions are made from
LEADS = 4  # the most telling conditions, each of which is tried with every pair of others
SAMPLE = 3000  # runs on which conditions are chosen; they are counted on all
STRAY_COST = 2  # a run from outside the set costs as much as two from inside it earn


class Group(NamedTuple):
    description: str  # "sigmoid, depth >= 4"
    n_inside: int
    n_runs: int


def conditions_on(runs: pd.DataFrame, axes: list[str]) -> dict[str, np.ndarray]:
    """Each simple condition, and the rows that meet it."""
    found: dict[str, pd.Series] = {}
    for axis in axes:
        values = values_of(runs, axis)
        values = values[:: -(-len(values) // MOST_VALUES)]
        found |= {named(axis, value): matching(runs, axis, [value]) for value in values}
        if runs[axis].dtype.kind in "if":
            for value in values[1:-1]:
                found[f"{axis} <= {spell(value)}"] = runs[axis] <= value
                found[f"{axis} >= {spell(value)}"] = runs[axis] >= value
    return {name: rows.to_numpy() for name, rows in found.items()}


def _best_three(masks: np.ndarray, worth: np.ndarray) -> list[int]:
    """The conditions whose rows are worth most; of equals, the fewest. Condition 0 is "all"."""
    hits = masks @ (worth > 0).astype(np.float32)
    surplus = hits - masks.sum(axis=1) * hits[0] / masks.shape[1]
    best = (0.0, 0, [0])
    for first in np.argsort(-surplus, kind="stable")[:LEADS]:
        rows = masks[first] > 0
        within = masks[:, rows]
        pairs = (within * worth[rows]) @ within.T
        chosen = sorted({int(first), *map(int, np.unravel_index(pairs.argmax(), pairs.shape))})
        for i in list(chosen):
            others = [j for j in chosen if j != i] or [0]
            if worth[masks[others].all(axis=0)].sum() == pairs.max():
                chosen = others
        best = max(best, (float(pairs.max()), -len(chosen), chosen))
    return best[2]


def _without_a_fluke(masks: np.ndarray, chosen: list[int], configs: np.ndarray) -> list[int]:
    """Of three conditions, less one that only serves to keep out a single configuration."""
    rows = masks[chosen].all(axis=0)
    for i in chosen if len(chosen) == 3 else ():
        others = [j for j in chosen if j != i]
        if len(set(configs[masks[others].all(axis=0) & ~rows])) < 2:
            return others
    return chosen


def describe(
    inside: np.ndarray, conditions: dict[str, np.ndarray], configs: np.ndarray, most: int = 3
) -> list[Group]:
    """Greedily, the groups that hold the most runs of `inside` and few others.

    configs: each run's. One configuration alone shows nothing of any of its settings, and bounds
    on n settings can be drawn round any n scattered ones.
    """
    names = ["all", *conditions]
    masks = np.array([np.ones_like(inside), *conditions.values()])
    sample = np.random.default_rng(0).permutation(len(inside))[:SAMPLE]
    worth = np.where(inside, 1, -STRAY_COST).astype(np.float32)
    groups: list[Group] = []
    while len(groups) < most:
        with one_blas_thread():
            chosen = _best_three(masks[:, sample].astype(np.float32), worth[sample])
        chosen = _without_a_fluke(masks, chosen, configs)
        rows = masks[chosen].all(axis=0)
        bounded = {names[i].split()[0] for i in chosen if "= " in names[i]}
        if worth[rows].sum() <= 0 or len(set(configs[rows & inside])) <= max(1, len(bounded)):
            break
        text = ", ".join(names[i] for i in chosen)
        groups.append(Group(text, int(inside[rows].sum()), int(rows.sum())))
        worth[rows & inside] = 0
    return groups
