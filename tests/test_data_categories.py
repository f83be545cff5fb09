"""Which cells are one category: by default, and in columns that are named as `categorical`."""

import json

import numpy as np
import pandas as pd
import pytest

import fastnet
from fastnet import InputError
from fastnet.data.dataset import load_dataset
from fastnet.data.preparation import Preparation


def table(counts, column="c"):
    cells = np.repeat(list(counts), list(counts.values()))
    noise = np.random.default_rng(0).normal(size=(2, len(cells))).round(2)
    return pd.DataFrame({"x": noise[0], "y": noise[1]}).assign(**{column: cells})


def split(data, **options):
    options = options if "val_data" in options else {"val_fraction": 0, **options}
    return load_dataset(data, target=("y",), **options).split(0, np.float64)


def stored(preparation):
    return Preparation.from_json(json.loads(json.dumps(preparation.to_json())))


@pytest.fixture
def save(tmp_path):
    def write(frame, name="table.csv"):
        frame.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("counts", "sizes"),
    [
        ({"AA": 30, "Aa": 50, "aa": 20}, [30, 50, 20]),
        ({"AA": 160, "Aa": 36, "aa": 2, "unknown": 9}, [160, 36, 2, 9]),
        ({"AA": 190, "Aa": 6}, [190, 6]),
        ({"A": 3, "a": 3, "B": 2, "b": 3}, [3, 3, 2, 3]),
        ({"A": 20, "a": 19, "a.": 1, "other": 30, "Other": 2}, [20, 20, 32]),
        ({"no": 200, "No": 8, "yes": 100, "yes.": 100}, [208, 200]),
    ],
)
def test_case_tells_values_apart_unless_a_spelling_is_rare(counts, sizes):
    frame = table(counts)
    train, _, _, preparation = split(frame)
    assert train.x[:, 1:].sum(axis=0).tolist() == sizes
    np.testing.assert_array_equal(stored(preparation).features(frame, np.float64), train.x)

    frame = table(counts, "y")
    train, _, _, preparation = split(frame)
    assert np.bincount(train.y[:, 0].astype(int)).tolist() == sizes
    np.testing.assert_array_equal(stored(preparation).targets(frame["y"], np.float64), train.y)


@pytest.mark.parametrize("column", ["c", "y"])
def test_later_rows_are_told_apart_as_the_training_rows_were(column):
    later = table({"a": 30, "A": 1, "OTHER": 9, "other": 9}, column)
    val = split(table({"A": 20, "a": 20, "Other": 20}, column), val_data=later).val
    found = val.x[:, 1:].argmax(axis=1) if column == "c" else val.y[:, 0]
    assert found.tolist() == [1] * 30 + [0] + [2] * 18


def test_a_new_case_of_a_word_whose_case_counts_is_not_guessed_at():
    preparation = stored(split(table({"AA": 20, "aa": 20})).preparation)
    with pytest.warns(UserWarning, match="did not see 'Aa'"):
        assert not preparation.features(table({"Aa": 1}), np.float64)[:, 1:].any()
    with pytest.raises(InputError, match="'Aa' is not among"):
        split(table({"AA": 20, "aa": 20}, "y")).preparation.targets(["Aa"], np.float64)


TYPED = {
    "codes": {"007": 5, "7": 6, "7.0": 7, "70": 8},
    "rare cases": {"A": 40, "a": 1, "b": 9},
    "words for gaps": {"EU": 10, "NA": 11, "null": 12},
    "numbers and a word": {"1": 30, "2": 30, "X": 1},
    "dates": {"2024-01-01": 10, "2024-02-01": 11},
    "identifiers": {f"id{i:02}": 1 for i in range(30)},
    "a large file": {"01": 600, "1": 601},
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", TYPED)
def test_a_categorical_column_is_taken_as_typed(kind, save):
    frame = table(TYPED[kind])
    for data in (frame, save(frame)):
        train, val, _, preparation = split(data, categorical=("C",), val_data=data)
        expected = frame[["c"]].to_numpy() == preparation.to_json()["encoding"]["levels"][0]
        assert expected.shape[1] == len(TYPED[kind])
        for x in (train.x, val.x, stored(preparation).features(data, np.float64)):
            np.testing.assert_array_equal(x[:, 1:], expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("values", [(10, 20, 35), (1.0, 2.5, 3.0), (False, True), ("EU", "NA")])
def test_a_categorical_column_is_the_same_in_a_file_and_in_a_frame(values, save):
    frame = table(dict.fromkeys(values, 10))
    path = save(frame)
    for data in (frame, path):
        train, _, _, preparation = split(data, categorical=("c",))
        np.testing.assert_array_equal(train.x[:, 1:], pd.get_dummies(frame["c"]))
        for rows in (frame, path, pd.read_csv(path)):
            np.testing.assert_array_equal(stored(preparation).features(rows, np.float64), train.x)


def test_columns_of_arrays_and_of_built_in_data_are_categorical_by_position():
    frame = table({10: 10, 20: 10, 35: 10})
    x = frame[["c", "x"]].to_numpy()
    dataset = load_dataset((x, frame["y"]), categorical=(0,), val_data=(x, frame["y"]))
    train, val, _, preparation = dataset.split(0, np.float64)
    for inputs in (train.x, val.x, preparation.features(x, np.float64)):
        np.testing.assert_array_equal(inputs[:, 1:], pd.get_dummies(frame["c"]))
    assert load_dataset("diabetes", categorical=(1,)).shape(0).n_features == 11
    with pytest.raises(InputError, match="columns of digits are pixels"):
        load_dataset("digits", categorical=(1,))


@pytest.mark.parametrize(
    "classes", [[5, 20, 100, 350, 900], ["01", "1", "1.0"], ["A", "a", "NA"], ["0.5", "1.5"]]
)
def test_a_categorical_target_is_classes(classes, save):
    frame = table(dict(zip(classes, [50, 2, 9, 9, 9])), "y")
    for data in (frame, save(frame)):
        train, val, _, preparation = split(data, categorical=("y",), val_data=data)
        assert preparation.classes == classes
        for rows in (train, val):
            assert [classes[int(i)] for i in rows.y[:, 0]] == frame["y"].tolist()
        with pytest.raises(InputError, match="--categorical, which makes it classes"):
            split(data, categorical=("y",), task="regression")


def test_the_fingerprint_follows_what_categorical_changes():
    frame = table({"Ayr": 20, "Bath": 20}).assign(floor=[1, 2, 5, 9] * 10)
    plain, town, floor = (
        load_dataset(frame, target=("y",), categorical=names) for names in ((), ("c",), ("FLOOR",))
    )
    assert plain.fingerprint == town.fingerprint != floor.fingerprint
    assert (plain.settings["categorical"], floor.settings["categorical"]) == (None, ("floor",))


def test_a_network_learns_from_case_and_keeps_it(save, tmp_path):
    frame = table({"AA": 30, "Aa": 30, "aa": 30}).assign(zone=["01", "1", "2"] * 30)
    frame["y"] = (frame["c"] == "aa") | (frame["zone"] == "01")
    path = save(frame)
    results = fastnet.run_sweep(data=path, target="y", categorical="zone", seeds=1, folds=2)
    assert results.runs["val_accuracy"].tolist() == [1, 1]
    results.network(results.runs["run_id"][0]).save(tmp_path / "net.npz")
    assert fastnet.Network.load(tmp_path / "net.npz").predict(path).tolist() == frame["y"].tolist()
