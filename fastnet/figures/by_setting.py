"""The score against each setting in turn, for configurations that form no grid."""

from typing import Any

from matplotlib.figure import Figure

from fastnet.analysis.axes import position, without_effect
from fastnet.analysis.importance import what_matters
from fastnet.analysis.reader import Reader
from fastnet.analysis.summary import higher_is_better
from fastnet.figures import suiting
from fastnet.figures.captions import caption
from fastnet.figures.cells import spread
from fastnet.figures.colours import DISTINCT, INK
from fastnet.figures.curves import draw_constant, score_points, score_scale
from fastnet.figures.header import PANELS_ACROSS, WIDTH, add_loose_panels, finish_loose
from fastnet.figures.holding import ordered
from fastnet.figures.layout import Layout, layout_of
from fastnet.figures.lines import draw_points
from fastnet.figures.panels import Panels
from fastnet.figures.series import Keys
from fastnet.figures.style import BODY, SMALL, StyledFigure, styled
from fastnet.figures.ticks import fits, set_scale
from fastnet.plumbing.errors import InputError

STAR: dict[str, Any] = {
    "marker": "*",
    "markersize": 11,
    "linestyle": "",
    "c": "#ee7733",
    "markeredgecolor": INK,
}


@styled()
def score_by_setting(results: Reader | Layout) -> Figure:
    """A panel for each setting, the most important first, with a dot for each configuration."""
    layout = layout_of(results)
    if not layout.axes:
        raise InputError("No setting varies in these runs. Sweep some first.")
    runs, table = layout.results.runs, layout.configurations.drop_duplicates("config_id")
    rank_by = table["rank_by"].iloc[0]
    constant = runs[f"constant_{rank_by}"].mean()
    y = score_scale(rank_by, table["score"], constant)
    figure, keys = StyledFigure(), Keys()
    keys.explain("a configuration", marker="o", markersize=4, linestyle="", color=DISTINCT[0])
    shares = (
        {} if layout.importance is None else layout.importance.set_index("setting")["importance"]
    )
    for panel, setting in zip(add_loose_panels(figure, len(layout.axes)), layout.by_importance):
        rows = table[~without_effect(table, setting)]
        values = ordered(layout.results, rows, setting)
        x, places = suiting.scattered_scale(
            setting, values, runs[runs["config_id"].isin(rows["config_id"])]
        )
        at = places[position(rows, setting, values)] + x.counts * spread(rows["config_id"])
        set_scale(panel.xaxis, x)
        set_scale(panel.yaxis, y)
        if x.are_names and not fits(x, WIDTH / PANELS_ACROSS - 0.7, SMALL):
            panel.tick_params("x", labelrotation=90)
        share = f": {shares[setting]:.0%}" if setting in shares else ""
        panel.set_title(setting + share, {"size": BODY, "weight": "bold"}, "left")
        panel.grid(axis="y")
        panels = Panels({(0, 0): panel}, x, y, [DISTINCT[0]], keys)
        points = score_points(rows, runs).assign(x=at, rows=0, columns=0, hue=0)
        points[["low", "high"]] = float("nan")  # the intervals would hide the dots
        draw_points(panels, points, [{}], False, not higher_is_better(rank_by))
        draw_constant(panels, constant)
        if rows["rank"].iloc[0] == 1:
            panel.plot(at[0], rows["score"].iloc[0], zorder=5, markeredgewidth=0.5, **STAR)
    keys.explain("the best", markeredgewidth=0.5, **STAR)
    for panel in figure.axes:
        if panel.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            panel.set_ylabel(rank_by)
    text = caption(layout.results, runs, layout.axes, layout.with_other_datasets([]))
    text += "" if layout.importance is None else f" {what_matters(layout.importance)}"
    title = f"Mean {rank_by} against each setting, while all the others vary too"
    return finish_loose(figure, len(layout.axes), title, text, [keys])
