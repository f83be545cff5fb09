"""A network's score on test rows, beside the baselines', and how far other rows would move it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.metrics import r2_score, roc_auc_score

from fastnet.data.dataset import Split
from fastnet.network.network import Network, outputs_of
from fastnet.training.baselines import baseline_scores
from fastnet.training.scoring import Scorer

COVERAGE, DRAWS = 0.9, 400
MOST_ROWS = 10_000  # that are redrawn; the interval of more is scaled from theirs
UNSEEN = 0.5  # wrong rows' worth of doubt, so that a few right answers do not promise no error
UNBOUNDED = 1e4  # times the error: R² of redrawn rows that all have one target

Measure = Callable[[np.ndarray], float]  # of how often each row counts


class Assessment(NamedTuple):
    """`low` to `high` should hold the score on as many new rows nine times in ten.

    `low` is -inf where the rows are too few, or too alike, to bound R².
    """

    metric: str
    score: float
    low: float
    high: float
    constant: float
    linear: float
    n_rows: int


def _measure(metric: str, task: str, y: np.ndarray, outputs: np.ndarray) -> Measure:
    """As `Scorer` has it. outputs: quantities, or the probability of each class or flag."""
    if metric == "r2":
        return lambda counts: r2_score(y, outputs, sample_weight=counts)
    has_classes = task != "multilabel"
    flags = y == np.arange(outputs.shape[1]) if has_classes else y >= 0.5
    if metric == "auc":
        pairs = [pair for pair in zip(flags.T, outputs.T) if 0 < pair[0].sum() < len(y)]
        pairs = pairs[-1:] if task == "binary" else pairs  # its two classes have the same
        return lambda counts: np.mean([roc_auc_score(*p, sample_weight=counts) for p in pairs])
    groups, is_right = flags, outputs.argmax(axis=1)[:, None] == y
    if not has_classes:
        groups, is_right = np.hstack([flags, ~flags]), np.tile((outputs > 0.5) == flags, 2)
    present = groups.any(axis=0)
    groups, hits = groups[:, present], (groups & is_right)[:, present]
    return lambda counts: np.mean(counts @ hits / (counts @ groups))


def _interval(metric: str, task: str, y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Each draw is of what rows like these may be (Rubin's bootstrap), and then of new rows."""
    rng = np.random.default_rng(0)
    strata = y[:, 0] if task in ("binary", "multiclass") else np.zeros(len(y))
    classes = [np.flatnonzero(strata == stratum) for stratum in np.unique(strata)]
    priors = [np.ones(len(rows)) for rows in classes]
    for k, rows in enumerate(classes if len(classes) > 1 else ()):  # a row with another's outputs
        other = rng.choice(np.flatnonzero(strata != strata[rows[0]]))
        classes[k], priors[k] = np.append(rows, len(y)), np.append(priors[k], UNSEEN / len(classes))
        y, outputs = np.vstack([y, y[rows[0]]]), np.vstack([outputs, outputs[other]])
    measure, scores = _measure(metric, task, y, outputs), []
    for _ in range(DRAWS):
        counts = np.full(len(y), 1e-12)  # so that no flag vanishes
        for rows, prior in zip(classes, priors):
            counts[rows] += rng.multinomial(int(prior.sum()), rng.dirichlet(prior))
        scores.append(measure(counts))
    return np.quantile(scores, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2]).round(9)


def assess(
    network: Network, split: Split, plain: Split, metrics: tuple[str, ...]
) -> Assessment | None:
    """By the first of `metrics` that the test rows define, or None.

    split: the network's. plain: the same rows without bins, for the baselines.
    """
    if not (split.test and plain.test):
        return None
    task, n_outputs, (x, y) = split.preparation.task, network.sizes[-1], split.test
    train, test = (Scorer(rows, task, n_outputs) for rows in (plain.train, plain.test))
    baselines = baseline_scores(train, test)
    metric = next((name for name in metrics if f"constant_val_{name}" in baselines), None)
    if metric is None:
        return None
    constant, linear = (baselines.get(f"{n}_val_{metric}", np.nan) for n in ("constant", "linear"))
    outputs = outputs_of(network, x)
    if task != "regression":
        outputs = split.preparation.probabilities(outputs)
    score = float(_measure(metric, task, y, outputs)(np.ones(len(y))))
    picks = np.random.default_rng(0).permutation(len(y))[:MOST_ROWS]
    y, outputs = y[picks], outputs[picks]
    centre = _measure(metric, task, y, outputs)(np.ones(len(y)))
    shrink = (len(picks) / len(x)) ** 0.5
    low, high = (score + shrink * (_interval(metric, task, y, outputs) - centre)).tolist()
    if metric == "r2" and 1 - low > UNBOUNDED * max(1 - score, 1):
        low = -np.inf
    return Assessment(metric, score, low, high, constant, linear, len(x))
