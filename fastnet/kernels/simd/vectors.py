"""Two Numba types, a vector register and a pointer, and the operations on them.

Kernels are written once over these. The dtype of the arrays passed in decides the number of lanes.
"""

import operator
from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba.core import types
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing.templates import AbstractTemplate, Signature, infer_global
from numba.extending import lower_builtin, models, register_model

from fastnet.catalogue.formula import Formula, Values
from fastnet.kernels.simd.lanes import (
    I32,
    I64,
    Builder,
    Lanes,
    Value,
    broadcast,
    call,
    is_single,
    suffix,
)
from fastnet.kernels.simd.machine import VECTOR_BYTES

type Kind = types.Type  # of a value, as Numba sees it
# A primitive's result, and what writes its LLVM; None for arguments that it does not take.
Definition = tuple[Kind, Callable[..., Value | None]] | None

Instruction = Callable[..., Any]  # what a kernel sees of a primitive


class VectorKind(types.Type):
    def __init__(self, dtype: Kind, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"vector{count}x{dtype}")


class PointerKind(types.CPointer):
    """Indexed like an array; `pointer + n` moves it by n elements."""

    def __init__(self, dtype: Kind) -> None:
        super().__init__(dtype)
        self.name = f"pointer({dtype})"

    @property
    def vector(self) -> VectorKind:
        return VectorKind(self.dtype, VECTOR_BYTES * 8 // self.dtype.bitwidth)


class RecordsKind(types.Type):
    """A pointer to records: one word to pass between kernels, where their array would be seven."""

    def __init__(self, record: Kind) -> None:
        self.record = record
        super().__init__(f"Records({record})")


@register_model(RecordsKind)
class _RecordsModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, kind: RecordsKind) -> None:
        super().__init__(manager, kind, manager.lookup(kind.record).get_value_type())


@register_model(VectorKind)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, kind: VectorKind) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.count))


register_model(PointerKind)(models.PointerModel)


def _register(key: object, define: Callable[..., Definition], *patterns: tuple[Kind, ...]) -> None:
    class Typing(AbstractTemplate):
        def generic(self, arguments: tuple[Kind, ...], _: object) -> Signature | None:
            widened = [types.intp if isinstance(a, types.Integer) else a for a in arguments]
            defined = define(*map(types.unliteral, widened))
            return defined and defined[0](*map(types.unliteral, widened))

    def lower(
        context: BaseContext, builder: Builder, signature: Signature, values: list[Value]
    ) -> Value:
        builder.context = context
        _, emit = cast(tuple[Kind, Callable[..., Value]], define(*signature.args))
        result = emit(builder, *values)
        return context.get_dummy_value() if result is None else result

    Typing.key = key
    infer_global(key, types.Function(Typing))
    for pattern in patterns:
        lower_builtin(key, *pattern)(lower)


def primitive(define: Callable[..., Definition]) -> Instruction:
    """An instruction for kernels. `define` maps argument types to (result type, emit), and
    emit(builder, *values) writes the LLVM. Integers arrive as int64."""
    _register(define, define, (types.VarArg(types.Any),))
    return define


def _over_lanes(function: Callable[..., Values], n_results: int) -> Callable[..., Definition]:
    def define(*arguments: Kind) -> Definition:
        vector = next((kind for kind in arguments if isinstance(kind, VectorKind)), None)
        if vector is None or not all(k == vector or k in types.number_domain for k in arguments):
            return None
        returns = types.UniTuple(vector, n_results) if n_results > 1 else vector

        def emit(b: Builder, *values: Value) -> Value:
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


def _spread(b: Builder, scalar: Value, kind: Kind, vector: VectorKind) -> Value:
    return broadcast(b, b.context.cast(b, scalar, kind, vector.dtype), vector.count)


def lanewise(function: Callable[..., Values], n_inputs: int | None = None) -> Instruction:
    """Let kernels call element-wise NumPy code on vectors. Scalars are broadcast."""
    recorded = Formula.record(function, n_inputs or function.__code__.co_argcount)
    return primitive(_over_lanes(function, len(recorded.outputs)))


for _name in ("add", "sub", "mul", "truediv"):
    for _key in (getattr(operator, _name), getattr(operator, "i" + _name)):
        _pairs = (VectorKind, VectorKind), (VectorKind, types.Number), (types.Number, VectorKind)
        _register(_key, _over_lanes(getattr(operator, _name), 1), *_pairs)


def move(b: Builder, pointer: Value, offset: Value) -> Value:
    return b.gep(pointer, [I64(offset) if isinstance(offset, int) else offset], inbounds=True)


def _moved(start: Kind, offset: Kind) -> Definition:
    return (start, move) if isinstance(start, PointerKind) and offset == types.intp else None


