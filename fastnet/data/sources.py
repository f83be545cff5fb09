"""Whatever a user gives as data -> Examples.

The readers of tables are imported on use: built-in data and plain arrays need neither pandas nor
pyarrow, which are slow to import.
"""

import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastnet.data.arrays import is_frame
from fastnet.data.builtin import BUILT_IN
from fastnet.data.decoding import Decoding
from fastnet.data.downloads import DOWNLOADS, downloaded_folder
from fastnet.data.examples import Examples, Request, Schema
from fastnet.data.idx import read_idx_folder
from fastnet.data.pairs import fit_to_request, read_pair
from fastnet.plumbing.errors import InputError, unknown

if TYPE_CHECKING:
    from fastnet.data.table import Table

IN_MEMORY = "arrays"


def source_name(data: Any) -> str:
    """A built-in name, an absolute path, or "arrays"."""
    if not isinstance(data, str | os.PathLike):
        return IN_MEMORY
    if isinstance(data, str) and (data in BUILT_IN or data in DOWNLOADS):
        return data
    return os.path.abspath(os.path.expanduser(data))


def read_source(data: Any, request: Request) -> Examples:
    name = source_name(data)
    if name == IN_MEMORY:
        return _read_objects(data, request)
    if name in BUILT_IN:
        return fit_to_request(BUILT_IN[name](), name, request)
    path = downloaded_folder(name) if name in DOWNLOADS else Path(name)
    with _reading(path):
        if path.is_dir():
            return fit_to_request(read_idx_folder(path), name, request)
        if not path.is_file():
            raise _not_found(str(data), path)
        from fastnet.data.files import read_file

        return read_file(path, request)


def read_rows(given: str | os.PathLike[str], schema: Schema) -> "Table":
    """A file of rows to predict on."""
    from fastnet.data.files import read_table

    path = Path(given).expanduser()
    with _reading(path):
        if not path.is_file():
            raise InputError(f"There is no file {path}. Check the path, or pass the rows.")
        table = read_table(path, schema.used, schema.texts, Decoding(schema.text_encoding))
    if table is None:
        raise InputError(f"{path} holds arrays. Load it with numpy.load, and pass the array.")
    return table


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(
            f"Could not read {path}: {error}. Check that it is whole, and yours to read."
        ) from None


def _not_found(given: str, path: Path) -> InputError:
    if "://" in given:
        return InputError(f"{given} is an address. Download the file, and give its path.")
    if given == path.stem:
        return InputError(
            f"{unknown('data', given, [*BUILT_IN, *DOWNLOADS])} Or give the path of a file."
        )
    if path.exists():
        return InputError(f"{path} is a pipe or a device. Save the data to a file first.")
    return InputError(f"There is no file or folder {path}. Check the path.")


def _read_objects(data: Any, request: Request) -> Examples:
    if is_frame(data):
        from fastnet.data.frames import table_in_memory
        from fastnet.data.roles import examples_from_table

        return examples_from_table(table_in_memory(data, "the DataFrame"), request)
    if not isinstance(data, tuple | list) or len(data) != 2:
        raise InputError(
            "Data must be a built-in name, a path, a pair (x, y) or a pandas DataFrame, "
            f"not {type(data).__name__}."
        )
    return read_pair(data[0], data[1], request)
