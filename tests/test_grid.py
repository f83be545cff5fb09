"""From settings to runs."""

import re
import tomllib

import numpy as np
import pandas as pd
import pytest

import fastnet
from fastnet import InputError
from fastnet.settings.table import SETTINGS
from fastnet.sweep.request import parse_request
from fastnet.sweep.run import Sweep


def plan(file=None, **settings):
    return Sweep(parse_request(file, settings), workers=1).plan


def ids(**settings):
    return set(plan(**settings).run_ids)


def values(*names, **settings):
    planned = plan(**settings)
    runs = {run.run_id: run for family in planned.families for run in family.runs}
    configs = {runs[run_id].config_id: runs[run_id].config for run_id in planned.run_ids}
    return [tuple(config[name] for name in names) for config in configs.values()]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"lr": "1e-3"}, {"lr": np.float32(0.001)}),
        ({"lr": 0.1 * 3}, {"lr": 0.3}),
        ({"lr": "logspace(1e-4, 1, 5)"}, {"lr": np.logspace(-4, 0, 5)}),
        ({"width": "logspace(8, 64, 4)"}, {"width": (8, 16.0, "32", np.int8(64))}),
        ({"depth": "range(1, 4)"}, {"depth": range(1, 4)}),
        (
            {},
            {
                "lr": 0.001,
                "depth": 2,
                "hidden": "64-64",
                "activation": "ReLU-relu",
                "seed": [2, 1, 0],
            },
        ),
        ({}, {"task": "multiclass", "val_fraction": 0.2, "dtype": np.float32, "clip": "none"}),
        ({"activation": "leaky_relu"}, {"activation": "leaky_relu(1e-2)"}),
        ({"schedule": "cosine"}, {"schedule": "cosine", "total_steps": 1000}),
        ({"hidden": "64-32"}, {"hidden": [[64, 32]], "depth": 2, "width": 64}),
        ({}, {"momentum": [0.5, 0.9], "base_width": [8, 16], "total_steps": [5, 6]}),
        (
            {"depth": 0},
            {"depth": 0, "width": [8, 16], "activation": ["relu", "sin"], "dropout": [0, 0.5]},
        ),
        ({"batch_size": "full"}, {"batch_size": [2000, 4000]}),
        ({"hidden": "8-9"}, {"hidden": "8-9", "residual": [False, True]}),
    ],
)
def test_spellings_of_the_same_runs(one, other):
    assert ids(**one) == ids(**other)


def test_every_setting_that_matters_changes_the_id():
    base = {"optimizer": "momentum", "schedule": "linear", "parametrization": "mup", "seed": 0}
    changes = {
        **dict.fromkeys(
            ["depth", "width", "gain", "bias_std", "base_width", "lr", "weight_decay", "clip"], 3
        ),
        **dict.fromkeys(
            ["warmup", "total_steps", "batch_size", "steps", "epochs", "patience", "seed"], 3
        ),
        **dict.fromkeys(["log_every", "eval_every", "split_seed", "folds"], 3),
        **dict.fromkeys(["dropout", "momentum", "val_fraction", "test_fraction"], 0.3),
        **{
            "activation": "sin",
            "init": "zeros",
            "norm": "layer",
            "residual": True,
            "dtype": "float64",
        },
        **{
            "optimizer": "nesterov",
            "schedule": "cosine",
            "parametrization": "standard",
            "data": "moons",
        },
        **{"standardize": False, "task": "regression", "hidden": "64-3"},
    }
    first_ids = [
        next(iter(plan(**base | {name: value}).run_ids)) for name, value in changes.items()
    ]
    assert len({*first_ids, *ids(**base)}) == len(changes) + 1


def test_a_row_fed_back_is_the_same_run(tmp_path):
    grid = {
        "depth": [0, 2],
        "optimizer": ["adamw", "nesterov"],
        "batch_size": [8, "full"],
        "seed": 1,
    }
    fastnet.run_sweep(out=tmp_path, quiet=True, epochs=1, activation="leaky_relu(0.2)", **grid)
    fastnet.run_sweep(out=tmp_path, quiet=True, steps=1, seed=0)
    for _, row in [
        *pd.read_parquet(tmp_path / "runs").iterrows(),
        *fastnet.load(tmp_path).runs.iterrows(),
    ]:
        assert ids(**row) == ids(**row.filter(SETTINGS)) == {row.run_id}


