"""`fastnet predict`, and what a network says of rows that look wrong."""

import numpy as np
import pandas as pd
import pytest

import fastnet
from fastnet import InputError
from fastnet.__main__ import main

pytestmark = pytest.mark.filterwarnings("ignore:.*give the target away")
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
    for rows in split.val.x, split.train.x[:5].astype(float), network.prepare(raw):
        with pytest.raises(InputError, match="prepared already"):
            network.predict(rows)
    assert (network.predict(raw) == split.val.y[:, 0]).mean() > 0.9
    assert fastnet.Network([13, 3]).fit(*split.train, validation=split.val).status == "completed"
