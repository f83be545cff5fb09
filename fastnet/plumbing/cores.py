"""Lending cores that would otherwise idle to the runs that can use several."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache

from fastnet.plumbing.resources import usable_cores

FAIR_SHARE = 0.75  # of a core's time: a helper that gets less is fighting other work for it
JUDGED_SECONDS = 0.04  # over less, the system's clock of CPU time is too coarse to tell
REST_SECONDS = 2.0  # for which nothing is lent after that


class SpareCores:
    """Cores besides those of the threads that borrow them."""

    def __init__(self, count: int = 0) -> None:
        self._free, self._resting_until = count, 0.0
        self._lock = threading.Lock()

    def add(self, count: int) -> None:
        with self._lock:
            self._free += count

    @contextmanager
    def borrowed(self, wanted: int) -> Iterator[int]:
        """As many as are free, which may be none."""
        with self._lock:
            count = min(wanted, self._free) if time.monotonic() > self._resting_until else 0
            self._free -= count
        try:
            yield count
        finally:
            self.add(count)

    def start(self, helpers: Sequence[Callable[[], None]]) -> None:
        """Call each on a thread of its own. It must keep its core busy until it returns."""
        for helper in helpers:
            threading.Thread(target=self._watch, args=(helper,), daemon=True).start()

    def _watch(self, helper: Callable[[], None]) -> None:
        started, used = time.monotonic(), time.thread_time()
        helper()
        seconds, used = time.monotonic() - started, time.thread_time() - used
        if seconds > JUDGED_SECONDS and used < FAIR_SHARE * seconds:
            self._resting_until = time.monotonic() + REST_SECONDS


def cores_for(n_jobs: int | None) -> SpareCores | None:
    """As scikit-learn counts them: -1 is all, and -2 all but one. None is the process's."""
    if n_jobs is None:
        return None
    usable = usable_cores()
    return SpareCores(max(min(n_jobs, usable) if n_jobs > 0 else usable + 1 + n_jobs, 1) - 1)


@cache
def process_cores() -> SpareCores:
    """Shared by every network that is not told how many it may use."""
    # joblib and Dask set this in their workers, to the cores that each one may have.
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    count = min(usable_cores(), int(allowed)) if allowed.isdecimal() else usable_cores()
    return SpareCores(max(count - 1, 0))
