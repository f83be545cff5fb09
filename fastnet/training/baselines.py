"""What the simplest predictors score, for a network's scores to be held against."""

import numpy as np

from fastnet.data.dataset import Rows
from fastnet.data.examples import blocks
from fastnet.plumbing.aligned import aligned_zeros
from fastnet.settings.config import resolve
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
RATES = {"regression": 0.5, "multiclass": 2, "binary": 4, "multilabel": 4}  # 1 / largest curvature


def _constant_outputs(y: np.ndarray, task: str, n_outputs: int) -> np.ndarray:
    if task == "multiclass":
        shares = np.bincount(y[:, 0].astype(np.intp), minlength=n_outputs) / len(y)
        return np.log(np.maximum(shares, 1e-30))
    means = y.mean(axis=0, dtype=np.float64)
    if task == "regression":
        return means
    return np.log(np.maximum(means / np.maximum(1 - means, 1e-30), 1e-30))


def _one_layer(x: np.ndarray, n_outputs: int, **training: object) -> Stack:
    """With weights of 0."""
    config = resolve({"depth": 0, "dtype": x.dtype.name, **training}, x.shape[1])
    return Stack([config], [0], x.shape[1], n_outputs)


def _constant_scores(train: Rows, scorer: Scorer) -> Scores:
    """Of the best predictor of `train` that ignores its input."""
    y, task, n_outputs = scorer.rows.y, scorer.task, scorer.n_outputs
    nothing = np.zeros_like(y[:, :1])
    model = _one_layer(nothing, n_outputs)
    model.views().biases[0][:] = _constant_outputs(train.y, task, n_outputs)
    return model.score(Scorer(Rows(nothing, y), task, n_outputs))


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


def _descend(rows: Rows, task: str, n_outputs: int, penalty: float, steps: int) -> Stack:
    """Fit one layer to rows whose variance is at most 1 in any direction."""
    shared_by = 1 if task == "multiclass" else n_outputs  # the loss is a mean over so many
    model = _one_layer(
        rows.x,
        n_outputs,
        optimizer="momentum",
        lr=RATES[task] * shared_by,
        schedule="linear",
        weight_decay=penalty / shared_by * (2 if task == "regression" else 1),
        batch_size=BATCH,
        steps=steps,
        log_every=steps,
    )
    model.views().biases[0][:] = _constant_outputs(rows.y, task, n_outputs)
    model.begin(model.configs, Timetable.of(model.configs[0], len(rows.x), 0), task, rows)
    model.advance()
    model.end()
    return model


@np.errstate(all="ignore")  # data at the ends of the dtype's range get no linear scores
def _linear_model(train: Rows, task: str, n_outputs: int) -> Stack | None:
    """Ridge or logistic regression on standardised columns, as a network for unscaled ones.

    The penalty is scikit-learn's at C = alpha = 1, and grows with the features beyond 25, so that
    a wide table is not memorised. None where the weights alone would be too many.
    """
    (x, y), n_features = train, train.x.shape[1]
    if n_features * n_outputs > MOST_CELLS:
        return None
    if x.size > MOST_CELLS:
        picks = np.sort(np.random.default_rng(0).permutation(len(x))[: MOST_CELLS // n_features])
        x, y = x[picks], y[picks]
    x, x_offset, x_factor = _scaled(x)
    y_offset, y_factor = np.zeros(n_outputs), np.ones(n_outputs)
    if task == "regression":
        y, y_offset, y_factor = _scaled(y)
    if not np.isfinite(np.concatenate([x_offset, x_factor, y_offset, y_factor])).all():
        return None

    affordable = min(USUAL_STEPS, WEIGHT_UPDATES // (n_features * max(n_outputs, 8)))
    steps = max(affordable, FEWEST_EPOCHS * len(x) // BATCH, BATCH)
    penalty = max(1, n_features / 25) / len(x)  # no direction has less curvature than this
    directions, level = _main_directions(x, harmless=RATES[task] * steps * penalty)
    for rows in blocks(*x.shape):
        x[rows] -= x[rows] @ directions.T @ directions
    squares = np.einsum("ij,ij->i", x, x)
    # Squared error has no largest slope, so that one long row could throw the descent off.
    noise = NOISE * float(squares.max() if task == "regression" else squares.mean())
    shrink = float(level + noise) ** -0.5
    x *= shrink
    model = _descend(Rows(x, y), task, n_outputs, penalty * shrink**2, steps)

    [weights], [biases] = model.views(0).weights, model.views(0).biases
    y_scale = 1 / np.where(y_factor > 0, y_factor, np.inf)
    weights -= weights @ directions.T @ directions
    weights *= shrink * x_factor * y_scale[:, None]
    biases[:] = biases * y_scale + y_offset - weights @ x_offset.astype(np.float64)
    return model


def baseline_scores(train: Scorer, val: Scorer | None, linear: bool = True) -> dict[str, float]:
    """The `constant_` and `linear_` columns of `runs`."""
    model = _linear_model(train.rows, train.task, train.n_outputs) if linear else None
    found = {}
    for rows, scorer in {"train": train, "val": val}.items():
        if scorer:
            found[f"constant_{rows}"] = _constant_scores(train.rows, scorer)
            if model and np.isfinite((scores := model.score(scorer))["loss"]):
                found[f"linear_{rows}"] = scores
    return {
        f"{prefix}_{metric}": float(values[0])
        for prefix, scores in found.items()
        for metric, values in scores.items()
    }
