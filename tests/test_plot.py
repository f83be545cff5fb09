"""`plot` and `map` draw what plain pandas finds, and average over no setting."""

import io
import pickle

import matplotlib
import numpy as np
import pytest
from figure_checks import check_layout, words
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import fastnet
from fastnet.figures import scales
from fastnet.figures.colours import PRUNED_INK, VERDICT_COLOURS

SHORT = {"data": "moons", "val_fraction": 0.3, "steps": 30, "optimizer": "sgd", "quiet": True}
COLUMN = {"figure.figsize": (3.25, 2.5), "font.size": 9}


@pytest.fixture(scope="module")
def grid():
    return fastnet.run_sweep(**SHORT, width=[2, 8, 32], depth=[1, 3], lr=[0.01, 0.3])


@pytest.fixture(scope="module")
def edge():
    sweep = {"data": "diabetes", "lr": "logspace(1e-3, 10, 5)", "gain": [0.5, 1, 2], "width": 8}
    return fastnet.run_sweep(**SHORT | sweep)


@pytest.fixture(scope="module")
def halved():
    space = {"lr": "loguniform(1e-3, 1)", "width": "loguniform(2, 16)", "steps": 90, "seeds": 2}
    return fastnet.run_sweep(**SHORT | space, sample=18, halving=3)


def data_lines(panel):
    return [line for line in panel.lines if line.get_transform() == panel.transData]


def assert_lines(panel, *means):
    for line, mean in zip(data_lines(panel), means, strict=True):
        np.testing.assert_allclose(line.get_xydata(), mean.reset_index().to_numpy(float))


def test_lines_are_means_in_the_range_of_the_seeds(grid):
    figure = grid.plot(x="width", y=["train_loss", "val_loss"], hue="depth", col="lr")
    for panel, (_, runs) in zip(figure.axes, grid.runs.groupby("lr"), strict=True):
        groups = [
            some.groupby("width")[y]
            for _, some in runs.groupby("depth")
            for y in ("train_loss", "val_loss")
        ]
        assert_lines(panel, *(group.mean() for group in groups))
        for band, group in zip(panel.collections, groups, strict=True):
            assert set(band.get_paths()[0].vertices[:, 1]) == {*group.min(), *group.max()}
        assert panel.get_xscale() == "log"


def test_settings_with_no_place_take_one_or_are_held_and_named(grid):
    assert [len(data_lines(panel)) for panel in grid.plot("width").axes] == [2, 2]
    ax = Figure().subplots()
    assert grid.plot("width", "val_loss", hue="lr", ax=ax) is ax.figure
    deep = grid.runs.query("depth == 3").groupby("lr")
    assert_lines(ax, *(runs.groupby("width")["val_loss"].mean() for _, runs in deep))
    assert "Held fixed: depth 3 (of 1, 3)" in words(ax.figure)


def test_a_line_over_n_params_follows_one_setting(grid):
    some = grid.where("lr == 0.3")
    means = (runs.groupby("n_params")["score"].mean() for _, runs in some.runs.groupby("depth"))
    assert_lines(some.plot("n_params").axes[0], *means)


def test_steps_and_layers(grid):
    some = grid.where("lr == 0.3 and width == 8")
    curves = some.curves.dropna(subset="val_loss").groupby("depth")
    means = (rows.groupby("step")["val_loss"].mean() for _, rows in curves)
    assert_lines(some.plot("step", "val_loss").axes[0], *means)
    for step, asked in (0, 0), (30, None):
        layers = some.layers.query(f"step == {step}").groupby("depth")
        (panel,) = some.plot("layer", "grad_norm", step=asked).axes
        assert_lines(panel, *(rows.groupby("layer")["grad_norm"].mean() for _, rows in layers))
        assert panel.get_ylabel() == f"grad_norm at step {step}"
    deep = some.where("depth == 3")
    means = [rows.groupby("step")["z_std"].mean() for _, rows in deep.layers.groupby("layer")]
    assert_lines(deep.plot("step", "z_std").axes[0], *means)
    assert_lines(deep.plot("step", "z_std", layer=-1).axes[0], means[-1])


def test_probes_by_step_by_layer_and_by_setting():
    results = fastnet.run_sweep(**SHORT, width=[4, 8], probes=["sharpness", "rank"])
    sharp = results.probes.query("probe == 'sharpness'")
    means = (rows.groupby("step")["value"].mean() for _, rows in sharp.groupby("width"))
    assert_lines(results.plot("step", "sharpness").axes[0], *means)
    last = sharp.query("step == 30").groupby("width")["value"].mean()
    assert_lines(results.plot("width", "sharpness").axes[0], last)
    ranks = results.probes.query("probe == 'rank' and step == 0").groupby("width")
    means = (rows.groupby("layer")["value"].mean() for _, rows in ranks)
    assert_lines(results.plot("layer", "rank", step=0).axes[0], *means)


