"""scikit-learn estimators over `Network`."""

import numbers
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state, column_or_1d, compute_class_weight
from sklearn.utils.multiclass import check_classification_targets, is_multilabel
from sklearn.utils.validation import check_is_fitted, validate_data

from fastnet.data.read.limits import check_shape
from fastnet.data.scaling import Scaling
from fastnet.data.splits import assign_rows
from fastnet.diagnosis.verdicts import FAILED
from fastnet.network.history import History
from fastnet.network.network import FIT_SETTINGS, Network, fit_prepared, prepared_split
from fastnet.plumbing.errors import InputError, unknown, warn
from fastnet.plumbing.wording import counted
from fastnet.settings import parse
from fastnet.settings.foreign import SCIKIT_LEARN, in_its_place
from fastnet.settings.keywords import document, takes
from fastnet.settings.setting import Setting
from fastnet.settings.table import DATA, MODEL, SETTINGS, TRAINING
from fastnet.training.objective import sample_weights

ROWS = {"dtype": [np.float64, np.float32], "accept_sparse": "csr"}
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


class _Batch(NamedTuple):
    """The rows of one call, checked, and without those of weight 0."""

    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None


class _MLP(BaseEstimator):
    n_jobs: int | None = None
    loss_curve_: list[float]

    @takes(PARAMETERS)
    def __init__(self, hidden: str | Sequence[int] = "64-64", **settings: Any) -> None:
        for name in settings.keys() - PARAMETERS.keys():
            raise TypeError(_unknown_parameter(name))
        # scikit-learn wants each argument kept under its own name, untouched until `fit`.
        self.hidden = hidden
        for name, setting in PARAMETERS.items():
            setattr(self, name, settings.get(name, setting.default))

    def set_params(self, **params: Any) -> Self:
        """As for any scikit-learn estimator."""
        for name in params.keys() & SCIKIT_LEARN.keys():
            raise InputError(_unknown_parameter(name))
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _checked(self, x: Any, y: Any, sample_weight: Any, is_first: bool) -> _Batch:
        if is_first:
            self.__dict__.pop("network_", None)  # so that a fit that fails leaves nothing half done
        x, y = validate_data(
            self, x, y, reset=is_first, multi_output=True, y_numeric=is_regressor(self), **ROWS
        )
        x, y, weights = _dense(x), _dense(y), sample_weights(sample_weight, x.shape[0])
        if weights is None or weights.all():
            return _Batch(x, y, weights)
        return _Batch(x[weights > 0], y[weights > 0], weights[weights > 0])

    def _start(self, batch: _Batch, task: str, n_outputs: int, is_partial: bool) -> Network:
        settings = self.get_params(deep=False)
        try:
            sizes = [batch.x.shape[1], *parse.widths(self.hidden), n_outputs]
        except ValueError as error:
            raise InputError(f"hidden must be {error}, not {self.hidden!r}.") from None
        seed = settings["random_state"]
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31)
        self.scaling_, self.loss_curve_ = None, []
        if settings["standardize"]:  # a column may be constant in the first part alone
            self.scaling_ = Scaling.fit(batch.x, batch.weights, 1 if is_partial else np.inf)
        model = {name: settings[name] for name in MODEL.keys() & PARAMETERS.keys()}
        return Network(sizes, task=task, seed=seed, **model)

    def _training(self, n_rows: int, is_partial: bool) -> dict[str, Any]:
        settings = {name: getattr(self, name) for name in TRAINING}
        if isinstance(settings["class_weight"], Mapping):  # it went into the rows' weights
            settings["class_weight"] = None
        if not is_partial:
            if settings["steps"] is None and settings["epochs"] is None:
                settings["steps"] = _default_steps(n_rows, settings["batch_size"])
            return settings
        if settings["patience"] is not None or settings["class_weight"] == "balanced":
            raise InputError(
                "partial_fit sees only some rows, so it takes no patience and no balanced "
                "classes. Use fit, or give class_weight a dict."
            )
        if settings["schedule"] != "constant" and settings["total_steps"] is None:
            raise InputError("partial_fit cannot know when the schedule ends. Set total_steps.")
        return settings | {"steps": None, "epochs": 1}

    def _held_out(self, batch: _Batch, network: Network) -> tuple[_Batch, tuple[Any, Any] | None]:
        """The rows to train on, and those for `patience` to watch."""
        (x, y, weights), settings = batch, self.get_params(deep=False)
        if settings["patience"] is None:
            return batch, None
        fraction = settings["val_fraction"]
        if not (isinstance(fraction, numbers.Real) and 0 < float(fraction) < 1):
            raise InputError(f"patience needs a val_fraction in (0, 1), not {fraction!r}.")
        strata = y if network.task in ("binary", "multiclass") else np.zeros(len(y), int)
        try:
            rows = assign_rows(strata, float(fraction), None, None, network.seed)
        except InputError:  # its remedy is a sweep's flag
            raise InputError(
                f"val_fraction={fraction} of n_samples={len(y)} leaves too few rows for "
                "patience to watch. Raise val_fraction, add rows, or set patience=None."
            ) from None
        train, val = rows.train(0), rows.val(0)
        kept = _Batch(x[train], y[train], None if weights is None else weights[train])
        return kept, (x[val], y[val])

    def _train(self, batch: _Batch, task: str, n_outputs: int, is_partial: bool) -> None:
        network = getattr(self, "network_", None) or self._start(batch, task, n_outputs, is_partial)
        network.use_cores(self.n_jobs)
        batch, validation = batch._replace(x=self._scaled(batch.x)), None
        if not is_partial:
            batch, validation = self._held_out(batch, network)
        settings = self._training(len(batch.x), is_partial)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Training diverged")  # an error, below
            split = prepared_split(network, batch.x, batch.y, validation)
            weights = sample_weights(batch.weights, len(batch.x))
            history = fit_prepared(network, split, settings, weights, logs_epochs=True)
        history.standardize = bool(self.scaling_)
        if history.status == "diverged":
            self.__dict__.pop("network_", None)
            evidence = history.verdict.evidence
            raise InputError(f"Training diverged at step {history.steps_done}. {evidence}")
        is_squared = self.get_params()["criterion"] == "squared_error"
        is_doubtful = not is_partial and (is_squared or _may_have_failed(history, batch.y, task))
        if is_doubtful and history.verdict.verdict in FAILED:
            warn(f"Training failed, as {history.verdict}", ConvergenceWarning)
        self.network_, self.history_ = network, history
        self.loss_curve_ += history.epoch_losses()
        self.n_iter_, self.loss_ = len(self.loss_curve_), history.last_loss

    def _scaled(self, x: np.ndarray) -> np.ndarray:
        return Scaling(*self.scaling_).apply(x) if self.scaling_ else x

    def _inputs(self, x: Any) -> np.ndarray:
        check_is_fitted(self, "network_")
        self.network_.use_cores(self.n_jobs)
        return self._scaled(_dense(validate_data(self, x, reset=False, **ROWS)))


