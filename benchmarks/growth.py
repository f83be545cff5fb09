"""What ten times the size costs, and how near `--dry-run` comes to the memory that is used."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import fastnet
from benchmarks.sweeps import command, row
from benchmarks.work import REPEATS, seconds_of

TINY = {"data": "moons", "depth": 1, "width": 4, "steps": 20, "quiet": True}
MOST_GROWTH = 12


def growth(work, small, large, unit):
    measured = f"{small:.3g} {unit}, {large:.3g} {unit}: {large / small:.1f}x"
    return row(work, measured, f"{MOST_GROWTH}x", large <= MOST_GROWTH * small)


def sweeps_into_one_folder(folder):
    seconds = [
        seconds_of(lambda seed=seed: fastnet.run_sweep(**TINY, seed=seed, out=folder).runs)
        for seed in range(1001)
    ][1:]  # the first also loads the kernels
    yield growth("100 and 1,000 tiny sweeps into one folder", sum(seconds[:100]), sum(seconds), "s")
    yield growth("one more, after 100 and 1,000", min(seconds[90:100]), min(seconds[-10:]), "s")


def many_folders(root):
    paths = [root / str(seed) for seed in range(1000)]
    for seed, path in enumerate(paths):
        fastnet.run_sweep(**TINY, seed=seed, out=path)
    seconds = (
        min(seconds_of(lambda n=n: fastnet.load(paths[:n]).verdicts()) for _ in range(REPEATS))
        for n in (100, 1000)
    )
    yield growth("`load` and `verdicts` of 100 and 1,000 folders", *seconds, "s")


def deep_layers():
    tables = (
        fastnet.run_sweep(**TINY | {"depth": depth, "width": [4, 8], "steps": 1000}).layers
        for depth in (200, 2000)
    )
    sizes = (table.memory_usage(deep=True).sum() / 2**20 for table in tables)
    yield growth("`layers` of six runs, 200 and 2,000 deep", *sizes, "MiB")


def whole_commands(out):
    grid = "--data moons --width 8 --steps 100 --depth 1 2 3 4 5 --activation relu tanh --seeds"
    measured = []
    for seeds in 300, 3000:
        words = [sys.executable, "-m", "fastnet.sweep", *grid.split(), str(seeds), "--dry-run"]
        said = subprocess.check_output([*words, "--out", out], text=True)
        size, unit = re.search(r"([\d.,]+) (.)iB of memory", said).groups()
        estimate = float(size.replace(",", "")) * (1024 if unit == "G" else 1)
        seconds, used = command(f"{grid} {seeds}", out)
        measured.append((seconds, used / 2**20))
        shutil.rmtree(out)
    for what, unit, sizes in zip(("time", "peak memory"), ("s", "MiB"), zip(*measured)):
        yield growth(f"3,000 and 30,000 runs with their figures, {what}", *sizes, unit)
    ratio = used / 2**20 / estimate
    yield row("that memory over the estimate", f"{ratio:.2f}x", "0.7x to 1.2x", 0.7 < ratio < 1.2)


def tenfold():
    with tempfile.TemporaryDirectory() as scratch:
        # First, while this process is small: a child starts with its parent's peak memory.
        yield from whole_commands(Path(scratch, "command"))
        yield from sweeps_into_one_folder(Path(scratch, "one"))
        yield from many_folders(Path(scratch, "many"))
    yield from deep_layers()
