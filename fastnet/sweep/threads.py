"""Blocks on this machine's cores. The kernels release the GIL, so threads are enough."""

import threading
import time
from collections import deque
from collections.abc import Callable, Container, Generator
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import NamedTuple

from fastnet.sweep.blocks import Block
from fastnet.sweep.tables import Tables
from fastnet.sweep.trainer import Trainer

TICK_SECONDS = 0.1
STOP_SECONDS = 0.3  # a worker that is deep in one huge step is left behind after this


class Update(NamedTuple):
    """What a pool reports, at least once a tick."""

    seconds: float = 0.0  # of estimated work
    runs: int = 0
    tables: Tables | None = None
    note: str = ""  # why nothing seems to happen


Updates = Generator[Update, None, None]


class _Stopped(Exception):
    pass


def run_on_threads(
    trainer: Trainer,
    blocks: list[Block],
    done: Container[str],
    keep: Callable[[Tables], None],
    workers: int,
) -> Updates:
    """Once closed, it hands `keep` the tables that were finished but not yet reported."""
    waiting, stop = deque(blocks), threading.Event()
    reports: SimpleQueue[Update | BaseException | None] = SimpleQueue()
    room = threading.Semaphore(4 * workers)  # so that a slow disk cannot fill the memory

    def train(block: Block) -> None:
        left = block.seconds

        def progress(seconds: float) -> None:
            nonlocal left
            if stop.is_set():
                raise _Stopped
            reports.put(Update(min(seconds, left)))
            left = max(left - seconds, 0)

        taken = all(run.run_id in done for run in block.runs)  # by another sweep into this folder
        tables = None if taken else trainer(block, progress)
        reports.put(Update(left, len(block.runs), tables))

    def work() -> None:
        try:
            while room.acquire() and not stop.is_set():
                try:
                    block = waiting.popleft()
                except IndexError:
                    break
                train(block)
        except BaseException as error:
            reports.put(error)
        trainer.cores.add(1)  # for the runs that are still going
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
            if report is None:
                workers -= 1
                continue
            if report.runs:
                room.release()
            yield report
    finally:
        stop.set()
        room.release(len(threads))
        deadline = time.monotonic() + STOP_SECONDS
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join(max(deadline - time.monotonic(), 0))
        with suppress(Empty):
            while True:
                if isinstance(report := reports.get_nowait(), Update) and report.tables:
                    keep(report.tables)
