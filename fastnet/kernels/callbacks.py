"""Activations, norms, optimizers and schedules, each compiled alone and called by its address.

So the loop is compiled once for all of them, and a user's own function takes a built-in's route.
"""

from collections.abc import Callable
from functools import cache, lru_cache

import numba
import numpy as np

from fastnet.catalogue.activations import Activation
from fastnet.catalogue.formula import Formula, Values
from fastnet.catalogue.norms import Norm
from fastnet.catalogue.optimizers import MAX_STATES, Optimizer, Step
from fastnet.catalogue.schedules import SCHEDULES
from fastnet.kernels.norms import KERNELS, NormBuffers
from fastnet.kernels.records import Run
from fastnet.kernels.simd.jit import callback
from fastnet.kernels.simd.types import Pointer
from fastnet.kernels.simd.vectors import (
    PointerKind,
    bundle_kind,
    fields_of,
    lanes,
    lanewise,
    load,
    store,
)
from fastnet.kernels.update import Stretch
from fastnet.plumbing.digest import digest


def _pointer(dtype: np.dtype) -> PointerKind:
    return PointerKind(numba.from_dtype(dtype))


def _compiled(function: Callable[..., object], identity: object, *kinds: numba.types.Type) -> int:
    """identity: whatever decides the function's maths and is not written under kernels/."""
    return callback(function, f"{function.__name__}_{digest(repr(identity))}", *kinds)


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

    return _compiled(activate, formula, numba.void, *[_pointer(dtype)] * 3, numba.intp)


@cache
def norm_addresses(norm: Norm, dtype: np.dtype) -> tuple[int, ...]:
    """Of its forward and its backward pass."""
    if norm.name == "none":
        return 0, 0
    kinds = numba.void, bundle_kind(NormBuffers, dtype), numba.boolean
    return tuple(_compiled(function, norm.name, *kinds) for function in KERNELS[norm.name])


@cache
def schedule_address(name: str) -> int:
    schedule = SCHEDULES[name]
    return _compiled(schedule, Formula.record(schedule), numba.float64, numba.float64)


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

    def update(stretch: Stretch, run: Run) -> None:
        p, stride, clip = stretch.parameters, stretch.state_stride, stretch.clip_factor
        t, lr, decay = run.updates + 1, stretch.lr, stretch.weight_decay
        hyperparameters = hyperparameters_of(run)
        for i in range(0, stretch.size, lanes(p)):
            state = stretch.states + i  # loads of states that the rule lacks are dropped as unused
            states = load(state), load(state + stride), load(state + 2 * stride)
            inputs = load(p + i), load(stretch.gradient + i), clip, t, lr, decay
            new = rule(*(inputs + states + hyperparameters))
            store(p + i, new[0])
            for k in range(n_states):
                store(state + k * stride, new[k + 1])

    identity = Formula.record(whole_rule, n_inputs), names
    kinds = numba.void, bundle_kind(Stretch, dtype), numba.from_dtype(Run.dtype)
    return _compiled(update, identity, *kinds)
