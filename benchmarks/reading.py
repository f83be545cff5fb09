"""Time the reading of folders, from two runs to 100,000.

Each step is timed on a freshly loaded folder, so it includes the reading that it needs.
"""

import tempfile
import time
from pathlib import Path

import fastnet
from fastnet.figures import draw_all
from fastnet.report.page import page
from fastnet.report.terminal import ranking

SMALL = {
    "depth": [1, 2, 4, 8, 16],
    "width": [16, 64],
    "activation": ["relu", "tanh", "sigmoid"],
    "init": ["small_normal", "he_normal", "normal"],
    "optimizer": "sgd",
    "lr": 0.03,
}
LARGE = SMALL | {
    "depth": [1, 2, 4, 8],
    "width": [8, 16, 32],
    "optimizer": ["sgd", "adam"],
    "lr": [0.001, 0.01, 0.1, 1],
    "batch_size": [16, 32],
}
STEPS = {
    "load": lambda results, _: results.runs,
    "layers": lambda results, _: results.layers,
    "summary": lambda results, _: results.summary(),
    "compare": lambda results, _: results.compare("init"),
    "verdicts": lambda results, _: results.verdicts(),
    "theory": lambda results, _: results.theory(),
    "ranking": lambda results, _: ranking(results),
    "figures": lambda results, folder: draw_all(results, folder / "figures"),
    "report": lambda results, folder: page(results, folder.name),
}
TINY = {"data": "moons", "width": 8, "steps": 100, "optimizer": "sgd"}
QUESTIONS = {
    "verdicts": STEPS["verdicts"],
    "figures": STEPS["figures"],
    "plot": lambda results, folder: results.plot("lr").savefig(folder / "plot.png"),
    "map": lambda results, folder: results.map("lr", "gain").savefig(folder / "map.png"),
    "importance": lambda results, _: results.importance(),
    "best_network": lambda results, _: results.best_network(),
    "cure": lambda results, _: results.cure(results.runs.run_id.iloc[-1], quiet=True),
}


def seconds_for(calls, **settings):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        row = {"runs": f"{len(fastnet.run_sweep(out=folder, quiet=True, **settings)):,}"}
        for name, step in calls.items():
            started = time.perf_counter()
            step(fastnet.load(folder), folder)
            row[name] = f"{time.perf_counter() - started:.2f}"
    return row


def steps():
    for settings in {"init": ["he_normal", "normal"], "seeds": 1}, SMALL, LARGE:
        yield seconds_for(STEPS, **settings)


def _asked(rates, gains, seeds):
    grid = {"lr": f"logspace(1e-3, 100, {rates})", "gain": f"logspace(0.1, 10, {gains})"}
    return seconds_for(QUESTIONS, **TINY, **grid, seeds=seeds)


def questions():
    _asked(2, 2, 1)  # loads the kernels and the libraries
    yield _asked(4, 3, 3)
    yield _asked(100, 100, 10)
