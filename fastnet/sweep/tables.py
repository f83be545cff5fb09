"""A trained block as rows of the result tables."""

import platform
from functools import cache, lru_cache
from typing import Any

import numba
import numpy as np
import pyarrow as pa

from fastnet.catalogue.probes import Probe
from fastnet.data.dataset import Dataset
from fastnet.data.treatment import Treatment
from fastnet.kernels.records import PRUNED
from fastnet.kernels.simd.machine import CPU
from fastnet.meanfield.summary import BatchSummary, input_means, summarise_batches
from fastnet.plumbing.version import __version__
from fastnet.probes.measure import Reading
from fastnet.settings.config import columns_of
from fastnet.settings.parse import spell_columns
from fastnet.settings.table import COLUMN_LISTS
from fastnet.store.schema import (
    PROBES,
    SCHEMA_OF,
    SCHEMAS,
    as_lists,
    summary_columns,
    theory_covers,
)
from fastnet.sweep.blocks import Block
from fastnet.training.stack import Stack

Tables = dict[str, pa.Table]
OWN_COLUMNS = ("run_id", "config_id", "seed", "corrections")  # which a `Run` holds by name


def data_settings(dataset: Dataset) -> dict[str, Any]:
    columns = {name: spell_columns(dataset.settings[name]) for name in COLUMN_LISTS}
    return {"data": dataset.name} | dataset.settings | columns


def dataset_columns(dataset: Dataset, fold: int, treatment: Treatment) -> dict[str, Any]:
    return {
        **data_settings(dataset),
        **dataset.shape(fold, treatment)._asdict(),
        "fold": fold if dataset.n_folds > 1 else None,
        "n_outputs": dataset.n_outputs,
        "data_fingerprint": dataset.fingerprint,
        "fastnet_version": __version__,
        "numba_version": numba.__version__,
        "numpy_version": np.__version__,
        "cpu": f"{platform.machine()} {CPU}",
    }


@lru_cache(maxsize=512)
def _repeated(cell: Any, kind: pa.DataType, n: int) -> pa.Array:
    """Blocks share most of these, which would otherwise take as long as a short training."""
    return pa.repeat(pa.scalar(cell, kind, from_pandas=True), n)


@cache
def _fields(table: str) -> list[tuple[str, pa.DataType]]:
    return [(field.name, field.type) for field in SCHEMA_OF[table]]


def _table(name: str, columns: dict[str, Any]) -> pa.Table:
    """A column is a value for each row, or one for all. NaN, None and absent are null."""
    n, arrays = len(columns["run_id"]), []
    for field, kind in _fields(name):
        column = columns.get(field)
        if isinstance(column, list | tuple | np.ndarray):
            column = pa.array(column, kind, from_pandas=True)
        elif not isinstance(column, pa.Array):
            column = _repeated(column, kind, n)
        arrays.append(column)
    return pa.Table.from_arrays(arrays, schema=SCHEMA_OF[name])


def _run_columns(block: Block, stack: Stack) -> dict[str, Any]:
    cells = columns_of(stack.configs, list(block.config))
    is_cut = block.stop < block.timetable.last
    return {
        **{name: c[0] if c.count(c[0]) == len(c) else c for name, c in cells.items()},
        **{name: [getattr(run, name) for run in block.runs] for name in OWN_COLUMNS},
        "n_params": block.n_params,
        "status": [PRUNED if is_cut and s == "completed" else s for s in stack.statuses],
        "steps_done": stack.steps,
        "best_step": stack.best_steps,
        "n_logged": stack.n_logged,
    }


@np.errstate(all="ignore")  # huge rows or gains overflow, and the theory then says nothing
def _starts(block: Block, stack: Stack, covered: list[int], x: np.ndarray) -> pa.Table:
    if not covered:
        return SCHEMAS["starts"].empty_table()
    distinct, which = np.unique(np.take(stack.twins, covered), return_inverse=True)
    logs, scales = stack.course.logs, [stack.scales[number] for number in covered]
    batches = x[logs.first_rows[distinct]]
    products = (batches @ batches.mT / x.shape[1]).astype(np.float32)
    summary = summarise_batches(products, logs.first_errors[distinct])
    columns = {
        "run_id": [block.runs[number].run_id for number in covered],
        "batch_rows": block.timetable.batch,
        **summary_columns(BatchSummary(*(field[which] for field in summary))),
        "weight_variance": as_lists(np.square([scale.weights for scale in scales])),
        "bias_variance": as_lists(np.square([scale.biases for scale in scales])),
    }
    if any(stack.layout.skips[:1]):
        columns["input_mean"] = input_means(batches)[which]
    return _table("starts", columns)


def probe_table(found: list[tuple[str, int, Probe, Reading]]) -> pa.Table | None:
    """found: each with its run's id and its step."""
    rows = [
        (run_id, step, probe.name, layer, value, probe.code)
        for run_id, step, probe, reading in found
        for layer, value in reading.items()
    ]
    columns = dict(zip(SCHEMA_OF[PROBES].names, map(list, zip(*rows))))
    return _table(PROBES, columns) if rows else None


def block_tables(block: Block, stack: Stack, known: dict[str, Any], x: np.ndarray) -> Tables:
    """known: the columns of `runs` that describe the data, and the scores. x: the training rows."""
    runs = _table("runs", known | _run_columns(block, stack))
    covered = theory_covers(runs)
    runs = runs.set_column(runs.column_names.index("has_theory"), "has_theory", pa.array(covered))
    ids = runs["run_id"].combine_chunks()
    curves, layers = (log | {"run_id": ids.take(log["run"])} for log in stack.logs())
    return {
        "runs": runs,
        "curves": _table("curves", curves),
        "layers": _table("layers", layers),
        "starts": _starts(block, stack, np.flatnonzero(covered).tolist(), x),
    }
