"""The edge between rates that train and rates that do not is a fractal. Sohl-Dickstein, 2024."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.patches import Rectangle
from numpy.lib.stride_tricks import sliding_window_view

import fastnet
from experiments.common import panels, save
from experiments.comparisons import Comparison

WIDTH = 8
AXES = "input_lr_scale", "output_lr_scale"
WHOLE = (0.1, 10), (0.2, 2)  # the ends of each
ZOOM, N_ZOOMS = 8, 3
BLOWN_UP = 100  # a loss; predicting the mean gets 1


def sweep(ends: list[tuple[float, float]], side: int, steps: int) -> fastnet.Results:
    rng, n_params = np.random.default_rng(0), WIDTH * (WIDTH + 1)
    return fastnet.run_sweep(
        data=(rng.standard_normal((n_params, WIDTH)), rng.standard_normal(n_params)),
        val_fraction=0,
        hidden=str(WIDTH),
        activation="tanh",
        init="lecun_normal",
        optimizer="sgd",
        lr=1,
        **{name: f"logspace({low}, {high}, {side})" for name, (low, high) in zip(AXES, ends)},
        batch_size="full",
        steps=steps,
        log_every=steps,
        dtype="float64",
        seeds=1,
        quiet=True,
    )


def on_the_edge(trains: pd.DataFrame) -> np.ndarray:
    """For each square of four neighbouring runs, whether it has both kinds."""
    squares = sliding_window_view(np.asarray(trains), (2, 2))
    return squares.any(axis=(2, 3)) & ~squares.all(axis=(2, 3))


def box_dimension(edge: np.ndarray) -> float:
    """Minus the slope of log(boxes that the edge touches) against log(their side)."""
    sides = [side for side in (1, 2, 4, 8, 16) if side <= len(edge) / 4]
    boxes = [len(np.unique(np.argwhere(edge) // side, axis=0)) for side in sides]
    return -np.polyfit(np.log(sides), np.log(boxes), 1)[0]


def next_ends(trains: pd.DataFrame) -> list[tuple[float, float]]:
    """Of the square that holds the most edge."""
    edge, cells = on_the_edge(trains), (len(trains) - 1) // ZOOM
    amounts = sliding_window_view(edge, (cells, cells)).sum(axis=(2, 3))
    corner = np.unravel_index(amounts.argmax(), amounts.shape)
    return [(values[k], values[k + cells]) for values, k in zip(trains.axes, corner)]


def run(folder: Path, small: bool) -> list[Comparison]:
    side, steps = (17, 100) if small else (129, 500)
    ends, tables, found = list(WHOLE), [], []
    for zoom, ax in zip(ZOOM ** np.arange(N_ZOOMS + 1), panels(2, 2)):
        results = sweep(ends, side, steps)
        results.map(*AXES, color="train_loss", ax=ax)
        ax.set_title(f"×{zoom}", loc="right")
        runs = results.runs.assign(zoom=zoom, trains=results.runs["train_loss"] < BLOWN_UP)
        tables.append(runs[["zoom", *AXES, "trains"]])
        trains = runs.pivot(index=AXES[0], columns=AXES[1], values="trains")
        dimension = box_dimension(on_the_edge(trains))
        found.append(Comparison(f"box-counting dimension at ×{zoom}", None, dimension))
        (left, right), (low, high) = ends = next_ends(trains)
        if zoom < ZOOM**N_ZOOMS:
            ax.add_patch(Rectangle((left, low), right - left, high - low, fill=False, color="red"))
    save(
        ax.figure, "The edge of trainability, with three zooms", pd.concat(tables), folder / "zooms"
    )
    return found
