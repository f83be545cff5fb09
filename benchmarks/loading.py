"""Time and peak memory from a large CSV to arrays ready to train, beside pandas.read_csv.

Each measurement is a fresh process, and the best of three. Imports are outside the clock, and the
memory is the peak above what the process held once they were done. Needs Linux or macOS.
"""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from benchmarks.rows import verdict
from fastnet.data.dataset import load_dataset
from fastnet.data.read import text_file  # noqa: F401  (imported here to keep it outside the clock)

KINDS = ("6 decimals", "17 digits", "text and gaps")
ROWS, COLUMNS, REPEATS = 1_000_000, 20, 3


def write_csv(path: Path, kind: str, rows: int, columns: int) -> None:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(columns - 1, rows))
    table = {f"x{i}": column for i, column in enumerate(x if kind == "17 digits" else x.round(6))}
    table["y"] = (x[0] + x[1] > 0).astype(int)
    if kind == "text and gaps":
        table["y"] = np.array(["no", "yes"])[table["y"]]
        table["x2"] = rng.choice(["north", "south", "east", "west"], rows)
        table["x3"] = pa.array(table["x3"], mask=rng.random(rows) < 0.05)
    csv.write_csv(pa.table(table), path, csv.WriteOptions(quoting_style="none"))


def with_fastnet(path: Path) -> None:
    dataset = load_dataset(path, target=("y",))
    dataset.describe()
    dataset.split(0, np.float32)


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6


def measure(read, path: Path) -> tuple[float, float]:
    before, start = peak_megabytes(), time.perf_counter()
    read(path)
    return time.perf_counter() - start, peak_megabytes() - before


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def large_csv():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "large.csv"
        for kind in KINDS:
            in_fresh_process(write_csv, path, kind, ROWS, COLUMNS)
            (theirs, _), (ours, megabytes) = (
                min(in_fresh_process(measure, read, path) for _ in range(REPEATS))
                for read in (pd.read_csv, with_fastnet)
            )
            share = megabytes / (ROWS * COLUMNS * 8 / 1e6)
            yield {
                "cells": kind,
                "`pandas.read_csv`": f"{theirs:.2f} s",
                "fastnet, ready to train": f"{ours:.2f} s",
                "peak memory, in float64 arrays": f"{share:.1f}",
                **verdict("2x + 1 s; 4 arrays", ours <= 2 * theirs + 1 and share < 4),
            }
