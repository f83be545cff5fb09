"""A user's own activation, optimizer, init or probe: checked, and identified by its code."""

import inspect
import json
import re
from annotationlib import Format
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from numbers import Number
from types import CodeType, FunctionType, LazyImportType
from typing import Any, NamedTuple

import numpy as np

from fastnet.catalogue.activations import ACTIVATIONS, Activation
from fastnet.catalogue.formula import Formula
from fastnet.catalogue.inits import INITS, Draw, Init
from fastnet.catalogue.optimizers import (
    HYPERPARAMETERS,
    INPUTS,
    MAX_COEFFICIENTS,
    MAX_STATES,
    OPTIMIZERS,
    Optimizer,
    Step,
    recorded,
)
from fastnet.catalogue.probes import OWN_PASSES, PROBES, Probe
from fastnet.plumbing.digest import digest
from fastnet.plumbing.errors import InputError


def _name(function: Callable[..., Any], built_in: dict[str, Any]) -> str:
    name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    name = re.sub(r"\W", "", name)
    return f"my_{name}" if name in built_in else name


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    """Annotations may name what only a type checker imports, so they are not evaluated."""
    return inspect.signature(function, annotation_format=Format.STRING)


def stored_activation(name: str, formula: Formula) -> Activation:
    return Activation(name, formula, code=digest(json.dumps(formula.to_json())))


def own_activation(function: Callable[..., Any]) -> Activation:
    name = _name(function, ACTIVATIONS)
    try:
        formula = Formula.record(function)
    except (TypeError, AttributeError) as error:
        raise InputError(f"The activation {name} cannot be compiled: {error}.") from error
    if len(formula.outputs) != 2:
        raise InputError(f"The activation {name} must return its value and its slope: (a, da/dz).")
    activation = stored_activation(name, formula)
    check_slope(activation)
    return activation


def check_slope(activation: Activation) -> None:
    """Hold the slope against central differences, at points that miss round-numbered kinks."""
    side = np.geomspace(0.01234, 12.34, 100)
    z, h = np.concatenate([-side, side]), 1e-6
    value, slope = activation(z)
    if not (finite := np.isfinite(value + slope)).all():
        raise InputError(
            f"The activation {activation.name} is not finite at z = {z[~finite][0]:.4g}. "
            "Define it for every z."
        )
    measured = (activation(z + h)[0] - activation(z - h)[0]) / (2 * h)
    excess = abs(slope - measured) / (1e-5 * (abs(slope) + abs(value)) + 1e-7)
    if excess[worst := excess.argmax()] > 1:
        raise InputError(
            f"The activation {activation.name} has the wrong slope: at z = {z[worst]:.4g} it "
            f"returns {slope[worst]:.6g}, but its values change at {measured[worst]:.6g}. "
            "Correct the second result."
        )


def own_optimizer(rule: Callable[..., Any]) -> Optimizer:
    """Its arguments with a default are hyperparameters if they are named as such settings are."""
    name = _name(rule, OPTIMIZERS)
    try:
        arguments = _signature(rule).parameters.values()
        n_states = max(0, sum(a.default is a.empty for a in arguments) - 3)
        named = (a for a in arguments if a.name in HYPERPARAMETERS and a.default is not a.empty)
        hyperparameters = {a.name: float(a.default) for a in named}
        formula = recorded(rule, n_states, hyperparameters)
    except (TypeError, AttributeError, ValueError) as error:
        raise InputError(
            f"The optimizer {name} cannot be compiled: {error}. A rule is a function "
            "(p, g, step, *states), where step has t, lr and weight_decay."
        ) from error
    if len(formula.outputs) != 1 + n_states:
        raise InputError(f"The optimizer {name} must return p, and then each of its states.")
    return stored_optimizer(name, formula, hyperparameters)


@np.errstate(all="ignore")
def _trial(optimizer: Optimizer, size: float) -> np.ndarray:
    """p and the states after a few steps from 0, on gradients of about this size."""
    p, *states = np.zeros((1 + optimizer.n_states, 8))
    for t, g in enumerate(size * np.sin(np.arange(80).reshape(10, 8)), 1):
        step = Step(t, lr=1e-3, weight_decay=0.0)
        p, *states = optimizer.formula(p, g, *step, *states, *optimizer.hyperparameters.values())
    return np.array(np.broadcast_arrays(p, *states, g)[:-1])


