"""Several threads on one job, inside the kernels.

The leader posts a job, which is cut into a share for each member. Each takes its own share, and
then any that nobody has begun. So the leader never waits for a helper that has no core to run on.
"""

import ctypes
import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import types

from fastnet.kernels.simd.jit import entry, inlined, kernel
from fastnet.kernels.simd.lanes import I32, I64, Builder, Value, call
from fastnet.kernels.simd.machine import IS_ARM, IS_X86
from fastnet.kernels.simd.subnormals import FLUSH, float_mode, set_float_mode
from fastnet.kernels.simd.types import Pointer, WordPointer
from fastnet.kernels.simd.vectors import (
    Definition,
    Instruction,
    Kind,
    address,
    primitive,
    value_at,
)
from fastnet.plumbing.aligned import aligned_zeros

LINE = 16  # words apart, for what different threads write: two cache lines
JOB_WORDS = 64
GRAIN = 64  # shares begin at multiples of this, which every vector's width divides
PATIENT_SPINS = 2000  # after which a waiting thread offers its core to others
DISMISSED = -1


class Share(NamedTuple):
    """A thread's part of a job: some units, features or parameters, and its own scratch space."""

    first: int
    size: int
    scratch: Pointer


class Board(NamedTuple):
    """Shared words. The arguments are read only by whoever has claimed a share of the job."""

    size: int  # members, the leader among them
    give_way: int  # the address of the system's call that offers the core to another thread
    posted: WordPointer  # the number of the latest job, or DISMISSED
    task: WordPointer  # the address of a `callbacks.task`
    extent: WordPointer  # what is cut into shares
    arguments: WordPointer
    is_finite: WordPointer  # whether every share's checksum was
    finished: WordPointer  # shares of the latest job
    claimed: WordPointer  # for each share, LINE apart: the latest job of which it was begun


def new_board(size: int) -> np.ndarray:
    system = ctypes.windll.kernel32 if sys.platform == "win32" else ctypes.CDLL(None)  # type: ignore[attr-defined,unused-ignore]
    give_way = system.SwitchToThread if sys.platform == "win32" else system.sched_yield
    words = aligned_zeros(((3 + size) * LINE + JOB_WORDS,), np.int64)
    words[:2] = size, ctypes.cast(give_way, ctypes.c_void_p).value
    return words


def dismiss(words: np.ndarray) -> None:
    words[LINE] = DISMISSED


@inlined
def _board(words: WordPointer) -> Board:
    job, outcome = words + LINE, words + (2 * LINE + JOB_WORDS)
    return Board(
        words[0], words[1], job, job + 1, job + 2, job + 3, outcome, outcome + 1, outcome + LINE
    )


@primitive
def _observe(word: Kind) -> Definition:
    return types.int64, lambda b, word: b.load_atomic(word, "acquire", 8)


@primitive
def _announce(word: Kind, value: Kind) -> Definition:
    def emit(b: Builder, word: Value, value: Value) -> None:
        b.store_atomic(value, word, "release", 8)

    return types.none, emit


@primitive
def _count_one(word: Kind) -> Definition:
    return types.int64, lambda b, word: b.atomic_rmw("add", word, I64(1), "acq_rel")


@primitive
def _replace(word: Kind, old: Kind, new: Kind) -> Definition:
    """Whether this thread was the one to change the word from `old` to `new`."""

    def emit(b: Builder, word: Value, old: Value, new: Value) -> Value:
        return b.extract_value(b.cmpxchg(word, old, new, "acq_rel", "acquire"), 1)

    return types.boolean, emit


@primitive
def _pause() -> Definition:
    def emit(b: Builder) -> None:
        if IS_X86:
            call(b, "llvm.x86.sse2.pause", ir.VoidType())
        elif IS_ARM:
            call(b, "llvm.aarch64.hint", ir.VoidType(), I32(1))

    return types.none, emit


@primitive
def _call_system(target: Kind) -> Definition:
    def emit(b: Builder, target: Value) -> None:
        b.call(b.inttoptr(target, ir.FunctionType(I32, []).as_pointer()), [])

    return types.none, emit


@primitive
def _post(words: Kind, arguments: Kind) -> Definition:
    def emit(b: Builder, words: Value, arguments: Value) -> None:
        if b.context.get_abi_sizeof(arguments.type) > 8 * JOB_WORDS:
            raise TypeError("A job's arguments do not fit on the board.")
        b.store(arguments, b.bitcast(words, arguments.type.as_pointer()))

    return types.none, emit


def posted_arguments(kind: Kind) -> Instruction:
    """A primitive that reads a job's arguments back."""

    def emit(b: Builder, words: Value) -> Value:
        return b.load(b.bitcast(words, b.context.get_value_type(kind).as_pointer()))

    return primitive(lambda words: (kind, emit))


@inlined
def _wait_a_moment(board: Board, spins: int) -> None:
    _pause()
    if spins > PATIENT_SPINS:
        _call_system(board.give_way)


@kernel
def _take_shares(board: Board, member: int, job: int, scratch: Pointer) -> None:
    for turn in range(board.size):
        number = (member + turn) % board.size
        claimed = board.claimed + number * LINE
        if _observe(claimed) == job - 1 and _replace(claimed, job - 1, job):
            extent = board.extent[0]
            grains = -(-extent // GRAIN)
            first = number * grains // board.size * GRAIN
            size = min((number + 1) * grains // board.size * GRAIN, extent) - first
            if size > 0:
                checksum = value_at(board.task[0], board.arguments, Share(first, size, scratch))
                if not abs(checksum) < np.inf:
                    _announce(board.is_finite, 0)
            _count_one(board.finished)


@kernel
def _lead(words: WordPointer, task: int, extent: int, scratch: Pointer) -> float:
    board = _board(words)
    job, spins = board.posted[0] + 1, 0
    board.task[0], board.extent[0], board.is_finite[0], board.finished[0] = task, extent, 1, 0
    _announce(board.posted, job)
    _take_shares(board, 0, job, scratch)
    while _observe(board.finished) < board.size:
        spins += 1
        _wait_a_moment(board, spins)
    return 0.0 if board.is_finite[0] else np.inf


@inlined
def share_out(words: WordPointer, task: int, whole: Share, arguments: tuple[object, ...]) -> float:
    """Have the team call task(*arguments, share) for all of `whole`, which starts at 0.

    Returns a number that is finite if all that the calls returned were.
    """
    _post(_board(words).arguments, arguments)
    return _lead(words, task, whole.size, whole.scratch)


@kernel
def _next_job(board: Board, last: int) -> int:
    spins = 0
    while _observe(board.posted) == last:
        spins += 1
        _wait_a_moment(board, spins)
    return _observe(board.posted)


@entry
def _assist(words: np.ndarray, member: int, scratch: np.ndarray) -> None:
    """Take shares until the team is dismissed."""
    board, mode = _board(address(words)), float_mode()
    set_float_mode(mode | FLUSH)
    job = _next_job(board, 0)
    while job != DISMISSED:
        _take_shares(board, member, job, address(scratch))
        job = _next_job(board, job)
    set_float_mode(mode)


def helpers(words: np.ndarray, scratches: list[np.ndarray]) -> list[Callable[[], None]]:
    """A call for each helper's thread. Compiling is done here, where its errors are seen."""
    dismiss(over := words.copy())
    _assist(over, 0, scratches[0])
    return [partial(_assist, words, *member) for member in enumerate(scratches, 1)]
