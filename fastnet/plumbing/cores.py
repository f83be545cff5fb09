"""Lending cores that would otherwise idle to the runs that can use several."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from fastnet.plumbing.resources import usable_cores

FAIR_SHARE = 0.75  # of its cores' time: a team that gets less is fighting other programs for them
JUDGED_SECONDS = 0.04  # over less, the system's clock of CPU time is too coarse to tell
REST_SECONDS = 2.0  # for which nothing is lent after that


class Cores:
    def __init__(self, count: int | None = None) -> None:
        """count: left out, all that this process may use."""
        self._count, self._busy, self._resting_until = count, 0, 0.0
        self._lock = threading.Lock()

    @cached_property
    def count(self) -> int:
        if self._count:
            return self._count
        # joblib and Dask set this in their workers, to the cores that each one may have.
        allowed = os.environ.get("OMP_NUM_THREADS", "")
        return min(usable_cores(), max(int(allowed), 1)) if allowed.isdecimal() else usable_cores()

    @contextmanager
    def taken(self, wanted: int) -> Iterator[int]:
        """How many threads may work: this one, and up to `wanted` in all if cores are idle."""
        started = time.perf_counter()
        with self._lock:
            may_borrow = wanted > 1 and started > self._resting_until
            size = max(1, min(wanted, self.count - self._busy)) if may_borrow else 1
            self._busy += size
        try:
            used = time.process_time() if size > 1 else 0.0
            yield size
        finally:
            with self._lock:
                self._busy -= size
        now = time.perf_counter()
        is_judged = size > 1 and now - started > JUDGED_SECONDS
        if is_judged and time.process_time() - used < FAIR_SHARE * size * (now - started):
            self._resting_until = now + REST_SECONDS


SHARED_CORES = Cores()  # by every `Network` of this process
