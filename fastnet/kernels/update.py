"""What follows the backward pass: the schedule, clipping, and the optimizer's step."""

from typing import Any

import numpy as np

from fastnet.kernels.jit import kernel
from fastnet.kernels.records import CONSTANT, LINEAR
from fastnet.kernels.statistics import norm
from fastnet.kernels.vectors import call_at, lanes, load, store


@kernel
def copy(source: Any, target: Any, size: int) -> None:
    for i in range(0, size, lanes(source)):
        store(target + i, load(source + i))


@kernel
def learning_rate(run: Any) -> float:
    if run.step < run.warmup:
        return run.lr * (run.step + 1) / run.warmup
    if run.schedule == CONSTANT:
        return run.lr
    done = 1.0
    if run.step < run.total_steps:
        done = (run.step - run.warmup) / (run.total_steps - run.warmup)
    return run.lr * (1 - done if run.schedule == LINEAR else (1 + np.cos(np.pi * done)) / 2)


@kernel
def update(plan: Any, groups: Any, run: Any, state: Any, work: Any) -> None:
    gradient, step = work + plan.gradient, work + plan.targets  # the targets have been used
    step[0], step[2], step[4] = run.updates + 1, run.momentum, 1.0
    if run.clip:
        step[4] = min(1.0, run.clip / (norm(gradient, gradient, False, plan.n_parameters) + 1e-6))
    lr = learning_rate(run)
    for number in range(len(groups)):
        start, size = groups[number].start, groups[number].size
        step[1] = lr * groups[number].lr_factor
        step[3] = run.weight_decay / groups[number].lr_factor  # rate x decay is one at any width
        moments, stride = state + (plan.moments + start), plan.moment_stride
        call_at(plan.optimizer, state + start, gradient + start, moments, stride, size, step)


@kernel
def rate_for_backward(plan: Any, run: Any, batch: int) -> float:
    """The rate at which the backward pass may take this step itself, or 0 if `update` must.

    Either way gives the same bits.
    """
    if not plan.is_sgd or run.careful or run.clip or run.weight_decay or batch > plan.piece:
        return 0.0
    return learning_rate(run)
