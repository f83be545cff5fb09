"""Which score a run is judged by, and what a difference in it is worth."""

from collections.abc import Mapping
from typing import Any

import numpy as np

UNEVEN = 0.88  # two classes are less even than this once one has a quarter of the rows or fewer
SLIGHT, CLEAR, CERTAIN = 0.02, 0.05, 0.09  # differences in score


@np.errstate(all="ignore")
def _entropy(runs: Any) -> np.ndarray:
    """Of the classes: a constant predictor's loss, if that is the plain cross-entropy.

    Otherwise from the commonest's share, with the others taken as equal, which is exact for two.
    """
    most, chance = runs["constant_train_accuracy"], runs["constant_train_balanced_accuracy"]
    by_share = -most * np.log(most) - (1 - most) * np.log((1 - most) / (1 / chance - 1))
    is_plain = (runs["criterion"] != "squared_error") & (runs["class_weight"] != "balanced")
    return np.where(is_plain, runs["constant_train_loss"], by_share)


def evenness(runs: Any) -> Any:
    """The effective number of classes over their real number: 1 if they are equally common."""
    with np.errstate(over="ignore"):  # a regression's loss, which then meets a NaN
        return np.exp(_entropy(runs)) * runs["constant_train_balanced_accuracy"]


def usual_metrics(is_uneven: bool) -> tuple[str, ...]:
    """The first of these that was measured ranks.

    A network that has learned a rare class may still never predict it, so that its balanced
    accuracy is that of chance. AUC sees what it learned.
    """
    return ("auc", "balanced_accuracy") if is_uneven else ("balanced_accuracy", "r2")


def judged_scores(runs: Mapping[str, np.ndarray], asked: str = "loss") -> dict[str, np.ndarray]:
    """Each run's score and loss beside the baselines', on validation rows if there are any.

    runs: of one data set. The score is the metric that is `asked` for, unless that is the loss:
    margins need a scale on which 1 is perfect. Where no metric is defined, it is the share of a
    constant's loss that went.
    """
    rows = "val" if runs["n_val"].any() else "train"
    metrics = (asked,) * (asked != "loss") + usual_metrics(evenness(runs).mean() < UNEVEN)
    found = {"loss": runs[f"{rows}_loss"], "constant_loss": runs[f"constant_{rows}_loss"]}
    # A rare class leaves fewer rows that tell: 4p(1 - p) of them, which follows from its entropy.
    is_two_way = runs["constant_train_balanced_accuracy"] == 0.5
    entropy = np.where(is_two_way, _entropy(runs) / np.log(2), 1)
    found["n_rows"] = np.maximum(runs[f"n_{rows}"] * entropy ** np.log(4), 1)
    columns = {"score": rows, "chance": f"constant_{rows}", "linear": f"linear_{rows}"}
    columns |= {"train_score": "train", "train_chance": "constant_train"}
    found["metric"] = np.full(len(found["loss"]), f"{rows}_loss", object)
    with np.errstate(all="ignore"):
        for name, column in columns.items():
            constant = runs[f"constant_{column.rpartition('_')[2]}_loss"]
            found[name] = 1 - runs[f"{column}_loss"] / constant
    for metric in reversed(metrics):
        is_defined = ~np.isnan(runs[f"constant_{rows}_{metric}"])
        found["metric"][is_defined] = f"{rows}_{metric}"
        for name, column in columns.items():
            found[name] = np.where(is_defined, runs[f"{column}_{metric}"], found[name])
    return found


def luck(score: float, n_rows: float) -> float:
    """Two standard errors of a score, taken as a share of so many rows."""
    share = min(max(score, 0.1), 0.9)
    return 2 * (share * (1 - share) / n_rows) ** 0.5


def margin(score: float, n_rows: float) -> float:
    """By how much a score must fall short to be clearly lower."""
    return min(max(luck(score, n_rows), CLEAR), CERTAIN)
