import gc
import os
import signal

import pytest

import fastnet
from fastnet.kernels.engine import Engine


@pytest.fixture
def steps_taken(monkeypatch):
    """A list with the number of updates in each call of the kernels."""
    counts, train = [], Engine.train

    def counting(engine, runs, *others):
        before = runs.records["step"].sum()
        train(engine, runs, *others)
        if engine.layout.activations:  # the linear model that stands beside them has none
            counts.append(int(runs.records["step"].sum() - before))

    monkeypatch.setattr(Engine, "train", counting)
    return counts


@pytest.fixture(scope="session", autouse=True)
def a_dtype_for_each_worker(worker_id):
    """From a cold cache, each then loads the other's kernels, and neither compiles both."""
    if dtype := {"gw0": "float32", "gw1": "float64"}.get(worker_id):
        fastnet.run_sweep(steps=1, seeds=1, dtype=dtype, quiet=True)


def pytest_collection_finish():
    """With all the libraries loaded, the collector's full passes would take seconds in all."""
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_configure():
    # For the workers that start after this: threads that wait by spinning would slow the others.
    os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    # A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