def test_all_rows_lie_at_their_number():
    results = fastnet.run_sweep(**SHORT, train_rows=[None, 10, 50], label_noise=[0, 0.2])
    (panel,) = results.plot("train_rows").axes
    means = (r.groupby("n_train")["score"].mean() for _, r in results.runs.groupby("label_noise"))
    assert_lines(panel, *means)
    for axes in panel, results.map("train_rows", "label_noise").axes[0]:
        assert [text.get_text() for text in axes.get_xticklabels()] == ["10", "50", "all"]


def test_an_outcome_on_x_gives_a_dot_for_each_run(grid):
    lines = data_lines(grid.plot("train_loss", "val_loss", ax=Figure().subplots()).axes[0])
    assert {line.get_linestyle() for line in lines} == {"None"}
    drawn = {tuple(point) for line in lines for point in line.get_xydata()}
    assert drawn == set(zip(grid.runs["train_loss"], grid.runs["val_loss"]))


def test_divergence_is_marked_and_never_averaged_away(edge):
    some = edge.where("gain == 1")
    means = some.runs.groupby("lr")["val_loss"].mean()
    assert 0 < np.isinf(means).sum() < len(means)
    (panel,) = some.plot("lr", "val_loss").axes
    assert_lines(panel, means.replace(np.inf, np.nan))
    (crosses,) = (line for line in panel.lines if line.get_marker() == "x")
    assert list(crosses.get_xdata()) == list(means.index[np.isinf(means)])


def test_a_map_holds_each_mean_in_its_cell_in_the_settings_units(edge):
    panel = edge.map("lr", "gain", "val_loss").axes[0]
    means = edge.runs.pivot_table("val_loss", "gain", "lr").replace(np.inf, np.nan)
    (image,) = panel.images
    np.testing.assert_allclose(image.get_array().filled(np.nan), means)
    left, right, bottom, top = image.get_extent()
    last_cell = right - (right - left) / 10, top - (top - bottom) / 6
    at = image.get_transform().transform(last_cell)
    np.testing.assert_allclose(at, panel.transData.transform((10, 2)))


def test_a_verdict_map_splits_a_cell_by_its_runs(edge):
    pixels = edge.map("lr", "gain").axes[0].images[0].get_array().reshape(15, 3, 4)
    runs = edge.runs.merge(edge.verdicts()).groupby(["gain", "lr"])["verdict"]
    assert runs.nunique().max() > 1
    for cell, (_, verdicts) in zip(pixels, runs, strict=True):
        assert sorted(map(to_hex, cell)) == sorted(verdicts.map(VERDICT_COLOURS))


@pytest.mark.parametrize("space", [np.linspace, np.geomspace])
@pytest.mark.parametrize("ends", [(1e-3, 100), (1.2345678, 1.2345679), (3e-9, 3.0001e-9)])
def test_the_ticks_of_a_fine_map_differ_and_say_where_they_are(space, ends):
    scale = scales.cells("lr", space(*ends, 300).tolist())
    assert len(set(scale.texts)) == len(scale.ticks) >= 2
    assert list(map(float, scale.texts)) == pytest.approx(scale.ticks, abs=np.ptp(ends) / 1000)


def test_pruned_configurations_are_grey_and_apart(halved):
    means = halved.runs.groupby(["status", "lr"])["score"].mean()
    (panel,) = halved.plot("lr").axes
    assert_lines(panel, means["completed"], means["pruned"])
    assert [line.get_color() == PRUNED_INK for line in panel.lines] == [False, True]
    assert {line.get_linestyle() for line in panel.lines} == {"None"}
    grey, coloured = halved.map("lr", "width", "score").axes[0].collections
    assert len(grey.get_offsets()) == len(means["pruned"])
    np.testing.assert_allclose(coloured.get_array(), means["completed"])


def test_all_is_legible_in_a_column(grid, edge, halved):
    with matplotlib.rc_context(COLUMN):
        for figure in (
            grid.plot("width", ["train_loss", "val_loss"], hue="depth"),
            edge.plot("lr", "val_loss"),
            edge.map("lr", "gain"),
            grid.map("lr", "width", "score", Figure(layout="constrained").subplots()),
            halved.plot("step", "val_loss", hue="width"),
        ):
            assert figure.get_figwidth() == 3.25
            check_layout(figure)


