"""The per-layer figures of a logged step.

Sums are taken in float64: in float32 the square of 1e-25 would read as 0, and that of 1e20 as inf.
Float64 values that are as extreme are scaled first.
"""

from typing import NamedTuple

import numpy as np

from fastnet.catalogue.formula import Values
from fastnet.kernels.bundles import Net, Piece
from fastnet.kernels.records import Layer, LayerRow
from fastnet.kernels.simd.jit import inlined, kernel
from fastnet.kernels.simd.machine import VECTOR_BYTES
from fastnet.kernels.simd.types import Pointer
from fastnet.kernels.simd.vectors import keep, lanes, lanewise, load, splat, total, widen

DOUBLE_LANES = VECTOR_BYTES // 8


class Moments(NamedTuple):
    """Sums over a batch of d = (x - shift) * scale. The shift keeps a tiny spread exact."""

    scale: Pointer  # (1,)
    shift: Pointer  # (units,): each unit's first value
    linear: Pointer  # (units,): of d
    squares: Pointer  # (units,): of d**2


def moments_size(units: int) -> int:
    return 1 + 3 * units


@inlined
def moments_at(start: Pointer, units: int) -> Moments:
    return Moments(start, start + 1, start + (1 + units), start + (1 + 2 * units))


@kernel
def _safe_scale(squares: float) -> float:
    return 1e200 if squares < 1e-200 else 1e-200 if squares > 1e200 else 1.0


@kernel
def _squares(x: Pointer, y: Pointer, factor: float, size: int, scale: float) -> float:
    even, odd = widen(splat(x, 0)), widen(splat(x, 0))  # two sums, so that neither waits
    for i in range(0, size, lanes(x)):
        d = load(x + i) - load(y + i) * factor if factor else load(x + i)
        wide = widen(d) * scale if lanes(x) == DOUBLE_LANES else widen(d)
        even, odd = odd, even + wide * wide
    return total(even + odd)


@kernel
def _length(x: Pointer, y: Pointer, factor: float, size: int) -> float:
    """Of x - factor * y. inf if any entry is not finite."""
    squares = _squares(x, y, factor, size, 1.0)
    scale = _safe_scale(squares) if lanes(x) == DOUBLE_LANES else 1.0
    if scale != 1:
        squares = _squares(x, y, factor, size, scale)
    return np.sqrt(squares) / scale if squares == squares else np.inf


@inlined
def l2_norm(x: Pointer, size: int) -> float:
    return _length(x, x, 0.0, size)


@inlined
def distance(x: Pointer, y: Pointer, size: int) -> float:
    return _length(x, y, 1.0, size)


@kernel
def add_moments(x: Pointer, units: int, piece: Piece, moments: Moments) -> None:
    """x: (units, samples). The first piece of a batch starts the sums afresh."""
    stride, count = piece.stride, piece.samples
    if piece.first == 0:
        moments.scale[0] = 1.0
        if lanes(x) == DOUBLE_LANES:
            sample = splat(x, 0)
            for unit in range(units):
                sample += load(x + unit * stride) * load(x + unit * stride)
            moments.scale[0] = _safe_scale(total(sample))
        for unit in range(units):
            moments.shift[unit] = x[unit * stride]
            moments.linear[unit] = moments.squares[unit] = 0.0
    scale = moments.scale[0]
    for unit in range(units):
        linear, squares = widen(splat(x, 0)), widen(splat(x, 0))
        for j in range(0, count, lanes(x)):
            d = keep(widen(load(x + (unit * stride + j))) - moments.shift[unit], count - j)
            if lanes(x) == DOUBLE_LANES:
                d *= scale
            linear += d
            squares += d * d
        moments.linear[unit] += total(linear)
        moments.squares[unit] += total(squares)


@kernel
def _read_moments(moments: Moments, units: int, batch: int) -> tuple[float, float, float]:
    """The mean and std of all entries, and the RMS of the units' stds."""
    scale, share = moments.scale[0], 1 / batch
    origin = moments.shift[0] * scale + moments.linear[0] * share
    within, linear, squares = 0.0, 0.0, 0.0
    for unit in range(units):
        offset = moments.linear[unit] * share
        within += moments.squares[unit] * share - offset * offset
        mean = moments.shift[unit] * scale + offset - origin
        linear += mean
        squares += mean * mean
    within, linear = abs(within) / units, linear / units
    between = abs(squares / units - linear * linear)
    return (origin + linear) / scale, np.sqrt(within + between) / scale, np.sqrt(within) / scale


@lanewise
def _signs_of_life(a: Values, slope: Values, saturated_below: Values) -> tuple[Values, Values]:
    return abs(a) + abs(slope), abs(slope) < saturated_below


@kernel
def add_activations(net: Net, layer: Layer, piece: Piece) -> None:
    """Their moments, which units are alive, and how many entries are saturated."""
    a, slope = net.work + layer.a, net.work + layer.slope
    is_alive, n_saturated = net.sums + layer.alive, net.sums + layer.saturated
    add_moments(a, layer.units, piece, moments_at(net.sums + layer.a_moments, layer.units))
    saturated, limit = splat(a, 0), splat(a, layer.saturated_below)
    if piece.first == 0:
        n_saturated[0] = 0.0
    for unit in range(layer.units):
        life = splat(a, 0)
        for j in range(0, piece.samples, lanes(a)):
            at = unit * piece.stride + j
            alive, flat = _signs_of_life(load(a + at), load(slope + at), limit)
            life += keep(alive, piece.samples - j)
            saturated += keep(flat, piece.samples - j)
        is_alive[unit] = total(life) != 0 or (piece.first != 0 and is_alive[unit] != 0)
    n_saturated[0] += total(widen(saturated))


@kernel
def write_layer_row(net: Net, layer: Layer, batch: int, row: LayerRow) -> None:
    """Fill every field but `update_norm`."""
    units, size = layer.units, layer.fan_in * layer.pitch
    weights, gradient = net.state + layer.weights, net.work + net.plan.gradient
    row.grad_norm = l2_norm(gradient + layer.weights, size)
    row.bias_grad_norm = l2_norm(gradient + layer.biases, layer.pitch)
    row.weight_norm = l2_norm(weights, size)
    row.distance_from_init = distance(weights, weights + net.plan.first, size)
    mean, std, spread = _read_moments(moments_at(net.sums + layer.z_moments, units), units, batch)
    row.z_std = std
    if layer.activation:
        a_moments = moments_at(net.sums + layer.a_moments, units)
        mean, std, spread = _read_moments(a_moments, units, batch)
        n_alive = 0.0
        for unit in range(units):
            n_alive += net.sums[layer.alive + unit]
        row.dead_fraction = (units - n_alive) / units
        if layer.saturated_below:
            row.saturated_fraction = net.sums[layer.saturated] / (units * batch)
    row.act_mean, row.act_std, row.act_spread = mean, std, spread
