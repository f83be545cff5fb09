"""Summaries, comparisons and conditions, on made-up runs whose answers are known."""

from itertools import product

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

from fastnet import InputError, Results
from fastnet.analysis.groups import conditions_on, describe
from fastnet.report.terminal import ranking
from fastnet.settings.table import SETTINGS
from fastnet.store.read import Source
from fastnet.store.schema import SCHEMAS

SCORE = "val_balanced_accuracy"
USUAL = {name: s.default for name, s in SETTINGS.items() if s.column} | {
    "batch_size": "32",
    "base_width": None,
    "lr": 0.001,
    "weight_decay": 0.0,
    "data_fingerprint": "f0",
    "n_features": 4,
    "n_outputs": 2,
}


class Tables(Source):
    def __init__(self, runs, sweeps=()):
        self.runs, self._sweeps = pa.Table.from_pylist(runs, SCHEMAS["runs"]), list(sweeps)

    def read(self, table, columns=None, run_ids=None, where=None):
        assert table == "runs"
        return self.runs

    def sweeps(self):
        return self._sweeps


def made_up(scores, folds=(None,), **settings):
    """One configuration's runs, by seed and then by fold. A score of None is a diverged run."""
    row = USUAL | settings
    row.setdefault("n_logged", 10)
    row["hidden"] = row["hidden"] or "-".join([str(row["width"])] * row["depth"])
    config = repr(sorted((k, v) for k, v in row.items() if k not in ("n_logged", "data")))
    return [
        row
        | {"run_id": f"{config} {seed} {fold} {row['n_logged']}", "config_id": config}
        | {"seed": seed, "fold": fold, "status": "diverged" if score is None else "completed"}
        | {SCORE: score or 0.0, "val_loss": np.inf if score is None else 1 - score}
        | {f"constant_{SCORE}": 0.5}
        for (seed, fold), score in zip(product(range(len(scores)), folds), scores)
    ]


def results_of(*configurations, sweeps=()):
    return Results(Tables([run for runs in configurations for run in runs], sweeps))


def t_interval(values):
    return stats.ttest_1samp(values, 0).confidence_interval()


def test_summary_has_students_interval_and_the_best_first():
    scores = [0.71, 0.74, 0.70, 0.77]
    summary = results_of(made_up([0.6] * 4, depth=1), made_up(scores)).summary()
    assert summary["depth"].tolist() == [2, 1]
    assert summary["n_seeds"].tolist() == [4, 4]
    found = summary.loc[0, [SCORE, f"{SCORE}_low", f"{SCORE}_high"]].tolist()
    assert found == pytest.approx([np.mean(scores), *t_interval(scores)])


def test_one_run_has_no_interval():
    assert results_of(made_up([0.7])).summary()["score_low"].isna().all()


def test_more_seeds_do_not_hide_what_the_folds_disagree_on():
    by_fold = np.array([0.60, 0.65, 0.70])
    scores = (by_fold + np.linspace(-0.001, 0.001, 10)[:, None]).ravel()
    row = results_of(made_up(scores, folds=range(3))).summary().iloc[0]
    assert (row["n_seeds"], row["n_runs"]) == (10, 30)
    assert (row["score_low"], row["score_high"]) == pytest.approx(t_interval(by_fold))


def test_a_diverged_seed_counts_against_its_configuration():
    summary = results_of(made_up([0.99, None, 0.99], lr=1.0), made_up([0.8] * 3)).summary()
    assert summary["n_diverged"].tolist() == [0, 1]
    assert summary["score"].tolist() == pytest.approx([0.8, 0.66])
    assert summary["val_loss"].tolist() == pytest.approx([0.2, np.inf])


def test_the_latest_sweep_chooses_what_ranks():
    sweep = {"data_fingerprint": "f0", "data_settings": USUAL, "rank_by": "val_loss"}
    sure = [run | {"val_loss": 0.01} for run in made_up([0.7], depth=1)]
    summary = results_of(made_up([0.9]), sure, sweeps=[sweep | {"rank_by": None}, sweep]).summary()
    assert summary[["depth", "score"]].iloc[0].tolist() == [1, 0.01]


def test_best_keeps_one_rate_for_each_of_the_other_settings():
    scores = {(1, 0.1): 0.9, (1, 0.01): 0.8, (8, 0.1): 0.5, (8, 0.01): 0.7}
    results = results_of(*(made_up([s], depth=d, lr=lr) for (d, lr), s in scores.items()))
    assert results.best()[["depth", "lr"]].to_numpy().tolist() == [[1, 0.1], [8, 0.01]]
    assert results.best(over="depth")["score"].tolist() == [0.9, 0.8]
    assert results.best(over=["depth", "lr"])["score"].tolist() == [0.9]


