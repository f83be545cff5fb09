"""The matmul's inner loop: a block of results, summed in registers."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from numba.core import cgutils

from fastnet.kernels.simd.lanes import I64, Builder, Value, broadcast, multiply_add
from fastnet.kernels.simd.loops import add_up, repeat, shape_function, table_call
from fastnet.kernels.simd.machine import TILE_ROWS, VECTOR_BYTES
from fastnet.kernels.simd.vectors import (
    Definition,
    Instruction,
    Kind,
    move,
    prefetch,
    primitive,
    read,
    vector_type,
    write,
)
from fastnet.plumbing.aligned import CACHE_LINE

SET, ADD, MULTIPLY, SET_TRANSPOSED = range(4)


class Tiling(NamedTuple):
    """Tiles that lie one below the other, each of so many rows and vectors."""

    rows: int
    vectors: int
    n_tiles: int


class _Operands(NamedTuple):
    """A tile function's arguments, as `matmul` names them."""

    n_tiles: Value
    inner: Value
    a: Value
    a_stride: Value
    b: Value
    b_stride: Value
    c: Value
    c_stride: Value
    mode: Value
    factor: Value


class _Tile(NamedTuple):
    rows: int
    vectors: int
    transposed: bool
    add_term: Callable[..., Value]  # (builder, x, y, sum)


def _emit_tile(ll: Builder, tile: _Tile, o: _Operands, checksum: Value) -> None:
    kind, (rows, vectors, transposed, add_term) = vector_type(o.c), tile
    cells = [(i, j) for i in range(rows) for j in range(vectors)]
    sums = {cell: cgutils.alloca_once_value(ll, kind(None)) for cell in cells}
    starts = [move(ll, o.c, ll.mul(o.c_stride, I64(i))) for i in range(rows)]
    places = [move(ll, starts[i], j * kind.count) for i, j in cells]
    a_down, a_along = (I64(1), o.a_stride) if transposed else (o.a_stride, I64(1))
    a_starts = [move(ll, o.a, ll.mul(a_down, I64(i))) for i in range(rows)]
    # The next tiles' part of `a` is beside this one's columns, or follows its rows.
    ahead = ll.gep(o.a, [I64(kind.count + rows) if transposed else ll.mul(o.a_stride, I64(rows))])

    with ll.if_then(ll.icmp_signed(">=", o.inner, I64(8))):  # else there is no wait to hide it in
        for place, (_, j) in zip(places, cells):
            if j * VECTOR_BYTES % CACHE_LINE == 0:
                prefetch(ll, place)
    with repeat(ll, o.inner) as k:
        if vectors > 1:  # a single vector's tile has no load to spare
            prefetch(ll, ll.gep(ahead, [ll.mul(k, o.a_stride if transposed else I64(8))]))
        row = move(ll, o.b, ll.mul(k, o.b_stride))
        factors = [read(ll, move(ll, row, j * kind.count)) for j in range(vectors)]
        for i, start in enumerate(a_starts):
            scalar = broadcast(ll, ll.load(move(ll, start, ll.mul(k, a_along))), kind.count)
            for j in range(vectors):
                ll.store(add_term(ll, scalar, factors[j], ll.load(sums[i, j])), sums[i, j])
    results = [ll.load(sums[cell]) for cell in cells]
    if transposed:
        for place, result in zip(places, results):
            write(ll, place, result)
        return
    factor = broadcast(ll, o.factor, kind.count)
    for mode, combine in {
        SET: lambda product, old: product,
        ADD: lambda product, old: multiply_add(ll, factor, product, old),
        MULTIPLY: ll.fmul,
    }.items():
        with ll.if_then(ll.icmp_signed("==", o.mode, I64(mode))):
            for place, result in zip(places, results):
                write(ll, place, combine(result, read(ll, place)))
    with ll.if_then(ll.icmp_signed("!=", o.mode, I64(MULTIPLY))):
        ll.store(add_up(ll, [*results, ll.load(checksum)]), checksum)


def _emit_tiles(tile: _Tile, ll: Builder, o: _Operands) -> Value:
    checksum = cgutils.alloca_once_value(ll, vector_type(o.c)(None))
    with repeat(ll, o.n_tiles) as number:
        top = ll.mul(number, I64(tile.rows))
        a = move(ll, o.a, top if tile.transposed else ll.mul(top, o.a_stride))
        c = move(ll, o.c, ll.mul(top, o.c_stride))
        _emit_tile(ll, tile, o._replace(a=a, c=c), checksum)
    return ll.load(checksum)


def tiles_of(add_term: Callable[..., Value]) -> Instruction:
    """tiles(tiling, inner, a, b, c, mode, factor) runs tiles of a shape that is chosen at run time,
    and returns `matmul`'s checksum of them."""
    return primitive(lambda *kinds: _tiles(add_term, kinds[4].types[0], kinds[6]))


def _tiles(add_term: Callable[..., Value], pointer: Kind, factor_kind: Kind) -> Definition:

    def emit(ll: Builder, tiling: Value, inner: Value, *others: Value) -> Value:
        *matrices, mode, factor = others
        rows, vectors, n_tiles = cgutils.unpack_tuple(ll, tiling)
        fields = (field for matrix in matrices for field in cgutils.unpack_tuple(ll, matrix))
        factor = ll.context.cast(ll, factor, factor_kind, pointer.dtype)
        o = _Operands._make([n_tiles, inner, *fields, mode, factor])
        tallest = max(TILE_ROWS)
        functions = [
            shape_function(
                ll,
                f"tile{tall}x{wide}",
                o,
                partial(_emit_tiles, _Tile(tall, wide, transposed, add_term)),
            )
            if tall <= most
            else None
            for wide, most in enumerate(TILE_ROWS, 1)
            for tall in range(1, tallest + 1)
            for transposed in (False, True)
        ]
        shape = ll.add(ll.mul(vectors, I64(tallest)), ll.sub(rows, I64(tallest + 1)))
        transposed = ll.zext(ll.icmp_signed("==", o.mode, I64(SET_TRANSPOSED)), I64)
        number = ll.add(ll.add(shape, shape), transposed)
        return table_call(ll, [f or functions[0] for f in functions], number, o)

    return pointer.vector, emit
