"""The forward and the backward pass over one piece of a batch.

Every matrix in `work` is (units, samples). Lanes past the last sample hold harmless values that no
sum over samples includes. A layer's biases lie just before its weights, and a row of ones just
before its input, so one product covers both.
"""

import numpy as np

from fastnet.catalogue.formula import Values
from fastnet.kernels.bundles import Mode, Net, Piece
from fastnet.kernels.norms import norm_buffers
from fastnet.kernels.random import mix, uniform
from fastnet.kernels.records import Layer
from fastnet.kernels.simd.jit import inlined, kernel
from fastnet.kernels.simd.machine import stride_for
from fastnet.kernels.simd.matmul import dot_rows, matmul
from fastnet.kernels.simd.tiles import ADD, MULTIPLY, SET, SET_TRANSPOSED
from fastnet.kernels.simd.transpose import transpose
from fastnet.kernels.simd.types import Matrix, Pointer, Vector
from fastnet.kernels.simd.vectors import call_at, lanes, lanewise, load, splat, store, total
from fastnet.kernels.statistics import add_activations, add_moments, moments_at

_stride_for = kernel(stride_for)


@inlined
def piece_at(net: Net, first: int, batch: int) -> Piece:
    count = min(net.plan.piece, batch - first)
    return Piece(first, count, _stride_for(count, lanes(net.work)))


@inlined
def _ones_and_input(net: Net, layer: Layer, piece: Piece) -> Matrix:
    return Matrix(net.work + (layer.input - piece.stride), piece.stride)


@inlined
def _transposed(net: Net, layer: Layer) -> Matrix:
    return Matrix(net.work + net.plan.transposed, _stride_for(layer.units, lanes(net.work)))


@inlined
def _linear(net: Net, layer: Layer, piece: Piece) -> None:
    """z = W h + b"""
    units, count, inner = layer.units, piece.samples, 1 + layer.fan_in
    parameters, inputs = (
        Matrix(net.state + layer.biases, layer.pitch),
        _ones_and_input(net, layer, piece),
    )
    z = Matrix(net.work + layer.z, piece.stride)
    if 4 * count <= 3 * lanes(net.work) and units >= 2 * lanes(net.work):
        # Few samples would leave lanes idle. The same sums can be made with units in the lanes.
        z_by_sample = _transposed(net, layer)
        matmul(count, units, inner, inputs, parameters, z_by_sample, SET_TRANSPOSED, 1.0)
        transpose(z_by_sample, count, units, z)
    else:
        matmul(units, count, inner, parameters, inputs, z, SET_TRANSPOSED, 1.0)


@lanewise
def _dropout_mask(draw: Values, rate: Values, kept: Values) -> Values:
    return np.where(draw < rate, 0, kept)


@kernel
def _drop(net: Net, layer: Layer, piece: Piece, rate: float, key: int) -> None:
    """The mask goes into the slope too, which is all that the backward pass needs of it."""
    a, slope = net.work + layer.a, net.work + layer.slope
    rates, kept = splat(a, rate), splat(a, 1 / (1 - rate))
    for unit in range(layer.units):
        stream = mix(key, unit)
        for j in range(0, piece.samples, lanes(a)):
            at = unit * piece.stride + j
            mask = _dropout_mask(uniform(a, stream, piece.first + j), rates, kept)
            store(a + at, load(a + at) * mask)
            store(slope + at, load(slope + at) * mask)


