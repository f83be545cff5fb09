"""An activation or an optimizer, compiled as one pass over memory that the loop calls by address.

Built-in functions and users' own take this same route, and neither recompiles the loop.
"""

from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import numba
import numpy as np

from fastnet.catalogue.formula import Formula
from fastnet.catalogue.optimizers import Optimizer, Step
from fastnet.kernels.jit import callback
from fastnet.kernels.vectors import Pointer, lanes, lanewise, load, store
from fastnet.plumbing.digest import digest

MAX_STATES = 3

# `_specialise` gives each copy of a pass its own values for these.
_formula: Any = None
_n_states = 0


def _activate(z: Any, a: Any, slope: Any, size: int) -> None:
    for i in range(0, size, lanes(z)):
        value, derivative = _formula(load(z + i))
        store(a + i, value)
        store(slope + i, derivative)


def _update(p: Any, g: Any, state: Any, stride: int, size: int, step: Any) -> None:
    t, lr, momentum, decay, clip = step[0], step[1], step[2], step[3], step[4]
    for i in range(0, size, lanes(p)):
        s = state + i  # loads of states that the rule does not have are dropped as unused
        new = _formula(
            load(p + i), load(g + i), clip, t, lr, momentum, decay,
            load(s), load(s + stride), load(s + 2 * stride),
        )  # fmt: skip
        store(p + i, new[0])
        for k in range(_n_states):
            store(s + k * stride, new[k + 1])


def _specialise(template: Any, identity: Formula, dtype: np.dtype, **constants: Any) -> Any:
    """A copy of `template`, named after its maths: that name is what the cache files go by."""
    function = FunctionType(template.__code__, globals() | constants)
    function.__qualname__ = f"{template.__name__}_{digest(repr(identity), dtype.name)}"
    return function


@cache
def activation_pass(formula: Formula, dtype: np.dtype) -> Any:
    apply = lanewise(lambda z: formula(z, z.apply))
    pointer = Pointer(numba.from_dtype(dtype))
    function = _specialise(_activate, formula, dtype, _formula=apply)
    return callback(function, pointer, pointer, pointer, numba.intp)


def _whole_update(optimizer: Optimizer) -> Callable[..., Any]:
    def update(
        p: Any, g: Any, clip: Any, t: Any, lr: Any, mu: Any, decay: Any, u: Any, v: Any, w: Any
    ) -> tuple[Any, ...]:
        g = g * clip if optimizer.decays_itself else g * clip + decay * p
        states = (u, v, w)[: optimizer.n_states]
        results = optimizer.rule(p, g, Step(t, lr, mu, decay), *states)
        return (*results, p)  # always a tuple, even for a rule with no state

    return update


@cache
def optimizer_pass(optimizer: Optimizer, dtype: np.dtype) -> Any:
    update = _whole_update(optimizer)
    identity = Formula.record(lambda x: update(*(x + i for i in range(7 + MAX_STATES))))
    constants = {"_formula": lanewise(update), "_n_states": optimizer.n_states}
    function = _specialise(_update, identity, dtype, **constants)
    pointer = Pointer(numba.from_dtype(dtype))
    return callback(function, pointer, pointer, pointer, numba.intp, numba.intp, pointer)
