"""A trained block as rows of the result tables."""

import platform
from typing import Any

import numba
import numpy as np
import pyarrow as pa

import fastnet
from fastnet.data.dataset import Dataset
from fastnet.kernels.machine import CPU
from fastnet.meanfield.summary import summarise_batches
from fastnet.network.initialize import Scales
from fastnet.network.training import STATUSES, Training
from fastnet.settings.parse import spell_columns
from fastnet.settings.table import COLUMN_LISTS
from fastnet.store.schema import SCHEMAS, has_start, summary_columns
from fastnet.sweep.blocks import Block

Tables = dict[str, pa.Table]


def data_settings(dataset: Dataset) -> dict[str, Any]:
    columns = {name: spell_columns(dataset.settings[name]) for name in COLUMN_LISTS}
    return {"data": dataset.name} | dataset.settings | columns


def dataset_columns(dataset: Dataset, fold: int) -> dict[str, Any]:
    return {
        **data_settings(dataset),
        **dataset.shape(fold)._asdict(),
        "fold": fold if dataset.n_folds > 1 else None,
        "n_outputs": dataset.n_outputs,
        "data_fingerprint": dataset.fingerprint,
        "fastnet_version": fastnet.__version__,
        "numba_version": numba.__version__,
        "numpy_version": np.__version__,
        "cpu": f"{platform.machine()} {CPU}",
    }


def _table(name: str, columns: dict[str, Any]) -> pa.Table:
    """A column is a value for each row, or one for all. NaN, None and absent are null."""
    n, arrays = len(columns["run_id"]), []
    for field in SCHEMAS[name]:
        column = columns.get(field.name)
        if not isinstance(column, pa.Array):
            values = column if isinstance(column, list | np.ndarray) else [column] * n
            column = pa.array(values, field.type, from_pandas=True)
        arrays.append(column)
    return pa.Table.from_arrays(arrays, schema=SCHEMAS[name])


def _run_columns(block: Block, runs: np.ndarray) -> dict[str, Any]:
    rows = [run.config.values for run in block.runs]
    return {
        **{name: [row[name] for row in rows] for name in rows[0]},
        "seed": runs["seed"],
        "corrections": [run.corrections for run in block.runs],
        "n_params": block.n_params,
        "status": STATUSES[runs["status"]].tolist(),
        "steps_done": runs["step"],
        "best_step": [step if step >= 0 else None for step in runs["best_step"].tolist()],
        "n_logged": runs["n_logged"],
    }


def _starts(
    block: Block, training: Training, covered: list[int], x: np.ndarray, scales: list[Scales]
) -> pa.Table:
    if not covered:
        return SCHEMAS["starts"].empty_table()
    # Runs that differ only in how they go on to train have one start.
    firsts: dict[tuple[int, int], int] = {}
    twins = [firsts.setdefault((block.runs[n].seed, id(scales[n])), n) for n in covered]
    distinct, which = np.unique(twins, return_inverse=True)
    batches = x[training.first_rows[distinct]]
    with np.errstate(all="ignore"):
        products = (batches @ batches.mT / x.shape[1]).astype(np.float32)
    summary = summarise_batches(products, training.first_errors[distinct])
    columns = {
        "run_id": [block.runs[number].run_id for number in covered],
        "batch_rows": block.timetable.batch,
        **{name: column.take(which) for name, column in summary_columns(summary).items()},
        "weight_variance": [[std * std for std in scales[number].weights] for number in covered],
        "bias_variance": [[std * std for std in scales[number].biases] for number in covered],
    }
    return _table("starts", columns)


def block_tables(
    block: Block, training: Training, known: dict[str, Any], x: np.ndarray, scales: list[Scales]
) -> Tables:
    """known: the columns of `runs` that describe the data, and the scores. x: the training rows."""
    ids = pa.array([run.run_id for run in block.runs])
    runs = _table("runs", known | _run_columns(block, training.runs) | {"run_id": ids})
    curves, layers = (log | {"run_id": ids.take(log["run"])} for log in training.tables())
    return {
        "runs": runs,
        "curves": _table("curves", curves),
        "layers": _table("layers", layers),
        "starts": _starts(block, training, np.flatnonzero(has_start(runs)).tolist(), x, scales),
    }