class MLPClassifier(ClassifierMixin, _MLP):
    """A dense network for labels, or for columns of 0 and 1, as a scikit-learn estimator.

    `fit` sets `classes_`, `network_`, `history_` and `loss_curve_`. If training fails it warns with
    the verdict, and if it diverges it raises InputError.

    Args:
        hidden: Each hidden layer's width, as "64-32" or (64, 32). "" is a linear model.
        **settings

    >>> MLPClassifier("16", lr=0.01).fit([[0], [1], [2], [3]], [0, 1, 1, 0]).predict([[1.5]])
    array([1])
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train from the start.

        Args:
            X: (samples, features), dense or sparse.
            y: A label for each row, or a column of 0 and 1 for each label.
            sample_weight: For each row, how many it counts as.
        """
        return self._fit(self._checked(X, y, sample_weight, is_first=True), None, is_partial=False)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One more pass over these rows. The first call's rows set the scaling.

        Args:
            X: As for `fit`.
            y: As for `fit`.
            classes: Every label that will come. The first call needs it.
            sample_weight: As for `fit`.
        """
        if is_first := not hasattr(self, "network_"):
            if classes is None:
                raise InputError("classes must be passed on the first call to partial_fit.")
        elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise InputError(f"classes must stay as they were at first: {self.classes_}.")
        batch = self._checked(X, y, sample_weight, is_first)
        return self._fit(batch, np.unique(classes) if is_first else self.classes_, is_partial=True)

    def _fit(self, batch: _Batch, classes: np.ndarray | None, is_partial: bool) -> Self:
        check_classification_targets(batch.y)
        if is_multilabel(batch.y):
            if isinstance(self.get_params()["class_weight"], Mapping):
                raise InputError("class_weight needs one class for each row. Use sample_weight.")
            self.classes_, n_labels = np.arange(batch.y.shape[1]), batch.y.shape[1]
            self._train(batch._replace(y=batch.y.astype(int)), "multilabel", n_labels, is_partial)
            return self
        y = column_or_1d(batch.y, warn=True)
        classes = np.unique(y) if classes is None else classes
        if len(classes) == 1:
            raise InputError("y has only one class, so there is nothing to learn. Add another.")
        if len(strangers := np.setdiff1d(y, classes)):
            raise InputError(f"y has {strangers}, which are not among the classes {classes}.")
        self.classes_, weights = classes, batch.weights
        indices = np.searchsorted(classes, y)
        if isinstance(by_label := self.get_params()["class_weight"], Mapping):
            by_row = compute_class_weight(dict(by_label), classes=classes, y=y)[indices]
            weights = by_row if weights is None else by_row * weights
        task, n_outputs = ("binary", 1) if len(classes) == 2 else ("multiclass", len(classes))
        self._train(_Batch(batch.x, indices, weights), task, n_outputs, is_partial)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """A label for each row of X; after multilabel targets, (samples, labels) of 0 and 1."""
        inputs = self._inputs(X)
        indices = self.network_.predict(inputs)
        return indices if self.network_.task == "multilabel" else self.classes_[indices]

    def predict_proba(self, X: Any) -> np.ndarray:
        """(samples, classes) for the rows X, in the order of `classes_`."""
        inputs = self._inputs(X)
        return self.network_.predict_proba(inputs)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba` for the rows X."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class MLPRegressor(RegressorMixin, _MLP):
    """A dense network for one or several quantities, as a scikit-learn estimator.

    Targets are always standardised for training; predictions are in their own units.

    Args:
        hidden: Each hidden layer's width, as "64-32" or (64, 32). "" is a linear model.
        **settings

    >>> MLPRegressor("", lr=0.01).fit([[0], [1], [2]], [10, 30, 50]).predict([[3]]).round()
    array([70.])
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train from the start.

        Args:
            X: (samples, features), dense or sparse.
            y: (samples,), or (samples, targets).
            sample_weight: For each row, how many it counts as.
        """
        return self._fit(self._checked(X, y, sample_weight, is_first=True), is_partial=False)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One more pass over these rows. The first call's rows set the scaling.

        Args:
            X: As for `fit`.
            y: As for `fit`.
            sample_weight: As for `fit`.
        """
        batch = self._checked(X, y, sample_weight, is_first=not hasattr(self, "network_"))
        return self._fit(batch, is_partial=True)

    def _fit(self, batch: _Batch, is_partial: bool) -> Self:
        columns = batch.y.reshape(len(batch.y), -1)
        if not hasattr(self, "network_"):
            self.target_offset_, self.target_scale_ = Scaling.fit(columns, batch.weights, 1)
        if columns.shape[1] != (n_targets := len(self.target_scale_)):
            raise InputError(
                f"y has {counted(columns.shape[1], 'column')}, but the first fit had {n_targets}. "
                "Give the same targets, or start again with fit."
            )
        scaled = (columns - self.target_offset_) / self.target_scale_
        self._train(batch._replace(y=scaled), "regression", columns.shape[1], is_partial)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """For the rows X: (samples,), or (samples, targets) where there are several."""
        inputs = self._inputs(X)
        return self.network_.predict(inputs) * self.target_scale_ + self.target_offset_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


