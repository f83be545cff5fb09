"""Element-wise NumPy code, recorded as data.

Activations, losses and optimizers are ordinary NumPy functions. Called on a `Traced` value, such a
function reports each operation it makes. The kernels turn those into vector instructions, and
`Formula` keeps them as JSON, which identifies a user's function exactly (its helpers and captured
values included) and lets a saved network open without it.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
lazy from scipy import special

from fastnet.plumbing.errors import InputError

# Of element-wise code: an array, a plain number, or a `Traced` value that stands in for an array.
Values = Any
# Every value is a float: a comparison gives 0 or 1.
COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
PRIMITIVES = (
    *("add", "subtract", "multiply", "divide", "negative", "absolute", "sqrt", "where"),
    *("exp", "expm1", "log", "log1p", "tanh", "sin", "cos", "erf", "erfc"),
    *COMPARISONS,
)


def _power(base: Values, exponent: Values) -> Values:
    if isinstance(exponent, Traced) or exponent != int(exponent):
        return np.exp(exponent * np.log(base))
    if exponent < 0:
        return 1 / _power(base, -exponent)
    if exponent < 2:
        return base if exponent else np.ones_like(base)
    root = _power(base, exponent // 2)
    return root * root * base if exponent % 2 else root * root


def _clip(x: Values, a_min: Values = None, a_max: Values = None) -> Values:
    x = x if a_min is None else np.maximum(x, a_min)
    return x if a_max is None else np.minimum(x, a_max)


# Written so that a NaN in `x` stays a NaN.
DERIVED: dict[str, Callable[..., Any]] = {
    "maximum": lambda x, y: np.where(y != y, y, np.where(x < y, y, x)),
    "minimum": lambda x, y: np.where(y != y, y, np.where(x > y, y, x)),
    "clip": _clip,
    "sign": lambda x: np.where(x > 0, 1, np.where(x < 0, -1, x)),
    "power": _power,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "positive": lambda x: x,
    "fabs": abs,
    "sinh": lambda x: (np.expm1(x) - np.expm1(-x)) / 2,
    "cosh": lambda x: (np.exp(x) + np.exp(-x)) / 2,
    "logaddexp": lambda x, y: np.maximum(x, y) + np.log1p(np.exp(-abs(x - y))),
    "expit": lambda x: 1 / (1 + np.exp(-x)),
    "ones_like": lambda x: np.where(x > 0, 1, 1),
    "zeros_like": lambda x: np.where(x > 0, 0, 0),
    "full_like": lambda x, value: np.where(x > 0, value, value),
    **dict.fromkeys(("logical_and", "bitwise_and"), lambda x, y: np.where(x, y != 0, 0)),
    **dict.fromkeys(("logical_or", "bitwise_or"), lambda x, y: np.where(x, 1, y != 0)),
    **dict.fromkeys(("logical_not", "invert"), lambda x: x == 0),
}


class Traced(NDArrayOperatorsMixin):
    """Stands in for an array, and passes every NumPy operation to `apply`."""

    dtype = float

    def apply(self, name: str, *operands: Values) -> Traced:
        """Carry out one of PRIMITIVES on traced values and plain numbers."""
        raise NotImplementedError

    def _dispatch(self, name: str, *operands: Values, **options: Any) -> Any:
        if name in DERIVED:
            return DERIVED[name](*operands, **options)
        if name not in PRIMITIVES:
            known = ", ".join(sorted([*PRIMITIVES, *DERIVED]))
            raise TypeError(f"{name} cannot be compiled. These functions can: {known}")
        return self.apply(name, *operands)

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *operands: Values, **options: Any
    ) -> Any:
        if method != "__call__" or options:
            raise TypeError("values cannot be changed in place or reduced; write a = a + b")
        return self._dispatch(ufunc.__name__, *operands)

    def __array_function__(self, function: Any, _: Any, operands: Values, options: Any) -> Any:
        return self._dispatch(function.__name__, *operands, **options)

    def astype(self, _: Any) -> Traced:
        return self

    def __bool__(self) -> bool:
        raise TypeError(
            "its values are whole arrays, so write np.where(z > 0, a, b) in place of if or max"
        )

    def __float__(self) -> float:
        raise TypeError(
            "its values are whole arrays, so use NumPy's functions (np.tanh, not math.tanh)"
        )


def apply_to_arrays(name: str, *operands: Values) -> Values:
    if name in ("erf", "erfc"):
        return getattr(special, name)(*operands)
    result = getattr(np, name)(*operands)
    return result * 1.0 if name in COMPARISONS else result


def _numbers(operands: Iterable[object]) -> set[int]:
    """Those that stand for values, and not for constants."""
    return {operand for operand in operands if isinstance(operand, int)}


@dataclass(frozen=True, eq=False)
class Formula:
    """A function of arrays. Its values are numbered: the inputs, and then the steps' results.

    A step is (primitive, *operands). An int operand is a value's number, a float is a constant.
    """

    steps: tuple[tuple[Any, ...], ...]
    outputs: tuple[int | float, ...]

    def __eq__(self, other: object) -> bool:
        return repr(self) == repr(other)  # as tuples, value 1 would equal the constant 1.0

    def __hash__(self) -> int:
        return hash(repr(self))

    @classmethod
    def record(cls, function: Callable[..., Values], n_inputs: int = 1) -> Formula:
        steps: list[tuple[Any, ...]] = []

        class Value(Traced):
            def __init__(self, number: int) -> None:
                self.number = number

            def apply(self, name: str, *operands: Values) -> Traced:
                steps.append((name, *map(refer, operands)))
                return Value(n_inputs + len(steps) - 1)

        def refer(operand: Values) -> int | float:
            return operand.number if isinstance(operand, Value) else float(operand)

        outputs = function(*map(Value, range(n_inputs)))
        if not isinstance(outputs, tuple | list):
            outputs = (outputs,)
        return cls(tuple(steps), tuple(map(refer, outputs)))

    def __call__(
        self, *inputs: Values, apply: Callable[..., Values] = apply_to_arrays
    ) -> tuple[Values, ...]:
        values = list(inputs)

        def fetch(operand: int | float) -> Any:
            return values[operand] if isinstance(operand, int) else operand

        for name, *operands in self.steps:
            values.append(apply(name, *map(fetch, operands)))
        return tuple(map(fetch, self.outputs))

    def reads(self, number: int) -> bool:
        """Whether a step or an output takes this value."""
        return number in _numbers(chain(self.outputs, *self.steps))

    def split(self, n_inputs: int, n_varying: int) -> tuple[Formula, Formula]:
        """The part that only the later inputs decide, and the rest.

        The first takes those inputs. The rest takes the first `n_varying`, and the first's outputs.
        """
        steps = dict(enumerate(self.steps, n_inputs))
        fixed = dict.fromkeys(range(n_varying, n_inputs))  # in order
        for number, (_, *operands) in steps.items():
            if _numbers(operands) <= fixed.keys():
                fixed[number] = None
        varying = [number for number in steps if number not in fixed]
        used = _numbers(chain(self.outputs, *(steps[number][1:] for number in varying)))
        handed = [number for number in fixed if number in used]

        def part(inputs: list[int], numbers: list[int], outputs: Iterable[int | float]) -> Formula:
            new = {old: number for number, old in enumerate(inputs + numbers)}

            def renumbered(operands: Iterable[Any]) -> tuple[Any, ...]:
                return tuple(new[one] if isinstance(one, int) else one for one in operands)

            return Formula(tuple(renumbered(steps[n]) for n in numbers), renumbered(outputs))

        first = part([*range(n_varying, n_inputs)], [n for n in fixed if n in steps], handed)
        return first, part([*range(n_varying), *handed], varying, self.outputs)

    def to_json(self) -> dict[str, Any]:
        return {"steps": self.steps, "outputs": self.outputs}

    @classmethod
    def from_json(cls, record: dict[str, Any], n_inputs: int = 1) -> Formula:
        steps = tuple(map(tuple, record["steps"]))
        if strange := {name for name, *_ in steps}.difference(PRIMITIVES):
            raise InputError(f"A stored function uses {min(strange)!r}. Upgrade fastnet.")
        formula = cls(steps, tuple(record["outputs"]))
        with np.errstate(all="ignore"):
            formula(*np.zeros((n_inputs, 1)))  # raises if a step has the wrong operands
        return formula
