"""A run that goes on from a stored state has the bits of one that never stopped."""

import itertools
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from stored_runs import assert_same_runs, dask_client, interrupt_after, stored

import fastnet
from fastnet import InputError
from fastnet.catalogue.optimizers import OPTIMIZERS
from fastnet.store import states
from fastnet.sweep.cli import main
from fastnet.training import cost

SMALL = {"data": "moons", "width": 12, "quiet": True}
# Between them: runs that complete, stop by patience and diverge.
EVERYTHING = SMALL | {
    "optimizer": list(OPTIMIZERS),
    "lr": [0.02, 1e30],
    "norm": ["none", "batch"],
    "dropout": [0, 0.2],
    "patience": [None, 2],
    "eval_every": 7,
    "schedule": "cosine",
    "total_steps": 130,
    "seeds": 1,
}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    runs = fastnet.run_sweep(**EVERYTHING, steps=120, out=folder).runs
    assert set(runs.status) == {"completed", "stopped", "diverged"}
    return folder


def test_runs_that_are_interrupted_again_and_again(tmp_path, unbroken, monkeypatch):
    n_resumed = 0
    for n_calls in np.random.default_rng(0).integers(10, 70, 6):
        with monkeypatch.context() as patches, pytest.raises(KeyboardInterrupt):
            interrupt_after(patches, n_calls)
            fastnet.run_sweep(**EVERYTHING, steps=120, out=tmp_path)
        n_resumed += len(list(tmp_path.glob("checkpoints/*")))
    assert n_resumed
    fastnet.run_sweep(**EVERYTHING, steps=120, out=tmp_path)
    assert_same_runs(tmp_path, unbroken)
    assert not list(tmp_path.glob("checkpoints/*"))


@pytest.mark.parametrize("on_dask", [False, True])
def test_runs_that_are_stored_after_every_few_steps(tmp_path, unbroken, monkeypatch, on_dask):
    monkeypatch.setattr(states, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(cost, "steps_in_a_slice", lambda *_: 67)
    if on_dask:
        with dask_client() as client:
            fastnet.run_sweep(**EVERYTHING, steps=120, out=tmp_path, scheduler=client)
    else:
        fastnet.run_sweep(**EVERYTHING, steps=120, out=tmp_path)
    assert_same_runs(tmp_path, unbroken)
    assert os.listdir(tmp_path / "checkpoints") == []


def test_ctrl_c_on_dask_keeps_the_state(tmp_path, monkeypatch, steps_taken):
    settings = SMALL | {"steps": 200_000, "seeds": 1, "out": tmp_path}
    with dask_client() as client:
        with monkeypatch.context() as patches, pytest.raises(KeyboardInterrupt):
            interrupt_after(patches, 5)
            fastnet.run_sweep(**settings, scheduler=client)
        assert 0 < sum(steps_taken) < 200_000
        fastnet.run_sweep(**settings, scheduler=client)
    assert sum(steps_taken) == 200_000


@pytest.mark.skipif(os.name != "posix", reason="Windows has neither signal")
@pytest.mark.parametrize("how", ["SIGTERM", "SIGKILL"])
def test_a_killed_command_goes_on(tmp_path, steps_taken, capsys, how):
    words = [
        "--data",
        "moons",
        "--width",
        "12",
        "--dropout",
        "0.1",
        "--steps",
        "600000",
        "--seeds",
        "1",
        "--no-figures",
        "--out",
    ]
    assert main([*words, str(tmp_path / "whole")]) == 0
    script = (
        "import sys; from fastnet.store import states; from fastnet.sweep.cli import main;"
        "states.CHECKPOINT_SECONDS = 0; sys.exit(main(sys.argv[1:]))"
    )
    with subprocess.Popen([sys.executable, "-c", script, *words, str(tmp_path / "cut")]) as process:
        while process.poll() is None and not list(tmp_path.glob("cut/checkpoints/*.npz")):
            time.sleep(0.005)
        process.send_signal(getattr(signal, how))
    steps_taken.clear()
    assert main([*words, str(tmp_path / "cut")]) == 0
    assert "1 run will go on from a stored state" in capsys.readouterr().out
    assert sum(steps_taken) < 600_000
    assert_same_runs(tmp_path / "cut", tmp_path / "whole")
    assert os.listdir(tmp_path / "cut" / "checkpoints") == []


def test_short_runs_store_no_state(tmp_path):
    fastnet.run_sweep(**SMALL, out=tmp_path)
    assert not {"checkpoints", "weights"} & {*os.listdir(tmp_path)}


def test_more_steps_go_on_from_kept_weights(tmp_path, unbroken, steps_taken):
    fastnet.run_sweep(**EVERYTHING, steps=47, keep_weights="last", out=tmp_path)
    longer = fastnet.run_sweep(**EVERYTHING, steps=120, out=tmp_path).runs
    assert_same_runs(tmp_path, unbroken)
    sound = longer.status != "diverged"  # a diverging run may take some steps twice
    assert (
        0
        <= sum(steps_taken) - longer.steps_done[sound].sum()
        <= 2 * longer.steps_done[~sound].sum()
    )


@pytest.mark.parametrize("changed", [{"schedule": "cosine"}, {"patience": 50}])
def test_a_run_that_would_differ_starts_again(tmp_path, steps_taken, changed):
    """Its length sets the schedule, or how often patience looks."""
    fastnet.run_sweep(**SMALL, **changed, steps=40, keep_weights="last", out=tmp_path / "both")
    fastnet.run_sweep(**SMALL, **changed, steps=80, out=tmp_path / "both")
    assert sum(steps_taken) == 3 * (40 + 80)
    fastnet.run_sweep(**SMALL, **changed, steps=80, out=tmp_path / "alone")
    assert_same_runs(tmp_path / "both", tmp_path / "alone")


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-40], lambda b: b"", lambda b: b[:2000] + b"odd" + b[2003:]]
)
def test_a_damaged_state_costs_only_its_own_steps(tmp_path, steps_taken, damage):
    settings = SMALL | {"seeds": 1, "out": tmp_path / "both"}
    fastnet.run_sweep(**settings, steps=50, keep_weights=[20, "last"])
    [path] = tmp_path.glob("both/weights/*-50.npz")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.warns(UserWarning, match="is damaged"):
        fastnet.run_sweep(**settings, steps=80)
    assert sum(steps_taken) == 50 + 60
    fastnet.run_sweep(**settings | {"out": tmp_path / "alone"}, steps=80)
    assert_same_runs(tmp_path / "both", tmp_path / "alone")


