"""Muon, frozen layers, and users' own rules. test_remedies.py holds every built-in to PyTorch."""

import numpy as np
import pytest
from cases import assert_close, problem, twin

import fastnet
from fastnet import InputError, Network
from fastnet.catalogue.optimizers import OPTIMIZERS
from fastnet.kernels.simd.machine import HAS_BFLOAT16

SMALL = {"data": "moons", "width": 8, "steps": 20, "seeds": 1, "quiet": True}
X, Y = problem(np.random.default_rng(0), "multiclass", 200, 301, 3)


def muon_steps(hidden, dtype):
    """A network, and how three steps would move its weights."""
    net, moved = (Network([301, *hidden, 3], activation="tanh", dtype=dtype) for _ in range(2))
    moved.fit(X, Y, optimizer="muon", weight_decay=0.1, batch_size="full", steps=3)
    return net, [after - before for after, before in zip(moved.weights, net.weights)]


def relative_errors(got, wanted):
    return [np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in zip(got, wanted)]


def test_muon_on_wide_tall_and_thin_matrices():
    hidden = [130, 259, 320, 1, 70]
    net, moves = muon_steps(hidden, "float64")
    copy = twin(net, ["tanh"] * 5)
    copy.fit("multiclass", X, Y, [slice(None)] * 4, "muon", 1e-3, weight_decay=0.1)
    wanted = [linear.weight.detach().numpy() - w for linear, w in zip(copy.linears, net.weights)]
    assert_close(moves, wanted, 1e-8)


@pytest.mark.parametrize("width", [255, 259])
def test_float32_muon_is_closer_to_float64_than_pytorchs_is(width):
    torch = pytest.importorskip("torch")
    (net, ours), (_, exact) = (muon_steps([width] * 2, dtype) for dtype in ("float32", "float64"))
    copy = twin(net, ["tanh"] * 2)
    matrices = [linear.weight for linear in copy.linears[:-1]]
    others = [copy.linears[-1].weight, *(linear.bias for linear in copy.linears)]
    steppers = (
        torch.optim.Muon(matrices, 1e-3, 0.1, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, 1e-3, weight_decay=0.1),
    )
    for _ in range(3):
        copy.gradients("multiclass", X, Y)
        for stepper in steppers:
            stepper.step()
    theirs = [matrix.detach().numpy() - w for matrix, w in zip(matrices, net.weights)]
    our_errors, their_errors = relative_errors(ours[:2], exact), relative_errors(theirs, exact)
    assert max(our_errors) < min(their_errors) and max(their_errors) < 0.25
    if width < 256 or not HAS_BFLOAT16:
        assert max(our_errors) < 1e-3


def test_under_mup_muon_moves_z_alike_at_every_width():
    changes = []
    for width in 32, 512:
        net = Network([16, width, width, 3], parametrization="mup", base_width=32)
        before = net.forward(X[:16, :16])[0]
        net.fit(X[:16, :16], Y[:16], optimizer="muon", steps=3)
        changes.append([(z - old).std() for z, old in zip(net.forward(X[:16, :16])[0], before)])
    assert np.divide(*changes) == pytest.approx(1, rel=0.5)


def shrinking(p, g, step):
    return 0.99 * p - step.lr * g


@pytest.mark.parametrize("optimizer", [*OPTIMIZERS, shrinking])
@pytest.mark.parametrize(("name", "frozen"), [("input_lr_scale", 0), ("output_lr_scale", 2)])
def test_a_rate_of_zero_freezes_one_layer_against_decay_too(optimizer, name, frozen):
    net, start = (Network([301, 9, 9, 3], norm="layer", bias_std=0.1) for _ in range(2))
    net.fit(X, Y, steps=15, log_every=100, optimizer=optimizer, weight_decay=0.1, **{name: 0})
    for now, before in zip(net.parameters, start.parameters):
        assert list(map(np.array_equal, now, before)) == [k == frozen for k in range(len(now))]


def test_a_run_does_not_depend_on_the_rates_of_those_beside_it():
    grid = {"input_lr_scale": [1, 0.5], "beta2": [0.999, 0.9], "eps": [1e-8, 1e-3]}
    together = fastnet.run_sweep(**SMALL | grid | {"val_fraction": 0}).runs
    assert together.train_loss.nunique() == 8
    for row in together.iloc[[0, 5]].to_dict("records"):
        assert fastnet.run_sweep(**row, quiet=True).runs.train_loss.item() == row["train_loss"]


