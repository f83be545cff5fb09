"""What follows the backward pass: the schedule, clipping, and the optimizer's step."""

from typing import NamedTuple

from fastnet.kernels.bundles import Net
from fastnet.kernels.records import Group, Plan, Records, Run
from fastnet.kernels.simd.jit import kernel
from fastnet.kernels.simd.types import Pointer
from fastnet.kernels.simd.vectors import call_at, lanes, load, store, value_at
from fastnet.kernels.statistics import l2_norm


class Stretch(NamedTuple):
    """Parameters that an optimizer is to move at one rate."""

    parameters: Pointer
    gradient: Pointer
    states: Pointer  # the optimizer's first state of them; each other follows `state_stride` later
    state_stride: int
    size: int
    clip_factor: float
    lr: float
    weight_decay: float


@kernel
def copy(source: Pointer, target: Pointer, size: int) -> None:
    for i in range(0, size, lanes(source)):
        store(target + i, load(source + i))


@kernel
def learning_rate(run: Run) -> float:
    if run.step < run.warmup:
        return run.lr * (run.step + 1) / run.warmup
    done = 1.0
    if run.step < run.total_steps:
        done = (run.step - run.warmup) / (run.total_steps - run.warmup)
    return run.lr * value_at(run.schedule, done)


@kernel
def update(net: Net, groups: Records[Group], run: Run) -> None:
    plan, gradient = net.plan, net.work + net.plan.gradient
    lr, clip_factor = learning_rate(run), 1.0
    if run.clip:
        clip_factor = min(1.0, run.clip / (l2_norm(gradient, plan.trained_size) + 1e-6))
    for number in range(len(groups)):
        group = groups[number]
        stretch = Stretch(
            parameters=net.state + group.start,
            gradient=gradient + group.start,
            states=net.state + (plan.moments + group.start),
            state_stride=plan.copy_size,
            size=group.size,
            clip_factor=clip_factor,
            lr=lr * group.lr_factor,
            weight_decay=run.weight_decay / group.lr_factor,  # so that all shrink alike
        )
        call_at(plan.optimizer, stretch, run)


@kernel
def rate_for_backward(plan: Plan, run: Run, batch: int) -> float:
    """The rate at which the backward pass may take this step itself, or 0 if `update` must.

    Either way gives the same bits.
    """
    if not plan.is_plain_sgd or run.careful or run.clip or run.weight_decay or batch > plan.piece:
        return 0.0
    return learning_rate(run)
