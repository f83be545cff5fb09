import numpy as np
import pytest
from cases import problem

import fastnet
from fastnet import InputError, Network
from fastnet.catalogue.inits import INITS

FAN_OUT, FAN_IN = 300, 500
VARIANCES = {
    "zeros": 0,
    "normal": 1,
    "small_normal": 1e-4,
    "torch_default": 1 / (3 * FAN_IN),
    "critical": 2 / FAN_IN,
    **dict.fromkeys(["lecun_normal", "lecun_uniform", "orthogonal", "lsuv"], 1 / FAN_IN),
    **dict.fromkeys(["xavier_normal", "xavier_uniform"], 2 / (FAN_IN + FAN_OUT)),
    **dict.fromkeys(["he_normal", "he_uniform"], 2 / FAN_IN),
}


def first_layer(**settings):
    net = Network([FAN_IN, FAN_OUT, 1], dtype="float64", **settings)
    return net.weights[0], net.biases[0]


@pytest.mark.parametrize("name", INITS)
def test_variance_and_shape_of_the_draw(name):
    weights, biases = first_layer(init=name)
    variance = VARIANCES[name]  # for a new init, work it out by hand
    assert (weights**2).mean() == pytest.approx(variance, rel=0.015)
    if name.endswith(("uniform", "default")):
        assert abs(weights).max() == pytest.approx(np.sqrt(3 * variance), rel=1e-3)
    elif name.endswith("normal"):
        assert abs(weights).max() > 3.8 * np.sqrt(variance)
    assert (biases**2).mean() == pytest.approx(variance * (name == "torch_default"), rel=0.2)


@pytest.mark.parametrize("name", ["he_normal", "torch_default"])
def test_gain_scales_weights_and_bias_std_sets_biases(name):
    (plain, plain_biases), (scaled, biases) = first_layer(init=name), first_layer(init=name, gain=3)
    np.testing.assert_allclose(scaled, 3 * plain, rtol=1e-14)
    np.testing.assert_array_equal(biases, plain_biases)
    weights, biases = first_layer(init=name, bias_std=2)
    np.testing.assert_array_equal(weights, plain)
    assert biases.std() == pytest.approx(2, rel=0.15)


def test_inits_with_one_seed_share_their_draws():
    he, small = (first_layer(init=name, seed=4)[0] for name in ("he_normal", "small_normal"))
    np.testing.assert_allclose(he * np.sqrt(FAN_IN / 2), small * 100, rtol=1e-13)
    assert abs(np.corrcoef(he.ravel(), first_layer(seed=5)[0].ravel())[0, 1]) < 0.01


def test_orthogonal_layers_have_unit_singular_values():
    for weights in Network([30, 64, 64, 7], init="orthogonal", dtype="float64").weights:
        np.testing.assert_allclose(np.linalg.svd(weights)[1], 1, rtol=1e-12)
    corners = [
        Network([4, 4], init="orthogonal", seed=seed).weights[0][0, 0] for seed in range(200)
    ]
    assert 0.38 < np.mean(np.array(corners) > 0) < 0.62  # bare QR always gives one sign


@pytest.mark.parametrize("extra", [{}, {"residual": True, "norm": "batch"}])
def test_lsuv_gives_every_z_unit_std_on_the_first_batch(extra):
    settings = {"depth": 6, "init": "lsuv", "steps": 0, "dtype": "float64", "seeds": 2, **extra}
    results = fastnet.run_sweep(quiet=True, activation=["relu", "sigmoid"], **settings)
    np.testing.assert_allclose(results.layers.z_std, 1, rtol=1e-12)


def test_lsuv_adds_gain_and_biases_afterwards():
    x, _ = problem(np.random.default_rng(0), "binary", 50, 4, 1)
    plain, changed = (
        Network([4, 9, 9, 1], init="lsuv", **s) for s in ({}, {"gain": 2, "bias_std": 1})
    )
    for net in plain, changed:
        net.forward(x)
    np.testing.assert_allclose(changed.weights[1], 2 * plain.weights[1])
    assert changed.biases[1].all()


def test_lsuv_refuses_a_layer_with_no_spread(tmp_path):
    with pytest.raises(InputError, match=r"(?s)lsuv cannot rescale.*exclude = "):
        fastnet.run_sweep(depth=12, width=[1, 64], init="lsuv", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("activation", "bias_std", "variance"),
    [("tanh", 0, 1), ("tanh", 0.2, 1.700796), ("selu", 0, 0.476771), ("elu", 0.2, 1.511058)],
)
def test_critical(activation, bias_std, variance):
    weights, _ = first_layer(init="critical", activation=activation, bias_std=bias_std)
    np.testing.assert_allclose(
        weights, first_layer(init="lecun_normal")[0] * variance**0.5, rtol=1e-6
    )


def test_critical_warns_and_refuses():
    with pytest.warns(UserWarning, match="saturated"):
        first_layer(init="critical", activation="sigmoid")
    with pytest.warns(UserWarning, match="without limit"):
        first_layer(init="critical", activation="relu", bias_std=0.1)
    for name in "gelu", "silu", "softplus":
        with pytest.raises(InputError, match="he_normal or lsuv"):
            first_layer(init="critical", activation=name, bias_std=0.2)


def uniform_fan_in(rng, fan_out, fan_in):
    return rng.uniform(-1, 1, (fan_out, fan_in)) / np.sqrt(fan_in)


@pytest.mark.parametrize(
    "init", ["he_normal", "small_normal", "xavier_uniform", "orthogonal", uniform_fan_in]
)
def test_mup_scales_stds_from_the_base_width(init):
    def stds(width, **settings):
        return np.array(
            [w.std() for w in Network([200, width, width, 200], init=init, **settings).weights]
        )

    np.testing.assert_array_equal(stds(64, parametrization="mup"), stds(64))
    np.testing.assert_allclose(
        stds(256, parametrization="mup") / stds(64), [1, 1 / 2, 1 / 4], rtol=0.04
    )
