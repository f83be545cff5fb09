"""For tests of sweeps that stop and go on."""

import itertools
import signal
import time

import pandas as pd
import pytest

from fastnet.sweep import trainer
from fastnet.training import cost

TABLES = "runs", "curves", "layers", "starts"


def stored(folder):
    """As plain pandas sees it."""
    tables = {t: pd.read_parquet(folder / t).sort_values("run_id", kind="stable") for t in TABLES}
    return {t: rows.drop(columns="seconds", errors="ignore") for t, rows in tables.items()}


def assert_same_runs(folder, unbroken, only=None):
    """The folder has every row of `unbroken`, once. only: the ids of some runs."""
    got = stored(folder)
    for name, wanted in stored(unbroken).items():
        wanted = wanted if only is None else wanted[wanted.run_id.isin(only)]
        rows = got[name][got[name].run_id.isin(wanted.run_id)]
        pd.testing.assert_frame_equal(
            rows.reset_index(drop=True), wanted.reset_index(drop=True), check_exact=True
        )


def interrupt_after(monkeypatch, n_calls):
    """Ctrl-C, after so many returns from the kernels, which come every few steps."""
    calls, watch = itertools.count(1), trainer._Visit.watch

    def watching(visit, seconds):
        if next(calls) == n_calls:
            signal.raise_signal(signal.SIGINT)
            time.sleep(0.15)
        watch(visit, seconds)

    monkeypatch.setattr(trainer._Visit, "watch", watching)
    monkeypatch.setattr(trainer, "SHORT_SECONDS", 0)
    monkeypatch.setattr(cost, "steps_in_a_slice", lambda *_: 23)


def dask_client():
    distributed = pytest.importorskip("distributed")
    return distributed.Client(
        processes=False, n_workers=1, threads_per_worker=2, dashboard_address=None
    )
