"""Verdicts on configurations that are built to meet a known fate, on real training runs."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastnet
from fastnet.diagnosis.signs import forecast
from fastnet.diagnosis.verdicts import FAILED, LEARNED, find

DATA = ("wine", "breast_cancer", "diabetes", "circles")
USUAL = {"val_fraction": 0.2, "seed": [101, 102, 103], "steps": 400, "width": 32}
SGD = {"optimizer": "sgd", "lr": 0.01}
ADAM = {"optimizer": "adam", "lr": 0.003}
CASES = [
    # Sound starts, and bad ones that a norm or the optimizer makes up for
    ("learned", {"depth": 2, **ADAM}),
    ("learned", {"depth": 6, "activation": "tanh", "init": "orthogonal", **ADAM}),
    ("learned", {"depth": 3, "activation": "gelu", "optimizer": "momentum", "lr": 0.003}),
    ("learned", {"depth": 6, "init": "small_normal", "norm": "batch", **ADAM}),
    ("learned", {"depth": 2, "init": "small_normal", **ADAM}),
    # Each layer shrinks the signal several times over
    ("vanishing", {"depth": 12, "activation": "sigmoid", "init": "xavier_normal", **SGD}),
    ("vanishing", {"depth": 6, "activation": "tanh", "init": "small_normal", **SGD}),
    ("vanishing", {"depth": 10, "gain": 0.3, **SGD}),
    ("vanishing", {"depth": 20, "activation": "elu", "init": "torch_default", "gain": 0.5, **SGD}),
    # Each layer multiplies it several times over, or the rate is far past stable
    ("exploding", {"depth": 12, "init": "normal", **SGD}),
    ("exploding", {"depth": 10, "activation": "leaky_relu", "gain": 4, **SGD}),
    ("exploding", {"depth": 4, "activation": "identity", "optimizer": "sgd", "lr": 30}),
    ("exploding", {"depth": 20, "activation": "sin", "gain": 2, "optimizer": "sgd", "lr": 1e-7}),
    # No relu is on: from the start, by bad luck in a long thin chain, or after huge Adam steps
    ("dead", {"depth": 3, "init": "zeros", **SGD}),
    ("dead", {"depth": 40, "width": 2, **SGD}),
    ("dead", {"depth": 8, "width": 8, "optimizer": "adam", "lr": 1}),
    # z is far outside the range where the activation has a slope
    ("saturated", {"depth": 8, "activation": "tanh", "gain": 30, **SGD}),
    ("saturated", {"depth": 8, "activation": "sigmoid", "gain": 100, **SGD}),
    ("saturated", {"depth": 5, "activation": "tanh", "bias_std": 100, **SGD}),
    # A sound network that is barely updated
    ("stalled", {"depth": 2, "optimizer": "sgd", "lr": 1e-8}),
    ("stalled", {"depth": 4, "activation": "tanh", "init": "lecun_normal", "lr": 1e-9}),
    ("stalled", {"depth": 3, "activation": "elu", "lr": 0}),
]


def judged(**settings):
    results = fastnet.run_sweep(**USUAL | settings)
    return results.runs.merge(results.verdicts(), on="run_id")


@pytest.fixture(scope="module")
def runs():
    tables = (
        judged(data=data, **case).assign(fate=fate, case=number)
        for data in DATA
        for number, (fate, case) in enumerate(CASES)
    )
    return pd.concat(tables, ignore_index=True)


def test_nineteen_verdicts_in_twenty_are_right(runs):
    assert runs["config_id"].nunique() == len(DATA) * len(CASES)
    is_right = runs["verdict"].replace(list(LEARNED), "learned") == runs["fate"]
    wrong = runs[~is_right]
    assert len(wrong) <= 0.05 * len(runs), wrong[["data", "fate", "evidence"]].to_string()
    by_case = is_right.groupby(runs["case"]).mean()
    assert by_case.min() >= 0.75, CASES[by_case.idxmin()]


def test_no_run_that_learned_is_called_failed(runs):
    """A run that never moved only guessed."""
    good = (runs["val_balanced_accuracy"] > 0.8) | (runs["val_r2"] > 0.25)
    learned = runs[good & (runs["lr"] > 1e-6)]
    assert len(learned) > 40
    assert set(learned["verdict"]) <= set(LEARNED)


def test_a_failure_has_a_step_and_a_setting_to_try(runs):
    for run in runs[runs["verdict"].isin(FAILED)].itertuples():
        assert re.search(r"step \d+", run.evidence), run.evidence
        assert run.verdict == "stalled" or re.search(r"layer \d+", run.evidence), run.evidence
        assert run.advice and run.evidence.endswith(f"Try {run.advice}.")
        assert "nan" not in run.evidence


def test_the_evidence_quotes_the_layers_table():
    results = fastnet.run_sweep(depth=10, activation="sigmoid", seeds=1, steps=20, **SGD)
    norm = results.layers.query("step == 0 and layer == 1")["grad_norm"].item()
    assert f"{norm:.2g} in layer 1 at step 0" in results.verdicts()["evidence"].item()


@pytest.mark.parametrize(
    ("activation", "init"), [("relu", "small_normal"), ("relu", "normal"), ("tanh", "normal")]
)
def test_the_advice_cures_a_bad_init(activation, init):
    settings = {"data": "digits", "depth": 12, "width": 64, "activation": activation, **SGD}
    (advice,) = set(judged(init=init, **settings)["advice"])
    name, value = advice.split()
    cured = judged(**settings | {name: value})
    assert name == "init" and set(cured["verdict"]) <= {"healthy", "unfinished"}


def test_a_run_of_no_steps_is_judged_on_its_start():
    found = judged(data="digits", steps=0, depth=10, init=["small_normal", "he_normal", "normal"])
    assert found.groupby("init")["verdict"].agg(set).to_dict() == {
        "small_normal": {"vanishing"},
        "he_normal": {"healthy"},
        "normal": {"exploding"},
    }


def test_small_gradients_at_an_optimum_are_not_vanishing():
    found = judged(data="circles", depth=[0, 2], activation="identity", batch_size="full", lr=0.01)
    assert set(found["verdict"]) == {"stalled"}


def test_memorising_noise_is_overfit_and_said_to_be_at_chance():
    rng = np.random.default_rng(0)
    found = judged(data=(rng.normal(size=(200, 20)), rng.normal(size=200)), **ADAM)
    assert set(found["verdict"]) == {"overfit"}
    assert found["evidence"].str.contains("On validation rows it is at chance").all()


def test_telling_a_few_of_ten_classes_apart_is_not_health():
    found = judged(data="digits", depth=8, activation="sigmoid", steps=1000, lr=0.001)
    assert (found["train_loss"] < 0.9 * np.log(10)).all()
    assert (found["val_accuracy"] < 0.3).all()
    assert set(found["verdict"]) == {"vanishing"}


def test_a_linear_model_is_advised_a_hidden_layer_only_once_it_has_settled():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 4))
    rare = {"data": (x, x[:, 0] + rng.normal(size=3000) > 2.6), "depth": 0, "steps": 1000}
    found = judged(**rare, lr=0.001)
    assert set(found["advice"]) == {"steps 5000"}
    assert set(judged(**rare | {"steps": 5000}, lr=0.001)["verdict"]) == {"healthy"}
    settled = judged(data="circles", depth=0, batch_size="full", lr=0.01)
    assert set(settled["advice"]) == {"depth 1, width 32 and activation relu"}


def test_sorting_many_classes_is_learning_before_the_loss_shows_it():
    timid = {"depth": 2, "width": 16, "activation": "sigmoid", "optimizer": "sgd", "lr": 0.03}
    found = judged(data="digits", steps=1000, seed=list(range(8)), **timid)
    sorting = found[found["train_balanced_accuracy"].between(0.35, 0.55, "left")]
    assert (sorting["train_loss"] > 0.9 * sorting["constant_train_loss"]).any()
    assert set(sorting["verdict"]) == {"unfinished"}


def test_a_run_that_memorises_is_overfit_and_patience_reports_its_best_step():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 30))
    data = x, x[:, 0] + rng.normal(size=400) > 0
    found = judged(data=data, steps=1000, **ADAM)
    assert set(found["verdict"]) == {"overfit"} and set(found["advice"]) == {"patience 10"}
    for run in judged(data=data, patience=10, eval_every=10, **ADAM).itertuples():
        assert run.best_step < run.steps_done and run.verdict != "overfit"
        assert f"{run.score:.3f} at step {run.best_step}," in run.evidence


def test_an_unfinished_run_gains_from_its_changes():
    before = judged(data="digits", optimizer="sgd", lr=0.02, steps=300)
    assert set(before["verdict"]) == {"unfinished"}
    after = judged(data="digits", optimizer="sgd", lr=0.02, **before["changes"][0])
    assert (after["score"] > before["score"] + 0.05).all()
    assert set(after["verdict"]) == {"healthy"}


def test_most_seeds_that_have_begun_to_find_a_bend_are_unfinished():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=(6000, 8)), rng.integers(24, size=6000)])
    rush = np.exp(-((x[:, -1] - 7) ** 2) / 2) + np.exp(-((x[:, -1] - 18) ** 2) / 2)
    settings = {"data": (x, x[:, 0] / 2 + 3 * rush), "seed": list(range(10))}
    short, long = (judged(**settings, steps=steps) for steps in (1000, 5000))
    gain, is_called = long["score"] - short["score"], short["verdict"] == "unfinished"
    assert is_called[gain >= 0.05].mean() >= 0.7 and (gain[is_called] >= 0.02).mean() >= 0.85


def test_the_forecast_is_lower_for_noisy_data_noisy_steps_and_a_frozen_first_layer():
    results = fastnet.run_sweep(data="diabetes", seeds=1, steps=20, quiet=True)
    [(_, run, _), *_] = results._examined()
    run = run._replace(score=0.4, train_score=0.4, linear=0.1, other_seeds=0.4)
    run = run._replace(val_fall=0.1, train_fall=0.1, moved=0.3, first_moved=0.02)
    for change in (
        {"linear": 0.4},
        {"settings": {**run.settings, "batch_size": "1", "lr": 0.02}},
        {"first_moved": 0},
    ):
        assert 0 < forecast(run._replace(**change)) < 0.6 * forecast(run), change


def test_a_seed_that_lags_is_unfinished_if_it_still_improves_and_else_weak():
    results = fastnet.run_sweep(data="digits", seeds=1, steps=600, quiet=True)
    [(_, run, _)] = results._examined()
    losses = results.curves.set_index("step")["val_loss"]
    assert run.val_fall == pytest.approx(np.log2(losses.loc[:300].min() / losses.loc[301:].min()))
    run = run._replace(score=0.8, train_score=0.8, linear=0.8, val_fall=0.02)
    assert find(run._replace(other_seeds=0.8)).verdict == "healthy"
    verdict, evidence = find(lagging := run._replace(other_seeds=0.97))
    assert verdict == "unfinished" and "Another seed reached 0.970" in evidence
    assert find(lagging._replace(val_fall=0)).verdict == "weak"


def test_a_run_that_settles_below_a_linear_model_is_weak():
    found = judged(data="digits", depth=1, weight_decay=0.15, steps=3000)
    assert (found["score"] < found["linear_val_balanced_accuracy"] - 0.1).all()
    assert set(found["verdict"]) == {"weak"}
    assert set(found["advice"]) == {"weight_decay 0"}


def test_a_folder_without_linear_scores_is_still_judged():
    results = fastnet.load(Path(__file__).parent / "format_1" / "folder")
    assert results.runs["linear_val_loss"].isna().all()
    verdicts = results.verdicts()
    assert set(verdicts["verdict"]) == {"stalled"} and all(verdicts["changes"])
    assert not verdicts["evidence"].str.contains("nan|linear").any()
