"""Seeded problems, and the comparisons that several test files share."""

from itertools import count, islice

import numpy as np
import pandas as pd

from fastnet.kernels.random import epoch_order

TASKS = ("binary", "multilabel", "multiclass", "regression")
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi2"}
AWKWARD_SIZES = (1, 15, 16, 17, 130)


def twin(*arguments, **settings):
    """A network's copy in PyTorch. Without PyTorch, the test is skipped."""
    from torch_reference import Twin

    return Twin(*arguments, **settings)


def problem(rng, task, rows, features, outputs):
    x = rng.normal(size=(rows, features))
    if task == "multiclass":
        return x, rng.integers(outputs, size=rows)
    y = rng.normal(size=(rows, outputs))
    return x, y if task == "regression" else (y > 0).astype(int)


def outputs_for(rng, task):
    return 1 if task == "binary" else int(rng.choice([3, 10, 17] + [1] * (task == "regression")))


def batches(rows, batch, steps, seed=0, fewest=1):
    """The rows of steps 0 to `steps`."""

    def every_batch():
        for epoch in count():
            order = np.arange(rows, dtype=np.int32)
            if batch < rows:
                epoch_order(order, seed, epoch)
            yield from (order[i : i + batch] for i in range(0, rows - fewest + 1, batch))

    return list(islice(every_batch(), steps + 1))


def assert_close(got, wanted, tolerance):
    """Relative to each array's largest entry, since single entries may cancel to nothing."""
    assert len(got) == len(wanted)
    for ours, theirs in zip(got, wanted):
        assert np.shape(ours) == np.shape(theirs)
        error = np.abs(ours - theirs).max()
        assert error <= tolerance * np.abs(theirs).max(), f"off by {error:.3g}"


def logged(history):
    """The loss (steps,) and the gradient norms (steps, layers)."""
    losses = history.curves.loss.to_numpy()
    return losses, history.layers.grad_norm.to_numpy().reshape(len(losses), -1)


def stored_tables(*folders):
    """As plain pandas reads them, in one order, and without the one column that may differ."""
    tables = {}
    for name in "runs", "curves", "layers", "starts":
        table = pd.concat([pd.read_parquet(folder / name) for folder in folders])
        keys = [key for key in ("run_id", "step", "layer") if key in table]
        tables[name] = table.drop(columns="seconds", errors="ignore").sort_values(
            keys, ignore_index=True
        )
    return tables


def of_runs(tables, run_ids):
    return {name: t[t.run_id.isin(run_ids)].reset_index(drop=True) for name, t in tables.items()}


def assert_same_tables(got, wanted):
    for name, table in wanted.items():
        pd.testing.assert_frame_equal(got[name], table, check_exact=True, obj=name)
