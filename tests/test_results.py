"""Reading what a sweep wrote."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import fastnet

SMALL = {"data": "moons", "width": 8, "steps": 20, "seeds": 2}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("results") / "sweep"
    fastnet.run_sweep(out=out, depth=[1, 3], lr=[0.01, 0.1], **SMALL)
    return out


@pytest.mark.parametrize("table", ["curves", "layers"])
def test_tables_are_the_parquet_files_with_the_settings_joined_on(folder, table):
    settings = ["run_id", "depth", "width", "activation", "init", "seed", "hidden", "lr"]
    expected = pd.read_parquet(folder / table).merge(pd.read_parquet(folder / "runs")[settings])
    found = getattr(fastnet.load(folder), table)
    expected, found = (
        rows.sort_values("run_id", kind="stable", ignore_index=True) for rows in (expected, found)
    )
    pd.testing.assert_frame_equal(found, expected, check_like=True)


def test_summary_agrees_with_a_plain_groupby(folder):
    expected = pd.read_parquet(folder / "runs").groupby(["depth", "lr"])["val_loss"].mean()
    summary = fastnet.load(str(folder)).summary()
    pd.testing.assert_series_equal(
        summary.set_index(["depth", "lr"])["val_loss"].sort_index(), expected
    )
    assert summary["val_balanced_accuracy"].is_monotonic_decreasing


def test_run_ids_limit_every_table_and_set_the_order(folder):
    whole = fastnet.load(folder)
    ids = whole.runs["run_id"].tolist()[::-3]
    some = fastnet.Results(whole.source, ids)
    assert some.runs["run_id"].tolist() == ids
    for table in (some.curves, some.layers, some.verdicts(), some.theory()):
        assert table["run_id"].unique().tolist() == ids


def test_finer_logging_replaces_a_run_and_adds_no_seed(tmp_path):
    for log_every in (10, 1, 5):
        fastnet.run_sweep(out=tmp_path / "out", log_every=log_every, **SMALL)
    results = fastnet.load(tmp_path / "out")
    assert results.runs["log_every"].tolist() == [1, 1]
    assert len(results.curves) == 2 * 21


def test_several_folders_and_data_sets(folder, tmp_path):
    fastnet.run_sweep(out=tmp_path / "other", **SMALL | {"data": "diabetes"})
    results = fastnet.load([folder, tmp_path / "other", folder])
    assert len(results) == 8 + 2 * 5
    assert results.rank_by == {"moons": "val_balanced_accuracy", "diabetes": "val_r2"}
    assert results.summary().groupby("dataset")["rank"].max().to_dict() == {
        "moons": 4,
        "diabetes": 1,
    }


def test_a_side_that_always_diverges_is_plainly_worse():
    grid = {"depth": 30, "init": ["he_normal", "normal"], "optimizer": "sgd", "lr": 1e-4}
    results = fastnet.run_sweep(data="diabetes", steps=10, seeds=2, **grid)
    (row,) = results.compare("init").to_dict("records")
    assert (row["difference"], row["within_noise"], row["n_diverged"]) == (-np.inf, False, 10)
    assert results.summary()["init"].tolist() == ["he_normal", "normal"]


def test_network_trains_the_same_run_again(folder):
    results = fastnet.load(folder)
    run_id = results.runs["run_id"][0]
    last = results.layers.query("run_id == @run_id and step == 20")
    norms = [np.linalg.norm(weights) for weights in results.network(run_id).weights]
    assert norms == pytest.approx(last["weight_norm"].tolist(), rel=1e-5)
    with pytest.raises(fastnet.InputError, match="No run has the id"):
        results.network("nothing")


def test_repr(folder):
    results = fastnet.load(folder)
    assert repr(results) == "<Results: 8 runs of 4 configurations on moons; varying depth, lr>"
    assert "val_balanced_accuracy" in results._repr_html_()


def test_reading_leaves_the_slow_imports_alone(folder):
    code = (
        "import sys, fastnet; from fastnet.report.terminal import ranking;"
        "r = fastnet.load(sys.argv[1]); ranking(r); r.theory(); r._repr_html_();"
        "print(*{'numba', 'matplotlib', 'scipy.stats', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, folder], text=True).strip() == ""


def uneven_rows(shares, n=6000):
    rng = np.random.default_rng(0)
    y = rng.choice(len(shares), n, p=shares)
    return rng.normal(size=(n, 10)) + 0.7 * np.eye(10)[y], y


def test_a_network_that_learned_a_rare_class_ranks_first():
    grid = {"depth": 3, "width": 8, "lr": [1e-5, 1e-4, 1e-3], "steps": 2000}
    results = fastnet.run_sweep(data=uneven_rows([0.94, 0.06]), **grid)
    assert results.summary().lr.tolist() == [1e-3, 1e-4, 1e-5]
    assert results.runs.score.equals(results.runs.val_auc)


@pytest.mark.parametrize(
    ("shares", "metric"),
    [
        ([0.65, 0.35], "balanced_accuracy"),
        ([0.45, 0.35, 0.2], "balanced_accuracy"),
        ([0.2, 0.8], "auc"),
        ([0.48, 0.48, 0.04], "auc"),
    ],
)
def test_only_clearly_uneven_classes_rank_by_auc(shares, metric):
    for val_fraction, rows in (0.2, "val"), (0, "train"):
        results = fastnet.run_sweep(data=uneven_rows(shares), val_fraction=val_fraction, steps=0)
        assert list(results.rank_by.values()) == [f"{rows}_{metric}"]


def test_the_layers_of_a_deep_network_take_no_more_room_a_row():
    def bytes_a_row(depth):
        layers = fastnet.run_sweep(data="moons", depth=depth, width=[2, 3], steps=1, seeds=1).layers
        assert set(layers.hidden) == {"-".join(width * depth) for width in "23"}
        return layers.memory_usage(deep=True).sum() / len(layers)

    assert bytes_a_row(2000) < 1.2 * bytes_a_row(20)


def test_verdicts_are_the_same_however_many_runs_are_read_at_once(folder, monkeypatch):
    wanted = fastnet.load(folder).verdicts()
    monkeypatch.setattr("fastnet.analysis.reader.BATCH_ROWS", 70)
    pd.testing.assert_frame_equal(fastnet.load(folder).verdicts(), wanted)
