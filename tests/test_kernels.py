"""Gradients and curves against plain NumPy and against PyTorch."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import reference
from cases import (
    AVX2,
    AWKWARD_SIZES,
    TASKS,
    assert_close,
    batches,
    logged,
    outputs_for,
    problem,
    twin,
)

from fastnet import Network
from fastnet.catalogue.activations import ACTIVATIONS
from fastnet.catalogue.own import check_slope
from fastnet.kernels.simd import machine

CASES = [(name, task) for name in ACTIVATIONS for task in TASKS]
PEERS = ["numpy", "torch"]


def draw_case(name, task, dtype):
    number = CASES.index((name, task))
    rng = np.random.default_rng(number)
    batch = AWKWARD_SIZES[number % 5]
    hidden = rng.permutation(
        [AWKWARD_SIZES[number // 5 % 5], *rng.integers(2, 70, rng.integers(3))]
    )
    sizes = [int(rng.choice([*AWKWARD_SIZES, 2, 40])), *hidden, outputs_for(rng, task)]
    x, y = problem(rng, task, 2 * batch + 7, sizes[0], sizes[-1])
    net = Network(sizes, activation=name, init="lecun_normal", bias_std=0.3, task=task, dtype=dtype)
    return net, x.astype(dtype).astype(float), y, batch


def numpy_activations(net, name):
    """One that the reference does not know yet is held against its own NumPy evaluation."""
    return [reference.ACTIVATIONS.get(name, ACTIVATIONS[name])] * (len(net.weights) - 1)


def check_gradients(name, task, dtype, tolerance, peer="numpy"):
    net, x, y, batch = draw_case(name, task, dtype)
    rows = task, x[:batch], y[:batch]
    if peer == "torch":
        theirs = twin(net, [name] * len(net.weights)).gradients(*rows)
    else:
        theirs = reference.gradients(net.weights, net.biases, numpy_activations(net, name), *rows)
    ours, theirs = ([loss, *dw, *db] for loss, dw, db in (net.gradients(*rows[1:]), theirs))
    assert_close(ours, theirs, tolerance)


@pytest.mark.parametrize("peer", PEERS)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-9), ("float32", 1e-4)])
@pytest.mark.parametrize(("name", "task"), CASES)
def test_gradients(name, task, dtype, tolerance, peer):
    check_gradients(name, task, dtype, tolerance, peer)


@pytest.mark.parametrize("peer", PEERS)
@pytest.mark.parametrize(("optimizer", "lr"), [("sgd", 0.01), ("adam", 0.001)])
@pytest.mark.parametrize(("name", "task"), CASES)
def test_fifty_steps(name, task, optimizer, lr, peer):
    net, x, y, batch = draw_case(name, task, "float64")
    course = task, x, y, batches(len(x), batch, 50), optimizer, lr
    if peer == "torch":
        wanted = twin(net, [name] * len(net.weights)).fit(*course)
    else:
        wanted = reference.train(net.weights, net.biases, numpy_activations(net, name), *course)
    got = logged(net.fit(x, y, steps=50, optimizer=optimizer, lr=lr, batch_size=batch, log_every=1))
    for ours, expected in zip(got, wanted):
        np.testing.assert_allclose(ours, expected, rtol=1e-9, atol=1e-300)


@pytest.mark.parametrize(
    ("dtype", "error", "tolerance"), [("float64", 1e-7, 1e-9), ("float32", 1e-3, 1e-4)]
)
def test_a_planted_bug_is_caught(monkeypatch, dtype, error, tolerance):
    tanh = ACTIVATIONS["tanh"]

    def slightly_wrong(z):
        a, slope = tanh.function(z)
        return a, slope * (1 + error)

    monkeypatch.setitem(ACTIVATIONS, "tanh", replace(tanh, function=slightly_wrong))
    with pytest.raises(AssertionError, match="off by"):
        check_gradients("tanh", "multiclass", dtype, tolerance)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_slope_matches_finite_differences(name):
    check_slope(ACTIVATIONS[name])


@pytest.mark.parametrize("rows", [1, 2, 3, 5, 300, 700])
@pytest.mark.parametrize("sizes", [[5, 3], [33, 7, 40, 3], [300, 260, 128, 512, 4]])
def test_mixed_activations_and_batches_of_several_pieces(sizes, rows):
    names = ["tanh", "relu", "silu"][: len(sizes) - 2]
    x, y = problem(np.random.default_rng(rows), "multiclass", rows, sizes[0], sizes[-1])
    net = Network(sizes, activation="-".join(names) or "relu", task="multiclass", dtype="float64")
    loss, dw, db = net.gradients(x, y)
    functions = [reference.ACTIVATIONS[name] for name in names]
    their_loss, their_dw, their_db = reference.gradients(
        net.weights, net.biases, functions, "multiclass", x, y
    )
    assert_close([loss, *dw, *db], [their_loss, *their_dw, *their_db], 1e-9)
    layers = reference.forward(net.weights, net.biases, functions, x)
    zs, activations = net.forward(x)
    assert_close(zs + activations, [layer[i] for i in (1, 2) for layer in layers], 1e-12)


def test_each_epoch_is_a_fresh_and_even_shuffle():
    orders = np.array(batches(6, 5, 11_999, seed=3)[::2])
    assert all(len(set(order)) == 5 for order in orders)
    shares = np.array([np.bincount(column) for column in orders.T]) / len(orders)
    np.testing.assert_allclose(shares, 1 / 6, atol=0.02)


@pytest.mark.skipif("+avx512f" not in machine.FEATURES, reason="this already is a narrower CPU")
def test_with_numba_limited_to_avx2():
    script = (
        "import sys, pytest; from fastnet.kernels.simd.machine import VECTOR_BYTES;"
        "assert VECTOR_BYTES == 32; sys.exit(pytest.main(sys.argv[1:]))"
    )
    remedies = f"{Path(__file__).with_name('test_remedies.py')}::test_thirty_steps_match_pytorch"
    command = [
        sys.executable,
        "-c",
        script,
        "-q",
        "-n0",
        "-p",
        "no:cacheprovider",
        "-k",
        "not (estimator or sweep or setting_acts)",  # which have nothing to do with vectors
        __file__,
        remedies,
        str(Path(__file__).with_name("test_shortcuts.py")),
    ]
    done = subprocess.run(command, env=os.environ | AVX2, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
