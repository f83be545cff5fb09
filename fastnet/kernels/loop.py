"""The training loop, over a stack of networks of one shape."""

from typing import Any

import numpy as np

from fastnet.kernels.inference import evaluate
from fastnet.kernels.jit import entry, kernel
from fastnet.kernels.logbook import log_loss, log_updates, log_validation
from fastnet.kernels.losses import loss_and_gradient
from fastnet.kernels.norms import move_running_moments
from fastnet.kernels.propagate import backward, forward, row_stride
from fastnet.kernels.random import DROPOUT, mix, shuffle
from fastnet.kernels.records import BATCH_NORM, COMPLETED, DIVERGED, RUNNING, SPOILT
from fastnet.kernels.statistics import norm, write_layer_row
from fastnet.kernels.subnormals import FLUSH, float_mode, set_float_mode
from fastnet.kernels.transpose import gather
from fastnet.kernels.update import copy, rate_for_backward, update
from fastnet.kernels.vectors import address, lanes


@kernel
def _propagate(
    plan: Any,
    layers: Any,
    run: Any,
    state: Any,
    work: Any,
    x: Any,
    y: Any,
    picks: Any,
    batch: int,
    lr: float,
    measure: bool,
    sums: Any,
    errors: Any,
    n_errors: int,
) -> tuple[float, bool]:
    """Both passes over a batch. Returns its loss, and whether that and every gradient is finite.

    With an `lr`, the backward pass takes the step. The first `n_errors` samples' errors are kept.
    """
    last, targets, delta = layers[len(layers) - 1], work + plan.targets, work + plan.delta
    key, outputs = mix(mix(mix(0, run.seed), DROPOUT), run.step), last.fan_out
    loss, checksum = 0.0, 0.0
    for first in range(0, batch, plan.piece):
        count = min(plan.piece, batch - first)
        row = row_stride(count, lanes(work))
        gather(address(x), x.shape[1], picks + first, count, work + layers[0].input, row)
        gather(address(y), y.shape[1], picks + first, count, targets, row)
        forward(plan, layers, state, work, count, first, True, run.dropout, key, measure, sums)
        z = work + last.z
        loss += loss_and_gradient(plan.loss, z, targets, delta, outputs, count, row, batch)
        if lr and not abs(loss) < np.inf:
            return np.inf, False
        for j in range(n_errors if first == 0 else 0):
            for k in range(outputs):
                errors[j * outputs + k] = delta[k * row + j]
        checksum += backward(plan, layers, state, work, count, first > 0, lr)
    if not abs(checksum) < np.inf:
        if lr:
            run.status = SPOILT  # the step has been taken, so Python must start this run again
        else:  # the sum alone may have overflowed
            checksum = norm(work + plan.gradient, work, False, plan.n_parameters)
    if not abs(loss) < np.inf:
        return np.inf, False
    return loss / batch, abs(checksum) < np.inf


@kernel
def _advance(plan: Any, layers: Any, run: Any, state: Any, work: Any, batch: int, n: int) -> None:
    run.step += 1
    run.updates += 1
    run.cursor += batch
    if plan.norm == BATCH_NORM:
        for k in range(len(layers) - 1):
            move_running_moments(layers[k], state, work, batch)
    if n - run.cursor < plan.shortest_batch:
        run.epoch, run.cursor = run.epoch + 1, 0


@entry
def train(
    plans: Any,
    layers: Any,
    groups: Any,
    runs: Any,
    states: Any,
    work_array: Any,
    sums_array: Any,
    order_array: Any,
    counting: Any,
    x: Any,
    y: Any,
    val_x: Any,
    val_y: Any,
    val_weights: Any,
    marks: Any,
    curves: Any,
    layer_rows: Any,
    first_rows: Any,
    first_errors: Any,
    budget: int,
) -> None:
    """Take the runs, one after the other, at most `budget` steps further in all.

    Everything that a run needs to go on is in its record and its state, so where the budget cuts
    it changes nothing. curves: (values, runs, marks). layer_rows: (values, runs, marks, layers).
    first_rows (runs, m) and first_errors (runs, m, outputs) describe step 0's first m samples.
    """
    plan, n, order = plans[0], len(x), address(order_array)
    work, sums = address(work_array), address(sums_array)
    curve_stride, layer_stride = curves[0].size, layer_rows[0].size
    mode = float_mode()
    set_float_mode(mode | FLUSH)
    for number in range(len(runs)):
        run, state, errors = runs[number], address(states[number]), address(first_errors[number])
        while run.status == RUNNING and budget > 0:
            budget -= 1
            batch, picks = min(plan.batch, n - run.cursor), order + run.cursor
            if plan.batch < n:
                settled = run.cursor if plan.shuffled_for == number else 0
                shuffle(order, n, run.seed, run.epoch, settled, run.cursor + batch)
                plan.shuffled_for = number
            n_first = first_rows.shape[1] if run.step == 0 else 0
            for j in range(n_first):
                first_rows[number, j] = picks[j]

            logged = run.step == marks[run.n_logged].step or run.step == run.suspect
            lr = 0.0 if logged else rate_for_backward(plan, run, batch)
            loss, finite = _propagate(
                plan, layers, run, state, work, x, y, picks, batch, lr,
                logged, sums, errors, n_first,
            )  # fmt: skip
            if not finite and not logged:  # take the step again, to measure what went wrong
                run.suspect, plan.shuffled_for = run.step, -1
                continue
            weight = batch / plan.batch  # a short last batch counts by its rows
            run.loss_sum += loss * weight
            run.loss_weight += weight
            run.loss_max = max(run.loss_max, loss)

            at = number * len(marks) + run.n_logged
            curve, rows = address(curves) + at, address(layer_rows) + at * len(layers)
            if logged:
                if not finite or run.step == plan.last_step:
                    run.status = COMPLETED if finite else DIVERGED
                log_loss(run, loss, curve, curve_stride)
                for k in range(len(layers)):
                    write_layer_row(
                        plan, layers[k], state, work, sums, batch, rows + k, layer_stride
                    )
                if finite and marks[run.n_logged].validate:
                    for i in range(len(val_weights)):
                        sums[i] = 0.0
                    in_order = address(counting)
                    evaluate(
                        plan, layers, state, work, in_order, val_x, val_y, False, work, 0, sums
                    )
                    log_validation(plan, run, state, sums, val_weights, curve, curve_stride)
                run.n_logged += 1
                if run.status != RUNNING:
                    break
                copy(state, work + plan.before, plan.n_parameters)
            if not lr:
                update(plan, groups, run, state, work)
            if logged:
                log_updates(plan, layers, state, work, rows, layer_stride)
            _advance(plan, layers, run, state, work, batch, n)
    set_float_mode(mode)
