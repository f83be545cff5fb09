"""Products of float32 matrices that are rounded to 8 bits, which some processors do twice as fast.

Each float32 lane holds two bfloat16 values from neighbouring rows. Sums are taken in float32.
"""

from llvmlite import ir

from fastnet.kernels.simd.jit import kernel
from fastnet.kernels.simd.lanes import I32, Builder, Value, call
from fastnet.kernels.simd.machine import VECTOR_BYTES
from fastnet.kernels.simd.matmul import matmul_of
from fastnet.kernels.simd.tiles import tiles_of
from fastnet.kernels.simd.types import Matrix
from fastnet.kernels.simd.vectors import Definition, Kind, lanes, load, primitive, splat, store

WORDS = ir.VectorType(I32, VECTOR_BYTES // 4)


def _add_pair_products(b: Builder, x: Value, y: Value, sums: Value) -> Value:
    """llvmlite has no bfloat type. LLVM takes the older form with words, and upgrades it."""
    pairs = b.bitcast(x, WORDS), b.bitcast(y, WORDS)
    return call(b, "llvm.x86.avx512bf16.dpbf16ps.512", sums.type, sums, *pairs)


bfloat16_matmul = matmul_of(tiles_of(_add_pair_products))  # of operands from `pair_rows`


@primitive
def _paired(low: Kind, high: Kind) -> Definition:
    def emit(b: Builder, *vectors: Value) -> Value:
        half, upper, shift = (WORDS([n] * WORDS.count) for n in (2**15, -(2**16), 16))
        first, second = (b.add(b.bitcast(vector, WORDS), half) for vector in vectors)
        return b.bitcast(b.or_(b.lshr(first, shift), b.and_(second, upper)), vectors[0].type)

    return low, emit


@kernel
def pair_rows(source: Matrix, rows: int, target: Matrix) -> Matrix:
    """Fill and return `target`, which has the same stride and half the rows."""
    for row in range(0, rows, 2):
        first, pairs = source.start + row * source.stride, target.start + row // 2 * source.stride
        for j in range(0, source.stride, lanes(first)):
            second = load(first + (source.stride + j)) if row + 1 < rows else splat(first, 0)
            store(pairs + j, _paired(load(first + j), second))
    return target
