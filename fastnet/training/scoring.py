"""Loss, accuracy, balanced accuracy, AUC and R2 of a stack of networks on one set of rows."""

import numpy as np

from fastnet.data.dataset import Rows
from fastnet.kernels.engine import require
from fastnet.kernels.inference import Inferred
from fastnet.kernels.scores import Positives, rank_sums

WORST = {"loss": np.inf, "accuracy": 0.0, "balanced_accuracy": 0.0, "auc": 0.0, "r2": -np.inf}
Scores = dict[str, np.ndarray]  # by metric, then by run; without the metrics that do not apply


def _shares(counts: np.ndarray) -> np.ndarray:
    """Factors that average hits / counts over the counts that are not 0."""
    present = counts > 0
    return present / np.where(present, counts, 1) / max(int(present.sum()), 1)


class Scorer:
    """Every metric but AUC is a weighted sum of the kernels' tallies. With several outputs, each
    is the mean over outputs; a softmax's AUC is the mean of each class against the rest."""

    def __init__(self, rows: Rows, task: str, n_outputs: int) -> None:
        self.rows, self.task, self.n_outputs = rows, task, n_outputs
        y, n = rows.y, len(rows.y)
        self.factors: dict[str, np.ndarray] = {}
        self._positives: tuple[np.ndarray, ...] = ()  # their rows, and their outputs
        if task == "regression":
            spread = n * y.var(axis=0, dtype=np.float64) * (y != y[0]).any(axis=0)
            if spread.any():
                self.factors["r2"] = _shares(spread)
        else:
            if task == "multiclass":
                self._positives = np.arange(n), y[:, 0].astype(np.intp)
            else:
                self._positives = tuple(map(np.ascontiguousarray, np.nonzero(y >= 0.5)))
            ones = self._n_positive = np.bincount(self._positives[1], minlength=n_outputs)
            counts = ones if task == "multiclass" else np.column_stack([n - ones, ones]).ravel()
            self.factors["accuracy"] = np.full(len(counts), 1 / counts.sum())
            self.factors["balanced_accuracy"] = _shares(counts)
        self.curve_metric = next(iter(self.factors), None)

    @property
    def curve_factors(self) -> np.ndarray:
        """What the training loop needs to log `curve_metric`."""
        return self.factors[self.curve_metric] if self.curve_metric else np.empty(0)

    def finish(self, metric: str, weighted_sum: np.ndarray) -> np.ndarray:
        if metric == "r2":
            return 1 - weighted_sum
        return np.round(weighted_sum, 14)  # so that equal scores tie, and a perfect one is 1

    def __call__(self, inferred: Inferred) -> Scores:
        """It leaves the outputs sorted, since a copy would take half as long as the sorting."""
        outputs, losses, tallies = inferred
        scores = {"loss": losses * (1 / len(self.rows.y))}
        with np.errstate(all="ignore"):
            for metric, factors in self.factors.items():
                terms = tallies[:, : len(factors)] * factors
                scores[metric] = self.finish(metric, terms.cumsum(axis=1)[:, -1])
        if self.task != "regression":
            scores |= self._auc(outputs)
        set_worst(scores, ~np.isfinite(scores["loss"]))
        return scores

    def _auc(self, outputs: np.ndarray) -> Scores:
        ones = self._n_positive
        require(outputs.shape[1:] == (self.n_outputs, len(self.rows.y)), "what is scored")
        pairs = ones * (outputs.shape[2] - ones)
        if not pairs.any():
            return {}
        sums = np.zeros(outputs.shape[:2])
        rows, columns = self._positives
        scores = outputs.reshape(len(outputs), -1).take(columns * outputs.shape[2] + rows, axis=1)
        outputs.sort()
        rank_sums(outputs, Positives(columns, scores, *np.empty((2, len(rows)), np.intp)), sums)
        wins = (sums - ones * (ones + 1) / 2) * _shares(pairs)
        return {"auc": self.finish("auc", wins.cumsum(axis=1)[:, -1])}


def set_worst(scores: Scores, failed: np.ndarray) -> None:
    for metric, values in scores.items():
        values[failed] = WORST[metric]
