"""What a sweep's tables hold."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from cases import TASKS, assert_same_tables, problem, stored_tables
from sklearn import metrics
from sklearn.dummy import DummyClassifier, DummyRegressor

import fastnet
from fastnet.settings.table import SETTINGS

MNIST = Path(__file__).parents[2] / "shared" / "data" / "mnist"


def sweep(**settings):
    return fastnet.run_sweep(**{"quiet": True, "steps": 60, "width": 20, **settings})


def test_a_run_is_the_same_alone_or_in_any_grid(tmp_path):
    grid = {
        "depth": [1, 3],
        "lr": [0.01, 1e30],
        "init": ["orthogonal", "he_normal"],
        "dropout": [0, 0.2],
    }
    for workers in 1, 2:
        sweep(**grid, workers=workers, out=tmp_path / str(workers))
    wanted = stored_tables(tmp_path / "1")
    assert_same_tables(stored_tables(tmp_path / "2"), wanted)
    for _, row in wanted["runs"].iterrows():
        fastnet.run_sweep(**row.filter(SETTINGS), out=tmp_path / row.run_id, quiet=True)
    assert_same_tables(stored_tables(*(tmp_path / run for run in wanted["runs"].run_id)), wanted)


@pytest.mark.parametrize("log_every", [None, 7, 100])
@pytest.mark.parametrize(
    "extra",
    [
        {"norm": "batch", "dropout": 0.1},
        {"optimizer": "sgd", "norm": "batch", "schedule": "cosine"},
        {
            "optimizer": "sgd",
            "norm": "layer",
            "residual": True,
            "batch_size": 3,
            "dtype": "float64",
        },
    ],
)
def test_logging_changes_no_value(log_every, extra):
    settings = {"steps": 400, "seed": 0, **extra}
    every, sparse = sweep(log_every=1, **settings), sweep(log_every=log_every, **settings)
    assert sparse.curves.step.iloc[[0, -1]].tolist() == [0, 400]
    assert log_every is None or list(sparse.curves.step[:-1]) == list(range(0, 400, log_every))
    differ = ["run_id", "log_every", "n_logged", "seconds", "mean_loss", "max_loss"]
    for name in "runs", "curves", "layers":
        got, wanted = (
            getattr(r, name).drop(columns=differ, errors="ignore") for r in (sparse, every)
        )
        if name != "runs":
            wanted = wanted[wanted.step.isin(got.step)].reset_index(drop=True)
        pd.testing.assert_frame_equal(got, wanted, check_exact=True)
    weights = [results.network(results.runs.run_id[0]).weights[0] for results in (every, sparse)]
    np.testing.assert_array_equal(*weights)


def test_a_diverged_run_keeps_its_rows_and_ranks_last(tmp_path):
    results = sweep(
        optimizer="sgd",
        lr=[1e6, 0.1],
        depth=4,
        seed=0,
        log_every=50,
        test_fraction=0.1,
        out=tmp_path,
    )
    diverged, healthy = (row for _, row in results.runs.iterrows())
    assert (diverged.status, healthy.status) == ("diverged", "completed")
    for rows in "train", "val", "test":
        assert (diverged[f"{rows}_loss"], diverged[f"{rows}_accuracy"]) == (np.inf, 0)
    curve = results.curves[results.curves.run_id == diverged.run_id]
    assert list(curve.step) == [0, diverged.steps_done]
    assert np.isfinite(curve.loss).tolist() == [True, False]
    assert list(results.summary().lr) == [0.1, 1e6]
    stored = pq.read_table(tmp_path / "layers")
    assert stored["saturated_fraction"].null_count == len(stored)


def sklearn_scores(task, y, predictions, probabilities):
    if task == "regression":
        return {
            "loss": metrics.mean_squared_error(y, predictions),
            "r2": metrics.r2_score(y, predictions),
        }
    if task == "multilabel":
        columns = zip(y.T, predictions.T, probabilities.T)
        return (
            pd.DataFrame([sklearn_scores("binary", *column) for column in columns]).mean().to_dict()
        )
    if task == "binary" and probabilities.ndim == 2:
        probabilities = probabilities[:, 1]
    return {
        "loss": metrics.log_loss(y, probabilities),
        "accuracy": metrics.accuracy_score(y, predictions),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, predictions),
        "auc": metrics.roc_auc_score(y, probabilities, multi_class="ovr"),
    }


@pytest.mark.parametrize("task", TASKS)
def test_scores_match_scikit_learn(task):
    rng = np.random.default_rng(0)
    x, y = problem(rng, task, 700, 3, 1 if task == "binary" else 4)
    x = np.round(x + 0.7 * y.reshape(700, -1)[:, :1])  # repeated rows, and so tied scores
    y = y.ravel() * (rng.random(700) < 0.4) if task == "binary" else y
    rows = {
        "train": (x[:300], y[:300]),
        "val": (x[300:500], y[300:500]),
        "test": (x[500:], y[500:]),
    }
    data = {"data": rows["train"], "val_data": rows["val"], "test_data": rows["test"]}
    results = sweep(**data, task=task, standardize=False, dtype="float64", lr=0.01, seed=0)
    run = results.runs.iloc[0]
    net = results.network(run.run_id, **data)
    for name, (part_x, part_y) in rows.items():
        probabilities = None if task == "regression" else net.predict_proba(part_x)
        wanted = sklearn_scores(task, part_y, net.predict(part_x), probabilities)
        assert {metric: run[f"{name}_{metric}"] for metric in wanted} == pytest.approx(
            wanted, rel=1e-9
        )
    if task != "multilabel":
        dummy = (DummyRegressor() if task == "regression" else DummyClassifier()).fit(
            *rows["train"]
        )
        probabilities = None if task == "regression" else dummy.predict_proba(x[300:500])
        wanted = sklearn_scores(task, y[300:500], dummy.predict(x[300:500]), probabilities)
        assert {metric: run[f"constant_val_{metric}"] for metric in wanted} == pytest.approx(
            wanted, rel=1e-9
        )
    metric = "val_r2" if task == "regression" else "val_accuracy"
    longer = sweep(
        **data,
        task=task,
        standardize=False,
        dtype="float64",
        lr=0.01,
        seed=0,
        steps=90,
        eval_every=30,
    )
    midway = longer.curves.set_index("step").loc[60]
    assert (midway.val_loss, midway[metric]) == (run.val_loss, run[metric])


def test_patience_scores_the_best_step():
    results = sweep(data="breast_cancer", steps=3000, lr=0.02, patience=3, seeds=2)
    assert (results.runs.status == "stopped").all()
    assert sorted(results.runs.fold) == sorted([*range(5)] * 2)
    best = results.curves.loc[results.curves.groupby("run_id").val_loss.idxmin()]
    best = best.set_index("run_id").loc[results.runs.run_id]
    assert list(best.step) == list(results.runs.best_step)
    assert list(best.val_loss) == list(results.runs.val_loss)


@pytest.mark.parametrize(("rows", "steps"), [(33, 6), (34, 6), (39, 6), (40, 9)])
def test_epochs_count_a_short_last_batch_unless_batch_norm_drops_it(rows, steps):
    data = problem(np.random.default_rng(0), "binary", rows, 2, 1)
    runs = sweep(
        data=data,
        val_fraction=0,
        steps=None,
        epochs=3,
        batch_size=16,
        norm=["none", "batch"],
        seed=0,
    ).runs
    assert list(runs.steps_done) == [9, steps]


@pytest.mark.skipif(not MNIST.exists(), reason="needs a copy of MNIST")
def test_mnist_passes_97_percent_with_default_settings():
    runs = fastnet.run_sweep(data=MNIST, hidden="128-128", epochs=5, quiet=True).runs
    assert runs.test_accuracy.mean() > 0.97
