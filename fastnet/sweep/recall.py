"""A stored run's network, at its end or at some step."""

from collections.abc import Mapping
from typing import Any

from fastnet.kernels.records import PRUNED
from fastnet.network.network import Network
from fastnet.network.retrain import StoredRun
from fastnet.plumbing.errors import unknown
from fastnet.settings.parse import whole
from fastnet.settings.setting import Setting
from fastnet.settings.table import SOURCES
from fastnet.store.read import Source
from fastnet.training.identity import lineage


def recall(row: Mapping[str, Any], source: Source, step: Any, given: Mapping[str, Any]) -> Network:
    for name in given.keys() - {*SOURCES, "init"}:
        raise unknown("argument", name, (*SOURCES, "init", "step"))
    if step is not None:
        step = Setting("step", None, whole(0, row["steps_done"]), None, "").parse(step)
    run = StoredRun(row, source.sweeps())
    end = row["steps_done"] if row["status"] == PRUNED else run.timetable.last
    for shelf in source.shelves():
        if state := shelf.get(lineage(row, run.timetable), end if step is None else step):
            return run.restored(state, step)
    return run.retrained(step, given)