def test_settings_that_follow_from_others_are_not_axes():
    results = results_of(
        made_up([0.8]),
        made_up([0.7], optimizer="momentum", momentum=0.9, lr=0.01),
        made_up([0.6], optimizer="adamw", weight_decay=0.01),
        made_up([0.5], depth=0, width=0, activation="identity"),
    )
    assert results.axes == ["depth", "optimizer"]
    assert results.compare("optimizer")["difference"].tolist() == pytest.approx([-0.2, -0.1])
    assert results.compare("depth")["difference"].tolist() == pytest.approx([-0.3])


def test_a_run_stands_for_every_value_of_a_setting_that_it_ignores():
    heavy = [made_up([s], optimizer="momentum", momentum=m) for m, s in ((0.5, 0.7), (0.9, 0.9))]
    results = results_of(made_up([0.8]), *heavy)
    assert results.compare("optimizer")["difference"].tolist() == pytest.approx([-0.1, 0.1])
    assert len(results.compare("momentum")) == 1


def test_shapes_of_equal_depth_and_width_are_kept_apart():
    results = results_of(made_up([0.8]), made_up([0.7], hidden="64-32"), made_up([0.6], depth=1))
    assert results.axes == ["hidden"]
    assert len(results.best()) == 3
    with pytest.raises(InputError, match='Choose "hidden"'):
        results.compare("depth")


def test_compare_pairs_the_seeds_at_each_sides_best_rate():
    luck = np.array([0.5, 0.8, 0.6, 0.7])
    gain = np.array([0.020, 0.022, 0.019, 0.021])
    results = results_of(
        *(made_up(luck - loss, lr=lr) for lr, loss in ((0.01, 0.2), (0.1, 0), (1.0, 0.3))),
        *(made_up(luck + gain - (lr < 1) / 4, lr=lr, init="orthogonal") for lr in (0.01, 0.1, 1.0)),
    )
    (row,) = results.compare("init").to_dict("records")
    expected = stats.ttest_rel(luck + gain, luck).confidence_interval()
    assert (row["low"], row["high"]) == pytest.approx(expected)
    assert (row["init"], row["lr"]) == ("orthogonal", 1)
    assert (row["baseline"], row["baseline_lr"]) == ("he_normal", 0.1)
    assert row["lr_on_edge"] and not row["within_noise"]
    assert "orthogonal is better than he_normal" in row["finding"]
    assert "for orthogonal, 1, is on the edge: the highest" in row["finding"]
    assert results.compare("init", "orthogonal")["difference"][0] == pytest.approx(-gain.mean())


def test_compare_takes_noise_for_an_effect_one_time_in_twenty():
    rng = np.random.default_rng(0)
    grid = product(range(1, 401), ("he_normal", "normal"))
    runs = (made_up(rng.normal(0.7, 0.02, 3), width=w, init=init) for w, init in grid)
    table = results_of(*runs).compare("init")
    assert table["width"].tolist() == list(range(1, 401))
    assert stats.binomtest(int((~table["within_noise"]).sum()), 400, 0.05).pvalue > 0.001


def test_compare_uses_shared_seeds_only_and_names_divergence():
    (row,) = (
        results_of(made_up([0.8, 0.1, 0.1]), made_up([None], init="normal"))
        .compare("init")
        .to_dict("records")
    )
    assert (row["n_pairs"], row["difference"], row["within_noise"]) == (1, -0.8, True)
    assert "One pair" in row["finding"] and "With normal, 1 of 1 diverged" in row["finding"]


def by_r2(scores, **settings):
    """A score of -inf is a diverged run, and None a fold whose target is constant."""
    runs = made_up([None if s == -np.inf else 0.5 for s in scores], **settings)
    return [run | {SCORE: None, "val_r2": s, "constant_val_r2": 0} for run, s in zip(runs, scores)]


def test_folds_without_a_score_are_counted_and_announced():
    folds = {"folds": range(4), "n_logged": 10**6}
    results = results_of(
        by_r2([0.5, None, 0.6, 0.7], **folds), by_r2([0.1, None, 0.3, 0.2], init="normal", **folds)
    )
    row = results.summary().iloc[0]
    assert (row["n_runs"], row["score_n"], row["val_loss_n"]) == (4, 3, 4)
    assert (row["score"], row["score_low"]) == pytest.approx((0.6, t_interval([0.5, 0.6, 0.7]).low))
    assert "The means of val_r2 leave out 2 of 8 runs" in ranking(results)
    (row,) = results.compare("init").to_dict("records")
    assert row["n_pairs"] == 3 and "leaves out 1 of 4 pairs" in row["finding"]


