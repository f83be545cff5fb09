"""What the simplest predictors score, for a network's scores to be held against."""

from functools import partial
from typing import NamedTuple

import numpy as np

from fastnet.data.dataset import Rows
from fastnet.data.examples import blocks
from fastnet.plumbing.aligned import aligned_zeros
from fastnet.settings.config import resolve
from fastnet.training.objective import balancing_weights, row_weights
from fastnet.training.scoring import Scorer, Scores
from fastnet.training.stack import Stack
from fastnet.training.timetable import Timetable

# The linear model's work follows from the data's shape alone, so that every sweep finds the same.
MOST_CELLS = 2**24  # of the rows that it is fitted on, and of its weights
BATCH, FEWEST_EPOCHS, USUAL_STEPS = 64, 3, 2000
WEIGHT_UPDATES = 3_000_000  # steps x features x outputs, beyond which only the epochs count
FURTHEST = 8  # from its column's mean, in the units that a value is scaled to
MAIN_DIRECTIONS = 8
NOISE = 0.125  # of a row's squared length: what the luck of a batch adds to the largest variance
REPEATS = 8  # of a row on average, where rows are repeated in proportion to their weights


class Loss(NamedTuple):
    """What a baseline minimises and reports, so that it is the networks' own."""

    task: str
    n_outputs: int
    criterion: str | None

    @property
    def is_squared(self) -> bool:
        return self.task == "regression" or self.criterion == "squared_error"

    @property
    def rate(self) -> float:
        """1 / its largest curvature."""
        return 0.5 if self.is_squared else 2 if self.task == "multiclass" else 4


def _constant_outputs(y: np.ndarray, loss: Loss, weights: np.ndarray | None = None) -> np.ndarray:
    if loss.task == "multiclass":
        means = np.bincount(y[:, 0].astype(np.intp), weights, loss.n_outputs) / len(y)
    else:
        means = (y if weights is None else y * weights[:, None]).mean(axis=0, dtype=np.float64)
    if loss.is_squared:
        return means
    odds = means if loss.task == "multiclass" else means / np.maximum(1 - means, 1e-30)
    return np.log(np.maximum(odds, 1e-30))


def _one_layer(x: np.ndarray, loss: Loss, **training: object) -> Stack:
    """With weights of 0."""
    model = {"depth": 0, "dtype": x.dtype.name, "criterion": loss.criterion}
    return Stack([resolve(model | training, x.shape[1])], [0], x.shape[1], loss.n_outputs)


def _constant_scores(train: Rows, y: np.ndarray, loss: Loss, by_class: np.ndarray | None) -> Scores:
    """On the targets y, of the best predictor of `train` that ignores its input."""
    nothing = np.zeros_like(y[:, :1])
    model = _one_layer(nothing, loss)
    outputs = _constant_outputs(train.y, loss, row_weights(train.y, by_class))
    if loss.task == "multiclass" and not loss.is_squared:
        # A class that training lacks counts as half a row, or any network would beat this loss.
        outputs[np.setdiff1d(y, train.y).astype(np.intp)] = np.log(0.5 / len(train.y))
    model.views().biases[0][:] = outputs
    model.class_weights = by_class
    return model.score(Scorer(Rows(nothing, y), loss.task, loss.n_outputs))


