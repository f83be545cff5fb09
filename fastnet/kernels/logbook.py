"""The rows of a logged step."""

import numpy as np

from fastnet.kernels.bundles import Net, Validation
from fastnet.kernels.inference import evaluate
from fastnet.kernels.products import piece_at
from fastnet.kernels.records import RUNNING, STOPPED, CurveRow, LayerRow, Records, Run
from fastnet.kernels.simd.jit import kernel
from fastnet.kernels.simd.types import IntPointer
from fastnet.kernels.simd.vectors import address
from fastnet.kernels.statistics import distance
from fastnet.kernels.update import copy


@kernel
def log_loss(run: Run, loss: float, row: CurveRow) -> None:
    row.loss, row.mean_loss, row.max_loss = loss, run.loss_sum / run.loss_weight, run.loss_max
    run.loss_sum, run.loss_max, run.loss_weight = 0.0, 0.0, 0.0


@kernel
def log_validation(net: Net, validation: Validation, in_order: IntPointer, row: CurveRow) -> None:
    samples, tallies, n = validation.samples, validation.tallies, len(validation.samples.x)
    for i in range(len(tallies)):
        tallies[i] = 0.0
    loss, score = 0.0, 0.0
    for first in range(0, n, net.plan.piece):
        loss += evaluate(net, samples, in_order, piece_at(net, first, n), False, address(tallies))
    for i in range(len(validation.factors)):
        score += tallies[i] * validation.factors[i]
    row.val_loss, row.val_tally = loss * (1 / n) if loss == loss else np.inf, score


@kernel
def watch_patience(net: Net, run: Run, val_loss: float) -> None:
    run.waited += 1
    if val_loss < run.best_loss or run.best_step < 0:
        run.best_loss, run.best_step, run.waited = val_loss, run.step, 0
        copy(net.state, net.state + net.plan.best, net.plan.copy_size)
    elif run.waited >= net.plan.patience and run.status == RUNNING:
        run.status = STOPPED


@kernel
def log_updates(net: Net, rows: Records[LayerRow]) -> None:
    before = net.work + net.plan.before_update
    for number in range(net.plan.n_layers):
        layer = net.layers[number]
        start, size = layer.weights, layer.fan_in * layer.pitch
        rows[number].update_norm = distance(net.state + start, before + start, size)
