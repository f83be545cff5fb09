"""Losses from the output layer's z, and their gradients."""

import numpy as np

from fastnet.catalogue.formula import Values
from fastnet.kernels.bundles import Net, Piece
from fastnet.kernels.records import LABELS
from fastnet.kernels.simd.jit import inlined, kernel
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
def _log_mass(rest: Values) -> Values:
    return np.log1p(rest)


@lanewise
def _at_label(offset: Values, there: Values, elsewhere: Values) -> Values:
    return np.where(offset == 0, there, elsewhere)


@lanewise
def _one_hot(label: Values, number: Values) -> Values:
    return label == number


@inlined
def _softmax(net: Net, piece: Piece, weights: Pointer, share: float, scoring: bool) -> float:
    """The mass is 1 + rest, and `rest` is summed on its own."""
    last, count, stride = net.layers[net.plan.n_layers - 1], piece.samples, piece.stride
    z, y, delta = net.work + last.z, net.work + net.plan.targets, net.work + last.delta
    classes, losses = last.units, widen(splat(z, 0))
    for j in range(0, count, lanes(z)):
        label, top = load(y + j), load(z + j)
        labelled, offset = top, label  # z at the label, and how far that is from this class
        for c in range(1, classes):
            logit, offset = load(z + (c * stride + j)), offset - 1
            top, labelled = _larger(top, logit), _at_label(offset, logit, labelled)
        others, n_top = splat(z, 0), splat(z, 0)
        for c in range(classes):
            weight, others, n_top = _softmax_sums(load(z + (c * stride + j)) - top, others, n_top)
            store(delta + (c * stride + j), weight)
        rest = others + (n_top - 1)
        if not scoring:  # before the logarithm, whose long chain would hold these up
            factor, offset = 1 / (1 + rest) * (load(weights + j) * share), label
            for c in range(classes):
                weight = load(delta + (c * stride + j))
                error = _at_label(offset, (weight - 1) - rest, weight)
                store(delta + (c * stride + j), keep(error * factor, count - j))
                offset -= 1
        log_mass = _log_mass(rest)
        for c in range(classes if scoring else 0):
            store(z + (c * stride + j), (load(z + (c * stride + j)) - top) - log_mass)
        losses += widen(keep((log_mass - (labelled - top)) * load(weights + j), count - j))
    return total(losses)


@kernel
def loss_and_delta(net: Net, piece: Piece, batch: int, y_columns: int, scoring: bool) -> float:
    """The weighted sum of the piece's losses. The output layer's delta is of their mean over
    `batch` rows, and 0 in the lanes past the last sample.

    For `scoring`, a softmax leaves its log-probabilities in z, and no delta.
    """
    last, count, stride = net.layers[net.plan.n_layers - 1], piece.samples, piece.stride
    z, y, delta = net.work + last.z, net.work + net.plan.targets, net.work + last.delta
    outputs, has_labels = last.units, net.plan.target_kind == LABELS
    weights = net.work + (net.layers[0].input - stride)  # the ones that the biases multiply
    if y_columns > (1 if has_labels else outputs):
        weights = y + (y_columns - 1) * stride
    if has_labels and not net.plan.is_squared_error:
        return _softmax(net, piece, weights, 1 / batch, scoring)
    is_squared, share = net.plan.is_squared_error, 1 / (batch * outputs)
    squares, entropies = widen(splat(z, 0)), widen(splat(z, 0))
    for k in range(outputs):
        for j in range(0, count, lanes(z)):
            at, weight = k * stride + j, load(weights + j)
            target = _one_hot(load(y + j), k) if has_labels else load(y + at)
            if is_squared:
                error = load(z + at) - target
                wide = widen(keep(error, count - j))
                squares += wide * (wide * widen(weight))
                error += error
            else:
                loss, error = _sigmoid_term(load(z + at), target)
                entropies += widen(keep(loss * weight, count - j))
            store(delta + at, keep(error * (weight * share), count - j))
    return total(squares if is_squared else entropies) / outputs