def test_default_betas_are_no_axis_and_sgd_has_none():
    results = fastnet.run_sweep(optimizer=["sgd", "rmsprop", "adam"], **SMALL, val_fraction=0)
    assert results.axes == ["optimizer"]
    np.testing.assert_array_equal(results.runs.beta2, [np.nan, 0.99, 0.999])


def adadelta(p, g, step, v, u, momentum=0.9, *, eps=1e-6):
    v = momentum * v + (1 - momentum) * g**2
    move = g * np.sqrt(u + eps) / np.sqrt(v + eps)
    return p - step.lr * move, v, momentum * u + (1 - momentum) * move**2


def test_an_own_rule_matches_pytorch_and_needs_no_code_to_go_on(tmp_path):
    torch = pytest.importorskip("torch")
    net = Network([301, 9, 3], dtype="float64")
    copy = twin(net, ["relu"])
    stepper = torch.optim.Adadelta(copy.parameters(), 0.5, rho=0.8, weight_decay=0.1)
    for _ in range(20):
        copy.gradients("multiclass", X, Y)
        stepper.step()
    settings = {"lr": 0.5, "momentum": 0.8, "weight_decay": 0.1, "batch_size": "full"}
    net.fit(X, Y, optimizer=adadelta, steps=7, **settings)
    net.save(tmp_path / "net.npz")
    net = Network.load(tmp_path / "net.npz")
    net.fit(X, Y, steps=6)
    net.fit(X, Y, optimizer=adadelta, steps=7)  # the same rule keeps its states and settings
    assert_close(net.weights, [linear.weight.detach().numpy() for linear in copy.linears], 1e-8)


@pytest.mark.parametrize("name", ["nesterov", "adamw", "lion"])
def test_a_built_in_given_as_an_own_rule_has_its_decay_and_its_mup(name):
    weights = []
    for optimizer in name, getattr(fastnet.catalogue.optimizers, name):
        net = Network([301, 9, 9, 3], dtype="float64", parametrization="mup", base_width=3)
        net.fit(X, Y, optimizer=optimizer, steps=9, lr=0.01, weight_decay=0.1)
        weights.append(net.weights)
    assert_close(*weights, 1e-12)


def test_an_own_rule_is_swept_told_apart_and_trained_again(tmp_path):
    def bounded(limit):
        return lambda p, g, step: p - step.lr * np.clip(g, -limit, limit)

    def sweep(**settings):
        return fastnet.run_sweep(**SMALL, val_fraction=0, out=tmp_path, **settings).runs

    runs = sweep(optimizer=[bounded(0.01), bounded(0.02), adadelta], eps=[1e-6, 1e-4], lr=1)
    assert len(runs) == runs.train_loss.nunique() == 4
    assert sweep(optimizer=bounded(0.02), lr=1).run_id.item() in set(runs.run_id)
    results = fastnet.load(tmp_path)
    assert len(results.summary()) == 4 and results.runs.optimizer.nunique() == 3
    x, y = fastnet.load_dataset("moons", val_fraction=0).split(0, "float32").train
    for run in runs.itertuples():
        z = results.network(run.run_id)._stack.outputs(x)[0].T
        assert np.mean(np.logaddexp(0, z) - z * y) == pytest.approx(run.train_loss, rel=1e-5)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda p, g: p - g, r"\(p, g, step, \*states\)"),
        (lambda p, g, lr: p - lr * g, "step has t, lr"),
        (lambda p, g, step, u: p - step.lr * (u + g), "each of its states"),
        (lambda p, g, step: p - 0.1 * g, "never reads step.lr"),
        (lambda p, g, step: p - step.lr * g / abs(g), "where g is 0"),
        (lambda p, g, step: p - step.lr * (g + 1), "no gradient"),
        (lambda p, g, step: p - step.lr * g / np.linalg.norm(g), "norm cannot be compiled"),
        (lambda p, g, step, a, b, c, d: (p - step.lr * g, a, b, c, d), "over 3 states"),
        (lambda p, g, step, beta1=2: p - step.lr * beta1 * g, "beta1 must be"),
    ],
)
def test_a_bad_rule_is_refused(rule, message, tmp_path):
    with pytest.raises(InputError, match=message):
        fastnet.run_sweep(optimizer=rule, out=tmp_path / "out", **SMALL)
    assert not (tmp_path / "out").exists()
