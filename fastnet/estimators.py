"""scikit-learn estimators over `Network`."""

import numbers
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state, compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from fastnet.data.encoding import mean_and_std
from fastnet.data.examples import blocks
from fastnet.data.splits import assign_rows
from fastnet.diagnosis.verdicts import FAILED
from fastnet.network.history import History
from fastnet.network.network import FIT_SETTINGS, NETWORK_SETTINGS, Network
from fastnet.plumbing.aligned import aligned_zeros
from fastnet.plumbing.errors import InputError, unknown
from fastnet.settings import parse
from fastnet.settings.keywords import document, takes
from fastnet.settings.setting import Setting
from fastnet.settings.table import DATA, MODEL, SETTINGS, TRAINING

FLOATS = [np.float64, np.float32]
DEFAULT_EPOCHS = 20
FEWEST_DEFAULT_STEPS = 1000


PARAMETERS = {
    **{n: s for n, s in (MODEL | TRAINING).items() if n not in ("depth", "width", "hidden")},
    "init": replace(MODEL["init"], default="lecun_normal"),  # validates better in shallow networks
    "steps": replace(
        TRAINING["steps"], default=None, help="Left out, 20 epochs but at least 1,000."
    ),
    "val_fraction": replace(DATA["val_fraction"], default=0.1, help="Held out, with `patience`."),
    "standardize": replace(DATA["standardize"], help="Scale each feature on the rows of `fit`."),
    "random_state": replace(SETTINGS["seed"], name="random_state", default=0, help="The seed."),
    "n_jobs": Setting("n_jobs", int, int, None, "The most cores that a large network may use."),
}


class _MLP(BaseEstimator):
    n_jobs: int | None

    @takes(PARAMETERS)
    def __init__(self, hidden: str | Sequence[int] = "64-64", **settings: Any) -> None:
        for name in settings.keys() - PARAMETERS.keys():
            raise TypeError(str(unknown("parameter", name, PARAMETERS)))
        # scikit-learn wants each argument kept under its own name, untouched until `fit`.
        self.hidden = hidden
        for name, setting in PARAMETERS.items():
            setattr(self, name, settings.get(name, setting.default))

    def _train(
        self,
        x: np.ndarray,
        y: np.ndarray,
        task: str,
        n_outputs: int,
        weights: np.ndarray | None = None,
    ) -> None:
        settings = self.get_params(deep=False)
        if weights is not None:
            settings["class_weight"] = None
        hidden, val_fraction = settings.pop("hidden"), settings.pop("val_fraction")
        try:
            sizes = [x.shape[1], *parse.widths(hidden), n_outputs]
        except ValueError as error:
            raise InputError(f"hidden must be {error}, not {hidden!r}.") from None
        seed, n_jobs = settings.pop("random_state"), settings.pop("n_jobs")
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31)

        self.scaling_ = _scaling(x) if settings.pop("standardize") else None
        x = self._scaled(x)
        validation = None
        if settings["patience"] is not None:
            if not (isinstance(val_fraction, numbers.Real) and 0 < float(val_fraction) < 1):
                raise InputError(f"patience needs a val_fraction in (0, 1), not {val_fraction!r}.")
            strata = np.zeros(len(y), int) if task == "regression" else y
            try:
                rows = assign_rows(strata, float(val_fraction), None, None, int(seed))
            except InputError:  # its remedy is a sweep's flag
                raise InputError(
                    f"val_fraction={val_fraction} of n_samples={len(y)} leaves too few rows for "
                    "patience to watch. Raise val_fraction, add rows, or set patience=None."
                ) from None
            validation = x[rows.val(0)], y[rows.val(0)]
            x, y = x[rows.train(0)], y[rows.train(0)]
            weights = None if weights is None else weights[rows.train(0)]
        if settings["steps"] is None and settings["epochs"] is None:
            settings["steps"] = _default_steps(len(x), settings["batch_size"])

        model = {name: settings.pop(name) for name in NETWORK_SETTINGS.keys() & settings.keys()}
        network = Network(sizes, task=task, seed=seed, **model)
        network.use_cores(n_jobs)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Training diverged")  # an error, below
            history = network.fit(x, y, validation, weights, **settings)
        history.standardize = bool(self.scaling_)
        if history.status == "diverged":
            evidence = history.verdict.evidence
            raise InputError(f"Training diverged at step {history.steps_done}. {evidence}")
        is_doubtful = model["criterion"] == "squared_error" or _may_have_failed(history, y, task)
        if is_doubtful and history.verdict.verdict in FAILED:
            warnings.warn(
                f"Training failed, as {history.verdict}", ConvergenceWarning, stacklevel=3
            )
        self.network_, self.history_ = network, history

    def _scaled(self, x: np.ndarray) -> np.ndarray:
        if not self.scaling_:
            return x
        mean, std = (values.astype(x.dtype) for values in self.scaling_)  # half the work in float32
        scaled, divisor = aligned_zeros(x.shape, x.dtype), np.where(std > 0, std, np.inf)
        for rows in blocks(*x.shape):
            np.divide(x[rows] - mean, divisor, out=scaled[rows])
        return scaled

    def _inputs(self, x: Any) -> np.ndarray:
        check_is_fitted(self, "network_")
        self.network_.use_cores(self.n_jobs)
        return self._scaled(validate_data(self, x, reset=False, dtype=FLOATS))


