"""One dense network, on the same kernels as a sweep."""

import io
import os
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastnet.data.dataset import Rows, Split
from fastnet.data.preparation import Preparation
from fastnet.kernels.layout import Parameters
from fastnet.network import saving
from fastnet.network.history import History
from fastnet.network.saving import Contents
from fastnet.plumbing.blas import one_blas_thread
from fastnet.plumbing.cores import cores_for
from fastnet.plumbing.errors import InputError, warn
from fastnet.plumbing.files import replacing
from fastnet.settings.config import override, parse_single, resolve
from fastnet.settings.keywords import document, takes
from fastnet.settings.table import MODEL, SETTINGS, SWEPT, TREATMENT
from fastnet.training import initialize, memory
from fastnet.training.objective import as_logits, sample_weights
from fastnet.training.scoring import Scorer
from fastnet.training.timetable import Timetable
lazy from fastnet.network.torch_export import to_torch
lazy from fastnet.network.torch_import import Blueprint

if TYPE_CHECKING:
    import torch

NETWORK_SETTINGS = MODEL | {
    "task": SETTINGS["task"],
    "seed": replace(SETTINGS["seed"], default=0, help="Of the first weights, batches and dropout."),
}
FIT_SETTINGS = {name: setting for name, setting in SWEPT.items() if name not in MODEL | TREATMENT}
# `sizes` says what these would.
_SHOWN = {n: s for n, s in NETWORK_SETTINGS.items() if n not in ("depth", "width", "hidden")}


