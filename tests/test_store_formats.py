"""What earlier releases wrote keeps opening. format_1/ was written by release 0.1.0."""

import os
import shutil
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from cases import assert_same_tables, of_runs, stored_tables

import fastnet
from fastnet import InputError, Network
from fastnet.figures import draw_all

VERSION_1 = Path(__file__).with_name("format_1")
FOLDER = {"data": "digits", "depth": [1, 2], "width": 4, "steps": 20, "seeds": 2, "quiet": True}
OUTDATED = {
    **{"data": "diabetes", "depth": 1, "width": 4, "base_width": 2, "optimizer": "adamw"},
    **{"steps": 12, "seeds": 1, "log_every": 100, "quiet": True},
    **{"norm": ["none", "batch"], "parametrization": ["standard", "mup"]},
    "exclude": [{"norm": "batch", "parametrization": "mup"}],
}


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(VERSION_1 / "folder", tmp_path / "old")


def assert_reads_as_it_did(results):
    assert len(results.runs) == len(results.verdicts()) == 4
    assert len(results.layers) == len(pd.read_parquet(VERSION_1 / "folder/layers"))
    wanted = pd.read_csv(VERSION_1 / "theory.csv")  # from the whole first batch
    pd.testing.assert_frame_equal(results.theory(), wanted, rtol=0.01)


def test_a_folder_opens_untouched(old):
    before = {path: path.read_bytes() for path in old.rglob("*.*")}
    assert_reads_as_it_did(fastnet.load(old))
    assert {path: path.read_bytes() for path in old.rglob("*.*")} == before


def test_a_folder_extends(old):
    before = stored_tables(old)
    results = fastnet.run_sweep(**FOLDER | {"width": [4, 8]}, out=old)
    after = stored_tables(old)
    assert len(results) == len(after["runs"]) == 8
    del before["starts"]
    kept = of_runs(after, before["runs"].run_id)
    assert_same_tables({name: kept[name][list(before[name])] for name in before}, before)
    assert fastnet.load(old).axes == ["depth", "width"]
    assert_reads_as_it_did(fastnet.load(old).where("width == 4"))
    assert results.network(before["runs"].run_id[0]).steps_done == 20


def test_an_upgrade_leaves_no_first_batch_though_it_is_cut_short(tmp_path, old, monkeypatch):
    real = os.replace
    [part] = (old / "starts").glob("part-*")
    shutil.copy(part, part.with_name(f".{part.name}.draft"))  # as a killed sweep left them
    for n_writes in count():
        folder, writes = shutil.copytree(old, tmp_path / str(n_writes)), [real] * n_writes
        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", lambda *paths, left=writes: left.pop()(*paths))
            try:
                fastnet.upgrade(folder)
                break
            except IndexError:
                pass
        assert_reads_as_it_did(fastnet.load(folder))
        assert len(stored_tables(folder)["runs"]) == 4
        fastnet.upgrade(folder)
        assert not any(b"input_products" in path.read_bytes() for path in folder.glob("*/*"))
        assert_reads_as_it_did(fastnet.load(folder))
    assert n_writes == 6  # four schemas, runs and starts


def without_column(folder, name):
    for path in (folder / "runs").iterdir():
        pq.write_table(pq.read_table(path).drop_columns(name), path)


@pytest.mark.parametrize(("name", "off", "on"), [("gain", 1, 2), ("norm", "none", "layer")])
def test_runs_from_before_a_setting_existed_have_it_off(tmp_path, name, off, on):
    fastnet.run_sweep(**FOLDER | {"depth": 1}, out=tmp_path / "a")
    without_column(tmp_path / "a", name)
    fastnet.run_sweep(**FOLDER | {"depth": 2}, out=tmp_path / "b")
    assert fastnet.load([tmp_path / "a", tmp_path / "b"]).axes == ["depth"]
    fastnet.run_sweep(**FOLDER | {"depth": 1, name: on}, out=tmp_path / "a")
    assert pd.read_parquet(tmp_path / "a/runs")[name].tolist() == [off, off, on, on]
    assert fastnet.load(tmp_path / "a").compare(name).n_pairs.tolist() == [2]


def test_a_setting_from_a_later_release_is_refused(tmp_path):
    fastnet.run_sweep(**FOLDER, out=tmp_path)
    [part] = (tmp_path / "runs").glob("part-*")
    pq.write_table(pq.read_table(part).append_column("zest", pa.array([1] * 4)), part)
    with pytest.raises(InputError, match="'zest', from a newer release"):
        fastnet.load(tmp_path).summary()


def test_corrected_runs_alone_get_new_ids_and_are_never_averaged_with_the_old(tmp_path):
    out = shutil.copytree(VERSION_1 / "outdated", tmp_path / "out")
    old = fastnet.load(out)
    assert old.summary().n_runs.tolist() == [5, 5, 5]
    # Two of the five folds end on a batch of one row, which batch norm always dropped.
    changed = old.runs.query("parametrization == 'mup' or (norm == 'batch' and n_train == 354)")
    new = fastnet.run_sweep(**OUTDATED, out=out)
    assert set(old.runs.run_id) - set(new.runs.run_id) == set(changed.run_id)

    both = fastnet.load(out)
    assert len(both.runs) == len(both.verdicts()) == 15 + len(changed) == 23
    today, before = both.by_dataset()
    assert set(before.runs.run_id) == set(changed.run_id)
    pd.testing.assert_frame_equal(today.summary(), new.summary())
    assert both.compare("norm").n_pairs.tolist() == [5]
    for run_id in changed.run_id:
        with pytest.raises(InputError, match="cannot be repeated"):
            both.network(run_id)


def test_old_figures_are_redrawn(old):
    (old / "figures").mkdir()
    shutil.copy(VERSION_1 / "figure.png", picture := old / "figures/verdict_map.png")
    assert picture in draw_all(fastnet.load(old), old / "figures")


def test_a_network_opens_and_goes_on():
    net, rows = Network.load(VERSION_1 / "network.npz"), pd.read_csv(VERSION_1 / "rows.csv")
    np.testing.assert_allclose(net.predict_proba(rows)[:, 1], rows.saved_probability, rtol=1e-9)
    history = net.fit(rows, rows.label, steps=5)
    assert history.steps_done == 25
    np.testing.assert_allclose(net.predict_proba(rows)[:, 1], rows.later_probability, rtol=1e-7)
