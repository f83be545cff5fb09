"""The skipping product's inner loop: one row of results, summed over the nonzero entries of `a`."""

from typing import NamedTuple

from llvmlite import ir
from numba.core import cgutils, types

from fastnet.kernels.simd.lanes import I64, Builder, Value, broadcast, multiply_add
from fastnet.kernels.simd.loops import add_up, repeat, shape_function, table_call
from fastnet.kernels.simd.machine import STRIP_VECTORS
from fastnet.kernels.simd.types import Matrix, Pointer, WordPointer
from fastnet.kernels.simd.vectors import (
    Definition,
    Kind,
    PointerKind,
    move,
    prefetch,
    primitive,
    read,
    vector_type,
    write,
)

ROWS_AHEAD = 3  # of the results, that are prefetched


class Sparse(NamedTuple):
    """Up to 64 columns of `a`. Entry (i, k) is start[i * down + k * along]."""

    masks: WordPointer  # for each row, a bit for each entry that is to be multiplied
    start: Pointer
    down: int
    along: int


class Results(NamedTuple):
    earlier: Matrix  # sums to go on from; with a stride of 0, there are none
    c: Matrix
    is_last: bool  # else `c` is where `earlier` is, for more terms to come
    add: bool  # c += factor * sums, in place of c = sums
    factor: float


class _Operands(NamedTuple):
    n_rows: Value
    masks: Value
    a: Value
    a_down: Value
    a_along: Value
    b: Value
    b_stride: Value
    earlier: Value
    earlier_stride: Value
    c: Value
    c_stride: Value
    is_last: Value
    add: Value
    factor: Value


def _emit_strips(ll: Builder, vectors: int, o: _Operands) -> Value:
    kind = vector_type(o.c)
    checksum, left = cgutils.alloca_once_value(ll, kind(None)), cgutils.alloca_once(ll, I64)
    sums = [cgutils.alloca_once(ll, kind) for _ in range(vectors)]
    factor = broadcast(ll, o.factor, kind.count)

    def is_set(word: Value) -> Value:
        return ll.icmp_signed("!=", word, I64(0))

    def along(matrix: Value, stride: Value, i: Value) -> list[Value]:
        start = ll.gep(matrix, [ll.mul(i, stride)])
        return [ll.gep(start, [I64(j * kind.count)]) for j in range(vectors)]

    def add_terms(i: Value, mask: Value) -> None:
        a = move(ll, o.a, ll.mul(i, o.a_down))
        ll.store(mask, left)
        body, after = ll.append_basic_block(), ll.append_basic_block()
        ll.cbranch(is_set(mask), body, after)
        ll.position_at_end(body)
        k = ll.cttz(bits := ll.load(left), ir.IntType(1)(1))
        scalar = broadcast(ll, ll.load(move(ll, a, ll.mul(k, o.a_along))), kind.count)
        for total, place in zip(sums, along(o.b, o.b_stride, k)):
            ll.store(multiply_add(ll, scalar, read(ll, place), ll.load(total)), total)
        ll.store(bits := ll.and_(bits, ll.sub(bits, I64(1))), left)
        ll.cbranch(is_set(bits), body, after)
        ll.position_at_end(after)

    def put_away(i: Value) -> None:
        results, places = [ll.load(total) for total in sums], along(o.c, o.c_stride, i)
        with ll.if_else(o.add) as (adding, setting):
            with adding:
                for place, result in zip(places, results):
                    write(ll, place, multiply_add(ll, factor, result, read(ll, place)))
            with setting:
                for place, result in zip(places, results):
                    write(ll, place, result)
        with ll.if_then(o.is_last):
            ll.store(add_up(ll, [*results, ll.load(checksum)]), checksum)
            for place in along(o.c, o.c_stride, ll.add(i, I64(ROWS_AHEAD))):
                prefetch(ll, place)

    goes_on = is_set(o.earlier_stride)
    # A row with no terms would only add 0 to `c`, or put unfinished sums back where they were.
    needs_every_row = ll.select(goes_on, o.is_last, ll.not_(o.add))
    with repeat(ll, o.n_rows) as i:
        mask = ll.load(move(ll, o.masks, i))
        with ll.if_then(ll.or_(is_set(mask), needs_every_row)):
            for total in sums:
                ll.store(kind(None), total)
            with ll.if_then(goes_on):
                for total, place in zip(sums, along(o.earlier, o.earlier_stride, i)):
                    ll.store(read(ll, place), total)
            add_terms(i, mask)
            put_away(i)
    return ll.load(checksum)


@primitive
def strips(n_rows: Kind, vectors: Kind, a: Kind, b: Kind, results: Kind) -> Definition:
    """n_rows of results, each so many vectors wide. b: a `Matrix` as wide.

    Returns a sum of all their sums, if these are finished.
    """

    def emit(
        ll: Builder, n_rows: Value, vectors: Value, a: Value, panel: Value, to: Value
    ) -> Value:
        earlier, c, *flags, factor = cgutils.unpack_tuple(ll, to)
        sparse, earlier, c = (cgutils.unpack_tuple(ll, bundle) for bundle in (a, earlier, c))
        factor = ll.context.cast(ll, factor, types.float64, b[0].dtype)
        o = _Operands._make(
            [n_rows, *sparse, *cgutils.unpack_tuple(ll, panel), *earlier, *c, *flags, factor]
        )
        functions = [
            shape_function(ll, f"strip{n}", o, lambda ll, o, n=n: _emit_strips(ll, n, o))
            for n in range(1, STRIP_VECTORS + 1)
        ]
        return table_call(ll, functions, ll.sub(vectors, I64(1)), o)

    return b[0].vector, emit


def _nonzero(ll: Builder, pointer: Value) -> Value:
    values = read(ll, pointer)
    return ll.fcmp_unordered("!=", values, values.type(None))


@primitive
def nonzero_bits(pointer: Kind) -> Definition:
    """A bit for each lane of one vector that is not 0."""
    word = ir.IntType(pointer.vector.count)
    return types.int64, lambda ll, at: ll.zext(ll.bitcast(_nonzero(ll, at), word), I64)


@primitive
def count_bits(word: Kind) -> Definition:
    return types.int64, lambda ll, word: ll.ctpop(word)


@primitive
def nonzero_down(pointer: Kind, stride: Kind, n: Kind, masks: Kind) -> Definition:
    """For each lane of a vector, write a mask with a bit for each of n rows that is not 0."""

    def emit(ll: Builder, start: Value, stride: Value, n: Value, masks: Value) -> None:
        words = ir.VectorType(I64, pointer.vector.count)
        found = cgutils.alloca_once_value(ll, words(None))
        bit = cgutils.alloca_once_value(ll, words([1] * words.count))
        with repeat(ll, n) as k:
            is_set, before = _nonzero(ll, move(ll, start, ll.mul(k, stride))), ll.load(found)
            ll.store(ll.select(is_set, ll.or_(before, ll.load(bit)), before), found)
            ll.store(ll.add(ll.load(bit), ll.load(bit)), bit)
        write(ll, masks, ll.load(found))

    return types.none, emit


@primitive
def as_words(pointer: Kind) -> Definition:
    """The same memory, as 64-bit integers."""
    return PointerKind(types.int64), lambda ll, at: ll.bitcast(at, I64.as_pointer())
