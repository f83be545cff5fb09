"""Seeing a sweep's blocks through a pool and into the store, in one stage or rung by rung."""

import sys
from collections.abc import Callable, Container, Iterable
from contextlib import closing
from typing import Protocol

from tqdm import tqdm

from fastnet.kernels.simd.jit import COMPILING
from fastnet.plumbing.digest import digest
from fastnet.store import write
from fastnet.store.inventory import Inventory
from fastnet.store.read import Memory
from fastnet.store.rungs import Standings, read_standings, write_standings
from fastnet.store.write import Writer
from fastnet.sweep.blocks import Block, make_blocks
from fastnet.sweep.halving import Rung, Stage, paused
from fastnet.sweep.resuming import Resumer
from fastnet.sweep.tables import Tables
from fastnet.sweep.threads import Errands, Updates
from fastnet.sweep.trainer import Outcome

BAR = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}<{remaining}]"


class Pool(Protocol):
    def __call__(self, errands: Errands, /) -> Updates: ...


class Collector:
    """The bar advances by estimated work, not by runs, so that its time estimate holds."""

    def __init__(
        self, pool: Pool, cores: int, store: Writer | Memory, resumer: Resumer, quiet: bool
    ) -> None:
        self._pool, self._cores, self._store, self._resumer = pool, cores, store, resumer
        self._quiet = quiet or sys.stderr is None

    def finish(self, blocks: list[Block]) -> None:
        self._train(blocks, self._store.add, self._store.finished)

    def halve(
        self, families: list[Block], stages: list[Stage], measure: str, inventory: Inventory | None
    ) -> None:
        folder = inventory.folder if inventory else None
        known: Standings = read_standings(folder) if folder else {}
        cache_name = digest(*sorted(run.run_id for family in families for run in family.runs))
        for number, stage in enumerate(stages, 1):
            families = [paused(family, stage) for family in families]
            rung, n_known = Rung(families, stage, measure, known, self._let_go), len(known)
            title = f"rung {number} of {len(stages)}: "
            measured_here = set(rung.unmeasured)
            try:
                self._train(self._blocks(families, rung.unmeasured), rung.add, (), title)
            finally:
                if folder and len(known) > n_known:
                    write_standings(folder, cache_name, known)
                rung.release()
            # After an interruption, runs can be known to be out that have no rows yet.
            # So can those of an earlier sweep that lack a probe.
            rowless = rung.out - measured_here
            short = {
                run.run_id
                for family in families
                for run in family.runs
                if run.run_id in rowless
                and (
                    not (inventory and inventory.reach(run.run_id) >= family.stop)
                    or self._resumer.agenda.due(family, run)
                )
            }
            self._train(self._blocks(families, short), self._store.add, (), title)
            self._resumer.checkpoints.drop(rung.out)
            families = [
                family._replace(runs=runs, pause=None)
                for family in families
                if (runs := [run for run in family.runs if run.run_id not in rung.out])
            ]
        left = {run.run_id for family in families for run in family.runs} - self._store.finished
        self.finish(self._blocks(families, left | self._resumer.lacking))

    def _blocks(self, families: list[Block], wanted: Container[str]) -> list[Block]:
        return make_blocks(self._resumer.left_of(families, wanted), self._cores)

    def _let_go(self, run_ids: Iterable[str], rows: Tables | None) -> None:
        if rows:
            self._store.add(rows)
        self._resumer.checkpoints.drop(run_ids)

    def _train(
        self,
        blocks: list[Block],
        add: Callable[[Tables], None],
        done: Container[str],
        title: str = "",
    ) -> None:
        """done: runs that need no training, even if they became so since the sweep began."""
        if not blocks:
            return

        def take(outcome: Outcome) -> None:
            self._resumer.take(outcome)
            if outcome.tables:
                add(outcome.tables)

        def load(block: Block) -> Block | None:
            is_needed = any(
                run.run_id not in done or self._resumer.lacks(block, run) for run in block.runs
            )
            return self._resumer.loaded(block) if is_needed else None

        total, n_runs = sum(b.seconds for b in blocks), sum(len(b.runs) for b in blocks)
        interval = 1 if self._quiet or not sys.stderr.isatty() else 0.1
        options = {"bar_format": BAR, "smoothing": 0.05, "mininterval": interval, "miniters": 0}
        n_done, updates = 0, self._pool(Errands(blocks, load, take))
        with closing(updates), tqdm(total=total, disable=self._quiet, **options) as bar:
            for update in updates:
                n_done += update.runs
                note = "compiling (only once)" if COMPILING.is_set() else update.note
                label = f"{title}{n_done:,}/{n_runs:,} runs{note and f', {note}'}"
                bar.set_description_str(label, refresh=False)
                bar.update(min(update.seconds, total - bar.n))
                has_stored = self._store.commit_if_due()
                self._resumer.agenda.log.commit_if_due(0 if has_stored else write.COMMIT_SECONDS)
                if has_stored:
                    self._resumer.drop_checkpoints_of(self._store.finished)
                self._resumer.checkpoints.save_if_due()

    def close(self) -> None:
        """A checkpoint goes only once its run's rows are safe."""
        with closing(self._resumer.agenda.log):
            self._store.close()
        self._resumer.drop_checkpoints_of(self._store.finished)
        self._resumer.checkpoints.save()
