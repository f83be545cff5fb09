"""One file -> a Table. Its first bytes tell the format, whatever its name says."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
lazy from pyarrow.parquet import ParquetFile

from fastnet.data.read.decoding import Decoding
from fastnet.data.read.limits import check_bytes, check_shape
from fastnet.data.read.placement import Trained
from fastnet.data.read.streams import first_bytes
from fastnet.data.read.table import Table
from fastnet.plumbing.errors import InputError
lazy from fastnet.data.read.frames import table_in_memory
lazy from fastnet.data.read.text_file import read_text
lazy from fastnet.data.read.workbook import read_workbook

UNREAD_FORMATS = {  # by their first bytes, less any white space
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file",
    b"\x93NUMPY": "a single array; np.savez(path, x=x, y=y) saves it with its targets",
    b"\x80\x04": "a pickle, which could run any code",
    b"\x80\x05": "a pickle, which could run any code",
    b'[{"': "JSON",
    b'{"': "JSON",
    b"<!DOCTYPE": "a web page, as a failed download leaves",
    b"versionhttps://git-lfs": "a Git LFS pointer; `git lfs pull` fetches the data",
}


def read_table(
    path: Path,
    wanted: Sequence[str],
    verbatim: Sequence[str],
    decoding: Decoding,
    trained: Trained | None = None,
) -> Table | None:
    """None for an npz file.

    wanted: columns that the user named. verbatim: those whose spelling counts, as in 01 or 1.10.
    trained: for rows to predict on. A row of empty cells then counts, unless it is below the last.
    """
    check_bytes(path, path.stat().st_size)
    start = b"".join(first_bytes(path, 64).split())
    for signature, what in UNREAD_FORMATS.items():
        if start.startswith(signature):
            raise _unread(path, what)
    if start.startswith(b"PAR1"):
        table = _read_parquet(path)
    elif not start.startswith(b"PK\x03\x04"):
        table = read_text(path, wanted, verbatim, decoding, trained)
    else:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
        check_bytes(path, path.stat().st_size, sum(member.file_size for member in members))
        if all(member.filename.endswith(".npy") for member in members):
            return None
        if not any(member.filename == "xl/workbook.xml" for member in members):
            raise _unread(path, "a zip archive, and not an xlsx workbook")
        table = read_workbook(path, wanted, trained)
    return table


def _unread(path: Path, what: str) -> InputError:
    return InputError(f"{path} is {what}. Give a CSV, xlsx, parquet or npz file instead.")


def _read_parquet(path: Path) -> Table:
    try:
        with ParquetFile(path) as file:
            check_shape(path, file.metadata.num_rows, file.metadata.num_columns)
            return table_in_memory(file.read().to_pandas(), str(path))
    except pa.ArrowException as error:
        raise InputError(f"{path} is a damaged parquet file ({error}). Save it again.") from None
