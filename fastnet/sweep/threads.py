"""Blocks on this machine's cores. The kernels release the GIL, so threads are enough."""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import NamedTuple

from fastnet.kernels.simd.jit import COMPILING
from fastnet.plumbing.cores import SpareCores
from fastnet.sweep.blocks import Block
from fastnet.sweep.trainer import Outcome, Stop, Trainer

TICK_SECONDS = 0.1
STOP_SECONDS = 3.0  # a worker that is deep in one huge step is left behind after this


class Errands(NamedTuple):
    """What a pool is given. Once closed, it still hands over what its workers had reached."""

    blocks: list[Block]
    load: Callable[[Block], Block | None]  # just before training; None if there is no more need
    take: Callable[[Outcome], None]  # only ever called on the pool's own thread


class Update(NamedTuple):
    """What a pool reports, at least once a tick."""

    seconds: float = 0.0  # of estimated work
    runs: int = 0
    note: str = ""  # why nothing seems to happen


Updates = Generator[Update]


def run_on_threads(trainer: Trainer, workers: int, cores: int, errands: Errands) -> Updates:
    waiting, stop = deque(errands.blocks), threading.Event()
    reports: SimpleQueue[Update | Outcome | BaseException | None] = SimpleQueue()
    workers = min(workers, len(waiting))
    room = threading.Semaphore(4 * workers)  # so that a slow disk cannot fill the memory
    trainer.cores = spare = SpareCores(cores - workers)

    def train(block: Block) -> None:
        left = block.seconds

        def progress(seconds: float) -> None:
            nonlocal left
            if stop.is_set():
                raise Stop
            reports.put(Update(min(seconds, left)))
            left = max(left - seconds, 0)

        rest = errands.load(block)
        while rest and room.acquire() and not stop.is_set():
            reports.put(outcome := trainer(rest, progress))
            rest = outcome.rest_of(rest)
        reports.put(Update(left, len(block.runs)))

    def work() -> None:
        try:
            while not stop.is_set():
                try:
                    block = waiting.popleft()
                except IndexError:
                    break
                train(block)
        except BaseException as error:
            reports.put(error)
        spare.add(1)  # for the runs that are still going
        reports.put(None)

    threads = [threading.Thread(target=work, daemon=True) for _ in range(workers)]
    try:
        for thread in threads:
            thread.start()
        while workers:
            try:
                report = reports.get(timeout=TICK_SECONDS)
            except Empty:
                report = Update()
            if isinstance(report, BaseException):
                raise report
            if isinstance(report, Outcome):
                errands.take(report)
                room.release()
            elif report is None:
                workers -= 1
            else:
                yield report
    finally:
        stop.set()
        room.release(len(threads))
        deadline = time.monotonic() + (TICK_SECONDS if COMPILING.is_set() else STOP_SECONDS)
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join(max(deadline - time.monotonic(), 0))
        with suppress(Empty):
            while True:
                if isinstance(report := reports.get_nowait(), Outcome):
                    errands.take(report)
