"""Users' data from end to end: through a sweep, and into a saved network."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold, StratifiedKFold

import fastnet
from fastnet.data.dataset import load_dataset

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
BIRDS = Path(__file__).parent / "tables" / "birds.csv"
needs_real_data = pytest.mark.skipif(not SHARED.is_dir(), reason="the real data sets are absent")

HEADLESS = {"header": None}
ALIGNED = {"sep": r"\s+", "na_values": "?", **HEADLESS}
EUROPEAN = {"sep": ";", "decimal": ","}
AI4I_DROP = ("UDI", "Product ID", "TWF", "HDF", "PWF", "OSF", "RNF")
# file, target, drop, pandas' options, (rows, features, outputs), a linear model's mean scores
TABLES = [
    ("winequality-red.csv", "quality", (), {"sep": ";"}, (1599, 11, 1), {"r2": 0.34}),
    ("winequality-red.csv", "quality", (), {"sep": ";"}, (1599, 11, 6), {"accuracy": 0.59}),
    ("iris.data", 4, (), HEADLESS, (150, 4, 3), {"accuracy": 0.96}),
    ("sonar.csv", 60, (), HEADLESS, (208, 60, 1), {"accuracy": 0.73}),
    ("wine.data", 0, (), HEADLESS, (178, 13, 3), {"accuracy": 0.98}),
    ("auto-mpg.data", 0, (), ALIGNED, (398, 7, 1), {"r2": 0.81}),
    ("traffic_sao_paulo.csv", "Slowness in traffic (%)", (), EUROPEAN, (135, 17, 1), {"r2": 0.54}),
    (
        "ai4i2020.csv",
        "Machine failure",
        AI4I_DROP,
        {},
        (10000, 8, 1),
        {"accuracy": 0.97, "auc": 0.9},
    ),
    ("penguins.csv", "species", (), {}, (344, 11, 3), {"accuracy": 0.99}),
    ("ENB2012_data.xlsx", "Y1", ("Y2",), {}, (768, 8, 1), {"r2": 0.91}),
    ("ENB2012_data.xlsx", "Y2", ("Y1",), {}, (768, 8, 1), {"r2": 0.88}),
]


@needs_real_data
@pytest.mark.parametrize(("file", "target", "drop", "options", "counts", "scores"), TABLES)
def test_real_tables_read_as_pandas_does_and_score_as_scikit_learn_does(
    file, target, drop, options, counts, scores
):
    path = SHARED / "tables" / file
    task = "multiclass" if counts == (1599, 11, 6) else None  # grades can be read either way
    columns = {"target": (target,), "drop": drop, "task": task}
    dataset = load_dataset(path, val_fraction=0, **columns)
    assert (dataset.shape(0).n_train, dataset.shape(0).n_features, dataset.n_outputs) == counts
    assert dataset.warnings == []
    frame = pd.read_excel(path) if path.suffix == ".xlsx" else pd.read_csv(path, **options)
    assert dataset.fingerprint == load_dataset(frame, val_fraction=0, **columns).fingerprint

    folds = (KFold if "r2" in scores else StratifiedKFold)(5, shuffle=True, random_state=0)
    linear = {"depth": 0, "seeds": 1, "lr": 0.03, "schedule": "cosine", "steps": 2000}
    runs = pd.concat(
        fastnet.run_sweep(
            data=frame.iloc[train], val_data=frame.iloc[val], **columns, **linear
        ).runs
        for train, val in folds.split(frame, frame[target])
    )
    for measure, score in scores.items():
        assert runs[f"val_{measure}"].mean() >= score - 0.03


@needs_real_data
def test_ai4i_is_warned_of_its_leaks():
    dataset = load_dataset(SHARED / "tables" / "ai4i2020.csv", target=("Machine failure",))
    assert dataset.warnings[0].startswith("'TWF', 'HDF', 'PWF', 'OSF' may give the target away")
    assert "Left out: 'UDI' (row numbers), 'Product ID' (identifiers" in dataset.describe()


@needs_real_data
@pytest.mark.parametrize(
    ("file", "target"), [("adult.data.gz", 14), ("housing.csv.gz", "median_house_value")]
)
def test_skewed_real_tables_get_no_warning(file, target):
    assert load_dataset(SHARED / "tables" / file, target=(target,)).warnings == []


@needs_real_data
def test_mnist():
    train, _, test, _ = load_dataset(SHARED / "mnist", val_fraction=0).split(0, np.float32)
    assert (train.x.shape, test.x.shape) == ((60_000, 784), (10_000, 784))
    assert (train.y[:5, 0].tolist(), test.y[:5, 0].tolist()) == ([5, 0, 4, 1, 9], [7, 2, 1, 0, 4])
    assert round(float(train.x.mean()), 4) == 0.1307


def orders(n=100):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"size": rng.normal(50, 9, n), "shop": rng.choice(["ayr", "bath"], n)})
    frame["price"] = 3 * frame["size"] + 40 * (frame["shop"] == "ayr")
    frame.loc[::7, "size"] = np.nan
    return frame


@pytest.mark.parametrize("held_out", ["val_data", "val_fraction"])
def test_changing_only_validation_rows_changes_no_training_number(held_out):
    def sweep(frame):
        data = {"data": frame, "val_fraction": 0.2}
        if held_out == "val_data":
            data = {"data": frame.drop(rows), "val_data": frame.loc[rows]}
        return fastnet.run_sweep(**data, target="price", width=8, seeds=1, steps=50)

    numbered = (np.arange(100), orders()["price"])
    rows = load_dataset(numbered, val_fraction=0.2, standardize=False).split(0, "float64").val.x
    rows = rows[:, 0].astype(int)
    changed = orders()
    changed.loc[rows, ["size", "price"]] *= 1000
    changed.loc[rows[:5], ["size", "shop"]] = np.nan, "Atlantis"
    before, after = sweep(orders()), sweep(changed)
    assert before.runs["val_loss"][0] != after.runs["val_loss"][0]
    assert before.runs["train_loss"][0] == after.runs["train_loss"][0]
    assert before.curves["loss"].tolist() == after.curves["loss"].tolist()
    pd.testing.assert_frame_equal(
        *(results.layers.drop(columns="run_id") for results in (before, after)), check_exact=True
    )


def saved_and_loaded(results, path, **data):
    results.network(results.runs["run_id"][0], **data).save(path)
    return fastnet.Network.load(path)


def test_a_saved_network_predicts_labels_from_raw_rows(tmp_path):
    results = fastnet.run_sweep(data=BIRDS, target="species", val_fraction=0, seeds=1)
    network = saved_and_loaded(results, tmp_path / "net.npz")
    new = pd.DataFrame({"ISLAND": ["Atlantis", None], "mass": [5500, 3300], "length": [49, "?"]})
    with pytest.warns(UserWarning, match="did not see 'Atlantis'") as caught:
        assert network.predict(new).tolist() == ["Gentoo", "Adélie"]
        network.prepare(new)
    assert [warning.filename for warning in caught] == [__file__] * 2
    assert network.predict(BIRDS).tolist() == pd.read_csv(BIRDS)["species"].tolist()


def test_a_saved_network_predicts_in_the_users_units(tmp_path):
    frame = orders().dropna()
    results = fastnet.run_sweep(
        data=frame, target="price", depth=0, lr=0.03, seeds=1, dtype="float64"
    )
    network = saved_and_loaded(results, tmp_path / "net.npz", data=frame)
    new = pd.DataFrame({"shop": ["ayr", "bath"], "size": [50, 60]})
    np.testing.assert_allclose(network.predict(new), [190, 180], rtol=1e-3)
