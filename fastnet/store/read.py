"""Tables from result folders, or from a sweep that kept them in memory."""

import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from fastnet.plumbing.errors import InputError
from fastnet.store.folder import SWEEPS, holds_results, opened, part_names
from fastnet.store.schema import SCHEMAS

Columns = Sequence[str] | None
_PARQUET = ds.ParquetFileFormat(page_checksum_verification=True)


def read_part(path: Path, columns: Columns = None, where: pc.Expression | None = None) -> pa.Table:
    with opened(path) as file:
        schema = SCHEMAS[path.parent.name]
        return _PARQUET.make_fragment(file).to_table(schema, columns and list(columns), where)


def _joined(table: str, columns: Columns, parts: Iterable[pa.Table]) -> pa.Table:
    empty = SCHEMAS[table].empty_table()
    return pa.concat_tables(list(parts) or [empty.select(columns or empty.column_names)])


class Source:
    """The rows of one run are together, in the order of step and layer."""

    paths: Sequence[Path] = ()

    def read(
        self, table: str, columns: Columns = None, where: pc.Expression | None = None
    ) -> pa.Table:
        raise NotImplementedError

    def sweeps(self) -> list[dict[str, Any]]:
        """What each sweep was asked for, oldest first."""
        raise NotImplementedError


class Folders(Source):
    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = paths

    def read(
        self, table: str, columns: Columns = None, where: pc.Expression | None = None
    ) -> pa.Table:
        parts = []
        for number, folder in enumerate(self.paths):
            if number:  # a run that several folders hold counts once
                earlier = Folders([self.paths[number - 1]]).read("runs", ["run_id"])["run_id"]
                unseen = ~pc.field("run_id").isin(earlier.combine_chunks())
                where = unseen if where is None else where & unseen
            names = part_names(folder, "runs")  # a run exists once its `runs` row does
            parts += [read_part(folder / table / name, columns, where) for name in names]
        return _joined(table, columns, parts)

    def sweeps(self) -> list[dict[str, Any]]:
        records = []
        for path in (
            file for folder in self.paths for file in (folder / SWEEPS).glob("[!.]*.json")
        ):
            try:
                records.append(json.loads(path.read_bytes()))
            except ValueError:
                raise InputError(
                    f"{path} is damaged. Delete it; the tables are not affected."
                ) from None
        return sorted(records, key=lambda record: record["started"])


class Memory(Source):
    """Stands in for both a folder and its `Writer`."""

    def __init__(self, record: dict[str, Any]) -> None:
        self._record = record
        self._parts: list[dict[str, pa.Table]] = []
        self.done: set[str] = set()

    def add(self, tables: dict[str, pa.Table]) -> None:
        self._parts.append(tables)

    def commit(self, only_if_due: bool = False) -> None:
        """There is no disk to reach."""

    def read(
        self, table: str, columns: Columns = None, where: pc.Expression | None = None
    ) -> pa.Table:
        whole = _joined(table, None, (tables[table] for tables in self._parts))
        return ds.dataset(whole.combine_chunks()).to_table(columns and list(columns), where)

    def sweeps(self) -> list[dict[str, Any]]:
        return [self._record]


def open_folders(paths: Iterable[str | os.PathLike[str]]) -> Source:
    folders = [Path(path).expanduser() for path in paths]
    if not folders:
        raise InputError("Name at least one result folder.")
    for folder in folders:
        if not holds_results(folder):
            raise InputError(
                f"There are no results in {folder}. Name the folder that a sweep wrote."
            )
    return Folders([folder.absolute() for folder in folders])
