"""Advice names the setting at fault, can be applied, and heeds the folder's other runs."""

import numpy as np
import pytest

import fastnet
from fastnet.diagnosis.verdicts import FAILED
from fastnet.report.terminal import ranking

SGD = {"optimizer": "sgd", "lr": 0.1}
DEEP = {"depth": 32, "width": 32, "optimizer": "sgd", "steps": 300}
TANH = DEEP | {"activation": "tanh", "init": "lecun_normal"}


def sweep(**settings):
    return fastnet.run_sweep(**{"seeds": 1, "quiet": True} | settings)


def judged(results):
    return results.runs.merge(results.verdicts())


def signsgd(p, g, step):
    return (p - step.lr * np.sign(g),)


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        ({"depth": 3, "dropout": 0.9}, "dropout"),
        ({"depth": 4, "norm": "batch", "batch_size": 2}, "batch_size"),
        ({"depth": 1, "activation": "sigmoid", "init": "zeros", **SGD, "lr": 0.5}, "init"),
        ({"depth": 8, "width": 32, "init": "normal", "steps": 300}, "init"),
        ({"depth": 4, "activation": "leaky_relu", **SGD, "lr": 1}, "lr"),
        ({"output_gain": 0, **SGD, "lr": 0.001}, "lr"),
        ({"hidden": "32-1-32"}, "hidden"),
        ({"depth": 16, "width": 16, "residual": True, **SGD}, "branch_scale"),
        ({"output_gain": 300, **SGD}, "output_gain"),
        ({"output_lr_scale": 1000, **SGD}, "output_lr_scale"),
        ({"eps": 10}, "eps"),
        ({"optimizer": "lion", "lr": 0.3, "norm": "rms"}, "lr"),
        ({"optimizer": "muon", "lr": 1e-6, "width": 16}, "lr"),
        ({"optimizer": signsgd, "lr": 1}, "lr"),
        (
            {"criterion": "squared_error", "class_weight": "balanced", "weight_decay": 1},
            "weight_decay",
        ),
    ],
)
def test_the_changes_name_the_fault_alone_and_cure_it(fault, named):
    before = sweep(**fault)
    [verdict] = before.verdicts().itertuples()
    assert verdict.verdict != "healthy" and list(verdict.changes) == [named]
    row = before.runs.iloc[0].to_dict() | {"optimizer": fault.get("optimizer", "adam")}
    after = fastnet.run_sweep(**row | verdict.changes, quiet=True)
    assert after.runs["score"].item() > max(0.85, before.runs["score"].item() + 0.1)


def test_tiny_targets_are_told_to_standardize():
    x = np.random.default_rng(0).normal(size=(1000, 3))
    results = sweep(data=(x, 1e-4 * (x[:, 0] + x[:, 1] ** 2)), standardize=False)
    assert results.verdicts()["changes"].item() == {"standardize": True}


def test_a_deep_residual_network_is_given_smaller_branches_and_the_rate_that_they_allow():
    settings = DEEP | {"residual": True, "init": "torch_default", "lr": 0.001}
    changes = sweep(**settings).verdicts()["changes"].item()
    assert changes.keys() == {"branch_scale", "lr"}
    assert sweep(**settings | changes).runs["score"].item() > 0.8


def test_a_collapse_is_named_and_a_neighbour_from_an_earlier_sweep_is_the_answer(tmp_path):
    [alone] = sweep(**TANH, lr=0.3).verdicts().itertuples()
    assert "collapsed" in alone.evidence and 0.01 != alone.changes["lr"] < 0.3
    sweep(**TANH, lr=0.01, out=tmp_path)
    [beside] = sweep(**TANH, lr=0.3, out=tmp_path).verdicts().itertuples()
    assert beside.changes == {"lr": 0.01} and "With lr 0.01, it reaches" in beside.evidence


def test_what_the_folder_shows_to_fail_is_not_advised():
    settings = {"data": "circles", "val_fraction": 0.2, "depth": 0, "steps": 300}
    assert sweep(**settings, lr=0.5).verdicts()["changes"].item() == {"lr": 0.002}
    runs = judged(sweep(**settings, lr=[0.5, 0.002]))
    assert runs.query("lr == 0.5")["changes"].item() != {"lr": 0.002}


def test_a_users_own_rule_that_learned_is_handed_out_by_its_folder(tmp_path):
    sweep(optimizer=["sgd", signsgd], lr=0.001, steps=300, out=tmp_path)
    [slow] = judged(fastnet.load(tmp_path)).query("optimizer == 'sgd'").itertuples()
    assert slow.advice == "optimizer signsgd"
    assert sweep(lr=0.001, steps=300, **slow.changes).runs["score"].item() > 0.85


def test_the_experiments_own_settings_are_never_advised():
    runs = judged(sweep(train_rows=[100, None], label_noise=[0, 0.8], steps=2500))
    assert (runs["verdict"] != "healthy").sum() >= 2
    assert not any(changes.keys() & {"train_rows", "label_noise"} for changes in runs["changes"])


def test_each_loss_is_judged_against_its_own_baselines_and_ranks_nothing():
    x = np.random.default_rng(0).normal(size=(2000, 4))
    losses = {"criterion": ["cross_entropy", "squared_error"], "class_weight": ["none", "balanced"]}
    data = x, x.sum(axis=1) > 2.5
    results = sweep(data=data, **losses, width=16, lr=[1e-8, 0.003], rank_by="val_loss")
    runs = judged(results)
    assert runs["verdict"].isin(FAILED).tolist() == (runs["lr"] == 1e-8).tolist()
    assert runs["evidence"].str.contains("val_auc").all()
    assert set(results.summary()["rank_by"]) == {"val_auc"}
    assert "their losses do not compare" in ranking(results)
    one = results.where("criterion == squared_error and class_weight == balanced")
    assert "val_auc" in one.verdicts().query("advice == ''")["evidence"].item()


@pytest.fixture(scope="module")
def halved():
    return sweep(lr=[1e-7, 1e-6, 1e-5, 1e-4, 0.1, 1e9], optimizer="sgd", halving=3, steps=400)


def test_a_pruned_run_is_no_failure_and_no_neighbour(halved):
    runs = judged(halved)
    pruned = runs[runs["status"] == "pruned"]
    assert len(pruned) >= 3 and (runs["verdict"] == "pruned").sum() == len(pruned)
    assert set(pruned["advice"]) == {""} and not any(pruned["changes"])
    assert not {changes.get("lr") for changes in runs["changes"]} & set(pruned["lr"])


@pytest.mark.parametrize("is_quick", [False, True])
def test_the_terminal_counts_pruned_runs(halved, is_quick, monkeypatch):
    monkeypatch.setattr("fastnet.report.terminal.QUICK_ROWS", 0)
    n_pruned = (halved.runs["status"] == "pruned").sum()
    assert f"      {n_pruned} pruned " in ranking(halved, quick=is_quick)


def test_a_sample_is_described_by_the_setting_that_matters():
    space = {"lr": "loguniform(1e-8, 0.01)", "width": "loguniform(16, 32)"}
    results = sweep(**space, dropout="uniform(0, 0.1)", sample=16, steps=300)
    [line] = (line for line in ranking(results).splitlines() if " stalled " in line)
    assert "lr <=" in line and "width" not in line and "dropout" not in line
    stalled = judged(results).query("verdict == 'stalled'")
    assert all(run.changes["lr"] > run.lr for run in stalled.itertuples())
