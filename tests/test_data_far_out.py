"""Far-out cells are set aside, and honest columns are left alone, however skewed."""

import json

import numpy as np
import pandas as pd
import pytest

from fastnet.data.dataset import load_dataset
from fastnet.data.preparation import Preparation


def frame_with(column, seed=0):
    """The targets depend on `a` alone."""
    a, noise = np.random.default_rng(seed).normal(size=(2, len(column)))
    return pd.DataFrame({"a": a, "b": column, "y": a + 0.3 * noise})


def noise(n):
    return np.random.default_rng(n).normal(size=n)


def load(frame, **options):
    return load_dataset(frame, target=("y",), **options)


def inputs(dataset):
    splits = [dataset.split(fold, np.float64) for fold in range(dataset.n_folds)]
    return np.vstack([rows.x for split in splits for rows in split[:3] if rows])


RNG = np.random.default_rng(1)
SPOILT = {
    "one slip": (RNG.normal(1, 0.1, 400), [400]),
    "a small table": (RNG.normal(70, 9, 30), [7000]),
    "a sentinel": (RNG.normal(size=2000), [999_999] * 5),
    "a common sentinel": (RNG.normal(20, 5, 600), [-999] * 150),
    "ages": (RNG.integers(18, 90, 1500), [999] * 30),
    "ratings": (RNG.integers(1, 6, 300), [99] * 9),
    "a flag": (RNG.integers(2, size=300), [-999] * 3),
    "below a long tail": (RNG.lognormal(size=1000), [-999] * 10),
    "above a long tail": (RNG.lognormal(10, 1, 1000), [999_999_999] * 4),
    "several, on both sides": (RNG.normal(size=500), [-9999, 9999, 250, 1e12]),
    "beside gaps": (np.where(RNG.random(900) < 0.6, np.nan, RNG.normal(size=900)), [9999] * 2),
}


@pytest.mark.parametrize("kind", SPOILT)
def test_far_out_cells_are_read_as_gaps_and_named(kind):
    column, cells = SPOILT[kind]
    spoilt, emptied = column.astype(float), column.astype(float)
    spoilt[: len(cells)], emptied[: len(cells)] = cells, np.nan
    dataset = load(frame_with(spoilt), test_fraction=0.2)
    expected = load(frame_with(emptied), test_fraction=0.2)
    np.testing.assert_array_equal(inputs(dataset), inputs(expected))
    (warning,) = dataset.warnings
    assert f"'b' ({len(cells)} cell" in warning and f"such as {cells[0]})" in warning
    assert dataset.fingerprint != load(frame_with(spoilt), standardize=False).fingerprint


def test_whole_numbers_in_arrays():
    x, y = np.random.default_rng(0).integers(50, size=(200, 2)), np.arange(200) % 2
    x[:4, 1] = -9999
    emptied = np.where(x < 0, np.nan, x)
    np.testing.assert_array_equal(*(inputs(load_dataset((data, y))) for data in (x, emptied)))


@pytest.mark.parametrize("role", ["val_data", "test_data"])
def test_a_far_out_cell_in_another_source_changes_only_itself(role):
    frame, other = frame_with(noise(300)), frame_with(noise(20), seed=1)
    spoilt, emptied = (other.assign(b=[cell, *other["b"][1:]]) for cell in (5000, np.nan))
    dataset = load(frame, **{role: spoilt})
    np.testing.assert_array_equal(inputs(dataset), inputs(load(frame, **{role: emptied})))
    assert "'b' (1 cell, such as 5000)" in dataset.describe()


def test_new_rows_are_treated_as_the_training_rows_were():
    frame = frame_with([-999, *noise(300)])
    fitted = load(frame).split(0, np.float64).preparation
    stored = Preparation.from_json(json.loads(json.dumps(fitted.to_json())))
    new = pd.DataFrame({"a": [0, 0, 0, 500], "b": [-999, 99_999, 10, 0]})
    with (
        pytest.warns(UserWarning, match=r"'b' \(2 cells, such as -999\)"),
        pytest.warns(UserWarning, match=r"outside the training range: 'a' \(1 cell, such as 500"),
    ):
        x = stored.features(new, np.float64)
    assert x[:2, 1].tolist() == [0, 0]
    np.testing.assert_allclose([x[2, 1], x[3, 0]], [10, 500], rtol=0.2)  # these extrapolate


@pytest.mark.parametrize("n_classes", [2, 3])
def test_far_out_cells_that_tell_the_class_still_tell_it(n_classes):
    rng = np.random.default_rng(0)
    amount, y = rng.uniform(0, 100, 1000), np.arange(1000) % (n_classes - 1) + 1
    amount[:15], y[:15] = rng.uniform(1e5, 1e6, 15), 0
    train, val, _, _ = load_dataset((amount, y)).split(0, np.float64)
    for x, y in (train, val):
        assert x[y == 0].min() > x[y > 0].max() + 1 and x[y > 0].std() > 0.8


def sparse(rng, n, share, draw):
    return np.where(rng.random(n) < share, draw, 0)


HONEST = {
    "log-normal": lambda rng, n: rng.lognormal(0, 1, n),
    "counts": lambda rng, n: rng.negative_binomial(1, 0.001, n),
    "heavy tails": lambda rng, n: rng.standard_t(3, n),
    "a rare flag": lambda rng, n: sparse(rng, n, 0.003, 1),
    "gains": lambda rng, n: sparse(rng, n, 0.08, np.minimum(rng.lognormal(9, 1.2, n), 99_999)),
    "sparse pixels": lambda rng, n: sparse(rng, n, 0.01, rng.integers(256, size=n)),
    "doses": lambda rng, n: rng.choice([0, 1, 10, 100, 1000], n),
    "two populations": lambda rng, n: rng.normal(size=n) + sparse(rng, n, 0.1, 500),
}


@pytest.mark.parametrize("kind", HONEST)
@pytest.mark.parametrize("n", [300, 3000])
def test_honest_columns_are_only_standardised(kind, n):
    x = HONEST[kind](np.random.default_rng(0), 20 * n).reshape(n, 20).astype(float)
    dataset = load_dataset((x, np.arange(n) / 7), val_fraction=0)
    expected = (x - x.mean(axis=0)) / np.where(x.any(axis=0), x.std(axis=0), 1)
    np.testing.assert_allclose(inputs(dataset), expected, atol=1e-9)


@pytest.mark.parametrize("far", [[1000.0, 1001.0], np.linspace(50, 51, 40)])
def test_honest_extrapolation_is_left_alone(far):
    x, far = np.linspace(0, 1, 200), np.array(far)
    val = load_dataset((x, 3 * x), val_data=(far, 3 * far)).split(0, np.float64).val
    np.testing.assert_allclose(val.x[:, 0], (far - x.mean()) / x.std())


def test_far_out_targets_are_named_and_kept():
    frame = frame_with(noise(200))
    frame.loc[:2, "y"] = -999
    dataset = load(frame, val_fraction=0)
    assert dataset.shape(0).n_train == 200
    assert "Far-out targets will rule" in dataset.warnings[0]
    assert "'y' (3 cells, such as -999)" in dataset.warnings[0]
