"""A network's operations in float64 NumPy, with their first and second derivatives.

Values are (rows, units). A delta is the loss's gradient at a value, and a tangent is the value's
rate of change as the parameters move in one direction.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fastnet.catalogue.activations import Activation, sigmoid
from fastnet.catalogue.norms import EPSILON
from fastnet.probes.curvature import curvature

Array = Any  # or a plain 0 that stands for an array of zeros


class Node:
    """A value. One with no inputs is a parameter."""

    def __init__(self, value: Array, *inputs: Node) -> None:
        self.value, self.inputs = value, inputs

    def push(self, *tangents: Array) -> Array:
        """Its tangent, from those of its inputs."""
        raise NotImplementedError

    def pull(self, delta: Array) -> Sequence[Array]:
        """What its delta adds to those of its inputs."""
        raise NotImplementedError

    def bend(self, delta: Array, *tangents: Array) -> Sequence[Array]:
        """The tangents of `pull(delta)`, with delta held still. Empty where it is linear."""
        return ()

    def row_squares(self, delta: Array) -> float:
        """The squared norm of each row's part of its parameters' gradients, summed over rows."""
        return 0.0


def _squares(rows: np.ndarray) -> np.ndarray:
    return np.vecdot(rows, rows)


class FirstProduct(Node):
    """x W^T, for rows that need no delta."""

    def __init__(self, x: np.ndarray, weights: Node) -> None:
        super().__init__(x @ weights.value.T, weights)
        self._x = x

    def push(self, *tangents: Array) -> Array:
        return self._x @ tangents[0].T

    def pull(self, delta: Array) -> Sequence[Array]:
        return (delta.T @ self._x,)

    def row_squares(self, delta: Array) -> float:
        return _squares(delta) @ _squares(self._x)


class Product(Node):
    """h W^T"""

    def __init__(self, h: Node, weights: Node) -> None:
        self._h, self._weights = h.value, weights.value
        super().__init__(self._h @ self._weights.T, h, weights)

    def push(self, *tangents: Array) -> Array:
        h, weights = tangents
        return h @ self._weights.T + self._h @ weights.T

    def pull(self, delta: Array) -> Sequence[Array]:
        return delta @ self._weights, delta.T @ self._h

    def bend(self, delta: Array, *tangents: Array) -> Sequence[Array]:
        h, weights = tangents
        return delta @ weights, delta.T @ h

    def row_squares(self, delta: Array) -> float:
        return _squares(delta) @ _squares(self._h)


class Shift(Node):
    """Plus a parameter for each unit."""

    def __init__(self, z: Node, shift: Node) -> None:
        super().__init__(z.value + shift.value, z, shift)

    def push(self, *tangents: Array) -> Array:
        return tangents[0] + tangents[1]

    def pull(self, delta: Array) -> Sequence[Array]:
        return delta, delta.sum(axis=0)

    def row_squares(self, delta: Array) -> float:
        return _squares(delta).sum()


class Scale(Node):
    """Times a parameter for each unit, or one for all."""

    def __init__(self, z: Node, factor: Node) -> None:
        self._z, self._factor = z.value, factor.value
        super().__init__(self._z * self._factor, z, factor)

    def _by_row(self, products: np.ndarray) -> np.ndarray:
        return products.sum(axis=1, keepdims=True) if len(self._factor) == 1 else products

    def push(self, *tangents: Array) -> Array:
        z, factor = tangents
        return z * self._factor + self._z * factor

    def pull(self, delta: Array) -> Sequence[Array]:
        return delta * self._factor, self._by_row(delta * self._z).sum(axis=0)

    def bend(self, delta: Array, *tangents: Array) -> Sequence[Array]:
        z, factor = tangents
        return delta * factor, self._by_row(delta * z).sum(axis=0)

    def row_squares(self, delta: Array) -> float:
        return _squares(self._by_row(delta * self._z)).sum()


class Join(Node):
    """skip + scale * branch. The skip may be the rows themselves."""

    def __init__(self, branch: Node, scale: float, skip: Node | np.ndarray) -> None:
        value, inputs = (skip.value, [skip]) if isinstance(skip, Node) else (skip, [])
        super().__init__(value + scale * branch.value, branch, *inputs)
        self._scale = scale

    def push(self, *tangents: Array) -> Array:
        return sum(tangents[1:], self._scale * tangents[0])

    def pull(self, delta: Array) -> Sequence[Array]:
        return self._scale * delta, delta


class Standardize(Node):
    """(z - mean) / sqrt(mean square of that + EPSILON) along an axis, or that with no mean."""

    def __init__(self, z: Node, axis: int, centres: bool) -> None:
        self._axis, self._centres = axis, centres
        centred = self._centred(z.value)
        self._inverse_std = (self._mean(centred * centred) + EPSILON) ** -0.5
        super().__init__(centred * self._inverse_std, z)

    def _mean(self, values: np.ndarray) -> np.ndarray:
        return values.mean(axis=self._axis, keepdims=True)

    def _centred(self, values: np.ndarray) -> np.ndarray:
        return values - self._mean(values) if self._centres else values

    def push(self, *tangents: Array) -> Array:
        along = self._mean(self.value * tangents[0])
        return (self._centred(tangents[0]) - self.value * along) * self._inverse_std

    def pull(self, delta: Array) -> Sequence[Array]:
        return (self.push(delta),)  # its Jacobian is symmetric

    def bend(self, delta: Array, *tangents: Array) -> Sequence[Array]:
        value, moved = self.value, self.push(*tangents)
        of_std = self.push(delta) * self._mean(value * tangents[0])
        of_value = moved * self._mean(value * delta) + value * self._mean(moved * delta)
        return (-(of_std + of_value) * self._inverse_std,)


class Activate(Node):
    def __init__(self, z: Node, activation: Activation) -> None:
        value, self._slope = activation(z.value)
        super().__init__(value, z)
        self._activation = activation

    @cached_property
    def _curvature(self) -> Array:
        found = curvature(self._activation, self.inputs[0].value)
        return found if np.any(found) else None

    def push(self, *tangents: Array) -> Array:
        return self._slope * tangents[0]

    def pull(self, delta: Array) -> Sequence[Array]:
        return (self._slope * delta,)

    def bend(self, delta: Array, *tangents: Array) -> Sequence[Array]:
        return () if self._curvature is None else (self._curvature * delta * tangents[0],)


class Loss(Node):
    """The last node. Its value is never needed, and its delta is a factor on each row's loss."""

    def __init__(self, z: Node, targets: np.ndarray) -> None:
        super().__init__(None, z)
        self._errors = self._prepare(z.value, targets)

    def _prepare(self, z: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Returns the gradient of each row's loss."""
        raise NotImplementedError

    def _hessian_times(self, tangent: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def push(self, *tangents: Array) -> Array:
        return 0.0

    def pull(self, delta: Array) -> Sequence[Array]:
        return (self._errors * delta,)

    def bend(self, delta: Array, *tangents: Array) -> Sequence[Array]:
        return (self._hessian_times(tangents[0]) * delta,)


class SquaredError(Loss):
    def _prepare(self, z: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return 2 * (z - targets) / z.shape[1]

    def _hessian_times(self, tangent: np.ndarray) -> np.ndarray:
        return 2 * tangent / tangent.shape[1]


class SigmoidEntropy(Loss):
    def _prepare(self, z: np.ndarray, targets: np.ndarray) -> np.ndarray:
        (yes, self._slope), (no, _) = sigmoid(z), sigmoid(-z)
        return (yes * (1 - targets) - no * targets) / z.shape[1]

    def _hessian_times(self, tangent: np.ndarray) -> np.ndarray:
        return self._slope * tangent / tangent.shape[1]


class SoftmaxEntropy(Loss):
    def _prepare(self, z: np.ndarray, targets: np.ndarray) -> np.ndarray:
        odds = np.exp(z - z.max(axis=1, keepdims=True))
        self._p = odds / odds.sum(axis=1, keepdims=True)
        return self._p - targets

    def _hessian_times(self, tangent: np.ndarray) -> np.ndarray:
        return self._p * (tangent - np.vecdot(self._p, tangent)[:, None])
