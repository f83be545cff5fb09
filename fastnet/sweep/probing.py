"""Which probes each run still needs, and at which steps."""

from collections.abc import Iterator
from itertools import count, takewhile

from fastnet.catalogue.probes import Probe
from fastnet.kernels.layout import copy_layout
from fastnet.kernels.records import PRUNED
from fastnet.probes.measure import probe_bytes, probe_seconds
from fastnet.store.inventory import Inventory
from fastnet.store.probes import ProbeLog
from fastnet.store.read import Folders
from fastnet.sweep.blocks import Block, Run
from fastnet.sweep.plan import Plan
from fastnet.sweep.request import Request
from fastnet.training import memory

ROW_BYTES = 80  # of the table, in memory


def _round_steps() -> Iterator[int]:
    yield 0
    yield from (m * 10**power for power in count() for m in (1, 2, 5))


class Agenda:
    def __init__(self, request: Request, plan: Plan, inventory: Inventory | None) -> None:
        self.probes, self._every = request.probes, request.probe_every
        self._n_outputs = plan.dataset.n_outputs
        self.log = ProbeLog(inventory.folder if inventory else None, self.probes, plan.run_ids)
        self._ends: dict[str, int] = {}  # of the stored runs that will go no further
        self.lacking: set[str] = set()  # stored runs that must be trained again for their probes
        if self.probes and inventory:
            columns = ["run_id", "steps_done", "status"]
            rows = Folders.of(inventory).read("runs", columns, plan.run_ids).to_pydict().values()
            stored = {run_id: (steps, status) for run_id, steps, status in zip(*rows)}
            self._ends = {run: steps for run, (steps, status) in stored.items() if status != PRUNED}
            self.lacking = {
                run.run_id
                for family in plan.families
                for run in family.runs
                if run.run_id in stored
                and self.due(family._replace(pause=stored[run.run_id][0]), run)
            }

    def _steps(self, family: Block) -> list[int]:
        last = family.timetable.last
        before = (
            range(0, last, self._every) if self._every else takewhile(last.__gt__, _round_steps())
        )
        return [*before, last]

    def due(self, family: Block, run: Run) -> dict[int, list[Probe]]:
        """By step, up to where the block stops."""
        found: dict[int, list[Probe]] = {}
        end = min(family.stop, self._ends.get(run.run_id, family.stop))
        for probe in self.probes:
            done = self.log.steps(run.run_id, probe)
            for step in self._steps(family):
                if step <= end and step not in done:
                    found.setdefault(step, []).append(probe)
        return found

    def with_costs(self, family: Block) -> Block:
        if not self.probes:
            return family
        layout = copy_layout(family.config, family.shape.n_features, self._n_outputs)
        arguments = self.probes, layout, family.shape.n_train
        n_steps = sum(family.start <= step <= family.stop for step in self._steps(family))
        shared = family.shared_bytes + probe_bytes(*arguments)
        memory.require_room(shared + family.run_bytes, layout.n_params)
        rows = (
            ROW_BYTES * n_steps * sum(len(layout.shapes) if p.by_layer else 1 for p in self.probes)
        )
        return family._replace(
            other_seconds=family.other_seconds + n_steps * probe_seconds(*arguments),
            run_bytes=family.run_bytes + rows,
            log_bytes=family.log_bytes + rows,
            shared_bytes=shared,
        )
