"""The forward and the backward pass over one piece of a batch.

Every matrix in `work` is (units, samples). Lanes past the last sample hold harmless values that no
sum over samples includes. A function that ends in `_share` is one that a team can share out.
"""

import numpy as np

from fastnet.catalogue.formula import Values
from fastnet.kernels.bundles import Mode, Net, Piece, whole
from fastnet.kernels.norms import norm_buffers
from fastnet.kernels.products import (
    by_unit,
    count_delta_zeros,
    count_input_zeros,
    delta_by_sample,
    gradient_rows,
    has_few_samples,
    linear,
    pass_down,
)
from fastnet.kernels.random import mix, uniform
from fastnet.kernels.records import Layer, Run
from fastnet.kernels.simd.jit import inlined, kernel
from fastnet.kernels.simd.team import Share, share_out
from fastnet.kernels.simd.tiles import ADD, SET
from fastnet.kernels.simd.transpose import gather
from fastnet.kernels.simd.types import IntPointer, Matrix
from fastnet.kernels.simd.vectors import call_at, lanes, lanewise, load, padded, splat, store, total
from fastnet.kernels.statistics import add_activations, add_moments, moments_at
from fastnet.kernels.update import Block, is_plain_sgd, move


@inlined
def gather_share(net: Net, x: Matrix, picks: IntPointer, piece: Piece, share: Share) -> float:
    inputs = by_unit(net, net.layers[0].input, piece, share.first)
    gather(Matrix(x.start + share.first, x.stride), share.size, picks, piece.samples, inputs)
    return 0.0


@kernel
def gather_inputs(net: Net, x: Matrix, picks: IntPointer, piece: Piece) -> None:
    features = whole(net, x.stride)
    if net.plan.has_team and net.layers[0].is_shared:
        share_out(net.board, net.plan.gather_task, features, (net, x, picks, piece))
    else:
        gather_share(net, x, picks, piece, features)


@lanewise
def _dropout_mask(draw: Values, rate: Values, kept: Values) -> Values:
    return np.where(draw < rate, 0, kept)


@kernel
def _drop(net: Net, layer: Layer, piece: Piece, share: Share, rate: float, key: int) -> None:
    """The mask goes into the slope too, which is all that the backward pass needs of it."""
    a, slope = net.work + layer.a, net.work + layer.slope
    rates, kept = splat(a, rate), splat(a, 1 / (1 - rate))
    for unit in range(share.first, share.first + share.size):
        stream = mix(key, unit)
        for j in range(0, piece.samples, lanes(a)):
            at = unit * piece.stride + j
            mask = _dropout_mask(uniform(a, stream, piece.first + j), rates, kept)
            store(a + at, load(a + at) * mask)
            store(slope + at, load(slope + at) * mask)


@inlined
def _activate(net: Net, number: int, piece: Piece, mode: Mode, share: Share) -> None:
    """From `normed` to `output`, for a share of a hidden layer's units."""
    layer, size = net.layers[number], share.size * piece.stride
    work = net.work + share.first * piece.stride
    call_at(layer.activation, work + layer.normed, work + layer.a, work + layer.slope, size)
    if mode.measuring:
        add_activations(net, layer, piece)
    if mode.dropout:
        _drop(net, layer, piece, share, mode.dropout, mix(mode.dropout_key, number))
    if layer.after_activation:
        call_at(layer.after_activation, net, number, piece, share)


@inlined
def _needs_all_units(net: Net, mode: Mode) -> bool:
    """Whether anything between z and the activation must see the whole layer."""
    return net.plan.norm_forward != 0 or mode.measuring


@inlined
def forward_share(net: Net, number: int, piece: Piece, mode: Mode, share: Share) -> float:
    layer = net.layers[number]
    linear(net, layer, piece, share)
    if layer.after_linear:
        call_at(layer.after_linear, net, number, piece, share)
    if layer.activation and not _needs_all_units(net, mode):
        _activate(net, number, piece, mode, share)
    return 0.0


