"""Rows that an earlier release wrote, with today's columns.

Each file shows its age by its columns, so a folder may hold files of any mixture of ages.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa

from fastnet.meanfield.summary import summarise_batches
from fastnet.plumbing.errors import InputError
from fastnet.plumbing.wording import listed
from fastnet.settings.setting import Setting
from fastnet.settings.table import SETTINGS
from fastnet.store.schema import SCHEMA_OF, summary_columns, theory_covers

FIRST_BATCH = ("input_products", "output_errors")  # what format 1 had for a summary


def require_known_columns(table: str, names: list[str], path: Path) -> None:
    """Without a column of settings, runs that differ in it would pass for the same."""
    if unknown := [name for name in names if name not in (*SCHEMA_OF[table].names, *FIRST_BATCH)]:
        raise InputError(f"{path} has {listed(unknown)}, from a newer release. Upgrade fastnet.")


def migrated(table: str, rows: pa.Table, path: Path) -> pa.Table:
    require_known_columns(table, rows.column_names, path)
    if not len(rows):
        return SCHEMA_OF[table].empty_table()
    if FIRST_BATCH[0] in rows.column_names:
        rows = _with_summaries(rows)
    for field in SCHEMA_OF[table]:
        if field.name not in rows.column_names:
            setting = SETTINGS.get(field.name) if table == "runs" else None
            cells = _as_before(setting, rows) if setting else [None] * len(rows)
            if field.name == "has_theory":
                cells = _had_theory(rows)
            rows = rows.append_column(field, pa.array(cells, field.type))
    return rows.select(SCHEMA_OF[table].names).cast(SCHEMA_OF[table])


def _as_before(setting: Setting, runs: pa.Table) -> list[object]:
    """What these runs would hold today, with a setting that they lack left off."""
    if not setting.applies:
        return [setting.off] * len(runs)
    rows = runs.select(setting.needs).to_pylist()
    return [setting.off_in(row) if setting.has_effect(row) else setting.idle_value for row in rows]


def _had_theory(runs: pa.Table) -> list[object]:
    """Before that column, it covered no norm and no skips."""
    is_plain = (runs["norm"].to_numpy() == "none") & ~runs["residual"].to_numpy()
    return (theory_covers(runs) & is_plain).tolist()


def _with_summaries(starts: pa.Table) -> pa.Table:
    """Format 1 kept x @ x.T / n_features and the errors of up to 64 rows, as float32 bytes."""
    products, errors = (starts[name].to_pylist() for name in FIRST_BATCH)
    by_size: dict[tuple[int, int], list[int]] = {}
    for row, sizes in enumerate(zip(map(len, products), map(len, errors))):
        by_size.setdefault(sizes, []).append(row)
    groups = []
    for (n_bytes, _), rows in by_size.items():
        shape = len(rows), round((n_bytes / 4) ** 0.5), -1
        arrays = (
            np.frombuffer(b"".join(cells[row] for row in rows), np.float32).reshape(shape)
            for cells in (products, errors)
        )
        group = starts.take(rows)
        for name, column in summary_columns(summarise_batches(*arrays)).items():
            group = group.append_column(name, column)
        groups.append(group)
    return pa.concat_tables(groups).take(np.argsort(np.concatenate(list(by_size.values()))))
