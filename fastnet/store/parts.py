"""One parquet file of a table: writing it, and reading it with today's columns."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from fastnet.plumbing.errors import InputError
from fastnet.plumbing.files import patiently, replacing, sync_folder
from fastnet.store.migrations import migrated
from fastnet.store.schema import PROBES, SCHEMA_FILE, SCHEMA_OF

Columns = Sequence[str] | None
# A part is rewritten with each commit until it holds this much, and then left alone.
# Merging finished parts instead would pull files from under readers.
PART_BYTES = 6 * 2**20
_PARQUET = ds.ParquetFileFormat(page_checksum_verification=True)


def write_part(rows: pa.Table, path: Path) -> None:
    floats = [field.name for field in rows.schema if field.type == pa.float64()]
    with replacing(path) as file:
        pq.write_table(
            rows,
            file,
            compression="zstd",
            compression_level=-1,  # a quarter quicker than the default, for 2% more bytes
            use_dictionary=[name for name in rows.column_names if name not in floats],
            use_byte_stream_split=floats,  # half the size of the dictionary that floats would get
            write_statistics=False,
            write_page_checksum=True,
        )
    sync_folder(path.parent)


@contextmanager
def opened(path: Path) -> Iterator[ds.ParquetFileFragment]:
    """A file, held open so that a writer's replacing it cannot tear the read."""
    try:
        with patiently(pa.OSFile, os.fspath(path)) as file:
            yield _PARQUET.make_fragment(file)
    except PermissionError, FileNotFoundError:
        raise
    except (OSError, pa.ArrowInvalid) as error:
        remedy = f"Delete {path.parent.parent / 'runs' / path.name} and run the sweep again, which "
        remedy += "trains only the runs that were in that part."
        if path.parent.name == PROBES:
            remedy = "Delete it and run the sweep again, which measures what was in it."
        if path.name == SCHEMA_FILE:
            remedy = "Copy it from another result folder."
        raise InputError(f"{path} is damaged. {remedy}") from error


def is_current(table: str, file: ds.ParquetFileFragment) -> bool:
    return file.physical_schema.names == SCHEMA_OF[table].names


def read_part(path: Path, columns: Columns = None, where: pc.Expression | None = None) -> pa.Table:
    """`where` may use only columns that every release has."""
    table = path.parent.name
    with opened(path) as file:
        if is_current(table, file) or (columns and {*columns} <= {*file.physical_schema.names}):
            return file.to_table(SCHEMA_OF[table], columns and list(columns), where)
        rows = migrated(table, file.to_table(filter=where), path)
    return rows.select(columns) if columns else rows
