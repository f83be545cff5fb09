"""`fastnet predict`, and what a network says of rows that look wrong."""

import warnings

import numpy as np
import pandas as pd
import pytest

import fastnet
from fastnet import InputError
from fastnet.__main__ import main
from fastnet.data.examples import Schema
from fastnet.data.new_rows import read_new_rows
from fastnet.report.predictions import _against_the_truth, best_predictions

pytestmark = pytest.mark.filterwarnings("ignore:.*give the target away", "ignore:Even the best")
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"income": RNG.uniform(1, 15, 120), "town": RNG.choice(["a", "b"], 120)})
TABLE["label"] = np.where(TABLE.income > 8, "=1+1", "-1")
TABLE["cost"], TABLE["rent"] = TABLE.income * 1e5, TABLE.income * -3
NEW = pd.DataFrame({"id": ["007", "@x", "-2.5"], "town": ["b", "a", "a"], "income": [14, 2, 13.5]})


def trained(*target):
    data = TABLE[["income", "town", *target]]
    settings = {"target": target, "steps": 300, "lr": 0.01, "seeds": 1, "val_fraction": 0}
    return fastnet.run_sweep(data=data, **settings, quiet=True).best_network(data=data)


@pytest.fixture(scope="module")
def classifier():
    return trained("label")


@pytest.fixture
def predict(tmp_path, monkeypatch, classifier):
    monkeypatch.chdir(tmp_path)
    classifier.save("net.npz")
    NEW.to_csv("new.csv", index=False)
    return lambda *words: main(["predict", "net.npz", *words])


def test_formulas_are_escaped_in_csv_and_only_there(predict, classifier):
    for out in "out.csv", "out.parquet":
        assert predict("new.csv", "--out", out, "--proba", "--keep", "ID") == 0
    text, exact = pd.read_csv("out.csv", dtype=str), pd.read_parquet("out.parquet")
    assert list(text) == list(exact) == ["id", "prediction", "probability_-1", "probability_=1+1"]
    assert text.id.tolist() == ["007", "'@x", "-2.5"] and exact.id.tolist() == NEW.id.tolist()
    assert text.prediction.tolist() == ["'=1+1", "-1", "'=1+1"]
    assert exact.prediction.tolist() == ["=1+1", "-1", "=1+1"]
    np.testing.assert_array_equal(exact.iloc[:, 2:], classifier.predict_proba(NEW))


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("new.tsv.gz", lambda name: NEW.to_csv(name, sep="\t", index=False)),
        ("eu.csv", lambda name: NEW.rename(columns=str.upper).to_csv(name, sep=";", index=False)),
        ("new.xlsx", lambda name: NEW.to_excel(name, index=False, startrow=2)),
        ("new.parquet", NEW.to_parquet),
        ("new.npz", lambda name: np.savez(name, **{n: NEW[n].tolist() for n in NEW})),
    ],
)
def test_every_format_gives_the_same_rows(predict, capsys, name, save):
    save(name)
    assert predict(name) == 0
    assert capsys.readouterr().out == "prediction\n'=1+1\n-1\n'=1+1\n"


def test_several_targets_keep_their_names_and_units(predict):
    trained("cost", "rent").save("net.npz")
    assert predict("new.csv", "--out", "out.csv") == 0
    found = pd.read_csv("out.csv")
    assert list(found) == ["prediction_cost", "prediction_rent"]
    np.testing.assert_allclose(found, np.outer(NEW.income, [1e5, -3]), rtol=0.1)


def test_a_bare_network_takes_a_file_too(predict):
    x = TABLE[["income", "rent"]]
    network = fastnet.Network([2, 4, 1])
    network.fit(x, TABLE.income, steps=5)
    network.save("net.npz")
    TABLE.iloc[:, ::-1].to_csv("new.csv", index=False)
    assert predict("new.csv", "--out", "out.csv") == 0
    np.testing.assert_allclose(pd.read_csv("out.csv").prediction, network.predict(x), rtol=1e-6)


def test_values_in_another_unit_get_a_warning_and_others_do_not(predict, capsys):
    NEW.assign(income=[0, 20, 5]).to_csv("new.csv", index=False)
    assert predict("new.csv") == 0 and not capsys.readouterr().err
    NEW.assign(income=NEW.income * 1e4).to_csv("new.csv", index=False)
    assert predict("new.csv") == 0
    assert (
        "outside the training range: 'income' (3 cells, such as 140000" in capsys.readouterr().err
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["short.csv"], "lacks 'income'"),
        (["new.csv", "--keep", "name"], "no column 'name'"),
        (["new.csv", "--out", "new.csv"], "one of this command's inputs"),
        (["new.csv", "--out", "new.xlsx"], "must end in .csv or .parquet"),
        (["none.csv"], "There is no file"),
    ],
)
def test_mistakes_are_named(predict, capsys, words, message):
    NEW.drop(columns="income").to_csv("short.csv", index=False)
    assert predict(*words) == 2 and message in capsys.readouterr().err


def test_prepared_rows_are_not_scaled_twice():
    results = fastnet.run_sweep(data="wine", steps=100, seeds=1, quiet=True)
    network, split = results.best_network(), fastnet.load_dataset("wine").split(0, "float32")
    raw = split.val.x * split.preparation.encoder.scale + split.preparation.encoder.offset
    joined = (
        np.vstack([split.train.x, split.val.x]),
        np.concatenate([split.val.x]),
        [split.val.x[0]],
    )
    for rows in split.val.x, split.train.x[:5].astype(float), network.prepare(raw), *joined:
        with pytest.raises(InputError, match="prepared already"):
            network.predict(rows)
    assert (network.predict(raw) == split.val.y[:, 0]).mean() > 0.9
    assert fastnet.Network([13, 3]).fit(*split.train, validation=split.val).status == "completed"


