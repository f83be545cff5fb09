"""Tasks, splits, scaling and what is said about them."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fastnet import InputError
from fastnet.data.dataset import load_dataset
from fastnet.data.preparation import Preparation


def people(n=60, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "Age": rng.normal(40, 9, n),
            "town": rng.choice(["ayr", "bath", "cork"], n),
            "pay": np.where(rng.random(n) < 0.2, np.nan, rng.normal(3e4, 5e3, n)),
            "left": rng.choice(["no", "yes"], n),
        }
    )
    return frame


def load(frame, target="left", **options):
    return load_dataset(frame, target=(target,), **options)


def test_preparation_matches_scikit_learn_fitted_on_the_training_rows():
    train, val = people(), people(seed=1)
    val.loc[0, "town"], val.loc[1, "Age"] = "Atlantis", np.nan
    oracle = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["Age", "pay"]),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["town"]),
    ).fit(train)
    split = load(train, val_data=val[val.columns[::-1]]).split(0, np.float64)
    np.testing.assert_allclose(split.train.x, oracle.transform(train), atol=1e-12)
    np.testing.assert_allclose(split.val.x, oracle.transform(val), atol=1e-12)

    stored = Preparation.from_json(json.loads(json.dumps(split.preparation.to_json())))
    raw = val.drop(columns="left")
    for rows in (val.rename(columns=str.upper), raw.assign(more=1), raw.to_numpy().tolist()):
        with pytest.warns(UserWarning, match="did not see 'Atlantis' in column 'town'"):
            np.testing.assert_array_equal(stored.features(rows, np.float64), split.val.x)
    np.testing.assert_array_equal(stored.features(raw[1:2], np.float64), split.val.x[1:2])
    np.testing.assert_array_equal(stored.targets(val["left"], np.float64), split.val.y)
    assert stored.predictions(np.array([[-1.0], [2.0]])).tolist() == ["no", "yes"]
    with pytest.raises(InputError, match="lacks 'pay', which training used"):
        stored.features(raw.drop(columns="pay"), np.float64)
    with pytest.raises(InputError, match="2 columns and no names"):
        stored.features(np.zeros((3, 2)), np.float64)
    with pytest.raises(InputError, match="'maybe' is not among"):
        stored.targets(["maybe"], np.float64)


def test_positions_match_with_or_without_the_target_column():
    frame = people()[["left", "Age", "pay"]].set_axis(range(3), axis=1)
    split = load(frame, 0, val_fraction=0).split(0, np.float64)
    for rows in (
        frame,
        frame[[1, 2]],
        frame[[1, 2]].to_numpy(),
        frame[[1, 2]].set_axis([0, 1], axis=1),
    ):
        np.testing.assert_array_equal(split.preparation.features(rows, np.float64), split.train.x)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    counts=st.lists(st.integers(8, 40), min_size=2, max_size=5),
    options=st.sampled_from(
        [{}, {"folds": 3}, {"val_fraction": 0.3}, {"folds": 2, "test_fraction": 0.25}]
    ),
    seed=st.integers(0, 99),
)
def test_splits_are_disjoint_complete_and_stratified(counts, options, seed):
    y = np.repeat(np.arange(len(counts)), counts)
    x = np.arange(len(y))[:, None]
    dataset = load_dataset((x, y), standardize=False, split_seed=seed, **options)
    validated = []
    for fold in range(dataset.n_folds):
        split = dataset.split(fold, np.float64)
        parts = [part for part in split[:3] if part]
        rows = np.concatenate([part.x[:, 0] for part in parts]).astype(int)
        assert sorted(rows) == list(range(len(y)))
        assert np.concatenate([part.y[:, 0] for part in parts]).tolist() == y[rows].tolist()
        assert dataset.shape(fold) == (*(len(p.x) if p else 0 for p in split[:3]), 1)
        for part in parts[1:]:
            fair = np.array(counts) * len(part.y) / len(y)
            assert abs(np.bincount(part.y[:, 0].astype(int)) - fair).max() < 1.5
        validated += split.val.x[:, 0].tolist()
    assert len(set(validated)) == len(validated)
    assert dataset.n_folds == 1 or len(validated) + dataset.shape(0).n_test == len(y)


def test_small_data_get_folds_and_the_seed_moves_them():
    small, large = load(people(999)), load(people(1000))
    assert (small.n_folds, large.n_folds, large.shape(0).n_val) == (5, 1, 200)
    moved = load(people(999), split_seed=1)
    assert moved.fingerprint == small.fingerprint
    assert not np.array_equal(moved.split(0, np.float32).val.x, small.split(0, np.float32).val.x)


@pytest.mark.parametrize(
    "options",
    [{}, {"val_fraction": 0, "split_seed": 7}, {"drop": ("AGE",), "test_fraction": 0.2}],
)
def test_resolved_settings_give_the_same_dataset(options):
    first = load(people(), " LEFT", **options)
    again = pickle.loads(pickle.dumps(load_dataset(people(), **first.settings)))
    assert (again.settings, again.fingerprint) == (first.settings, first.fingerprint)
    np.testing.assert_array_equal(
        again.split(0, "float32").train.x, first.split(0, "float32").train.x
    )


def test_the_fingerprint_follows_every_value_and_role():
    frame, changed = people(), people()
    changed.loc[59, "Age"] += 1e-9
    datasets = [
        load(frame),
        load(changed),
        load(frame.replace("ayr", "york")),
        load(frame, drop=("pay",)),
        load(frame, "town"),
        load(frame, val_data=frame),
        load(frame, val_data=changed),
        load(frame, test_data=frame),
    ]
    assert len({dataset.fingerprint for dataset in datasets}) == len(datasets)


@pytest.mark.parametrize("labels", [(0, 1), (1, 2), (-1, 1), (False, True), ("1", "2")])
def test_any_two_labels_give_the_same_arrays(labels):
    words = people()
    frame = words.assign(left=words["left"].map(dict(zip(("no", "yes"), labels))))
    split, expected = load(frame).split(2, np.float32), load(words).split(2, np.float32)
    np.testing.assert_array_equal(np.hstack(split.train), np.hstack(expected.train))
    assert repr(split.preparation.classes) == repr(list(labels))


@pytest.mark.parametrize(
    ("y", "task", "n_outputs"),
    [
        ([1, 2, 3], "multiclass", 3),
        (["a", "b", "c"], "multiclass", 3),
        (np.eye(3), "multiclass", 3),
        ([3, 4, 5, 6, 7, 8], "regression", 1),
        ([0.5, 1.5], "regression", 1),
        ([[0, 1], [1, 1], [0, 0]], "multilabel", 2),
        ([["no", "yes"], ["yes", "yes"]], "multilabel", 2),
        ([[0.5, 100], [1, 300]], "regression", 2),
    ],
)
def test_the_task_is_inferred(y, task, n_outputs):
    y = np.concatenate([y] * 10)
    dataset = load_dataset((np.arange(len(y)), y))
    assert (dataset.task, dataset.n_outputs) == (task, n_outputs)


def test_several_regression_targets_come_back_in_their_units():
    frame = people().dropna()
    dataset = load_dataset(frame, target=("pay", "age"), val_fraction=0)
    train, _, _, preparation = dataset.split(0, np.float64)
    np.testing.assert_allclose(
        [train.y.mean(axis=0), train.y.std(axis=0)], [[0, 0], [1, 1]], atol=1e-12
    )
    np.testing.assert_allclose(preparation.predictions(train.y), frame[["pay", "Age"]], rtol=1e-12)


@pytest.mark.parametrize("row", [0, 700, 1036])
def test_one_other_cell_anywhere_keeps_a_column_from_being_constant(row):
    x = np.zeros((1037, 3))
    x[row] = -1, 0, 1
    train = load_dataset((x, np.arange(1037) / 7), val_fraction=0).split(0, np.float64).train
    np.testing.assert_allclose(train.x.std(axis=0), [1, 0, 1])


def test_constant_tiny_and_huge_columns():
    z = np.random.default_rng(0).normal(size=30)
    x = np.column_stack([np.full(30, 0.1), z * 1e-200, z * 1e200])
    split = load_dataset((x, z), val_data=(x + np.array([5, 0, 0]), z)).split(0, np.float32)
    assert not split.train.x[:, 0].any() and not split.val.x[:, 0].any()
    for column in split.train.x.T[1:]:
        np.testing.assert_allclose(column, (z - z.mean()) / z.std(), rtol=1e-6)
    with pytest.raises(InputError, match="too large for float32"):
        load_dataset((x, z), standardize=False).split(0, np.float32)


@pytest.mark.parametrize("n", [1, 6, 20])
def test_plain_numbers_can_pass_untouched(n):
    x, y = np.column_stack([np.arange(n), np.full(n, 7), np.arange(n) / 3]), np.arange(n) % 2
    train, val, test, _ = load_dataset((x, y), val_fraction=0, standardize=False).split(
        0, "float64"
    )
    assert (train.x.tolist(), train.y[:, 0].tolist(), val, test) == (
        x.tolist(),
        y.tolist(),
        None,
        None,
    )
    assert train.x.flags.c_contiguous and train.y.dtype == np.float64


def test_what_is_left_out_is_said():
    frame = people().assign(
        n=range(1, 61),
        customer_id=np.arange(60) * 7919 % 1000,
        name=[f"Person {i}" for i in range(60)],
        hired=pd.date_range("2020-01-01", periods=3).repeat(20),
        nothing=np.nan,
        never=pd.NaT,
        flat=3,
        start_date=45_000 + np.arange(60) % 7,
        doors=["2", "4", "5more"] * 20,
    )
    frame.loc[:2, "left"] = None
    dataset = load(frame)
    for phrase in (
        "57 rows, 9 features",
        "binary on 'left', 2 classes: 'no' (",
        "5 folds",
        "One-hot encoded: 'town' (3 values), 'doors' (3 values)",
        f"training mean: 'pay' ({frame['pay'][3:].isna().sum()})",
        "Constant, so set to 0: 'flat'",
        "'n' (row numbers), 'customer_id' (identifiers), 'name' (identifiers or free text",
        "'hired' (dates), 'nothing' (empty), 'never' (empty), 'start_date' (dates)",
        "Dropped 3 rows with no target",
    ):
        assert phrase in dataset.describe()
    assert dataset.warnings == []


def test_columns_that_give_the_target_away_are_pointed_out():
    frame = people(400).sort_values("left")  # the order of rows is no leak
    assert load(frame.assign(tied=np.arange(400) * 37 % 101 % 60)).warnings == []
    gone = frame["left"] == "yes"
    leaky = frame.assign(exit=gone.map({True: "done", False: "open"}), sum=gone * 99 + frame["Age"])
    assert load(leaky).warnings[0].startswith("'exit', 'sum' may give the target away")
    assert "'months'" in load(frame.assign(months=frame["Age"] * 12), "age").warnings[0]
    rare = frame.assign(left=np.arange(400) < 50, fired=np.arange(400) < 20)
    assert "'fired' may give" in load(rare).describe()


@pytest.mark.parametrize(("n_values", "n_classes"), [(52, 2), (70, 2), (55, 3)])
def test_a_number_that_repeats_is_a_leak_only_if_it_settles_the_class(n_values, n_classes):
    rng = np.random.default_rng(0)
    age = rng.integers(n_values, size=20_000)
    assert load_dataset((age, rng.integers(n_classes, size=len(age)))).warnings == []
    leaky = load_dataset((age, age * n_classes // n_values))
    assert leaky.warnings[0].startswith("'0' may give the target away")


def test_a_lone_row_of_a_class_makes_no_column_a_leak():
    x = np.random.default_rng(0).normal(size=(200, 3))
    assert load_dataset((x, np.arange(200) == 7), val_fraction=0).warnings == []


X, Y = np.arange(40.0).reshape(20, 2), np.arange(20) % 2


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        ((X[:6], Y[:6]), {}, "Too few rows to validate on: 6 would"),
        ((X, Y), {"folds": 20}, "20 would give a validation set of 1,"),
        ((X, Y), {"val_fraction": 0.01}, "20 would give a validation set of 0,"),
        ((X, [*"ab" * 9, "a", "c"]), {}, "Only one row has the label 'c'"),
        ((X, Y), {"folds": 2, "val_fraction": 0.5}, "--val-fraction and --folds each choose"),
        ((X, Y), {"test_fraction": 0.5, "val_fraction": 0.5}, "no rows to train on"),
        ((X, Y), {"val_data": (X, Y + 1)}, "label 2 is not among"),
        ((X, Y), {"val_data": (X[:, :1], Y)}, "Give the same columns"),
        ((X, Y), {"target": ("y",)}, "--target does not apply"),
        ((X, Y), {"drop": (2,)}, "Cannot drop '2'.* from 0 to 1"),
        ((X, Y), {"task": "multilabel"}, "does not suit 1 target column"),
        ((X, X[:, 0]), {"task": "binary"}, "20 distinct values"),
        ((X, Y * 0), {}, "Every row has the same target"),
        ((X, Y[1:]), {}, "20 rows and y has 19"),
        ((np.where(X == 5, np.inf, X), Y), {}, r"x\[2, 1\] is inf"),
        (([[1, 2], [3]], [0, 1]), {}, "differ in length"),
        ((X + 1j, Y), {}, "x holds complex numbers"),
        (X, {}, "not ndarray"),
        ("digts", {}, "Did you mean 'digits'"),
        ("no/such.csv", {}, "no file or folder"),
        (people(), {"target": ("left",), "drop": ("left",)}, "both --target and --drop"),
        (
            people(),
            {"target": ("town",), "task": "regression"},
            "column 'town': .* is not a number",
        ),
        (people()[["left"]], {"target": ("left",)}, "no column left to learn from"),
        (people(), {"target": ("age",), "task": "multiclass"}, "too many to be classes"),
    ],
)
def test_bad_data_are_refused(data, options, cause):
    with pytest.raises(InputError, match=cause):
        load_dataset(data, **options)


@pytest.mark.parametrize(
    ("n_outputs", "y", "task", "classes", "encoded"),
    [
        (1, [1, 1], "binary", [0, 1], [[1], [1]]),
        (1, [2, 1, 2], "binary", [1, 2], [[1], [0], [1]]),
        (1, ["a", "A"], "binary", ["A", "a"], [[1], [0]]),
        (1, [0, 1, 2], "regression", None, [[0], [1], [2]]),
        (4, [3.0, 0.0], "multiclass", [0, 1, 2, 3], [[3], [0]]),
        (3, [3, 1, 2], "multiclass", [1, 2, 3], [[2], [0], [1]]),
        (3, [[0, 0, 1], [1, 0, 0]], "multiclass", [0, 1, 2], [[2], [0]]),
        (2, [[1, 1], [0, 1]], "multilabel", [0, 1], [[1, 1], [0, 1]]),
        (2, [[0.5, 1]], "regression", None, [[0.5, 1]]),
    ],
)
def test_a_bare_networks_labels(n_outputs, y, task, classes, encoded):
    bare = Preparation.from_json(Preparation.bare(2, n_outputs, None, y).to_json())
    assert (bare.task, bare.classes, bare.targets(y, np.float32).tolist()) == (
        task,
        classes,
        encoded,
    )


def test_a_bare_network_takes_clean_numbers_as_they_are():
    bare = Preparation.bare(2, 1, "binary")
    assert bare.features(X, np.float64) is X
    for x, cause in [
        ([[1, np.nan]], "is nan"),
        ([1, 2], r"pass \[x\]"),
        ([["a", 1]], "holds text"),
    ]:
        with pytest.raises(InputError, match=cause):
            bare.features(x, np.float32)
    with pytest.raises(InputError, match="4 labels"):
        Preparation.bare(2, 3, "multiclass", [1, 2, 3, 4])
    unsure = bare.probabilities(np.array([[0.0], [50.0], [-1000.0]]))
    np.testing.assert_allclose(unsure, [[0.5, 0.5], [np.exp(-50), 1], [1, 0]], rtol=1e-12)
