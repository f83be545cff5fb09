"""NumPy code as vector instructions: a traced value that emits LLVM."""

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from fastnet.catalogue.formula import Traced
from fastnet.kernels.simd import elementary

type Builder = ir.IRBuilder
type Value = ir.Value
I32, I64 = ir.IntType(32), ir.IntType(64)

_ARITHMETIC = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
_INTRINSICS = {"absolute": "fabs", "sqrt": "sqrt", "rint": "rint", "copysign": "copysign"}
_ORDERED = {"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">=", "equal": "=="}


def is_single(vector: ir.VectorType) -> bool:
    return isinstance(vector.element, ir.FloatType)


def suffix(vector: ir.VectorType) -> str:
    return f"v{vector.count}f{32 if is_single(vector) else 64}"


def call(
    builder: Builder, name: str, returns: ir.Type, *operands: Value, **options: object
) -> Value:
    kind = ir.FunctionType(returns, [operand.type for operand in operands])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, operands, **options)


def multiply_add(builder: Builder, x: Value, y: Value, z: Value) -> Value:
    return call(builder, f"llvm.fmuladd.{suffix(x.type)}", x.type, x, y, z)


def broadcast(builder: Builder, scalar: Value, count: int) -> Value:
    first = builder.insert_element(ir.VectorType(scalar.type, count)(ir.Undefined), scalar, I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(I32, count)(None))


class Lanes(Traced):
    """One vector register. Plain numbers take its type, so nothing widens float32 by accident."""

    def __init__(self, builder: Builder, value: Value) -> None:
        self.builder, self.value = builder, value
        self.single = is_single(value.type)
        self.info: np.finfo = np.finfo(np.float32 if self.single else np.float64)
        self._integers = ir.VectorType(ir.IntType(self.info.bits), value.type.count)

    def lift(self, operand: Lanes | float) -> Value:
        """The LLVM value of a traced value or a plain number."""
        if isinstance(operand, Lanes):
            return operand.value
        return self.value.type([float(operand)] * self.value.type.count)

    def apply(self, name: str, *operands: Lanes | float) -> Lanes:
        b, kind = self.builder, self.value.type
        x = [self.lift(operand) for operand in operands]
        if name in _ARITHMETIC:
            result = getattr(b, _ARITHMETIC[name])(*x, flags=["contract"])
        elif name in _INTRINSICS:
            result = call(b, f"llvm.{_INTRINSICS[name]}.{suffix(kind)}", kind, *x)
        elif name == "negative":
            result = b.fneg(*x)
        elif name == "where":
            result = b.select(b.fcmp_unordered("!=", x[0], self.lift(0)), *x[1:])
        elif name == "not_equal":
            result = b.select(b.fcmp_unordered("!=", *x), self.lift(1), self.lift(0))
        elif name in _ORDERED:
            result = b.select(b.fcmp_ordered(_ORDERED[name], *x), self.lift(1), self.lift(0))
        else:
            return getattr(elementary, name)(Lanes(b, *x))
        return Lanes(b, result)

    def _bits(self) -> Value:
        return self.builder.bitcast(self.value, self._integers)

    def _from_bits(self, bits: Value) -> Lanes:
        return Lanes(self.builder, self.builder.bitcast(bits, self.value.type))

    def _integer(self, number: int) -> Value:
        return self._integers([int(number)] * self._integers.count)

    def power_of_two(self) -> Lanes:
        """2**self, for whole numbers in the range of normal exponents."""
        in_low_bits = self + (2.0**self.info.nmant + self.info.maxexp - 1)
        shifted = self.builder.shl(in_low_bits._bits(), self._integer(self.info.nmant))
        return self._from_bits(shifted)

    def split(self) -> tuple[Lanes, Lanes]:
        """(m, n) with self = m * 2**n and m between sqrt(1/2) and sqrt(2), for self > 0."""
        b, shift = self.builder, self._integer(self.info.nmant)
        low = b.bitcast(self.lift(0.5**0.5), self._integers)
        n = b.ashr(b.sub(self._bits(), low), shift)
        m = self._from_bits(b.sub(self._bits(), b.shl(n, shift)))
        return m, Lanes(b, b.sitofp(n, self.value.type))
