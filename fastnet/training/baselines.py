"""What the simplest predictors score, for a network's scores to be held against."""

import numpy as np

from fastnet.data.dataset import Rows
from fastnet.settings.config import resolve
from fastnet.training.scoring import Scorer
from fastnet.training.stack import Stack


def _constant_outputs(y: np.ndarray, task: str, n_outputs: int) -> np.ndarray:
    if task == "multiclass":
        shares = np.bincount(y[:, 0].astype(np.intp), minlength=n_outputs) / len(y)
        return np.log(np.maximum(shares, 1e-30))
    means = y.mean(axis=0, dtype=np.float64)
    if task == "regression":
        return means
    return np.log(np.maximum(means / np.maximum(1 - means, 1e-30), 1e-30))


def constant_scores(train: Rows, scorer: Scorer) -> dict[str, float]:
    """Of the best predictor of `train` that ignores its input."""
    y, task, n_outputs = scorer.rows.y, scorer.task, scorer.n_outputs
    stack = Stack([resolve({"depth": 0, "dtype": y.dtype.name}, 1)], [0], 1, n_outputs)
    stack.views().biases[0][:] = _constant_outputs(train.y, task, n_outputs)
    scores = stack.score(Scorer(Rows(np.zeros_like(y[:, :1]), y), task, n_outputs))
    return {metric: float(values[0]) for metric, values in scores.items()}
