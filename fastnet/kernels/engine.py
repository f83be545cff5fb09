"""The way from Python into the kernels. They check no bounds, so every size is checked here."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from fastnet.kernels import callbacks, inference, loop, records
from fastnet.kernels.bundles import Logs, Order, Runs, Samples, Validation, Workspace
from fastnet.kernels.layout import CopyLayout, Parameters, work_layout
from fastnet.kernels.scores import tallies_size
from fastnet.kernels.simd import team
from fastnet.kernels.simd.matmul import matmul
from fastnet.kernels.simd.skipping import skipping_matmul
from fastnet.plumbing.aligned import aligned_zeros
from fastnet.plumbing.cores import SpareCores

LOSSES = {
    "binary": records.SIGMOID,
    "multilabel": records.SIGMOID,
    "multiclass": records.SOFTMAX,
    "regression": records.SQUARED_ERROR,
}

NO_BOARD = np.zeros(0, np.int64)


def require(fits: object, what: str) -> None:
    if not fits:
        raise ValueError(f"The kernels were not called: {what} does not fit the network's plan.")


def _read_only(array: np.ndarray) -> np.ndarray:
    """Numba would compile everything again for an array that differs in being writable."""
    view = array.view() if array.flags.c_contiguous and array.flags.aligned else array.copy()
    view.setflags(write=False)
    return view


class Engine:
    """A shape of network with its scratch space. Not for two threads at once."""

    def __init__(
        self, layout: CopyLayout, piece: int, task: str | None = None, keep_all: bool = False
    ) -> None:
        self.layout, self.piece, dtype = layout, piece, layout.dtype
        self._work_layout = places = work_layout(layout, piece, keep_all)
        layers = places.layers.copy()
        layers["activation"][:-1] = [
            callbacks.activation_address(activation, dtype) for activation in layout.activations
        ]
        self._workspace = Workspace(
            plans=np.zeros(1, records.Plan.dtype),
            layers=layers,
            work=places.allocate(),
            sums=np.zeros(places.sums_size),
            in_order=np.arange(piece, dtype=np.int32),
            board=NO_BOARD,
        )
        self.most_helpers = places.most_shares - 1
        self._helpers_scratch: list[np.ndarray] = []
        self._nothing = _read_only(np.empty((0, 1), dtype))
        norm_forward, norm_backward = callbacks.norm_addresses(layout.norm, dtype)
        self.set(
            loss=LOSSES[task] if task else 0,
            piece=piece,
            n_layers=len(layout.layers),
            to_layer=len(layout.layers),
            norm_forward=norm_forward,
            norm_backward=norm_backward,
            keeps_running=layout.norm.across_batch,
            matmul=callbacks.address_of(matmul, dtype),
            skipping_matmul=callbacks.address_of(skipping_matmul, dtype) if places.may_skip else 0,
            copy_size=layout.size,
            trained_size=layout.trained_size,
            **places.places,
        )

    def set(self, **fields: int) -> None:
        """Of the `Plan`."""
        plan = self._workspace.plans[0]
        for name, value in fields.items():
            plan[name] = value

    @contextmanager
    def team(self, cores: SpareCores) -> Iterator[None]:
        """Within this block, spare cores help the calls of `infer` and `train`."""
        with cores.borrowed(self.most_helpers) as n_helpers:
            if not n_helpers:
                yield
                return
            dtype, board = self.layout.dtype, team.new_board(1 + n_helpers)
            self.set(**{field: callbacks.task_address(field, dtype) for field in callbacks.TASKS})
            while len(self._helpers_scratch) < n_helpers:
                size = self._work_layout.scratch_size
                self._helpers_scratch.append(aligned_zeros((size,), dtype))
            self._workspace = self._workspace._replace(board=board)
            try:
                cores.start(team.helpers(board, self._helpers_scratch[:n_helpers]))
                self.set(has_team=True)
                yield
            finally:
                self.set(has_team=False)
                team.dismiss(board)

    def samples(self, x: np.ndarray | None = None, y: np.ndarray | None = None) -> Samples:
        """x and y as the kernels take them, once they are known to fit."""
        n_features, *_, n_outputs = self.layout.sizes
        if x is None:
            return Samples(self._nothing, self._nothing)
        fits = x.shape[1:] == (n_features,) and len(x) < 2**31
        require(fits and x.dtype == self.layout.dtype, "x")
        if y is None:
            return Samples(_read_only(x), self._nothing)
        is_labels = self._workspace.plans["loss"][0] == records.SOFTMAX
        require(y.shape == (len(x), 1 if is_labels else n_outputs) and y.dtype == x.dtype, "y")
        require(not is_labels or 0 <= y.min() <= y.max() < n_outputs, "a label")
        return Samples(_read_only(x), _read_only(y))

    def _require_states(self, states: np.ndarray, last_copy: int = 0) -> None:
        fits = states.ndim == 2 and states.shape[1] >= last_copy + self.layout.size
        require(fits and states.dtype == self.layout.dtype and states.flags.carray, "the state")

    def new_results(self, n_runs: int, n_rows: int) -> inference.Inferred:
        n_outputs = self.layout.sizes[-1]
        return inference.Inferred(
            outputs=np.empty((n_runs, n_outputs, n_rows), self.layout.dtype),
            losses=np.zeros(n_runs),
            tallies=np.zeros((n_runs, tallies_size(n_outputs))),
        )

    def infer(
        self,
        states: np.ndarray,
        samples: Samples,
        rows: range,
        results: inference.Inferred,
        training: bool = False,
    ) -> None:
        """The forward pass on some rows of `samples`, into those rows of `new_results`."""
        self._require_states(states)
        shape = len(states), self.layout.sizes[-1], len(samples.x)
        require(results.outputs.shape == shape and rows.start >= 0, "the outputs' shape")
        stop = min(rows.stop, len(samples.x))
        inference.infer(self._workspace, states, samples, rows.start, stop, training, results)

    def train(
        self,
        runs: Runs,
        samples: Samples,
        order: Order,
        validation: Validation,
        logs: Logs,
        limits: loop.Limits,
    ) -> None:
        plan, n, n_outputs = self._workspace.plans[0], len(samples.x), self.layout.sizes[-1]
        self._require_states(runs.states, max(plan["first"], plan["best"]))
        going = runs.records[runs.records["status"] == records.RUNNING]
        marks, shape = logs.marks["step"], (len(runs.states), len(logs.marks))
        require(len(runs.records) == len(runs.states), "the number of runs")
        require(0 < plan["batch"] <= n == len(order.rows), "the batch")
        require(((going["cursor"] >= 0) & (going["cursor"] < n)).all(), "the place in the epoch")
        require(logs.curves.shape == logs.layers.shape[:2] == shape, "the log")
        require(logs.first_errors.shape == (*logs.first_rows.shape, n_outputs), "the first batch")
        require(logs.first_rows.shape[1] <= min(plan["batch"], plan["piece"]), "the first batch")
        next_marks = going["n_logged"]
        require(((next_marks >= 0) & (next_marks < len(marks))).all(), "the place in the log")
        require(
            marks[-1] == plan["last_step"] and (going["step"] <= marks[next_marks]).all(), "a step"
        )
        require(
            len(validation.factors) <= len(validation.tallies) == tallies_size(n_outputs), "a score"
        )
        loop.train(self._workspace, runs, samples, order, validation, logs, limits)

    @cached_property
    def gradient(self) -> Parameters:
        """Of the last logged step. These are views, which the next step overwrites."""
        return self.layout.views(self._workspace.work[self._work_layout.places["gradient"] :])

    def read(self, layer: int, place: str) -> np.ndarray:
        """A layer's "z" or "a" as (samples, units), after one whole piece with `keep_all`."""
        start, units = int(self._work_layout.layers[place][layer]), self.layout.sizes[layer + 1]
        block = self._workspace.work[start : start + units * self._work_layout.stride]
        return block.reshape(units, -1)[:, : self.piece].T