def stored_optimizer(name: str, formula: Formula, hyperparameters: dict[str, float]) -> Optimizer:
    code = digest(json.dumps([formula.to_json(), list(hyperparameters)]))
    optimizer = Optimizer(name, formula, hyperparameters, adaptive=False, lr=1e-2, code=code)
    idle, small, large = (_trial(optimizer, size) for size in (0, 0.01, 1))
    problems = {
        f"has over {MAX_STATES} states. Use fewer": optimizer.n_states > MAX_STATES,
        f"derives over {MAX_COEFFICIENTS} numbers from its hyperparameters. Derive fewer": (
            len(optimizer.parts[0].outputs) > MAX_COEFFICIENTS
        ),
        "never reads step.lr, so lr and the schedule would do nothing. Multiply its step by it": (
            not formula.reads(INPUTS.index("lr"))
        ),
        "gives NaN or inf, perhaps where g is 0. Add a small number to what it divides by": (
            not np.isfinite([idle, small, large]).all()
        ),
        # Layers are padded with such parameters.
        "moves a parameter of 0 that has no gradient. Let it stay": idle[0].any(),
    }
    for problem in filter(problems.get, problems):
        raise InputError(f"The optimizer {name} {problem}.")
    if abs(large[0]).sum() < 10 * abs(small[0]).sum():
        return replace(optimizer, adaptive=True, lr=1e-3)
    return optimizer


class Place(NamedTuple):
    """What an init may ask for, by having an argument of that name."""

    layer: int  # from 1
    n_layers: int  # the output layer's number


def _asked_for(draw: Draw) -> tuple[str, ...]:
    try:
        further = list(_signature(draw).parameters)[3:]
    except ValueError:  # a compiled function may have no signature
        return ()
    bound = getattr(draw, "keywords", ())  # by functools.partial
    return tuple(name for name in Place._fields if name in further and name not in bound)


def checked_draw(init: Init, rng: Any, shape: tuple[int, int], place: Place) -> np.ndarray:
    fan_out, fan_in = shape
    call = f"The init {init.name}(rng, fan_out={fan_out}, fan_in={fan_in})"
    asked = {name: getattr(place, name) for name in init.asks_for}
    try:
        weights = np.asarray(init.draw(rng, fan_out, fan_in, **asked), dtype=np.float64)
    except Exception as error:
        raise InputError(f"{call} failed with {error!r}. It must return an array.") from error
    if weights.shape != (fan_out, fan_in):
        raise InputError(f"{call} gave shape {weights.shape}. Return shape (fan_out, fan_in).")
    if not np.isfinite(weights).all():
        raise InputError(f"{call} gave NaN or inf. Return finite weights.")
    return weights


def _ingredients(value: Any, module: str, seen: set[int]) -> Iterator[str | bytes]:
    """A function's code and the values that it uses, down through helpers in its own module."""
    parts: Iterable[Any] = ()
    if isinstance(value, LazyImportType):  # or the code would change with its first call
        value = value.resolve()
    if isinstance(value, np.ndarray):
        yield value.tobytes()
    elif value is None or isinstance(value, Number | str | bytes):
        yield repr(value)
    elif id(value) not in seen:
        seen = seen | {id(value)}
        yield str(getattr(value, "__name__", type(value).__name__))
        if isinstance(value, CodeType):
            parts = value.co_code, value.co_names, value.co_consts
        elif isinstance(value, FunctionType) and value.__module__ == module:
            used = inspect.getclosurevars(value)
            parts = value.__code__, value.__defaults__, value.__kwdefaults__
            parts = *parts, used.nonlocals, used.globals
        elif isinstance(value, partial):
            parts = value.func, value.args, value.keywords
        elif isinstance(value, dict | frozendict):
            parts = sorted(value.items(), key=lambda item: str(item[0]))
        elif isinstance(value, list | tuple):
            parts = value
    for part in parts:
        yield from _ingredients(part, module, seen)


def _code(function: Callable[..., Any], *others: Any) -> str:
    module = getattr(getattr(function, "func", function), "__module__", "")
    return digest(*(x for one in (function, *others) for x in _ingredients(one, module, set())))


def own_init(draw: Draw) -> Init:
    """Its code cannot cover all that Python may read, so a run's id also hashes the draws."""
    return Init(_name(draw, INITS), draw, None, code=_code(draw), asks_for=_asked_for(draw))


def own_probe(function: Callable[..., Any], name: str | None = None) -> Probe:
    name = name or _name(function, PROBES)
    try:
        _signature(function).bind("network", "x", "y")
    except TypeError:
        raise InputError(f"The probe {name} must take three arguments: (network, x, y).") from None
    except ValueError:  # a compiled function may have no signature
        pass
    # Of a method or an object that is called, what it runs and what it holds
    method = getattr(function, "__func__", type(function).__call__)
    held = getattr(getattr(function, "__self__", function), "__dict__", None)
    code = _code(function, method, held)
    return Probe(name, OWN_PASSES, by_layer=True, function=function, code=code)
