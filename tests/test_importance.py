"""Which settings matter, against planted answers; and how a sampled sweep is described."""

import numpy as np
import pandas as pd
import pytest
from figure_checks import check_layout, words

import fastnet
from fastnet import figures
from fastnet.analysis.importance import importance_in, what_matters
from fastnet.figures.colours import PRUNED_INK
from fastnet.figures.files import FIGURES
from fastnet.report.page import page
from fastnet.report.terminal import ranking

SHORT = {"data": "moons", "val_fraction": 0.3, "width": 8, "steps": 90, "seeds": 2, "quiet": True}
SPACE = {"lr": "loguniform(1e-6, 0.03)", "eps": "loguniform(1e-12, 1e-10)", "depth": [1, 2]}


def planted(settings, score):
    table = settings.assign(score=score, depth=2).sort_values("score", ascending=False)
    table = table.assign(rank=np.arange(1, len(table) + 1)).reset_index(drop=True)
    return importance_in(table, list(settings)).set_index("setting")


def drawn(n):
    random = np.random.default_rng(1)
    numbers = {name: random.random(n) for name in ("lr", "dropout", "bias_std")}
    return pd.DataFrame(numbers | {"activation": random.choice(["relu", "tanh"], n)})


def test_shares_that_add_up_are_recovered():
    # The scores are uniform, and so as good as ranks. A half holds a quarter of their variance.
    s = drawn(300)
    found = planted(s, s["lr"] + (s["activation"] == "tanh"))["importance"]
    expected = {"activation": 0.75, "lr": 0.25, "dropout": 0, "bias_std": 0}
    assert found.to_dict() == pytest.approx(expected, abs=0.1)
    assert found[["dropout", "bias_std"]].max() < 0.01


def test_settings_that_act_only_together_both_matter():
    s = drawn(300)
    found = planted(s, (s["lr"] - 0.5) * np.where(s["activation"] == "tanh", 1, -1))
    assert found["importance"][["lr", "activation"]].min() > 0.8  # 1, in theory
    assert found["importance"][["dropout", "bias_std"]].max() < 0.01


def test_noise_makes_nothing_matter():
    found = planted(drawn(300), np.random.default_rng(2).random(300)).reset_index()
    assert found["explained"].max() < 0.1
    assert what_matters(found) == (
        "No setting clearly moves the ranking. "
        "The settings explain only 0% of it: sample more, or add seeds."
    )


def test_a_full_grid_is_exact():
    grid = pd.MultiIndex.from_product(
        [range(4), range(2), range(3)], names=["lr", "clip", "warmup"]
    )
    s = grid.to_frame(index=False)
    found = planted(s, s["lr"] + 4 * s["clip"])["importance"]
    assert found.to_dict() == pytest.approx({"clip": 4 / 5.25, "lr": 1.25 / 5.25, "warmup": 0})


@pytest.fixture(scope="module")
def sampled():
    return fastnet.run_sweep(**SHORT | SPACE, sample=40, halving=3)


def test_a_sampled_sweep_says_what_matters_everywhere(sampled, monkeypatch):
    table = sampled.importance().set_index("setting")["importance"]
    assert table["lr"] > 0.5 and table["eps"] < 0.05
    monkeypatch.setattr("fastnet.report.page._figures", lambda *_: ())
    for text in ranking(sampled), page(sampled, ""):
        assert f"lr {table['lr']:.0%}" in " ".join(text.split())


def test_too_little_to_go_by_is_refused(sampled):
    few = sampled.only(sampled.summary()["best_run_id"][:8])
    with pytest.raises(fastnet.InputError, match="Sample at least 20"):
        few.importance()
    assert "matters" not in ranking(few) + words(figures.score_by_setting(few))
    with pytest.raises(fastnet.InputError, match="No setting varies"):
        sampled.only(sampled.runs["run_id"][:1]).importance()


def test_a_sampled_sweeps_figures_show_every_configuration_and_keep_the_pruned_apart(sampled):
    layout = figures.Layout(sampled)
    means = sampled.runs.groupby(["status", "lr"])["score"].mean()
    by_setting = figures.score_by_setting(layout)
    panel = by_setting.axes[0]
    assert panel.get_title("left").startswith("lr: ") and len(by_setting.axes) == 3
    for line, status in zip(panel.lines, ["completed", "pruned"]):
        np.testing.assert_allclose(sorted(line.get_xydata().tolist()), means[status].reset_index())
        assert (line.get_color() == PRUNED_INK) == (status == "pruned")
    (dots,) = figures.verdict_map(layout).axes[0].collections
    assert sorted(dots.get_offsets()[:, 0]) == sorted(sampled.summary()["lr"])
    for name in "score_by_setting", "score_map", "loss_curves", "gradient_heat_map":
        check_layout(FIGURES[name][0](layout))


def test_a_pruned_cell_shows_no_score():
    results = fastnet.run_sweep(**SHORT, depth=[1, 2, 3], lr=[1e-5, 1e-3, 0.03], halving=3)
    summary = results.summary()
    finished = {f"{score:.3f}" for score in summary["score"][summary["n_pruned"] == 0]}
    for draw in figures.score_map, figures.verdict_map:
        cells = {text.get_text().split("\n")[-1] for text in draw(results).axes[0].texts}
        assert cells - {""} == {"pruned", *finished}


def test_no_setting_matters_by_more_than_all_of_them_explain():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(200, 5)), rng.normal(size=200)
    space = {"lr": "loguniform(1e-4, 1e-3)", "dropout": "uniform(0, 0.1)", "width": [4, 5, 6, 7]}
    results = fastnet.run_sweep(data=noise, **space, gain="uniform(0.9, 1)", sample=24, steps=5)
    table = results.importance()
    assert (table.importance <= table.explained).all()
