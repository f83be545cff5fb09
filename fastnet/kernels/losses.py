"""Losses from the output layer's z, and their gradients."""

import numpy as np

from fastnet.catalogue.formula import Values
from fastnet.kernels.bundles import Net, Piece
from fastnet.kernels.records import SIGMOID, SOFTMAX
from fastnet.kernels.simd.jit import kernel
from fastnet.kernels.simd.types import Pointer
from fastnet.kernels.simd.vectors import keep, lanes, lanewise, load, splat, store, total, widen


@lanewise
def _sigmoid_term(z: Values, y: Values) -> tuple[Values, Values]:
    """From the small tail e^-|z| alone, so that a confident prediction keeps its digits."""
    tail = np.exp(-abs(z))
    miss = np.where(z > 0, 1 - y, -y)
    return miss * z + np.log1p(tail), miss + np.where(z > 0, -tail, tail) / (1 + tail)


@lanewise
def _larger(x: Values, y: Values) -> Values:
    return np.where(x > y, x, y)


@lanewise
def _softmax_sums(
    below_top: Values, others: Values, n_top: Values
) -> tuple[Values, Values, Values]:
    weight, is_top = np.exp(below_top), below_top == 0
    return weight, others + np.where(is_top, 0, weight), n_top + is_top


@lanewise
def _softmax_mass(rest: Values) -> tuple[Values, Values]:
    return np.log1p(rest), 1 / (1 + rest)


@lanewise
def _softmax_term(
    weight: Values, log_p: Values, rest: Values, offset: Values, loss: Values
) -> tuple[Values, Values]:
    """The loss so far, and (p - onehot) times the mass. `offset` is 0 at the label."""
    return np.where(offset == 0, -log_p, loss), np.where(offset == 0, (weight - 1) - rest, weight)


@kernel
def _softmax(
    z: Pointer, y: Pointer, delta: Pointer, classes: int, piece: Piece, share: float
) -> float:
    """Leaves log-probabilities in z. The mass is 1 + rest, and `rest` is summed on its own."""
    count, stride = piece.samples, piece.stride
    losses = widen(splat(z, 0))
    for j in range(0, count, lanes(z)):
        top = load(z + j)
        for c in range(1, classes):
            top = _larger(top, load(z + (c * stride + j)))
        others, n_top = splat(z, 0), splat(z, 0)
        for c in range(classes):
            weight, others, n_top = _softmax_sums(load(z + (c * stride + j)) - top, others, n_top)
            store(delta + (c * stride + j), weight)
        rest = others + (n_top - 1)
        log_mass, inverse = _softmax_mass(rest)
        loss, offset = splat(z, 0), load(y + j)
        for c in range(classes):
            at = c * stride + j
            log_p = (load(z + at) - top) - log_mass
            loss, error = _softmax_term(load(delta + at), log_p, rest, offset, loss)
            store(z + at, log_p)
            store(delta + at, keep(error * (inverse * share), count - j))
            offset -= 1
        losses += widen(keep(loss, count - j))
    return total(losses)


@kernel
def loss_and_delta(net: Net, piece: Piece, batch: int) -> float:
    """The sum of the piece's losses. The output layer's delta is of the mean over `batch` rows,
    and 0 in the lanes past the last sample."""
    last, count, stride = net.layers[net.plan.n_layers - 1], piece.samples, piece.stride
    z, y, delta = net.work + last.z, net.work + net.plan.targets, net.work + last.delta
    kind, outputs = net.plan.loss, last.units
    if kind == SOFTMAX:
        return _softmax(z, y, delta, outputs, piece, 1 / batch)
    losses, share = widen(splat(z, 0)), 1 / (batch * outputs)
    for k in range(outputs):
        for j in range(0, count, lanes(z)):
            at = k * stride + j
            if kind == SIGMOID:
                loss, error = _sigmoid_term(load(z + at), load(y + at))
                losses += widen(keep(loss, count - j))
            else:
                error = load(z + at) - load(y + at)
                wide = widen(keep(error, count - j))
                losses += wide * wide
                error += error
            store(delta + at, keep(error * share, count - j))
    return total(losses) / outputs
