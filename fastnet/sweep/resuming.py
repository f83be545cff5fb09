"""Where each run can go on from, and which of its states are to be kept."""

from collections.abc import Container, Iterator
from itertools import groupby
from pathlib import Path

from fastnet.plumbing.errors import InputError
from fastnet.settings.searching import LAST
from fastnet.store.states import Checkpoints, Shelf, kept_weights
from fastnet.sweep.blocks import Block, Run
from fastnet.sweep.plan import Plan
from fastnet.sweep.probing import Agenda
from fastnet.sweep.tables import dataset_columns
from fastnet.sweep.trainer import Outcome
from fastnet.training import identity
from fastnet.training.snapshot import Snapshot


class Resumer:
    def __init__(
        self, plan: Plan, keep: tuple[int | str, ...], folder: Path | None, agenda: Agenda
    ) -> None:
        self.kept, self.checkpoints = kept_weights(folder), Checkpoints(folder)
        self._plan, self._keep, self.agenda = plan, keep, agenda
        longest = max(family.timetable.last for family in plan.families)
        for step in keep:
            if isinstance(step, int) and step > longest:
                raise InputError(
                    f"keep_weights names step {step:,}, and no run is longer than {longest:,} "
                    f'steps. Lower it, or write "{LAST}".'
                )
        self._lineages = dict(self._find_lineages()) if keep or self.kept.steps else {}
        families = plan.families if keep else []
        # Runs that are to be trained even if they are stored
        self.lacking = agenda.lacking | {
            r.run_id for f in families for r in f.runs if self.to_keep(f, r)
        }

    def _find_lineages(self) -> Iterator[tuple[str, str]]:
        for family in self._plan.families:
            shared = dataset_columns(self._plan.dataset, family.fold, family.treatment)
            for run in family.runs:
                row = shared | run.config.as_row() | run._asdict()
                yield run.run_id, identity.lineage(row, family.timetable)

    def to_keep(self, family: Block, run: Run) -> list[int]:
        """The steps that were asked for, less those that are kept already."""
        if not self._keep:
            return []
        last, there = family.timetable.last, self.kept.steps.get(self._lineage(run), ())
        asked = {last if step == LAST else int(step) for step in self._keep}
        return sorted(step for step in asked if step <= last and step not in there)

    def lacks(self, family: Block, run: Run) -> bool:
        """Whether it has weights to keep or probes to take."""
        return bool(self.to_keep(family, run) or self.agenda.due(family, run))

    def _lineage(self, run: Run) -> str:
        return self._lineages.get(run.run_id, "")

    def _starts(self, family: Block, run: Run) -> list[tuple[int, Shelf, str]]:
        """The latest first. None lies past a step that is still to be kept or probed."""
        latest = min([family.stop, *self.to_keep(family, run), *self.agenda.due(family, run)])
        shelves = (self.checkpoints, run.run_id), (self.kept, self._lineage(run))
        found = [
            (step, shelf, name) for shelf, name in shelves for step in [*shelf.steps.get(name, ())]
        ]
        return sorted((s for s in found if s[0] <= latest), key=lambda s: -s[0])

    def _latest(self, family: Block, run: Run) -> Snapshot | None:
        while starts := self._starts(family, run):
            step, shelf, name = starts[0]
            if state := shelf.get(name, step):
                return state
            shelf.remove(name, step)
        return None

    def left_of(self, families: list[Block], wanted: Container[str]) -> Iterator[Block]:
        """The wanted runs, apart by the step that they go on from."""
        for family in families:
            runs = [run for run in family.runs if run.run_id in wanted]

            def start(run: Run, family: Block = family) -> int:
                return next((step for step, *_ in self._starts(family, run)), 0)

            if not (self._lineages or self.checkpoints.steps):
                yield self.agenda.with_costs(family._replace(runs=runs))
                continue
            for step, alike in groupby(sorted(runs, key=start), start):
                yield self.agenda.with_costs(family._replace(runs=list(alike), start=step))

    def loaded(self, block: Block) -> Block:
        """Ready for a worker, which may have no sight of the folder."""
        if self.agenda.probes:
            block = block._replace(probes={r.run_id: self.agenda.due(block, r) for r in block.runs})
        if not (self._lineages or self.checkpoints.steps):
            return block
        states = {run.run_id: state for run in block.runs if (state := self._latest(block, run))}
        keep = {run.run_id: self.to_keep(block, run) for run in block.runs}
        return block._replace(states=states, keep=keep)

    def take(self, outcome: Outcome) -> None:
        if outcome.probes:
            self.agenda.log.add(outcome.probes)
        for (run_id, step), state in outcome.kept.items():
            self.kept.put(self._lineages[run_id], step, state)
        self.kept.save()
        for (run_id, step), state in outcome.checkpoints.items():
            self.checkpoints.put(run_id, step, state)
        if outcome.tables is None:
            self.agenda.log.commit()  # or the runs could not go on from these states
            self.checkpoints.save()
        elif self.lacking and not outcome.checkpoints:
            self.lacking.difference_update(outcome.tables["runs"]["run_id"].to_pylist())

    def drop_checkpoints_of(self, finished: Container[str]) -> None:
        """But for runs that are being trained again for their weights or probes."""
        under_way = self.checkpoints.steps.keys() - self.lacking
        self.checkpoints.drop(run_id for run_id in under_way if run_id in finished)
