"""What keeps rows on one side of a split: their group, their time, or being copies."""

import itertools

import numpy as np
import pandas as pd
import pytest

import fastnet
from fastnet import InputError
from fastnet.data.dataset import load_dataset
from fastnet.data.splits import assign_rows

SPLITS = [
    {},
    {"folds": 3},
    {"val_fraction": 0.3},
    {"val_fraction": 0.2, "test_fraction": 0.2},
    {"folds": 2, "test_fraction": 0.25},
    {"val_fraction": 0, "test_fraction": 0.3},
]


def load(frame, **options):
    return load_dataset(frame, target=("y",), standardize=False, **options)


def sides(dataset):
    """For each fold, the first feature of its training, validation and test rows."""
    splits = (dataset.split(fold, np.float64) for fold in range(dataset.n_folds))
    return [[rows.x[:, 0] for rows in split[:3] if rows] for split in splits]


def rows_of(frame, dataset):
    return [[frame.set_index("x").loc[x] for x in fold] for fold in sides(dataset)]


def visits(sizes, seed=0):
    rng = np.random.default_rng(seed)
    patient = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    frame = pd.DataFrame({"x": np.arange(len(patient)) / 2, "patient": patient})
    return frame.assign(y=(rng.random(len(frame)) < 0.3).astype(int))


@pytest.mark.parametrize("options", SPLITS)
@pytest.mark.parametrize("labels", ["of rows", "of groups", "quantities"])
def test_groups_stay_whole_and_the_parts_keep_their_shares(labels, options):
    frame = visits(np.arange(90) % 9 + 1)
    if labels != "of rows":
        frame["y"] = frame["x"] ** 2 if labels == "quantities" else frame["patient"] % 5 // 3
    dataset = load(frame, group="PATIENT", **options)
    plain = load(frame, drop=("patient",), **options)
    assert (dataset.settings["group"], dataset.shape(0).n_features) == ("patient", 1)
    assert dataset.fingerprint != plain.fingerprint
    for fold, parts in enumerate(rows_of(frame, dataset)):
        assert sum(map(len, parts)) == len(frame)
        assert sum(part["patient"].nunique() for part in parts) == 90
        # One group of nine is as near as whole groups are sure to come.
        np.testing.assert_allclose(dataset.shape(fold), plain.shape(fold), atol=9)
        for part in parts if labels != "quantities" else ():
            assert abs(part["y"].sum() - frame["y"].mean() * len(part)) < 5


