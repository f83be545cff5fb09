"""Halving stops the worse configurations early, and changes nothing about the others."""

import shutil

import numpy as np
import pandas as pd
import pytest
from stored_runs import assert_same_runs, dask_client, interrupt_after, stored

import fastnet
from fastnet import InputError
from fastnet.catalogue.optimizers import OPTIMIZERS
from fastnet.store import states
from fastnet.sweep.cli import main
from fastnet.sweep.halving import stages

GRID = {
    **{"data": "moons", "width": 12, "steps": 135, "seeds": 2, "quiet": True},
    **{"depth": [1, 2], "activation": ["relu", "tanh"], "eval_every": 5},
    "lr": [1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 1e30],
}


def sweep(folder, **settings):
    return fastnet.run_sweep(**GRID | settings, out=folder)


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    sweep(folder := tmp_path_factory.mktemp("full"))
    return folder


@pytest.fixture(scope="module")
def halved(tmp_path_factory):
    sweep(folder := tmp_path_factory.mktemp("halved"), halving=3)
    return folder


def test_the_rungs():
    assert stages(500, 3) == [(27, 500, 167), (13, 167, 56), (6.2, 56, 19), (3, 19, 7)]
    assert stages(20, 3) == [(9, 20, 7), (3, 7, 3)]
    assert stages(4, 3) == [(3, 4, 2)]
    assert stages(1, 3) == stages(500, None) == []


def test_who_goes_on_follows_from_the_full_grids_curves(full, halved):
    runs, curves = stored(full)["runs"].set_index("run_id"), stored(full)["curves"]
    alive, wanted = set(runs.config_id), {}
    for step, n_going_on in (15, 11), (45, 4):
        losses = curves[curves.step == step].set_index("run_id").val_loss
        means = (
            losses.reindex(runs.index, fill_value=np.inf)
            .groupby(runs.config_id)
            .mean()[sorted(alive)]
        )
        alive = set(means.nsmallest(n_going_on).index)
        wanted |= dict.fromkeys(set(means.index) - alive, step)
    got = stored(halved)["runs"].query("status != 'diverged'")
    assert got.steps_done.tolist() == [wanted.get(config, 135) for config in got.config_id]
    assert (got.status == np.where(got.steps_done < 135, "pruned", "completed")).all()


def test_a_pruned_run_has_the_rows_of_one_that_short(tmp_path, halved):
    sweep(tmp_path, steps=15)
    pruned, short = stored(halved), stored(tmp_path)
    keys = ["depth", "activation", "lr", "seed"]
    pairs = pruned["runs"].query("steps_done == 15").merge(short["runs"], on=keys)
    assert len(pairs) == (pruned["runs"].status == "pruned").sum() - 2 * (11 - 4) > 0
    assert pairs.val_loss_x.tolist() == pairs.val_loss_y.tolist()
    for table in "curves", "layers":
        ours = pruned[table].set_index("run_id").loc[pairs.run_id_x]
        np.testing.assert_array_equal(ours, short[table].set_index("run_id").loc[pairs.run_id_y])


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_survivors_have_an_unbroken_runs_bits(tmp_path, steps_taken, optimizer):
    settings = {"optimizer": optimizer, "lr": "logspace(1e-3, 0.1, 5)", "depth": 2}
    settings |= {"norm": "batch", "dropout": 0.1, "patience": 4, "schedule": "cosine"}
    runs = sweep(tmp_path / "halved", **settings, halving=2).runs
    assert sum(steps_taken) == runs.steps_done.sum()
    sweep(tmp_path / "full", **settings)
    assert 0 < (runs.status != "pruned").sum() < len(runs)
    assert_same_runs(tmp_path / "full", tmp_path / "halved", runs.run_id[runs.status != "pruned"])


def test_workers_order_memory_and_dask_change_nothing(tmp_path, halved, monkeypatch):
    sweep(tmp_path / "reversed", halving=3, workers=1, lr=GRID["lr"][::-1], depth=[2, 1])
    with dask_client() as client:
        sweep(tmp_path / "dask", halving=3, scheduler=client)
    monkeypatch.setattr(states, "HELD_BYTES", 0)
    sweep(tmp_path / "spilt", halving=3)
    for folder in tmp_path.iterdir():
        assert_same_runs(folder, halved)
        assert not list(folder.glob("checkpoints/*"))
    in_memory = sweep(None, halving=3).runs.sort_values("run_id")
    assert in_memory.steps_done.tolist() == stored(halved)["runs"].steps_done.tolist()


