"""What rows, columns and labels mean: in training, and again in the rows that come later."""

import json

import numpy as np
import pandas as pd
import pytest

from fastnet import InputError
from fastnet.data.dataset import load_dataset
from fastnet.data.preparation import Preparation
from fastnet.data.read import text_file

RNG = np.random.default_rng(0)
SHOP = pd.DataFrame(
    {
        "a": RNG.normal(50, 9, 60).round(2),
        "b": RNG.integers(10, 900, 60),
        "c": np.repeat(["p", "q", "r"], 20),
        "y": RNG.normal(15, 4, 60).round(2),
    }
)


@pytest.fixture(params=["small", "large"])
def save(request, tmp_path, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(text_file, "SAMPLE_LINES", 20)

    def write(frame, name="shop.csv", **options):
        frame.to_csv(tmp_path / name, index=False, **options)
        return tmp_path / name

    return write


def read(data, target="y", **options):
    options = options if "val_data" in options else {"val_fraction": 0, **options}
    return load_dataset(data, target=(target,), standardize=False, **options)


def train(data, **options):
    return read(data, **options).split(0, np.float64).train


def stored(data):
    preparation = read(data).split(0, np.float64).preparation
    return Preparation.from_json(json.loads(json.dumps(preparation.to_json())))


def summary(how, label=None, of=SHOP):
    return of[["a", "b", "y"]].agg([how]).round(2).assign(c=label)[list(SHOP)]


def by_group(how, label):
    return [part for c, g in SHOP.groupby("c") for part in (g, summary(how, label.format(c), g))]


SUMMARIES = {
    "total on top": ([summary("sum", "Total"), SHOP], 2),
    "bare total on top": ([summary("sum"), SHOP], 2),
    "total sorted into the middle": ([SHOP[:30], summary("sum", "Total"), SHOP[30:]], 32),
    "subtotals": (by_group("sum", "{} Total"), 22),
    "subtotals under one label": (by_group("sum", "Total"), 22),
    "subtotals above their groups": (by_group("sum", "Total {}")[::-1], 2),
    "averages of groups": (by_group("mean", "{} Average"), 22),
    "bare sums, then means": ([SHOP, summary("sum"), summary("mean")], 62),
    "means beside the target's sum": ([SHOP, summary("mean").assign(y=SHOP["y"].sum())], 62),
    "bare means after a gap": ([SHOP, pd.DataFrame({"a": [np.nan]}), summary("mean")], 63),
    "extremes": ([SHOP, summary("min", "Min"), summary("max", "Max")], 62),
    "two words": ([SHOP, summary("median", "Total / Average")], 62),
}


@pytest.mark.parametrize("kind", SUMMARIES)
@pytest.mark.parametrize("drop", [(), ("c",)])
def test_a_summary_row_is_refused_with_its_line(kind, drop, save):
    parts, line = SUMMARIES[kind]
    with pytest.raises(InputError, match=f"line {line}, .* sums up others"):
        read(save(pd.concat(parts)), drop=drop)


@pytest.mark.parametrize(
    "labels",
    [
        ["Total", "Shell", "Esso"] * 20,
        ["Min", "average", "Max"] * 20,
        [*(f"Person {i}" for i in range(59)), "Max"],
        [*"pq" * 15, "Total Recall", *"pq" * 14, "p"],
    ],
)
def test_a_sample_may_be_named_like_a_summary(labels, save):
    assert train(save(SHOP.assign(c=labels))).y[:, 0].tolist() == SHOP["y"].tolist()


def test_middling_answers_and_centre_points_are_samples():
    answers = pd.DataFrame([[1, 5, 2], [5, 1, 4], [3, 3, 3]] * 9, columns=["a", "b", "y"])
    design = pd.DataFrame({"a": [1, 1, 2, 2] * 2 + [1.5], "b": [3, 4] * 4 + [3.5]})
    assert len(train(answers).y) == 27
    assert len(train(design.assign(y=SHOP["y"])).y) == 9


def test_the_unit_is_said_and_kept(save):
    kilos = SHOP.assign(a=SHOP["a"].map("{} kg".format), y=SHOP["y"].map("${}".format))
    assert "Units removed: 'y' ($), 'a' (kg)" in read(save(kilos)).describe()
    preparation = stored(save(kilos))
    for rows in (kilos, SHOP):
        assert preparation.features(rows, np.float64)[:, 0].tolist() == SHOP["a"].tolist()
    grams = kilos.assign(a="51260 g")
    with pytest.raises(InputError, match="'51260 g' is in 'g', but the training data were in 'kg'"):
        preparation.features(grams, np.float64)
    for val, cause in [(grams, "'a': .* in 'g'"), (kilos.assign(y="3 €"), "'y': .* in '€'")]:
        with pytest.raises(InputError, match=f"val.csv, line 2, column {cause}"):
            read(save(kilos), val_data=save(val, "val.csv"))
    with pytest.raises(InputError, match="training data had no unit"):
        stored(save(SHOP)).features(SHOP.assign(a="12%"), np.float64)


@pytest.mark.parametrize(
    "counts",
    [
        {"1Room": 57, "Loft": 2, "Studio": 1},
        {"1Story": 30, "2Story": 20, "1.5Fin": 6, "SLvl": 4},
        {"2 beds": 30, "3 beds": 29, "studio": 1},
    ],
)
def test_names_that_begin_with_a_digit_are_categories(counts, save):
    frame = SHOP.assign(c=np.repeat(list(counts), list(counts.values())))
    for data in (frame, save(frame)):
        np.testing.assert_array_equal(train(data).x[:, 2:], pd.get_dummies(frame["c"]))


def test_a_record_without_notations_takes_any_unit():
    record = stored(SHOP).to_json()
    del record["schema"]["notations"]
    assert Preparation.from_json(record).features(SHOP.assign(a="7 kg"), np.float64)[0, 0] == 7


@pytest.mark.filterwarnings("ignore:Values lie far outside")
def test_the_decimal_mark_is_kept(save):
    german = SHOP.assign(a=SHOP["a"].map("{:.3f}".format).str.replace(".", ","), b="6.156,50")
    path = save(german, sep=";", decimal=",")
    preparation = stored(path)
    for rows in (pd.read_csv(path, sep=";"), path, str(path)):
        np.testing.assert_array_equal(preparation.features(rows, np.float64), train(path).x)
    new = pd.DataFrame({"a": ["1,250"], "b": ["1.250"], "c": ["p"]})
    assert preparation.features(new, np.float64)[0, :2].tolist() == [1.25, 1250]
    with pytest.raises(InputError, match=r"'1\.250' could have a decimal mark"):
        preparation.features(new.assign(a="1.250"), np.float64)
    with pytest.raises(InputError, match="There is no file"):
        preparation.features(path.with_name("absent.csv"), np.float64)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("levels", [("01", "1.10", "X"), ("None", "Gas", "Oil")])
def test_categories_survive_pandas(levels, save):
    frame = SHOP.assign(c=np.repeat(levels, 20))
    path, new = save(frame), save(frame[:40], "new.csv")
    expected = train(path).x[:40]
    for rows in (new, pd.read_csv(new)):
        np.testing.assert_array_equal(stored(path).features(rows, np.float64), expected)
        np.testing.assert_array_equal(read(path, val_data=rows).split(0, "float64").val.x, expected)


def test_unseen_and_ambiguous_values_get_one_warning():
    preparation = stored(SHOP.assign(c=["01", "001", "X"] * 20))
    with pytest.warns(UserWarning, match="did not see '1', '7' in column 'c'") as caught:
        x = preparation.features(SHOP.assign(c=[1, 7] * 30), np.float64)
    assert len(caught) == 1 and not x[:, 2:].any()


def rare(n_rows, *counts):
    y = np.repeat(np.arange(len(counts) + 1), [n_rows - sum(counts), *counts])
    return np.arange(n_rows), y


@pytest.mark.parametrize(("options", "folds"), [({}, 3), ({"test_fraction": 0.2}, 2)])
def test_a_rare_class_gets_fewer_folds(options, folds):
    dataset = load_dataset(rare(100, 3), **options)
    positives = [dataset.split(i, "float32").val.y.sum() for i in range(dataset.n_folds)]
    assert positives == [1] * folds
    assert f"{folds} folds, not 5" in dataset.describe()


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (rare(100, 3), {"folds": 5}, "no row with the label 1, so .* Pass --folds 3,"),
        (rare(100, 3, 3), {"val_fraction": 0.02}, "no row with the label 1, 2.*Raise"),
        (rare(2000, 500, 1), {}, "Only one row has the label 2, so"),
    ],
)
def test_a_validation_set_may_not_lack_a_class(data, options, cause):
    with pytest.raises(InputError, match=cause):
        load_dataset(data, **options)


