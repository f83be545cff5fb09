"""One dense network, on the same kernels as a sweep."""

import io
import os
import threading
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fastnet.data.dataset import Rows
from fastnet.data.preparation import Preparation
from fastnet.kernels import records
from fastnet.kernels.passes import MAX_STATES
from fastnet.network import initialize, memory, saving
from fastnet.network.engine import Engine
from fastnet.network.history import History
from fastnet.network.layout import Layout, Parameters
from fastnet.network.scoring import Scorer
from fastnet.network.timetable import Timetable
from fastnet.network.training import Training, n_copies, set_run_settings
from fastnet.plumbing.blas import one_blas_thread
from fastnet.plumbing.errors import InputError
from fastnet.settings import parse
from fastnet.settings.config import Config, override, parse_single, resolve
from fastnet.settings.table import MODEL, SETTINGS, SWEPT

if TYPE_CHECKING:
    import torch

NETWORK_SETTINGS = MODEL | {name: SETTINGS[name] for name in ("task", "seed")}
FIT_SETTINGS = {name: setting for name, setting in SWEPT.items() if name not in MODEL}
OPTIMIZER_SETTINGS = ("lr", "momentum", "weight_decay")  # their defaults follow the optimizer


class Network:
    """`Network([3, 4, 1], activation="relu", task="binary")` has 3 inputs and 4 hidden units.

    It takes a sweep's model settings, `task` (by default from the first targets) and `seed`.
    x is always (samples, features), and a network built this way never rescales it.
    """

    def __init__(self, sizes: Sequence[int], **settings: Any) -> None:
        self._set_up(sizes, parse_single(settings, NETWORK_SETTINGS))
        self._scales = initialize.scales(self._config, self._layout)
        initialize.warn_of_critical(self._config)
        with one_blas_thread():
            stack = self._layout.views(self._states)
            initialize.draw_parameters(self._config, self._scales, self.seed, stack, 0)
        self._awaits_data = self._config.init.name == "lsuv"

    def _set_up(self, sizes: Sequence[int], model: dict[str, Any]) -> None:
        try:
            n_features, *hidden, n_outputs = parse.widths(np.atleast_1d(sizes).tolist())
        except (TypeError, ValueError):
            raise InputError(
                f"sizes must be whole numbers from the inputs to the outputs, such as [3, 4, 1], "
                f"not {sizes!r}."
            ) from None
        self._task: str | None = model.pop("task", None)
        self.seed: int = model.pop("seed", 0)
        if model.setdefault("hidden", tuple(hidden)) != tuple(hidden):
            raise InputError("hidden disagrees with sizes. Leave hidden out.")
        self._model = model
        self._config = resolve(model, n_features)
        layout = self._layout = Layout(self._config, n_features, n_outputs)
        copies = 3 + MAX_STATES  # whatever fit may ask for; untouched pages cost nothing
        needed = copies * layout.n_weights * layout.dtype.itemsize
        memory.require_room(needed, layout)
        self._states = layout.new_states(1, copies)
        self._parameters = layout.views(self._states[0])
        self._run = np.zeros(1, records.RUN)
        self._run["seed"] = self.seed
        self._preparation: Preparation | None = None
        self._training: dict[str, Any] = {}  # the settings of the last fit
        self._batches = (0, 0)  # its rows and batch size
        self._idle_engines: list[Engine] = []
        self._lock = threading.RLock()  # held by whatever uses or changes the training state
        if self._task:
            self._prepared()  # refuses a task that does not fit the outputs

    @property
    def sizes(self) -> tuple[int, ...]:
        return self._layout.sizes

    @property
    def weights(self) -> tuple[np.ndarray, ...]:
        """By layer, (fan_out, fan_in). Write to them as `net.weights[0][...] = w`."""
        return self._parameters.weights

    @property
    def biases(self) -> tuple[np.ndarray, ...]:
        return self._parameters.biases

    @property
    def parameters(self) -> Parameters:
        """Weights and biases, and the norms' gammas, betas and running statistics."""
        return self._parameters

    @property
    def n_params(self) -> int:
        return self._layout.n_params

    @property
    def steps_done(self) -> int:
        return int(self._run["step"][0])

    @property
    def task(self) -> str | None:
        return self._preparation.task if self._preparation else self._task

    @property
    def classes(self) -> Any:
        """The labels, in the order of `predict_proba`'s columns."""
        return self._prepared().classes

    def _prepared(self, y: Any = None) -> Preparation:
        """The first fit settles the task and the labels. Until then they follow the call."""
        if self._preparation:
            return self._preparation
        n_features, *_, n_outputs = self.sizes
        assumed = None if y is not None else "multiclass" if n_outputs > 1 else "binary"
        return Preparation.bare(n_features, n_outputs, self._task or assumed, y)

    def _rows(self, preparation: Preparation, x: Any, y: Any) -> Rows:
        dtype = self._layout.dtype
        rows = Rows(preparation.features(x, dtype), preparation.targets(y, dtype))
        if len(rows.x) != len(rows.y) or not len(rows.x):
            raise InputError(
                f"x has {len(rows.x):,} rows and y has {len(rows.y):,}. "
                "Give at least one row, and one target for each."
            )
        return rows

    def _finish_init(self, x: np.ndarray, batch: int) -> None:
        """lsuv needs data, so it rescales the weights on the first rows that the network sees."""
        if not (self._awaits_data and len(x)):
            return
        with self._lock:
            if self._awaits_data:  # unless another thread came first
                rows = initialize.lsuv_rows(x, batch, self.seed)
                initialize.calibrate(self._layout, self._scales, self._states[0], rows)
                self._awaits_data = False

    def _features(self, x: Any) -> np.ndarray:
        features = self._prepared().features(x, self._layout.dtype)
        self._finish_init(features, len(features))
        return features

    def forward(self, x: Any) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Every layer's z = W h + b and its activation, each (samples, units), in evaluation mode.

        The output layer is linear, so its activation is its z. Activations come before any skip.
        """
        features = self._features(x)
        engine = Engine(self._layout, max(len(features), 1), keep_all=True)
        engine.infer(self._states, features)
        zs, activations = (
            [
                engine.read(layer, place)[: len(features)].copy()
                for layer in range(len(self.weights))
            ]
            for place in "za"
        )
        return zs, activations

    def _outputs(self, x: Any) -> np.ndarray:
        features = self._features(x)
        try:  # an engine is kept between calls, but never shared by threads
            engine = self._idle_engines.pop()
        except IndexError:
            engine = Engine(self._layout, self._layout.piece_for(0))
        outputs = engine.infer(self._states, features)[0][0].T
        self._idle_engines.append(engine)
        return outputs

    def predict(self, x: Any) -> np.ndarray:
        """Labels or values: (samples,), or (samples, targets) where there are several."""
        return self._prepared().predictions(self._outputs(x))

    def predict_proba(self, x: Any) -> np.ndarray:
        """(samples, classes), with the labels sorted."""
        return self._prepared().probabilities(self._outputs(x))

    def gradients(self, x: Any, y: Any) -> tuple[float, list[np.ndarray], list[np.ndarray]]:
        """The mean loss over these rows, and its gradients for `weights` and for `biases`.

        In training mode, with the dropout mask of the coming step. Nothing is changed.
        """
        preparation = self._prepared(y)
        rows = self._rows(preparation, x, y)
        config = resolve(self._model | {"steps": 0, "batch_size": "full"}, self.sizes[0])
        with self._lock:
            training = self._start(config, preparation.task, rows, 0, self._run.copy())
            training.run(rows)
        engine = training.engine
        gradient = self._layout.views(engine.work[engine.scratch.places["gradient"] :])
        dw, db = ([array.copy() for array in arrays] for arrays in gradient[:2])
        return float(training.tables()[0]["loss"][0]), dw, db

    def fit(
        self, x: Any, y: Any, validation: tuple[Any, Any] | None = None, **settings: Any
    ) -> History:
        """Train, with a sweep's training settings. `validation` is (x, y).

        A later call goes on where this one stopped, and keeps the settings that it does not name.
        """
        if validation is not None and not (isinstance(validation, tuple) and len(validation) == 2):
            raise InputError("validation must be a pair of rows and targets: (x, y).")
        with self._lock:
            preparation = self._prepared(y).fitted_on(x)
            val = self._rows(preparation, *validation) if validation is not None else None
            return self._fit(preparation, self._rows(preparation, x, y), val, settings)

    def _fit(
        self, preparation: Preparation, train: Rows, val: Rows | None, given: dict[str, Any]
    ) -> History:
        changes = parse_single(given, FIT_SETTINGS)
        forgotten = {*given, *(() if val else ("patience",))}
        before = resolve(self._model | self._training, self.sizes[0])["optimizer"]
        if new_optimizer := changes.get("optimizer", before) != before:
            forgotten.update(OPTIMIZER_SETTINGS)
        kept = {name: value for name, value in self._training.items() if name not in forgotten}
        settings = override(kept, changes)
        config = resolve(self._model | settings, self.sizes[0])
        training = self._start(config, preparation.task, train, len(val.x) if val else 0, self._run)
        self._preparation, self._training = preparation, settings
        if new_optimizer:
            size = self._layout.n_weights
            self._states[:, 2 * size : n_copies(config) * size], self._run["updates"] = 0, 0
        self._batches = len(train.x), training.timetable.batch
        training.run(train, Scorer(val, preparation.task, self.sizes[-1]) if val else None)
        history = History(training)
        if history.status == "diverged":
            text = f"Training diverged at step {history.steps_done}. Lower lr, or change init."
            warnings.warn(text, RuntimeWarning, stacklevel=3)
        return history

    def _start(
        self, config: Config, task: str, train: Rows, n_val: int, run: np.ndarray
    ) -> Training:
        layout = self._layout
        timetable = Timetable.of(config, len(train.x), n_val, self.steps_done)
        needed = memory.stack_bytes(layout, timetable.batch) + memory.run_bytes(
            layout, timetable, 0, n_val
        )
        memory.require_room(needed, layout)
        self._finish_init(train.x, timetable.batch)
        n, cursor = len(train.x), run["cursor"][0]
        goes_on = self._batches == (n, timetable.batch) and n - cursor >= timetable.shortest_batch
        if cursor and not goes_on:
            run["epoch"], run["cursor"] = run["epoch"] + 1, 0
        set_run_settings(run, [config], timetable)
        return Training(config, layout, timetable, task, self._states, run)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an .npz file with all that predicting and further fitting need."""
        with self._lock:
            saving.save(self, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Network":
        """Open what `save` wrote. Nothing in the file is unpickled or run."""
        network = cls.__new__(cls)
        saving.restore(network, os.path.expanduser(path))
        return network

    def __getstate__(self) -> bytes:
        buffer = io.BytesIO()
        with self._lock:
            saving.write(self, buffer)
        return buffer.getvalue()

    def __setstate__(self, state: bytes) -> None:
        saving.restore(self, io.BytesIO(state))

    def to_torch(self) -> "torch.nn.Module":
        """A copy as a PyTorch module in evaluation mode: from prepared features to logits."""
        from fastnet.network.torch_export import to_torch

        if self._awaits_data:
            raise InputError("lsuv has seen no data yet. Call net.forward(x) or net.fit first.")
        return to_torch(self._layout, self._parameters, self._config["dropout"])

    def prepare(self, x: Any) -> np.ndarray:
        """x as the first layer sees it. A sweep's network encodes, imputes and scales it."""
        return self._prepared().features(x, self._layout.dtype)

    def __repr__(self) -> str:
        model = f"activation={self._config['activation']!r}, init={self._config['init']!r}"
        return f"<Network {list(self.sizes)}, {model}, after {self.steps_done:,} steps>"
