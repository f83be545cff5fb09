"""Norms, skips, dropout, optimizers, schedules and muP, alone and together, against PyTorch."""

import numpy as np
import pytest
from cases import TASKS, assert_close, batches, logged, outputs_for, problem, twin

import fastnet
from fastnet import Network
from fastnet.catalogue.activations import ACTIVATIONS
from fastnet.catalogue.inits import INITS
from fastnet.catalogue.norms import NORMS
from fastnet.catalogue.optimizers import OPTIMIZERS
from fastnet.settings.table import MODEL

STEPS = 30
SMOOTH = ["tanh", "gelu", "elu", "softsign", "silu"]
CHOICES = {
    "norm": list(NORMS)[1:],
    "residual": [True],
    "optimizer": list(OPTIMIZERS),
    "weight_decay": [0.05],
    "clip": [0.3],
    "schedule": ["linear", "cosine"],
    "warmup": [7],
    "parametrization": ["mup"],
    "activation": [*SMOOTH, "leaky_relu(0.2)", "relu-tanh-elu(0.5)"],
    "batch_size": [2, 5, 8, 17, 70, 150],
}
ALONE = [
    *({name: value} for name, values in CHOICES.items() for value in values),
    *({"init": name, "activation": "tanh"} for name in INITS),
    *({"optimizer": name, "weight_decay": 0.05, "parametrization": "mup"} for name in OPTIMIZERS),
    *({"norm": norm, "batch_size": size} for norm in CHOICES["norm"] for size in (10, 70, 151)),
    *({"residual": True, "batch_size": size} for size in (1, 2, 5)),
    {"optimizer": "nesterov", "momentum": 0.5},
    {"schedule": "cosine", "warmup": 5, "total_steps": 20},
]


def combination(seed):
    rng = np.random.default_rng(seed)
    return {
        name: values[rng.integers(len(values))]
        for name, values in CHOICES.items()
        if rng.random() < 0.6
    }


def build(settings, number, dtype="float64"):
    rng = np.random.default_rng(number)
    task = TASKS[number % 4]
    sizes = [(24, 6)[number % 3 > 0], 24, 24, 17, outputs_for(rng, task)]
    model = {"init": "lecun_normal", "bias_std": 0.1, "base_width": 8}
    model |= {name: value for name, value in settings.items() if name in MODEL}
    training = {"optimizer": "sgd", "lr": 0.003, "batch_size": 32}
    training |= {name: value for name, value in settings.items() if name not in MODEL}
    net = Network(sizes, task=task, dtype=dtype, seed=number, **model)
    return net, *problem(rng, task, 151, sizes[0], sizes[-1]), training


def twin_of(net, settings):
    names = settings.get("activation", "relu").split("-")
    return twin(net, names * 3, settings.get("norm", "none"), settings.get("residual", False))


