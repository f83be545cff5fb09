"""An activation's second derivative, by the chain rule through the formula of its slope.

A comparison has no derivative, so a kink adds nothing, as in PyTorch's autograd.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastnet.catalogue.activations import Activation
from fastnet.catalogue.formula import COMPARISONS, Values, apply_to_arrays

# From a step's result and its operands, the derivative by each operand
_PARTIALS: dict[str, Callable[..., tuple[Values, ...]]] = {
    "add": lambda _, x, y: (1, 1),
    "subtract": lambda _, x, y: (1, -1),
    "multiply": lambda _, x, y: (y, x),
    "divide": lambda result, x, y: (np.divide(1, y), -result / y),
    "negative": lambda _, x: (-1,),
    "absolute": lambda _, x: (np.where(x > 0, 1, -1),),
    "sqrt": lambda result, x: (0.5 / result,),
    "exp": lambda result, x: (result,),
    "expm1": lambda result, x: (result + 1,),
    "log": lambda _, x: (1 / x,),
    "log1p": lambda _, x: (1 / (1 + x),),
    "tanh": lambda result, x: (1 - result * result,),
    "sin": lambda _, x: (np.cos(x),),
    "cos": lambda _, x: (-np.sin(x),),
    "erf": lambda _, x: (2 / np.sqrt(np.pi) * np.exp(-x * x),),
    "erfc": lambda _, x: (-2 / np.sqrt(np.pi) * np.exp(-x * x),),
}


class _Varying(NamedTuple):
    value: Values
    rate: Values  # its derivative by z


def _split(operand: Values) -> _Varying:
    return operand if isinstance(operand, _Varying) else _Varying(operand, 0.0)


def _apply(name: str, *operands: Values) -> Values:
    values, rates = zip(*map(_split, operands))
    result = apply_to_arrays(name, *values)
    varying = [k for k, operand in enumerate(operands) if isinstance(operand, _Varying)]
    if name in COMPARISONS or not varying:
        return result
    if name == "where":
        return _Varying(result, np.where(values[0], *rates[1:]))
    partials = _PARTIALS[name](result, *values)
    return _Varying(result, sum(partials[k] * rates[k] for k in varying))


@np.errstate(all="ignore")  # `where` computes the branch that it does not take
def curvature(activation: Activation, z: np.ndarray) -> Values:
    """Plain 0 where the slope is constant between kinks."""
    _, slope = activation.formula()(_Varying(z, 1.0), apply=_apply)
    return _split(slope).rate
