"""Optimizers, as element-wise NumPy rules: (p, g, step, *states) -> (p, *states).

p is a parameter and g its gradient. States start at 0. A rule's keyword arguments are its
hyperparameters, with their defaults; each is a setting of that name in `settings/table.py`.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastnet.catalogue.formula import Values

Rule = Callable[..., tuple[Values, ...]]
EPSILON = 1e-8
MAX_STATES = 3


class Step(NamedTuple):
    t: Values  # 1 for the first update
    lr: Values
    weight_decay: Values


@dataclass(frozen=True)
class Optimizer:
    rule: Rule
    adaptive: bool  # steps do not grow with the gradient, which muP must know
    lr: float  # this and the next are defaults
    weight_decay: float = 0.0
    decays_itself: bool = False  # otherwise weight_decay * p is added to g first
    is_plain_sgd: bool = False  # p -= lr * g, which the backward pass can do by itself

    def __post_init__(self) -> None:
        object.__setattr__(self, "__doc__", self.rule.__doc__)  # for help()
        if self.n_states > MAX_STATES:
            raise ValueError(f"{self.rule.__name__} has over {MAX_STATES} states.")

    @property
    def n_states(self) -> int:
        return self.rule.__code__.co_argcount - 3

    @cached_property
    def hyperparameters(self) -> dict[str, float]:
        arguments = inspect.signature(self.rule).parameters.values()
        return {a.name: a.default for a in arguments if a.kind is a.KEYWORD_ONLY}

    @cached_property
    def defaults(self) -> dict[str, float]:
        """Of every setting whose default follows the optimizer."""
        return {"lr": self.lr, "weight_decay": self.weight_decay, **self.hyperparameters}


OPTIMIZERS: dict[str, Optimizer] = {}


def optimizer(**facts: Any) -> Callable[[Rule], Rule]:
    def file(rule: Rule) -> Rule:
        OPTIMIZERS[rule.__name__] = Optimizer(rule, **facts)
        return rule

    return file


@optimizer(lr=1e-2, adaptive=False, is_plain_sgd=True)
def sgd(p: Values, g: Values, step: Step) -> tuple[Values, ...]:
    """p -= lr g

    Robbins and Monro, 1951.
    """
    return (p - step.lr * g,)


@optimizer(lr=1e-2, adaptive=False)
def momentum(
    p: Values, g: Values, step: Step, u: Values, *, momentum: Values = 0.9
) -> tuple[Values, ...]:
    """u = momentum u + g;  p -= lr u

    The heavy ball of Polyak, 1964, in torch.optim.SGD's form.
    """
    u = momentum * u + g
    return p - step.lr * u, u


@optimizer(lr=1e-2, adaptive=False)
def nesterov(
    p: Values, g: Values, step: Step, u: Values, *, momentum: Values = 0.9
) -> tuple[Values, ...]:
    """u = momentum u + g;  p -= lr (g + momentum u)

    Nesterov, 1983, in torch.optim.SGD's form.
    """
    u = momentum * u + g
    return p - step.lr * (g + momentum * u), u


@optimizer(lr=1e-2, adaptive=True)
def rmsprop(p: Values, g: Values, step: Step, v: Values) -> tuple[Values, ...]:
    """v = 0.99 v + 0.01 g^2;  p -= lr g / (sqrt(v) + 1e-8)

    Tieleman and Hinton, 2012, with torch.optim.RMSprop's constants.
    """
    v = 0.99 * v + 0.01 * g * g
    return p - step.lr * g / (np.sqrt(v) + EPSILON), v


@optimizer(lr=1e-3, adaptive=True)
def adam(p: Values, g: Values, step: Step, u: Values, v: Values) -> tuple[Values, ...]:
    """u = 0.9 u + 0.1 g;  v = 0.999 v + 0.001 g^2;
    p -= lr (u / (1 - 0.9^t)) / (sqrt(v / (1 - 0.999^t)) + 1e-8)

    Kingma and Ba, 2014.
    """
    u = 0.9 * u + 0.1 * g
    v = 0.999 * v + 0.001 * g * g
    rate = step.lr / -np.expm1(step.t * np.log(0.9))  # expm1 keeps the digits of 1 - 0.9^t
    unbias = 1 / np.sqrt(-np.expm1(step.t * np.log(0.999)))
    return p - rate * (u / (np.sqrt(v) * unbias + EPSILON)), u, v


@optimizer(lr=1e-3, weight_decay=0.01, decays_itself=True, adaptive=True)
def adamw(p: Values, g: Values, step: Step, u: Values, v: Values) -> tuple[Values, ...]:
    """p -= lr weight_decay p, and then adam's step

    The decay bypasses the moments. Loshchilov and Hutter, 2017.
    """
    return adam(p - step.lr * step.weight_decay * p, g, step, u, v)
