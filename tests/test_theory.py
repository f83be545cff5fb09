"""The predicted start against what the kernels measure, as the RMS over seeds."""

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from scipy.optimize import least_squares

import fastnet
from fastnet.catalogue.blocks import BLOCKS
from fastnet.meanfield.summary import summarise_batches

MEASURES = ("act_std", "act_spread", "grad_norm", "bias_grad_norm")


def ratios(**settings):
    """Measured over predicted, by layer."""
    results = fastnet.run_sweep(**{"steps": 0, "seeds": 40, "val_fraction": 0} | settings)
    rows = results.layers.merge(results.theory(), on=["run_id", "layer"], validate="1:1")
    measured, predicted = (
        (rows[[prefix + name for name in MEASURES]] ** 2).groupby(rows["layer"]).mean() ** 0.5
        for prefix in ("", "predicted_")
    )
    return measured / predicted.to_numpy()


@pytest.mark.parametrize(
    ("activation", "init", "seeds"),  # relu's draws differ the most
    [("tanh", "lecun_normal", 12), ("relu", "he_normal", 40), ("sigmoid", "lecun_normal", 12)],
)
def test_twenty_layers_of_width_512(activation, init, seeds):
    # In float32 the sigmoid's spread would end as rounding error.
    network = {"depth": 20, "width": 512, "activation": activation, "init": init}
    found = ratios(data="wine", **network, dtype="float64", seeds=seeds)
    assert found[["act_std", "act_spread"]].to_numpy() == pytest.approx(1, abs=0.1)
    assert found["grad_norm"].to_numpy() == pytest.approx(1, abs=0.25)


def hard_tanh(z):
    return np.clip(z, -1, 1), np.where(abs(z) < 1, 1, 0)


@pytest.mark.parametrize(
    "settings",
    [
        {"activation": hard_tanh, "depth": 4, "width": 256},
        {"activation": "relu-sin-selu", "hidden": "300-200-250", "bias_std": 0.3},
        {"activation": "tanh", "depth": 4, "width": 256, "init": "torch_default"},
        {"activation": "tanh", "depth": 3, "width": 256, "parametrization": "mup"},
        {"activation": "tanh", "depth": 3, "width": 256, "batch_size": 1},
        {"activation": "sigmoid", "depth": 3, "width": 256, "batch_size": 256},
        {"activation": "relu", "depth": 3, "width": 256, "batch_size": 256, "gain": 0.7},
        {"depth": 0, "init": "small_normal"},
    ],
)
def test_other_networks_and_batches(settings):
    found = ratios(data="digits", **settings)
    assert found["act_std"].to_numpy()[:-1] == pytest.approx(1, abs=0.1)
    assert found[["grad_norm", "bias_grad_norm"]].to_numpy() == pytest.approx(1, abs=0.25)


POST, PRE = ({"residual": True, "block": block} for block in BLOCKS)


@pytest.mark.parametrize(
    "settings",
    [
        POST | {"branch_scale": "1/sqrt(depth)"},
        POST | {"activation": "sigmoid"},
        POST | {"norm": "rms", "activation": "gelu", "output_gain": 0.1},
        PRE,
        PRE | {"norm": "rms", "branch_scale": 0.5},
        PRE | {"hidden": "200-200-200-150-150-150", "width": None, "bias_std": 0.5},
        {"norm": "rms", "activation": "sigmoid", "bias_std": 3, "dtype": "float64"},
    ],
    ids=str,
)
def test_skips_and_rms_norm(settings):
    found = ratios(**{"data": "wine", "depth": 6, "width": 200} | settings)
    assert found[["act_std", "act_spread"]].to_numpy()[:-1] == pytest.approx(1, abs=0.1)
    assert found[["grad_norm", "bias_grad_norm"]].to_numpy() == pytest.approx(1, abs=0.25)


def test_gradients_that_are_mostly_drift():
    found = ratios(data="wine", depth=12, width=128, **POST)
    assert found["grad_norm"].to_numpy() == pytest.approx(1, abs=0.25)


def test_a_skip_that_carries_on_inputs_with_a_mean():
    x = np.random.default_rng(0).normal(-1, 0.5, (64, 200))
    data = {"data": (x, np.arange(64) % 2), "standardize": False}
    found = ratios(**data, depth=2, width=200, branch_scale=0.7, **POST)
    assert found["act_std"].to_numpy()[:-1] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    "setting", [PRE | {"branch_scale": "learned"}, POST | {"branch_scale": 0}, {"output_gain": 0}]
)
def test_the_gradients_that_a_factor_of_zero_cuts_off(setting):
    results = fastnet.run_sweep(data="wine", val_fraction=0, steps=0, depth=3, **setting)
    rows = results.layers.merge(results.theory())
    assert 0 < (rows.grad_norm == 0).mean() < 1
    assert ((rows.predicted_grad_norm == 0) == (rows.grad_norm == 0)).all()


