"""Cures, from Python and from the command line."""

import shlex

import numpy as np
import pandas as pd
import pytest

import fastnet
from fastnet.__main__ import main
from fastnet.search.trials import Trials

SMALL = {"data": "moons", "width": 16, "lr": 0.01, "steps": 400, "seeds": 1, "quiet": True}


def cure_of(results, **options):
    return results.cure(results.runs["run_id"][0], workers=1, **{"quiet": True} | options)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_two_faults_are_undone_and_nothing_else_and_the_folder_is_left_alone(tmp_path):
    results = fastnet.run_sweep(**SMALL, depth=5, init="zeros", weight_decay=3, out=tmp_path)
    before = contents(tmp_path)
    cure = cure_of(results)
    assert cure.changes == {"init": "he_normal", "weight_decay": 0}
    assert contents(tmp_path) == before

    checks = cure.tried.query("stage == 'confirmation'")
    assert set(checks["seed"]).isdisjoint(cure.tried.query("stage == 'search'")["seed"])
    for changes, score in ({"init": "zeros", "weight_decay": 3}, cure.before), ({}, cure.after):
        seeds = {"seeds": None, "seed": checks["seed"].unique().tolist()}
        again = fastnet.run_sweep(**SMALL | seeds, depth=5, **changes)
        assert score == pytest.approx(again.runs["score"].mean())
    assert cure.before < 0.6 < 0.95 < cure.after


def test_a_deep_network_keeps_its_shape_and_a_thin_one_cannot():
    deep = cure_of(fastnet.run_sweep(**SMALL, depth=6, activation="sigmoid"), budget=30)
    assert deep.after > 0.95 and not deep.changes.keys() & {"depth", "width", "hidden"}
    thin = cure_of(fastnet.run_sweep(**SMALL | {"data": "circles", "width": 1}), budget=30)
    assert thin.after > 0.95 and thin.changes["width"] > 1


@pytest.mark.parametrize(
    ("gain", "named"), [(0.08, {"weight_decay"}), (0.15, {"weight_decay", "activation"})]
)
def test_an_ordinary_setting_joins_a_cure_only_for_a_large_gain(gain, named, monkeypatch):
    def merit(_, run):
        is_cured, is_tuned = run.settings["weight_decay"] == 0, run.settings["activation"] == "relu"
        return 0.8 * is_cured + gain * is_tuned

    monkeypatch.setattr(Trials, "_merit", merit)
    cure = cure_of(fastnet.run_sweep(**SMALL, activation="gelu", weight_decay=3))
    assert set(cure.changes) == named


def test_a_healthy_run_needs_no_change():
    cure = cure_of(fastnet.run_sweep(**SMALL))
    assert cure.changes == {} and str(cure).startswith("No change is needed")


def test_nothing_helps_where_there_is_no_signal_and_arrays_are_asked_for():
    rng = np.random.default_rng(0)
    data = rng.normal(size=(1500, 4)), rng.integers(2, size=1500)
    results = fastnet.run_sweep(**SMALL | {"data": data})
    with pytest.raises(fastnet.InputError, match="Pass it again as data="):
        cure_of(results)
    cure = cure_of(results, data=data)
    assert cure.changes == {} and "no signal" in cure.finding and cure.before == cure.after


@pytest.mark.parametrize("sources", [["data"], ["data", "val_data", "test_data"]])
def test_a_run_on_data_frames_is_cured(sources):
    rng = np.random.default_rng(0)
    frames = {name: pd.DataFrame(rng.normal(size=(300, 2)), columns=["a", "b"]) for name in sources}
    frames = {name: frame.assign(y=frame["a"] * frame["b"]) for name, frame in frames.items()}
    cure = cure_of(fastnet.run_sweep(**SMALL | frames, target="y", init="zeros"), **frames)
    assert cure.changes == {"init": "he_normal"} and cure.before < 0.1 < 0.9 < cure.after
    assert cure.command is None  # no shell can pass a frame


def test_the_budget_holds_and_progress_is_shown(capsys):
    results = fastnet.run_sweep(**SMALL, init="zeros")
    cure = cure_of(results, budget=10, quiet=False)
    assert len(cure.tried) <= 10 and "cut the search short" in cure.finding
    assert f"{len(cure.tried)} of at most 10 runs" in capsys.readouterr().err
    with pytest.raises(fastnet.InputError, match="budget must be"):
        cure_of(results, budget=3)


def test_a_users_own_rule_is_replaced_where_it_is_the_fault_and_the_rows_stay():
    def ascent(p, g, step):
        return (p + step.lr * np.sign(g),)

    cure = cure_of(fastnet.run_sweep(**SMALL, optimizer=ascent, train_rows=300, label_noise=0.05))
    assert cure.changes["optimizer"] == "adam" and cure.after > 0.85
    assert "--train-rows 300" in cure.command and "--label-noise 0.05" in cure.command


def test_the_command_cures_each_kind_and_prints_a_sweep_that_works(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    faults = [{"init": "zeros"}, {"dropout": 0.99}]
    fastnet.run_sweep(**SMALL, include=faults, out="mine")
    assert main(["cure", "mine", "--quiet", "--workers", "1", "--budget", "30"]) == 0
    said = capsys.readouterr().out
    assert "With init he_normal," in said and "With dropout 0," in said
    command = shlex.split(said.splitlines()[-1].partition("fastnet.")[2])
    assert main([*command, "--out", "cured", "--quiet"]) == 0
    assert fastnet.load("cured").runs["score"].min() > 0.95

    assert main(["cure", "mine", "--where", "init != zeros and dropout == 0"]) == 0
    assert "nothing to cure" in capsys.readouterr().out