def _scaled(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(columns - offset) * factor, the offset and the factor: each column gets a spread of 1.

    One that is nearly always the same, as a rare category is, gets less: it has little to tell.
    """
    offset = columns.mean(axis=0)
    reach = np.maximum(columns.max(axis=0) - offset, offset - columns.min(axis=0))
    factor = 1 / np.where(reach > 0, reach, np.inf)  # first, so that no square overflows
    scaled = np.subtract(columns, offset, out=aligned_zeros(columns.shape, columns.dtype))
    scaled *= factor
    scaled -= (left := scaled.mean(axis=0))  # what rounding left of the mean
    spread = np.sqrt(np.einsum("ij,ij->j", scaled, scaled) / len(scaled))
    scaled *= (further := 1 / np.maximum(spread, 1 / FURTHEST))
    return scaled, offset + left * reach, factor * further


def _main_directions(x: np.ndarray, harmless: float) -> tuple[np.ndarray, float]:
    """D, such that x - x D' D has lost what its columns share, and its largest variance then.

    Descent would crawl along every other direction while those few set its rate. A variance up
    to `harmless` is left as it is.
    """
    sample = x[:: max(1, len(x) // BATCH)].astype(np.float64)
    squares, mixes = np.linalg.eigh(sample @ sample.T)
    variances = squares / len(sample)
    level = max(1, harmless, variances[-min(MAIN_DIRECTIONS + 1, len(sample))])
    main = variances > level
    removed = 1 - np.sqrt(level / variances[main])
    directions = (mixes[:, main] * np.sqrt(removed / squares[main])).T @ sample
    return directions.astype(x.dtype), level


def _descend(rows: Rows, loss: Loss, penalty: float, steps: int) -> Stack:
    """Fit one layer to rows whose variance is at most 1 in any direction."""
    is_softmax = loss.task == "multiclass" and not loss.is_squared
    shared_by = 1 if is_softmax else loss.n_outputs  # the loss is a mean over so many
    model = _one_layer(
        rows.x,
        loss,
        optimizer="momentum",
        lr=loss.rate * shared_by,
        schedule="linear",
        weight_decay=penalty / shared_by * (2 if loss.is_squared else 1),
        batch_size=BATCH,
        steps=steps,
        log_every=steps,
    )
    model.views().biases[0][:] = _constant_outputs(rows.y, loss)
    model.begin(model.configs, Timetable.of(model.configs[0], len(rows.x), 0), loss.task, rows)
    model.advance()
    model.end()
    return model


@np.errstate(all="ignore")  # data at the ends of the dtype's range get no linear scores
def _linear_model(train: Rows, loss: Loss, by_class: np.ndarray | None) -> Stack | None:
    """Ridge or logistic regression on standardised columns, as a network for unscaled ones.

    The penalty is scikit-learn's at C = alpha = 1, and grows with the features beyond 25, so that
    a wide table is not memorised. None where the weights alone would be too many.
    """
    (x, y), n_features, (task, n_outputs, _) = train, train.x.shape[1], loss
    if n_features * n_outputs > MOST_CELLS:
        return None
    n_rows = min(len(x), MOST_CELLS // n_features)
    if (by_row := row_weights(y, by_class)) is not None:  # a heavy row would jolt the descent
        count = min(REPEATS * len(x), MOST_CELLS // n_features)
        picks = by_row.cumsum().searchsorted((np.arange(count) + 0.5) * (len(x) / count))
        x, y = x[picks], y[picks]
    elif n_rows < len(x):
        picks = np.sort(np.random.default_rng(0).permutation(len(x))[:n_rows])
        x, y = x[picks], y[picks]
    x, x_offset, x_factor = _scaled(x)
    y_offset, y_factor = np.zeros(n_outputs), np.ones(n_outputs)
    if task == "regression":
        y, y_offset, y_factor = _scaled(y)
    if not np.isfinite(np.concatenate([x_offset, x_factor, y_offset, y_factor])).all():
        return None

    affordable = min(USUAL_STEPS, WEIGHT_UPDATES // (n_features * max(n_outputs, 8)))
    steps = max(affordable, FEWEST_EPOCHS * n_rows // BATCH, BATCH)
    penalty = max(1, n_features / 25) / n_rows  # no direction has less curvature than this
    directions, level = _main_directions(x, harmless=loss.rate * steps * penalty)
    for rows in blocks(*x.shape) if len(directions) else ():
        x[rows] -= x[rows] @ directions.T @ directions
    squares = np.einsum("ij,ij->i", x, x)
    # Squared error has no largest slope, so that one long row could throw the descent off.
    noise = NOISE * float(squares.max() if loss.is_squared else squares.mean())
    shrink = float(level + noise) ** -0.5
    x *= shrink
    model = _descend(Rows(x, y), loss, penalty * shrink**2, steps)

    [weights], [biases] = model.views(0).weights, model.views(0).biases
    y_scale = 1 / np.where(y_factor > 0, y_factor, np.inf)
    weights -= weights @ directions.T @ directions
    weights *= shrink * x_factor * y_scale[:, None]
    biases[:] = biases * y_scale + y_offset - weights @ x_offset.astype(np.float64)
    model.class_weights = by_class
    return model


def baseline_scores(
    train: Scorer,
    val: Scorer | None,
    linear: bool = True,
    criterion: str | None = None,
    class_weight: str = "none",
) -> dict[str, float]:
    """The `constant_` and `linear_` columns of `runs`, under the runs' own loss."""
    loss, is_balanced = Loss(train.task, train.n_outputs, criterion), class_weight == "balanced"
    by_class = balancing_weights(train.rows.y, train.n_outputs) if is_balanced else None
    model = _linear_model(train.rows, loss, by_class) if linear else None
    found = {}
    for rows, scorer in {"train": train, "val": val}.items():
        if scorer:
            constant = partial(_constant_scores, train.rows, scorer.rows.y, loss)
            found[f"constant_{rows}"] = constant(None)
            if is_balanced:  # all classes tie, so the other scores stay those of the commonest
                found[f"constant_{rows}"]["loss"] = constant(by_class)["loss"]
            if model and np.isfinite((scores := model.score(scorer))["loss"]):
                found[f"linear_{rows}"] = scores
    return {
        f"{prefix}_{metric}": float(values[0])
        for prefix, scores in found.items()
        for metric, values in scores.items()
    }
