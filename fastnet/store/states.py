"""Whole states of runs: those that the user keeps, and the checkpoints of runs under way.

Each is a file NAME-STEP.npz, of a run that was paused at that step or had ended before it. A sweep
with no folder has them in memory.
"""

import io
import json
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from fastnet.plumbing.archives import read_arrays
from fastnet.plumbing.errors import warn
from fastnet.plumbing.files import replacing
from fastnet.store.folder import CHECKPOINTS, WEIGHTS, names_in
from fastnet.training.snapshot import Snapshot

STATE = re.compile(r"([0-9a-f]{16})-(\d+)\.npz")
CHECKPOINT_SECONDS = 30.0
HELD_BYTES = 256 * 2**20  # of checkpoints that wait in memory, in a sweep that has a folder


def _write(state: Snapshot, path: Path) -> None:
    notes = state._asdict()
    arrays: dict[str, Any] = notes.pop("arrays")
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as file:
        np.savez(file, notes=np.frombuffer(json.dumps(notes).encode(), np.uint8), **arrays)


def _read(path: Path) -> Snapshot | None:
    try:
        content = path.read_bytes()  # zipfile could take a failing disk for a damaged file
    except FileNotFoundError:  # another sweep has finished that run
        return None
    try:
        arrays = read_arrays(io.BytesIO(content))
        return Snapshot(arrays, **json.loads(arrays.pop("notes").tobytes()))
    except KeyError, ValueError:
        warn(f"{path} is damaged, so its steps are trained again.")
        return None


class Shelf:
    """States by name and step."""

    def __init__(self, place: Path | None) -> None:
        self.place = place
        self.steps: dict[str, set[int]] = {}  # by name
        self._in_memory: dict[tuple[str, int], Snapshot] = {}
        for found in filter(None, map(STATE.fullmatch, names_in(place) if place else ())):
            self.steps.setdefault(found[1], set()).add(int(found[2]))

    def put(self, name: str, step: int, state: Snapshot) -> None:
        """In memory, until `save`."""
        self._in_memory[name, step] = state
        self.steps.setdefault(name, set()).add(step)

    def save(self) -> None:
        if self.place:
            for (name, step), state in list(self._in_memory.items()):
                _write(state, self.place / f"{name}-{step}.npz")
                del self._in_memory[name, step]

    def get(self, name: str, step: int) -> Snapshot | None:
        """None for one that is absent or damaged."""
        if state := self._in_memory.get((name, step)):
            return state
        return _read(self.place / f"{name}-{step}.npz") if self.place else None

    def remove(self, name: str, step: int) -> None:
        if not self._in_memory.pop((name, step), None) and self.place:
            with suppress(FileNotFoundError, PermissionError):
                (self.place / f"{name}-{step}.npz").unlink()
        (steps := self.steps.get(name, set())).discard(step)
        if not steps:
            self.steps.pop(name, None)


def kept_weights(folder: Path | None) -> Shelf:
    """Named by `identity.lineage`, so that runs of several lengths share them."""
    return Shelf(folder and folder / WEIGHTS)


class Checkpoints(Shelf):
    """Named by run id. One that is soon replaced or dropped never reaches the disk."""

    def __init__(self, folder: Path | None) -> None:
        super().__init__(folder and folder / CHECKPOINTS)
        self._saved_at, self._held_bytes = time.monotonic(), 0

    def put(self, name: str, step: int, state: Snapshot) -> None:
        if step in self.steps.get(name, ()):
            return
        for earlier in [s for s in self.steps.get(name, ()) if (name, s) in self._in_memory]:
            self.remove(name, earlier)
        super().put(name, step, state)
        self._held_bytes += state.n_bytes

    def remove(self, name: str, step: int) -> None:
        if state := self._in_memory.get((name, step)):
            self._held_bytes -= state.n_bytes
        super().remove(name, step)

    def save_if_due(self) -> None:
        is_late = time.monotonic() - self._saved_at >= CHECKPOINT_SECONDS
        if self._in_memory and (is_late or self._held_bytes > HELD_BYTES):
            self.save()

    def save(self) -> None:
        """A run's earlier file goes only once the later one is whole."""
        if not self.place:
            return
        new = list(self._in_memory)
        super().save()
        for name, step in new:
            for earlier in [s for s in self.steps[name] if s < step]:
                self.remove(name, earlier)
        self._saved_at, self._held_bytes = time.monotonic(), 0

    def drop(self, run_ids: Iterable[str]) -> None:
        for run_id in run_ids:
            for step in list(self.steps.get(run_id, ())):
                self.remove(run_id, step)
