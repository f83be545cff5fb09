"""Blocks on a Dask cluster. Only this process writes, so the workers need no shared disk."""

import math
import time
import warnings
from collections import deque
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any
from uuid import uuid4

from fastnet.data.dataset import Dataset
from fastnet.plumbing.blas import one_blas_thread
from fastnet.plumbing.errors import InputError
from fastnet.plumbing.version import __version__
from fastnet.sweep.blocks import Block
from fastnet.sweep.threads import STOP_SECONDS, TICK_SECONDS, Errands, Update, Updates
from fastnet.sweep.trainer import Outcome, Stop, Trainer

try:
    from distributed import Client, KilledWorker, WorkerPlugin, get_worker
except ImportError:
    raise InputError('A scheduler needs Dask. Install it with: pip install "distributed"') from None

CONNECT_SECONDS = 10
FIRST_WORKER_SECONDS = 20
BLOCKS_PER_THREAD = 4


class _Data(WorkerPlugin):
    """The scheduler gives a plugin once to each worker, even one that joins or restarts later."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset

    def setup(self, worker: Any) -> None:
        self.trainer = Trainer(self.dataset)
        self.blas, self.ended = one_blas_thread(), False

    def teardown(self, worker: Any) -> None:
        self.ended = True
        self.blas.__exit__(None, None, None)

    def stop_if_ended(self, _: float) -> None:
        """Dask cannot cancel a running task, and a long run would hold its worker."""
        if self.ended:
            raise Stop


def _ask_to_stop(plugin: str, dask_worker: Any) -> None:
    dask_worker.plugins[plugin].ended = True


def _train(plugin: str, block: Block, version: str) -> Outcome:
    if version != __version__:
        raise InputError(
            f"A worker has fastnet {__version__}, and this machine has {version}. "
            "Install one version on all of them."
        )
    data: Any = get_worker().plugins[plugin]
    return Outcome(None, {}, {}) if data.ended else data.trainer(block, data.stop_if_ended)


@contextmanager
def connect(scheduler: Any) -> Iterator[Any]:
    """A client for an address. A client that the user made is theirs to close."""
    if hasattr(scheduler, "submit"):
        yield scheduler
        return
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {scheduler} ({error}). "
            "Give the address that `dask scheduler` prints."
        ) from None
    with client:
        yield client


def _require_workers_to_come(client: Any) -> None:
    """Those that a cluster has asked a job queue for may take hours."""
    if not getattr(client.cluster, "requested", None):
        address = client.scheduler.address
        raise InputError(
            f"The Dask scheduler at {address} has had no workers for {FIRST_WORKER_SECONDS} s. "
            f"Start some with `dask worker {address}`, and run the sweep again."
        )


@contextmanager
def with_data(client: Any, dataset: Dataset) -> Iterator[str]:
    """The name under which every worker has the data."""
    name = f"fastnet-{uuid4().hex}"
    client.register_plugin(_Data(dataset), name=name)
    try:
        yield name
    finally:
        with suppress(Exception):  # the scheduler may be what failed
            client.unregister_worker_plugin(name)


def _submit(client: Any, name: str, block: Block) -> Any:
    with warnings.catch_warnings():
        # States go with their task, so that they outlive a worker.
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(_train, name, block, __version__, key=f"{name}-{uuid4().hex}")


def _last_outcomes(client: Any, name: str, futures: list[Any]) -> list[Outcome]:
    """What the workers hand in when they are told to stop."""
    outcomes, deadline = [], time.monotonic() + STOP_SECONDS
    with suppress(Exception):  # the scheduler may be what failed
        client.run(_ask_to_stop, name, on_error="ignore", callback_timeout=STOP_SECONDS)
        while time.monotonic() < deadline and not all(future.done() for future in futures):
            time.sleep(TICK_SECONDS / 10)
        for future in futures:
            if future.status == "finished":
                outcomes.append(future.result(timeout=TICK_SECONDS))
        client.cancel(futures)
    return outcomes


def run_on_cluster(client: Any, name: str, errands: Errands) -> Updates:
    waiting = deque(errands.blocks)
    running: dict[Any, Block] = {}
    failed: list[Block] = []
    finished: SimpleQueue[Any] = SimpleQueue()
    deadline = time.monotonic() + FIRST_WORKER_SECONDS

    def start(block: Block) -> None:
        running[future := _submit(client, name, block)] = block
        future.add_done_callback(finished.put)

    try:
        while waiting or running:
            if threads := sum(client.nthreads().values()):
                deadline = math.inf  # workers that have gone are likely to be started again
            elif time.monotonic() > deadline:
                _require_workers_to_come(client)
            window = BLOCKS_PER_THREAD * max(1, threads)
            while waiting and len(running) < window:
                if loaded := errands.load(block := waiting.popleft()):
                    start(loaded)
                else:
                    yield Update(block.seconds, len(block.runs))
            try:
                future = finished.get(timeout=TICK_SECONDS)
            except Empty:
                yield Update(note="" if threads else "the scheduler has no workers")
                continue
            try:
                outcome = future.result(timeout=TICK_SECONDS)
            except TimeoutError:  # its worker died with the result, and another is at it again
                future.add_done_callback(finished.put)
                yield Update()
                continue
            except KilledWorker:
                failed.append(running.pop(future))
                continue
            except CancelledError:
                raise ConnectionError("The connection to the Dask scheduler was lost.") from None
            block = running.pop(future)
            errands.take(outcome)
            if rest := outcome.rest_of(block):
                start(rest)
            yield (
                Update(block.seconds - rest.seconds)
                if rest
                else Update(block.seconds, len(block.runs))
            )
        if failed:
            largest = max(block.n_params for block in failed)
            raise ChildProcessError(
                f"Workers kept dying on {sum(len(block.runs) for block in failed):,} runs, of up "
                f"to {largest:,} parameters. Give the workers more memory."
            )
    finally:
        for outcome in _last_outcomes(client, name, list(running)) if running else ():
            errands.take(outcome)
