"""Squared error for classes, and weights on classes and rows, from the loss to the baselines."""

import numpy as np
import pytest
from cases import TASKS, assert_close, problem
from scipy.optimize import brentq
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils import compute_class_weight

import fastnet
from fastnet import InputError, Network

OBJECTIVES = {"criterion": ["cross_entropy", "squared_error"], "class_weight": ["none", "balanced"]}


@pytest.mark.parametrize("criterion", OBJECTIVES["criterion"])
@pytest.mark.parametrize("task", [*TASKS, "balanced"])
def test_a_weight_is_a_repeated_row(task, criterion):
    rng, settings = np.random.default_rng(0), {"batch_size": "full", "steps": 20, "lr": 0.01}
    if task == "balanced":
        task, settings["class_weight"] = "multiclass", "balanced"
    sizes = [5, 9, 1 if task == "binary" else 16]  # so that the weights begin a vector of their own
    (x, y), counts = problem(rng, task, 150, 5, sizes[-1]), rng.integers(4, size=150)
    nets = [Network(sizes, task=task, criterion=criterion, dtype="float64") for _ in range(2)]
    weighted = nets[0].fit(x, y, (x, y), sample_weight=counts, **settings).curves
    repeated = nets[1].fit(x.repeat(counts, 0), y.repeat(counts, 0), (x, y), **settings).curves
    np.testing.assert_allclose(weighted.loss, repeated.loss, rtol=1e-12)
    assert weighted.val_loss.iloc[-1] == pytest.approx(repeated.val_loss.iloc[-1], rel=1e-12)
    assert_close(nets[0].weights, nets[1].weights, 1e-10)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1], "each of the 2"),
        ([1, -1], "negative"),
        ([1, np.nan], "NaN"),
        ([0, 0], "zero"),
        ("ab", "numbers"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(InputError, match=message):
        Network([1, 1]).fit([[0], [1]], [0, 1], sample_weight=weights)


def test_regression_has_no_criterion_to_choose_and_no_classes_to_balance():
    small = {"data": "diabetes", "steps": 1, "seeds": 1, "val_fraction": 0, "quiet": True}
    [row] = fastnet.run_sweep(criterion=OBJECTIVES["criterion"], **small).runs.to_dict("records")
    assert fastnet.run_sweep(**row, quiet=True).runs.run_id.item() == row["run_id"]
    with pytest.raises(InputError, match="the task is regression"):
        fastnet.run_sweep(class_weight="balanced", **small)
    with pytest.raises(InputError, match="the task is multilabel"):
        Network([1, 2]).fit([[0], [1]], [[0, 1], [1, 1]], class_weight="balanced")


def uneven(n_classes):
    rng = np.random.default_rng(0)
    y = rng.choice(n_classes, 2000, p=[0.03, 0.97] if n_classes == 2 else [0.03, 0.17, 0.8])
    return rng.normal(size=(2000, 6)) + 0.6 * rng.normal(size=(n_classes, 6))[y], y


@pytest.mark.parametrize("n_classes", [2, 3])
def test_every_loss_in_a_row_is_the_runs_own_and_other_scores_are_unweighted(n_classes):
    data, split = uneven(n_classes), {"val_fraction": 0.25, "standardize": False}
    settings = {"steps": 300, "depth": 1, "seeds": 1, "dtype": "float64", "eval_every": 300}
    results = fastnet.run_sweep(data=data, quiet=True, **split, **settings, **OBJECTIVES)
    train, val, *_ = fastnet.load_dataset(data, **split).split(0, "float64")
    labels, truth = (rows.y[:, 0].astype(int) for rows in (train, val))
    columns = np.eye(n_classes)[:, n_classes == 2 :]
    for run in results.runs.itertuples():
        kind = None if run.class_weight == "none" else run.class_weight
        by_class = compute_class_weight(kind, classes=np.arange(n_classes), y=labels)
        net, weights = results.network(run.run_id, data=data), by_class[labels]
        if run.criterion == "squared_error":
            ours, constant = net.forward(val.x)[0][-1], np.average(columns[labels], 0, weights)
            losses = [((z - columns[truth]) ** 2).mean(1) for z in (ours, constant)]
            fitted = Ridge().fit(train.x, columns[labels], weights).predict(train.x)
            linear = metrics.mean_squared_error(columns[labels], fitted, sample_weight=weights)
        else:
            ours, constant = net.predict_proba(val.x), np.bincount(labels, weights) / len(labels)
            losses = -np.log([ours[range(len(truth)), truth], constant[truth]])
            fitted = LogisticRegression().fit(train.x, labels, weights).predict_proba(train.x)
            linear = metrics.log_loss(labels, fitted, sample_weight=weights)
        wanted = np.mean(losses * by_class[truth], axis=1)
        assert (run.val_loss, run.constant_val_loss) == pytest.approx(wanted)
        assert run.linear_train_loss == pytest.approx(linear, rel=0.01)
        predicted = net.predict(val.x)
        assert run.val_accuracy == pytest.approx(metrics.accuracy_score(truth, predicted))
        assert run.constant_val_accuracy == pytest.approx(np.mean(truth == n_classes - 1))
        hot = np.eye(n_classes)[truth][:, -ours.shape[1] :]
        assert run.val_auc == pytest.approx(metrics.roc_auc_score(hot, ours))
    scores = results.runs.groupby("class_weight").val_balanced_accuracy
    assert scores.min()["balanced"] > scores.max()["none"]


def test_patience_watches_the_balanced_loss():
    (x, y), net = uneven(2), Network([6, 8, 1], dtype="float64")
    curves = net.fit(x, y, (x, y), class_weight="balanced", patience=2, steps=100).curves
    weights = compute_class_weight("balanced", classes=np.arange(2), y=y)[y]
    wanted = metrics.log_loss(y, net.predict_proba(x), sample_weight=weights)
    assert curves.val_loss.min() == pytest.approx(wanted) == net.gradients(x, y)[0]


@pytest.mark.parametrize("task", TASKS[:3])
def test_squared_errors_probabilities_are_the_nearest_to_its_outputs(task, tmp_path):
    x = np.random.default_rng(0).normal(size=(50, 4))
    Network([4, 1 if task == "binary" else 5], task=task, criterion="squared_error").save(
        path := tmp_path / "net.npz"
    )
    net = Network.load(path)
    outputs = net.forward(x)[0][-1].astype(float)
    wanted = outputs.clip(0, 1)
    if task == "multiclass":
        levels = [brentq(lambda c, z=z: (z - c).clip(0).sum() - 1, -99, 99) for z in outputs]
        wanted = (outputs - np.c_[levels]).clip(0)
    np.testing.assert_allclose(net.predict_proba(x)[:, -wanted.shape[1] :], wanted, atol=1e-9)
    choices = outputs.argmax(1) if task == "multiclass" else outputs.squeeze() > 0.5
    np.testing.assert_array_equal(net.predict(x), choices)
    net.biases[0][0] = np.inf
    with pytest.raises(InputError, match="not finite"):
        net.predict_proba(x)
