"""What the best configuration predicts for its validation rows, beside the truth.

A folder holds no rows, so its runs of one seed are trained again, where that is quick.
"""

import warnings
from typing import NamedTuple

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from fastnet.analysis.reader import Reader
from fastnet.data.downloads import DOWNLOADS, folder_at_hand
from fastnet.data.preparation import Preparation
from fastnet.data.treatment import Treatment
from fastnet.figures.style import styled, to_bytes
from fastnet.network.network import outputs_of
from fastnet.network.retrain import StoredRun, recovered
from fastnet.plumbing.errors import InputError
from fastnet.plumbing.wording import counted, spell
from fastnet.settings.table import SOURCES

MOST_SECONDS = 20  # that the runs took
MOST_CLASSES, MOST_TARGETS, CELLS = 20, 4, 40


class Section(NamedTuple):
    text: str
    table: list[list[str]] | None = None  # with its header first
    picture: bytes | None = None


def _truth_and_guess(results: Reader, run_ids: list[str]) -> tuple[Preparation, np.ndarray]:
    """(2, rows, targets): class indices, flags, or quantities in the data's units."""
    dataset, pairs, sweeps = None, [], results.source.sweeps()
    for stored in map(results._stored_row, run_ids):
        row, dataset = recovered(stored, sweeps, {}, dataset)
        split = dataset.treated(row["fold"] or 0, row["dtype"], Treatment.of(row))
        network = StoredRun(stored, sweeps).trained_on(split, None, row["init"])
        (x, y), preparation = split.val or split.train, split.preparation
        outputs = outputs_of(network, x)
        if dataset.task == "regression":
            pairs.append([preparation.predictions(v).reshape(y.shape) for v in (y, outputs)])
        else:
            is_softmax = dataset.task == "multiclass"
            pairs.append([y, outputs.argmax(axis=1)[:, None] if is_softmax else outputs > 0])
    return preparation, np.concatenate(pairs, axis=1)


def _counts(truth: np.ndarray, guess: np.ndarray, n_classes: int) -> np.ndarray:
    cells = (truth * n_classes + guess).astype(int)
    return np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes)


def _confusions(preparation: Preparation, truth: np.ndarray, guess: np.ndarray) -> list[list[str]]:
    if preparation.task == "multilabel":
        by_flag = zip(preparation.targets_named, truth.T, guess.T)
        rows = [[spell(n), *map("{:,}".format, _counts(t, g, 2).ravel())] for n, t, g in by_flag]
        return [["target", "rightly no", "wrongly yes", "wrongly no", "rightly yes"], *rows]
    names = [spell(name) for name in preparation.classes_named]
    counts = _counts(truth[:, 0], guess[:, 0], len(names))
    if len(names) <= MOST_CLASSES:
        rows = [[name, *map("{:,}".format, row)] for name, row in zip(names, counts)]
        return [["truth \\ predicted", *names], *rows]
    np.fill_diagonal(counts, 0)
    worst = np.unravel_index(np.argsort(-counts, None, "stable")[:MOST_CLASSES], counts.shape)
    rows = [[names[t], names[g], f"{counts[t, g]:,}"] for t, g in zip(*worst) if counts[t, g]]
    return [["truth", "most often mistaken for", "rows"], *rows]


@styled()
def _against_the_truth(names: list[str], truth: np.ndarray, guess: np.ndarray) -> Figure:
    """As counts in cells, which stay legible for any number of rows and give none away."""
    names = names[:MOST_TARGETS]
    figure = Figure(figsize=(4.4 * len(names), 3.6), layout="constrained")
    for k, name in enumerate(names):
        axes = figure.add_subplot(1, len(names), k + 1)
        edges = np.histogram_bin_edges([truth[:, k], guess[:, k]], CELLS)
        # Off the round values, where rounding would part the rows of one true value
        edges = np.append(edges, 2 * edges[-1] - edges[-2]) - (edges[1] - edges[0]) / np.e
        counts = np.histogram2d(guess[:, k], truth[:, k], [edges, edges])[0]
        shades = LogNorm(0.4, max(counts.max(), 2))
        cells = axes.pcolormesh(edges, edges, counts, norm=shades, cmap="Blues")
        ticks = np.unique(np.geomspace(1, counts.max(), 4).round())
        figure.colorbar(cells, label="rows", ticks=ticks, format="%d").minorticks_off()
        axes.plot(edges[[0, -1]], edges[[0, -1]], color="black", linewidth=0.7)
        axes.set(xlabel=f"true {name}", ylabel="predicted", aspect="equal")
        axes.ticklabel_format(scilimits=(-3, 4))
    return figure


def best_predictions(results: Reader, file_format: str) -> Section:
    """results: of one data set."""
    best, runs = results.summary().iloc[0], results.runs.set_index("run_id")
    seed, sources = runs.at[best["best_run_id"], "seed"], best[list(SOURCES)].dropna().tolist()
    runs = runs[(runs["config_id"] == best["config_id"]) & (runs["seed"] == seed)]
    if (runs["status"] == "diverged").any():
        return Section("Not shown, as it diverged.")
    if runs["seconds"].sum() > MOST_SECONDS:
        return Section("Not shown, as training it again would take long. See results.network().")
    if "arrays" in sources or any(s in DOWNLOADS and not folder_at_hand(s) for s in sources):
        return Section("Not shown, as the folder holds no rows, and its data are not at hand.")
    try:
        with warnings.catch_warnings(action="ignore"):  # the sweep gave them
            preparation, (truth, guess) = _truth_and_guess(results, runs.index.tolist())
    except InputError as error:
        return Section(f"Not shown, as it cannot be trained again. {error}")
    rows = counted(len(truth), "validation row" if runs["n_val"].any() else "training row")
    text = f"On {rows}, with seed {seed}."
    if preparation.task != "regression":
        return Section(text, table=_confusions(preparation, truth, guess))
    names = list(map(spell, preparation.target_names or ["value"] * truth.shape[1]))
    return Section(text, picture=to_bytes(_against_the_truth(names, truth, guess), file_format))