@kernel
def forward(net: Net, piece: Piece, mode: Mode) -> None:
    """From the input to the logits: output = input + dropout(activation(norm(W input + b)))."""
    plan, work = net.plan, net.work
    for number in range(plan.from_layer, plan.to_layer):
        layer = net.layers[number]
        _linear(net, layer, piece)
        if mode.measuring:
            z_moments = moments_at(net.sums + layer.z_moments, layer.units)
            add_moments(work + layer.z, layer.units, piece, z_moments)
        if not layer.activation:
            break
        if plan.norm_forward:
            call_at(plan.norm_forward, norm_buffers(net, layer, piece), mode.training)
        a, size = work + layer.a, layer.units * piece.stride
        call_at(layer.activation, work + layer.normed, a, work + layer.slope, size)
        if mode.measuring:
            add_activations(net, layer, piece)
        if mode.dropout:
            _drop(net, layer, piece, mode.dropout, mix(mode.dropout_key, number))
        if layer.skip:
            skipped, output = work + layer.input, work + layer.output
            for i in range(0, size, lanes(work)):
                store(output + i, load(a + i) + load(skipped + i))


@kernel
def _norm_backward(net: Net, layer: Layer, above: Layer, piece: Piece, lr: float) -> Vector:
    """Returns a sum of the gradients of the norm's parameters. With an `lr`, it moves them too."""
    call_at(net.plan.norm_backward, norm_buffers(net, layer, piece), piece.first > 0)
    gradient, checksum = net.work + net.plan.gradient, splat(net.work, 0)
    for i in range(layer.weights + layer.fan_in * layer.pitch, above.biases, lanes(gradient)):
        checksum += load(gradient + i)
        if lr:
            store(net.state + i, load(net.state + i) - load(gradient + i) * lr)
    return checksum


@inlined
def _pass_down(net: Net, layer: Layer, below: Layer, piece: Piece) -> None:
    """below.delta = below.slope * upstream. upstream = W.T delta, plus what a skip hands down."""
    work, count, units, fan_in = net.work, piece.samples, layer.units, layer.fan_in
    weights = Matrix(net.state + layer.weights, layer.pitch)
    delta = Matrix(work + layer.delta, piece.stride)
    upstream = Matrix(work + net.plan.upstream, piece.stride)
    if 4 * count <= lanes(work) <= units:
        dot_rows(fan_in, count, units, weights, _transposed(net, layer), upstream, layer.skip != 0)
    elif layer.skip or below.skip:
        matmul(fan_in, count, units, weights, delta, upstream, ADD if layer.skip else SET, 1.0)
    else:  # nothing else needs `upstream`, and the delta takes the slope's memory
        slope = Matrix(work + below.slope, piece.stride)
        matmul(fan_in, count, units, weights, delta, slope, MULTIPLY, 1.0)
        return
    slopes: Pointer = work + below.slope
    deltas: Pointer = work + below.delta
    for i in range(0, fan_in * piece.stride, lanes(work)):
        store(deltas + i, load(slopes + i) * load(upstream.start + i))


@kernel
def backward(net: Net, piece: Piece, lr: float) -> float:
    """From the output layer's delta to every parameter's gradient, added to earlier pieces'.

    With an `lr`, a step of plain SGD is taken instead, while the gradients are in registers.
    Returns a sum of those gradients, which is not finite if any of them is not.
    """
    plan, layers, checksum = net.plan, net.layers, splat(net.work, 0)
    target, factor = (net.state, -lr) if lr else (net.work + plan.gradient, 1.0)
    mode = ADD if lr or piece.first else SET
    for number in range(plan.to_layer - 1, -1, -1):
        layer = layers[number]
        if plan.norm_backward and layer.activation:
            checksum += _norm_backward(net, layer, layers[number + 1], piece, lr)
        delta_by_sample = _transposed(net, layer)
        delta = Matrix(net.work + layer.delta, piece.stride)
        transpose(delta, layer.units, piece.samples, delta_by_sample)
        if number:
            _pass_down(net, layer, layers[number - 1], piece)
        inputs = _ones_and_input(net, layer, piece)
        gradient = Matrix(target + layer.biases, layer.pitch)
        rows, units, count = 1 + layer.fan_in, layer.units, piece.samples
        checksum += matmul(rows, units, count, inputs, delta_by_sample, gradient, mode, factor)
    return total(checksum)
