"""The core's peak: independent fused multiply-adds that never leave the registers."""

import numba
import numpy as np
from numba.core import cgutils

from benchmarks.work import seconds_of
from fastnet.kernels.simd.lanes import call, suffix
from fastnet.kernels.simd.machine import VECTOR_BYTES
from fastnet.kernels.simd.vectors import address, move, primitive, read, write

CHAINS, ROUNDS = 12, 20_000_000
LANES = VECTOR_BYTES // 4


@primitive
def _multiply_add(pointer, rounds):
    def emit(b, pointer, rounds):
        places = [move(b, pointer, chain * LANES) for chain in range(CHAINS + 1)]
        factor, *starts = (read(b, place) for place in places)
        sums = [cgutils.alloca_once_value(b, start) for start in starts]
        name = f"llvm.fmuladd.{suffix(factor.type)}"
        with cgutils.for_range(b, rounds):
            for chain in sums:
                b.store(call(b, name, factor.type, b.load(chain), factor, factor), chain)
        for place, chain in zip(places, sums):
            write(b, place, b.load(chain))

    return numba.none, emit


@numba.njit
def _spin(values, rounds):
    _multiply_add(address(values), rounds)


def peak_gflops():
    values = np.full((CHAINS + 1) * LANES, 0.7, np.float32)
    seconds = min(seconds_of(lambda: _spin(values, ROUNDS)) for _ in range(3))
    return 2 * LANES * CHAINS * ROUNDS / seconds / 1e9
