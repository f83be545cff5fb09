"""The rows of a logged step. Logs are stored by column: `stride` lies between a row's values."""

from typing import Any

import numpy as np

from fastnet.kernels import records
from fastnet.kernels.jit import kernel
from fastnet.kernels.records import RUNNING, STOPPED
from fastnet.kernels.statistics import norm
from fastnet.kernels.update import copy


@kernel
def log_loss(run: Any, loss: float, curve: Any, stride: int) -> None:
    curve[records.LOSS * stride] = loss
    curve[records.MEAN_LOSS * stride] = run.loss_sum / run.loss_weight
    curve[records.MAX_LOSS * stride] = run.loss_max
    run.loss_sum, run.loss_max, run.loss_weight = 0.0, 0.0, 0.0


@kernel
def log_validation(
    plan: Any, run: Any, state: Any, tallies: Any, weights: Any, curve: Any, stride: int
) -> None:
    """weights: what turns `tallies` into the mean loss, and the rest of them into a score."""
    loss, score = tallies[0] * weights[0], 0.0
    for i in range(1, len(weights)):
        score += tallies[i] * weights[i]
    curve[records.VAL_LOSS * stride] = loss if loss == loss else np.inf
    curve[records.VAL_TALLY * stride] = score
    if not plan.patience:
        return
    run.waited += 1
    if loss < run.best_loss or run.best_step < 0:
        run.best_loss, run.best_step, run.waited = curve[records.VAL_LOSS * stride], run.step, 0
        copy(state, state + plan.best, plan.n_weights)
    elif run.waited >= plan.patience and run.status == RUNNING:
        run.status = STOPPED


@kernel
def log_updates(plan: Any, layers: Any, state: Any, work: Any, rows: Any, stride: int) -> None:
    for k in range(len(layers)):
        layer = layers[k]
        start, size = layer.parameters + layer.pitch, layer.fan_in * layer.pitch
        moved = norm(state + start, work + (plan.before + start), True, size)
        rows[records.UPDATE_NORM * stride + k] = moved
