"""Activations, norms, optimizers and schedules, each compiled alone and called by its address.

So the loop is compiled once for all of them, and a user's own function takes a built-in's route.
"""

import inspect
from collections.abc import Callable
from functools import cache, lru_cache

import numba
import numpy as np

from fastnet.catalogue.activations import Activation
from fastnet.catalogue.formula import Formula, Values
from fastnet.catalogue.norms import Norm
from fastnet.catalogue.optimizers import MAX_STATES, Optimizer, Step
from fastnet.catalogue.schedules import SCHEDULES
from fastnet.kernels import propagate, update
from fastnet.kernels.norms import KERNELS
from fastnet.kernels.records import Plan, Run
from fastnet.kernels.simd.jit import callback, kernel
from fastnet.kernels.simd.kinds import kinds_of
from fastnet.kernels.simd.team import Share, posted_arguments
from fastnet.kernels.simd.types import Pointer, WordPointer
from fastnet.kernels.simd.vectors import fields_of, lanes, lanewise, load, store
from fastnet.kernels.update import Move
from fastnet.plumbing.digest import digest

# By the field of `Plan` that holds its address: each function that a team can share out.
TASKS: dict[str, Callable[..., float]] = {
    "gather_task": propagate.gather_share,
    "forward_task": propagate.forward_share,
    "downward_task": propagate.downward_share,
    "gradient_task": propagate.gradient_share,
    "update_task": update.update_share,
}


@cache
def address_of(function: Callable[..., object], dtype: np.dtype, identity: object = None) -> int:
    """identity: whatever decides the function's maths and is not written under kernels/."""
    name = f"{function.__name__}_{digest(repr(identity))}"
    return callback(function, name, *kinds_of(function, dtype))


@cache
def task_address(field: str, dtype: np.dtype) -> int:
    function = TASKS[field]
    _, *kinds, _ = kinds_of(function, dtype)
    arguments_at = posted_arguments(numba.types.Tuple(kinds))
    called = kernel(inspect.unwrap(function))

    def task(arguments: WordPointer, share: Share) -> float:
        return called(*arguments_at(arguments), share)

    return address_of(task, dtype, (field, *map(str, kinds)))


@lru_cache(maxsize=256)
def activation_address(activation: Activation, dtype: np.dtype) -> int:
    return _formula_address(activation.formula(), dtype)


@cache
def _formula_address(formula: Formula, dtype: np.dtype) -> int:
    value_and_slope = lanewise(lambda z: formula(z, apply=z.apply))

    def activate(z: Pointer, a: Pointer, slope: Pointer, size: int) -> None:
        for i in range(0, size, lanes(z)):
            value, derivative = value_and_slope(load(z + i))
            store(a + i, value)
            store(slope + i, derivative)

    return address_of(activate, dtype, formula)


@cache
def norm_addresses(norm: Norm, dtype: np.dtype) -> tuple[int, ...]:
    """Of its forward and its backward pass."""
    if norm.name == "none":
        return 0, 0
    return tuple(address_of(function, dtype, norm.name) for function in KERNELS[norm.name])


@cache
def schedule_address(name: str) -> int:
    schedule = SCHEDULES[name]
    return address_of(schedule, np.dtype(float), Formula.record(schedule))


@cache
def optimizer_address(optimizer: Optimizer, dtype: np.dtype) -> int:
    n_states, names = optimizer.n_states, tuple(optimizer.hyperparameters)

    def whole_rule(p: Values, g: Values, clip: Values, *others: Values) -> tuple[Values, ...]:
        """others: a `Step`, MAX_STATES states, and the hyperparameters."""
        step, states = Step(*others[:3]), others[3 : 3 + n_states]
        hyperparameters = dict(zip(names, others[3 + MAX_STATES :]))
        g = g * clip if optimizer.decays_itself else g * clip + step.weight_decay * p
        return (*optimizer.rule(p, g, step, *states, **hyperparameters), p)  # never a lone value

    n_inputs = 6 + MAX_STATES + len(names)
    rule, hyperparameters_of = lanewise(whole_rule, n_inputs), fields_of(names)

    def optimize(move: Move, plan: Plan, run: Run) -> None:
        block, to_states, to_next = move.block, plan.moments, plan.copy_size
        step = move.gradient_factor, run.updates + 1, move.lr, move.weight_decay
        hyperparameters = hyperparameters_of(run)
        for row in range(block.rows):
            p = move.state + (block.start + row * block.stride)
            g = move.gradient.start + row * move.gradient.stride
            for i in range(0, block.width, lanes(p)):
                state = p + (to_states + i)  # loads of states that the rule lacks are dropped
                states = load(state), load(state + to_next), load(state + 2 * to_next)
                new = rule(*((load(p + i), load(g + i)) + step + states + hyperparameters))  # noqa: RUF005
                store(p + i, new[0])
                for k in range(n_states):
                    store(state + k * to_next, new[k + 1])

    return address_of(optimize, dtype, (Formula.record(whole_rule, n_inputs), names))
