"""Each run's predicted start, from what the store keeps of its first batch."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from fastnet.analysis.labels import Sweep
from fastnet.catalogue.blocks import PRE_ACTIVATION, fixed_scale, skipped_layers
from fastnet.meanfield import Profile, Wiring, batch_profile
from fastnet.meanfield.summary import SHAPES, BatchSummary
from fastnet.plumbing.blas import one_blas_thread
from fastnet.settings import parse
from fastnet.settings.config import activations_of

COLUMNS = [f"predicted_{name}" for name in Profile._fields]
START_ARRAYS = (*BatchSummary._fields, "weight_variance", "bias_variance")
WIRING = ("norm", "residual", "block", "branch_scale")
BLOCK = 512  # networks that are worked on at once: their products stay in cache


def predict(
    stored: pd.DataFrame, starts: pd.DataFrame, first_layers: pd.DataFrame, sweeps: list[Sweep]
) -> pd.DataFrame:
    """A row for each layer of each run. `first_layers` has the measured rows of step 0."""
    n_layers = stored["depth"].to_numpy() + 1
    offsets = np.cumsum(n_layers) - n_layers
    values = np.full((n_layers.sum(), len(COLUMNS)), np.nan)

    shape = ["run_id", "activation", "activation_code", "hidden", "n_features", "n_outputs"]
    runs = (
        stored[[*shape, *WIRING]]
        .assign(layer=n_layers, offset=offsets)
        .fillna({"activation_code": ""})
    )
    runs = runs.assign(run=np.arange(len(runs))).merge(starts).merge(first_layers)
    runs = runs.fillna({"input_mean": 0})
    # Runs that differ only in how they go on to train have one start, which is worked out once.
    families: dict[Any, dict[Any, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for run in runs.itertuples():
        start = (getattr(run, name).tobytes() for name in START_ARRAYS)
        family = (
            run.activation,
            run.activation_code,
            run.layer,
            *(getattr(run, name) for name in WIRING),
        )
        families[family][run.hidden, run.batch_rows, run.input_mean, *start].append(run)

    for (name, code, length, *_), alike in families.items():
        activations = activations_of(name, code or None, sweeps)
        layers = activations * (length - 1) if len(activations) == 1 else activations
        groups = list(alike.values())
        for block in (groups[i : i + BLOCK] for i in range(0, len(groups), BLOCK)):
            arguments = _arguments([group[0] for group in block])
            with one_blas_thread():  # on busy cores, threads make these small products crawl
                profiles = np.dstack(batch_profile(layers, *arguments))
            for group, rows in zip(block, profiles):
                # Unless a factor is 0, a 0 is an underflow, and no prediction.
                if group[0].weight_variance.all() and arguments[-1].scale.all():
                    rows[rows == 0] = np.nan
                for run in group:
                    values[run.offset : run.offset + length] = rows

    table = pd.DataFrame(np.where(np.isfinite(values), values, np.nan), columns=COLUMNS)
    table.insert(0, "run_id", stored["run_id"].repeat(n_layers).reset_index(drop=True))
    table.insert(1, "layer", np.arange(len(table)) - offsets.repeat(n_layers) + 1)
    return table


@np.errstate(all="ignore")  # a start that overflowed gives null
def _arguments(runs: list[Any]) -> tuple[Any, ...]:
    """Those of `batch_profile` that follow the activations."""

    def stacked(name: str) -> np.ndarray:
        return np.array([getattr(run, name) for run in runs], float)

    sizes = np.array([[run.n_features, *parse.widths(run.hidden), run.n_outputs] for run in runs])
    batch = BatchSummary(*(stacked(name).reshape(-1, *shape) for name, shape in SHAPES.items()))
    variances = stacked("weight_variance"), stacked("bias_variance")
    first = runs[0]
    skips = np.array([skipped_layers(first.block, row[:-1]) for row in sizes.tolist()], bool)
    wiring = Wiring(
        skips & first.residual,
        scale=np.full(len(runs), fixed_scale(first.branch_scale, first.layer - 1) or 0.0),
        input_mean=stacked("input_mean"),
        joins_zs=first.block == PRE_ACTIVATION,
        has_rms_norm=first.norm == "rms",
    )
    return sizes, *variances, batch, stacked("batch_rows"), stacked("bias_grad_norm") ** 2, wiring
