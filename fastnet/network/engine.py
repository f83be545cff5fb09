"""A shape of network made ready to run: its kernels' records, and its scratch space."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from fastnet.catalogue.activations import Activation
from fastnet.kernels import inference, records
from fastnet.kernels.passes import activation_pass
from fastnet.network.cost import SLICE_SECONDS, row_seconds
from fastnet.network.layout import Layout, Scratch

LOSSES = {
    "binary": records.SIGMOID,
    "multilabel": records.SIGMOID,
    "multiclass": records.SOFTMAX,
    "regression": records.SQUARED_ERROR,
}
Progress = Callable[[float], None]  # told of seconds of estimated work; may raise to stop it


@lru_cache(maxsize=256)
def _address(activation: Activation, dtype: np.dtype) -> int:
    return activation_pass(activation.formula(), dtype).address


def read_only(array: np.ndarray) -> np.ndarray:
    """Numba would compile everything again for an array that differs in being writable."""
    view = np.require(array, requirements=["C", "A"]).view()
    view.flags.writeable = False
    return view


def require(fits: object, what: str) -> None:
    """The kernels check no bounds, so whatever Python hands them is checked first."""
    if not fits:
        raise ValueError(f"The kernels were not called: {what} does not fit the network's plan.")


class Engine:
    """Not for two threads at once."""

    def __init__(
        self, layout: Layout, piece: int, task: str | None = None, keep_all: bool = False
    ) -> None:
        self.layout, self.scratch = layout, Scratch(layout, piece, keep_all)
        self.layers = self.scratch.layers
        self.layers["activation"][:-1] = [_address(a, layout.dtype) for a in layout.activations]
        self.work = self.scratch.allocate()
        self.counting = np.arange(piece, dtype=np.int32)
        self.nothing = read_only(np.empty((0, 1), layout.dtype))
        self.plan = np.zeros(1, records.PLAN)
        self.set(loss=LOSSES[task] if task else 0, norm=layout.norm, piece=piece)
        self.set(to_layer=len(self.layers), **self.scratch.places)
        self.set(n_parameters=layout.n_parameters, n_weights=layout.n_weights)

    def set(self, **fields: int) -> None:
        for name, value in fields.items():
            self.plan[name] = value

    def require_states(self, states: np.ndarray, copies: int) -> None:
        fits = states.ndim == 2 and states.shape[1] >= copies * self.layout.n_weights
        require(fits and states.dtype == self.layout.dtype and states.flags.carray, "the state")

    def require_rows(self, x: np.ndarray, y: np.ndarray | None) -> None:
        n_features, *_, n_outputs = self.layout.sizes
        dtype = self.layout.dtype
        require(x.shape[1:] == (n_features,) and x.dtype == dtype and len(x) < 2**31, "x")
        if y is None:
            return
        is_labels = self.plan["loss"][0] == records.SOFTMAX
        require(y.shape == (len(x), 1 if is_labels else n_outputs) and y.dtype == dtype, "y")
        require(not is_labels or 0 <= y.min() <= y.max() < n_outputs, "a label")

    def infer(
        self,
        states: np.ndarray,
        x: np.ndarray,
        y: np.ndarray | None = None,
        training: bool = False,
        progress: Progress | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The kernel's outputs (runs, outputs, rows) and tallies (runs, 1 + 2 * outputs)."""
        self.require_states(states, 1)
        self.require_rows(x, y)
        n_runs, n_outputs, piece = len(states), self.layout.sizes[-1], self.scratch.piece
        outputs = np.empty((n_runs, n_outputs, len(x)), self.layout.dtype)
        tallies = np.zeros((n_runs, 1 + 2 * n_outputs))
        cost = n_runs * row_seconds(self.layout)
        rows_at_once = piece * (1 + int(SLICE_SECONDS / (cost * piece)))
        for first in range(0, len(x), rows_at_once):
            rows = slice(first, first + rows_at_once)
            inference.infer(
                *(self.plan, self.layers, states, self.work, self.counting, read_only(x[rows])),
                *(self.nothing if y is None else read_only(y[rows]), training),
                *(outputs, first, tallies),
            )
            if progress:
                progress(cost * len(x[rows]))
        return outputs, tallies

    def read(self, layer: int, place: str) -> np.ndarray:
        """A layer's "z" or "a" as (samples, units), after one whole piece with `keep_all`."""
        start, units = self.layers[layer][place], self.layers[layer]["fan_out"]
        block = self.work[start : start + units * self.scratch.row]
        return block.reshape(units, -1)[:, : self.scratch.piece].T
