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
TWINNED = "norm", "residual", "block", "branch_scale", "criterion"
SMOOTH = ["tanh", "gelu", "elu", "softsign", "silu"]
CHOICES = {
    "norm": list(NORMS)[1:],
    "residual": [True],
    "block": ["pre_activation"],
    "branch_scale": [0.3, "1/sqrt(depth)", "1/depth", "learned", "learned"],
    "output_gain": [0, 0.5],
    "criterion": ["squared_error"],
    "class_weight": ["balanced"],
    "optimizer": list(OPTIMIZERS),
    "weight_decay": [0.05],
    "momentum": [0.5],
    "beta1": [0.0, 0.7],
    "beta2": [0.9],
    "eps": [1e-3],
    "input_lr_scale": [0, 3],
    "output_lr_scale": [0, 0.2],
    "clip": [0.3],
    "schedule": ["linear", "cosine"],
    "warmup": [7],
    "parametrization": ["mup"],
    "activation": [*SMOOTH, "leaky_relu(0.2)", "relu-tanh-elu(0.5)"],
    "batch_size": [2, 5, 8, 17, 70, 150],
}
BLOCKS = [
    {"residual": True, "block": block, "branch_scale": scale}
    for block in ("post_activation", "pre_activation")
    for scale in (1, "1/sqrt(depth)", "learned")
]
ALONE = [
    *({name: value} for name, values in CHOICES.items() for value in values),
    *(block | {"norm": norm, "batch_size": 70} for block in BLOCKS for norm in NORMS),
    *({"init": name, "activation": "tanh"} for name in INITS),
    *({"optimizer": name, "weight_decay": 0.05, "parametrization": "mup"} for name in OPTIMIZERS),
    *({"norm": norm, "batch_size": size} for norm in CHOICES["norm"] for size in (10, 70, 151)),
    *(block | {"batch_size": size} for block in BLOCKS for size in (1, 2, 5)),
    *(
        {"optimizer": name, "momentum": 0.5, "beta1": 0.6, "beta2": 0.7, "eps": 0.01}
        for name in OPTIMIZERS
    ),
    *(
        {"optimizer": name, "weight_decay": 0.5, "input_lr_scale": 0, "norm": "rms"}
        for name in OPTIMIZERS
    ),
    *[{"criterion": "squared_error"}] * len(TASKS),  # the task follows the case's number
    *[{"class_weight": "balanced", "batch_size": 70}] * len(TASKS),
    *[{"class_weight": "balanced", "criterion": "squared_error"}] * len(TASKS),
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
    is_deep = "block" in settings and "-" not in settings.get("activation", "")
    hidden = [24, 24, 24, 17, 17] if is_deep else [24, 24, 17]
    sizes = [(24, 6)[number % 3 > 0], *hidden, outputs_for(rng, task)]
    model = {"init": "lecun_normal", "bias_std": 0.1, "base_width": 8}
    model |= {name: value for name, value in settings.items() if name in MODEL}
    training = {"optimizer": "sgd", "lr": 0.003, "batch_size": 32}
    training |= {name: value for name, value in settings.items() if name not in MODEL}
    if task not in ("binary", "multiclass"):
        training.pop("class_weight", None)
    net = Network(sizes, task=task, dtype=dtype, seed=number, **model)
    return net, *problem(rng, task, 151, sizes[0], sizes[-1]), training


def twin_of(net, settings):
    names = settings.get("activation", "relu").split("-")
    model = {name: settings[name] for name in TWINNED if name in settings}
    return twin(net, names * 5, **model)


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
    module = net.to_torch()
    assert_close([outputs], [module(torch.tensor(x)).detach().numpy()], 1e-12)
    assert sum(parameter.numel() for parameter in module.parameters()) == net.n_params
    assert_close(Network.from_torch(module).forward(x)[0][-1:], [outputs], 1e-12)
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


@pytest.mark.parametrize("block", BLOCKS, ids=str)
@pytest.mark.parametrize("norm", NORMS)
def test_dropout_gradients_match_finite_differences(norm, block):
    net, x, y, _ = build({"dropout": 0.4, "norm": norm, "activation": "tanh"} | block, 2)
    for scale in net.parameters.branch_scales:
        scale[...] = 0.7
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


def test_a_scale_or_a_norm_rescues_thirty_two_pre_activation_blocks():
    deep = {"depth": 32, "residual": True, "block": "pre_activation", "steps": 500, "seeds": 1}
    scales, normed = [1, "1/sqrt(depth)", "1/depth", "learned"], {"norm": "rms", "branch_scale": 1}
    results = fastnet.run_sweep(quiet=True, branch_scale=scales, include=[normed], **deep)
    runs = results.runs.merge(results.curves.query("step == 0")[["run_id", "loss"]])
    is_bare = (runs.branch_scale == "1") & (runs.norm == "none")
    assert runs.loss[is_bare].item() > 1e3  # each block doubles the variance: logits of about 2^15
    assert (runs.loss[~is_bare] < 8).all() and (runs.train_accuracy[~is_bare] > 0.95).all()


def test_block_settings_multiply_the_grid_only_with_residual():
    grid = {"block": ["post_activation", "pre_activation"], "branch_scale": "logspace(0.01, 1, 3)"}
    runs = fastnet.run_sweep(quiet=True, residual=[False, True], steps=0, seeds=1, **grid).runs
    assert runs.branch_scale.tolist() == ["1", *["0.01", "0.1", "1"] * 2]


@pytest.mark.parametrize("block", BLOCKS, ids=str)
def test_lsuv_gives_each_branch_a_spread_of_one(block):
    net, x, *_ = build(block | {"init": "lsuv", "bias_std": 0, "output_gain": 0}, 3)
    zs, activations = net.forward(x)
    if block["block"] == "pre_activation":
        zs = [h @ weights.T for h, weights in zip([x, *activations], net.weights)]
    assert [z.std() for z in zs] == pytest.approx([1] * (len(zs) - 1) + [0])


def test_output_gain_scales_the_last_weights_alone():
    (scaled, *_), (plain, *_) = build({"output_gain": 0.25, "gain": 2}, 2), build({"gain": 2}, 2)
    assert_close(scaled.weights, [*plain.weights[:-1], plain.weights[-1] / 4], 0)
    assert_close(scaled.biases, plain.biases, 0)


def test_mup_holds_the_best_rate_across_widths():
    rates, both = 2.0 ** np.arange(-11, -3), ["standard", "mup"]
    shapes = {"width": [32, 512], "base_width": 32, "parametrization": both}
    results = fastnet.run_sweep(quiet=True, **shapes, lr=rates, steps=150, log_every=150)
    losses = results.runs.groupby(["parametrization", "width", "lr"]).train_loss.mean().unstack()
    best = np.log2(losses.idxmin(axis=1))
    assert abs(best["mup", 512] - best["mup", 32]) <= 1
    assert best["standard", 32] - best["standard", 512] >= 2


@pytest.mark.parametrize("optimizer", ["sgd", "adamw"])
def test_mup_decays_every_parameter_alike_at_every_width(optimizer):
    for width in 64, 1024:
        net = Network([1, width, width, 1], parametrization="mup", task="regression")
        before = [weights.copy() for weights in net.weights]
        net.fit([[0.0]], [0.0], steps=100, optimizer=optimizer, lr=0.1, weight_decay=0.1)
        assert_close(net.weights, [0.99**100 * weights for weights in before], 1e-4)