class Network:
    """One dense network. x is always (samples, features), and is not rescaled.

    Args:
        sizes: From the inputs to the outputs: [3, 4, 1] has one hidden layer of 4 units.
        **settings

    >>> import fastnet
    >>> x, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["no", "yes", "yes", "no"]
    >>> net = fastnet.Network([2, 16, 1], activation="tanh")
    >>> net.fit(x, y, lr=0.01).status
    'completed'
    >>> net.predict(x).tolist()
    ['no', 'yes', 'yes', 'no']
    """

    @takes(_SHOWN)
    def __init__(self, sizes: Sequence[int], **settings: Any) -> None:
        self._hold(Contents.blank(sizes, parse_single(settings, NETWORK_SETTINGS), {}))
        with one_blas_thread():
            self._stack.start()
        initialize.warn_of_critical(self._stack.configs[0])

    def _hold(self, contents: Contents) -> None:
        self._contents, self._stack = contents, contents.stack
        self._lock = threading.RLock()  # held by whatever uses or changes the training state

    @cached_property
    def _parameters(self) -> Parameters:
        return self._stack.views(0)

    @property
    def sizes(self) -> tuple[int, ...]:
        """From the inputs to the outputs."""
        return self._stack.layout.sizes

    @property
    def seed(self) -> int:
        """Of the first weights, the batches and dropout."""
        return self._stack.seeds[0]

    @property
    def weights(self) -> tuple[np.ndarray, ...]:
        """By layer, (fan_out, fan_in). Write to them as `net.weights[0][...] = w`."""
        return self._parameters.weights

    @property
    def biases(self) -> tuple[np.ndarray, ...]:
        """By layer, (fan_out,), and writable."""
        return self._parameters.biases

    @property
    def parameters(self) -> Parameters:
        """Weights and biases, the norms' gammas, betas and running values, and learned scales."""
        return self._parameters

    @property
    def n_params(self) -> int:
        """How many numbers are trained."""
        return self._stack.layout.n_params

    @property
    def steps_done(self) -> int:
        """By all calls of `fit` together."""
        return int(self._stack.steps[0])

    @property
    def task(self) -> str | None:
        """As it was given, or as the first fit found it."""
        preparation = self._contents.preparation
        return preparation.task if preparation else self._contents.task

    @property
    def classes(self) -> list[Any] | None:
        """The labels, in the order of `predict_proba`'s columns."""
        return self._prepared().classes

    def use_cores(self, n_jobs: int | None) -> None:
        """Limit the cores that a large network trains and predicts on. No result changes.

        Args:
            n_jobs: How many; -1 is all, and -2 all but one. None, as at first, is all that no
                other network of this process is using, and no more than OMP_NUM_THREADS.

        >>> Network([784, 512, 10]).use_cores(1)
        """
        if n_jobs is not None and not (isinstance(n_jobs, Integral) and n_jobs):
            raise InputError(f"n_jobs must be a whole number other than 0, not {n_jobs!r}.")
        self._stack.cores = cores_for(n_jobs)

    def _prepared(self, y: Any = None) -> Preparation:
        """The first fit settles the task and the labels. Until then they follow the call."""
        if self._contents.preparation:
            return self._contents.preparation
        if y is None:
            return self._assumed
        return Preparation.bare(self.sizes[0], self.sizes[-1], self.task, y)

    @cached_property
    def _assumed(self) -> Preparation:
        n_features, *_, n_outputs = self.sizes
        task = self.task or ("multiclass" if n_outputs > 1 else "binary")
        return Preparation.bare(n_features, n_outputs, task)

    def _rows(self, preparation: Preparation, x: Any, y: Any) -> Rows:
        dtype = self._stack.layout.dtype
        rows = Rows(preparation.features(x, dtype), preparation.targets(y, dtype))
        if len(rows.x) != len(rows.y) or not len(rows.x):
            raise InputError(
                f"x has {len(rows.x):,} rows and y has {len(rows.y):,}. "
                "Give at least one row, and one target for each."
            )
        return rows

    def _features(self, preparation: Preparation, x: Any) -> np.ndarray:
        features = preparation.features(x, self._stack.layout.dtype)
        if self._stack.awaits_rows:
            with self._lock:
                self._stack.calibrate(features, len(features))
        return features

    def _outputs(self, preparation: Preparation, x: Any) -> np.ndarray:
        return outputs_of(self, self._features(preparation, x))

    def prepare(self, x: Any) -> np.ndarray:
        """x as the first layer sees it. A sweep's network encodes, imputes and scales it.

        Args:
            x: Rows, as `predict` takes them.

        >>> Network([2, 1]).prepare([[1, 2]])
        array([[1., 2.]], dtype=float32)
        """
        preparation = self._prepared()
        return preparation.marked(preparation.features(x, self._stack.layout.dtype))

    def forward(self, x: ArrayLike) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Every layer's z = W h + b and its activation, each (samples, units), in evaluation mode.

        The output layer is linear, so its activation is its z. Activations come before any skip,
        and the z of a pre-activation block includes its own.

        Args:
            x: Rows, as `predict` takes them.

        >>> zs, activations = Network([2, 8, 1]).forward([[1, 2], [3, 4], [5, 6]])
        >>> [z.shape for z in zs]
        [(3, 8), (3, 1)]
        """
        zs, activations = self._stack.layer_values(self._features(self._prepared(), x))
        return zs, activations

    def predict(self, x: ArrayLike) -> np.ndarray:
        """Labels or values: (samples,), or (samples, targets) where there are several.

        Args:
            x: An array or a DataFrame. A sweep's network also takes a file's path.

        >>> Network([2, 8, 3]).predict([[1, 2], [3, 4]]).shape
        (2,)
        """
        preparation = self._prepared()
        return preparation.predictions(self._outputs(preparation, x))

    def predict_proba(self, x: ArrayLike) -> np.ndarray:
        """(samples, classes), in the order of `classes`.

        Args:
            x: Rows, as `predict` takes them.

        >>> Network([2, 1], init="zeros").predict_proba([[1, 2]])
        array([[0.5, 0.5]])
        """
        preparation = self._prepared()
        return preparation.probabilities(self._outputs(preparation, x))

    def gradients(
        self, x: ArrayLike, y: ArrayLike
    ) -> tuple[float, list[np.ndarray], list[np.ndarray]]:
        """The mean loss over these rows, and its gradients for `weights` and for `biases`.

        In training mode, with the dropout mask of the coming step. Nothing is changed.

        Args:
            x: Rows, as `predict` takes them.
            y: Their targets.

        >>> Network([1, 1], init="zeros", task="regression").gradients([[2]], [3])
        (9.0, [array([[-12.]], dtype=float32)], [array([-6.], dtype=float32)])
        """
        preparation = self._prepared(y)
        rows = self._rows(preparation, x, y)
        memory.require_room(memory.stack_bytes(self._stack.layout, len(rows.x)), self.n_params)
        with self._lock:
            [(loss, gradient)] = self._stack.gradient(rows, preparation.task)
        return loss, [w.copy() for w in gradient.weights], [b.copy() for b in gradient.biases]

    @takes(FIT_SETTINGS)
    def fit(
        self,
        x: ArrayLike,
        y: ArrayLike,
        validation: tuple[ArrayLike, ArrayLike] | None = None,
        sample_weight: ArrayLike | None = None,
        **settings: Any,
    ) -> History:
        """Train. A later call goes on where this one stopped, and keeps the settings that it does
        not name.

        Args:
            x: Rows, as `predict` takes them.
            y: Their labels or values.
            validation: (x, y) to score as training goes on, and for `patience` to watch.
            sample_weight: A factor on each training row's loss. Only their ratios matter.
            **settings

        >>> net = Network([1, 8, 1], task="regression")
        >>> history = net.fit([[0], [1], [2]], [1, 3, 5], steps=200, optimizer="sgd", lr=0.05)
        >>> bool(history.curves.loss.iloc[-1] < 0.01)
        True
        >>> net.fit([[0], [1], [2]], [1, 3, 5], steps=50).steps_done
        250
        """
        if validation is not None and not (isinstance(validation, tuple) and len(validation) == 2):
            raise InputError("validation must be a pair of rows and targets: (x, y).")
        with self._lock:
            split = prepared_split(self, x, y, validation)
            weights = sample_weights(sample_weight, len(split.train.x))
            return fit_prepared(self, split, settings, weights)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an .npz file with all that predicting and further fitting need.

        Args:
            path: The file, which is replaced if it exists.

        >>> Network([3, 4, 1]).save("net.npz")
        """
        with self._lock, replacing(Path(path).expanduser()) as file:
            saving.write(self._contents, file)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Open what `save` wrote. Nothing in the file is unpickled or run.

        Args:
            path: The file.

        >>> Network([3, 4, 1]).save("net.npz")
        >>> Network.load("net.npz").sizes
        (3, 4, 1)
        """
        return cls._holding(saving.read(os.path.expanduser(path)))

    @classmethod
    def _holding(cls, contents: Contents) -> Self:
        network = cls.__new__(cls)
        network._hold(contents)
        return network

    def __getstate__(self) -> bytes:
        buffer = io.BytesIO()
        with self._lock:
            saving.write(self._contents, buffer)
        return buffer.getvalue()

    def __setstate__(self, state: bytes) -> None:
        self._hold(saving.read(io.BytesIO(state)))

    @classmethod
    def from_torch(cls, module: "torch.nn.Module", task: str | None = None, seed: int = 0) -> Self:
        """A copy of a PyTorch module, which computes what that does in evaluation mode.

        Args:
            module: An nn.Sequential of the layers that fastnet has. Any other is refused by name.
            task: Left out, a last Softmax or Sigmoid says what it is, or else the first fit.
            seed: Of the batches and dropout.

        >>> from torch import nn
        >>> Network.from_torch(nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2))).sizes
        (3, 4, 2)
        """
        blueprint = Blueprint(module, task)
        network = cls(blueprint.sizes, seed=seed, **blueprint.settings)
        blueprint.fill(network.parameters)
        return network

    def to_torch(self) -> "torch.nn.Module":
        """A copy as a PyTorch module in evaluation mode: from prepared features to logits.

        >>> [type(module).__name__ for module in Network([3, 4, 1]).to_torch()]
        ['Linear', 'ReLU', 'Linear']
        """
        if self._stack.awaits_rows:
            raise InputError("lsuv has seen no data yet. Call net.forward(x) or net.fit first.")
        return to_torch(self._stack)

    def __repr__(self) -> str:
        [config] = self._stack.configs
        model = f"activation={config['activation']!r}, init={config['init']!r}"
        return f"<Network {list(self.sizes)}, {model}, after {self.steps_done:,} steps>"


document(Network, _SHOWN)


def network_of(contents: Contents) -> Network:
    return Network._holding(contents)


def _settings_for_fit(contents: Contents, given: dict[str, Any], has_val: bool) -> dict[str, Any]:
    """Those of the last fit, less what this one replaces."""
    changes, [config] = parse_single(given, FIT_SETTINGS), contents.stack.configs
    forgotten = {*given, *(() if has_val else ("patience",))}
    last = contents.training.get("optimizer", config["optimizer"])
    if changes.get("optimizer", last) != last:
        forgotten.update(name for name, s in FIT_SETTINGS.items() if "optimizer" in s.follows)
    kept = {name: value for name, value in contents.training.items() if name not in forgotten}
    return override(kept, changes)


def preparation_of(network: Network) -> Preparation:
    return network._prepared()


def outputs_of(network: Network, features: np.ndarray) -> np.ndarray:
    """Logits, or quantities, for rows that are prepared already."""
    stack = network._stack
    outputs = stack.outputs(np.asarray(features))[0].T
    if stack.layout.is_squared_error and (task := network._prepared().task) != "regression":
        return as_logits(outputs, task)
    return outputs


def prepared_split(network: Network, x: Any, y: Any, validation: tuple[Any, Any] | None) -> Split:
    preparation = network._prepared(y).fitted_on(x)
    val = network._rows(preparation, *validation) if validation is not None else None
    return Split(network._rows(preparation, x, y), val, None, preparation)


def fit_prepared(
    network: Network,
    split: Split,
    given: dict[str, Any],
    weights: np.ndarray | None = None,
    logs_epochs: bool = False,
) -> History:
    """`Network.fit` on rows that are prepared already. The network takes over their preparation."""
    contents, stack, task = network._contents, network._stack, split.preparation.task
    settings = _settings_for_fit(contents, given, split.val is not None)
    config = resolve(contents.model | settings, network.sizes[0], task)
    n_val = len(split.val.x) if split.val else 0
    timetable = Timetable.of(config, len(split.train.x), n_val, network.steps_done)
    timetable = timetable._replace(logs_epochs=logs_epochs)
    needed = memory.stack_bytes(stack.layout, timetable.batch, config.optimizer)
    needed += memory.run_bytes(stack.layout, timetable, 0, n_val)
    memory.require_room(needed, network.n_params)
    val = Scorer(split.val, task, network.sizes[-1]) if split.val else None
    stack.begin([config], timetable, task, split.train, val, weights)
    contents.preparation, contents.training = split.preparation, settings
    try:
        stack.advance()
        history = History(stack, split)
    finally:
        stack.end()
    if history.status == "diverged":
        text = f"Training diverged at step {history.steps_done}. Lower lr, or change init."
        warn(text, RuntimeWarning)
    return history
