"""Muon's step on one weight matrix. `catalogue/optimizers.py` has its equations.

The matrix X is kept both tall and wide, so that every product is a' b. Two of the three in each
turn are symmetric, and only half of those is worked out.
"""

import numpy as np

from fastnet.kernels.bundles import Net, whole
from fastnet.kernels.records import Layer, Run
from fastnet.kernels.simd.bfloat16 import pair_rows
from fastnet.kernels.simd.jit import inlined, kernel
from fastnet.kernels.simd.machine import HAS_BFLOAT16, stride_for
from fastnet.kernels.simd.matmul import Product
from fastnet.kernels.simd.team import GRAIN, Share, share_out
from fastnet.kernels.simd.tiles import SET_TRANSPOSED
from fastnet.kernels.simd.transpose import transpose
from fastnet.kernels.simd.types import Matrix
from fastnet.kernels.simd.vectors import keep, lanes, load, store, vector_at
from fastnet.kernels.statistics import l2_norm
from fastnet.kernels.update import Move

TURNS, LINEAR, CUBIC, QUINTIC = 5, 3.4445, -4.7750, 2.0315
SHORTEST, STEP_RMS = 1e-7, 0.2
FEWEST_ROUNDED = 256  # rows and columns, from which products take bfloat16 operands if they can
# In `work`, each as large as any layer: X, X', X' X, a turn's factor, and two rounded operands
BUFFERS = TALL, WIDE, GRAM, FACTOR, LEFT, RIGHT = tuple(range(6))

_stride_for = inlined(stride_for)


def rounds(shapes: list[tuple[int, int]], dtype: np.dtype) -> bool:
    """Whether any of these matrices' products take bfloat16 operands, as all of PyTorch's do."""
    is_large = any(min(shape) >= FEWEST_ROUNDED for shape in shapes)
    return HAS_BFLOAT16 and dtype == np.float32 and is_large


@inlined
def _buffer(net: Net, which: int, columns: int) -> Matrix:
    start = net.work + (net.plan.muon_buffers + which * net.plan.muon_buffer_size)
    return Matrix(start, _stride_for(columns, lanes(start)))


@inlined
def product_share(matmul: int, product: Product, is_symmetric: bool, share: Share) -> float:
    """Some panels of columns. Short and long ones take turns, so that shares are equal work."""
    m, n, inner, a, b, c, mode, _ = product
    for turn in range(share.first // GRAIN, -(-(share.first + share.size) // GRAIN)):
        left = GRAIN * ((n - 1) // GRAIN - turn // 2 if turn % 2 else turn // 2)
        columns = min(GRAIN, n - left)
        b_panel, panel = Matrix(b.start + left, b.stride), Matrix(c.start + left, c.stride)
        rows = left + columns if is_symmetric else m
        vector_at(matmul, Product(rows, columns, inner, a, b_panel, panel, mode, 1.0))
        if is_symmetric and left:
            transpose(panel, left, columns, Matrix(c.start + left * c.stride, c.stride))
    return 0.0


@kernel
def _multiply(net: Net, m: int, n: int, inner: int, first: int, second: int, result: int) -> None:
    """result = first' second, of shape (m, n), among the BUFFERS."""
    plan, is_symmetric = net.plan, first == second
    matmul, a, b = plan.matmul, _buffer(net, first, m), _buffer(net, second, n)
    if plan.bfloat16_matmul and n >= FEWEST_ROUNDED:
        a = pair_rows(a, inner, _buffer(net, LEFT, m))
        b = a if is_symmetric else pair_rows(b, inner, _buffer(net, RIGHT, n))
        matmul, inner = plan.bfloat16_matmul, (inner + 1) // 2
    product = Product(m, n, inner, a, b, _buffer(net, result, n), SET_TRANSPOSED, 1.0)
    if plan.has_team and n > GRAIN:
        share_out(net.board, plan.muon_task, whole(net, n), (matmul, product, is_symmetric))
    else:
        product_share(matmul, product, is_symmetric, whole(net, n))


@kernel
def _turn(net: Net, m: int, n: int) -> None:
    """X = X (LINEAR + CUBIC A + QUINTIC A A), for A = X' X and X of shape (m, n)."""
    gram, factor = _buffer(net, GRAM, n), _buffer(net, FACTOR, n)
    _multiply(net, n, n, m, TALL, TALL, GRAM)
    _multiply(net, n, n, n, GRAM, GRAM, FACTOR)
    for row in range(n):
        for at in range(row * gram.stride, row * gram.stride + n, lanes(gram.start)):
            store(
                factor.start + at, load(gram.start + at) * CUBIC + load(factor.start + at) * QUINTIC
            )
    for row in range(n):
        factor.start[row * factor.stride + row] += LINEAR
    _multiply(net, m, n, n, WIDE, FACTOR, TALL)
    transpose(_buffer(net, TALL, n), m, n, _buffer(net, WIDE, m))


def muon_step(move: Move, net: Net, layer: Layer, run: Run) -> None:
    rows, columns, size = layer.fan_in, layer.units, layer.fan_in * layer.pitch
    weights, direction, width = net.state + layer.weights, move.gradient.start, lanes(net.work)
    means, kept = weights + net.plan.moments, run.momentum
    for i in range(0, size, width):  # the gradient's memory takes the direction
        new = load(direction + i) * (move.gradient_factor * (1 - kept))
        mean = load(means + i) * kept + new
        store(means + i, mean)
        store(direction + i, mean * kept + new)
    if not move.lr:
        return
    shrink = 1 / max(l2_norm(direction, size), SHORTEST)
    x = _buffer(net, TALL if rows >= columns else WIDE, columns)
    for row in range(rows):
        for j in range(0, columns, width):
            store(
                x.start + (row * x.stride + j), load(direction + (row * layer.pitch + j)) * shrink
            )
    transpose(x, rows, columns, _buffer(net, WIDE if rows >= columns else TALL, rows))
    for _ in range(TURNS):
        _turn(net, max(rows, columns), min(rows, columns))
    left, rate = 1 - move.lr * move.weight_decay, move.lr * STEP_RMS * np.sqrt(max(rows, columns))
    for row in range(rows):
        for j in range(0, columns, width):
            at, step = (
                row * layer.pitch + j,
                keep(load(x.start + (row * x.stride + j)), columns - j),
            )
            store(weights + at, load(weights + at) * left - step * rate)
