"""Adding runs to a folder so that no crash, and no other writer, can spoil it.

A commit holds the folder's lock, and replaces one part in every table, `runs` last. If it is cut
short, some tables have rows that `runs` lacks. Those count for nothing, and `repair` drops them.
"""

import json
import math
import time
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fastnet.plumbing.digest import digest
from fastnet.plumbing.errors import warn
from fastnet.plumbing.files import replacing
from fastnet.store import folder as layout
from fastnet.store import parts
from fastnet.store.inventory import Inventory, pruned_in
from fastnet.store.probes import tidy_probes
from fastnet.store.repair import repair
from fastnet.store.schema import DETAIL_TABLES, SCHEMAS

COMMIT_SECONDS = 2.0
BUFFER_BYTES = 48 * 2**20

Tables = dict[str, pa.Table]


class Writer:
    def __init__(self, inventory: Inventory, record: dict[str, Any]) -> None:
        self.inventory, self.finished = inventory, inventory.finished
        self._waiting: list[Tables] = []
        self._waiting_bytes, self._committed_at = 0, time.monotonic()
        self._growing: tuple[str, Tables] | None = None  # the last part's name and rows
        layout.create(folder := inventory.folder)
        with layout.lock(folder):
            layout.update_tables(folder)
            if inventory.to_rewrite():
                inventory.refresh()  # it may have seen another sweep in mid-commit
                self._repair()
            tidy_probes(folder)
            (folder / layout.SWEEPS).mkdir(exist_ok=True)
            name = digest(json.dumps(record | {"started": None}))  # a repeat replaces its record
            with replacing(folder / layout.SWEEPS / f"{name}.json") as file:
                file.write(json.dumps(record, indent=1).encode())

    def add(self, tables: Tables) -> None:
        self._waiting.append(tables)
        self._waiting_bytes += sum(table.get_total_buffer_size() for table in tables.values())

    def commit_if_due(self) -> bool:
        is_late = time.monotonic() - self._committed_at >= COMMIT_SECONDS
        if is_due := bool(self._waiting) and (is_late or self._waiting_bytes >= BUFFER_BYTES):
            self._commit()
        return is_due

    def close(self) -> None:
        """Store what is still waiting. Ctrl-C takes effect once that is done."""
        interrupt = None
        while self._waiting:
            try:
                self._commit()
            except KeyboardInterrupt as error:
                interrupt = error
        if interrupt:
            raise interrupt
        self.inventory.write_index()

    def _commit(self) -> None:
        """Put the added runs on the disk, but for any that are there already and got as far."""
        with layout.lock(self.inventory.folder):
            self.inventory.refresh()
            if self._growing and not self._is_as_written(*self._growing):
                self._growing = None  # another sweep has finished some of its pruned runs
            new = {name: pa.concat_tables([t[name] for t in self._waiting]) for name in SCHEMAS}
            pruned, run_ids = pruned_in(new["runs"]), new["runs"]["run_id"].to_pylist()
            if twice := [r for r in run_ids if self.inventory.reach(r) >= pruned.get(r, math.inf)]:
                once = ~pc.field("run_id").isin(twice)
                new = {name: table.filter(once) for name, table in new.items()}
            if len(new["runs"]):
                self._store(new)
            self._repair()
        self._waiting, self._waiting_bytes, self._committed_at = [], 0, time.monotonic()

    def _is_as_written(self, name: str, tables: Tables) -> bool:
        part = self.inventory.parts.get(name)
        return part is not None and len(part.whole) == len(tables["runs"])

    def _store(self, new: Tables) -> None:
        # If this is cut short, a later commit must not build on a stale part.
        growing, self._growing = self._growing, None
        if growing:
            name, old = growing
            try:
                return self._write(name, {t: pa.concat_tables([old[t], new[t]]) for t in SCHEMAS})
            except PermissionError:  # on Windows, a reader keeps the part open
                self.inventory.refresh()
        self._write(layout.new_part_name(), new)

    def _write(self, name: str, tables: Tables) -> None:
        for table in (*DETAIL_TABLES, "runs"):
            parts.write_part(tables[table], self.inventory.folder / table / name)
        self.inventory.note_written(name, tables["runs"])
        if sum(rows.nbytes for rows in tables.values()) < parts.PART_BYTES:
            self._growing = name, {table: rows.combine_chunks() for table, rows in tables.items()}

    def _repair(self) -> None:
        try:
            repair(self.inventory)
        except PermissionError as error:
            warn(
                f"A file could not be brought up to date ({error}). Close the programs that have "
                "it open; the next sweep tries again."
            )