@pytest.mark.parametrize(
    ("number", "settings"), list(enumerate([*ALONE, *map(combination, range(60))])), ids=str
)
def test_thirty_steps_match_pytorch(number, settings):
    torch = pytest.importorskip("torch")
    net, x, y, training = build(settings, number)
    net.forward(x)  # lsuv rescales on the first rows that it sees
    copy, m = twin_of(net, settings), 3 if "parametrization" in settings else 1
    fewest = max(2, -(-training["batch_size"] // 2)) if settings.get("norm") == "batch" else 1
    rows = batches(len(x), training["batch_size"], STEPS, number, fewest)
    wanted = copy.fit(net.task, x, y, rows, m=m, **training)
    for ours, theirs in zip(logged(net.fit(x, y, steps=STEPS, log_every=1, **training)), wanted):
        np.testing.assert_allclose(ours, theirs, rtol=1e-8)
    assert_close(net.weights, [linear.weight.detach().numpy() for linear in copy.linears], 1e-8)
    outputs = net.forward(x)[0][-1]
    exported = net.to_torch()(torch.tensor(x)).detach().numpy()
    assert_close([outputs], [exported], 1e-12)
    assert_close([outputs], [copy.eval()(torch.tensor(x)).detach().numpy()], 1e-8)


@pytest.mark.parametrize("number", range(12))
def test_float32_follows_float64(number):
    settings = combination(number) | {"activation": SMOOTH[number % 5]}
    curves = []
    for dtype in "float32", "float64":
        net, x, y, training = build(settings | {"dropout": 0.2}, number, dtype)
        curves.append(logged(net.fit(x, y, steps=10, log_every=1, **training)))
    assert_close(*curves, 1e-4)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_to_torch_has_the_same_outputs_and_gradients(name):
    torch = pytest.importorskip("torch")
    net, x, y, _ = build({"activation": name, "residual": True}, 3, "float32")
    module = net.to_torch()
    outputs = module(torch.tensor(x, dtype=torch.float32))
    assert_close([outputs.detach().numpy()], net.forward(x)[0][-1:], 1e-5)
    torch.nn.functional.mse_loss(outputs, torch.tensor(y, dtype=torch.float32)).backward()
    assert_close([next(module.parameters()).grad.numpy()], net.gradients(x, y)[1][:1], 1e-4)


def dropout_masks(rate, steps, seed=0):
    """(steps, rows, units). Row i is input i alone, so layer 1's gradient is the mask itself."""
    net = Network(
        [100, 90, 1], activation="identity", init="zeros", dropout=rate, task="binary", seed=seed
    )
    net.weights[1][:] = 200
    masks = []
    for _ in range(steps):
        masks.append(net.gradients(np.eye(100), np.zeros(100))[1][0].T)
        net.fit(np.eye(100), np.zeros(100), steps=1, lr=0)
    return np.array(masks)


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_dropout_statistics(rate):
    masks = dropout_masks(rate, 20)
    np.testing.assert_allclose(np.unique(masks), [0, 1 / (1 - rate)], rtol=1e-6)
    standard = ((masks == 0) - rate) / np.sqrt(rate * (1 - rate))
    four_sigma = 4 / np.sqrt(masks.size)
    assert abs(standard.mean()) < four_sigma
    for axis, shift in (0, 1), (1, 1), (1, 16), (1, 64), (2, 1):
        assert abs((standard * np.roll(standard, shift, axis)).mean()) < four_sigma
    assert not np.array_equal(masks[0], dropout_masks(rate, 1, seed=1)[0])


@pytest.mark.parametrize("norm", NORMS)
def test_dropout_gradients_match_finite_differences(norm):
    net, x, y, _ = build({"dropout": 0.4, "norm": norm, "residual": True, "activation": "tanh"}, 2)
    _, dw, _ = net.gradients(x, y)
    for weights, gradient in zip(net.weights, dw):
        direction, losses = np.random.default_rng(0).normal(size=weights.shape), []
        for step in 1e-6, -2e-6:
            weights += step * direction
            losses.append(net.gradients(x, y)[0])
        weights += 1e-6 * direction
        assert (losses[0] - losses[1]) / 2e-6 == pytest.approx(
            (gradient * direction).sum(), rel=1e-6
        )


def test_dropout_is_off_in_evaluation():
    (dropped, x, *_), (plain, *_) = build({"dropout": 0.5}, 2), build({}, 2)
    np.testing.assert_array_equal(dropped.predict_proba(x), plain.predict_proba(x))


def accuracy_by(setting, **settings):
    runs = fastnet.run_sweep(quiet=True, width=64, **settings).runs
    return runs.groupby(setting).val_accuracy.agg(["min", "mean", "max"])


def test_batch_norm_rescues_a_deep_sigmoid_network():
    accuracy = accuracy_by("norm", depth=16, activation="sigmoid", norm=["none", "batch"])
    assert accuracy["max"]["none"] < 0.15
    assert accuracy["mean"]["batch"] > 0.9


def test_orthogonal_init_rescues_a_very_deep_tanh_network():
    inits = ["small_normal", "orthogonal"]
    accuracy = accuracy_by(
        "init", depth=64, activation="tanh", init=inits, optimizer="sgd", lr=0.01
    )
    assert accuracy["max"]["small_normal"] < 0.15
    assert accuracy["mean"]["orthogonal"] > 0.9


def test_mup_holds_the_best_rate_across_widths():
    rates, both = 2.0 ** np.arange(-11, -3), ["standard", "mup"]
    results = fastnet.run_sweep(
        quiet=True, width=[64, 1024], lr=rates, steps=150, parametrization=both, log_every=150
    )
    losses = results.runs.groupby(["parametrization", "width", "lr"]).train_loss.mean().unstack()
    best = np.log2(losses.idxmin(axis=1))
    assert abs(best["mup", 1024] - best["mup", 64]) <= 1
    assert best["standard", 64] - best["standard", 1024] >= 2


@pytest.mark.parametrize("optimizer", ["sgd", "adamw"])
def test_mup_decays_every_parameter_alike_at_every_width(optimizer):
    for width in 64, 1024:
        net = Network([1, width, width, 1], parametrization="mup", task="regression")
        before = [weights.copy() for weights in net.weights]
        net.fit([[0.0]], [0.0], steps=100, optimizer=optimizer, lr=0.1, weight_decay=0.1)
        assert_close(net.weights, [0.99**100 * weights for weights in before], 1e-4)
