"""A matrix product that skips the zeros of its left operand, and gives `matmul`'s very bits.

Each sum still runs in the order of k, and a term that is left out would have added 0. That fails
only where `b` is not finite, so nothing is skipped there. (A sum that underflows to -0 keeps that
sign here, where adding a 0 would have dropped it.)
"""

import numpy as np

from fastnet.kernels.simd.jit import inlined, kernel
from fastnet.kernels.simd.machine import BEST_STRIP, PANEL_BYTES, STRIP_VECTORS, VECTOR_BYTES
from fastnet.kernels.simd.matmul import Product
from fastnet.kernels.simd.strips import (
    Results,
    Sparse,
    as_words,
    count_bits,
    nonzero_bits,
    nonzero_down,
    strips,
)
from fastnet.kernels.simd.tiles import ADD, SET_TRANSPOSED
from fastnet.kernels.simd.transpose import transpose_block
from fastnet.kernels.simd.types import Matrix, Pointer, Vector, WordPointer
from fastnet.kernels.simd.vectors import lanes, load, padded, splat, total

WORD = 64  # bits in a mask, and so the most rows of a panel
MOST_ROWS = 256  # of the results, that are worked on together
SAMPLED_VECTORS = 32  # that tell how many zeros an operand has
WORTH_SKIPPING = 0.92  # of the dense product's time
PANEL_VECTORS = PANEL_BYTES // VECTOR_BYTES


def scratch_size(longest_inner: int, lanes: int) -> int:
    """For a transposed panel of `b`, unfinished sums, and masks of at most two elements each."""
    n_panels = 2 + longest_inner // (WORD // 2)
    return lanes * (PANEL_VECTORS + MOST_ROWS * STRIP_VECTORS) + 2 * MOST_ROWS * n_panels


@kernel
def skipping_pays(nonzero: float, m: int, vectors: int, inner: int, b_transposed: bool) -> bool:
    """Each cost is a measured share of `matmul`'s time. vectors: in a row of the results."""
    finding_zeros, reading_b = 0.08, (5.5 if b_transposed else 3) / m
    changing_rows = 22 / ((4 + min(inner, WORD)) * min(vectors, BEST_STRIP))
    summing = nonzero * max(1.22, 7 / vectors)  # a strip of few vectors waits on its own sums
    return finding_zeros + reading_b + changing_rows + summing < WORTH_SKIPPING


@kernel
def nonzero_share(matrix: Matrix, rows: int, columns: int) -> float:
    """An estimate, from a few vectors spread over the matrix."""
    width, found, column = lanes(matrix.start), 0, 0
    for n in range(SAMPLED_VECTORS):
        row = (2 * n + 1) * rows // (2 * SAMPLED_VECTORS)
        bits = nonzero_bits(matrix.start + (row * matrix.stride + column))
        found += count_bits(bits & ((1 << min(width, columns)) - 1))
        column = column + width if column + 2 * width <= columns else 0
    return found / (SAMPLED_VECTORS * min(width, columns))


@inlined
def _find_nonzeros(a: Matrix, transposed: bool, rows: int, length: int, masks: WordPointer) -> None:
    start, stride, width = a.start, a.stride, lanes(a.start)
    if transposed:
        for i in range(0, rows, width):
            nonzero_down(start + i, stride, length, masks + i)
    else:
        for i in range(rows):
            mask = 0
            for bit in range(0, length, width):
                mask |= nonzero_bits(start + (i * stride + bit)) << bit
            masks[i] = mask & _first_bits(length)


@inlined
def _first_bits(n: int) -> int:
    return (2 << (n - 1)) - 1


@inlined
def _is_finite(panel: Matrix, length: int, columns: int) -> bool:
    """Reading it also brings it into the first cache."""
    checksum = splat(panel.start, 0)
    for row in range(length):
        sums = splat(panel.start, 0)
        for column in range(0, columns, lanes(panel.start)):
            sums += load(panel.start + (row * panel.stride + column))
        checksum += sums
    return abs(total(checksum)) < np.inf


@inlined
def _transpose_panel(source: Matrix, length: int, panel: Matrix) -> bool:
    """Returns whether it is all finite."""
    width, checksum = lanes(panel.start), splat(panel.start, 0)
    for column in range(0, panel.stride, width):
        for row in range(0, length, width):
            block = Matrix(source.start + (column * source.stride + row), source.stride)
            turned = Matrix(panel.start + (row * panel.stride + column), panel.stride)
            checksum += transpose_block(block, turned)
    return abs(total(checksum)) < np.inf


def skipping_matmul(product: Product, b_transposed: bool, scratch: Pointer) -> Vector:
    """As `matmul`, but for MULTIPLY. With `b_transposed`, b[j, k] stands for b[k, j].

    Both operands are read up to whole vectors along their rows, and a transposed b down them too.
    """
    m, n, inner, a, b, c, mode, factor = product
    a_transposed = mode == SET_TRANSPOSED
    width, checksum = lanes(scratch), splat(scratch, 0)
    n_vectors = padded(scratch, n) // width
    n_strips = max(-(-n_vectors // STRIP_VECTORS), n_vectors // BEST_STRIP)
    most = min(WORD, PANEL_VECTORS // -(-n_vectors // n_strips) // width * width)
    unfinished = scratch + PANEL_VECTORS * width
    every_bit = as_words(unfinished + MOST_ROWS * STRIP_VECTORS * width)
    down, along = (1, a.stride) if a_transposed else (a.stride, 1)
    for top in range(0, m, MOST_ROWS):
        rows = min(MOST_ROWS, m - top)
        for strip in range(n_strips):
            first = strip * n_vectors // n_strips
            j, vectors = first * width, (strip + 1) * n_vectors // n_strips - first
            target = Matrix(c.start + (top * c.stride + j), c.stride)
            sums = Matrix(unfinished, vectors * width)
            masks = every_bit
            for k in range(0, inner, most):
                length, masks = min(most, inner - k), masks + MOST_ROWS
                columns = Matrix(a.start + (top * down + k * along), a.stride)
                if strip == 0:
                    _find_nonzeros(columns, a_transposed, rows, length, masks)
                if b_transposed:
                    panel = Matrix(scratch, vectors * width)
                    source = Matrix(b.start + (j * b.stride + k), b.stride)
                    is_finite = _transpose_panel(source, length, panel)
                else:
                    panel = Matrix(b.start + (k * b.stride + j), b.stride)
                    is_finite = _is_finite(panel, length, vectors * width)
                for i in range(0 if is_finite else rows):
                    every_bit[i] = _first_bits(length)
                sparse = Sparse(masks if is_finite else every_bit, columns.start, down, along)
                earlier = Matrix(unfinished, sums.stride if k else 0)
                is_last = k + length == inner
                results = Results(
                    earlier, target if is_last else sums, is_last, is_last and mode == ADD, factor
                )
                checksum += strips(rows, vectors, sparse, panel, results)
    return checksum