@kernel
def forward(net: Net, piece: Piece, mode: Mode) -> None:
    """From the input to the logits: output = dropout(activation(norm(W input + b))), and skips."""
    plan = net.plan
    for number in range(plan.from_layer, plan.to_layer):
        layer = net.layers[number]
        units = whole(net, layer.units)
        if mode.counting_zeros and layer.may_skip:
            count_input_zeros(net, layer, piece)
        if plan.has_team and layer.is_shared:
            share_out(net.board, plan.forward_task, units, (net, number, piece, mode))
        else:
            forward_share(net, number, piece, mode, units)
        if mode.measuring:
            z_moments = moments_at(net.sums + layer.z_moments, layer.units)
            add_moments(net.work + layer.z, layer.units, piece, z_moments)
        if layer.activation and _needs_all_units(net, mode):
            if plan.norm_forward:
                call_at(plan.norm_forward, norm_buffers(net, layer, piece), mode.training)
            _activate(net, number, piece, mode, units)


@kernel
def _finish_delta(net: Net, number: int, piece: Piece, run: Run, lr: float) -> float:
    """Back through a hidden layer's norm and skip.

    Returns a sum of their parameters' gradients. With an `lr`, it moves those too.
    """
    layer = net.layers[number]
    if net.plan.norm_backward:
        call_at(net.plan.norm_backward, norm_buffers(net, layer, piece), piece.first > 0)
    if layer.before_products:
        call_at(layer.before_products, net, number, piece)
    start = layer.weights + layer.fan_in * layer.pitch
    size = net.layers[number + 1].biases - start
    gradient, checksum = net.work + (net.plan.gradient + start), splat(net.work, 0)
    for i in range(0, size, lanes(gradient)):
        checksum += load(gradient + i)
    if lr:
        move(net, run, Block(start, 1, size, 0), Matrix(gradient, 0), lr)
    return total(checksum)


@inlined
def downward_share(net: Net, number: int, piece: Piece, share: Share) -> float:
    pass_down(net, net.layers[number], net.layers[number - 1], piece, share)
    return 0.0


@kernel
def _step_by_rows(net: Net, layer: Layer, piece: Piece, run: Run, lr: float, share: Share) -> float:
    """The optimizer takes a few rows' gradients while they are in cache, and they go no further."""
    width, checksum = padded(net.work, share.size), splat(net.work, 0)
    gradient = Matrix(share.scratch + net.plan.fresh_gradient, width)
    at_once = net.plan.fresh_size // width
    for top in range(0, 1 + layer.fan_in, at_once):
        rows = range(top, min(top + at_once, 1 + layer.fan_in))
        checksum += gradient_rows(net, layer, piece, share, rows, gradient, SET, 1.0)
        start = layer.biases + top * layer.pitch + share.first
        move(net, run, Block(start, rows.stop - top, width, layer.pitch), gradient, lr)
    return total(checksum)


@inlined
def gradient_share(net: Net, number: int, piece: Piece, run: Run, lr: float, share: Share) -> float:
    layer = net.layers[number]
    if not has_few_samples(net, layer, piece):
        delta_by_sample(net, layer, piece, share)
    if lr and not is_plain_sgd(net.plan, run):
        return _step_by_rows(net, layer, piece, run, lr, share)
    copy, factor = (net.state, -lr) if lr else (net.work + net.plan.gradient, 1.0)
    to, mode = (
        Matrix(copy + (layer.biases + share.first), layer.pitch),
        ADD if lr or piece.first else SET,
    )
    return total(gradient_rows(net, layer, piece, share, range(1 + layer.fan_in), to, mode, factor))


@kernel
def backward(net: Net, piece: Piece, mode: Mode, run: Run, lr: float) -> float:
    """From the output layer's delta to every parameter's gradient, added to earlier pieces'.

    With an `lr`, the optimizer's step is taken instead, while the gradients are at hand.
    Returns a number that is not finite if any gradient is not.
    """
    plan, checksum = net.plan, 0.0
    for number in range(plan.to_layer - 1, -1, -1):
        layer = net.layers[number]
        units, inputs = whole(net, layer.units), whole(net, layer.fan_in)
        is_shared = plan.has_team and layer.is_shared
        if (plan.norm_backward or layer.before_products) and layer.activation:
            checksum += _finish_delta(net, number, piece, run, lr)
        if has_few_samples(net, layer, piece):
            delta_by_sample(net, layer, piece, units)
        if number:
            if mode.counting_zeros and layer.may_skip:
                count_delta_zeros(net, layer, piece)
            if is_shared:
                share_out(net.board, plan.downward_task, inputs, (net, number, piece))
            else:
                downward_share(net, number, piece, inputs)
        if is_shared:
            checksum += share_out(
                net.board, plan.gradient_task, units, (net, number, piece, run, lr)
            )
        else:
            checksum += gradient_share(net, number, piece, run, lr, units)
    return checksum
