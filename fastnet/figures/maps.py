"""Maps over two settings, such as depth and width: a cell for each configuration."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from fastnet.analysis.reader import Reader
from fastnet.analysis.summary import higher_is_better
from fastnet.figures import scales
from fastnet.figures.cells import MOST_APART, Cells, Dots, scattered
from fastnet.figures.colours import INK, VERDICT_COLOURS
from fastnet.figures.curves import score_points
from fastnet.figures.layout import Layout, View, view_of
from fastnet.figures.panels import grid_shape
from fastnet.figures.sheet import Sheet
from fastnet.figures.style import DPI, styled
from fastnet.plumbing.wording import spell_score

CELL, BARE_CELL = (0.8, 0.36), (0.25, 0.16)  # inches, with and without a text in it
FINE_SIDE = 2.8, 4.2  # inches, of a panel with many cells or dots: among several, and alone
MOST_TEXTS, MOST_TEXTS_ACROSS = 600, 20


def _sheet(view: View) -> tuple[Sheet, Cells | Dots, bool]:
    """The sheet, what fills it, and whether its cells have room for text."""
    n_x, n_y, *shape = (len(view.values.get(p, [None])) for p in ("x", "y", "rows", "columns"))
    side = FINE_SIDE[shape == [1, 1]]
    if view.is_scattered and {"x", "y"} <= view.places.keys():
        x, y, places = scattered(view.places, view.values, view.results.runs)
        sheet = Sheet(view, x, y, (side, side))
        return sheet, Dots(sheet, places), False
    x, y = (
        (scales.cells if n > MOST_APART else scales.categories)(
            view.places.get(place, ""), view.values.get(place, [])
        )
        for place, n in (("x", n_x), ("y", n_y))
    )
    roomy = len(view.configurations) <= MOST_TEXTS and n_y <= MOST_APART
    roomy &= n_x * grid_shape(*shape)[1] <= MOST_TEXTS_ACROSS
    width, height = (
        max(side, (n + 1) / DPI) if n > MOST_APART else n * each
        for n, each in zip((n_x, n_y), CELL if roomy else BARE_CELL)
    )
    sheet = Sheet(view, x, y, (max(1.9, width), max(0.6, height)))
    for panel in sheet.panels.values():
        panel.set_frame_on(False)
    return sheet, Cells(sheet, n_x, n_y), roomy


def _score_text(row: Any) -> str:
    if row.pruned:  # its score is of fewer steps
        return "pruned"
    if row.n_diverged == row.n_runs:
        return "diverged"
    return f"{row.n_diverged} diverged" if np.isinf(row.score) else spell_score(row.score)


@styled()
def verdict_map(results: Reader | Layout) -> Figure:
    """Each configuration's verdict and score. A cell is split where its runs differ."""
    view = view_of(results, "map")
    sheet, cells, roomy = _sheet(view)
    runs = view.judged.drop_duplicates("run")
    counts = runs["verdict"].value_counts()
    colours = {name: colour for name, colour in VERDICT_COLOURS.items() if name in counts}
    codes = pd.Index(list(colours)).get_indexer(view.judged["verdict"])
    cells.names(view.runs, codes, list(colours.values()))
    sheet.keys |= {f"{counts[name]:,} {name}": Patch(color=c) for name, c in colours.items()}
    if roomy:
        shares = runs.groupby("config_id")["verdict"].value_counts(normalize=True)
        commonest = dict(shares.index[shares > 0.5].tolist())
        for panel, rows in sheet.each(score_points(view.configurations, view.runs)):
            for row in rows.itertuples():
                lines = dict.fromkeys([commonest.get(row.config_id, "mixed"), _score_text(row)])
                text = "\n".join(lines)
                panel.text(row.x, row.y, text, ha="center", va="center", linespacing=1.1)
    numbers = f", with the mean {view.configurations['rank_by'].iloc[0]}" if roomy else ""
    return sheet.finish(f"Which networks learned{numbers}", tally=False)


@styled()
def score_map(results: Reader | Layout) -> Figure:
    """Each configuration's mean score, on a scale from a constant predictor's to the best."""
    view = view_of(results, "map")
    sheet, cells, roomy = _sheet(view)
    table = score_points(view.configurations, view.runs)
    rank_by = table["rank_by"].iloc[0]
    constant = view.results.runs[f"constant_{rank_by}"].mean()
    if higher_is_better(rank_by):
        low, high = constant, np.fmax(table["score"][~table["pruned"]].max(), constant + 0.1)
        shades = ScalarMappable(Normalize(low, high), "viridis")
    else:
        low, high = 0, constant or 1
        shades = ScalarMappable(Normalize(low, high), "viridis_r")
    table["value"] = table["score"].clip(low, high)
    cells.numbers(table, shades)
    for panel, rows in sheet.each(table) if roomy else ():
        for row, colour in zip(rows.itertuples(), shades.to_rgba(rows["value"].to_numpy())):
            colour = to_rgba(VERDICT_COLOURS["pruned"]) if row.pruned else tuple(colour)
            ink = INK if np.dot(colour[:3], (0.3, 0.6, 0.1)) > 0.5 else "white"
            backing = {"color": colour, "pad": 1} if row.diverged else None
            panel.text(
                row.x, row.y, _score_text(row), ha="center", va="center", c=ink, bbox=backing
            )
    bar = scales.between("", (low, high), log=False)
    title = f"Mean {rank_by}: a constant predictor scores {spell_score(constant)}"
    return sheet.finish(title, tally=False, bar=(shades, bar))