class MLPClassifier(ClassifierMixin, _MLP):
    """A dense network for labels, as a scikit-learn estimator.

    `fit` sets `classes_`, `network_` and `history_`. If training fails it warns with the verdict,
    and if it diverges it raises InputError.

    Args:
        hidden: Each hidden layer's width, as "64-32" or (64, 32). "" is a linear model.
        **settings

    >>> MLPClassifier("16", lr=0.01).fit([[0], [1], [2], [3]], [0, 1, 1, 0]).predict([[1.5]])
    array([1])
    """

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=FLOATS)
        check_classification_targets(y)
        self.classes_, indices = np.unique(y, return_inverse=True)
        n_classes = len(self.classes_)
        if n_classes == 1:
            raise InputError("y has only one class, so there is nothing to learn. Add another.")
        task, n_outputs = ("binary", 1) if n_classes == 2 else ("multiclass", n_classes)
        by_label = self.get_params()["class_weight"]  # scikit-learn's may also be a dict
        weights = compute_sample_weight(by_label, y) if isinstance(by_label, dict) else None
        self._train(X, indices, task, n_outputs, weights)
        return self

    def predict(self, X: Any) -> np.ndarray:
        inputs = self._inputs(X)
        return self.classes_[self.network_.predict(inputs)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """(samples, classes), in the order of `classes_`."""
        inputs = self._inputs(X)
        return self.network_.predict_proba(inputs)


class MLPRegressor(RegressorMixin, _MLP):
    """A dense network for one or several quantities, as a scikit-learn estimator.

    Targets are always standardised for training; predictions are in their own units.

    Args:
        hidden: Each hidden layer's width, as "64-32" or (64, 32). "" is a linear model.
        **settings

    >>> MLPRegressor("", lr=0.01).fit([[0], [1], [2]], [10, 30, 50]).predict([[3]]).round()
    array([70.])
    """

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=FLOATS, multi_output=True, y_numeric=True)
        columns = y.reshape(len(y), -1)
        self.target_offset_, self.target_scale_ = _scaling(columns, constant=1)
        scaled = (columns - self.target_offset_) / self.target_scale_
        self._train(X, scaled, "regression", columns.shape[1])
        return self

    def predict(self, X: Any) -> np.ndarray:
        inputs = self._inputs(X)
        return self.network_.predict(inputs) * self.target_scale_ + self.target_offset_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


document(MLPClassifier, PARAMETERS)
document(MLPRegressor, PARAMETERS)


def _scaling(values: np.ndarray, constant: float = np.inf) -> tuple[np.ndarray, np.ndarray]:
    """What to subtract and divide by. By default a constant column becomes 0, for any input."""
    mean, std = mean_and_std(values, np.arange(len(values)))
    return mean, np.where(std > 0, std, constant)


def _may_have_failed(history: History, y: np.ndarray, task: str) -> bool:
    """A verdict costs a few milliseconds, which a fit that is plainly sound is spared.

    Of many classes, a network can take a third off the loss and still tell few of them apart.
    """
    constant = 1.0  # on standardised targets
    if task != "regression":
        shares = np.unique_counts(y).counts / len(y)
        constant = float(-shares @ np.log(shares))
    gain = 1 - history.last_loss / constant
    return not (history.best_step != 0 and gain >= (0.5 if task == "multiclass" else 0.15))


def _default_steps(n_rows: int, batch_size: Any) -> int:
    batch = FIT_SETTINGS["batch_size"].parse(batch_size)
    steps_per_epoch = 1 if batch == "full" else -(-n_rows // int(batch))
    return max(FEWEST_DEFAULT_STEPS, DEFAULT_EPOCHS * steps_per_epoch)
