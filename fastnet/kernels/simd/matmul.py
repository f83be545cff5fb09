"""The one matrix product behind the forward pass and both halves of the backward pass."""

from collections.abc import Callable
from typing import NamedTuple

from fastnet.kernels.simd.jit import kernel
from fastnet.kernels.simd.lanes import multiply_add
from fastnet.kernels.simd.machine import TILE_ROWS
from fastnet.kernels.simd.tiles import SET_TRANSPOSED, Tiling, tiles_of
from fastnet.kernels.simd.types import Matrix, Vector
from fastnet.kernels.simd.vectors import Instruction, lanes, load, padded, splat, total

WIDEST = sum(rows > 1 for rows in TILE_ROWS)  # the wider tiles have a single row


class Product(NamedTuple):
    """p[i, j] = sum over k < inner of a[i, k] * b[k, j], with m, n and inner at least 1.

    By `mode`, SET: c = p, and the old c is never read. ADD: c += factor * p. MULTIPLY: c *= p.
    SET_TRANSPOSED is SET with a[k, i] for a[i, k].
    """

    m: int
    n: int
    inner: int
    a: Matrix
    b: Matrix
    c: Matrix
    mode: int
    factor: float


def matmul_of(tiles: Instruction) -> Callable[[Product], Vector]:
    def matmul(product: Product) -> Vector:
        """`a` is only ever broadcast, so it needs no padding. Rows of `b` and `c` are read and
        written up to n rounded up to whole vectors. Each sum runs in the order of k.

        SET and ADD return a vector of sums over all of p, which is not finite if any entry is not.
        """
        m, n, inner, a, b, c, mode, factor = product
        checksum, a_down = splat(c.start, 0), 1 if mode == SET_TRANSPOSED else a.stride
        # With one term there is nothing for a tall tile to share, and `c` is best met row by row.
        j, n, widest = 0, padded(c.start, n), WIDEST if min(m, inner) > 1 else len(TILE_ROWS)
        while j < n:
            vectors = (n - j) // lanes(c.start)
            vectors = widest - 1 if vectors == widest + 1 > 3 else min(vectors, widest)
            tallest = TILE_ROWS[vectors - 1]
            i = 0
            while i < m:
                rows, count = m - i, 1
                if rows >= 2 * tallest:
                    rows, count = tallest, rows // tallest - (rows % tallest != 0)
                elif rows > tallest:  # two even tiles, since a very short one waits on its own sums
                    rows, count = (rows + 1) // 2, 2 - rows % 2
                checksum += tiles(
                    Tiling(rows, vectors, count),
                    inner,
                    Matrix(a.start + i * a_down, a.stride),
                    Matrix(b.start + j, b.stride),
                    Matrix(c.start + (i * c.stride + j), c.stride),
                    mode,
                    factor,
                )
                i += rows * count
            j += vectors * lanes(c.start)
        return checksum

    return matmul


matmul = matmul_of(tiles_of(multiply_add))


@kernel
def dot_rows(m: int, n: int, inner: int, a: Matrix, b: Matrix, c: Matrix, add: bool) -> None:
    """c[i, j] (+)= row i of `a` . row j of `b`, for an n that would leave `matmul`'s lanes idle.

    Both are padded with zeros to whole vectors.
    """
    for j in range(n):
        for i in range(m):
            products, at = splat(c.start, 0), i * c.stride + j
            for k in range(0, inner, lanes(c.start)):
                products += load(a.start + (i * a.stride + k)) * load(b.start + (j * b.stride + k))
            c.start[at] = c.start[at] + total(products) if add else total(products)
