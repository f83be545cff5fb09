"""The training loop, over a stack of networks of one shape."""

from typing import NamedTuple

import numpy as np

from fastnet.kernels.bundles import Logs, Mode, Net, Order, Runs, Samples, Validation, Workspace
from fastnet.kernels.inference import PIECES_PER_COUNT, net_of, rows_from
from fastnet.kernels.logbook import log_loss, log_updates, log_validation, watch_patience
from fastnet.kernels.losses import loss_and_delta
from fastnet.kernels.norms import move_running_moments
from fastnet.kernels.products import piece_at
from fastnet.kernels.propagate import backward, forward, gather_inputs
from fastnet.kernels.random import DROPOUT, mix, shuffle
from fastnet.kernels.records import COMPLETED, DIVERGED, RUNNING, SPOILT, Plan, Run
from fastnet.kernels.simd.jit import entry, inlined, kernel
from fastnet.kernels.simd.subnormals import FLUSH, float_mode, set_float_mode
from fastnet.kernels.simd.transpose import gather
from fastnet.kernels.simd.types import IntPointer, Matrix, Pointer
from fastnet.kernels.simd.vectors import address
from fastnet.kernels.statistics import l2_norm, write_layer_row
from fastnet.kernels.update import copy, rate_for_backward, update


class Limits(NamedTuple):
    step: int  # at which each run pauses, before anything of that step is done
    budget: int  # of steps by all runs together, after which the loop returns to Python


class Batch(NamedTuple):
    x: Matrix  # all the training rows
    y: Matrix
    picks: IntPointer  # the numbers of this batch's rows
    size: int


class Errors(NamedTuple):
    """Where to keep d loss / d z of a batch's first samples, as (samples, outputs)."""

    start: Pointer
    samples: int


@inlined
def _next_batch(plan: Plan, run: Run, number: int, samples: Samples, order: Order) -> Batch:
    n, rows = len(samples.x), address(order.rows)
    size = min(plan.batch, n - run.cursor)
    if plan.batch < n:
        settled = run.cursor if order.owner[0] == number else 0
        shuffle(rows, n, run.seed, run.epoch, settled, run.cursor + size)
        order.owner[0] = number
    return Batch(rows_from(samples.x, 0), rows_from(samples.y, 0), rows + run.cursor, size)


@kernel
def _propagate(
    net: Net, run: Run, batch: Batch, lr: float, measuring: bool, errors: Errors
) -> tuple[float, bool]:
    """Both passes over a batch. Returns its loss, and whether that and every gradient is finite.

    With an `lr`, the backward pass takes the step.
    """
    plan, work, last = net.plan, net.work, net.layers[net.plan.n_layers - 1]
    dropout_key = mix(mix(mix(0, run.seed), DROPOUT), run.step) if run.dropout else 0
    counting_zeros = measuring or run.step % PIECES_PER_COUNT == 1
    mode = Mode(True, measuring, counting_zeros, run.dropout, dropout_key)
    loss, checksum = 0.0, 0.0
    for first in range(0, batch.size, plan.piece):
        piece, picks = piece_at(net, first, batch.size), batch.picks + first
        gather_inputs(net, batch.x, picks, piece)
        gather(
            batch.y, batch.y.stride, picks, piece.samples, Matrix(work + plan.targets, piece.stride)
        )
        forward(net, piece, mode)
        loss += loss_and_delta(net, piece, batch.size, batch.y.stride, False)
        if lr and not abs(loss) < np.inf:
            return np.inf, False
        for j in range(errors.samples if first == 0 else 0):
            for k in range(last.units):
                errors.start[j * last.units + k] = work[last.delta + k * piece.stride + j]
        checksum += backward(net, piece, mode, run, lr)
    if not abs(checksum) < np.inf:
        if lr:
            run.status = SPOILT
        else:  # the sum alone may have overflowed
            checksum = l2_norm(work + plan.gradient, plan.trained_size)
    if not abs(loss) < np.inf:
        return np.inf, False
    return loss / batch.size, abs(checksum) < np.inf


@inlined
def _count_loss(plan: Plan, run: Run, loss: float, batch: Batch) -> None:
    weight = batch.size / plan.batch  # a short last batch counts by its rows
    run.loss_sum += loss * weight
    run.loss_weight += weight
    run.loss_max = max(run.loss_max, loss)


@inlined
def _end_step(net: Net, run: Run, batch: Batch, n_rows: int) -> None:
    run.step += 1
    run.updates += 1
    run.cursor += batch.size
    if net.plan.keeps_running:
        for k in range(net.plan.n_layers - 1):
            move_running_moments(net, net.layers[k], batch.size)
    if n_rows - run.cursor < net.plan.shortest_batch:
        run.epoch, run.cursor = run.epoch + 1, 0


@entry
def train(
    workspace: Workspace,
    runs: Runs,
    samples: Samples,
    order: Order,
    validation: Validation,
    logs: Logs,
    limits: Limits,
) -> None:
    """Take the runs further, one after the other.

    Everything that a run needs to go on is in its record and its state, so where a limit cuts it
    changes nothing.
    """
    float_mode_before, budget = float_mode(), limits.budget
    set_float_mode(float_mode_before | FLUSH)
    for number in range(len(runs.records)):
        run, net = runs.records[number], net_of(workspace, runs.states[number])
        plan, first_errors = net.plan, address(logs.first_errors[number])
        while run.status == RUNNING and run.step < limits.step and budget > 0:
            budget -= 1
            batch = _next_batch(plan, run, number, samples, order)
            errors = Errors(first_errors, logs.first_rows.shape[1] if run.step == 0 else 0)
            for j in range(errors.samples):
                logs.first_rows[number, j] = batch.picks[j]

            mark = logs.marks[run.n_logged]
            is_logged = run.step == mark.step or run.step == run.suspect
            lr = 0.0 if is_logged else rate_for_backward(plan, run, batch.size)
            loss, is_finite = _propagate(net, run, batch, lr, is_logged, errors)
            if not is_finite and not is_logged:  # take the step again, to measure what went wrong
                run.suspect, order.owner[0] = run.step, -1
                continue
            _count_loss(plan, run, loss, batch)

            curve, rows = logs.curves[number, run.n_logged], logs.layers[number, run.n_logged]
            if is_logged:
                if not is_finite or run.step == plan.last_step:
                    run.status = COMPLETED if is_finite else DIVERGED
                log_loss(run, loss, curve)
                for k in range(net.plan.n_layers):
                    write_layer_row(net, net.layers[k], batch.size, rows[k])
                if is_finite and mark.validate:
                    log_validation(net, validation, address(workspace.in_order), curve)
                    if plan.patience:
                        watch_patience(net, run, curve.val_loss)
                run.n_logged += 1
                if run.status != RUNNING:
                    break
                copy(net.state, net.work + plan.before_update, plan.trained_size)
            if not lr:
                update(net, runs.groups, run)
            if is_logged:
                log_updates(net, rows)
            _end_step(net, run, batch, len(samples.x))
    set_float_mode(float_mode_before)