def test_the_seed_moves_groups_and_their_names_do_not():
    frame = visits(np.arange(20) + 5)
    first, moved = (load(frame, group="patient", split_seed=seed) for seed in (0, 1))
    named = load(frame.assign(patient=[f"P{99 - p}" for p in frame["patient"]]), group="patient")
    regrouped = load(frame.assign(patient=frame["patient"] // 2), group="patient")
    assert first.fingerprint == moved.fingerprint == named.fingerprint != regrouped.fingerprint
    held = [[set(fold[1]) for fold in sides(dataset)] for dataset in (first, named, moved)]
    assert held[0] == held[1] and not any(fold in held[0] for fold in held[2])


def test_groups_by_position_and_with_gaps_or_other_spellings():
    frame = visits([10] * 8)
    spelled = frame.assign(patient=[f"{'Pp'[i % 2]}{p}" for i, p in enumerate(frame["patient"])])
    gaps = frame.assign(patient=frame["patient"].where(frame["patient"] > 0))
    pair = frame[["x", "patient"]].to_numpy(), frame["y"].to_numpy()
    expected = load(frame, group="patient").fingerprint
    assert load_dataset(pair, group=-1).fingerprint == expected
    assert load(spelled, group="patient").fingerprint == expected
    assert load(gaps, group="patient").fingerprint == expected
    assert "one of them the 10 rows with a gap" in load(gaps, group="patient").describe()


@pytest.mark.parametrize(("options", "n_folds"), [({}, 3), ({"val_fraction": 0.1}, 1)])
def test_a_class_in_few_groups_reaches_every_side(options, n_folds):
    frame = visits([6] * 40)
    frame["y"] = (frame["patient"] < 3).astype(int)
    dataset = load(frame, group="patient", **options)
    assert [[p["y"].sum() for p in fold] for fold in rows_of(frame, dataset)] == [[12, 6]] * n_folds


def test_very_many_groups_are_still_stratified():
    rng = np.random.default_rng(0)
    groups, y = rng.integers(60_000, size=200_000), rng.choice(3, 200_000, p=[0.9, 0.09, 0.01])
    parts = assign_rows(y, None, 5, None, 0, groups=groups).parts
    assert len(np.unique(groups * 5 + parts)) == len(np.unique(groups))
    np.testing.assert_allclose(pd.crosstab(parts, y), [np.bincount(y) / 5] * 5, rtol=0.01)


def days(n=120, form="%Y-%m-%d", step="5D", start="2023-11-20"):
    """Two rows at each time, shuffled. `x` rises with the time."""
    times = pd.date_range(start, periods=n // 2, freq=step).repeat(2)
    frame = pd.DataFrame({"x": np.arange(n) / 2, "day": times.strftime(form) if form else times})
    return frame.assign(y=np.sin(frame["x"])).sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    ("options", "sizes"),
    [
        ({}, [[96, 24]]),
        ({"val_fraction": 0.11}, [[106, 14]]),
        ({"val_fraction": 0.2, "test_fraction": 0.1}, [[84, 24, 12]]),
        ({"val_fraction": 0, "test_fraction": 0.3}, [[84, 36]]),
        ({"folds": 3}, [[30, 30], [60, 30], [90, 30]]),
        ({"folds": 2, "test_fraction": 0.25}, [[30, 30, 30], [60, 30, 30]]),
    ],
)
def test_held_out_rows_are_later_than_all_that_train(options, sizes):
    frame = days()
    dataset = load(frame, split_by="day", split_seed=3, **options)
    assert dataset.settings["split_seed"] is None
    assert dataset.fingerprint != load(frame, **options).fingerprint
    folds = rows_of(frame, dataset)
    assert [list(map(len, parts)) for parts in folds] == sizes
    for parts in folds:
        assert all(a["day"].max() < b["day"].min() for a, b in itertools.pairwise(parts))


@pytest.mark.parametrize(
    ("form", "step"),
    [
        *(
            (form, "5D")
            for form in (None, "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y%m%d", "%Y/%m/%d")
        ),
        *((form, "5D") for form in ("%d %B %Y", "%b %d, %Y")),
        *((form, "7h") for form in ("%m/%d/%Y %I:%M %p", "%Y-%m-%dT%H:%M:%S+02:00")),
        *((form, "MS") for form in ("%Y-%m", "%m.%Y", "%b %Y", "%d/%m/%Y")),
    ],
)
def test_dates_in_any_form_give_the_same_split(form, step, tmp_path):
    frame = days(form=form, step=step)
    expected = load(frame.assign(day=frame["x"] // 1), split_by="day").fingerprint
    frame.to_csv(tmp_path / "days.csv", index=False)
    frame.to_excel(tmp_path / "days.xlsx", index=False)
    for data in (frame, tmp_path / "days.csv"):
        assert load(data, split_by="day").fingerprint == expected
    assert sides(load(tmp_path / "days.xlsx", split_by="day"))[0][1].min() == 48


def test_times_in_several_zones_are_ordered_as_moments():
    frame = days(24).assign(day=lambda f: [f"2024-01-01T12:00-{int(x):02}:00" for x in f["x"]])
    assert sides(load(frame, split_by="day", val_fraction=0.25))[0][1].min() == 9


def with_day(row, cell):
    frame = days().reset_index(drop=True)
    frame.loc[row, "day"] = cell
    return frame


EITHER_WAY = [f"{day:02}/{month:02}/2024" for month in range(1, 11) for day in range(1, 13)]
BY_DAY, BY_PATIENT = {"split_by": "day"}, {"group": "patient"}
FEW, SPLIT_BY_CLASS = visits([10] * 3), visits([10] * 6).eval("y = patient == 0")


@pytest.mark.parametrize(
    ("frame", "options", "cause"),
    [
        (days().assign(day=EITHER_WAY), BY_DAY, "row 1 .*'02/01/2024' is ambiguous.*2024-01-31"),
        (days(form="%m/%d/%y", step="100D", start="1960-01-20"), BY_DAY, "nor a date in a form"),
        (with_day(7, "soon"), BY_DAY, "row 7 .*'soon' is no number, nor a date"),
        (with_day(7, "2024-02-30"), BY_DAY, "row 7 .*'2024-02-30' is no number, nor a date"),
        (with_day(7, None), BY_DAY, "row 7 .* is a gap, so --split-by cannot place"),
        (days().assign(day=2024), BY_DAY, "has 1 distinct value, and this split takes 2"),
        (days(), {"split_by": "y"}, "both --target and --split-by"),
        (days(), {"split_by": "dya"}, "Did you mean 'day'"),
        (days(), {**BY_DAY, "group": "x"}, "--group and --split-by .* only one"),
        (days(), {**BY_DAY, "test_data": days(10)}, "is earlier than some training rows"),
        (FEW, {**BY_PATIENT, "folds": 4}, "makes 3 groups, and this split takes 4"),
        (FEW, {**BY_PATIENT, "val_data": FEW}, "is a group of the training data too"),
        (SPLIT_BY_CLASS, BY_PATIENT, "Only one group has the label True"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(frame, options, cause):
    with pytest.raises(InputError, match=cause):
        load(frame, **options)


def test_other_sources_may_have_the_column_or_not():
    later, strangers = days(10, start="2030-01-01"), visits([5] * 2).eval("patient = patient + 50")
    for frame, other, column in (days(), later, BY_DAY), (visits([9] * 9), strangers, BY_PATIENT):
        without = other.drop(columns=list(column.values()))
        dataset = load(frame, val_data=other, test_data=without, **column)
        assert dataset.shape(0) == (len(frame), 10, 10, 1)


def test_a_class_that_time_keeps_on_one_side_is_pointed_out():
    frame = days()
    frame["y"] = np.select([frame["x"] < 9, frame["x"] > 55], ["old", "new"], "usual")
    unscored, unlearned = load(frame, **BY_DAY).warnings[:2]
    assert "no row with the label 'old'" in unscored and "have no label 'new'" in unlearned


def test_the_summary_points_from_dates_to_split_by():
    assert "pass --split-by 'day'" in load(days()).describe()
    described = load(days(), **BY_DAY).describe()
    assert "by 'day': '2023-11-20' to '2024-09-10'" in described and "--split-by" not in described


@pytest.mark.parametrize("setting", ["group", "split_by"])
def test_a_run_is_repeated_from_its_row_and_predicts_without_the_column(setting, tmp_path):
    frame = days().assign(kind=["甲", "乙", "07"] * 40)
    frame.to_csv(tmp_path / "days.csv", index=False, encoding="gbk")
    options = {"categorical": "kind", "encoding": "gbk", setting: "day", "folds": 2}
    results = fastnet.run_sweep(data=tmp_path / "days.csv", target="y", seeds=1, steps=9, **options)
    row = results.runs.iloc[-1]
    assert row["run_id"] in fastnet.run_sweep(**row).runs["run_id"].tolist()

    results.network(row["run_id"]).save(tmp_path / "net.npz")
    dataset = load(tmp_path / "days.csv", **options)
    val = frame[frame["x"].isin(sides(dataset)[row["fold"]][1])]
    val[["kind", "x"]].to_csv(tmp_path / "new.csv", index=False, encoding="gbk")
    errors = fastnet.Network.load(tmp_path / "net.npz").predict(tmp_path / "new.csv") - val["y"]
    assert 1 - (errors**2).mean() / val["y"].var(ddof=0) == pytest.approx(row["val_r2"], abs=1e-5)


def coin_flips(n, n_columns=4):
    rng = np.random.default_rng(n)
    frame = pd.DataFrame(rng.normal(size=(n, n_columns))).add_prefix("x")
    return frame.assign(y=rng.integers(2, size=n))


def with_copies(frame, copied, times=1):
    return pd.concat([frame, *[copied] * times])


FLIPS = coin_flips(400)
GAPPY = FLIPS.assign(x1=FLIPS["x1"].where(FLIPS["x2"] > 0), town=["ayr", None] * 200)
RARE = FLIPS.assign(y=(np.arange(400) < 10).astype(int))
COPIED = {
    "all, three times": (with_copies(FLIPS, FLIPS, 2), 800),
    "a few": (with_copies(FLIPS, FLIPS[:20]), 20),
    "two columns": (with_copies(coin_flips(80, 2), coin_flips(80, 2), 4), 320),
    "gaps and text": (with_copies(GAPPY, GAPPY), 400),
    "quantities": (with_copies(FLIPS.eval("y = x1"), FLIPS.eval("y = x1")), 400),
    "a rare class, oversampled": (with_copies(RARE, RARE[:10], 38), 380),
    "under new ids": (with_copies(FLIPS, FLIPS).assign(id=np.arange(800)), 400),
}


@pytest.mark.parametrize("options", SPLITS)
@pytest.mark.parametrize("kind", COPIED)
def test_copies_stay_on_one_side_and_are_counted(kind, options):
    frame, n_repeats = COPIED[kind]
    dataset = load(frame, **options)
    assert f"Repeats of an earlier row: {n_repeats}. A row and its copies" in dataset.describe()
    assert dataset.fingerprint != load(frame, val_fraction=0).fingerprint
    for parts in sides(dataset):
        assert sum(map(len, parts)) == len(frame)
        assert sum(len(set(part)) for part in parts) == frame["x0"].nunique()


def equal_by_nature(kind):
    rng = np.random.default_rng(0)
    codes = rng.integers(6, size=(1500, 4))
    return {
        "xor": (np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (50, 1)), np.tile([0, 1, 1, 0], 50)),
        "few prototypes": (np.tile(rng.normal(size=(12, 9)), (20, 1)), np.arange(240) % 2),
        "categories": (codes, codes.sum(axis=1) % 2),
        "one-hot": (np.eye(6)[codes].reshape(1500, -1), codes.sum(axis=1) % 2),
        "looked up": (rng.normal(size=(99, 5))[rng.integers(99, size=1500)], codes[:, 0] % 2),
        "rounded": (rng.normal(size=(1500, 2)).round(1), codes[:, 0] % 2),
        "one stray copy": (rng.normal(size=(900, 3))[np.arange(901) % 900], np.arange(901) % 2),
    }[kind]


@pytest.mark.parametrize(
    "kind",
    ["xor", "few prototypes", "categories", "one-hot", "looked up", "rounded", "one stray copy"],
)
def test_rows_that_are_equal_by_nature_are_split_like_any(kind):
    x, y = equal_by_nature(kind)
    dataset = load_dataset((x, y), val_fraction=0.2, standardize=False)
    val = dataset.split(0, np.float64).val
    np.testing.assert_array_equal(val.x, x[assign_rows(y, 0.2, None, None, 0).val(0)])
    unsplit = load_dataset((x, y), val_fraction=0)
    assert dataset.fingerprint == unsplit.fingerprint


def test_copies_among_the_users_own_held_out_rows_are_pointed_out():
    (warning,) = load(GAPPY[:300], val_data=GAPPY[270:]).warnings
    assert warning.startswith("30 of the 130 validation rows are copies")
    x, y = equal_by_nature("categories")
    assert load_dataset((x[:900], y[:900]), test_data=(x[900:], y[900:])).warnings == []
