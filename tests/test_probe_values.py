"""What the built-in probes measure, against PyTorch's autograd and plain NumPy."""

import numpy as np
import pytest
from cases import problem, twin
from pytest import approx
from sklearn.metrics import r2_score
from sklearn.utils import compute_sample_weight

import fastnet
from fastnet.catalogue.activations import ACTIVATIONS
from fastnet.catalogue.formula import COMPARISONS, PRIMITIVES
from fastnet.catalogue.own import own_activation
from fastnet.probes import curvature, quantities

SMALL = {"val_fraction": 0, "standardize": False, "seeds": 1, "quiet": True, "dtype": "float64"}
PRE = {"residual": True, "block": "pre_activation"}
CASES = [
    ("multiclass", {"activation": "relu"}),
    ("multiclass", {"activation": "relu", "norm": "batch", "dropout": 0.3}),
    ("multiclass", {"activation": "gelu", "norm": "rms", "branch_scale": "learned", **PRE}),
    ("multiclass", {"activation": "tanh", "criterion": "squared_error", "dtype": "float32"}),
    ("multiclass", {"activation": "elu", "class_weight": "balanced", "residual": True}),
    ("binary", {"activation": "relu", "norm": "layer", "branch_scale": "1/depth", **PRE}),
    ("binary", {"activation": "sigmoid", "criterion": "squared_error", "norm": "batch", **PRE}),
    ("multilabel", {"activation": "silu", "residual": True, "branch_scale": "learned"}),
    ("regression", {"activation": "relu", "norm": "rms", "residual": True, "branch_scale": 0.5}),
    ("regression", {"activation": "sin", "depth": 0}),
]


def value_of(results, probe, step):
    return results.probes.query("probe == @probe and step == @step").value.to_numpy()


def trained_twin(network, settings):
    torch = pytest.importorskip("torch")
    model = twin(network, [settings["activation"]] * (len(network.sizes) - 2), **settings)
    own = network.parameters
    pairs = (
        *((norm.weight, gamma) for norm, gamma in zip(model.norms, own.gammas)),
        *((norm.bias, beta) for norm, beta in zip(model.norms, own.betas)),
        *zip(list(model.learned)[len(model.learned) - len(own.branch_scales) :], own.branch_scales),
    )
    for parameter, values in pairs:
        parameter.data = torch.tensor(np.array(values, float))
    return model


@pytest.mark.parametrize(("task", "settings"), CASES, ids=str)
def test_sharpness_and_noise_scale_are_autograds(task, settings):
    torch = pytest.importorskip("torch")
    x, y = problem(np.random.default_rng(0), task, 16, 4, 1 if task == "binary" else 3)
    x = x.astype(np.float32).astype(float)
    seen = []

    def witness(network, x, y):
        seen.append(network)
        return 0

    common = {"depth": 2, "width": 4, "steps": 30, "lr": 0.03, "bias_std": 0.1, "probe_every": 30}
    probes = ["sharpness", "noise_scale", witness]
    results = fastnet.run_sweep(data=(x, y), task=task, probes=probes, **SMALL | common | settings)
    for step, network in zip((0, 30), seen, strict=True):
        model = trained_twin(network, settings)
        parameters = list(model.parameters())

        def derivative(of, parameters=parameters):
            found = torch.autograd.grad(of, parameters, create_graph=True, materialize_grads=True)
            return torch.cat([one.flatten() for one in found])

        weights = compute_sample_weight("balanced", y) if "class_weight" in settings else 1.0
        losses = model.losses(task, x, y) * torch.tensor(weights)
        by_row = torch.stack([derivative(loss) for loss in losses]).detach().numpy()
        hessian = torch.stack([derivative(slope) for slope in derivative(losses.mean())])
        largest = np.linalg.eigvalsh(hessian.detach().numpy())[-1]
        assert value_of(results, "sharpness", step) == approx([largest], rel=1e-4)
        noise = by_row.var(axis=0).sum() / np.square(by_row.mean(axis=0)).sum()
        assert value_of(results, "noise_scale", step) == approx([noise], rel=1e-8)


