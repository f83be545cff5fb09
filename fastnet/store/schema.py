"""The tables of a result folder."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastnet.catalogue.inits import INITS
from fastnet.kernels.records import CURVE_VALUES, LAYER_VALUES
from fastnet.meanfield.summary import BatchSummary
from fastnet.settings.table import CODES, METRICS, SETTINGS

FORMAT_VERSION = 2
SCHEMA_FILE = "0-schema.parquet"

_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
SCORES = tuple(f"{rows}_{metric}" for rows in ("train", "val", "test") for metric in METRICS)
# What a predictor that ignores its input scores: the training rows' class shares, or their mean.
CONSTANT_SCORES = tuple(f"constant_{name}" for name in SCORES if not name.startswith("test"))
BASELINE_SCORES = (*CONSTANT_SCORES, *(s.replace("constant", "linear") for s in CONSTANT_SCORES))


def _fields(kind: type, *names: str) -> list[pa.Field]:
    return [pa.field(name, _TYPES[kind]) for name in names]


SCHEMAS = {
    "runs": pa.schema(
        [
            *_fields(str, "run_id", "config_id"),
            *(pa.field(s.name, _TYPES[s.column]) for s in SETTINGS.values() if s.column),
            *_fields(int, "fold", "n_params"),
            *_fields(str, "status"),
            *_fields(int, "steps_done", "best_step", "n_logged"),
            *_fields(float, "seconds", *SCORES, *BASELINE_SCORES),
            *_fields(int, "n_features", "n_outputs", "n_train", "n_val", "n_test"),
            # The codes tell apart versions of a user's own function. They are null for built-ins.
            *_fields(str, "data_fingerprint", *CODES, "corrections"),
            *_fields(bool, "has_theory"),  # and so a row in `starts`
            *_fields(str, "fastnet_version", "numba_version", "numpy_version", "cpu"),
        ]
    ),
    "curves": pa.schema(
        [*_fields(str, "run_id"), *_fields(int, "step"), *_fields(float, *CURVE_VALUES)]
    ),
    "layers": pa.schema(
        [*_fields(str, "run_id"), *_fields(int, "step", "layer"), *_fields(float, *LAYER_VALUES)]
    ),
    # What the mean-field theory needs of a run's first batch. Runs that it does not cover have no
    # row. Of a batch of `batch_rows` rows, at most 64 are summarised.
    "starts": pa.schema(
        [
            *_fields(str, "run_id"),
            *_fields(int, "batch_rows"),
            *(pa.field(name, pa.list_(pa.float64())) for name in BatchSummary._fields),
            pa.field("weight_variance", pa.list_(pa.float64())),  # of the init, by layer
            pa.field("bias_variance", pa.list_(pa.float64())),
            *_fields(float, "input_mean"),  # null unless a skip carries the inputs on
        ]
    ),
}
PROBES = "probes"  # a table whose parts are not those of the others
SCHEMA_OF = SCHEMAS | {
    PROBES: pa.schema(
        [
            *_fields(str, "run_id"),
            *_fields(int, "step"),
            *_fields(str, "probe"),
            *_fields(int, "layer"),
            *_fields(float, "value"),
            *_fields(str, "probe_code"),
        ]
    )
}
ADDED_ON_READING = ("dataset", "length", "score")  # to `runs`, by `Results`
DETAIL_TABLES = tuple(table for table in SCHEMAS if table != "runs")
_COVERED_NORMS, _ZERO = pa.array(["none", "rms"]), pa.scalar(0.0)
_RESCALED = pa.array([name for name, init in INITS.items() if init.rescales_on_data])


def theory_covers(runs: pa.Table) -> np.ndarray:
    plain = (
        pc.is_in(runs["norm"], _COVERED_NORMS),
        pc.equal(runs["dropout"], _ZERO),
        pc.invert(pc.is_in(runs["init"], _RESCALED)),
        runs["init_code"].is_null(),
    )
    return np.all([column.to_numpy() for column in plain], axis=0)


def as_lists(values: np.ndarray) -> pa.Array:
    """A flat list for each entry of the first axis."""
    return pa.ListArray.from_arrays(np.arange(len(values) + 1) * values[0].size, values.ravel())


def summary_columns(summary: BatchSummary) -> dict[str, pa.Array]:
    return {name: as_lists(field) for name, field in summary._asdict().items()}
