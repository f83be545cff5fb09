"""Skipping zeros, teams of threads and steps inside the backward pass change no bit."""

import pickle
import threading
import time
import warnings

import numba
import numpy as np
import pandas as pd
import pytest
from cases import TASKS, outputs_for, problem

import fastnet
from fastnet.catalogue.blocks import BLOCKS
from fastnet.catalogue.norms import NORMS
from fastnet.catalogue.optimizers import OPTIMIZERS
from fastnet.kernels import callbacks, layout
from fastnet.kernels.engine import Engine
from fastnet.kernels.records import RUN_SETTINGS
from fastnet.kernels.simd.machine import VECTOR_BYTES
from fastnet.kernels.simd.matmul import Product, matmul
from fastnet.kernels.simd.skipping import scratch_size, skipping_matmul
from fastnet.kernels.simd.tiles import ADD, SET, SET_TRANSPOSED
from fastnet.kernels.simd.types import Matrix
from fastnet.kernels.simd.vectors import address, total, vector_at
from fastnet.plumbing import cores
from fastnet.plumbing.aligned import aligned_zeros
from fastnet.plumbing.cores import SpareCores
from fastnet.settings.table import MODEL
from fastnet.training import cost, stack


@numba.njit
def multiply(dense, skipping, sizes, a, b, b_transposed, c, mode, scratch):
    m, n, inner = sizes
    left, right = Matrix(address(a), a.shape[1]), Matrix(address(b), b.shape[1])
    product = Product(m, n, inner, left, right, Matrix(address(c), c.shape[1]), mode, -0.3)
    if skipping:
        return total(vector_at(skipping, product, b_transposed, address(scratch)))
    return total(vector_at(dense, product))