_register(operator.add, _moved, (PointerKind, types.Integer))


def _nth(records: Kind, number: Kind) -> Definition:
    is_ours = isinstance(records, RecordsKind) and number == types.intp
    return (records.record, move) if is_ours else None


_register(operator.getitem, _nth, (RecordsKind, types.Integer))


def vector_type(pointer: Value) -> ir.VectorType:
    element = pointer.type.pointee
    return ir.VectorType(element, VECTOR_BYTES // (4 if isinstance(element, ir.FloatType) else 8))


def read(b: Builder, pointer: Value) -> Value:
    return b.load(b.bitcast(pointer, vector_type(pointer).as_pointer()), align=4)


def write(b: Builder, pointer: Value, value: Value) -> None:
    b.store(value, b.bitcast(pointer, value.type.as_pointer()), align=4)


def prefetch(b: Builder, pointer: Value) -> None:
    """Any address is safe."""
    byte = b.bitcast(pointer, ir.IntType(8).as_pointer())
    call(b, "llvm.prefetch.p0", ir.VoidType(), byte, I32(0), I32(3), I32(1))


def first_lanes(b: Builder, n: Value, count: int) -> Value:
    """The mask of lanes below n."""
    numbers = ir.VectorType(I32, count)(list(range(count)))
    return b.icmp_signed("<", numbers, broadcast(b, b.trunc(n, I32), count))


def add_lanes(b: Builder, x: Value) -> Value:
    name, element = f"llvm.vector.reduce.fadd.{suffix(x.type)}", x.type.element
    return call(b, name, element, element(-0.0), x, fastmath=["reassoc"])


@primitive
def address(array: Kind) -> Definition:
    """The pointer to a C-contiguous array's first element."""
    kind = RecordsKind if isinstance(array.dtype, types.Record) else PointerKind
    return kind(array.dtype), lambda b, a: b.context.make_array(array)(b.context, b, a).data


@primitive
def lanes(pointer: Kind) -> Definition:
    return types.intp, lambda b, _: I64(pointer.vector.count)


@primitive
def padded(pointer: Kind, n: Kind) -> Definition:
    """n, rounded up to whole vectors."""
    count = pointer.vector.count
    return types.intp, lambda b, _, n: b.and_(b.add(n, I64(count - 1)), I64(-count))


@primitive
def load(pointer: Kind) -> Definition:
    return pointer.vector, read


@primitive
def store(pointer: Kind, value: Kind) -> Definition:
    return (types.none, write) if value == pointer.vector else None


@primitive
def splat(pointer: Kind, scalar: Kind) -> Definition:
    """A scalar in every lane of the kind of vector that `pointer` loads."""
    return pointer.vector, lambda b, _, value: _spread(b, value, scalar, pointer.vector)


@primitive
def total(vector: Kind) -> Definition:
    return vector.dtype, add_lanes


@primitive
def keep(vector: Kind, n: Kind) -> Definition:
    """The first n lanes, and 0 in the others, even where they held a NaN."""
    return vector, lambda b, x, n: b.select(first_lanes(b, n, vector.count), x, x.type(None))


@primitive
def widen(vector: Kind) -> Definition:
    """The same lanes in float64, where the square of any float32 fits."""
    doubles = ir.VectorType(ir.DoubleType(), vector.count)
    returns = VectorKind(types.float64, vector.count)
    return returns, lambda b, x: b.fpext(x, doubles) if is_single(x.type) else x


def _call(returns: Kind, kinds: tuple[Kind, ...]) -> Definition:
    def emit(b: Builder, target: Value, *values: Value) -> Value:
        convention = b.context.call_conv
        callee = b.inttoptr(target, convention.get_function_type(returns, kinds).as_pointer())
        return convention.call_function(b, callee, returns, kinds, values)[1]

    return returns, emit


@primitive
def call_at(target: Kind, *arguments: Kind) -> Definition:
    """Call the `jit.callback` at an address."""
    return _call(types.none, arguments)


@primitive
def value_at(target: Kind, *arguments: Kind) -> Definition:
    """The same, for one that returns a float64."""
    return _call(types.float64, arguments)


@primitive
def vector_at(target: Kind, product: Kind, *others: Kind) -> Definition:
    """The same, for one that takes a `Product` and returns a vector of its dtype."""
    return _call(product[product.fields.index("c")][0].vector, (product, *others))


def first_of(count: int) -> Instruction:
    """A primitive that gives so many values from a pointer on, as a tuple."""

    def define(pointer: Kind) -> Definition:
        kind = types.Tuple([pointer.dtype] * count)

        def emit(b: Builder, start: Value) -> Value:
            return b.context.make_tuple(b, kind, [b.load(move(b, start, k)) for k in range(count)])

        return kind, emit

    return primitive(define)
