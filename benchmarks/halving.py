"""Halving beside the full grid."""

import tempfile
import time

import fastnet
from benchmarks.rows import verdict

GRID = {
    "depth": [1, 2, 4, 8],
    "width": [16, 32, 64],
    "activation": ["relu", "tanh", "gelu"],
    "optimizer": ["adam", "momentum"],
    "lr": "logspace(1e-4, 0.1, 7)",
    "steps": 2700,
}


def timed_sweep(**settings):
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        results = fastnet.run_sweep(**settings, out=out, quiet=True)
        return time.perf_counter() - started, results.runs, results.summary()


def data_sets():
    from sklearn.datasets import make_friedman1

    return {
        "`digits`": "digits",
        "`spirals`": "spirals",
        "Friedman 1": make_friedman1(3000, noise=1, random_state=0),
    }


def beside_the_grid():
    timed_sweep(**GRID | {"steps": 1, "depth": 1, "lr": 0.1})  # compiles
    for name, data in data_sets().items():
        full_seconds, runs, full = timed_sweep(data=data, **GRID)
        seconds, _, halved = timed_sweep(data=data, **GRID, halving=3)
        seeds = runs.score[runs.config_id == full.config_id[0]]
        spread = f"{seeds.min():.3f} to {seeds.max():.3f}"
        is_as_good = halved.score[0] >= seeds.min()
        yield {
            "data": name,
            "full grid": f"{full_seconds:.1f} s",
            "halving": f"{seconds:.1f} s",
            "ratio": f"{full_seconds / seconds:.1f}x",
            "the grid's winner (its seeds)": f"{full.score[0]:.3f} ({spread})",
            "halving's winner": f"{halved.score[0]:.3f}",
            **verdict("5x; among those seeds", full_seconds >= 5 * seconds and is_as_good),
        }
