"""Tables that carry their own chart."""

import json

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import fastnet
from fastnet.figures.chart import KINDS, Chart, Mark, Panel
from fastnet.figures.chart_drawing import draw
from fastnet.figures.charts import CHART_KEY, draw_charts, save_chart

TABLE = pd.DataFrame(
    {
        "depth": [4, 1, 2] * 2,
        "init": ["normal"] * 3 + ["he_normal"] * 3,
        "width": [8] * 3 + [16] * 3,
        "loss": [40.0, 10.0, 20.0, 0.4, 0.1, 0.2],
        "known": [np.nan, 100.0] + [np.nan] * 4,
    }
)
LOSS = [Panel("Loss", "depth", [Mark("dots", "loss")])]


def test_a_chart_is_plain_parquet_and_is_drawn_the_same_each_time(tmp_path):
    path = tmp_path / "study" / "loss.parquet"
    save_chart(TABLE, path, "A title", LOSS, hue="init", log=["loss"])
    pd.testing.assert_frame_equal(pd.read_parquet(path), TABLE)
    assert draw_charts(tmp_path) == [path.with_suffix(".png")]
    first = path.with_suffix(".png").read_bytes()
    assert first.startswith(b"\x89PNG")
    assert draw_charts(tmp_path)[0].read_bytes() == first


def test_each_panel_draws_its_own_rows_in_order_on_shared_scales():
    marks = [Mark("dots", "loss"), Mark("rings", "known", "published")]
    panels = [Panel(str(width), "depth", marks, {"width": width}) for width in (8, 16)]
    figure = draw(Chart("", panels, hue="init", labels={"loss": "final loss"}, log=["loss"]), TABLE)
    left, right = figure.axes
    points = [[line.get_xydata().tolist() for line in axes.lines] for axes in (left, right)]
    assert points == [[[[1, 10], [2, 20], [4, 40]], [[1, 100]]], [[[1, 0.1], [2, 0.2], [4, 0.4]]]]
    assert left.lines[0].get_color() == left.lines[1].get_color() != right.lines[0].get_color()
    low, high = left.get_ylim()
    assert low < 0.1 and high > 100 and right.get_ylim() == (low, high)
    assert (left.get_yscale(), left.get_xscale(), left.get_ylabel()) == (
        "log",
        "linear",
        "final loss",
    )
    legend = [text.get_text() for text in figure.legends[0].texts]
    assert legend == ["normal", "he_normal", "published"]


def test_a_heat_map_puts_each_value_in_its_cell():
    panel = Panel("", "depth", [Mark("heat", "width", value="loss")], y_limits=(4, 20))
    axes = draw(Chart("", [panel]), TABLE).axes[0]
    assert axes.collections[0].get_array().tolist() == [[10, 20, 40], [0.1, 0.2, 0.4]]
    assert axes.get_ylim() == (4, 20)


@pytest.mark.parametrize("kind", KINDS)
def test_every_mark_shows_and_survives_values_off_the_scale(kind, tmp_path):
    table = TABLE.assign(loss=[np.inf, 0, 2, np.nan, 1, 3], top=5.0)
    marks = [Mark(kind, "width" if kind == "heat" else "loss", "key", "top")]
    for name, where in (("full", {}), ("empty", {"width": np.int64(0)})):
        panels = [Panel("", "depth", marks, where)]
        save_chart(table, tmp_path / f"{name}.parquet", "", panels, hue="width", log=["loss"])
    empty, full = (path.read_bytes() for path in draw_charts(tmp_path))
    assert empty != full


def test_text_stays_text(tmp_path):
    text = r"$\nonsense$ <b>"
    table = TABLE.assign(init=["_hidden"] * 3 + [text] * 3)
    panels = [Panel(text, "depth", [Mark("line", "loss", text)])]
    options = {"caption": text, "hue": "init", "labels": {"loss": text}}
    save_chart(table, tmp_path / "text.parquet", text, panels, **options)
    svg = draw_charts(tmp_path, "svg")[0].read_text()
    assert svg.count(r"$\nonsense$ &lt;b&gt;") >= 5 and "_hidden" in svg


def test_other_parquet_files_are_left_alone(tmp_path):
    TABLE.to_parquet(tmp_path / "plain.parquet")
    fastnet.run_sweep(out=tmp_path / "sweep", steps=0, seeds=1, quiet=True)
    assert draw_charts(tmp_path) == []


@pytest.mark.parametrize(
    ("panels", "message"),
    [
        ([], "needs a panel"),
        ([Panel("", "depth", [Mark("lines", "loss")])], "lines"),
        ([Panel("", "depth", [Mark("line", "los")])], "los"),
        ([Panel("", "depth", [Mark("band", "loss")])], "second column"),
        ([Panel("", "init", [Mark("line", "loss")])], "not numbers"),
    ],
)
def test_a_chart_that_cannot_be_drawn_is_not_saved(panels, message, tmp_path):
    with pytest.raises(fastnet.InputError, match=message):
        save_chart(TABLE, tmp_path / "bad.parquet", "", panels)
    assert not list(tmp_path.iterdir())


def test_bad_names_and_damaged_files_are_refused_by_name(tmp_path):
    with pytest.raises(fastnet.InputError, match="must end in"):
        save_chart(TABLE, tmp_path / "loss.png", "", LOSS)
    with pytest.raises(fastnet.InputError, match="jpg"):
        draw_charts(tmp_path, "jpg")
    path = tmp_path / "loss.parquet"
    save_chart(TABLE, path, "", LOSS)
    table = pq.read_table(path)
    pq.write_table(table.replace_schema_metadata({CHART_KEY: json.dumps({"title": ""})}), path)
    for _ in range(2):
        with pytest.raises(fastnet.InputError, match=r"loss\.parquet cannot be drawn"):
            draw_charts(tmp_path)
        path.write_bytes(path.read_bytes()[:100])