@pytest.mark.parametrize("in_memory", [False, True])
def test_kept_networks_are_those_that_training_again_gives(tmp_path, steps_taken, in_memory):
    rng = np.random.default_rng(0)
    x = 50 + 9 * rng.normal(size=(200, 3))
    data = x, np.where(x[:, 0] + 9 * rng.normal(size=200) > 50, "yes", "no")
    grid = {"norm": ["none", "batch"], "patience": [None, 2, 99], "schedule": "cosine", "lr": 0.03}
    settings = SMALL | grid | {"data": data, "epochs": 12, "seeds": 1}
    kept = fastnet.run_sweep(
        **settings, keep_weights=[0, 5, "last"], out=None if in_memory else tmp_path
    )
    plain = fastnet.run_sweep(**settings)
    assert set(kept.runs.status) == {"completed", "stopped"}
    for run_id, step in itertools.product(kept.runs.run_id, [0, 5, None]):
        steps_taken.clear()
        loaded = (kept if in_memory else fastnet.load(tmp_path)).network(run_id, step=step)
        assert not steps_taken
        trained = plain.network(run_id, step=step, data=data)
        for _ in range(2):
            assert loaded.steps_done == trained.steps_done
            np.testing.assert_array_equal(loaded.predict_proba(x), trained.predict_proba(x))
            for network in loaded, trained:
                network.fit(*data, steps=3)


def test_a_network_at_a_step_has_the_weights_that_were_logged_there():
    results = fastnet.run_sweep(**SMALL, steps=60, batch_size="full", schedule="linear", seeds=1)
    run_id = results.runs.run_id[0]
    network = results.network(run_id, step=20)
    logged = results.layers.query("step == 20").weight_norm
    np.testing.assert_allclose([np.linalg.norm(w) for w in network.weights], logged, rtol=1e-6)
    assert network.steps_done == 20
    with pytest.raises(InputError, match="step must be a whole number from 0 to 60"):
        results.network(run_id, step=61)


def test_weights_are_added_to_finished_runs(tmp_path, steps_taken):
    for keep in None, "last", "last":
        results = fastnet.run_sweep(**SMALL, steps=30, keep_weights=keep, out=tmp_path)
    assert sum(steps_taken) == 2 * 3 * 30
    assert len(os.listdir(tmp_path / "weights")) == len(stored(tmp_path)["runs"]) == len(results)


def test_a_dry_run_counts_the_weights(tmp_path, capsys):
    words = f"--width 200 --steps 20 --keep-weights 0 10 last --no-figures --out {tmp_path}".split()
    assert main([*words, "--dry-run"]) == main(words) == 0
    estimate = float(capsys.readouterr().out.split(" MiB of disk")[0].split()[-1]) * 2**20
    assert estimate == pytest.approx(sum(f.stat().st_size for f in tmp_path.rglob("*.*")), rel=0.05)


@pytest.mark.parametrize(
    ("keep", "text"), [("best", '"last", or steps'), (2000, "no run is longer")]
)
def test_steps_that_cannot_be_kept(keep, text):
    with pytest.raises(InputError, match=text):
        fastnet.run_sweep(keep_weights=keep)
