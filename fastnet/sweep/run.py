"""A sweep from start to end."""

import os
import re
import sys
import warnings
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, TextIO, TypeVar

from tqdm import tqdm

from fastnet.analysis.reader import Reader
from fastnet.data.dataset import load_dataset
from fastnet.kernels.simd.jit import COMPILING
from fastnet.plumbing.blas import one_blas_thread
from fastnet.plumbing.cores import SpareCores
from fastnet.plumbing.errors import InputError
from fastnet.plumbing.resources import usable_cores
from fastnet.plumbing.signals import sigterm_as_interrupt
from fastnet.plumbing.wording import counted
from fastnet.settings.config import Meaningless
from fastnet.settings.parse import whole
from fastnet.settings.setting import Setting
from fastnet.store.folder import holds_results
from fastnet.store.inventory import Inventory
from fastnet.store.read import Folders, Memory
from fastnet.store.write import Writer
from fastnet.sweep import grid, record
from fastnet.sweep.blocks import make_blocks
from fastnet.sweep.needs import Needs
from fastnet.sweep.plan import Plan
from fastnet.sweep.request import Request
from fastnet.sweep.threads import Updates, run_on_threads
from fastnet.sweep.trainer import Trainer

PathLike = str | os.PathLike[str]
Kind = TypeVar("Kind", bound=Reader)
WORKERS = Setting("workers", None, whole(1), None, "")
BAR = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}<{remaining}]"


def _parse_shard(shard: str | tuple[int, int] | None) -> tuple[int, int]:
    """Shards may count from 0 or from 1: N/N is 0/N."""
    text = "/".join(map(str, shard)) if isinstance(shard, tuple) else str(shard or "1/1")
    found = re.fullmatch(r"\s*(\d+)\s*/\s*([1-9]\d*)\s*", text)
    if not found or int(found[1]) > int(found[2]):
        raise InputError(f"shard must be I/N, such as 2/8, with I at most N, not {shard!r}.")
    return int(found[1]) % int(found[2]), int(found[2])


class Sweep:
    """Building one checks everything, and writes nothing."""

    def __init__(
        self,
        request: Request,
        out: PathLike | None = None,
        workers: int | str | None = None,
        shard: str | tuple[int, int] | None = None,
        trainer: Trainer | None = None,
        only_fold: int | None = None,
    ) -> None:
        """trainer: an earlier sweep's on the same data, which are then not read again."""
        self.request, self.out = request, None if out is None else os.fspath(out)
        self.folder = None if out is None else Path(out).expanduser().absolute()
        index, n_shards = _parse_shard(shard)
        asked = None if workers is None else WORKERS.parse(workers)
        cores = 1 if asked == 1 else min(asked or sys.maxsize, usable_cores())
        if self.folder:
            holds_results(self.folder)  # refuses a folder that is not ours to write to
        self.dataset = trainer.dataset if trainer else load_dataset(**request.data)
        with one_blas_thread():
            self.plan = Plan(request, self.dataset)
        # By id rather than by place, so that a run stays in its shard when the grid grows.
        self.run_ids = [run for run in self.plan.run_ids if int(run, 16) % n_shards == index]
        if only_fold is not None:
            families = (family for family in self.plan.families if family.fold == only_fold)
            self.run_ids = [run.run_id for family in families for run in family.runs]
        self.inventory = Inventory(self.folder) if self.folder else None
        done = self.inventory.homes if self.inventory else {}
        self.missing = {run for run in self.run_ids if run not in done}
        self.blocks = make_blocks(self.plan.families, self.missing, cores)
        self.needs = Needs.of(self.blocks, cores, in_memory=out is None)
        self.needs.require(self.folder)
        self.trainer = trainer or Trainer(self.dataset)
        self.trainer.cores = SpareCores()
        self.trainer.cores.add(cores - self.needs.workers)
        self._try_the_data()

    def _try_the_data(self) -> None:
        """Two refusals show only on prepared rows: values beyond the dtype, and a failed lsuv."""
        for block in reversed(self.blocks):  # which leaves the first fold ready
            self.trainer.fold(block)
            if runs := [run for run in block.runs if run.config.init.rescales_on_data]:
                try:
                    with one_blas_thread():
                        self.trainer.started(block._replace(runs=runs))
                except Meaningless as problem:
                    raise grid.refusal(problem, {}, runs[0].config) from None

    def announce(self, quiet: bool, file: TextIO | None) -> None:
        """Say what was read and what is left to train. Quiet, it still warns about the data."""
        if self.inventory:
            self.inventory.warn_of_strangers()
        if quiet or file is None:
            for warning in self.dataset.warnings:
                warnings.warn(warning, stacklevel=3)
            return
        n, missing = len(self.run_ids), len(self.missing)
        found = f": {n - missing:,} already done, {missing:,} to train" if missing < n else ""
        print(
            self.dataset.describe(), f"{counted(n, 'run')}{found}.", sep="\n", file=file, flush=True
        )

    def train(self, kind: type[Kind], scheduler: Any = None, quiet: bool = False) -> Kind:
        """Train what is missing. Returns all of this sweep's runs, as a `kind` of reader."""
        with sigterm_as_interrupt(), ExitStack() as stack:
            if scheduler is not None:
                from fastnet.sweep import cluster

                client = stack.enter_context(cluster.connect(scheduler))
            description = record.describe(self.request, self.plan, self.out)
            store = Writer(self.inventory, description) if self.inventory else Memory(description)
            if scheduler is not None:
                updates = cluster.run_on_cluster(self.dataset, self.blocks, client)
            else:
                stack.enter_context(one_blas_thread())
                workers = self.needs.workers
                updates = run_on_threads(self.trainer, self.blocks, store.done, store.add, workers)
            try:
                self._collect(updates, store, quiet)
            except (KeyboardInterrupt, OSError, MemoryError) as error:
                if self.folder:
                    kept = sum(run in store.done for run in self.run_ids)
                    error.add_note(
                        f"{kept:,} of {len(self.run_ids):,} runs are safe in {self.out}. "
                        "The same command goes on from there."
                    )
                raise
        source = store if isinstance(store, Memory) else Folders.of(store.inventory)
        return kind(source, self.run_ids, [description])

    def _collect(self, updates: Updates, store: Writer | Memory, quiet: bool) -> None:
        """The bar advances by estimated work, not by runs, so that its time estimate holds."""
        total = sum(block.seconds for block in self.blocks)
        n_done, hidden = 0, quiet or not self.blocks or sys.stderr is None
        interval = 1 if hidden or not sys.stderr.isatty() else 0.1
        options = {"bar_format": BAR, "smoothing": 0.05, "mininterval": interval, "miniters": 0}
        try:
            with closing(updates), tqdm(total=total, disable=hidden, **options) as bar:
                for update in updates:
                    if update.tables:
                        store.add(update.tables)
                    n_done += update.runs
                    note = "compiling (only once)" if COMPILING.is_set() else update.note
                    label = f"{n_done:,}/{len(self.missing):,} runs{note and f', {note}'}"
                    bar.set_description_str(label, refresh=False)
                    bar.update(min(update.seconds, total - bar.n))
                    store.commit_if_due()
        finally:
            store.close()