def test_exclude_and_include():
    grid = {"depth": [1, 2], "activation": ["relu", "tanh"]}
    found = values(
        *("depth", "activation", "width"),
        **grid,
        exclude=[
            {"depth": 2, "activation": "tanh"},
            {"hidden": "64", "lr": 0.001, "activation": "relu"},
        ],
        include=[{"depth": 2, "activation": "tanh", "width": 8}, {"depth": 5}],
    )
    assert found == [
        (1, "tanh", 64),
        (2, "relu", 64),
        (2, "tanh", 8),
        (5, "relu", 64),
        (5, "tanh", 64),
    ]
    assert ids(exclude={"seed": [0, 2]}) == ids(seed=1)


@pytest.mark.parametrize(
    ("settings", "n_left"),
    [
        ({"norm": ["none", "batch"], "batch_size": [1, 8]}, 3),
        ({"init": ["critical", "lsuv"], "activation": ["tanh", "gelu"]}, 3),
        ({"activation": ["relu-tanh", "sin"], "depth": [2, 3]}, 3),
        ({"patience": [None, 2], "val_fraction": 0}, 1),
    ],
)
def test_a_meaningless_combination_comes_with_the_line_that_drops_it(settings, n_left):
    with pytest.raises(InputError) as refusal:
        plan(**settings)
    line = tomllib.loads(str(refusal.value).splitlines()[-1])
    assert len(ids(**settings, **line, seeds=1)) == n_left


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dept": 2}, "Did you mean 'depth'?"),
        ({"activation": "rellu"}, "Did you mean 'relu'?"),
        ({"activation": "tanh(2)"}, 'written like "tanh"'),
        ({"init": ["he_normal", "xavier"]}, "Did you mean 'xavier_normal'?"),
        ({"depth": 1.5}, "whole number"),
        ({"depth": True}, "whole number"),
        ({"width": 0}, "at least 1"),
        ({"lr": -1}, "at least 0"),
        ({"lr": [0.1, np.nan]}, "at least 0"),
        ({"out": "there"}, "--out"),
        ({"lr": "inf"}, "at least 0"),
        ({"lr": []}, "empty list"),
        ({"lr": "logspace(0, 1, 3)"}, "not a range"),
        ({"dropout": 1}, "below 1"),
        ({"batch_size": "all"}, 'or "full"'),
        ({"residual": "maybe"}, "true or false"),
        ({"hidden": [64, 32]}, 'write "64-32"; for networks of one layer each write ["64", "32"]'),
        ({"hidden": "64-32", "depth": 3}, "has depth 2"),
        ({"steps": 5, "epochs": 5}, "only one"),
        ({"seeds": [1, 2]}, "seed = [1, 2]"),
        ({"standardize": [True, False]}, "one value"),
        ({"data": ["moons", "digits"]}, "one data set"),
        ({"rank_by": "test_loss"}, "Choose from"),
        ({"rank_by": "val_r2"}, "has no r2"),
        ({"exclude": [{"depth": 7}]}, "matches no run"),
        ({"exclude": [{"depth": 2}]}, "every run"),
        ({"exclude": ["depth"]}, "list of settings"),
        ({"seeds": 10**12}, "1,000,000,000,000 runs"),
        ({"lr": "logspace(1e-9, 1, 100000000000)"}, "100,000,000,000 runs"),
        ({"lr": "linspace(0, 1, 5000)", "gain": "linspace(0, 1, 5000)"}, "75,000,000 runs"),
        ({"width": 10**6}, "1,000,076,000,010 parameters"),
        ({"steps": 10**13, "log_every": 1}, "raise log_every"),
        ({"steps": 10**5, "log_every": 1, "seeds": 10**5}, "This sweep needs"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(InputError, match=re.escape(message)):
        plan(**settings)


def test_overrides_set_aside_the_files_rivals(tmp_path):
    (tmp_path / "rows.csv").write_text("a,y\n" + "".join(f"{i % 7},{i % 2}\n" for i in range(50)))
    file = tmp_path / "sweep.toml"
    file.write_text(
        'data = "rows.csv"\ntarget = "y"\ndepth = [1, 2]\nsteps = 5\nseeds = 9\nfolds = 3'
    )
    found = plan(file, hidden="8-4", epochs=2, seed=7, val_fraction=0.3)
    assert len(found.run_ids) == 1
    assert found.dataset.name == str(tmp_path / "rows.csv")
