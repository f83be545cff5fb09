"""Probes in a sweep: however it is cut, repeated or copied, each row is there once."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from stored_runs import assert_same_runs, dask_client, interrupt_after

import fastnet
from fastnet import InputError
from fastnet.settings.searching import probe_list
from fastnet.store import parts, states, write
from fastnet.sweep.cli import main
from fastnet.training import cost

KEYS = ["run_id", "step", "probe", "layer"]
SMALL = {"data": "moons", "train_rows": 60, "width": 6, "seeds": 1, "quiet": True}
# Between them: runs that complete, stop by patience and diverge.
GRID = SMALL | {
    "optimizer": "momentum",
    "lr": [0.003, 0.3, 1e30],
    "dropout": 0.2,
    "patience": [None, 2],
    "eval_every": 3,
    "steps": 70,
}


def weight_norms(network, x, y):
    return [np.linalg.norm(weights) for weights in network.weights]


PROBED = GRID | {"probes": ["train_score", "sharpness", weight_norms], "probe_every": 20}


def stored(folder):
    """As plain pandas sees it."""
    return pd.read_parquet(folder / "probes").sort_values(KEYS, ignore_index=True)


def assert_has(folder, wanted):
    """For pandas and for fastnet."""
    wanted = wanted.reset_index(drop=True)
    pd.testing.assert_frame_equal(stored(folder), wanted, check_exact=True)
    assert_reads(fastnet.load(folder), wanted)


def assert_reads(results, wanted):
    rows = results.probes[list(wanted)].sort_values(KEYS, ignore_index=True)
    pd.testing.assert_frame_equal(rows, wanted, check_exact=True)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    runs = fastnet.run_sweep(**PROBED, out=folder).runs
    assert set(runs.status) == {"completed", "stopped", "diverged"}
    return folder


def test_each_run_has_rows_at_the_steps_that_it_reached(unbroken):
    results, rows = fastnet.load(unbroken), stored(unbroken)
    for run in results.runs.itertuples():
        steps = [step for step in (0, 20, 40, 60, 70) if step <= run.steps_done]
        assert rows.step[rows.run_id == run.run_id].tolist() == np.repeat(steps, 2 + 3).tolist()
    assert (rows.layer.isna() == (rows.probe != "weight_norms")).all()
    both = rows.merge(results.layers.astype({"layer": float}))
    assert len(both) > 20 and both.value.to_numpy() == pytest.approx(both.weight_norm, rel=1e-5)
    assert_reads(fastnet.run_sweep(**PROBED), rows)
    assert set(results.where("lr == 0.3").probes.run_id) == set(
        results.runs.query("lr == 0.3").run_id
    )
    assert len(results.read("probes", ["value"], step=0)) == 6 * 5


def test_no_probe_changes_a_run_or_its_id(tmp_path):
    def vandal(network, x, y):
        network.fit(x, y, steps=2)
        network.weights[0][...], x[...], y[...] = 0, 0, 0
        return 0

    settings = SMALL | {"norm": "batch", "dropout": 0.2, "steps": 12}
    probes = [vandal, "train_score", "sharpness", "rank", "noise_scale"]
    plain = fastnet.run_sweep(**settings, out=tmp_path / "plain")
    fastnet.run_sweep(**settings, probes=probes, probe_every=5, out=tmp_path / "probed")
    assert_same_runs(tmp_path / "probed", tmp_path / "plain")
    assert plain.probes.empty and not (tmp_path / "plain" / "probes").exists()


def test_a_run_that_blows_up_has_null_values_and_stops_no_sweep():
    def accuracy(network, x, y):
        return np.mean(network.predict(x) == y)  # which refuses outputs that are not finite

    probes = [accuracy, "train_score", "sharpness", "rank", "noise_scale"]
    results = fastnet.run_sweep(**SMALL, optimizer="sgd", lr=1e30, probes=probes, probe_every=1)
    last = results.probes.query(f"step == {results.runs.steps_done[0]}")
    assert len(last) == 5 and last.value.isna().all()


@pytest.mark.parametrize("on_dask", [False, True])
def test_runs_that_are_stored_after_every_few_steps(tmp_path, unbroken, monkeypatch, on_dask):
    monkeypatch.setattr(states, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(parts, "PART_BYTES", 2000)
    monkeypatch.setattr(cost, "steps_in_a_slice", lambda *_: 33)
    if on_dask:
        with dask_client() as client:
            fastnet.run_sweep(**PROBED, out=tmp_path, scheduler=client)
    else:
        fastnet.run_sweep(**PROBED, out=tmp_path, keep_weights=[30, "last"])
    assert_has(tmp_path, stored(unbroken))


def test_an_interrupted_run_goes_on_from_its_state(tmp_path, monkeypatch, steps_taken):
    settings = SMALL | {"steps": 200, "probes": "rank", "probe_every": 30}
    for n_calls in 4, 7:
        with monkeypatch.context() as patches, pytest.raises(KeyboardInterrupt):
            interrupt_after(patches, n_calls)
            fastnet.run_sweep(**settings, out=tmp_path / "cut")
    assert len(stored(tmp_path / "cut")) > 0
    fastnet.run_sweep(**settings, out=tmp_path / "cut")
    assert sum(steps_taken) == 200
    fastnet.run_sweep(**settings, out=tmp_path / "whole")
    assert_has(tmp_path / "cut", stored(tmp_path / "whole"))


def test_finished_runs_gain_probes_and_steps_and_are_then_left_alone(
    tmp_path, unbroken, steps_taken
):
    for asked in {}, {"probes": "sharpness", "probe_every": 40}, PROBED:
        fastnet.run_sweep(**GRID | asked, out=tmp_path)
    assert_has(tmp_path, stored(unbroken))
    assert_same_runs(tmp_path, unbroken)
    steps_taken.clear()
    fastnet.run_sweep(**PROBED, out=tmp_path)
    assert not steps_taken


def test_a_longer_run_goes_on_from_kept_weights_only_if_it_misses_no_probe(tmp_path, unbroken):
    shorter = fastnet.run_sweep(**PROBED | {"steps": 45}, keep_weights="last", out=tmp_path)
    assert shorter.probes.step.max() == 45
    assert_reads(fastnet.run_sweep(**PROBED, out=tmp_path), stored(unbroken))


@pytest.mark.parametrize("is_added_later", [False, True])
def test_pruned_runs_have_the_rows_of_an_unbroken_run_so_far(
    tmp_path, unbroken, steps_taken, is_added_later
):
    if is_added_later:
        fastnet.run_sweep(**GRID, halving=2, out=tmp_path)
    runs = fastnet.run_sweep(**PROBED, halving=2, out=tmp_path).runs
    assert "pruned" in set(runs.status)
    every = stored(unbroken)
    assert_has(tmp_path, every[every.step <= every.run_id.map(runs.set_index("run_id").steps_done)])
    steps_taken.clear()
    fastnet.run_sweep(**PROBED, halving=2, out=tmp_path)
    assert not steps_taken
    fastnet.run_sweep(**PROBED, out=tmp_path)
    assert_has(tmp_path, every)


def test_an_edited_probe_replaces_its_rows(tmp_path):
    fastnet.run_sweep(**SMALL, steps=4, probes=["rank", {"f": lambda *_: 1}], out=tmp_path)
    [part] = tmp_path.glob("probes/part-*")
    part.rename(part.with_name("part-8999999999999-00000000.parquet"))  # from a clock that is fast
    fastnet.run_sweep(**SMALL, steps=4, probes={"f": lambda *_: 2}, probe_every=4, out=tmp_path)
    rows = stored(tmp_path)
    assert rows.query("probe == 'f'")[["step", "value"]].values.tolist() == [[0, 2], [4, 2]]
    assert (rows.probe == "rank").sum() == 4 * 3


def test_an_object_is_told_apart_by_what_it_holds():
    class Level:
        def __init__(self, level):
            self.level = level

        def __call__(self, network, x, y):
            return self.level

    for as_probe in (lambda one: one), (lambda one: one.__call__):
        first, same, other = (probe_list(as_probe(Level(n)))[0].code for n in (1, 1, 2))
        assert first == same != other


def test_folders_that_are_merged_count_each_row_once(tmp_path, unbroken, steps_taken):
    for name, probes in ("a", PROBED["probes"][:2]), ("b", PROBED["probes"][1:]):
        fastnet.run_sweep(**PROBED | {"probes": probes}, out=tmp_path / name)
        shutil.copytree(tmp_path / name, tmp_path / "both", dirs_exist_ok=True)
    for folders in [tmp_path / "a", tmp_path / "b"], tmp_path / "both":
        assert_reads(fastnet.load(folders), stored(unbroken))
    steps_taken.clear()
    fastnet.run_sweep(**GRID, out=tmp_path / "both")
    assert_has(tmp_path / "both", stored(unbroken))
    assert not steps_taken


def test_a_damaged_part_is_named_and_a_strangers_file_is_kept(tmp_path, unbroken):
    out = shutil.copytree(unbroken, tmp_path / "out")
    part = min(out.glob("probes/part-*"))
    part.write_bytes(part.read_bytes()[:-50])
    with pytest.raises(InputError, match=f"{part.name} is damaged. Delete it"):
        len(fastnet.load(out).probes)
    stranger = part.rename(part.with_name("mine.parquet"))
    with pytest.warns(UserWarning, match="did not write 'probes/mine.parquet'"):
        assert_reads(fastnet.run_sweep(**PROBED, out=out), stored(unbroken))
    assert stranger.exists()


def test_runs_of_the_first_format_gain_probes(tmp_path):
    old = shutil.copytree(Path(__file__).with_name("format_1") / "folder", tmp_path / "old")
    assert fastnet.load(old).probes.empty
    settings = {"data": "digits", "depth": [1, 2], "width": 4, "steps": 20, "seeds": 2}
    fastnet.run_sweep(**settings, probes="train_score", probe_every=20, out=old, quiet=True)
    assert (len(pd.read_parquet(old / "runs")), len(stored(old))) == (4, 8)


@pytest.mark.parametrize("on_dask", [False, True])
def test_a_probe_that_raises_names_itself_and_the_run(tmp_path, monkeypatch, on_dask):
    def fussy(network, x, y):
        return 1 / (network.sizes[1] - 2)

    monkeypatch.setattr(write, "COMMIT_SECONDS", np.inf)
    settings = SMALL | {"steps": 3, "probes": fussy, "out": tmp_path, "workers": 1}
    run_id = fastnet.run_sweep(**SMALL | {"width": 2}, steps=3).runs.run_id[0]
    text = f"fussy failed with ZeroDivisionError.* at step 0 of run {run_id}"
    if on_dask:
        with dask_client() as client, pytest.raises(InputError, match=text):
            fastnet.run_sweep(**settings | {"width": 2}, scheduler=client)
        return
    with pytest.raises(InputError, match=f"{text}.*\n2 of 3 runs are safe"):
        fastnet.run_sweep(**settings | {"width": [2, 40, 80]})
    assert fastnet.load(tmp_path).probes.groupby("width").size().to_dict() == {40: 4, 80: 4}


@pytest.mark.parametrize(
    ("settings", "text"),
    [
        ({"probes": "sharpnes"}, "Did you mean 'sharpness'"),
        ({"probe_every": 5}, "probe_every needs probes"),
        ({"probes": "rank", "probe_every": 0}, "at least 1"),
        ({"probes": "rank", "probe_every": [1, 2]}, "one value in a sweep"),
        ({"probes": lambda network: 0}, "three arguments"),
        ({"probes": [lambda *_: 0, lambda *_: 1]}, "Two probes are called lambda"),
        ({"probes": {"rank": weight_norms}}, "new names"),
        ({"probes": lambda *_: None}, "returned None at step 0"),
        ({"probes": lambda network, x, y: x}, r"returned shape \(60, 2\)"),
        ({"probes": lambda *_: [1] * 4}, "each of the 3 layers"),
    ],
)
def test_bad_probes(settings, text):
    with pytest.raises(InputError, match=text):
        fastnet.run_sweep(**SMALL, **settings)


def test_flags_and_toml_and_the_recorded_command(tmp_path):
    (tmp_path / "a.toml").write_text('probes = ["rank", "train_score"]\nprobe_every = 3\nsteps = 4')
    common = ["--data", "moons", "--seeds", "1", "--quiet", "--no-figures", "--out"]
    assert main([str(tmp_path / "a.toml"), *common, str(tmp_path / "a")]) == 0
    flags = "--probes rank train_score --probe-every 3"
    assert flags in fastnet.load(tmp_path / "a").source.sweeps()[0]["command"]
    assert main([*flags.split(), "--steps", "4", *common, str(tmp_path / "b")]) == 0
    assert_has(tmp_path / "b", stored(tmp_path / "a"))
    assert set(stored(tmp_path / "b").step) == {0, 3, 4}
