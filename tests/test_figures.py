"""What the figures show, and that no text in them overlaps another or leaves the page."""

import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from figure_checks import check_layout, texts, words
from matplotlib.colors import to_hex

import fastnet
from fastnet import figures
from fastnet.figures import scales
from fastnet.figures.cli import main
from fastnet.figures.colours import VERDICT_COLOURS
from fastnet.figures.files import FIGURES

SHORT = {"data": "moons", "width": 8, "steps": 30, "seeds": 2, "optimizer": "sgd"}
SWEEPS = {
    "one run": {"seeds": 1},
    "grid": {
        "depth": [0, 2, 30],
        "width": [8, 16],
        "activation": ["relu", "sigmoid"],
        "init": ["small_normal", "normal"],
        "lr": [0.01, 0.1],
    },
    "all diverged": {"data": "diabetes", "depth": [20, 60], "init": "normal", "gain": 5},
    "long names": {
        "hidden": ["-".join(["8"] * 40), "8-4", "8-8"],
        "activation": ["leaky_relu(0.123456789)", "softsign"],
        "clip": [None, 1],
        "lr": [0, 0.1],
        "val_fraction": 0,
        "rank_by": "train_loss",
    },
}


@pytest.fixture(scope="module")
def layouts():
    return {name: figures.Layout(fastnet.run_sweep(**SHORT | s)) for name, s in SWEEPS.items()}


@pytest.mark.parametrize("sweep", SWEEPS)
def test_no_text_overlaps_or_is_cut_off(layouts, sweep):
    for draw, needs in FIGURES.values():
        if not needs & {"validation", "scattered"}:
            check_layout(figure := draw(layouts[sweep]))
            assert "Held fixed" in words(figure)


@pytest.mark.parametrize(("x", "fault"), [(0.99, "cut off"), (0.45, "overlap")])
def test_the_layout_check_catches_a_stray_text(layouts, x, fault):
    figure = figures.loss_curves(layouts["one run"])
    figure.text(x, 0.03, "a stray text", size=20)
    with pytest.raises(AssertionError, match=fault):
        check_layout(figure)


def test_gradients_are_the_rms_of_the_table_with_the_prediction():
    results = fastnet.run_sweep(**SHORT, depth=3)
    first = results.layers.query("step == 0").merge(results.theory())
    (panel,) = figures.gradient_by_layer(results).axes
    for line, column in zip(panel.lines, ["predicted_grad_norm", "grad_norm"], strict=True):
        expected = (first[column] ** 2).groupby(first["layer"]).mean() ** 0.5
        np.testing.assert_allclose(line.get_ydata(), expected)


def test_the_loss_curve_is_the_median_at_the_best_rate():
    results = fastnet.run_sweep(**SHORT | {"seeds": 3}, depth=[1, 2], lr=[1e-6, 0.1])
    figure = figures.loss_curves(results)
    expected = (
        results.curves.query("lr == 0.1 and depth == 2").groupby("step")["mean_loss"].median()
    )
    np.testing.assert_allclose(figure.axes[0].lines[-1].get_ydata()[1:], expected[1:])
    assert "lr at its best for each (0.1)" in words(figure)


def test_divergence_and_underflow_are_marked(layouts):
    assert "exactly 0" in words(figures.gradient_by_layer(layouts["grid"]))
    for name in ("loss_curves", "gradient_heat_map", "score_map", "verdict_map", "score_by_rate"):
        assert "diverged" in words(FIGURES[name][0](layouts["all diverged"])), name


@pytest.mark.parametrize("rank_by", ["val_r2", "val_loss"])
def test_rates_show_whole_intervals_and_divergence_off_the_scale(rank_by):
    sweep = {"data": "diabetes", "steps": 300, "lr": [0.01, 100], "rank_by": rank_by}
    results = fastnet.run_sweep(**SHORT | sweep)
    check_layout(figure := figures.score_by_rate(results))
    (panel,) = figure.axes
    best = results.summary().iloc[0]
    ends = [best["score_low"], best["score_high"]]
    (bar,) = panel.collections[-1].get_segments()
    np.testing.assert_allclose(bar, [[0.01, end] for end in ends])
    (strip,) = (patch.get_window_extent() for patch in panel.patches)
    (cross,) = (line for line in panel.lines if line.get_marker() == "x")
    assert strip.contains(*cross.get_transform().transform(cross.get_xydata()[0]))
    assert (strip.y0 > panel.bbox.y0 + 1) == (rank_by == "val_loss")
    for value in (*ends, results.runs[f"constant_{rank_by}"].mean()):
        point = panel.transData.transform((0.01, value))
        assert panel.bbox.contains(*point) and not strip.contains(*point)


