"""Between (sample, unit), as data are stored, and (unit, sample), as the layers work."""

from llvmlite import ir
from numba.core import types

from fastnet.kernels.simd.jit import kernel
from fastnet.kernels.simd.lanes import I32, I64, Builder, Value, call, suffix
from fastnet.kernels.simd.loops import add_up
from fastnet.kernels.simd.types import IntPointer, Matrix
from fastnet.kernels.simd.vectors import (
    Definition,
    Kind,
    first_lanes,
    lanes,
    move,
    padded,
    prefetch,
    primitive,
    read,
    splat,
    store,
    vector_type,
    write,
)

PREFETCH_VECTORS = 4  # ahead in each row: shuffled rows come from far out in memory


def _write_transposed(b: Builder, rows: list[Value], target: Value, target_stride: Value) -> None:
    """Each round swaps one bit of the row number with the same bit of the lane number."""
    n = len(rows)
    for bit in (1 << power for power in range(n.bit_length() - 1)):
        low = ir.VectorType(I32, n)([n + j - bit if j & bit else j for j in range(n)])
        high = ir.VectorType(I32, n)([n + j if j & bit else j + bit for j in range(n)])
        rows = [
            b.shuffle_vector(rows[i & ~bit], rows[i | bit], high if i & bit else low)
            for i in range(n)
        ]
    for i, row in enumerate(rows):
        write(b, move(b, target, b.mul(target_stride, I64(i))), row)


@primitive
def transpose_block(
    source: Kind, source_stride: Kind, target: Kind, target_stride: Kind
) -> Definition:
    """A square of one vector's width. Returns the sum of its rows."""

    def emit(
        b: Builder, source: Value, source_stride: Value, target: Value, target_stride: Value
    ) -> Value:
        count = vector_type(source).count
        rows = [read(b, move(b, source, b.mul(source_stride, I64(i)))) for i in range(count)]
        _write_transposed(b, rows, target, target_stride)
        return add_up(b, rows)

    return source.vector, emit


@primitive
def _gather_block(table: Kind, stride: Kind, picks: Kind, n_picks: Kind, *rest: Kind) -> Definition:
    def emit(
        b: Builder, table: Value, stride: Value, picks: Value, n_picks: Value, *rest: Value
    ) -> None:
        n_columns, target, target_stride = rest
        kind = vector_type(table)
        mask = first_lanes(b, n_columns, kind.count)  # never read past the end of the table
        starts, rows = [], []
        for i in map(I64, range(kind.count)):
            pick = b.load(move(b, picks, b.select(b.icmp_signed("<", i, n_picks), i, I64(0))))
            start = b.bitcast(move(b, table, b.mul(b.sext(pick, I64), stride)), kind.as_pointer())
            starts.append(start)
            name = f"llvm.masked.load.{suffix(kind)}.p0"
            rows.append(call(b, name, kind, start, I32(4), mask, kind(None)))
        _write_transposed(b, rows, target, target_stride)
        with b.if_then(b.icmp_signed(">", n_columns, I64(PREFETCH_VECTORS * kind.count))):
            for start in starts:
                prefetch(b, b.gep(start, [I64(PREFETCH_VECTORS)]))

    return types.none, emit


@kernel
def transpose(source: Matrix, m: int, n: int, target: Matrix) -> None:
    """(m, n) to (n, m), with zeros in the columns that pad m. The source gets those rows too."""
    width = lanes(source.start)
    for i in range(m, padded(source.start, m)):
        for j in range(0, n, width):
            store(source.start + (i * source.stride + j), splat(source.start, 0))
    for i in range(0, m, width):
        for j in range(0, n, width):
            old, new = (
                source.start + (i * source.stride + j),
                target.start + (j * target.stride + i),
            )
            transpose_block(old, source.stride, new, target.stride)


@kernel
def gather(table: Matrix, width: int, picks: IntPointer, count: int, target: Matrix) -> None:
    """target[column, j] = table[picks[j], column], for `width` columns.

    Lanes past `count` repeat a real row, so they are finite whenever the real ones are.
    """
    if width == 1:
        for j in range(padded(target.start, count)):
            target.start[j] = table.start[picks[min(j, count - 1)] * table.stride]
        return
    for j in range(0, count, lanes(target.start)):
        for column in range(0, width, lanes(target.start)):
            cells, block = table.start + column, target.start + (column * target.stride + j)
            _gather_block(
                cells, table.stride, picks + j, count - j, width - column, block, target.stride
            )
