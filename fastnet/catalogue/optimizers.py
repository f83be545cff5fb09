"""Optimizers, as element-wise NumPy rules: (p, g, step, *states) -> (p, *states).

p is a parameter and g its gradient. States start at 0. A rule's keyword arguments are its
hyperparameters, with their defaults; each is a setting of that name in `settings/table.py`.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastnet.catalogue.formula import Formula, Values, apply_to_arrays

Rule = Callable[..., tuple[Values, ...]]
MAX_STATES = 3
MAX_COEFFICIENTS = 12


class Step(NamedTuple):
    t: Values  # 1 for the first update
    lr: Values
    weight_decay: Values


INPUTS = ("p", "g", *Step._fields)  # of a rule's formula; its states and hyperparameters follow


def recorded(rule: Callable[..., Any], n_states: int, hyperparameters: Collection[str]) -> Formula:
    def flat(p: Values, g: Values, *others: Values) -> Any:
        step, states, values = Step(*others[:3]), others[3 : 3 + n_states], others[3 + n_states :]
        return rule(p, g, step, *states, **dict(zip(hyperparameters, values)))

    return Formula.record(flat, len(INPUTS) + n_states + len(hyperparameters))


@dataclass(frozen=True)
class Optimizer:
    name: str
    formula: Formula = field(compare=False, repr=False)
    hyperparameters: dict[str, float] = field(hash=False)  # with their defaults
    adaptive: bool  # steps do not grow with the gradient, which muP must know
    lr: float  # this and the next are defaults
    weight_decay: float = 0.0
    is_plain_sgd: bool = False  # p -= lr * g, which the backward pass can do by itself
    orthogonalizes: bool = False  # hidden layers' weights take Muon's step in place of the rule
    code: str | None = None  # identifies a user's own rule

    @property
    def n_states(self) -> int:
        return len(self.formula.outputs) - 1

    @cached_property
    def decays_itself(self) -> bool:
        """Otherwise weight_decay * p is added to g first."""
        return self.formula.reads(INPUTS.index("weight_decay"))

    @cached_property
    def defaults(self) -> dict[str, float]:
        """Of every setting whose default follows the optimizer."""
        return {"lr": self.lr, "weight_decay": self.weight_decay, **self.hyperparameters}

    @cached_property
    def parts(self) -> tuple[Formula, Formula]:
        """The coefficients, from the hyperparameters; and the formula, with them in their place."""
        n_varying = len(INPUTS) + self.n_states
        return self.formula.split(n_varying + len(self.hyperparameters), n_varying)


def _apply_as_written(name: str, *operands: Values) -> Values:
    """In decimal, 1 - 0.9 is 0.1."""
    if name == "subtract" and np.isfinite(operands).all():
        first, second = (Decimal(str(operand)) for operand in operands)
        return float(first - second)
    return apply_to_arrays(name, *operands)


@lru_cache(maxsize=1024)
@np.errstate(all="ignore")  # the log of a beta of 0 is rightly -inf
def coefficients(optimizer: Optimizer, *hyperparameters: float) -> tuple[float, ...]:
    """Worked out once for a run and in float64, as a constant in the rule would be."""
    return optimizer.parts[0](*hyperparameters, apply=_apply_as_written)


OPTIMIZERS: dict[str, Optimizer] = {}


def optimizer(**facts: Any) -> Callable[[Rule], Rule]:
    def file(rule: Rule) -> Rule:
        n_states, hyperparameters = rule.__code__.co_argcount - 3, rule.__kwdefaults__ or {}
        if n_states > MAX_STATES:
            raise ValueError(f"{rule.__name__} has over {MAX_STATES} states.")
        formula = recorded(rule, n_states, hyperparameters)
        entry = OPTIMIZERS[rule.__name__] = Optimizer(
            rule.__name__, formula, hyperparameters, **facts
        )
        object.__setattr__(entry, "__doc__", rule.__doc__)  # for help()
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
def rmsprop(
    p: Values, g: Values, step: Step, v: Values, *, beta2: Values = 0.99, eps: Values = 1e-8
) -> tuple[Values, ...]:
    """v = beta2 v + (1 - beta2) g^2;  p -= lr g / (sqrt(v) + eps)

    Tieleman and Hinton, 2012. torch.optim.RMSprop calls beta2 alpha.
    """
    v = beta2 * v + (1 - beta2) * g * g
    return p - step.lr * g / (np.sqrt(v) + eps), v


@optimizer(lr=1e-3, adaptive=True)
def adam(
    p: Values, g: Values, step: Step, u: Values, v: Values,
    *, beta1: Values = 0.9, beta2: Values = 0.999, eps: Values = 1e-8,
) -> tuple[Values, ...]:  # fmt: skip
    """u = beta1 u + (1 - beta1) g;  v = beta2 v + (1 - beta2) g^2;
    p -= lr (u / (1 - beta1^t)) / (sqrt(v / (1 - beta2^t)) + eps)

    Kingma and Ba, 2014.
    """
    u = beta1 * u + (1 - beta1) * g
    v = beta2 * v + (1 - beta2) * g * g
    rate = step.lr / -np.expm1(step.t * np.log(beta1))  # expm1 keeps the digits of 1 - beta1^t
    unbias = 1 / np.sqrt(-np.expm1(step.t * np.log(beta2)))
    return p - rate * (u / (np.sqrt(v) * unbias + eps)), u, v


@optimizer(lr=1e-3, weight_decay=0.01, adaptive=True)
def adamw(
    p: Values, g: Values, step: Step, u: Values, v: Values,
    *, beta1: Values = 0.9, beta2: Values = 0.999, eps: Values = 1e-8,
) -> tuple[Values, ...]:  # fmt: skip
    """p -= lr weight_decay p, and then adam's step

    The decay bypasses the moments. Loshchilov and Hutter, 2017.
    """
    decayed = p - step.lr * step.weight_decay * p
    return adam(decayed, g, step, u, v, beta1=beta1, beta2=beta2, eps=eps)


@optimizer(lr=1e-4, adaptive=True)
def lion(
    p: Values, g: Values, step: Step, u: Values, *, beta1: Values = 0.9, beta2: Values = 0.99
) -> tuple[Values, ...]:
    """p -= lr (weight_decay p + sign(beta1 u + (1 - beta1) g));  u = beta2 u + (1 - beta2) g

    Chen et al., 2023.
    """
    direction = np.sign(beta1 * u + (1 - beta1) * g)
    return p - step.lr * (step.weight_decay * p + direction), beta2 * u + (1 - beta2) * g


@optimizer(lr=1e-3, adaptive=True, orthogonalizes=True)
def muon(
    p: Values, g: Values, step: Step, u: Values, v: Values,
    *, momentum: Values = 0.95, beta1: Values = 0.9, beta2: Values = 0.999, eps: Values = 1e-8,
) -> tuple[Values, ...]:  # fmt: skip
    """For a hidden layer's weights, u = momentum u + (1 - momentum) g;
    X = momentum u + (1 - momentum) g, over its Frobenius norm;
    five times, X = 3.4445 X - 4.7750 X X' X + 2.0315 X (X' X)^2;
    p -= lr (weight_decay p + 0.2 sqrt(max(fan_in, fan_out)) X). For the others, adamw.

    Jordan et al., 2024, as torch.optim.Muon(adjust_lr_fn="match_rms_adamw").
    """
    return adamw(p, g, step, u, v, beta1=beta1, beta2=beta2, eps=eps)


HYPERPARAMETERS = {name for entry in OPTIMIZERS.values() for name in entry.hyperparameters}