@pytest.mark.parametrize("loses", [None, "checkpoints", "rungs"])
def test_interruptions_change_nothing(tmp_path, halved, monkeypatch, loses):
    """A kill is like Ctrl-C, but may leave no time to store the states or the standings."""
    for n_calls in 3, 6, 7, 7:
        with monkeypatch.context() as patches, pytest.raises(KeyboardInterrupt):
            interrupt_after(patches, n_calls)
            sweep(tmp_path, halving=3)
        if loses:
            shutil.rmtree(tmp_path / loses, ignore_errors=True)
    sweep(tmp_path, halving=3)
    assert_same_runs(tmp_path, halved)
    assert not list(tmp_path.glob("checkpoints/*"))


def test_the_same_sweep_again_trains_nothing(tmp_path, halved, steps_taken):
    shutil.copytree(halved, tmp_path / "copy")
    sweep(tmp_path / "copy", halving=3)
    assert not steps_taken


def test_a_sweep_without_halving_finishes_the_pruned_runs(tmp_path, full):
    early = sweep(tmp_path, halving=3)
    assert "pruned" not in set(sweep(tmp_path).runs.status)
    assert_same_runs(tmp_path, full)
    assert "pruned" in set(early.runs.status)
    with pytest.raises(InputError, match="A later sweep has finished"):
        _ = early.curves
    assert "pruned" not in set(sweep(tmp_path, halving=3).runs.status)
    assert_same_runs(tmp_path, full)


def test_finished_runs_do_not_crowd_out_better_ones(tmp_path, halved):
    poor = sweep(tmp_path, lr=GRID["lr"][:2]).runs.run_id
    runs = sweep(tmp_path, halving=3).runs
    assert_same_runs(tmp_path, halved, set(runs.run_id) - set(poor))


def test_folders_read_as_one_give_each_run_where_it_got_furthest(tmp_path, full, halved):
    for first, second in (full, halved), (halved, full):
        assert "pruned" not in set(fastnet.load([first, second]).runs.status)
        shutil.copytree(first, tmp_path, dirs_exist_ok=True)
    assert "pruned" not in set(fastnet.load(tmp_path).runs.status)
    fastnet.upgrade(tmp_path)
    assert_same_runs(tmp_path, full)


@pytest.mark.parametrize("patience", [None, 50])
def test_a_pruned_runs_network_is_the_one_that_was_scored(patience):
    results = sweep(None, halving=3, schedule="cosine", patience=patience, eval_every=None)
    run = results.runs.query("status == 'pruned'").sort_values("steps_done").iloc[-1]
    raw = fastnet.load_dataset("moons", standardize=False).split(0, "float64").val
    chances = results.network(run.run_id).predict_proba(raw.x)
    loss = -np.log(chances[np.arange(len(raw.y)), raw.y[:, 0].astype(int)]).mean()
    assert loss == pytest.approx(run.val_loss, rel=1e-5)


def test_folds_and_other_lengths_and_no_validation():
    runs = sweep(None, halving=3, folds=2, steps=None, epochs=9, batch_size=[16, 64]).runs
    sound = runs[runs.status != "diverged"]
    assert (sound.groupby("config_id").status.nunique() == 1).all()
    runs = sweep(None, halving=3, val_fraction=0).runs
    assert runs.query("status == 'completed'").lr.min() >= 0.01


@pytest.mark.parametrize(
    "losses",
    [
        {"include": [{"criterion": "squared_error", "lr": 0, "output_gain": 0}]},
        {"class_weight": ["none", "balanced"]},
    ],
)
def test_runs_with_different_losses_are_halved_by_balanced_accuracy(losses):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, 2))
    data = x, x[:, 0] + rng.normal(size=1000) > 2
    grid = {"data": data, "lr": [0.003, 0.03], "width": 8, "seeds": 1, "quiet": True, **losses}
    at_rung = fastnet.run_sweep(**grid, steps=50).runs
    goes_on = fastnet.run_sweep(**grid, steps=200, halving=4).runs.status == "completed"
    assert at_rung.val_balanced_accuracy[goes_on].tolist() == [at_rung.val_balanced_accuracy.max()]
    assert at_rung.val_loss[goes_on].item() > at_rung.val_loss.min()


def test_the_command_says_what_it_will_do(tmp_path, capsys):
    words = f"--data moons --lr logspace(1e-4,0.1,20) --steps 90 --halving 3 --out {tmp_path}"
    assert main([*words.split(), "--no-figures"]) == 0
    assert "go on: 7 after step 10, 3 after step 30." in capsys.readouterr().out
    assert main([*words.split(), "--shard", "1/2"]) == 2
    assert "cannot be combined with shard" in capsys.readouterr().err
    assert pd.read_parquet(tmp_path / "runs").status.value_counts()["completed"] == 9


def test_pruned_is_a_status_even_where_no_run_has_it():
    results = fastnet.run_sweep(steps=1, seeds=2, quiet=True)
    assert len(results.where("status != pruned")) == 2