@pytest.mark.parametrize(("rows_lost", "within_noise"), [(3, True), (40, False)])
def test_tied_accuracies_have_the_spread_of_one_row(rows_lost, within_noise):
    gap, half = rows_lost / 400, stats.t.ppf(0.975, 1) / 400 / np.sqrt(2)
    results = results_of(
        made_up([0.88] * 2, n_val=400), made_up([0.88 - gap] * 2, n_val=400, init="normal")
    )
    ends = results.summary().loc[0, ["score_low", "score_high"]].tolist()
    assert ends == pytest.approx([0.88 - half, 0.88 + half])
    (row,) = results.compare("init").to_dict("records")
    assert (row["low"], row["high"]) == pytest.approx((-gap - half, -gap + half))
    assert row["within_noise"] == within_noise


@pytest.mark.parametrize(
    ("mine", "theirs", "relation"),
    [
        (12, 0, "worse than"),
        (0, 4, "better than"),
        (14, 1, "worse than"),
        (1, 14, "better than"),
        (5, 4, "not shown to differ from"),
        (15, 15, "not shown to differ from"),
    ],
)
def test_divergence_counts_against_a_side(mine, theirs, relation):
    sides = (
        by_r2([-np.inf] * n + [0.3] * (15 - n), init=init)
        for n, init in ((mine, "normal"), (theirs, "he_normal"))
    )
    (row,) = results_of(*sides).compare("init").to_dict("records")
    assert row["finding"].startswith(f"init normal is {relation} he_normal")
    assert row["within_noise"] == relation.startswith("not")


def test_sides_that_share_no_seed_say_so():
    later = [run | {"seed": 5} for run in made_up([0.7], init="normal")]
    (row,) = results_of(made_up([0.8]), later).compare("init").to_dict("records")
    assert row["n_pairs"] == 0 and row["within_noise"] and "share no scored seed" in row["finding"]


def test_steps_and_epochs_are_one_axis():
    results = results_of(
        made_up([0.8], steps=1000), *(made_up([n / 20], steps=None, epochs=n) for n in (10, 3))
    )
    assert results.axes == ["length"]
    assert results.summary()["length"].tolist() == ["1,000 steps", "10 epochs", "3 epochs"]
    table = results.compare("steps", baseline=1000)
    assert table["length"].tolist() == ["3 epochs", "10 epochs"]
    assert table["difference"].tolist() == pytest.approx([-0.65, -0.3])
    assert table["finding"][0].startswith("3 epochs is not shown to differ from 1,000 steps")
    assert results.best(over="epochs")["score"].tolist() == [0.8]
    assert results.where("epochs > 0").axes == ["epochs"]


def test_data_sets_and_splits_are_never_mixed():
    results = results_of(
        made_up([0.9], data="a/wine.csv"),
        made_up([0.8], data="copy.csv", init="normal"),  # the same contents
        made_up([0.7], data="a/wine.csv", split_seed=1),
        made_up([0.6], data="b/wine.csv", data_fingerprint="f1"),
    )
    summary = results.summary().sort_values("score")
    assert summary["rank"].tolist() == [1, 1, 2, 1]
    assert summary["dataset"].nunique() == len(results.best(over="init")) == 3
    assert len(results.compare("init")) == 1


def test_versions_of_a_function_are_labelled_apart():
    versions = (made_up([0.7], activation="mine", activation_code=c) for c in ("aaa", "bbb"))
    assert set(results_of(*versions).runs["activation"]) == {"mine#aaa", "mine#bbb"}
    shapes = (made_up([0.7], init="mine", init_code="ccc", depth=d) for d in (1, 2))
    assert set(results_of(*shapes).runs["init"]) == {"mine"}


def test_the_most_finely_logged_of_equal_runs_is_kept():
    results = results_of(*(made_up([0.7, 0.8], n_logged=n) for n in (10, 30, 20)))
    assert results.runs["n_logged"].tolist() == [30, 30]


@pytest.fixture(scope="module")
def grid():
    points = product((1, 2, 4, 8), ("relu", "tanh"), ("32", "full"))
    return results_of(*(made_up([0.7], depth=d, activation=a, batch_size=b) for d, a, b in points))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.compare("activaton"), "Did you mean 'activation'"),
        (lambda r: r.best(over="rate"), "Unknown setting 'rate'"),
        (lambda r: r.compare("init"), "do not vary init. Choose from: depth, activation"),
        (lambda r: r.compare("depth", baseline=3), "Choose a baseline from: 1, 2, 4, 8"),
        (lambda r: r.where("dept == 2"), "Did you mean 'depth'"),
        (lambda r: r.where("depth == 3"), "depth: 1, 2, 4, 8"),
        (lambda r: r.where("depth = 2"), "Cannot read"),
        (lambda r: r.where("depth > relu"), "Cannot read"),
        (lambda r: r.where("1 < 2"), "Cannot read"),
        (lambda r: results_of().summary(), "no finished runs"),
    ],
)
def test_bad_input_gets_a_remedy(grid, call, message):
    with pytest.raises(InputError, match=message):
        call(grid)


