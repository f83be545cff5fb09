"""A network's score on test rows, beside the baselines', and how far other rows would move it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.metrics import r2_score, roc_auc_score

from fastnet.data.dataset import Rows, Split
from fastnet.network.network import Network
from fastnet.training.baselines import baseline_scores
from fastnet.training.scoring import Scorer

COVERAGE, DRAWS = 0.9, 400
MOST_ROWS = 5000  # that are redrawn; the interval of more rows is that of so many
UNSEEN_ERRORS = 0.5  # rows' worth of doubt, so that a few right answers do not promise no error

Measure = Callable[[np.ndarray], float]  # of how often each row counts


class Assessment(NamedTuple):
    """`low` to `high` should hold the score on as many new rows nine times in ten."""

    metric: str
    score: float
    low: float
    high: float
    constant: float
    linear: float
    n_rows: int


def _measure(metric: str, task: str, y: np.ndarray, outputs: np.ndarray) -> Measure:
    """As `Scorer` has it, but with counts. outputs: (rows, outputs)."""
    if metric == "r2":
        return lambda counts: r2_score(y, outputs, sample_weight=counts)
    is_softmax = task == "multiclass"
    flags = y == np.arange(outputs.shape[1]) if is_softmax else y >= 0.5
    if metric == "auc":
        pairs = [pair for pair in zip(flags.T, outputs.T) if 0 < pair[0].sum() < len(y)]
        return lambda counts: np.mean([roc_auc_score(*p, sample_weight=counts) for p in pairs])
    groups = flags if is_softmax else np.hstack([flags, ~flags])
    is_right = outputs.argmax(axis=1)[:, None] == y if is_softmax else np.tile((outputs > 0) == flags, 2)
    present = groups.any(axis=0)
    groups, hits = groups[:, present], (groups & is_right)[:, present]
    return lambda counts: np.mean(counts @ hits / (counts @ groups))


def _interval(metric: str, task: str, y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Each draw is of what rows like these may be (Rubin's bootstrap), and then of new rows."""
    rng = np.random.default_rng(0)
    picks = rng.permutation(len(y))[:MOST_ROWS]
    y, outputs, prior = y[picks], outputs[picks], np.ones(len(picks))
    strata = y[:, 0] if task in ("binary", "multiclass") else np.zeros(len(y))
    if task != "regression":  # each row comes again with another row's outputs, at a tiny weight
        others = np.argsort(strata, kind="stable")
        swapped = np.empty_like(outputs)
        swapped[others] = outputs[np.roll(others, len(y) // 2)]
        y, outputs, strata = np.vstack([y, y]), np.vstack([outputs, swapped]), np.tile(strata, 2)
        prior = np.append(prior, prior * UNSEEN_ERRORS / len(picks))
    measure, scores = _measure(metric, task, y, outputs), []
    classes = [np.flatnonzero(strata == stratum) for stratum in np.unique(strata)]
    for _ in range(DRAWS):
        counts = np.full(len(y), 1e-12)  # so that no class or label vanishes
        for rows in classes:
            counts[rows] += rng.multinomial(round(prior[rows].sum()), rng.dirichlet(prior[rows]))
        scores.append(measure(counts))
    return np.quantile(scores, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2]).round(9)


def assess(network: Network, split: Split, test: Rows, metrics: tuple[str, ...]) -> Assessment | None:
    """By the first of `metrics` that these rows define; None if they define none."""
    task, n_outputs = split.preparation.task, network.sizes[-1]
    scorer = Scorer(test, task, n_outputs)
    scores = network._stack.score(scorer)
    metric = next((name for name in metrics if name in scores), None)
    if metric is None:
        return None
    baselines = baseline_scores(Scorer(split.train, task, n_outputs), scorer)
    constant, linear = (baselines.get(f"{n}_val_{metric}", np.nan) for n in ("constant", "linear"))
    outputs = network._stack.outputs(test.x)[0].T
    low, high = _interval(metric, task, test.y, outputs).tolist()
    return Assessment(metric, float(scores[metric][0]), low, high, constant, linear, len(test.y))