document(MLPClassifier, PARAMETERS)
document(MLPRegressor, PARAMETERS)


def _unknown_parameter(name: str) -> str:
    if name in SCIKIT_LEARN:
        return in_its_place(name)
    return str(unknown("parameter", name, PARAMETERS))


def _dense(rows: Any) -> np.ndarray:
    """The kernels skip zeros, but take them stored."""
    if not issparse(rows):
        return rows
    check_shape(
        "The sparse matrix", rows.shape[0], rows.shape[1], "Use fewer columns, or partial_fit."
    )
    return rows.toarray()


def _may_have_failed(history: History, y: np.ndarray, task: str) -> bool:
    """A verdict costs a few milliseconds, which a fit that is plainly sound is spared.

    Of many classes, a network can take a third off the loss and still tell few of them apart.
    """
    constant = 1.0  # on standardised targets
    if task == "multilabel":
        return True
    if task != "regression":
        shares = np.unique_counts(y).counts / len(y)
        constant = float(-shares @ np.log(shares))
    gain = 1 - history.last_loss / constant
    return not (history.best_step != 0 and gain >= (0.5 if task == "multiclass" else 0.15))


def _default_steps(n_rows: int, batch_size: Any) -> int:
    batch = FIT_SETTINGS["batch_size"].parse(batch_size)
    steps_per_epoch = 1 if batch == "full" else -(-n_rows // int(batch))
    return max(FEWEST_DEFAULT_STEPS, DEFAULT_EPOCHS * steps_per_epoch)