def test_loss_curves_count_the_diverged_runs_of_each_panel():
    results = fastnet.run_sweep(**SHORT | {"data": "diabetes"}, depth=[1, 20], init="normal")
    n = (results.runs["status"] == "diverged").sum()
    assert 0 < n < len(results)
    assert f"{n} of {len(results)} diverged" in words(figures.loss_curves(results))


def test_a_prediction_is_in_the_legend_only_where_it_can_be_seen():
    results = fastnet.run_sweep(**SHORT, depth=[0, 2], norm="batch")
    said = words(figures.gradient_by_layer(results.where("depth == 2")))
    assert "mean-field prediction" not in said and "no prediction" in said
    dash, dot = figures.gradient_by_layer(results.where("depth == 0")).axes[0].lines
    assert dash.get_markersize() > 3 * dot.get_markersize()


def test_a_caption_states_no_width_for_uneven_layers():
    results = fastnet.run_sweep(**SHORT | {"width": None}, hidden=["4-8", "8-4", "8-8"])
    assert "width" not in words(figures.loss_curves(results))
    assert "width 8" in words(figures.loss_curves(results.where("hidden == '8-8'")))


def test_a_caption_states_an_optimizers_setting_only_if_it_was_changed():
    results = fastnet.run_sweep(**SHORT | {"optimizer": ["sgd", "adam"], "steps": 0}, beta2=0.9)
    caption = figures.Layout(results).view("map").caption
    assert "beta2 0.9" in caption and "beta1" not in caption


def test_a_caption_names_epochs_beside_steps(tmp_path):
    grid = {"depth": [1, 2], "activation": ["relu", "tanh"], "init": ["he_normal", "normal"]}
    for length in ({"steps": 30}, {"steps": None, "epochs": 1}):
        fastnet.run_sweep(out=tmp_path / "out", **SHORT | grid | length)
    said = words(figures.loss_curves(fastnet.load(tmp_path / "out")))
    assert "length 1 epoch (of 1 epoch, 30 steps)" in said


@pytest.mark.parametrize(
    ("high", "last"), [(1e4, ["8000", "10000"]), (1e6, ["8e5", "1e6"]), (1e-3, ["0.0008", "0.001"])]
)
def test_a_linear_axis_has_one_notation(high, last):
    texts = scales.linear("", 0, high).texts
    assert [texts[0], *texts[-2:]] == ["0", *last]


def test_a_value_keeps_its_colour_when_runs_are_left_out(layouts):
    def colour_of_depth_2(figure):
        legend = figure.legends[-1]
        by_label = dict(zip((t.get_text() for t in legend.texts), legend.legend_handles))
        return by_label["depth 2"].get_color()

    narrowed = figures.units_by_layer(layouts["grid"].results.where("depth >= 2"))
    assert colour_of_depth_2(narrowed) == colour_of_depth_2(figures.loss_curves(layouts["grid"]))


def test_a_setting_with_no_place_is_held_at_the_latest_sweeps_value(tmp_path):
    grid = {"depth": [1, 2], "activation": ["relu", "tanh"], "init": ["he_normal", "normal"]}
    for data, steps in (("circles", 10), ("moons", 40), ("moons", 10)):
        fastnet.run_sweep(out=tmp_path / "out", **SHORT | grid | {"steps": steps, "data": data})
    results = fastnet.load(tmp_path / "out")
    said = words(figures.loss_curves(results))
    assert "Held fixed: moons" in said and "steps 10 (of 10, 40)" in said
    assert "Not shown: circles" in said
    assert "steps 40" in words(figures.loss_curves(results.where("steps == 40")))


def test_a_map_gives_the_rate_a_free_side_and_shows_every_run(tmp_path):
    fine = {"lr": "logspace(1e-3, 100, 45)", "gain": "logspace(0.1, 10, 20)", "depth": [1, 2]}
    sweep = SHORT | fine | {"data": "diabetes", "val_fraction": 0.2, "seeds": 1, "steps": 10}
    results = fastnet.run_sweep(**sweep)
    check_layout(figure := figures.verdict_map(results))
    runs = results.runs.merge(results.verdicts())
    assert f"{(runs['verdict'] == 'exploding').sum():,} exploding" in words(figure)
    for panel, (_, some) in zip(figure.axes, runs.groupby("depth"), strict=True):
        cells = some.sort_values(["gain", "lr"])["verdict"].map(VERDICT_COLOURS)
        assert list(map(to_hex, panel.images[0].get_array().reshape(-1, 4))) == list(cells)
    n_diverged = runs.query("gain == 0.1")["status"].eq("diverged").sum()
    at_best = figures.loss_curves(results.where("gain == 0.1"))
    assert f"Of the 88 runs left out, {n_diverged} diverged" in words(at_best)


