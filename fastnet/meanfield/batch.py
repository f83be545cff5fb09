"""Each layer's activations and gradients on one batch, as the RMS over draws of the weights.

Rows' errors of one sign add up, and others cancel, so both recursions carry the products between
rows: of activations on the way up, and of error signals on the way down. The rows are the typical
ones of a `BatchSummary`, and products are (networks, 1 + angles, lengths, lengths). The first of
those angles is 0, so that its diagonal holds each row's product with itself.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastnet.catalogue.norms import EPSILON
from fastnet.meanfield.drift import Block, drift_factors
from fastnet.meanfield.gaussian import Function, cheapest_rule
from fastnet.meanfield.summary import BatchSummary

# Where rows differ by less than this share of their variance, subtraction would lose the
# difference, and the activation is linear across it.
ALIKE = 1e-5


class Profile(NamedTuple):
    """Each is (n_networks, n_layers). The last layer is the linear output."""

    act_std: np.ndarray
    act_spread: np.ndarray
    grad_norm: np.ndarray
    bias_grad_norm: np.ndarray


class Wiring(NamedTuple):
    """Skips, after Yang and Schoenholz, 2017, and the norm."""

    skips: np.ndarray  # (n_networks, n_hidden_layers)
    scale: np.ndarray  # (n_networks,): of the branches
    input_mean: np.ndarray  # (n_networks,): of a row's features, over their RMS
    joins_zs: bool = False  # rather than the layers' outputs
    has_rms_norm: bool = False


def _with_itself(products: np.ndarray) -> np.ndarray:
    return np.diagonal(products[:, 0], axis1=1, axis2=2)


def _over_pairs(weights: np.ndarray, products: np.ndarray) -> np.ndarray:
    return np.einsum("nkab,nkab->n", weights, products[:, 1:])


def _mean_over_rows(batch: BatchSummary, values: np.ndarray) -> np.ndarray:
    return np.vecdot(batch.rows, values) / batch.rows.sum(axis=1)


def _variance_across_rows(batch: BatchSummary, products: np.ndarray) -> np.ndarray:
    squares = _with_itself(products)[:, None]
    half_distances = (squares[..., None] + squares[..., None, :]) / 2 - products
    return np.maximum(_over_pairs(batch.pairs, half_distances), 0) / batch.rows.sum(axis=1) ** 2


def _squared_gradient(
    batch: BatchSummary, factors: np.ndarray, batch_rows: np.ndarray, error_sum: np.ndarray
) -> np.ndarray:
    """The sum of e_i . e_j * factors[i, j] over a whole batch, from the m rows in its summary.

    What all pairs' factors have in common multiplies the errors' known sum. Only the departures
    from it are scaled up: a row with itself by B / m, and with another by about the square of that.
    """
    m = batch.rows.sum(axis=1).round()
    is_whole = batch_rows == m
    common = np.where(is_whole, 0, _over_pairs(batch.pairs, factors) / (m * (m - 1)))
    departures = factors - common[:, None, None, None]
    own = np.vecdot(batch.row_errors, _with_itself(departures))
    others = _over_pairs(batch.pair_errors, departures)
    # Scaled up, a negative noise in `others` could outweigh the rest.
    scaled = batch_rows / m * (own + np.maximum(others, 0) * (batch_rows - 1) / (m - 1))
    return np.maximum(np.where(is_whole, own + others, common * error_sum + scaled), 0)


def _covariance_over_rows(batch: BatchSummary, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    centred = (values - _mean_over_rows(batch, values)[:, None] for values in (first, second))
    return _mean_over_rows(batch, np.multiply(*centred))


def _by_network(values: np.ndarray) -> np.ndarray:
    return values[:, None, None, None]


def _for_pairs(values: np.ndarray) -> np.ndarray:
    """The products of each two rows' values."""
    return (values[:, :, None] * values[:, None, :])[:, None]


class _Signal(NamedTuple):
    """Some values of a layer, as averages over its units."""

    products: np.ndarray
    spread: np.ndarray  # the variance across rows, which the products may have lost to rounding
    means: np.ndarray  # (networks, lengths)


def _joined(
    batch: BatchSummary, skip: _Signal, branch: _Signal, skips: np.ndarray, scale: np.ndarray
) -> _Signal:
    """skip + scale * branch where a network skips, and else the branch.

    The branch has weights of its own, so the two have only their means in common.
    """
    if not skips.any():
        return branch
    kept, scale = 1.0 * skips, np.where(skips, scale, 1)
    first, second = kept[:, None] * skip.means, scale[:, None] * branch.means
    across = (first[:, :, None] * second[:, None, :])[:, None]
    products = _by_network(kept) * skip.products + _by_network(scale**2) * branch.products
    spread = kept * skip.spread + scale**2 * branch.spread
    spread += 2 * _covariance_over_rows(batch, first, second)
    return _Signal(products + across + across.mT, np.maximum(spread, 0), first + second)


def _normed(batch: BatchSummary, z: _Signal) -> tuple[_Signal, np.ndarray]:
    """By rms norm, and its factor on products. It takes away what rows differ by in length."""
    q = _with_itself(z.products)
    inverse, mean_q = (q + EPSILON) ** -0.5, _mean_over_rows(batch, q)
    factors = _for_pairs(inverse)
    in_length = _covariance_over_rows(batch, q**0.5, q**0.5)
    spread = z.spread - in_length * (1 - (EPSILON / (mean_q + EPSILON)) ** 2)
    products = z.products * factors
    spread = _kept_spread(batch, z, np.maximum(spread, 0) / (mean_q + EPSILON), products)
    return _Signal(products, spread, z.means), factors


