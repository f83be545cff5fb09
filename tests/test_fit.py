"""best_network, find_network and `fastnet fit`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import balanced_accuracy_score, r2_score, roc_auc_score

import fastnet
from fastnet import InputError
from fastnet.__main__ import main
from fastnet.search import assessment

QUICK = {"budget": 0.2, "steps": 200, "width": 32}
FLAGS = [word for name, v in QUICK.items() for word in (f"--{name.replace('_', '-')}", str(v))]


def houses(n=400, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"area": rng.uniform(30, 200, n), "side": rng.choice(["N", "S"], n)})
    price = 40 * (table.area - 100) ** 2 + 5e4 * (table.side == "S") + rng.normal(0, 1e4, n)
    return table.assign(price=price + 1e5)


def test_the_best_network_is_the_winner_trained_on_training_and_validation_rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(90, 3))
    y = x @ [1, -2, 3] + rng.normal(size=90)
    linear = {"depth": 0, "optimizer": "sgd", "batch_size": "full", "dtype": "float64"}
    results = fastnet.run_sweep(data=(x, y), lr=[1e-5, 0.2], train_rows=30, **linear, quiet=True)
    exact = np.linalg.lstsq(np.c_[x, np.ones(90)], y)[0]
    network = results.best_network(data=(x, y))
    np.testing.assert_allclose(network.predict(x), x @ exact[:3] + exact[3], atol=1e-9)


def test_rows_from_a_validation_file_train_too_and_test_rows_do_not():
    train, val, test = houses(60), houses(40, 1).assign(side="E"), houses(30, 2).assign(side="W")
    sources = {"data": train, "val_data": val, "test_data": test}
    results = fastnet.run_sweep(**sources, target="price", steps=5, seeds=1, quiet=True)
    inputs = results.best_network(**sources).prepare(pd.concat([train, val]))
    assert inputs.shape == (100, 4) and abs(inputs[:, 0].mean()) < 1e-6
    assert inputs[:, 1:].sum(axis=0).tolist() == [40, *train.side.value_counts()[["N", "S"]]]


def test_it_trains_for_the_length_that_validation_chose():
    results = fastnet.run_sweep(data="diabetes", patience=3, lr=0.01, seeds=1, quiet=True)
    assert results.best_network().steps_done == results.runs.best_step.median() < 500


def test_there_is_no_winner_where_every_run_diverged():
    results = fastnet.run_sweep(data="diabetes", optimizer="sgd", lr=1e6, seeds=1, quiet=True)
    with pytest.raises(InputError, match="Every run diverged"):
        results.best_network()


def test_a_table_gives_a_network_whose_score_holds_on_new_rows():
    table, new = houses(), houses(2000, 1)
    network, results = fastnet.find_network(table, target="price", **QUICK, quiet=True)
    found = results.assessment
    assert found.low < r2_score(new.price, network.predict(new)) < found.high
    assert found.score > 0.9 and found.n_rows == 80
    assert abs(network.prepare(table)[:, 0].mean()) < 1e-6  # so it has seen every row
    assert set(results.runs.bins) > {0} and "pruned" in set(results.runs.status)


def test_the_scores_are_those_of_the_users_own_test_rows_which_never_train():
    table, test = houses(), houses(100, 1)
    network, results = fastnet.find_network(
        table, target="price", test_data=test, **QUICK, quiet=True
    )
    assert results.assessment.score == pytest.approx(r2_score(test.price, network.predict(test)))
    constant = r2_score(test.price, np.full(100, table.price.mean()))
    assert results.assessment.constant == pytest.approx(constant, abs=1e-5)
    x, new = (pd.get_dummies(rows[["area", "side"]]) for rows in (table, test))
    linear = Ridge().fit(x, table.price).score(new, test.price)
    assert results.assessment.linear == pytest.approx(linear, abs=0.01)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_measures_are_scikit_learns(n_classes):
    rng = np.random.default_rng(0)
    y, counts = rng.integers(n_classes, size=60), rng.integers(1, 4, 60)
    chances, task = rng.dirichlet([1] * n_classes, 60), ["binary", "multiclass"][n_classes - 2]
    shown = chances if n_classes > 2 else chances[:, 1]
    wanted = {
        "auc": roc_auc_score(y, shown, multi_class="ovr", sample_weight=counts),
        "balanced_accuracy": balanced_accuracy_score(y, chances.argmax(1), sample_weight=counts),
    }
    for metric, value in wanted.items():
        assert assessment._measure(metric, task, y[:, None], chances)(counts) == pytest.approx(
            value
        )


def test_the_interval_holds_another_sample_about_nine_times_in_ten(monkeypatch):
    monkeypatch.setattr(assessment, "DRAWS", 200)
    rng, y, held = np.random.default_rng(0), np.arange(200)[:, None] % 2, []
    for _ in range(200):
        ours, other = (np.eye(2)[y[:, 0] ^ (rng.random(200) < 0.2)] for _ in range(2))
        low, high = assessment._interval("balanced_accuracy", "binary", y, ours)
        held.append(low <= (other.argmax(axis=1) == y[:, 0]).mean() <= high)
    assert 0.84 < np.mean(held) < 0.96


def test_a_few_right_answers_do_not_promise_that_there_will_be_no_error():
    y = np.arange(20)[:, None] % 2
    low, high = assessment._interval("balanced_accuracy", "binary", y, np.eye(2)[y[:, 0]])
    assert low < 0.96 and high == 1


def test_the_command_saves_a_network_and_keeps_its_sweep(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    houses().to_csv("houses.csv", index=False)
    assert main(["fit", "houses.csv", "--target", "price", "--model", "a/h.npz", *FLAGS]) == 0
    said = " ".join(capsys.readouterr().out.split())
    assert all(part in said for part in ("Test R2: 0.9", "nine times in ten", "a linear model"))
    new = houses(200, 1)
    assert r2_score(new.price, fastnet.Network.load("a/h.npz").predict(new)) > 0.9
    for name in "network.npz", "network-2.npz":  # a name that it chose itself replaces nothing
        assert main(["fit", "results/houses-fit"]) == 0
        assert (tmp_path / "results/houses-fit" / name).exists()
    assert "Test R2: 0.9" in capsys.readouterr().out


def test_a_sweep_without_test_rows_gets_no_honest_score(tmp_path, capsys):
    fastnet.run_sweep(data="moons", steps=50, seeds=1, out=tmp_path, quiet=True)
    assert main(["fit", str(tmp_path)]) == 0
    assert "flatters it" in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--model", "houses.csv"], "one of this command's inputs"),
        (["--model", "."], "is a folder"),
        (["--budget", "0"], "budget must be"),
        (["--val-fraction", "0"], "val_fraction cannot be 0"),
        (["--where", "depth == 1"], "leave out --where"),
    ],
)
def test_bad_flags_are_refused_before_any_training(tmp_path, monkeypatch, capsys, flags, message):
    monkeypatch.chdir(tmp_path)
    houses().to_csv("houses.csv", index=False)
    assert main(["fit", "houses.csv", "--target", "price", *flags]) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "results").exists()


def with_a_rare_class(n_rare):
    return houses(60).assign(price=["rare"] * n_rare + ["a", "b"] * (30 - n_rare // 2))


@pytest.mark.filterwarnings("ignore:Fewer than 5 rows")
@pytest.mark.filterwarnings("ignore:Even the best")
def test_the_folds_give_way_to_a_rare_class_and_to_few_groups(monkeypatch, capsys):
    monkeypatch.setattr(assessment, "DRAWS", 5)
    brief = QUICK | {"target": "price", "steps": 4, "quiet": True}
    _, results = fastnet.find_network(with_a_rare_class(4), **brief)
    assert set(results.runs.folds) == {3}
    table = houses(60).assign(g=[*"abcd"] * 15)
    _, results = fastnet.find_network(table, group="g", **brief | {"quiet": False})
    assert set(results.runs.folds) == {3}
    assert "other groups may differ by more" in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("table", "remedy"),
    [(with_a_rare_class(2), "--test-fraction 0"), (houses(8), "fastnet.sweep")],
)
def test_a_split_that_cannot_be_made_gets_a_remedy_that_fit_takes(table, remedy):
    with pytest.raises(InputError, match=remedy):
        fastnet.find_network(table, target="price")


def test_test_rows_that_are_too_few_or_all_alike_are_said_to_be(capsys):
    brief = QUICK | {"target": "price", "steps": 4}
    _, results = fastnet.find_network(houses(15), **brief)
    said = " ".join(capsys.readouterr().out.split())
    assert results.assessment.low == -np.inf and "too few" in said and "clearly" not in said
    fastnet.find_network(houses(60), test_data=houses(9, 1).assign(price=1e5), **brief)
    assert "Its 9 test rows cannot score it" in " ".join(capsys.readouterr().out.split())


def test_the_model_replaces_no_table(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in "houses.csv", "new.csv":
        houses().to_csv(name, index=False)
    assert main(["fit", "houses.csv", "--target", "price", "--model", "new.csv", *FLAGS]) == 2
    assert "ends in .npz" in capsys.readouterr().err and len(pd.read_csv("new.csv")) == 400