def test_a_large_sweep_is_judged_view_by_view_and_its_logs_are_read_for_some_seeds(monkeypatch):
    monkeypatch.setattr("fastnet.figures.layout.FEW_RUNS", 0)
    monkeypatch.setattr("fastnet.figures.layout.MOST_RUNS", 0)
    sweep = SHORT | {"val_fraction": 0.2, "seeds": 12, "init": ["zeros", "he_normal"]}
    layout = figures.Layout(results := fastnet.run_sweep(**sweep))
    said = words(figures.loss_curves(layout))
    assert "Over 10 seeds" in said and "seeds from 10 up" in said
    assert list(layout.view("map").judged["verdict"]) == list(results.verdicts()["verdict"])


def test_the_command_takes_places(tmp_path, monkeypatch, capsys):
    fastnet.run_sweep(out=tmp_path, **SHORT | {"steps": 0}, depth=[1, 2], gain=[1, 2], lr=[0.1, 1])
    layouts = []
    monkeypatch.setattr(figures, "draw_all", lambda layout, *_, **__: layouts.append(layout) or [])
    assert main([str(tmp_path), "--x", "lr", "--y", "gain", "--row", "depth"]) == 0
    assert layouts[0].view("map").places == {"x": "lr", "y": "gain", "rows": "depth"}
    assert main([str(tmp_path), "--x", "gian"]) == 2
    assert "Did you mean 'gain'" in capsys.readouterr().err


def test_places_can_be_chosen(layouts):
    results = layouts["grid"].results
    figure = figures.loss_curves(figures.Layout(results, hue="lr", columns="width", rows="depth"))
    assert figure.axes[-1].get_title("left") == "width 16, depth 30"
    with pytest.raises(fastnet.InputError, match="Did you mean 'width'"):
        figures.Layout(results, hue="widht")


def test_users_text_is_not_mathtext_and_their_style_is_left_alone(tmp_path):
    name = r"$\nonsense{$ 数据"
    rows = np.random.default_rng(0).normal(size=(60, 2))
    np.savez(tmp_path / "a.npz", x=rows, y=rows[:, 0] > 0)
    results = fastnet.run_sweep(**SHORT | {"data": tmp_path / "a.npz"})
    results = results.where(f"init != {name!r}")
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        before = dict(dict.items(matplotlib.rcParams))
        figure = figures.loss_curves(results)
        assert figure._repr_png_().startswith(b"\x89PNG")
        assert dict(dict.items(matplotlib.rcParams)) == before
    assert "nonsense{$" in words(figure)
    assert not any(text.get_parse_math() for text in texts(figure))


def test_the_command_redraws_every_folder_and_stale_figures_go(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for out in ("results/a", "results/study/b"):
        results = fastnet.run_sweep(out=out, **SHORT | {"steps": 0})
    assert main(["--format", "svg"]) == main(["results/study", "--format", "pdf"]) == 0
    assert b"<svg" in (tmp_path / "results/a/figures/verdict_map.svg").read_bytes()
    drawn = tmp_path / "results/study/b/figures"
    assert (drawn / "verdict_map.pdf").read_bytes().startswith(b"%PDF")
    assert (drawn / "verdict_map.svg").exists()
    (drawn / "score_by_rate.pdf").write_bytes((drawn / "verdict_map.pdf").read_bytes())
    (drawn / "mine.png").touch()
    paths = figures.draw_all(results, drawn)
    assert set(drawn.iterdir()) == {*paths, drawn / "mine.png"}
    assert drawn / "score_by_rate.pdf" not in paths


@pytest.mark.parametrize("argv", [[], ["."], ["missing"], ["--wher", "x"]])
def test_bad_arguments_exit_with_2_and_write_nothing(tmp_path, monkeypatch, capsys, argv):
    monkeypatch.chdir(tmp_path)
    assert main(argv) == 2
    assert capsys.readouterr().err.startswith("error: ")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["figures", "report"])
def test_help_needs_no_heavy_import(command):
    argv = [sys.executable, "-X", "importtime", "-m", f"fastnet.{command}", "--help"]
    done = subprocess.run(argv, capture_output=True, text=True, check=True)
    assert "--where" in done.stdout
    assert "numpy" not in done.stderr


@pytest.mark.parametrize("place", ["paper", "out/figures"])
def test_a_users_own_figures_are_neither_deleted_nor_replaced(tmp_path, place):
    results = fastnet.run_sweep(out=tmp_path / "out", **SHORT | {"steps": 0})
    (folder := tmp_path / place).mkdir()
    mine = [folder / name for name in ("loss_curves.pdf", "verdict_map.svg", "verdict_map.png")]
    for path in mine:
        figures.verdict_map(results).savefig(path)
    before = [path.read_bytes() for path in mine]
    with pytest.warns(UserWarning, match="verdict_map.png was not drawn by fastnet"):
        drawn = figures.draw_all(results, folder)
    assert [path.read_bytes() for path in mine] == before
    assert set(folder.iterdir()) - set(mine) == set(drawn) != set()