def _kept_spread(
    batch: BatchSummary, z: _Signal, linear: np.ndarray, products: np.ndarray
) -> np.ndarray:
    """Of a function of z with these products. linear: its spread to first order."""
    alike = z.spread <= ALIKE * _mean_over_rows(batch, _with_itself(z.products))
    return np.where(alike, linear, _variance_across_rows(batch, products))


def _activated(
    batch: BatchSummary, z: _Signal, activation: Function
) -> tuple[_Signal, np.ndarray, np.ndarray]:
    """The activations, the products of their slopes, and their variance over all entries."""
    rule, q = cheapest_rule(activation), _with_itself(z.products)[:, None]
    value, slope = map(rule.expand, rule.sample(activation, q))
    c = z.products / np.sqrt(q)[..., :, None] / np.sqrt(q)[..., None, :]
    products, slopes = rule.products(value, slope, np.nan_to_num(c).clip(-1, 1))
    means = value.terms[0, :, 0]
    within_rows = (np.square(value.terms[1:]).sum(axis=0) + value.rest**2)[:, 0]
    variance = _mean_over_rows(batch, within_rows) + _covariance_over_rows(batch, means, means)
    linear = z.spread * _mean_over_rows(batch, _with_itself(slopes))
    return _Signal(products, _kept_spread(batch, z, linear, products), means), slopes, variance


@np.errstate(all="ignore")  # a variance that overflows gives NaN, which says "not covered"
def batch_profile(
    activations: Sequence[Function],
    sizes: np.ndarray,
    weight_variance: np.ndarray,
    bias_variance: np.ndarray,
    batch: BatchSummary,
    batch_rows: np.ndarray,
    error_sum: np.ndarray,
    wiring: Wiring | None = None,
) -> Profile:
    """Predict the start of several networks that share their hidden layers' activations.

    sizes: (n_networks, n_layers + 1), from the number of features to that of outputs.
    weight_variance (of one weight), bias_variance: (n_networks, n_layers).
    batch: of each network's first batch, or of its first rows.
    batch_rows, and error_sum, the sum of e @ e.T over all of those rows: (n_networks,).
    wiring: left out, they have no skips and no norm.
    """
    fan_in, depth = sizes[:, :-1], len(activations)
    wiring = wiring or Wiring(np.zeros((len(sizes), depth), bool), *np.zeros((2, len(sizes))))
    gains, backward_gains = (fan_in * weight_variance).T, (sizes[:, 1:] * weight_variance).T
    skips, none = np.pad(wiring.skips, ((0, 0), (0, 1))).T, np.zeros(fan_in.T.shape, bool)
    z_skips, output_skips = (skips, none) if wiring.joins_zs else (none, skips)

    cosines = np.cos(np.pad(batch.angles, ((0, 0), (1, 0))))[..., None, None]
    products = cosines * batch.lengths[:, None, :, None] * batch.lengths[:, None, None, :]
    means = wiring.input_mean[:, None] * batch.lengths
    z = h = _Signal(products, _variance_across_rows(batch, products), means)
    inputs, slopes, variances, spreads, blocks = [], [], [], [], []
    for layer, gain in enumerate(gains):
        inputs.append(h.products)
        products = _by_network(gain) * h.products + _by_network(bias_variance[:, layer])
        branch = _Signal(products, gain * h.spread, np.zeros_like(means))
        z = _joined(batch, z, branch, z_skips[layer], wiring.scale)
        if layer < depth:
            normed, of_norm = _normed(batch, z) if wiring.has_rms_norm else (z, np.ones(1))
            a, of_activation, variance = _activated(batch, normed, activations[layer])
            slopes.append(of_activation * of_norm)
            variances.append(variance)
            spreads.append(a.spread)
            kept = 1.0 * output_skips[layer, :, None]
            wired = kept, np.where(kept, wiring.scale[:, None], 1), backward_gains[layer, :, None]
            moments = _with_itself(z.products), h.means, _with_itself(h.products)
            blocks.append(Block(activations[layer], *wired, *moments))
            h = _joined(batch, h, a, output_skips[layer], wiring.scale)
    # Outputs are few, so their measured mean takes a part of their variance with it.
    mean_q = _mean_over_rows(batch, _with_itself(z.products))
    variances.append(z.spread + (mean_q - z.spread) * (1 - 1 / sizes[:, -1]))
    spreads.append(z.spread)

    drifts = [np.ones_like(means)] * len(gains)
    if output_skips.any() and not wiring.has_rms_norm:  # the norm takes it out
        drifting = output_skips.any(axis=0, keepdims=True).T
        found = drift_factors(blocks, fan_in[:, -1:] * _with_itself(h.products))
        drifts[:depth] = (np.where(drifting, factor, 1) for factor in found)

    def parted(factors: np.ndarray, skipping: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What goes down a skip, and what goes down the branch."""
        along_branch = np.where(skipping, wiring.scale**2, 1)
        return factors * _by_network(skipping), factors * _by_network(along_branch)

    weights, biases = np.empty(fan_in.shape), np.empty(fan_in.shape)
    at_output, from_z_above = np.ones_like(inputs[0]), np.zeros(1)
    for layer in reversed(range(len(gains))):
        round_block, at_a = parted(at_output, output_skips[layer])
        at_z = at_a * slopes[layer] + from_z_above if layer < depth else at_a
        from_z_above, factors = parted(at_z, z_skips[layer])
        at_output = round_block + factors * _by_network(gains[layer])
        factors = factors * _for_pairs(drifts[layer] ** 0.5)
        biases[:, layer] = _squared_gradient(batch, factors, batch_rows, error_sum)
        weights[:, layer] = fan_in[:, layer] * _squared_gradient(
            batch, factors * inputs[layer], batch_rows, error_sum
        )
    return Profile(*np.sqrt([np.transpose(variances), np.transpose(spreads), weights, biases]))
