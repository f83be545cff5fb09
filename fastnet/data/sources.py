"""Whatever a user gives as data -> Examples.

The readers of tables are imported on use: built-in data and plain arrays need neither pandas nor
pyarrow, which are slow to import.
"""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fastnet.data.builtin import BUILT_IN
from fastnet.data.downloads import DOWNLOADS, downloaded_folder
from fastnet.data.examples import Examples, ReadOptions
from fastnet.data.pairs import apply_options, read_pair
from fastnet.data.read.arrays import is_frame
from fastnet.data.read.idx import Images, read_idx_folder
from fastnet.data.read.streams import reading
from fastnet.plumbing.errors import InputError, unknown
lazy from fastnet.data.data_files import read_file
lazy from fastnet.data.read.frames import table_in_memory
lazy from fastnet.data.roles import examples_from_table

IN_MEMORY = "arrays"


def source_name(data: Any) -> str:
    """A built-in name, an absolute path, or "arrays"."""
    if not isinstance(data, str | os.PathLike):
        return IN_MEMORY
    if isinstance(data, str) and (data in BUILT_IN or data in DOWNLOADS):
        return data
    return os.path.abspath(os.path.expanduser(data))


def read_source(data: Any, options: ReadOptions) -> Examples:
    name = source_name(data)
    if name == IN_MEMORY:
        return _read_objects(data, options)
    if name in BUILT_IN:
        return apply_options(BUILT_IN[name](), name, options)
    path = downloaded_folder(name) if name in DOWNLOADS else Path(name)
    with reading(path):
        if path.is_dir():
            return apply_options(_images(path), name, options)
        if not path.is_file():
            raise _not_found(str(data), path)
        return read_file(path, options)


def _images(folder: Path) -> Examples:
    def examples(images: Images) -> Examples:
        task = "binary" if len(np.unique(images.labels)) == 2 else "multiclass"
        return Examples.of_numbers(images.pixels, images.labels, task, full_scale=255.0)

    train, test = read_idx_folder(folder)
    return replace(examples(train), test=test and examples(test))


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


def _read_objects(data: Any, options: ReadOptions) -> Examples:
    if is_frame(data):
        return examples_from_table(table_in_memory(data, "the DataFrame"), options)
    if not isinstance(data, tuple | list) or len(data) != 2:
        raise InputError(
            "Data must be a built-in name, a path, a pair (x, y) or a pandas DataFrame, "
            f"not {type(data).__name__}."
        )
    return read_pair(data[0], data[1], options)