def test_the_users_style_is_followed_and_left_alone_and_pdfs_hold_truetype(grid):
    style = {"axes.prop_cycle": matplotlib.cycler(color="rg"), "lines.linewidth": 4}
    with matplotlib.rc_context(style):
        before = dict(dict.items(matplotlib.rcParams))
        for ax in None, Figure().subplots():
            figure = grid.plot("width", hue="depth", ax=ax)
            pickle.loads(pickle.dumps(figure)).savefig(pdf := io.BytesIO(), format="pdf")
            assert b"FontFile2" in pdf.getvalue() and b"Type3" not in pdf.getvalue()
        assert dict(dict.items(matplotlib.rcParams)) == before
    assert [(line.get_color(), line.get_linewidth()) for line in ax.lines] == [("r", 4), ("g", 4)]


def test_a_second_plot_keeps_the_first_in_sight(grid):
    ax = Figure().subplots()
    for y in "n_params", "val_accuracy":
        grid.where("depth == 1 and lr == 0.3").plot("width", y, ax=ax, yscale="linear")
    low, high = ax.get_ylim()
    assert all(low < y < high for line in ax.lines for y in line.get_ydata())


def test_data_sets_are_kept_apart_and_their_names_stay_text(tmp_path):
    rows = np.random.default_rng(0).normal(size=(60, 2))
    np.savez(odd := tmp_path / "_$^{$.npz", x=rows, y=rows.sum(axis=1) > 0)
    for data in "moons", odd:
        fastnet.run_sweep(**SHORT | {"data": data}, width=[2, 4], out=tmp_path / "out")
    results = fastnet.load(tmp_path / "out")
    by_width = results.plot("width")
    assert len(by_width.axes[0].lines) == 2
    for figure in by_width, results.plot("dataset"), results.map("width", "dataset"):
        with matplotlib.rc_context({"svg.fonttype": "none"}):
            figure.savefig(svg := io.StringIO(), format="svg")
        assert "_$^{$.npz" in svg.getvalue()


@pytest.mark.parametrize(
    ("call", "arguments", "message"),
    [
        ("plot", {"x": "widht"}, "Did you mean 'width'"),
        ("plot", {"x": "width", "y": "val_los"}, "Did you mean 'val_loss'"),
        ("plot", {"x": "width", "y": "status"}, "must be numbers"),
        ("plot", {"x": "width", "y": []}, "y is empty"),
        ("plot", {"x": "width", "y": "test_loss"}, "not measured"),
        ("plot", {"x": "test_loss"}, "Choose another x"),
        ("plot", {"x": "width", "hue": "width"}, "only one place"),
        ("plot", {"x": "step", "y": "val_auc"}, "only at the end"),
        ("plot", {"x": "layer", "y": "val_loss"}, "no value for each layer"),
        ("plot", {"x": "layer", "y": "z_std", "step": 29}, "Choose from: 0, 1"),
        ("plot", {"x": "step", "y": "z_std", "layer": 9}, "from 1 to 4"),
        ("plot", {"x": "step", "y": "z_std", "hue": "lr", "ax": Figure().subplots()}, "layer=1"),
        ("plot", {"x": "width", "col": "lr", "ax": Figure().subplots()}, "one panel"),
        ("plot", {"x": "width", "ax": Figure()}, "one matplotlib Axes"),
        ("plot", {"x": "width", "xscale": "logs"}, "Did you mean 'log'"),
        ("plot", {"x": "width", "col": "run_id", "row": "lr"}, "room for 36"),
        ("map", {"x": "lr", "y": "val_loss"}, "Use it as color"),
        ("map", {"x": "lr", "y": "width", "color": "verdit"}, "Did you mean 'verdict'"),
        ("map", {"x": "lr", "y": "width", "color": "run_id"}, "too many"),
    ],
)
def test_bad_arguments_name_the_remedy(grid, call, arguments, message):
    with pytest.raises(fastnet.InputError, match=message):
        getattr(grid, call)(**arguments)


def test_a_panel_that_shares_an_axis_keeps_its_neighbours_data_in_sight():
    results = fastnet.run_sweep(depth=[1, 2], lr=[1e-6, 1e-2], steps=100, quiet=True)
    panels = Figure().subplots(1, 2, sharey=True)
    for ax, condition in zip(panels, ["lr < 0.001", "lr > 0.001"]):
        results.where(condition).plot(x="depth", y="val_accuracy", ax=ax)
    low, high = panels[0].get_ylim()
    assert low <= results.runs.val_accuracy.min() and high >= results.runs.val_accuracy.max()