@pytest.mark.parametrize(
    ("condition", "n_runs"),
    [
        ("depth == 2", 4),
        ("1 < depth <= 4 and activation == 'relu'", 4),
        ("activation in [relu, gelu] or depth == 8", 10),
        ("(depth != 1) & ~(batch_size == full)", 6),
        ("batch_size == 32", 8),
        ("batch_size > 100", 8),
        ("clip == none and not residual and lr == 1e-3", 16),
        ("width > depth", 16),
    ],
)
def test_where(grid, condition, n_runs):
    assert len(grid.where(condition)) == n_runs


def test_a_condition_may_round_as_the_figures_do():
    results = results_of(made_up([0.7], gain=2**0.5), made_up([0.7], gain=1.4))
    assert results.where("gain == 1.414").runs["gain"].tolist() == [2**0.5]


@pytest.mark.parametrize("call", ["depth.to_csv({!r})", "depth == open({!r}, 'w')"])
def test_a_condition_runs_no_code(grid, tmp_path, call):
    with pytest.raises(InputError):
        grid.where(call.format(str(tmp_path / "written")))
    assert not list(tmp_path.iterdir())


def test_a_set_of_runs_is_described_by_its_settings(grid):
    runs = grid.runs
    inside = ((runs["depth"] >= 4) & (runs["activation"] == "tanh")) | (runs["depth"] == 1)
    groups = describe(inside.to_numpy(), conditions_on(runs, grid.axes), runs["config_id"])
    assert set(groups) == {("depth >= 4, tanh", 4, 4), ("depth 1", 4, 4)}


def test_the_ranking_of_a_huge_sweep_reads_only_the_runs_table():
    common = {"n_logged": 10**6, "constant_train_loss": 1.0}
    results = results_of(
        made_up([0.9, 0.9], lr=0.1, train_loss=0.1, **common),
        made_up([0.8, 0.8], lr=0.03, train_loss=0.2, **common),
        made_up([0.5, 0.5], lr=0.01, train_loss=1.0, **common),
    )
    text = ranking(results)
    assert "4 learned    lr >= 0.03 (4 of 4)" in text
    assert text.splitlines()[-3] == "      2 failed"  # one configuration shows nothing of its lr
    assert "The best scores 0.900, and a constant predictor 0.500" in text
    assert "Its lr, 0.1, is the highest tried" in text


@pytest.mark.parametrize(
    ("condition", "meant"),
    [
        ("activation != rleu", "relu"),
        ("activation != 'rleu'", "relu"),
        ("activation in [relu, tahn]", "tanh"),
        ("not activation == tnah", "tanh"),
        ("status != divergd", "diverged"),
        ("depth == 2 or optimizer not in ['adma']", "adam"),
    ],
)
def test_a_misspelt_value_is_refused(grid, condition, meant):
    with pytest.raises(InputError, match=f"Did you mean '{meant}'"):
        grid.where(condition)


def test_a_real_value_may_be_absent_or_in_another_case(grid):
    assert len(grid.where("activation != gelu and status != diverged")) == len(grid)
    assert set(grid.where("activation != ReLU").runs.activation) == {"tanh"}


def test_the_summary_names_each_configurations_best_run():
    results = results_of(made_up([0.6, 0.5], depth=1), made_up([0.7, None, 0.9, 0.8, 0.9]))
    best = results.runs.set_index("run_id").loc[results.summary().best_run_id]
    assert best[["depth", "seed"]].to_numpy().tolist() == [[2, 2], [1, 0]]


def pruned(score, steps_done, **settings):
    runs = made_up([score] * 2, n_train=100, **settings)
    return [run | {"status": "pruned", "steps_done": steps_done} for run in runs]


def test_a_configuration_ranks_below_those_that_went_further():
    results = results_of(
        made_up([None, None], depth=1),
        pruned(0.99, 38, depth=2),
        pruned(0.8, 334, depth=3),
        pruned(0.7, 34, depth=4, steps=100),  # the same rung of a shorter run
        pruned(0.9, 34, depth=5, steps=100),
        made_up([0.6, 0.6], depth=6),
    )
    assert results.summary()["depth"].tolist() == [6, 5, 3, 4, 2, 1]
    found = results.compare("depth", baseline=6).set_index("depth")
    assert found.at[2, "finding"] == "depth 2 ranks below 6, as halving stopped 2 first."
    assert np.isnan(found.at[2, "difference"]) and not found.at[2, "within_noise"]