def test_a_class_that_the_users_validation_rows_lack_is_pointed_out():
    dataset = load_dataset(rare(100, 30), val_data=rare(10))
    assert "No validation row has the label 1, so" in dataset.describe()


def test_merged_labels_are_said():
    described = read(SHOP.assign(y=["yes"] * 28 + ["Yes", "YES"] + ["no"] * 30)).describe()
    assert "Spellings read as one value: 'YES' = 'Yes' = 'yes' in 'y'" in described
    described = read(SHOP.assign(c=["AA", "Aa", "aa", "b"] * 15)).describe()
    assert "only their case differs: 'AA' / 'Aa' / 'aa' in 'c'" in described


def test_a_declared_category_is_a_class_however_it_is_spelled():
    y = pd.Categorical(["NA", "EU", "AS", None] * 15)
    frame = SHOP.assign(y=y)
    for dataset in (read(frame, val_data=frame), load_dataset((SHOP[["a"]], y))):
        assert "3 classes: 'AS' (15), 'EU' (15), 'NA' (15)" in dataset.describe()
    assert read(frame, val_data=frame).shape(0).n_val == 45


def test_class_codes_that_are_equal_as_numbers_stay_apart(save):
    path = save(SHOP.assign(y=["1.1", "1.10", "1.2"] * 20))
    split = read(path, task="multiclass", val_data=path).split(0, np.float64)
    assert split.preparation.classes == ["1.1", "1.10", "1.2"]
    assert split.train.y[:, 0].tolist() == split.val.y[:, 0].tolist() == [0, 1, 2] * 20