def odd(z):
    """With the primitives that no built-in has."""
    from scipy.special import erf

    root = np.sqrt(1 + z * z)
    slope = z / root + np.log(root) + z * z / (1 + z * z) + erf(z) + np.log1p(z * z)
    value = root + z * np.log(root) + z * erf(z) + np.exp(-z * z) / np.pi**0.5
    return value + z * np.log1p(z * z), slope + 2 * z * z / (1 + z * z)


@pytest.mark.parametrize("name", [*ACTIVATIONS, "odd"])
def test_curvature_is_the_slopes_rate_of_change(name):
    activation = ACTIVATIONS.get(name) or own_activation(odd)
    z, h = np.linspace(-4, 4, 16), 1e-6  # an even count steps over a kink at 0
    measured = (activation(z + h)[1] - activation(z - h)[1]) / (2 * h)
    assert curvature.curvature(activation, z) + 0 * z == approx(measured, abs=1e-7)
    assert {*curvature._PARTIALS, *COMPARISONS, "where"} == set(PRIMITIVES)


@pytest.mark.parametrize(
    "spectrum",
    [[-50, *np.linspace(0, 1, 200)], [*np.linspace(1.9, 2, 500)], [3.0], [0.0] * 5, [-2.0, -1.0]],
    ids=["a larger negative one", "a cluster", "one", "zeros", "all negative"],
)
def test_the_largest_eigenvalue(spectrum):
    found = quantities.largest_eigenvalue(np.array(spectrum).__mul__, len(spectrum))
    assert found == approx(max(spectrum), rel=1e-3)


def effective_rank(activations):
    values = np.linalg.svd(activations - activations.mean(axis=0))[1]
    shares = values[values > 0] / values.sum()
    return np.exp(-(shares * np.log(shares)).sum())


@pytest.mark.parametrize("settings", [{"dropout": 0.5}, {"residual": True, "norm": "layer"}, PRE])
def test_rank_is_that_of_the_networks_activations(settings):
    x, y = problem(np.random.default_rng(0), "multiclass", 50, 6, 3)
    results = fastnet.run_sweep(
        data=(x, y), depth=3, width=8, steps=5, probes="rank", **SMALL, **settings
    )
    activations = results.network(results.runs.run_id[0], data=(x, y)).forward(x)[1]
    assert value_of(results, "rank", 5) == approx(list(map(effective_rank, activations)))
    assert results.probes.query("step == 5").layer.tolist() == [1, 2, 3, 4]


def test_rank_under_batch_norm_uses_the_rows_own_statistics():
    x, y = problem(np.random.default_rng(0), "multiclass", 50, 6, 3)
    settings = {"data": (x + 3, y), "depth": 1, "width": 8, "steps": 0, "probes": "rank", **SMALL}
    results = fastnet.run_sweep(**settings, norm="batch")
    z = results.network(results.runs.run_id[0], data=(x + 3, y)).forward(x + 3)[0][0]
    normed = (z - z.mean(axis=0)) / np.sqrt(z.var(axis=0) + 1e-5)
    assert value_of(results, "rank", 0)[0] == approx(effective_rank(normed.clip(0)))
    flat = fastnet.run_sweep(**settings, init="zeros", activation="sigmoid", bias_std=1)
    assert value_of(flat, "rank", 0).tolist() == [0, 0]


@pytest.mark.parametrize("task", ["multiclass", "binary", "regression"])
def test_train_score_is_of_the_same_1024_rows_in_evaluation_mode(task):
    x, y = problem(np.random.default_rng(0), task, 1500, 3, 3 if task == "multiclass" else 1)
    rows = []

    def by_hand(network, x, y):
        rows.append(x)
        predicted = network.predict(x)
        return r2_score(y, predicted) if task == "regression" else np.mean(predicted == y)

    settings = {"norm": "batch", "dropout": 0.3, "steps": 5, "probes": ["train_score", by_hand]}
    results = fastnet.run_sweep(data=(x, y), **SMALL | settings | {"seeds": 2})
    both = results.probes.pivot(index=["run_id", "step"], columns="probe", values="value")
    assert both.train_score.to_numpy() == approx(both.by_hand.to_numpy(), abs=1e-9)
    assert len(both) == 8 and all(np.array_equal(some, rows[0]) for some in rows)
    assert len(set(rows[0][:, 0]) & set(x[:, 0])) == 1024 > len(set(rows[0][:, 0]) & {*x[:1024, 0]})
