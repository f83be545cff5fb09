"""The verdict on one fit: of a Network, a PyTorch module, or an estimator."""

import pickle

import pytest
from sklearn.datasets import load_diabetes, load_digits
from sklearn.exceptions import ConvergenceWarning

import fastnet
from fastnet import MLPClassifier, MLPRegressor, Network

X, Y = load_digits(return_X_y=True)
X = X / 16


@pytest.mark.parametrize("loss", [{}, {"criterion": "squared_error", "class_weight": "balanced"}])
def test_a_fit_is_judged_as_the_same_run_of_a_sweep(loss):
    results = fastnet.run_sweep(steps=100, seeds=1, quiet=True, **loss)
    split = fastnet.load_dataset("digits").split(0, "float32")
    train, val = ((x, y[:, 0].astype(int)) for x, y in (split.train, split.val))
    network = Network([64, 64, 64, 10], criterion=loss.get("criterion"))
    history = network.fit(*train, val, steps=100, class_weight=loss.get("class_weight"))
    assert list(history.verdict) == results.verdicts().iloc[0, 1:].tolist()


def test_a_verdict_is_of_its_own_fit_and_survives_pickling():
    network = Network([64, 32, 10])
    first = network.fit(X, Y, lr=1e-8, steps=300)
    second = network.fit(X, Y, lr=0.01, steps=600)
    assert (first.verdict.verdict, second.verdict.verdict) == ("stalled", "healthy")
    assert pickle.loads(pickle.dumps(second)).verdict == second.verdict


def test_three_lines_diagnose_a_pytorch_module():
    nn = pytest.importorskip("torch").nn
    hidden = (layer for _ in range(10) for layer in (nn.Linear(64, 64), nn.Sigmoid()))
    network = Network.from_torch(nn.Sequential(*hidden, nn.Linear(64, 10)), task="multiclass")
    verdict = network.fit(X, Y, optimizer="sgd", lr=0.1, steps=300).verdict
    assert verdict.verdict == "vanishing" and list(verdict.changes) == ["activation"]


@pytest.mark.parametrize("fault", [{"lr": 10}, {"lr": 1, "patience": 3}])
def test_a_regressor_warns_with_changes_that_it_takes(fault):
    x, y = load_diabetes(return_X_y=True)
    with pytest.warns(ConvergenceWarning, match="exploding.*Try lr"):
        model = MLPRegressor(**fault).fit(x, y)
    assert model.set_params(**model.history_.verdict.changes).fit(x, y).score(x, y) > 0.4


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("criterion", ["cross_entropy", "squared_error"])
def test_a_classifier_warns_only_if_training_failed(criterion):
    MLPClassifier("16", criterion=criterion, lr=0.01, steps=300).fit(X, Y)
    with pytest.warns(ConvergenceWarning, match="Try init"):
        MLPClassifier("16", criterion=criterion, init="zeros", steps=300).fit(X, Y)
