"""What surrounds the kernels: workers, tiny runs, validation, whole commands and scale."""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from itertools import product
from pathlib import Path

import numpy as np

import fastnet
from benchmarks.peers import jax_trainer, start
from benchmarks.rows import verdict
from benchmarks.work import REPEATS, Work, seconds_of, sweep_seconds

TINY = {"data": "moons", "depth": 2, "width": 8, "steps": 100, "val_fraction": 0}
GRID = {
    "depth": [2, 4, 8, 16],
    "width": [16, 32, 64],
    "activation": ["relu", "tanh", "sigmoid", "gelu"],
    "init": ["he_normal", "lecun_normal", "small_normal"],
}


def best(**settings):
    return min(sweep_seconds(**settings) for _ in range(REPEATS))


def row(work, measured, target="", met=None):
    return {"work": work, "measured": measured, **verdict(target, met)}


def command(flags, out=None, **variables):
    """The seconds and the peak bytes of memory of one `python -m fastnet.sweep`."""
    with tempfile.TemporaryDirectory() as scratch:
        words = [sys.executable, "-m", "fastnet.sweep", *flags.split(), "--out", out or scratch]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        started = time.perf_counter()
        _, status, usage = os.wait4(
            subprocess.Popen(words, env=os.environ | variables, **quiet).pid, 0
        )
        if status:
            raise RuntimeError(f"This command failed: {flags}")
        return time.perf_counter() - started, usage.ru_maxrss * 1024


def best_command(flags):
    return min(command(flags)[0] for _ in range(REPEATS))


def overheads():
    for data in "moons", "digits":
        each = best(**TINY | {"data": data}, seeds=10_000) / 10
        yield row(
            f"10,000 runs of 2 x 8 for 100 steps, `{data}`",
            f"{each:.3f} ms a run",
            "0.3 ms",
            each < 0.3,
        )
    for data, seeds in ("digits", 200), ("mnist", 20):
        bare = best(data=data, seeds=seeds, val_fraction=0, log_every=10**9)
        cost = best(data=data, seeds=seeds) / bare - 1
        yield row(f"default validation and logging, `{data}`", f"{cost:+.1%}", "15%", cost < 0.15)
    for data, epochs, targets in ("digits", 200, (4, 4)), ("mnist", 3, (2, 3)):
        rows = fastnet.load_dataset(data, val_fraction=0).split(0, "float32").train
        for standardize, wanted in zip((True, False), targets):
            note = "" if standardize else ", without standardising"
            ratio = estimator_ratio(rows.x, rows.y[:, 0].astype(int), epochs, standardize)
            label = f"`MLPClassifier.fit` beside scikit-learn's, `{data}`{note}"
            yield row(label, f"{ratio:.1f}x", f"{wanted}x", ratio >= wanted)
    flags = " ".join(f"--{name} {' '.join(map(str, values))}" for name, values in GRID.items())
    ours, theirs = (
        best_command(f"{flags} --steps 300 --val-fraction 0 --no-figures"),
        jax_grid_seconds(),
    )
    measured = f"{theirs / ours:.1f}x ({ours:.1f} s, {theirs:.0f} s)"
    yield row(
        "a whole command of 432 runs on `digits`, beside JAX", measured, "10x", theirs >= 10 * ours
    )


def estimator_ratio(x, y, epochs, standardize):
    from sklearn.neural_network import MLPClassifier

    ours = fastnet.MLPClassifier(
        "100", batch_size=200, epochs=epochs, weight_decay=1e-4 / 200, standardize=standardize
    )
    theirs = MLPClassifier(max_iter=epochs, n_iter_no_change=epochs, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        rounds = [
            [seconds_of(lambda m=m: m.fit(x, y)) for m in (theirs, ours)] for _ in range(REPEATS)
        ]
    return np.divide(*np.min(rounds, axis=0))


def jax_grid_seconds():
    """One compilation for each shape and activation, mapped over 3 inits and 3 seeds."""
    import jax

    rows = fastnet.load_dataset("digits", val_fraction=0).split(0, "float32").train
    seconds = 0
    for depth, width, activation in product(GRID["depth"], GRID["width"], GRID["activation"]):
        weights, batches = start(Work(64, depth, width, 32), 9, 300)
        train = jax.jit(jax.vmap(jax_trainer(activation, "adam", 1e-3), (0, None, None, None)))
        arguments = weights, rows.x, rows.y[:, 0].astype(int), batches % len(rows.x)
        seconds += seconds_of(lambda t=train, a=arguments: t(*a).block_until_ready())
    return seconds


def commands():
    large = {"depth": 8, "steps": 2000, "seeds": 48}
    tiny = TINY | {"depth": 3, "width": 6, "seeds": 10_000}
    for label, settings, wanted in ("8 x 64", large, 1.8), ("tiny runs", tiny, 1.7):
        gain = best(**settings) / (seconds := best(**settings, workers=2))
        yield row(f"two workers against one, {label}", f"{gain:.2f}x", f"{wanted}x", gain >= wanted)
    each = seconds / 10
    label = "a tiny run, all in: 3 x 6 on `moons`, 100 steps"
    yield row(label, f"{each:.3f} ms", "0.06 ms", each <= 0.06)
    one_run = "--seeds 1 --no-figures"
    with tempfile.TemporaryDirectory() as cache:
        cold = command(one_run, NUMBA_CACHE_DIR=cache)[0]
    for label, seconds, wanted in (
        ("a first command, compiling included", cold, 18),
        ("a warm one-run command, without figures", best_command(one_run), 2),
        ("`--help`", best_command("--help"), 0.5),
        ("the quick start, with figures", best_command(""), 10),
    ):
        yield row(label, f"{seconds:.2f} s", f"{wanted} s", seconds < wanted)


def scale():
    def flags(rates):
        tiny = "--data moons --width 8 --steps 100 --val-fraction 0 --no-figures"
        return f"{tiny} --lr logspace(1e-4,0.1,{rates}) --seeds 10"

    start_up = best_command("--seeds 1 --steps 0 --no-figures")
    with tempfile.TemporaryDirectory() as out:
        small = best_command(flags(1000) + " --quiet")
        large, memory = command(flags(10_000) + " --quiet", out)
        again, again_memory = command(flags(10_000), out)
        files = sum(path.is_file() for path in Path(out).rglob("*"))
    memory, growth = max(memory, again_memory), (large - start_up) / (small - start_up) / 10
    yield row("100,000 tiny runs", f"{large:.1f} s")
    yield row("their peak memory", f"{memory / 2**20:.0f} MiB", "1,024 MiB", memory < 2**30)
    yield row(
        "cost a run against 10,000 runs, start-up aside", f"{growth:.2f}x", "1.3x", growth <= 1.3
    )
    yield row("the same command again, ranking included", f"{again:.1f} s", "5 s", again < 5)
    yield row("files in the folder", files, "300", files <= 300)
