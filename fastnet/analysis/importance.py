"""Which settings matter: each one's total Sobol index (Sobol, 2001), of the configurations' ranks.

That is the share of their variance that would be left if all the other settings were fixed. Ranks,
unlike scores, are finite for runs that diverged, and comparable for those that halving stopped.
"""

from math import prod

import numpy as np
import pandas as pd
lazy from sklearn.ensemble import ExtraTreesRegressor

from fastnet.analysis.axes import filled_out, position, values_of, without_effect
from fastnet.analysis.design import is_scattered
from fastnet.analysis.labels import is_ordered
from fastnet.analysis.reader import Reader
from fastnet.analysis.summary import summarise
from fastnet.plumbing.errors import InputError
from fastnet.plumbing.wording import counted, joined, spell

FEWEST, MOST = 20, 1000  # configurations that a model is fitted to
FOLDS, TREES, SHUFFLES = 5, 40, 10
WELL_EXPLAINED = 0.5


def importance(results: Reader) -> pd.DataFrame:
    """For each data set, its settings, the most important first."""
    tables = []
    for part in results.by_dataset():
        (dataset,) = part.sweeps
        if not part.axes:
            raise InputError(f"No setting varies on {spell(dataset)}. Sweep some first.")
        summary = summarise(part.runs, part.axes, part.rank_by, scores=())
        tables.append(importance_in(summary, part.axes).assign(dataset=dataset))
    return pd.concat(tables, ignore_index=True)


def importance_in(summary: pd.DataFrame, axes: list[str]) -> pd.DataFrame:
    """summary: of one data set, best first."""
    ties = (summary["score"] != summary["score"].shift()).cumsum()
    summary = summary.assign(rank=summary["rank"].groupby(ties).transform("mean"))
    grid = filled_out(summary, axes)
    if summary["rank"].nunique() == 1:
        shares, errors, explained = np.zeros(len(axes)), np.zeros(len(axes)), 1.0
    elif len(grid) == prod(len(values_of(summary, axis)) for axis in axes):
        shares, errors, explained = _exact(grid, axes), np.zeros(len(axes)), 1.0
    elif len(summary) >= FEWEST:
        shares, errors, explained = _estimated(summary, axes)
    else:
        raise InputError(
            f"{counted(len(summary), 'configuration')} are too few to tell which settings matter. "
            f"Sample at least {FEWEST}, or sweep a full grid."
        )
    columns = {"setting": axes, "importance": shares, "error": errors, "explained": explained}
    table = pd.DataFrame(columns)
    return table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)


def _exact(grid: pd.DataFrame, axes: list[str]) -> np.ndarray:
    ranks, left = grid["rank"], []
    for axis in axes:
        others = [grid[name] for name in axes if name != axis] or np.zeros(len(grid))
        left.append(((ranks - ranks.groupby(others, dropna=False).transform("mean")) ** 2).mean())
    return np.array(left) / ranks.var(ddof=0)


def _encoded(summary: pd.DataFrame, axis: str, random: np.random.Generator) -> np.ndarray:
    """(configurations, columns): a value's place in their order, or a column for each name."""
    values = values_of(summary, axis)
    codes = position(summary, axis, values)
    # Having no value would give another setting away, as a null momentum does the optimizer.
    idle = without_effect(summary, axis).to_numpy()
    codes[idle] = random.choice(codes[~idle], idle.sum())
    return codes[:, None] if is_ordered(axis, values) else codes[:, None] == np.unique(codes)


def _estimated(summary: pd.DataFrame, axes: list[str]) -> tuple[np.ndarray, np.ndarray, float]:
    """The shares, their standard errors, and the R2 of the forests that they come from.

    Drawing a setting afresh raises a true model's squared error by twice its share of the variance
    (Jansen, 1999). Errors are taken on configurations that a forest has not seen, so that noise
    makes no setting matter.
    """
    random = np.random.default_rng(0)
    chosen = random.permutation(len(summary))[:MOST]
    blocks = [_encoded(summary, axis, random)[chosen] for axis in axes]
    x = np.hstack(blocks, dtype=np.float32)
    owner = np.repeat(np.arange(len(axes)), [block.shape[1] for block in blocks])
    y = summary["rank"].to_numpy()[chosen]
    y = (y - y.mean()) / (y.std() or 1)
    errors = np.empty((len(axes) + 1, len(y)))  # the last row is with nothing drawn afresh
    for fold in range(FOLDS):
        unseen = np.arange(len(y)) % FOLDS == fold
        forest = ExtraTreesRegressor(TREES, random_state=fold).fit(x[~unseen], y[~unseen])
        others = x[random.integers(len(y), size=(SHUFFLES, unseen.sum()))]
        mixed = np.array([np.where(owner == i, others, x[unseen]) for i in range(len(axes) + 1)])
        predicted = forest.predict(mixed.reshape(-1, x.shape[1])).reshape(mixed.shape[:-1])
        errors[:, unseen] = ((predicted - y[unseen]) ** 2).mean(axis=1)
    rises = (errors[:-1] - errors[-1]) / 2
    spread = rises.std(axis=1, ddof=1) / np.sqrt(len(y))
    explained = max(0.0, 1 - errors[-1].mean())
    # A forest that fits noise leans on settings too, by more than all that it explains.
    return rises.mean(axis=1).clip(0, explained), spread, explained


def can_be_told(results: Reader) -> bool:
    """Whether one data set's runs are of the kind that is best described by what matters."""
    return is_scattered(results) and results.runs["config_id"].nunique() >= FEWEST


def what_matters(table: pd.DataFrame) -> str:
    """One data set's table, in words."""
    clear = table[table["importance"] > np.maximum(2 * table["error"], 0.005)]
    shares = joined(f"{row.setting} {row.importance:.0%}" for row in clear.itertuples())
    text = f"What matters, by its share in the ranking's variance: {shares}."
    if clear.empty:
        text = "No setting clearly moves the ranking."
    elif len(clear) < len(table):
        text += f" No clear effect: {joined(table['setting'].drop(clear.index))}."
    if (explained := table["explained"].iloc[0]) < WELL_EXPLAINED:
        text += f" The settings explain only {explained:.0%} of it: sample more, or add seeds."
    return text
