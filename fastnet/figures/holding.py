"""Settings that have no place in a figure are held at one value, and never averaged over."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from fastnet.analysis.axes import LENGTHS, filled_out, matching, values_of
from fastnet.analysis.labels import spelt
from fastnet.analysis.reader import Reader
from fastnet.analysis.summary import summarise
from fastnet.figures.colours import VERDICT_COLOURS
from fastnet.plumbing.wording import joined, spell


def configurations(results: Reader) -> pd.DataFrame:
    """The summary, best first, with a row for each point of the grid."""
    summary = summarise(results.runs, results.axes, results.rank_by, scores=())
    return filled_out(summary, results.axes)


def pruned(runs: pd.DataFrame) -> pd.Series:
    """The runs of configurations that halving stopped, whose scores are of fewer steps."""
    is_pruned = runs["status"] == "pruned"
    return runs["config_id"].isin(runs["config_id"][is_pruned].unique())


def _latest(results: Reader, setting: str) -> list[Any]:
    sweeps = next(iter(results.sweeps.values()))
    return sweeps[-1]["settings"].get(setting, []) if sweeps else []


def ordered(results: Reader, rows: pd.DataFrame, column: str) -> list[Any]:
    """Names come as the latest sweep gave them, and numbers by size."""
    values = values_of(rows, column) or rows[column].iloc[:1].tolist()
    if column == "verdict":
        return sorted(values, key=list(VERDICT_COLOURS).index)
    if column in ("activation", "init"):
        return sorted(values, key=[*_latest(results, column), *values].index)
    return values


def held(results: Reader, rows: pd.DataFrame, placed: Sequence[str]) -> pd.DataFrame:
    """Those of `configurations` that share their unplaced settings with the latest sweep's best."""
    fixed = [axis for axis in results.axes if axis not in (*placed, "lr")]
    given = [*fixed, *LENGTHS] if "length" in fixed else fixed
    matches = (matching(rows, axis, _latest(results, axis)) for axis in given)
    recency = sum(matches, pd.Series(0, rows.index))
    model = rows.loc[recency.idxmax()]
    for axis in (axis for axis in fixed if axis != "depth"):
        rows = rows[matching(rows, axis, [model[axis]])]
    if "depth" in fixed:  # the deepest has most to show
        recent = rows[recency[rows.index] == recency.max()]
        rows = rows[rows["depth"] == recent["depth"].max()]
    return rows.drop_duplicates(["rank_by", *placed])  # at its best lr


def how_held(results: Reader, shown: pd.DataFrame, axis: str) -> list[str]:
    """A phrase on an axis with no place, if it has any effect on the runs that are shown."""
    found = values_of(shown, axis)
    if axis == "lr":
        return [f"lr at its best for each ({joined(map(spell, found), 5)})"]
    every = joined((spelt(axis, value) for value in values_of(results.runs, axis)), 6)
    return [f"{axis} {spelt(axis, found[0])} (of {every})"] if len(found) == 1 else []
