"""Depth x width maps: a cell for each configuration."""

from collections import Counter
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from fastnet.analysis.reader import Reader
from fastnet.analysis.summary import higher_is_better
from fastnet.figures import scales
from fastnet.figures.colours import INK, VERDICT_COLOURS
from fastnet.figures.layout import PANELS, Layout, View, view_of
from fastnet.figures.sheet import Sheet
from fastnet.figures.style import styled
from fastnet.plumbing.wording import spell_score

CELL, BARE_CELL = (0.8, 0.36), (0.25, 0.16)  # inches, with and without a text in it
MOST_TEXTS, MOST_TEXTS_ACROSS = 600, 20


def _sheet(view: View) -> tuple[Sheet, bool]:
    """The sheet, and whether its cells have room for text."""
    x, y = (scales.categories(view.places.get(p, ""), view.values.get(p, [])) for p in "xy")
    n = {place: len(view.values.get(place, [None])) for place in ("x", "y", *PANELS)}
    across = n["x"] * (
        n["columns"] if min(n["rows"], n["columns"]) > 1 else min(4, n["rows"] * n["columns"])
    )
    roomy = len(view.configurations) <= MOST_TEXTS and across <= MOST_TEXTS_ACROSS
    width, height = CELL if roomy else BARE_CELL
    sheet = Sheet(view, x, y, (max(1.9, n["x"] * width), max(0.6, n["y"] * height)))
    for panel in sheet.panels.values():
        panel.set_frame_on(False)
    return sheet, roomy


def _cells(panel: Axes, cells: list[tuple[float, float, float]], **style: Any) -> None:
    """Each cell is (left, right, y)."""
    corners = [[(a, y - 0.5), (b, y - 0.5), (b, y + 0.5), (a, y + 0.5)] for a, b, y in cells]
    panel.add_collection(PolyCollection(corners, **style), autolim=False)


def _whole_cells(rows: Any) -> list[tuple[float, float, float]]:
    return [(x - 0.5, x + 0.5, y) for x, y in zip(rows["x"], rows["y"])]


def _score_text(row: Any) -> str:
    return "diverged" if row.n_diverged == row.n_runs else spell_score(row.score)


@styled()
def verdict_map(results: Reader | Layout) -> Figure:
    """Each configuration's verdict and score. A cell is split where its runs differ."""
    view = view_of(results, "map")
    sheet, roomy = _sheet(view)
    runs = view.runs.drop_duplicates("run")
    tallies = {config: Counter(rows) for config, rows in runs.groupby("config_id")["verdict"]}
    for panel, rows in sheet.each(view.configurations):
        cells, colours = [], []
        for row in rows.itertuples():
            tally, left = tallies[row.config_id], row.x - 0.5
            for verdict in (name for name in VERDICT_COLOURS if name in tally):
                cells.append((left, left := left + tally[verdict] / tally.total(), row.y))
                colours.append(VERDICT_COLOURS[verdict])
            if roomy:
                commonest, n = tally.most_common(1)[0]
                text = f"{commonest if 2 * n > tally.total() else 'mixed'}\n{_score_text(row)}"
                panel.text(row.x, row.y, text, ha="center", va="center", linespacing=1.1)
        _cells(panel, cells, facecolors=colours, linewidths=0)
        _cells(panel, _whole_cells(rows), facecolors="none", edgecolors="white", linewidths=1.2)
    for verdict, colour in VERDICT_COLOURS.items():
        if n := (runs["verdict"] == verdict).sum():
            sheet.keys[f"{n:,} {verdict}"] = Patch(color=colour)
    numbers = f", with the mean {view.configurations['rank_by'].iloc[0]}" if roomy else ""
    return sheet.finish(f"Which networks learned{numbers}", tally=False)


@styled()
def score_map(results: Reader | Layout) -> Figure:
    """Each configuration's mean score, on a scale from a constant predictor's to the best."""
    view = view_of(results, "map")
    sheet, roomy = _sheet(view)
    table = view.configurations
    rank_by = table["rank_by"].iloc[0]
    constant = view.runs[f"constant_{rank_by}"].mean()
    if higher_is_better(rank_by):
        low, high = constant, max(table["score"].max(), constant + 0.1)
        shades = ScalarMappable(Normalize(low, high), "viridis")
    else:
        low, high = 0, constant or 1
        shades = ScalarMappable(Normalize(low, high), "viridis_r")
    hatched: dict[str, Any] = {"hatch": "///", "edgecolor": "#999999", "linewidth": 0}
    for panel, rows in sheet.each(table):
        colours = shades.to_rgba(rows["score"].clip(low, high).to_numpy())
        _cells(panel, _whole_cells(rows), facecolors=colours, edgecolors="white", linewidths=1.2)
        if (diverged := rows["n_diverged"] > 0).any():
            _cells(panel, _whole_cells(rows[diverged]), facecolor="none", **hatched)
            sheet.keys["some or all runs diverged"] = Patch(facecolor="none", **hatched)
        for row, colour in zip(rows.itertuples(), colours) if roomy else ():
            ink = INK if np.dot(colour[:3], (0.3, 0.6, 0.1)) > 0.5 else "white"
            backing = {"color": tuple(colour), "pad": 1} if row.n_diverged else None
            panel.text(
                row.x, row.y, _score_text(row), ha="center", va="center", c=ink, bbox=backing
            )
    bar = scales.linear("", low, high)
    inside = [i for i, tick in enumerate(bar.ticks) if low <= tick <= high]
    bar = bar._replace(ticks=[bar.ticks[i] for i in inside], texts=[bar.texts[i] for i in inside])
    title = f"Mean {rank_by}: a constant predictor scores {spell_score(constant)}"
    return sheet.finish(title, tally=False, bar=(shades, bar))
