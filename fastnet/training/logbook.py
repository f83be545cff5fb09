"""What a stack logs during one stretch of training, as rows of `curves` and `layers`."""

import numpy as np

from fastnet.kernels.bundles import Logs
from fastnet.kernels.records import CURVE_VALUES, LAYER_VALUES, CurveRow, LayerRow
from fastnet.training.scoring import Scorer

START_ROWS = 64  # of the first batch, whose errors are kept for the theory
Columns = dict[str, np.ndarray]  # NaN where nothing was measured


def _unmeasured(shape: tuple[int, ...], row: np.dtype) -> np.ndarray:
    return np.full((*shape, row.itemsize // 8), np.nan).view(row).reshape(shape)


def new_logs(n_runs: int, marks: np.ndarray, sizes: tuple[int, ...], batch: int) -> Logs:
    first = n_runs, min(START_ROWS, batch)
    return Logs(
        marks=marks,
        curves=_unmeasured((n_runs, len(marks)), CurveRow.dtype),
        layers=_unmeasured((n_runs, len(marks), len(sizes) - 1), LayerRow.dtype),
        first_rows=np.zeros(first, np.int32),
        first_errors=np.zeros((*first, sizes[-1]), np.float32),
    )


def as_columns(
    logs: Logs, n_logged: np.ndarray, steps_done: np.ndarray, val: Scorer | None
) -> tuple[Columns, Columns]:
    """The `curves` and `layers` rows. Column "run" numbers the runs of the stack.

    steps_done: -1 for a run that has not ended. Otherwise its last row is of that step.
    """
    n_runs, n_marks, n_layers = logs.layers.shape
    steps, ended = np.tile(logs.marks["step"], (n_runs, 1)), np.flatnonzero(steps_done >= 0)
    steps[ended, n_logged[ended] - 1] = steps_done[ended]
    reached = np.arange(n_marks) < n_logged[:, None]
    kept = slice(None) if reached.all() else reached
    curves = {"run": np.repeat(np.arange(n_runs, dtype=np.int32), n_logged)}
    curves["step"] = steps[kept].ravel()
    layers = {name: np.repeat(values, n_layers) for name, values in curves.items()}
    layers["layer"] = np.tile(np.arange(1, n_layers + 1), len(curves["run"]))

    curve_rows, layer_rows = logs.curves[kept].ravel(), logs.layers[kept].ravel()
    for name in CURVE_VALUES:
        is_logged = name in CurveRow.__annotations__
        curves[name] = curve_rows[name].copy() if is_logged else np.full(len(curve_rows), np.nan)
    if val and val.curve_metric:
        curves[f"val_{val.curve_metric}"] = val.finish(val.curve_metric, curve_rows["val_tally"])
    return curves, layers | {name: layer_rows[name].copy() for name in LAYER_VALUES}