def test_merged_cells_repeat_their_value(tmp_path):
    frame = SHOP.assign(b=np.repeat(np.arange(12) * 5, 5))
    frame.loc[7, "a"] = np.nan  # a gap that is not merged stays one
    with pd.ExcelWriter(tmp_path / "shop.xlsx") as book:
        SHOP[["c", "b"]].to_excel(book, sheet_name="Another")
        frame.set_index(["c", "b", "y"]).to_excel(book, sheet_name="Shop")
    assert read(tmp_path / "shop.xlsx").fingerprint == read(frame[[*"cbay"]]).fingerprint


@pytest.mark.parametrize(
    "notations", [("{}", "({})"), ("{}", "{}-"), ("{} kg", "{} g"), ("0.{}", "{}%")]
)
def test_numbers_in_two_notations_are_refused(notations, save):
    cells = [notations[i % 2].format(100 + 7 * i) for i in range(60)]
    with pytest.raises(InputError, match=r"line 3, column 'b': '\(?107.* is not written like"):
        read(save(SHOP.assign(b=cells)))


@pytest.mark.parametrize(
    ("first", "n_features"),
    [
        (SHOP["a"] / 7, 6),
        (["x", "z"] * 30, 7),
        ([10, 20, 40] * 20, 6),
        (RNG.permutation(60) * 3, 5),
        (list(range(6)) * 10, 5),
        ([f"row {i}" for i in range(60)], 5),
    ],
)
def test_an_unnamed_first_column_is_left_out_only_if_it_is_an_index(first, n_features, save):
    dataset = read(save(pd.DataFrame({"": first, **SHOP})))
    assert dataset.shape(0).n_features == n_features
    assert ("a saved row index" in dataset.describe()) == (n_features == 5)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        *((n, "identifiers") for n in ("ID number", "id_kunde", "Order No.", "Sample code number")),
        ("start_date", "dates"),
        *((n, None) for n in ("sales_to_date", "Reynolds number", "votes_no", "idle", "paid")),
    ],
)
def test_what_a_name_says_of_distinct_whole_numbers(name, reason):
    dataset = read(SHOP.assign(**{name: 30_000 + np.arange(60) * 7919 % 20_000}))
    assert dataset.shape(0).n_features == (5 if reason else 6)
    assert (f"'{name}' ({reason})" in dataset.describe()) == bool(reason)


def test_a_header_of_wavelengths_is_not_a_row(save):
    frame = (
        SHOP[["a", "y", "c"]].set_axis(["400", "410", "label"], axis=1).sample(60, random_state=0)
    )
    with pytest.raises(InputError, match="has a header, so give the name: 'label'"):
        read(save(frame), "-1")
    assert len(train(save(frame, header=False), target="-1").y) == 60


def test_lines_wrapped_in_quotes_are_named_as_the_cause(tmp_path):
    lines = SHOP.to_csv(index=False).splitlines()
    (tmp_path / "shop.csv").write_text("".join(f'"{line}"\n' for line in lines))
    with pytest.raises(InputError, match="line 1: each whole line is in quotes"):
        read(tmp_path / "shop.csv")
