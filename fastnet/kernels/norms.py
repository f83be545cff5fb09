"""Each norm's forward and backward pass. `catalogue/norms.py` has their formulas and facts."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastnet.catalogue.formula import Values
from fastnet.catalogue.norms import EPSILON, RUNNING_SHARE
from fastnet.kernels.bundles import Net, Piece
from fastnet.kernels.records import Layer
from fastnet.kernels.simd.jit import inlined, kernel
from fastnet.kernels.simd.types import Pointer
from fastnet.kernels.simd.vectors import keep, lanes, lanewise, load, splat, store, total


class NormBuffers(NamedTuple):
    """All that a norm sees of one layer. Those that its catalogue entry lacks must not be used.

    Sample j of a unit is at `unit * stride + j`. Lanes past `samples` hold harmless values, which a
    sum over samples must leave out with `keep`.
    """

    units: int
    samples: int
    stride: int
    z: Pointer  # (units, samples). Forward reads it,
    standardized: Pointer  # writes this, which may be the same memory and is kept for backward,
    normed: Pointer  # and writes this, for the activation.
    delta: Pointer  # Backward turns it from d loss / d normed into d loss / d z.
    gamma: Pointer  # (units,), as are the next five
    beta: Pointer
    gamma_gradient: Pointer
    beta_gradient: Pointer
    running_mean: Pointer
    running_variance: Pointer
    mean: Pointer  # These three last until backward: (units,) across the batch, else (samples,).
    variance: Pointer
    inverse_std: Pointer


@inlined
def norm_buffers(net: Net, layer: Layer, piece: Piece) -> NormBuffers:
    state, work, gradient = net.state, net.work, net.work + net.plan.gradient
    return NormBuffers(
        units=layer.units,
        samples=piece.samples,
        stride=piece.stride,
        z=work + layer.z,
        standardized=work + layer.standardized,
        normed=work + layer.normed,
        delta=work + layer.delta,
        gamma=state + layer.gamma,
        beta=state + layer.beta,
        gamma_gradient=gradient + layer.gamma,
        beta_gradient=gradient + layer.beta,
        running_mean=state + layer.running_mean,
        running_variance=state + layer.running_variance,
        mean=work + layer.mean,
        variance=work + layer.variance,
        inverse_std=work + layer.inverse_std,
    )


@lanewise
def _inverse_std(variance: Values) -> Values:
    """NaN where the variance overflowed. An honest inf would pass as a layer of zeros."""
    return 1 / np.sqrt(variance + EPSILON) + variance * 0


@inlined
def _parameter_gradients(n: NormBuffers, add: bool, has_beta: bool) -> None:
    """Of normed = gamma * standardized + beta. With `add`, they go on from an earlier piece's."""
    for unit in range(n.units):
        sums, products = splat(n.z, 0), splat(n.z, 0)
        for j in range(0, n.samples, lanes(n.z)):
            delta = keep(load(n.delta + (unit * n.stride + j)), n.samples - j)
            sums += delta
            products += delta * load(n.standardized + (unit * n.stride + j))
        n.gamma_gradient[unit] = (
            n.gamma_gradient[unit] + total(products) if add else total(products)
        )
        if has_beta:
            n.beta_gradient[unit] = n.beta_gradient[unit] + total(sums) if add else total(sums)


def batch_norm_forward(n: NormBuffers, training: bool) -> None:
    mean, variance = (n.mean, n.variance) if training else (n.running_mean, n.running_variance)
    for unit in range(n.units if training else 0):
        z, sums, squares = n.z + unit * n.stride, splat(n.z, 0), splat(n.z, 0)
        for j in range(0, n.samples, lanes(z)):
            sums += keep(load(z + j), n.samples - j)
        mean[unit] = total(sums) * (1 / n.samples)
        for j in range(0, n.samples, lanes(z)):
            centred = keep(load(z + j) - mean[unit], n.samples - j)
            squares += centred * centred
        variance[unit] = total(squares) * (1 / n.samples)
    for unit in range(0, n.units, lanes(n.z)):
        store(n.inverse_std + unit, _inverse_std(load(variance + unit)))
    for unit in range(n.units):
        centre, scale, gamma, beta = mean[unit], n.inverse_std[unit], n.gamma[unit], n.beta[unit]
        for at in range(unit * n.stride, unit * n.stride + n.samples, lanes(n.z)):
            standardized = (load(n.z + at) - centre) * scale
            store(n.standardized + at, standardized)
            store(n.normed + at, standardized * gamma + beta)


def batch_norm_backward(n: NormBuffers, add: bool) -> None:
    """Its batch is one piece, so the parameters' gradients are the sums that it needs."""
    _parameter_gradients(n, add, True)
    share = splat(n.z, 1 / n.samples)
    for unit in range(n.units):
        along, mean = share * n.gamma_gradient[unit], share * n.beta_gradient[unit]
        scale = n.gamma[unit] * n.inverse_std[unit]
        for at in range(unit * n.stride, unit * n.stride + n.samples, lanes(n.z)):
            rest = load(n.delta + at) - mean - load(n.standardized + at) * along
            store(n.delta + at, rest * scale)


def layer_norm_forward(n: NormBuffers, training: bool) -> None:
    for j in range(0, n.samples, lanes(n.z)):
        sums, squares = splat(n.z, 0), splat(n.z, 0)
        for unit in range(n.units):
            sums += load(n.z + (unit * n.stride + j))
        mean = sums / n.units
        for unit in range(n.units):
            centred = load(n.z + (unit * n.stride + j)) - mean
            squares += centred * centred
        scale = _inverse_std(squares / n.units)
        store(n.inverse_std + j, scale)
        for unit in range(n.units):
            at = unit * n.stride + j
            standardized = (load(n.z + at) - mean) * scale
            store(n.standardized + at, standardized)
            store(n.normed + at, standardized * n.gamma[unit] + n.beta[unit])


def layer_norm_backward(n: NormBuffers, add: bool) -> None:
    _parameter_gradients(n, add, True)
    for j in range(0, n.samples, lanes(n.z)):
        sums, products = splat(n.z, 0), splat(n.z, 0)
        for unit in range(n.units):
            at = unit * n.stride + j
            delta = load(n.delta + at) * n.gamma[unit]
            store(n.delta + at, delta)
            sums += delta
            products += delta * load(n.standardized + at)
        mean, along, scale = sums / n.units, products / n.units, load(n.inverse_std + j)
        for unit in range(n.units):
            at = unit * n.stride + j
            rest = load(n.delta + at) - mean - load(n.standardized + at) * along
            store(n.delta + at, rest * scale)


Pass = Callable[[NormBuffers, bool], None]
KERNELS: dict[str, tuple[Pass, Pass]] = {
    "batch": (batch_norm_forward, batch_norm_backward),
    "layer": (layer_norm_forward, layer_norm_backward),
}


@kernel
def _move_towards(running: Pointer, measured: Pointer, share: float, units: int) -> None:
    for unit in range(0, units, lanes(running)):
        moved = load(running + unit) * (1 - RUNNING_SHARE) + load(measured + unit) * share
        store(running + unit, moved)


@kernel
def move_running_moments(net: Net, layer: Layer, count: int) -> None:
    state, work = net.state, net.work
    _move_towards(state + layer.running_mean, work + layer.mean, RUNNING_SHARE, layer.units)
    unbiased = RUNNING_SHARE * (count / (count - 1))
    _move_towards(state + layer.running_variance, work + layer.variance, unbiased, layer.units)
