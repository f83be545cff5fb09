"""The recursions against published constants, closed forms and SciPy's quadrature."""

import math

import numpy as np
import pytest
from scipy import integrate, stats

from fastnet.catalogue.activations import ACTIVATIONS
from fastnet.meanfield import batch_profile, critical_point, phase
from fastnet.meanfield.gaussian import COARSE, FINE, cheapest_rule
from fastnet.meanfield.summary import summarise_batches

RELU, TANH = ACTIVATIONS["relu"], ACTIVATIONS["tanh"]


def hard_tanh(z):
    return np.clip(z, -1, 1), 1.0 * (abs(z) < 1)


@pytest.mark.parametrize(
    ("name", "without_bias", "with_bias"),
    [
        ("tanh", 1, 1.700796),
        ("sin", 1, 1.469752),
        ("softsign", 1, 2.991615),
        ("elu", 1, 1.511058),
        ("selu", 0.476771, 0.878860),
        ("identity", 1, 1),
        ("relu", 2, 2),
        ("leaky_relu", 2 / 1.0001, 2 / 1.0001),
        ("sigmoid", 103.0076, 103.1043),
        ("gelu", 4, 2.393238),
        ("silu", 4, 2.820826),
    ],
)
def test_critical_weight_variance(name, without_bias, with_bias):
    found = [critical_point(ACTIVATIONS[name], std).weight_variance for std in (0, 0.2)]
    assert found == pytest.approx([without_bias, with_bias], rel=2e-6)


def test_critical_variance_of_z():
    assert critical_point(TANH, 0.05**0.5) == pytest.approx((1.760955, 0.57005), abs=1e-5)
    assert critical_point(TANH, 0) == (1, 0)
    assert critical_point(RELU, 0.2) == (2, math.inf)
    assert critical_point(ACTIVATIONS["sigmoid"], 0).q == pytest.approx(46, abs=0.5)


@pytest.mark.parametrize("bias_std", [1e-12, 1e-8, 1e-5])
def test_a_tiny_bias_barely_moves_the_critical_point(bias_std):
    assert critical_point(TANH, bias_std).weight_variance == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("bias_std", [0, 0.2])
def test_some_activations_have_no_critical_point(bias_std):
    assert critical_point(ACTIVATIONS["softplus"], bias_std) is None
    assert critical_point(lambda z: (0 * z, 0 * z), bias_std) is None


def test_critical_point_of_an_activation_with_kinks_away_from_zero():
    weight_variance, q = critical_point(hard_tanh, 0.3)
    inside = math.erf((2 * q) ** -0.5)
    mean_square = q * inside - 2 * q**0.5 * stats.norm.pdf(q**-0.5) + 1 - inside
    assert weight_variance * inside == pytest.approx(1, rel=5e-3)
    assert weight_variance * mean_square + 0.09 == pytest.approx(q, rel=5e-3)


@pytest.mark.parametrize(
    ("weight_variance", "chi_1", "correlation", "six_depth_scales"),
    [
        (1, 0.75903, 1, 21.76),
        (1.5, 0.93864, 1, 94.75),
        (2, 1.04767, 0.74408, 151.28),
        (3, 1.20893, 0.29932, 54.31),
        (4, 1.34240, 0.16506, 41.88),
    ],
)
def test_edge_of_chaos(weight_variance, chi_1, correlation, six_depth_scales):
    found = phase(TANH, weight_variance, 0.05)
    assert (found.chi_1, found.correlation) == pytest.approx((chi_1, correlation), abs=1e-5)
    assert 6 * found.depth_scale == pytest.approx(six_depth_scales, abs=0.01)


def test_phases_at_the_limits():
    assert phase(RELU, 2, 0) == pytest.approx((1, 1, 1, math.inf))
    assert phase(RELU, 1, 0) == pytest.approx((0, 0.5, 1, 1 / math.log(2)))
    assert phase(RELU, 3, 0) == pytest.approx((math.inf, 1.5, math.nan, math.nan), nan_ok=True)
    assert phase(TANH, 4, 0).correlation == pytest.approx(0, abs=1e-9)
    assert phase(ACTIVATIONS["selu"], 1, 0)[:2] == pytest.approx((1, 1.07157), abs=1e-5)


@pytest.mark.parametrize("name", ["relu", "selu", "tanh", "gelu"])
@pytest.mark.parametrize("c", [-0.6, 0.98])
def test_products_of_two_rows_match_a_double_integral(name, c):
    activation, q = ACTIVATIONS[name], np.array([0.7, 2.0])
    x = (np.arange(-700, 700) + 0.5) / 100
    density = stats.multivariate_normal(cov=[[1, c], [c, 1]]).pdf(np.dstack(np.meshgrid(x, x)))
    value, slope = map(COARSE.expand, COARSE.sample(activation, q))
    found = COARSE.products(value, slope, np.array([[1, c], [c, 1]]))
    for products, first, second in zip(found, *(activation(x * v**0.5) for v in q)):
        expected = integrate.trapezoid(second * (density @ first), x) / 100
        assert products[0, 1] == pytest.approx(expected, rel=1e-3)


def test_the_coarse_rule_is_not_trusted_with_waves_or_stray_kinks():
    assert cheapest_rule(ACTIVATIONS["sin"]) is cheapest_rule(hard_tanh) is FINE
    assert cheapest_rule(TANH) is cheapest_rule(RELU) is COARSE


def one_row(name, fan_in, weight_variance, bias_variance=0.0):
    sizes, fan_in, one = np.array([[*fan_in, 1]]), np.array([fan_in]), np.ones((1, 1, 1))
    activations = [ACTIVATIONS[name]] * (fan_in.size - 1)
    biases = np.full(fan_in.shape, bias_variance)
    batch = summarise_batches(one.astype("f4"), one)
    return batch_profile(
        activations, sizes, weight_variance / fan_in, biases, batch, one[0, 0], one[0, 0]
    )


@pytest.mark.parametrize(
    ("name", "variances", "expected"),
    [
        ("relu", (2, 0), 5.657),
        ("tanh", (1, 0), 1.073),
        ("tanh", (1.760955, 0.05), 3.829),
        ("sigmoid", (1, 0), 1.456e-12),
    ],
)
def test_first_layer_gradient_under_twenty_layers(name, variances, expected):
    profile = one_row(name, [32] + [128] * 20, *variances)
    assert profile.grad_norm[0, 0] == pytest.approx(expected, rel=5e-4, abs=0)


@pytest.mark.parametrize(
    ("name", "weight_variance", "expected"),
    [
        ("tanh", 0.05, {1: 0.2135, 2: 0.04764, 3: 0.01065}),
        ("tanh", 500, {1: 0.9820, 10: 0.9817}),
        ("tanh", 1, {1: 0.6279, 10: 0.2285}),
        ("relu", 1, {1: 0.5838, 10: 0.0258}),
        ("relu", 2, {1: 0.8256, 10: 0.8256}),
    ],
)
def test_activation_std_of_cs231n(name, weight_variance, expected):
    act_std = one_row(name, [500] * 11, weight_variance).act_std[0]
    assert {layer: act_std[layer - 1] for layer in expected} == pytest.approx(expected, rel=5e-4)