@pytest.mark.parametrize(
    ("name", "columns", "copies"),
    [
        ("new.csv", ["income", "town"], 1),
        ("new.csv", ["income", "town"], 300),  # for the reader of large files
        ("new.csv", ["income"], 300),
        ("new.xlsx", ["income", "town"], 1),
    ],
)
def test_a_row_of_empty_cells_keeps_its_place(predict, name, columns, copies):
    data = TABLE[[*columns, "cost"]]
    results = fastnet.run_sweep(data=data, target="cost", steps=5, seeds=1, quiet=True)
    (network := results.best_network(data=data)).save("net.npz")
    rows = NEW[columns].reindex([-1, 0, -1, 1, 2] * copies)
    (rows.to_csv if name == "new.csv" else rows.to_excel)(name, index=False)
    assert predict(name, "--out", "out.csv") == 0
    np.testing.assert_allclose(pd.read_csv("out.csv").prediction, network.predict(rows))


@pytest.mark.parametrize(
    ("text", "n_rows"),
    [("a\n1\n\n2\n\n", 3), ("a\r\r\n1\r\r\n2\r\r\n", 2), ("a,b\n1,2\n\n3,4\n,\n", 2)],
)
def test_an_empty_line_is_a_row_only_between_those_of_a_single_column(tmp_path, text, n_rows):
    (tmp_path / "new.csv").write_bytes(text.encode())
    schema = Schema(["a"], [], ["a"], True, 1)
    assert len(read_new_rows(tmp_path / "new.csv", schema, [])) == n_rows


def test_kept_columns_of_parquet_keep_their_type_and_every_digit(predict):
    rows = NEW.assign(id=np.arange(3, dtype="uint64") + 2**63, day=pd.date_range("2020", periods=3))
    rows.set_axis([2, 0, 1]).to_parquet("new.parquet")
    assert predict("new.parquet", "--keep", "id", "day", "--out", "out.parquet") == 0
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet").iloc[:, :2], rows[["id", "day"]])


def test_one_hot_targets_are_predicted_by_name(predict):
    data = TABLE[["income"]].assign(rich=TABLE.income > 8, poor=TABLE.income <= 8)
    data.to_csv("train.csv", index=False)
    settings = {"target": ["rich", "poor"], "lr": 0.01, "steps": 100, "seeds": 1, "quiet": True}
    results = fastnet.run_sweep(data="train.csv", **settings)
    results.best_network().save("net.npz")
    assert predict("new.csv", "--proba", "--out", "out.csv") == 0
    found = pd.read_csv("out.csv")
    assert found.prediction.tolist() == ["rich", "poor", "rich"] and found.probability_rich[0] > 0.5
    assert best_predictions(results, "png").table[0][1:] == ["rich", "poor"]


def test_a_folder_is_no_model(predict, capsys):
    assert main(["predict", ".", "new.csv"]) == 2 and "fastnet.fit ." in capsys.readouterr().err


@pytest.mark.parametrize(
    ("columns", "header"), [([0, 1], False), ([0], False), ([0], ["home town"])]
)
def test_a_few_rows_of_text_are_taken_neither_for_a_header_nor_apart(predict, columns, header):
    towns = pd.DataFrame([["New York", "low", 1.5], ["San Jose", "high", 9.5]] * 10)
    data = towns[[*columns, 2]].set_axis([*(header or columns), len(columns)], axis=1)
    results = fastnet.run_sweep(data=data, target=len(columns), steps=5, seeds=1, quiet=True)
    (network := results.best_network(data=data)).save("net.npz")
    rows = data.iloc[:2, :-1]
    rows.to_csv("new.csv", index=False, header=header)
    assert predict("new.csv", "--out", "out.csv") == 0
    found = pd.read_csv("out.csv", dtype=str)
    assert list(map(float, found.prediction)) == network.predict(rows).tolist()
    assert network.predict("new.csv").tolist() == network.predict(rows).tolist()


def test_values_far_below_a_skewed_column_get_a_warning():
    incomes = np.random.default_rng(0).lognormal(10.5, 0.6, 2000)
    data = pd.DataFrame({"income": incomes[:1000], "cost": np.sin(incomes[:1000])})
    results = fastnet.run_sweep(data=data, target="cost", steps=0, seeds=1, quiet=True)
    network = results.network(results.runs.run_id[0], data=data)
    with warnings.catch_warnings(action="error"):
        network.predict(pd.DataFrame({"income": [0, *incomes[1000:]]}))
    for wrong in incomes[:5] / 1e4, [4e4, 4e4, -2e5]:
        with pytest.warns(UserWarning, match="outside the training range: 'income'"):
            network.predict(pd.DataFrame({"income": wrong}))


def test_a_winner_that_did_not_learn_says_so():
    results = fastnet.run_sweep(data="moons", init="zeros", steps=20, quiet=True)
    with pytest.warns(UserWarning, match="best configuration did not learn: it is dead.*Try init"):
        results.best_network()


def test_rows_of_one_true_value_share_a_column_of_the_picture():
    grades = np.repeat(np.arange(3.0, 9), 20)[:, None]
    rounded = grades + np.random.default_rng(0).normal(0, 1e-7, grades.shape)
    figure = _against_the_truth(["grade"], rounded, np.full_like(grades, 5.5))
    counts = figure.axes[0].collections[0].get_array().filled(0).sum(axis=0)
    assert list(counts[counts > 0]) == [20] * 6
