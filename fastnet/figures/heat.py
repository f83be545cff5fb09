"""Each layer's gradient norm through training."""

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from fastnet.analysis.reader import Reader
from fastnet.figures import scales
from fastnet.figures.layout import Layout, view_of
from fastnet.figures.repeats import Log, on_steps, over_runs
from fastnet.figures.sheet import Sheet
from fastnet.figures.style import styled

DECADES = 6  # on each side of 1; the same in every sweep, so that a colour means one thing
MOST_STEPS = 150
SPECIAL = {"exactly 0": (0.0, "#000000"), "most runs have diverged": (np.inf, "#f0e442")}


def _place(step: np.ndarray) -> np.ndarray:
    return np.log10(1 + step)


def _thinned(steps: np.ndarray) -> np.ndarray:
    targets = np.linspace(0, _place(steps[-1]), MOST_STEPS)
    return steps[np.unique(np.searchsorted(_place(steps), targets).clip(max=len(steps) - 1))]


@styled()
def gradient_heat_map(results: Reader | Layout) -> Figure:
    """A layer x step map of the gradient norm, the median over seeds, for the deepest networks."""
    view = view_of(results, "panels")
    rows = view.results.read("layers", ["step", "layer", "grad_norm"])
    steps, norms = rows["step"].to_numpy(), rows["grad_norm"].to_numpy()
    rows_of, last, top = rows.groupby("run").indices, steps.max(), rows["layer"].max()
    ticks = np.array([0, *(10**k for k in range(19) if 10**k <= last)])
    right = _place(last) + 0.1
    x = scales.Scale("step", (-0.15, right), list(_place(ticks)), list(map(scales.short, ticks)))
    y = scales.linear("layer (1 is next to the input)", 1, top, whole=True)
    sheet = Sheet(view, x, y._replace(limits=(0.5, top + 0.5)))
    shades = ScalarMappable(Normalize(-DECADES, DECADES), "coolwarm")
    for panel, runs in sheet.each(view.runs):
        n_layers = runs["depth"].iloc[0] + 1
        logs = [
            (
                rows_of[run.run].reshape(-1, n_layers).T,
                run.steps_done if run.status == "diverged" else None,
            )
            for run in runs.itertuples()
        ]
        at = _thinned(np.unique(np.concatenate([steps[layers[0]] for layers, _ in logs])))
        values = [
            [on_steps(at, Log(steps[i], norms[i], end)) for i in layers] for layers, end in logs
        ]
        median = over_runs(np.array(values), np.nanmedian)[1]
        with np.errstate(divide="ignore"):
            colours = shades.to_rgba(np.log10(median).clip(-DECADES, DECADES))
        for label, (value, colour) in SPECIAL.items():
            if (median == value).any():
                colours[median == value] = to_rgba(colour)
                sheet.keys[label] = Patch(color=colour)
        centres = _place(at)
        end = right if np.isinf(median[:, -1]).all() else centres[-1] + 0.1
        edges = [x.limits[0], *(centres[1:] + centres[:-1]) / 2, end]
        panel.pcolormesh(edges, np.arange(n_layers + 1) + 0.5, colours, rasterized=True)
        ends = np.unique([end for _, end in logs if end is not None])
        sheet.pen(panel, 0).mark(_place(ends), "diverged")
    powers = [-DECADES, -DECADES / 2, 0, DECADES / 2, DECADES]
    texts = [f"≤{scales.short(10.0**-DECADES)}", *(scales.short(10.0**k) for k in powers[1:-1])]
    bar = scales.Scale("gradient norm", (0, 1), powers, [*texts, f"≥{scales.short(10.0**DECADES)}"])
    return sheet.finish(
        "Gradient norm by layer and step: the median of the runs", bar=(shades, bar)
    )
