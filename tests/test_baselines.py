"""The linear model that each split's runs are held against."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multioutput import MultiOutputClassifier

import fastnet
from fastnet.training import baselines


def linear_scores(data, **settings):
    settings = {"val_fraction": 0.25, "steps": 0, "seeds": 1, "quiet": True} | settings
    return fastnet.run_sweep(data=data, **settings).runs.filter(like="linear_").iloc[0]


def problem(kind):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(120, 400) if kind == "wide" else (1500, 12))
    sums = x @ rng.normal(size=(x.shape[1], 3)) / x.shape[1] ** 0.5
    sums += 0.3 * rng.normal(size=sums.shape)
    if kind == "collinear":  # what tells is a twentieth of what the columns share
        x = x / 20 + rng.normal(size=(len(x), 1))
    targets = {"multiclass": sums.argmax(axis=1), "rare": sums[:, 0] > 1.5, "multilabel": sums > 0}
    return x, targets.get(kind, sums[:, :2])


@pytest.mark.parametrize("kind", ["multiclass", "rare", "multilabel", "collinear", "wide"])
def test_it_scores_as_scikit_learns_does(kind):
    data = problem(kind)
    train, val, _, _ = fastnet.load_dataset(data, val_fraction=0.25).split(0, "float64")
    ours = linear_scores(data)
    for name, (x, y) in {"train": train, "val": val}.items():
        if kind in ("collinear", "wide"):
            model = Ridge(alpha=max(1, x.shape[1] / 25)).fit(*train)
            assert ours[f"linear_{name}_r2"] == pytest.approx(model.score(x, y), abs=0.01)
            continue
        models = MultiOutputClassifier(LogisticRegression()).fit(*train)
        loss = np.mean(list(map(metrics.log_loss, y.T, models.predict_proba(x))))
        assert ours[f"linear_{name}_loss"] == pytest.approx(loss, abs=0.005)


def test_it_does_not_depend_on_the_datas_units():
    x, y = problem("regression")
    units = 10.0 ** np.linspace(-8, 8, x.shape[1])
    raw = linear_scores(((x + 100) * units, (y + 5) * 1e-4), standardize=False)
    scaled = linear_scores((x, y))
    pd.testing.assert_series_equal(raw.filter(like="r2"), scaled.filter(like="r2"), atol=1e-3)


def test_it_is_fitted_once_for_each_split(monkeypatch):
    fits, fit = [], baselines._linear_model
    monkeypatch.setattr(baselines, "_linear_model", lambda *given: fits.append(1) or fit(*given))
    runs = fastnet.run_sweep(data="wine", folds=3, depth=[1, 2, 3], steps=5, quiet=True).runs
    assert len(fits) == runs["linear_val_loss"].nunique() == 3


def test_without_validation_rows_it_is_scored_on_the_training_rows():
    scores = linear_scores("wine", val_fraction=0)
    assert scores["linear_train_accuracy"] > 0.98 and scores.filter(like="val").isna().all()
