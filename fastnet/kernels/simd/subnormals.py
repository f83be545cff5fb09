"""Flushing subnormal numbers to 0. Vanishing gradients make them, and they are very slow."""

from llvmlite import ir
from numba.core import cgutils, types

from fastnet.kernels.simd.lanes import I32, I64, Builder, Value, call
from fastnet.kernels.simd.machine import IS_ARM, IS_X86
from fastnet.kernels.simd.vectors import Definition, Kind, primitive

FLUSH = 0x8040 if IS_X86 else 1 << 24  # the bits of the mode register that turn flushing on


@primitive
def float_mode() -> Definition:
    def emit(b: Builder) -> Value:
        if IS_X86:
            slot = cgutils.alloca_once(b, I32)
            call(b, "llvm.x86.sse.stmxcsr", ir.VoidType(), slot)
            return b.zext(b.load(slot), I64)
        return call(b, "llvm.aarch64.get.fpcr", I64) if IS_ARM else I64(0)

    return types.int64, emit


@primitive
def set_float_mode(mode: Kind) -> Definition:
    def emit(b: Builder, mode: Value) -> None:
        if IS_X86:
            slot = cgutils.alloca_once_value(b, b.trunc(mode, I32))
            call(b, "llvm.x86.sse.ldmxcsr", ir.VoidType(), slot)
        elif IS_ARM:
            call(b, "llvm.aarch64.set.fpcr", ir.VoidType(), mode)

    return types.none, emit
