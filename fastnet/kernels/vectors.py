"""Two Numba types, a vector register and a pointer, and the operations on them.

Kernels are written once over these. The dtype of the arrays passed in decides the number of lanes.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from fastnet.catalogue.formula import Formula
from fastnet.kernels.lanes import I32, I64, Lanes, broadcast, call, is_single, suffix
from fastnet.kernels.machine import VECTOR_BYTES


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"vector{count}x{dtype}")


class Pointer(types.CPointer):
    """Indexed like an array; `pointer + n` moves it by n elements."""

    def __init__(self, dtype: Any) -> None:
        super().__init__(dtype)
        self.name = f"pointer({dtype})"

    @property
    def vector(self) -> Vector:
        return Vector(self.dtype, VECTOR_BYTES * 8 // self.dtype.bitwidth)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.count))


register_model(Pointer)(models.PointerModel)


def _register(key: Any, define: Callable[..., Any], *patterns: tuple[Any, ...]) -> None:
    class Typing(AbstractTemplate):
        def generic(self, arguments: tuple[Any, ...], _: Any) -> Any:
            widened = [types.intp if isinstance(a, types.Integer) else a for a in arguments]
            defined = define(*map(types.unliteral, widened))
            return defined and defined[0](*map(types.unliteral, widened))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.context = context
        result = define(*signature.args)[1](builder, *values)
        return context.get_dummy_value() if result is None else result

    Typing.key = key
    infer_global(key, types.Function(Typing))
    for pattern in patterns:
        lower_builtin(key, *pattern)(lower)


def primitive(define: Callable[..., Any]) -> Any:
    """An instruction for kernels. `define` maps argument types to (result type, emit), and
    emit(builder, *values) writes the LLVM. Integers arrive as int64."""
    _register(define, define, (types.VarArg(types.Any),))
    return define


def _over_lanes(function: Callable[..., Any], n_results: int) -> Callable[..., Any]:
    def define(*arguments: Any) -> Any:
        vector = next((kind for kind in arguments if isinstance(kind, Vector)), None)
        if vector is None or not all(k == vector or k in types.number_domain for k in arguments):
            return None
        returns = types.UniTuple(vector, n_results) if n_results > 1 else vector

        def emit(b: Any, *values: Any) -> Any:
            operands = [
                Lanes(b, value if kind == vector else _spread(b, value, kind, vector))
                for value, kind in zip(values, arguments)
            ]
            results = function(*operands)
            if n_results == 1:
                return operands[0].lift(results)
            return b.context.make_tuple(b, returns, list(map(operands[0].lift, results)))

        return returns, emit

    return define


def _spread(b: Any, scalar: Any, kind: Any, vector: Vector) -> Any:
    return broadcast(b, b.context.cast(b, scalar, kind, vector.dtype), vector.count)


def lanewise(function: Callable[..., Any]) -> Any:
    """Let kernels call element-wise NumPy code on vectors. Scalars are broadcast."""
    recorded = Formula.record(lambda x: function(*[x] * function.__code__.co_argcount))
    return primitive(_over_lanes(function, len(recorded.outputs)))


for _name in ("add", "sub", "mul", "truediv"):
    for _key in (getattr(operator, _name), getattr(operator, "i" + _name)):
        _pairs = (Vector, Vector), (Vector, types.Number), (types.Number, Vector)
        _register(_key, _over_lanes(getattr(operator, _name), 1), *_pairs)


def move(b: Any, pointer: Any, offset: Any) -> Any:
    return b.gep(pointer, [I64(offset) if isinstance(offset, int) else offset], inbounds=True)


def _moved(start: Any, offset: Any) -> Any:
    return (start, move) if isinstance(start, Pointer) and offset == types.intp else None


_register(operator.add, _moved, (Pointer, types.Integer))


def vector_type(pointer: Any) -> ir.VectorType:
    element = pointer.type.pointee
    return ir.VectorType(element, VECTOR_BYTES // (4 if isinstance(element, ir.FloatType) else 8))


def read(b: Any, pointer: Any) -> Any:
    return b.load(b.bitcast(pointer, vector_type(pointer).as_pointer()), align=4)


def write(b: Any, pointer: Any, value: Any) -> None:
    b.store(value, b.bitcast(pointer, value.type.as_pointer()), align=4)


def prefetch(b: Any, pointer: Any) -> None:
    """Any address is safe."""
    byte = b.bitcast(pointer, ir.IntType(8).as_pointer())
    call(b, "llvm.prefetch.p0", ir.VoidType(), byte, I32(0), I32(3), I32(1))


def first_lanes(b: Any, n: Any, count: int) -> Any:
    """The mask of lanes below n."""
    numbers = ir.VectorType(I32, count)(list(range(count)))
    return b.icmp_signed("<", numbers, broadcast(b, b.trunc(n, I32), count))


def add_lanes(b: Any, x: Any) -> Any:
    name, element = f"llvm.vector.reduce.fadd.{suffix(x.type)}", x.type.element
    return call(b, name, element, element(-0.0), x, fastmath=["reassoc"])


@primitive
def address(array: Any) -> Any:
    """The pointer to a C-contiguous array's first element."""
    return Pointer(array.dtype), lambda b, a: b.context.make_array(array)(b.context, b, a).data


@primitive
def lanes(pointer: Any) -> Any:
    return types.intp, lambda b, _: I64(pointer.vector.count)


@primitive
def padded(pointer: Any, n: Any) -> Any:
    """n, rounded up to whole vectors."""
    count = pointer.vector.count
    return types.intp, lambda b, _, n: b.and_(b.add(n, I64(count - 1)), I64(-count))


@primitive
def load(pointer: Any) -> Any:
    return pointer.vector, read


@primitive
def store(pointer: Any, value: Any) -> Any:
    return (types.none, write) if value == pointer.vector else None


@primitive
def splat(pointer: Any, scalar: Any) -> Any:
    """A scalar in every lane of the kind of vector that `pointer` loads."""
    return pointer.vector, lambda b, _, value: _spread(b, value, scalar, pointer.vector)


@primitive
def total(vector: Any) -> Any:
    return vector.dtype, add_lanes


@primitive
def keep(vector: Any, n: Any) -> Any:
    """The first n lanes, and 0 in the others, even where they held a NaN."""
    return vector, lambda b, x, n: b.select(first_lanes(b, n, vector.count), x, x.type(None))


@primitive
def widen(vector: Any) -> Any:
    """The same lanes in float64, where the square of any float32 fits."""
    doubles = ir.VectorType(ir.DoubleType(), vector.count)
    returns = Vector(types.float64, vector.count)
    return returns, lambda b, x: b.fpext(x, doubles) if is_single(x.type) else x


@primitive
def call_at(target: Any, *arguments: Any) -> Any:
    """Call the `jit.callback` at an address."""

    def emit(b: Any, target: Any, *values: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        b.call(b.inttoptr(target, kind.as_pointer()), values)

    return types.none, emit
