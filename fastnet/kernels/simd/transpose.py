"""Between (sample, unit), as data are stored, and (unit, sample), as the layers work."""

from llvmlite import ir
from numba.core import cgutils, types

from fastnet.kernels.simd.jit import inlined, kernel
from fastnet.kernels.simd.lanes import I32, I64, Builder, Value, call, suffix
from fastnet.kernels.simd.loops import add_up
from fastnet.kernels.simd.types import IntPointer, Matrix
from fastnet.kernels.simd.vectors import (
    Definition,
    Instruction,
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


def _write_transposed(
    b: Builder, rows: list[Value], n_columns: int, target: Value, target_stride: Value
) -> None:
    """Each round swaps one bit of the row number with the same bit of the lane number.

    Missing rows are zeros. In this order of the rounds, they and unwanted columns cost least.
    """
    n = rows[0].type.count
    bits = [1 << power for power in range(n.bit_length() - 1)]
    rows = [*rows, *[rows[0].type(None)] * (n - len(rows))]
    for bit in bits if n_columns == n else reversed(bits):
        low = ir.VectorType(I32, n)([n + j - bit if j & bit else j for j in range(n)])
        high = ir.VectorType(I32, n)([n + j if j & bit else j + bit for j in range(n)])
        rows = [
            b.shuffle_vector(rows[i & ~bit], rows[i | bit], high if i & bit else low)
            for i in range(n)
        ]
    for i, row in enumerate(rows[:n_columns]):
        write(b, move(b, target, b.mul(target_stride, I64(i))), row)


def _few(count: int) -> int:
    return max(count // 4, 1)


def _block(few_rows: bool = False, few_columns: bool = False) -> Instruction:
    """A primitive for a square of one vector's width, or its first few rows or columns.

    It returns the sum of the rows.
    """

    def emit(b: Builder, source: Value, target: Value) -> Value:
        start, stride = cgutils.unpack_tuple(b, source)
        count = vector_type(start).count
        n_rows, n_columns = (_few(count) if few else count for few in (few_rows, few_columns))
        rows = [read(b, move(b, start, b.mul(stride, I64(i)))) for i in range(n_rows)]
        _write_transposed(b, rows, n_columns, *cgutils.unpack_tuple(b, target))
        return add_up(b, rows)

    return primitive(lambda source, target: (source[0].vector, emit))


transpose_block, _low_block, _narrow_block = (
    _block(),
    _block(few_rows=True),
    _block(few_columns=True),
)
_few_lanes = inlined(_few)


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
        with b.if_else(b.icmp_signed("<=", n_columns, I64(_few(kind.count)))) as (narrow, square):
            with narrow:
                _write_transposed(b, rows, _few(kind.count), target, target_stride)
            with square:
                _write_transposed(b, rows, kind.count, target, target_stride)
        with b.if_then(b.icmp_signed(">", n_columns, I64(PREFETCH_VECTORS * kind.count))):
            for start in starts:
                prefetch(b, b.gep(start, [I64(PREFETCH_VECTORS)]))

    return types.none, emit


@kernel
def transpose(source: Matrix, m: int, n: int, target: Matrix) -> None:
    """(m, n) to (n, m), with zeros in the columns that pad m. The source may get those rows too."""
    width = lanes(source.start)
    few = _few_lanes(width)
    for i in range(m, few if m <= few else padded(source.start, m)):
        for j in range(0, n, width):
            store(source.start + (i * source.stride + j), splat(source.start, 0))
    for i in range(0, m, width):
        for j in range(0, n, width):
            old = Matrix(source.start + (i * source.stride + j), source.stride)
            new = Matrix(target.start + (j * target.stride + i), target.stride)
            if m <= few:
                _low_block(old, new)
            elif n <= few:
                _narrow_block(old, new)
            else:
                transpose_block(old, new)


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