def test_runs_from_before_the_theory_covered_them_stay_whole(tmp_path):
    settings = {"steps": 0, "seeds": 1, "residual": [False, True], "out": tmp_path}
    plain = fastnet.run_sweep(**settings).runs.run_id[0]
    [runs], [starts] = (list(tmp_path.glob(f"{table}/part-*")) for table in ("runs", "starts"))
    pq.write_table(pq.read_table(runs).drop_columns("has_theory"), runs)
    old = pq.read_table(starts, filters=[("run_id", "==", plain)]).drop_columns("input_mean")
    pq.write_table(old, starts)
    for results in fastnet.load(tmp_path), fastnet.run_sweep(**settings):
        covered = results.theory().dropna().run_id
        assert len(results) == 2 and covered.tolist() == [plain] * 3


@pytest.mark.parametrize(
    "setting",
    [{"norm": "batch"}, {"norm": "layer"}, {"dropout": 0.2}, {"init": "lsuv"}],
    ids=str,
)
def test_null_where_the_theory_does_not_hold(setting):
    theory = fastnet.run_sweep(steps=0, seeds=1, depth=3, **setting).theory()
    assert theory["layer"].tolist() == [1, 2, 3, 4]
    assert theory.filter(like="predicted").isna().all(axis=None)


def test_a_prediction_does_not_depend_on_the_other_runs():
    grid = {
        "width": [8, 64],
        "lr": [0.1, 0.01],
        "batch_size": [4, 100],
        "init": ["zeros", "normal"],
        "residual": [False, True],
    }
    results = fastnet.run_sweep(steps=0, seeds=1, **grid)
    together = results.theory().set_index("run_id")
    for run_id in results.runs["run_id"]:
        alone = results.only([run_id]).theory().set_index("run_id")
        np.testing.assert_allclose(alone, together.loc[run_id], rtol=1e-9, equal_nan=False)


@pytest.mark.parametrize("data", ["moons", "wine"])
def test_the_std_of_a_few_outputs(data):
    found = ratios(data=data, depth=1, activation="sigmoid", seeds=1000)
    assert found.at[2, "act_std"] == pytest.approx(1, abs=0.05)


def test_a_prediction_too_small_for_float64_is_null_and_not_zero():
    deep = {"depth": 200, "width": 8, "activation": "tanh", "init": "small_normal"}
    theory = fastnet.run_sweep(steps=0, seeds=1, **deep).theory()
    assert theory["predicted_grad_norm"].isna().all()
    assert theory["predicted_act_std"][0] > 0


@pytest.mark.parametrize(
    ("n_features", "activation", "batch_size"),  # every pair of values, in half of the triples
    [
        *[(1, "relu", 4), (1, "tanh", 10), (1, "relu", 32)],
        *[(2, "tanh", 4), (2, "relu", 10), (2, "tanh", 32)],
    ],
)
def test_few_features_and_small_batches(n_features, activation, batch_size):
    x = np.random.default_rng(0).normal(size=(300, n_features))
    settings = {"depth": 6, "width": 256, "activation": activation, "batch_size": batch_size}
    found = ratios(data=(x, np.sin(2 * x[:, 0])), seeds=100, **settings)
    assert found["act_spread"].to_numpy()[:-1] == pytest.approx(1, abs=0.1)
    assert found["grad_norm"].to_numpy() == pytest.approx(1, abs=0.25)


def one_feature_summary(x, errors):
    summary = summarise_batches(np.outer(x, x)[None].astype("f4"), errors[None, :, None])
    return np.concatenate([field.ravel() for field in summary])


def test_quite_other_rows_have_the_same_summary():
    """With one feature the summary follows from these sums, which are fewer than the values."""

    def sums(values):
        x, errors = np.split(values, 2)
        weights = np.ones_like(x), np.sign(x), errors, errors * np.sign(x), errors**2
        return np.concatenate([np.vander(abs(x), 6).T @ weight for weight in weights])

    rng = np.random.default_rng(0)
    rows = np.concatenate([rng.uniform(0.3, 2, 32) * rng.choice([-1, 1], 32), rng.normal(size=32)])
    moved = rows * rng.uniform(0.7, 1.3, 64)
    others = least_squares(lambda values: sums(values) - sums(rows), moved, gtol=1e-14).x
    assert abs(np.sort(others[:32]) - np.sort(rows[:32])).max() > 0.05
    ours, theirs = (one_feature_summary(*np.split(values, 2)) for values in (rows, others))
    np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=2e-3)


@pytest.mark.parametrize("batch_size", [1, 2, 3, 32])
def test_no_number_in_starts_is_a_row(tmp_path, batch_size):
    x = np.random.default_rng(0).uniform(1, 9, (40, 1))
    settings = {"standardize": False, "val_fraction": 0, "batch_size": batch_size, "steps": 0}
    fastnet.run_sweep(data=(x, np.sin(x)), out=tmp_path, seeds=1, **settings)
    starts = pd.read_parquet(tmp_path / "starts").drop(columns=["run_id", "batch_rows"])
    stored = abs(np.hstack(starts.iloc[0].tolist()))
    assert not np.isclose(np.append(stored, stored**0.5), x, rtol=1e-5).any()