def padded(matrix):
    whole = aligned_zeros(tuple(n // 16 * 16 + 32 for n in matrix.shape), matrix.dtype)
    whole[: matrix.shape[0], : matrix.shape[1]] = matrix
    return whole


@pytest.mark.parametrize("seed", range(120))
def test_the_skipping_product_has_the_dense_products_bits(seed):
    rng, dtype = np.random.default_rng(seed), np.dtype(("float32", "float64")[seed % 2])
    sizes = m, n, inner = tuple(int(2 ** rng.uniform(0, 9.3)) for _ in range(3))
    a, b, c = (rng.normal(size=s).astype(dtype) for s in ((m, inner), (inner, n), (m, n)))
    a[rng.random(a.shape) < rng.choice([0, 0.3, 0.5, 0.8, 0.99, 1])] = 0
    is_finite = seed % 5 > 0
    if not is_finite:  # 0 times infinity is NaN, and so may not be skipped
        b[rng.integers(inner), rng.integers(n)] = rng.choice([np.inf, np.nan])
    mode, b_transposed = rng.choice([SET, ADD, SET_TRANSPOSED]), bool(rng.integers(2))
    dense, skipping = (callbacks.address_of(f, dtype) for f in (matmul, skipping_matmul))
    scratch = aligned_zeros((scratch_size(inner, VECTOR_BYTES // dtype.itemsize),), dtype)
    left, wanted, got = padded(a.T if mode == SET_TRANSPOSED else a), padded(c), padded(c)
    multiply(dense, 0, sizes, left, padded(b), False, wanted, mode, scratch)
    right = padded(b.T if b_transposed else b)
    checksum = multiply(0, skipping, sizes, left, right, b_transposed, got, mode, scratch)

    assert np.isfinite(checksum) == is_finite
    np.testing.assert_array_equal(got[:m, :n], wanted[:m, :n])
    if is_finite:
        assert got.tobytes() == wanted.tobytes()
        exact = a.astype(float) @ b
        exact = c - 0.3 * exact if mode == ADD else exact
        np.testing.assert_allclose(got[:m, :n], exact, atol=500 * np.finfo(dtype).eps)


def own_rule(p, g, step, v):
    v = v + g * g
    return p - step.lr * g / np.sqrt(v + 1e-3), v


CHOICES = {
    "activation": ["tanh", "relu-gelu"],
    "dropout": [0.5],
    "norm": list(NORMS),
    "residual": [True],
    "input_lr_scale": [0, 2],
    "beta2": [0.9],
    "criterion": ["squared_error"],
    "sample_weight": [np.arange(340) % 3],
    "parametrization": ["mup"],
    "dtype": ["float64"],
    "optimizer": ["sgd", *OPTIMIZERS, own_rule],
    "weight_decay": [0.05],
    "clip": [0.5],
    "patience": [1],
}


def draw(seed):
    rng = np.random.default_rng(seed)
    chances = dict.fromkeys(CHOICES, 0.2) | {"optimizer": 1}
    settings = {n: v[rng.integers(len(v))] for n, v in CHOICES.items() if rng.random() < chances[n]}
    settings["batch_size"] = int(rng.choice([2, 7, 33, 64, 130, 300], p=[0.1, 0.1] + [0.2] * 4))
    task, width = TASKS[seed % 4], int(rng.integers(65, 340))
    hidden = [width, width] if seed % 2 else [width, int(rng.integers(20, 300))]
    sizes = [int(rng.integers(30, 300)), *hidden, outputs_for(rng, task)]
    x, y = problem(rng, task, 400, sizes[0], sizes[-1])
    x[rng.random(x.shape) < rng.choice([0, 0.5, 0.8, 0.98])] = 0
    return sizes, x, y, settings | {"task": task}


def everything(sizes, x, y, settings, helpers=0):
    """All that two fits in a row leave behind."""
    model = {name: value for name, value in settings.items() if name in MODEL or name == "task"}
    training = {"steps": 19, "log_every": 9} | {n: v for n, v in settings.items() if n not in model}
    net = fastnet.Network(sizes, **model)
    net._stack.cores, found = SpareCores(helpers), []
    for _ in range(2):
        with warnings.catch_warnings(action="ignore"):
            history = net.fit(x[:340], y[:340], validation=(x[340:], y[340:]), **training)
        found += [history.curves.to_numpy(float), history.layers.to_numpy(float)]
        found += [array.copy() for arrays in net.parameters for array in arrays]
    _, dw, db = net.gradients(x, y)
    return history.status, [*found, *dw, *db, net._stack.outputs(net.prepare(x))]


@pytest.fixture
def used(monkeypatch):
    """The shortcuts that training takes, with a team however little work there is."""
    monkeypatch.setattr(cost, "TEAM_SECONDS", 0)
    seen, train = set(), Engine.train

    def spy(self, *arguments):
        train(self, *arguments)
        layers = self._workspace.layers
        seen.update(n for n in layers.dtype.names if n.startswith("skips_") and layers[n].any())
        seen.update(["team"] * self._workspace.plans["has_team"][0])
        seen.update(["helped"] * any(s.view(np.uint8).any() for s in self._helpers_scratch))

    monkeypatch.setattr(Engine, "train", spy)
    return seen


def assert_same_as_the_plain_way(monkeypatch, used, *case):
    with monkeypatch.context() as plain:
        plain.setattr(layout, "FEWEST_SKIPPED", np.inf)
        layout.work_layout.cache_clear()
        plain.setitem(stack.FRESH, "careful", 1)
        status, wanted = everything(*case)
    layout.work_layout.cache_clear()
    assert not used
    for helpers in range(3):
        found, got = everything(*case, helpers)
        assert found == status
        for ours, theirs in zip(got, wanted, strict=True):
            np.testing.assert_array_equal(ours, theirs, strict=True)
    return status


@pytest.mark.parametrize("seed", range(28))
def test_one_two_and_three_threads_skip_to_the_same_bits(monkeypatch, used, seed):
    assert assert_same_as_the_plain_way(monkeypatch, used, *draw(seed)) != "diverged"


@pytest.mark.parametrize("block", BLOCKS)
@pytest.mark.parametrize(
    "settings",
    [
        {"optimizer": "sgd", "branch_scale": "learned", "batch_size": 64},
        {"optimizer": "lion", "branch_scale": "learned", "batch_size": 3, "norm": "rms"},
        {"optimizer": "sgd", "branch_scale": 0.3, "batch_size": 64, "class_weight": "balanced"},
        {"optimizer": "muon", "branch_scale": "learned", "batch_size": 300, "steps": 4},
    ],
    ids=str,
)
def test_blocks_skip_and_share_to_the_same_bits(monkeypatch, used, block, settings):
    x, y = problem(np.random.default_rng(0), "multiclass", 400, 260, 3)
    settings = settings | {"residual": True, "block": block, "dropout": 0.5}
    case = [260, 260, 260, 260, 3], x * (x > 1), y, settings
    assert assert_same_as_the_plain_way(monkeypatch, used, *case) == "completed"
    assert {"skips_forward", "team"} <= used


@pytest.mark.parametrize(
    ("optimizer", "lr"), [("sgd", 0.3), ("sgd", 1e20), ("nesterov", 0.2), ("adam", 1e12)]
)
def test_a_run_diverges_at_the_same_step(monkeypatch, used, optimizer, lr):
    x, y = problem(np.random.default_rng(0), "regression", 400, 200, 3)
    settings = {"optimizer": optimizer, "lr": lr, "batch_size": 128, "task": "regression"}
    case = [200, 256, 256, 3], x * (x > 1), y, settings
    assert assert_same_as_the_plain_way(monkeypatch, used, *case) == "diverged"
    assert {"skips_forward", "team"} <= used


def test_the_shortcuts_are_taken_where_they_pay_and_nowhere_else(used):
    x, y = problem(np.random.default_rng(0), "multiclass", 400, 200, 3)
    everything([200, 32, 32, 3], x, y, {"activation": "tanh"}, helpers=1)
    assert not used
    sparse = {"batch_size": 128, "dropout": 0.5, "steps": 300}
    everything([200, 256, 256, 3], x * (x > 1), y, sparse, helpers=1)
    assert used == {"skips_forward", "skips_downward", "skips_gradient", "team", "helped"}


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("name", [name for name in RUN_SETTINGS if name not in MODEL])
def test_a_setting_acts_on_the_steps_that_are_not_logged_too(name, optimizer):
    """If this fails for a new setting, `rate_for_backward` must turn the shortcut off for it."""
    x, y = problem(np.random.default_rng(0), "multiclass", 100, 130, 3)
    value = {float: 0.01, int: 3, bool: True}[RUN_SETTINGS[name]]
    weights = []
    for log_every in 1, 100:
        net = fastnet.Network([130, 130, 3])
        net.fit(x, y, steps=5, optimizer=optimizer, log_every=log_every, **{name: value})
        weights.append(net.weights[0])
    np.testing.assert_array_equal(*weights)


def test_a_sweep_lends_only_the_cores_that_it_was_given(monkeypatch, used):
    monkeypatch.setattr("fastnet.sweep.run.usable_cores", lambda: 3)
    settings = {"width": 256, "steps": 30, "seeds": 1, "quiet": True}
    alone = fastnet.run_sweep(**settings, workers=1)
    assert "team" not in used
    helped = fastnet.run_sweep(**settings)
    assert "team" in used
    pd.testing.assert_frame_equal(helped.layers, alone.layers, check_exact=True)


def test_a_sweeps_last_run_gets_the_cores_of_the_workers_that_are_done(monkeypatch, used):
    monkeypatch.setattr("fastnet.sweep.run.usable_cores", lambda: 2)
    fastnet.run_sweep(width=[2, 512], steps=1500, seeds=1, quiet=True)
    assert "team" in used


@pytest.mark.parametrize(("n_jobs", "n_helpers"), [(1, 0), (2, 1), (-1, 2), (-3, 0)])
def test_an_estimator_uses_the_cores_that_n_jobs_allows(monkeypatch, n_jobs, n_helpers):
    def spy(spare, helpers):
        teams.append(len(helpers))
        start(spare, helpers)

    teams, start = [0], SpareCores.start
    monkeypatch.setattr(SpareCores, "start", spy)
    monkeypatch.setattr(cores, "usable_cores", lambda: 3)
    x, y = problem(np.random.default_rng(0), "multiclass", 32, 40, 3)
    monkeypatch.setattr(cost, "TEAM_SECONDS", 0)
    model = fastnet.MLPClassifier("512", steps=2, n_jobs=n_jobs)
    with warnings.catch_warnings(action="ignore"):  # there is nothing to learn
        model.fit(x, y.ravel())
    assert max(teams) == n_helpers
    teams[:] = [0]
    pickle.loads(pickle.dumps(model)).predict(x)
    assert max(teams) == n_helpers


def test_a_core_is_lent_once_and_comes_back():
    spare = SpareCores(3)
    with spare.borrowed(2) as first, spare.borrowed(2) as second, spare.borrowed(1) as third:
        assert (first, second, third) == (2, 1, 0)
    with spare.borrowed(5) as count:
        assert count == 3


def test_nothing_is_lent_for_a_while_after_a_helper_went_without_its_core():
    spare, others = SpareCores(1), set(threading.enumerate())
    spare.start([lambda: time.sleep(2 * cores.JUDGED_SECONDS)])
    for thread in set(threading.enumerate()) - others:
        thread.join()
    with spare.borrowed(1) as count:
        assert count == 0
