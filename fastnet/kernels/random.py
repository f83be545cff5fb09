"""Random numbers as a hash of what they are for, so that no run depends on another."""

from collections.abc import Callable

import numpy as np
from llvmlite import ir
from numba.core import types

from fastnet.kernels.simd.jit import entry, kernel
from fastnet.kernels.simd.lanes import I32, I64, Builder, Value, broadcast
from fastnet.kernels.simd.types import IntPointer
from fastnet.kernels.simd.vectors import Definition, Kind, address, primitive, vector_type

SHUFFLE, DROPOUT = 1, 2


def _scramble(
    b: Builder, x: Value, constant: Callable[[int], Value], rounds: tuple[tuple[int, int], ...]
) -> Value:
    for shift, factor in rounds:
        x = b.mul(b.xor(x, b.lshr(x, constant(shift))), constant(factor))
    return x


@primitive
def mix(key: Kind, number: Kind) -> Definition:
    """Output `number` of the SplitMix64 generator seeded with `key`: a draw, or a new key."""

    def emit(b: Builder, key: Value, number: Value) -> Value:
        state = b.add(key, b.mul(b.add(number, I64(1)), I64(0x9E3779B97F4A7C15)))
        rounds = (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)
        return _scramble(b, state, I64, rounds)

    return types.int64, emit


@primitive
def _below(draw: Kind, n: Kind) -> Definition:
    def emit(b: Builder, draw: Value, n: Value) -> Value:
        wide = ir.IntType(128)
        return b.trunc(b.lshr(b.mul(b.zext(draw, wide), b.zext(n, wide)), wide(64)), I64)

    return types.int64, emit


@primitive
def uniform(pointer: Kind, key: Kind, first: Kind) -> Definition:
    """Draws `first`, `first + 1`, ... of stream `key`, in [0, 1), alike in every dtype."""

    def emit(b: Builder, pointer: Value, key: Value, first: Value) -> Value:
        kind = vector_type(pointer)
        words = ir.VectorType(I32, kind.count)

        def constant(number: int) -> Value:
            return words([number] * kind.count)

        def spread(number: Value) -> Value:
            return broadcast(b, b.trunc(number, I32), kind.count)

        x = b.add(spread(b.add(key, first)), words(list(range(kind.count))))
        x = _scramble(b, x, constant, ((16, 0x85EBCA6B),))  # MurmurHash3's finaliser, keyed midway
        x = b.xor(x, spread(b.lshr(key, I64(32))))
        x = _scramble(b, x, constant, ((13, 0xC2B2AE35), (16, 0x85EBCA6B)))
        return b.fmul(b.sitofp(b.lshr(x, constant(8)), kind), kind([2.0**-24] * kind.count))

    return pointer.vector, emit


@kernel
def shuffle(order: IntPointer, n: int, seed: int, epoch: int, start: int, stop: int) -> None:
    """Settle order[start:stop] of an epoch's order of n rows, given order[:start].

    A Fisher-Yates shuffle taken a batch at a time.
    """
    if start == 0:
        for i in range(n):
            order[i] = i
    key = mix(mix(mix(0, seed), SHUFFLE), epoch)
    for i in range(start, stop):
        other = i + _below(mix(key, i), n - i)
        order[i], order[other] = order[other], order[i]


@entry
def epoch_order(order: np.ndarray, seed: int, epoch: int) -> None:
    """Fill `order` (int32) with the order in which an epoch takes the rows."""
    shuffle(address(order), len(order), seed, epoch, 0, len(order))
