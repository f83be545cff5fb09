"""Each layer's activations and gradients on one batch, as the RMS over draws of the weights.

Rows' errors of one sign add up, and others cancel, so both recursions carry the products between
rows: of activations on the way up, and of error signals on the way down. The rows are the typical
ones of a `BatchSummary`, and products are (networks, 1 + angles, lengths, lengths). The first of
those angles is 0, so that its diagonal holds each row's product with itself.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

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


@np.errstate(all="ignore")  # a variance that overflows gives NaN, which says "not covered"
def batch_profile(
    activations: Sequence[Function],
    sizes: np.ndarray,
    weight_variance: np.ndarray,
    bias_variance: np.ndarray,
    batch: BatchSummary,
    batch_rows: np.ndarray,
    error_sum: np.ndarray,
) -> Profile:
    """Predict the start of several networks that share their hidden layers' activations.

    sizes: (n_networks, n_layers + 1), from the number of features to that of outputs.
    weight_variance (of one weight), bias_variance: (n_networks, n_layers).
    batch: of each network's first batch, or of its first rows.
    batch_rows, and error_sum, the sum of e @ e.T over all of those rows: (n_networks,).
    """
    fan_in = sizes[:, :-1]
    gains = (fan_in * weight_variance).T[:, :, None, None, None]
    cosines = np.cos(np.pad(batch.angles, ((0, 0), (1, 0))))[..., None, None]
    inputs = [cosines * batch.lengths[:, None, :, None] * batch.lengths[:, None, None, :]]
    slopes, variances, spreads = [], [], [_variance_across_rows(batch, inputs[0])]
    for layer, gain in enumerate(gains):
        covariance = gain * inputs[-1] + bias_variance[:, layer, None, None, None]
        q, z_spread = _with_itself(covariance), gain.ravel() * spreads[-1]
        mean_q = _mean_over_rows(batch, q)
        if layer == len(activations):
            # Outputs are few, so their measured mean takes a part of their variance with it.
            variances.append(z_spread + (mean_q - z_spread) * (1 - 1 / sizes[:, -1]))
            spreads.append(z_spread)
            break
        rule, q = cheapest_rule(activations[layer]), q[:, None]
        value, slope = map(rule.expand, rule.sample(activations[layer], q))
        c = covariance / np.sqrt(q)[..., :, None] / np.sqrt(q)[..., None, :]
        products, slope_products = rule.products(value, slope, np.nan_to_num(c).clip(-1, 1))
        inputs.append(products)
        slopes.append(slope_products)
        means = value.terms[0, :, 0]
        within_rows = (np.square(value.terms[1:]).sum(axis=0) + value.rest**2)[:, 0]
        between_rows = np.square(means - _mean_over_rows(batch, means)[:, None])
        variances.append(_mean_over_rows(batch, within_rows + between_rows))
        linear = z_spread * _mean_over_rows(batch, _with_itself(slope_products))
        alike = z_spread <= ALIKE * mean_q
        spreads.append(np.where(alike, linear, _variance_across_rows(batch, products)))

    weights, biases = np.empty(fan_in.shape), np.empty(fan_in.shape)
    factors = np.ones_like(inputs[0])
    for layer in reversed(range(len(gains))):
        biases[:, layer] = _squared_gradient(batch, factors, batch_rows, error_sum)
        weights[:, layer] = fan_in[:, layer] * _squared_gradient(
            batch, factors * inputs[layer], batch_rows, error_sum
        )
        if layer:
            factors = factors * gains[layer] * slopes[layer - 1]
    return Profile(*np.sqrt([np.transpose(variances), np.transpose(spreads[1:]), weights, biases]))
