"""A sweep from start to end."""

import os
import re
import sys
from collections.abc import Container
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from fastnet.analysis.reader import Reader
from fastnet.data.dataset import Dataset, load_dataset
from fastnet.plumbing.blas import one_blas_thread
from fastnet.plumbing.errors import InputError, warn
from fastnet.plumbing.resources import usable_cores
from fastnet.plumbing.signals import sigterm_as_interrupt
from fastnet.plumbing.wording import counted
from fastnet.probes.measure import ProbeError
from fastnet.settings.config import Meaningless
from fastnet.settings.parse import whole
from fastnet.settings.setting import Setting
from fastnet.store.folder import holds_results
from fastnet.store.inventory import Inventory
from fastnet.store.read import Folders, Memory
from fastnet.store.write import Writer
from fastnet.sweep import grid, record
from fastnet.sweep.blocks import make_blocks
from fastnet.sweep.collect import Collector, Pool
from fastnet.sweep.halving import describe_stages, measure_for, stages
from fastnet.sweep.needs import Needs
from fastnet.sweep.plan import Plan
from fastnet.sweep.probing import Agenda
from fastnet.sweep.request import Request
from fastnet.sweep.resuming import Resumer
from fastnet.sweep.threads import run_on_threads
from fastnet.sweep.trainer import Trainer
lazy from fastnet.sweep import cluster

PathLike = str | os.PathLike[str]
WORKERS = Setting("workers", None, whole(1), None, "")


def _parse_shard(shard: str | tuple[int, int] | None) -> tuple[int, int]:
    """Shards may count from 0 or from 1: N/N is 0/N."""
    text = "/".join(map(str, shard)) if isinstance(shard, tuple) else str(shard or "1/1")
    found = re.fullmatch(r"\s*(\d+)\s*/\s*([1-9]\d*)\s*", text)
    if not found or int(found[1]) > int(found[2]):
        raise InputError(f"shard must be I/N, such as 2/8, with I at most N, not {shard!r}.")
    return int(found[1]) % int(found[2]), int(found[2])


def dataset_for(request: Request) -> Dataset:
    dataset, named = load_dataset(**request.data), set(request.axes).union(*request.include)
    return dataset.with_its_seed_in_effect() if named & {"train_rows", "label_noise"} else dataset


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
        if request.halving and n_shards > 1:
            raise InputError(
                "halving compares all configurations at each rung, so it cannot be combined with "
                "shard. Use scheduler to spread it over machines, or leave one of the two out."
            )
        asked = None if workers is None else WORKERS.parse(workers)
        cores = 1 if asked == 1 else min(asked or sys.maxsize, usable_cores())
        if self.folder:
            holds_results(self.folder)  # refuses a folder that is not ours to write to
        self.dataset = trainer.dataset if trainer else dataset_for(request)
        with one_blas_thread():
            self.plan = Plan(request, self.dataset)
        # By id rather than by place, so that a run stays in its shard when the grid grows.
        self.run_ids = [run for run in self.plan.run_ids if int(run, 16) % n_shards == index]
        if only_fold is not None:
            families = (family for family in self.plan.families if family.fold == only_fold)
            self.run_ids = [run.run_id for family in families for run in family.runs]
        self.inventory = Inventory(self.folder) if self.folder else None
        agenda = Agenda(request, self.plan, self.inventory)
        self.resumer = Resumer(self.plan, request.keep_weights, self.folder, agenda)
        self.stages = stages(
            len({run.config_id for f in self.plan.families for run in f.runs}), request.halving
        )
        self.missing = self._find_missing()
        self.blocks = make_blocks(self.resumer.left_of(self.plan.families, self.missing), cores)
        self.needs = Needs.of(self.blocks, cores, out is None, self.stages, self.resumer)
        self.needs.require(self.folder)
        self.trainer, self._cores = trainer or Trainer(self.dataset), cores
        self._try_the_data()

    def _find_missing(self) -> set[str]:
        """Under halving, a pruned run counts as done. Only its rung can say if it goes on now."""
        done: Container[str] = ()
        if self.inventory:
            done = self.inventory.homes if self.stages else self.inventory.finished
        lacking = self.resumer.agenda.lacking if self.stages else self.resumer.lacking
        return {run for run in self.run_ids if run not in done or run in lacking}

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
                warn(warning)
            return
        n, missing = len(self.run_ids), len(self.missing)
        found = f": {n - missing:,} already done, {missing:,} to train" if missing < n else ""
        lines = [self.dataset.describe(), f"{counted(n, 'run')}{found}."]
        if n_resumed := sum(len(block.runs) for block in self.blocks if block.start):
            lines.append(f"{counted(n_resumed, 'run')} will go on from a stored state.")
        if self.stages and missing:
            lines.append(describe_stages(self.stages, self.plan.families))
        print(*lines, sep="\n", file=file, flush=True)

    def train[Kind: Reader](
        self, kind: type[Kind], scheduler: Any = None, quiet: bool = False
    ) -> Kind:
        """Train what is missing. Returns all of this sweep's runs, as a `kind` of reader."""
        with sigterm_as_interrupt(), ExitStack() as stack:
            if scheduler is not None:
                client = stack.enter_context(cluster.connect(scheduler))
            description = record.describe(self.request, self.plan, self.out)
            memory = Memory(description, self.resumer.kept, self.resumer.agenda.log)
            store = Writer(self.inventory, description) if self.inventory else memory
            pool: Pool = partial(run_on_threads, self.trainer, self.needs.workers, self._cores)
            if scheduler is not None:
                name = stack.enter_context(cluster.with_data(client, self.dataset))
                pool = partial(cluster.run_on_cluster, client, name)
            else:
                stack.enter_context(one_blas_thread())
            try:
                with closing(Collector(pool, self._cores, store, self.resumer, quiet)) as collector:
                    if self.stages:
                        measure = measure_for(self.plan)
                        collector.halve(self.plan.families, self.stages, measure, self.inventory)
                    else:
                        collector.finish(self.blocks)
            except (KeyboardInterrupt, OSError, MemoryError, ProbeError) as error:
                if self.inventory:
                    error.add_note(self._what_is_safe(self.inventory))
                raise
        source = Folders.of(self.inventory) if self.inventory else memory
        results = kind(source, self.run_ids, [description])
        if self.stages:
            len(results)  # reads `runs`, before a later sweep can replace its pruned rows
        return results

    def _what_is_safe(self, inventory: Inventory) -> str:
        done = inventory.homes if self.stages else inventory.finished
        n_done = sum(run in done for run in self.run_ids)
        n_begun = sum(run in self.resumer.checkpoints.steps for run in self.run_ids)
        begun = f", with the states of {n_begun:,} under way" if n_begun else ""
        return (
            f"{n_done:,} of {len(self.run_ids):,} runs are safe in {self.out}{begun}. "
            "The same command goes on from there."
        )
