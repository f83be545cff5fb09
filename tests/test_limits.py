"""find_limit."""

import math

import numpy as np
import pytest

import fastnet
from fastnet import InputError


def find(setting="lr", between=(0.01, 1000), **settings):
    usual = {"data": "moons", "optimizer": "sgd", "steps": 200, "width": 16, "quiet": True}
    return fastnet.find_limit(setting, between, **usual | settings)


@pytest.mark.parametrize("seed", range(4))
def test_gradient_descent_on_a_linear_model_stops_at_two_over_the_largest_eigenvalue(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(200, 6)) * rng.uniform(0.5, 3, 6) + rng.normal(size=6)
    y = x @ rng.normal(size=6) + 0.1 * rng.normal(size=200)
    with_bias = np.c_[x, np.ones(200)]
    limit = 2 / np.linalg.eigvalsh(2 * with_bias.T @ with_bias / 200).max()
    linear = {"depth": 0, "width": None, "batch_size": "full", "steps": 1000, "dtype": "float64"}
    data = {"data": (x, y), "standardize": False, "val_fraction": 0}
    [row] = find("lr", (1e-3, 100), **linear, **data).itertuples()
    assert row.trains < limit < row.fails <= 1.1 * row.trains


def test_a_grid_is_bracketed_with_few_runs_which_are_stored_and_reused(tmp_path):
    limits = find(depth=[1, 6], activation=["relu", "tanh"], out=tmp_path)
    assert list(zip(limits.depth, limits.activation)) == [
        (depth, activation) for depth in (1, 6) for activation in ("relu", "tanh")
    ]
    assert (limits.trains < limits.fails).all() and (limits.fails <= 1.1 * limits.trains).all()
    results = fastnet.load(tmp_path)
    assert len(results) <= 4 * 3 * math.log(1e5, 1.1) / 4
    learned = results.verdicts().verdict.isin(["healthy", "unfinished", "overfit", "weak"])
    shares = learned.groupby([results.runs[n] for n in ("depth", "activation", "lr")]).mean()
    for row in limits.itertuples():
        assert shares[row.depth, row.activation, row.trains] > 0.5
        assert shares[row.depth, row.activation, row.fails] <= 0.5
    assert find(depth=[1, 6], activation=["relu", "tanh"], out=tmp_path).equals(limits)
    assert fastnet.load(tmp_path).runs.seconds.equals(results.runs.seconds)


def test_a_depth_is_found_exactly():
    [row] = find("depth", (1, 40), activation="sigmoid", lr=1, precision=0).itertuples()
    assert isinstance(row.trains, int) and row.fails == row.trains + 1


def test_it_says_when_there_is_no_limit_between_the_ends():
    [both] = find("lr", (0.05, 0.1)).itertuples()
    assert (both.finding, both.trains) == ("both ends train", 0.1) and math.isnan(both.fails)
    [neither] = find("lr", (1e3, 1e4)).itertuples()
    assert (neither.finding, neither.fails) == ("both ends fail", 1e3)
    assert math.isnan(neither.trains)


def test_where_small_values_fail_it_finds_the_smallest_that_trains():
    [row] = find("lr", (1e-9, 0.1)).itertuples()
    assert row.finding == "smallest that trains" and row.fails < row.trains <= 1.1 * row.fails


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"setting": "rate"}, "Unknown setting"),
        ({"setting": "activation"}, "activation is no number"),
        ({"between": (1, 0.1)}, "two rising numbers"),
        ({"between": 3}, "two rising numbers"),
        ({"lr": 0.1}, "chooses lr itself"),
        ({"halving": 3}, "Leave halving out"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        find(**arguments)


def test_a_setting_without_effect_is_not_said_to_train_at_both_ends():
    [row] = find("beta2", (0.5, 0.99)).itertuples()
    assert row.finding == "no effect" and math.isnan(row.trains) and math.isnan(row.fails)
