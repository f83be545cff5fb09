"""train_rows, label_noise and bins."""

import tracemalloc
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import fastnet
from fastnet import InputError, load_dataset
from fastnet.data.treatment import Treatment


def sweep(**settings):
    return fastnet.run_sweep(**{"seeds": 1, "steps": 20, "width": 8, "quiet": True} | settings)


def numbered_rows(n=1200, shares=(0.6, 0.3, 0.1)):
    """The only feature is the row's number."""
    y = np.repeat(range(len(shares)), [round(n * share) for share in shares])
    return np.arange(n, dtype=float)[:, None], np.random.default_rng(0).permutation(y)


def split_of(data, seed=0, **treatment):
    dataset = load_dataset(data, standardize=False, split_seed=seed)
    return dataset.treated(0, "float64", Treatment(**treatment))


def test_fewer_rows_lie_inside_more_and_keep_the_shares_of_the_classes():
    data = numbered_rows()
    whole, before = split_of(data), set()
    for n in 10, 50, 333, 960:
        train, val, *_ = split_of(data, train_rows=n)
        assert len(train.x) == n and before < set(train.x[:, 0]) <= set(whole.train.x[:, 0])
        counts = np.bincount(train.y[:, 0].astype(int))
        assert np.abs(counts - n * np.array([0.6, 0.3, 0.1])).max() <= 1
        np.testing.assert_array_equal(val.x, whole.val.x)
        before = set(train.x[:, 0])


def test_the_preparation_is_fitted_on_the_rows_that_train():
    train = load_dataset("wine").treated(0, "float64", Treatment(train_rows=20)).train
    np.testing.assert_allclose(train.x.mean(axis=0), 0, atol=1e-12)
    np.testing.assert_allclose(train.x.std(axis=0), 1)


def test_wrong_labels_are_nested_uniform_and_only_in_training():
    data = numbered_rows(6000)
    clean, low, high = (split_of(data, label_noise=share) for share in (0, 0.1, 0.5))
    hit_low, hit_high = (split.train.y != clean.train.y for split in (low, high))
    assert (hit_low.sum(), hit_high.sum()) == (480, 2400)
    np.testing.assert_array_equal(high.train.y[hit_low], low.train.y[hit_low])
    np.testing.assert_array_equal(high.val.y, clean.val.y)
    assert ((high.train.y - clean.train.y)[hit_high] % 3 == 1).mean() == pytest.approx(
        0.5, abs=0.04
    )


def test_bins_follow_their_definition():
    rng = np.random.default_rng(0)
    x = np.c_[rng.lognormal(size=1500), rng.integers(0, 3, 1500), np.ones(1500)]
    data = x, rng.normal(size=1500)
    plain, binned = split_of(data), split_of(data, bins=5)
    wanted = [plain.val.x]
    for train, val in zip(plain.train.x.T, plain.val.x.T):
        edges = np.unique(np.quantile(train, [0, 0.2, 0.4, 0.6, 0.8, 1]))
        wanted += [np.clip((val - a) / (b - a), 0, 1) for a, b in pairwise(edges)]
    assert binned.val.x.shape[1] == 3 + 5 + 2
    np.testing.assert_allclose(binned.val.x, np.column_stack(wanted), atol=1e-12)


def test_they_are_axes_and_off_keeps_the_ids():
    results = sweep(train_rows=[50, None], label_noise=[0, 0.3], bins=[0, 2])
    runs = results.runs
    assert sorted(results.axes) == ["bins", "label_noise", "train_rows"]
    assert len(results.summary()) == 8 and set(runs.n_train) == {50, 1438}
    off = runs[runs.train_rows.isna() & (runs.label_noise == 0) & (runs.bins == 0)]
    plain = sweep().runs
    assert (off.run_id.item(), off.val_loss.item()) == (plain.run_id.item(), plain.val_loss.item())
    assert len(results.compare("label_noise")) == 4
    assert len(results.compare("train_rows")) == 4


@pytest.mark.parametrize("keep_weights", [None, "last"])
def test_a_treated_run_comes_back_and_is_saved(tmp_path, keep_weights):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"a": rng.normal(size=300), "kind": rng.choice(list("pqr"), 300)})
    table["y"] = (table.a.abs() > 0.7).map({True: "far", False: "near"})
    table.to_csv(tmp_path / "t.csv", index=False)
    files = {"data": tmp_path / "t.csv", "val_data": tmp_path / "t.csv", "out": tmp_path / "out"}
    treated = {"train_rows": 60, "label_noise": 0.2, "bins": 4, "split_seed": 5}
    with pytest.warns(UserWarning):  # the validation rows are the training rows
        sweep(**files, **treated, target="y", keep_weights=keep_weights)
    results = fastnet.load(tmp_path / "out")
    results.network(results.runs.run_id[0]).save(tmp_path / "net.npz")
    chances = fastnet.Network.load(tmp_path / "net.npz").predict_proba(table)
    loss = -np.log(chances[np.arange(300), (table.y == "near") * 1]).mean()
    assert loss == pytest.approx(results.runs.val_loss[0], rel=1e-5)


def test_split_seed_moves_them_even_where_the_split_takes_no_seed():
    first, second = (sweep(val_fraction=0, train_rows=40, split_seed=s).runs for s in (0, 1))
    assert first.run_id[0] != second.run_id[0] and first.train_loss[0] != second.train_loss[0]


def test_few_copies_of_the_data_are_in_memory_at_once():
    rng = np.random.default_rng(0)
    data = rng.normal(size=(20_000, 500)).astype(np.float32), rng.integers(0, 2, 20_000)
    sweep(data=(data[0][:2000], data[1][:2000]), steps=1)
    tracemalloc.start()
    sweep(data=data, label_noise=np.linspace(0, 0.45, 10).tolist(), steps=1, workers=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * data[0].nbytes


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"train_rows": 2000}, "more than the 1,438 rows"),
        ({"data": "diabetes", "label_noise": 0.1}, "task is regression"),
        ({"train_rows": 1, "norm": "batch"}, "at least 2 training rows"),
    ],
)
def test_what_makes_no_sense_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        sweep(**settings)


def test_a_network_says_where_they_belong():
    with pytest.raises(InputError, match="Pass it to run_sweep"):
        fastnet.Network([1, 1]).fit([[0], [1]], [0, 1], bins=4)


def test_a_class_that_training_lacks_does_not_make_memorising_look_healthy():
    results = sweep(train_rows=20, label_noise=0.6, steps=1000, width=64)
    assert results.runs.constant_val_loss[0] == pytest.approx(np.log(10), rel=0.15)
    assert results.verdicts().verdict[0] == "overfit"
