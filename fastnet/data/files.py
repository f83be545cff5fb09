"""One data file -> Examples. Its first bytes tell the format, whatever its name says."""

import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from fastnet.data.decoding import Decoding
from fastnet.data.examples import Examples, Request
from fastnet.data.limits import check_bytes, check_shape
from fastnet.data.roles import examples_from_table
from fastnet.data.spelling import key
from fastnet.data.streams import first_bytes
from fastnet.data.table import Table
from fastnet.plumbing.errors import InputError
from fastnet.plumbing.wording import listed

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
PAIRS = [("x", "y"), ("x_train", "y_train"), ("data", "target"), ("arr_0", "arr_1")]


def read_file(path: Path, request: Request) -> Examples:
    roles = request.roles
    labels = [*(roles.categorical or ()), *roles.splitting]
    if request.task not in (None, "regression"):
        labels += roles.target or ()
    if request.like:
        labels += [*request.like.schema.texts, *request.like.roles.splitting]
    decoding = Decoding(request.encoding, binding=not request.like)
    table = read_table(path, roles.names, labels, decoding)
    return _read_npz(path, request) if table is None else examples_from_table(table, request)


def read_table(
    path: Path, wanted: Sequence[str], labels: Sequence[str], decoding: Decoding
) -> Table | None:
    """None for an npz file.

    wanted: columns that the user named. labels: those whose spelling counts, as in 01 or 1.10.
    """
    check_bytes(path, path.stat().st_size)
    start = b"".join(first_bytes(path, 64).split())
    for signature, what in UNREAD_FORMATS.items():
        if start.startswith(signature):
            raise _unread(path, what)
    if start.startswith(b"PAR1"):
        table = _read_parquet(path)
    elif not start.startswith(b"PK\x03\x04"):
        from fastnet.data.text_file import read_text

        table = read_text(path, wanted, labels, decoding)
    else:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
        check_bytes(path, path.stat().st_size, sum(member.file_size for member in members))
        if all(member.filename.endswith(".npy") for member in members):
            return None
        if not any(member.filename == "xl/workbook.xml" for member in members):
            raise _unread(path, "a zip archive, and not an xlsx workbook")
        from fastnet.data.workbook import read_workbook

        table = read_workbook(path, wanted)
    return table


def _unread(path: Path, what: str) -> InputError:
    return InputError(f"{path} is {what}. Give a CSV, xlsx, parquet or npz file instead.")


def _read_parquet(path: Path) -> Table:
    from pyarrow.parquet import ParquetFile

    from fastnet.data.frames import table_in_memory

    try:
        with ParquetFile(path) as file:
            check_shape(path, file.metadata.num_rows, file.metadata.num_columns)
            return table_in_memory(file.read().to_pandas(), str(path))
    except pa.ArrowException as error:
        raise InputError(f"{path} is a damaged parquet file ({error}). Save it again.") from None


def _read_npz(path: Path, request: Request) -> Examples:
    """A pair of arrays under customary names, or one vector for each column."""
    from fastnet.data.frames import table_in_memory
    from fastnet.data.pairs import read_pair

    try:
        with np.load(path, allow_pickle=False) as archive:
            arrays = dict(archive)
    except (ValueError, MemoryError) as error:
        raise InputError(
            f"Could not read {path}: {error}. Save plain arrays of numbers or strings in it."
        ) from None
    names = {key(name): name for name in arrays}
    wanted = [key(name) for name in request.roles.target or ()]
    shapes = {array.shape for array in arrays.values()}
    if wanted and len(shapes) == 1 and len(shapes.pop()) == 1:
        return examples_from_table(table_in_memory(arrays, str(path)), request)

    pairs = [(x, y) for x, y in PAIRS if {x, y} <= names.keys() and wanted in ([], [y])]
    if len(names) == 2 and len(wanted) == 1 and wanted[0] in names:
        pairs = [(name, wanted[0]) for name in names if name != wanted[0]]
    if not pairs:
        raise InputError(
            f"{path} holds the arrays {listed(arrays)}. Name them x and y (or x_train, y_train, "
            "x_test and y_test), or save one vector for each column and pass --target."
        )

    def take(x: str, y: str, request: Request) -> Examples:
        try:
            return read_pair(arrays.pop(names[x]), arrays.pop(names[y]), request)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    examples = take(*pairs[0], replace(request, roles=request.roles._replace(target=None)))
    if {"x_test", "y_test"} <= names.keys():
        examples.test = take("x_test", "y_test", Request(like=examples))
    if arrays:
        examples.notes.append(f"Left out: the arrays {listed(arrays)}")
    return examples
