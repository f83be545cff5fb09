"""`sample` spreads so many points over a space, and more of them begin with the same ones."""

import shlex

import numpy as np
import pytest

import fastnet
from fastnet import InputError
from fastnet.sweep.cli import main

SPACE = {
    "lr": "loguniform(1e-4, 1)",
    "dropout": "uniform(0, 0.5)",
    "width": "loguniform(4, 32)",
    "activation": ["relu", "tanh", "gelu"],
    "clip": ["none", "loguniform(0.1, 10)"],
}


def sample(n, **settings):
    quick = {"data": "moons", "steps": 0, "seeds": 1, "quiet": True}
    return fastnet.run_sweep(sample=n, **quick | settings).runs


def test_the_points_are_spread_more_evenly_than_chance_would():
    runs = sample(256, **SPACE)
    assert runs.config_id.nunique() == 256
    for values, ends in (np.log10(runs.lr), (-4, 0)), (runs.dropout, (0, 0.5)):
        assert abs(np.histogram(values, 8, ends)[0] - 32).max() <= 1
    cells = np.histogram2d(np.log10(runs.lr), runs.dropout, 4, [(-4, 0), (0, 0.5)])[0]
    assert abs(cells - 16).max() <= 1
    assert abs(runs.activation.value_counts() - 256 / 3).max() < 2
    assert (runs.width.min(), runs.width.max()) == (4, 32)
    assert runs["clip"].isna().sum() == 128 and runs["clip"].dropna().between(0.1, 10).all()
    assert all(float(f"{lr:.3g}") == lr for lr in runs.lr)


def test_a_larger_sample_trains_only_the_new_points(tmp_path, steps_taken):
    first = sample(20, **SPACE, steps=1, out=tmp_path)
    second = sample(40, **dict(reversed(SPACE.items())), steps=1, out=tmp_path)
    assert second.run_id[:20].tolist() == first.run_id.tolist()
    assert sum(steps_taken) == 40


def test_repeats_and_excluded_points_do_not_count():
    space = {
        "optimizer": ["adam", "momentum"],
        "momentum": [0.5, 0.8, 0.9],
        "width": "uniform(1, 6)",
    }
    runs = sample(15, **space, exclude=[{"width": 3}])
    assert runs.config_id.nunique() == 15 and 3 not in set(runs.width)
    assert len(sample(1000, **space)) == 4 * 6
    assert len(sample(1000, depth=[1, 2], seeds=2)) == 4


def test_points_can_be_included():
    runs = sample(5, lr="loguniform(1e-4, 1)", include=[{"lr": 5}])
    assert len(runs) == 6 and runs.lr.iloc[-1] == 5


def test_the_recorded_command_asks_for_the_same_runs(tmp_path, capsys):
    sample(6, **SPACE, halving=2, keep_weights=[0, "last"], steps=8, out=tmp_path)
    [record] = fastnet.load(tmp_path).source.sweeps()
    assert main([*shlex.split(record["command"])[3:], "--dry-run"]) == 0
    assert "6 already done, 0 to train" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("settings", "text"),
    [
        (
            {"lr": "loguniform(1e-4, 1)", "sample": None},
            r"needs sample.*logspace\(0.0001, 1.0, 5\)",
        ),
        ({"lr": "loguniform(0, 1)"}, "is not a range"),
        ({"lr": "uniform(1, 0.1)"}, "is not a range"),
        ({"lr": "uniform(0.1)"}, "is not a range"),
        ({"dropout": "uniform(0, 2)"}, "dropout must be"),
        ({"activation": "uniform(0, 1)"}, "activation"),
        ({"residual": "uniform(0, 1)"}, "is no number"),
        ({"seed": "uniform(0, 9)"}, "Seeds are not drawn"),
        ({"seeds": "uniform(1, 9)"}, "Seeds are not drawn"),
        ({"lr": "uniform(0, 1)", "include": [{"depth": 1}]}, "Give it a value of lr"),
        ({"exclude": [{"lr": "uniform(0, 1)"}]}, "take values"),
        ({"lr": "uniform(0, 1)", "sample": 10**7}, "at most 1,000,000"),
        ({"sample": [5, 10]}, "one value"),
        ({"halving": 1}, "at least 2"),
    ],
)
def test_refusals(settings, text):
    with pytest.raises(InputError, match=text):
        fastnet.run_sweep(**{"sample": 5} | settings)
