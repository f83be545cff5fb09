"""One network's loss on some rows, with no dropout, and with batch norm as in training."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from fastnet.data.dataset import Rows
from fastnet.kernels.layout import CopyLayout, Parameters
from fastnet.probes import operations
from fastnet.probes.operations import Array, Node


def _flat(arrays: Iterable[np.ndarray]) -> np.ndarray:
    return np.concatenate([array.ravel() for array in arrays])


def _add(sums: dict[Node, Array], nodes: Sequence[Node], terms: Sequence[Array]) -> None:
    for node, term in zip(nodes, terms):
        sums[node] = sums[node] + term if node in sums else term


class Graph:
    def __init__(
        self, layout: CopyLayout, views: Parameters, rows: Rows, task: str, weights: np.ndarray
    ) -> None:
        """weights: the factor on each row's loss in their sum."""
        self._layout, self.weights = layout, weights[:, None]
        self.mixes_rows = layout.norm.across_batch
        self._parameters: list[Node] = []
        self._nodes: list[Node] = []  # all the others, in the order of the forward pass
        self.activations: list[np.ndarray] = []  # by layer, before any skip
        outputs = self._forward(views, rows.x.astype(np.float64))
        self.activations.append(outputs.value)
        self._record(self._loss(outputs, rows.y, task))
        self.n_params = layout.n_params

    def _parameter(self, values: np.ndarray) -> Node:
        self._parameters.append(Node(np.ascontiguousarray(values, np.float64)))
        return self._parameters[-1]

    def _record(self, node: Node) -> Node:
        self._nodes.append(node)
        return node

    def _linear(self, h: Node | np.ndarray, views: Parameters, number: int) -> Node:
        weights, biases = map(self._parameter, (views.weights[number], views.biases[number]))
        if isinstance(h, Node):
            product = self._record(operations.Product(h, weights))
        else:
            product = self._record(operations.FirstProduct(h, weights))
        return self._record(operations.Shift(product, biases))

    def _normed(self, z: Node, views: Parameters, number: int) -> Node:
        if views.gammas:
            axis, centres = 0 if self.mixes_rows else 1, self._layout.norm.name != "rms"
            z = self._record(operations.Standardize(z, axis, centres))
            z = self._record(operations.Scale(z, self._parameter(views.gammas[number])))
        if views.betas:
            z = self._record(operations.Shift(z, self._parameter(views.betas[number])))
        return z

    def _forward(self, views: Parameters, x: np.ndarray) -> Node:
        layout, learned = self._layout, iter(views.branch_scales)

        def joined(branch: Node, skip: Node | np.ndarray) -> Node:
            if (scale := layout.fixed_scale) is None:
                factor = self._parameter(next(learned))
                branch, scale = self._record(operations.Scale(branch, factor)), 1.0
            return self._record(operations.Join(branch, scale, skip))

        h: Node | np.ndarray = x
        last_z = h
        for number, (activation, skips) in enumerate(zip(layout.activations, layout.skips)):
            z = self._linear(h, views, number)
            last_z = z = joined(z, last_z) if skips and layout.joins_zs else z
            a = self._record(operations.Activate(self._normed(z, views, number), activation))
            self.activations.append(a.value)
            h = joined(a, h) if skips and not layout.joins_zs else a
        return self._linear(h, views, len(layout.activations))

    def _loss(self, outputs: Node, y: np.ndarray, task: str) -> Node:
        targets = np.arange(outputs.value.shape[1]) == y if task == "multiclass" else y
        if task == "regression" or self._layout.is_squared_error:
            return operations.SquaredError(outputs, targets)
        kind = operations.SoftmaxEntropy if task == "multiclass" else operations.SigmoidEntropy
        return kind(outputs, targets)

    def _backward(self, weights: np.ndarray) -> dict[Node, Array]:
        deltas: dict[Node, Array] = {self._nodes[-1]: weights}
        for node in reversed(self._nodes):
            _add(deltas, node.inputs, node.pull(deltas[node]))
        return deltas

    @cached_property
    def _deltas(self) -> dict[Node, Array]:
        return self._backward(self.weights)

    def gradient(self, weights: np.ndarray | None = None) -> np.ndarray:
        """(n_params,). weights: (rows, 1), in place of the graph's own."""
        deltas = self._deltas if weights is None else self._backward(weights)
        return _flat(deltas[parameter] for parameter in self._parameters)

    def row_squares(self) -> float:
        """The sum over rows of the squared norm of the gradient of that row's term."""
        if not self.mixes_rows:
            return sum(node.row_squares(self._deltas[node]) for node in self._nodes)
        rows = np.arange(len(self.weights))[:, None]
        gradients = (self.gradient(self.weights * (rows == row)) for row in rows)
        return sum(gradient @ gradient for gradient in gradients)

    def hessian_times(self, direction: np.ndarray) -> np.ndarray:
        """Exactly, as the tangent of the backward pass. Pearlmutter, 1994."""
        ends = np.cumsum([parameter.value.size for parameter in self._parameters])
        tangents = {
            parameter: part.reshape(parameter.value.shape)
            for parameter, part in zip(self._parameters, np.split(direction, ends[:-1]))
        }
        for node in self._nodes:
            tangents[node] = node.push(*(tangents[one] for one in node.inputs))
        moved: dict[Node, Array] = {}  # the deltas' tangents
        for node in reversed(self._nodes):
            del tangents[node]
            if node in moved:
                _add(moved, node.inputs, node.pull(moved.pop(node)))
            bent = node.bend(self._deltas[node], *(tangents[one] for one in node.inputs))
            _add(moved, node.inputs, bent)
        return _flat(moved[parameter] for parameter in self._parameters)
