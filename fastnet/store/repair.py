"""Bringing a folder up to date, so that plain pandas sees today's columns and each run once.

One whole file is replaced at a time, and fastnet reads the same runs before and after each. So a
kill at any moment costs nothing, and the next sweep goes on with the rest.
"""

import os
from pathlib import Path

import pyarrow.compute as pc

from fastnet.store import folder as layout
from fastnet.store.inventory import Inventory
from fastnet.store.parts import is_current, opened, read_part, write_part
from fastnet.store.probes import tidy_probes
from fastnet.store.read import result_folder
from fastnet.store.schema import SCHEMAS


def _rewrite(path: Path, kept: list[str]) -> None:
    if not kept:
        path.unlink()
        return
    is_kept = pc.field("run_id").isin(kept)
    with opened(path) as file:
        if is_current(path.parent.name, file) and not file.count_rows(filter=~is_kept):
            return
    write_part(read_part(path, where=is_kept), path)


def repair(inventory: Inventory) -> None:
    """Hold the lock. PermissionError for a file that Windows holds open, once the rest are done."""
    if not (parts := inventory.to_rewrite()):
        return
    refusal = None
    for name, kept in parts.items():
        try:
            for table in SCHEMAS:  # `runs` first, so that no run is left without its other rows
                if (path := inventory.folder / table / name).exists():
                    _rewrite(path, kept)
        except PermissionError as error:
            refusal = error
    inventory.refresh()
    if refusal:
        raise refusal


def upgrade(path: str | os.PathLike[str]) -> None:
    """Rewrite a result folder in today's format, as any sweep into it does.

    Do so before you share a folder of format 1, whose starts/ can give rows of the data away.

    Args:
        path: The result folder.

    >>> import fastnet
    >>> _ = fastnet.run_sweep(steps=10, out="results/old", quiet=True)
    >>> fastnet.upgrade("results/old")
    """
    folder = result_folder(path)
    with layout.lock(folder):
        layout.update_tables(folder)
        inventory = Inventory(folder)
        repair(inventory)
        tidy_probes(folder)
        inventory.write_index()
    inventory.warn_of_strangers()
