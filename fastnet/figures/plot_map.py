"""`Results.map`: a verdict or a number over two settings."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from fastnet.analysis.axes import position
from fastnet.analysis.reader import Reader
from fastnet.figures import scales, suiting
from fastnet.figures.arrangement import Arrangement, require_columns
from fastnet.figures.cells import Cells, Dots, scattered
from fastnet.figures.frame import Frame, palette, require_axes
from fastnet.figures.holding import ordered
from fastnet.plumbing.errors import InputError

MOST_NAMES = 13
PANEL_SHARE = 0.7  # of its first size, that a panel keeps beside a legend


def plot_map(
    results: Reader, color: str, places: Mapping[str, str | None], ax: Axes | None
) -> Figure:
    """places: the column for "x", "y", "columns" and "rows"."""
    require_axes(ax)
    given = [name for place, name in places.items() if name is not None or place in ("x", "y")]
    require_columns(results, [*given, color])
    plan = Arrangement(results, places, ax is not None)
    if plan.has_outcomes:
        name = next(filter(plan.is_outcome, plan.places.values()))
        raise InputError(f"A map is laid out by settings, and {name} is none. Use it as color.")
    values = plan.with_verdicts(plan.results.runs, color)[color]
    rows = plan.placed(pd.DataFrame({"run": np.arange(len(values)), "value": values}))
    shape = [len(plan.values[place]) for place in "xy"]
    is_shared = rows.drop_duplicates(["config_id", "x", "y"]).duplicated(
        ["rows", "columns", "x", "y"]
    )
    drawer: Cells | Dots
    if plan.is_scattered or is_shared.any():
        x, y, dots = scattered(plan.places, plan.values, plan.runs)
        frame = Frame(x, y, ax, plan.places, plan.values)
        drawer = Dots(frame, dots)
    else:
        x, y = (scales.cells(plan.places[p], plan.values[p]) for p in "xy")
        frame = Frame(x, y, ax, plan.places, plan.values, keeps_view=False)
        drawer = Cells(frame, *shape)
        if ax is None:  # a pixel for each cell
            room = PANEL_SHARE * np.array(frame.first.bbox.size)
            frame.figure.set_dpi(frame.figure.dpi * max(1, *np.ceil(shape / room)))
    if values.dtype.kind in "if":
        _numbers(plan, frame, drawer, rows, color)
    else:
        _names(plan, frame, drawer, rows.rename(columns={"value": "named"}), color)
    return frame.finish(plan.notes, is_full=True)


def _names(
    plan: Arrangement, frame: Frame, drawer: Cells | Dots, rows: pd.DataFrame, color: str
) -> None:
    runs = plan.with_verdicts(plan.results.runs, color)
    names = ordered(plan.results, runs, color)
    names = list(dict.fromkeys([*names, *runs[color].unique().tolist()]))
    if len(names) > MOST_NAMES:
        raise InputError(f"{color} has {len(names):,} values, too many to tell apart by colour.")
    colours = palette(color, names)
    drawer.names(rows, position(rows, "named", names), colours)
    for text, colour in zip(scales.categories(color, names).texts, colours):
        frame.keys[text] = Patch(color=colour)


def _numbers(
    plan: Arrangement, frame: Frame, drawer: Cells | Dots, rows: pd.DataFrame, color: str
) -> None:
    groups = rows.assign(diverged=rows["status"] == "diverged").groupby(
        ["rows", "columns", "x", "y", "config_id", "pruned"]
    )
    means = groups["value"].sum() / groups["value"].count()
    table = groups["diverged"].any().to_frame().assign(value=means).reset_index()
    if not color.endswith((*suiting.SHARES, "loss", "score")):  # it is known of such runs too
        table[["diverged", "pruned"]] = False
    if table["value"].isna().all():
        raise InputError(f"{color} was not measured in any of these runs. Choose another color.")
    name = plan.meaning(color)
    sound = table["value"][~table["pruned"] & ~table["diverged"]]
    seen = suiting.in_sight(name, sound.to_numpy(float), plan.runs)
    log = suiting.is_wide([name], seen)
    seen = seen[seen > 0] if log else seen
    low, high = (seen.min(), seen.max()) if seen.size else (0, 1)
    low, high = (low, high) if low < high else (low - 0.5, high + 0.5)
    shades = ScalarMappable((LogNorm if log else Normalize)(low, high), rcParams["image.cmap"])
    if log:  # 0 has no logarithm, and would look like a cell that was not run
        table["value"] = table["value"].mask(table["value"] == 0, low)
    drawer.numbers(table, shades)
    beyond = "max" if (sound > high).any() else "min" if (sound < low).any() else "neither"
    frame.colour_bar(shades, scales.between(name, (low, high), log), beyond)
