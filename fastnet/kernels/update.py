"""The optimizer's step: the schedule, clipping, and the call of its rule."""

from typing import NamedTuple

from fastnet.kernels.bundles import Net, whole
from fastnet.kernels.records import Group, Plan, Records, Run
from fastnet.kernels.simd.jit import inlined, kernel
from fastnet.kernels.simd.team import Share, share_out
from fastnet.kernels.simd.types import Matrix, Pointer
from fastnet.kernels.simd.vectors import call_at, lanes, load, store, value_at
from fastnet.kernels.statistics import l2_norm

FEWEST_STEPPED = 2**18  # parameters, whose gradients would leave the cache before `update`


class Block(NamedTuple):
    """Rows of parameters, from a place in a copy."""

    start: int
    rows: int
    width: int
    stride: int


class Move(NamedTuple):
    """What an optimizer's callback is to do."""

    state: Pointer
    block: Block
    gradient: Matrix  # of the block
    gradient_factor: float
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


@inlined
def move(net: Net, run: Run, block: Block, gradient: Matrix, lr: float) -> None:
    """A step with no clipping, at one rate for all parameters."""
    call_at(
        net.plan.optimizer,
        Move(net.state, block, gradient, 1.0, lr, run.weight_decay),
        net.plan,
        run,
    )


@inlined
def update_share(net: Net, run: Run, group: Group, gradient_factor: float, share: Share) -> float:
    block = Block(group.start + share.first, 1, share.size, 0)
    gradient = Matrix(net.work + (net.plan.gradient + block.start), 0)
    lr = learning_rate(run) * group.lr_factor
    weight_decay = run.weight_decay / group.lr_factor  # so that all groups shrink alike
    call_at(
        net.plan.optimizer,
        Move(net.state, block, gradient, gradient_factor, lr, weight_decay),
        net.plan,
        run,
    )
    return 0.0


@kernel
def update(net: Net, groups: Records[Group], run: Run) -> None:
    """From the whole gradient in `work`."""
    plan, gradient_factor = net.plan, 1.0
    if run.clip:
        length = l2_norm(net.work + plan.gradient, plan.trained_size)
        gradient_factor = min(1.0, run.clip / (length + 1e-6))
    for number in range(len(groups)):
        group = groups[number]
        if plan.has_team:
            share_out(
                net.board,
                plan.update_task,
                whole(net, group.size),
                (net, run, group, gradient_factor),
            )
        else:
            update_share(net, run, group, gradient_factor, whole(net, group.size))


@inlined
def is_plain_sgd(plan: Plan, run: Run) -> bool:
    return plan.is_plain_sgd != 0 and not run.weight_decay


@inlined
def rate_for_backward(plan: Plan, run: Run, batch: int) -> float:
    """The rate at which the backward pass may take this step itself, or 0 if `update` must.

    Either way gives the same bits.
    """
    if run.careful or run.clip or batch > plan.piece or not plan.has_one_rate:
        return 0.0
    pays = is_plain_sgd(plan, run) or plan.has_team or plan.trained_size >= FEWEST_STEPPED
    return learning_rate(run) if pays else 0.0
