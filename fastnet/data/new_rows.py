"""A file of rows to predict on, in any format that a sweep reads."""

import os
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from fastnet.data.data_files import PAIRS, read_arrays
from fastnet.data.examples import Schema
from fastnet.data.read.decoding import Decoding
from fastnet.data.read.files import read_table
from fastnet.data.read.frames import table_in_memory
from fastnet.data.read.idx import read_idx_folder
from fastnet.data.read.placement import Trained
from fastnet.data.read.spelling import key
from fastnet.data.read.streams import reading
from fastnet.data.read.table import Table
from fastnet.plumbing.errors import InputError
from fastnet.plumbing.wording import listed


def read_new_rows(
    given: str | os.PathLike[str], schema: Schema, levels: list[list[str]], kept: Sequence[str] = ()
) -> Table | np.ndarray:
    """kept: further columns, wanted as they were typed. Of data with test rows, it reads those."""
    path = Path(given).expanduser()
    with reading(path):
        if path.is_dir():
            train, test = read_idx_folder(path)
            return (test or train).pixels
        if not path.is_file():
            raise InputError(f"There is no file {path}. Check the path.")
        decoding = Decoding(schema.text_encoding)
        wanted, verbatim = [*schema.used, *kept], [*schema.texts, *kept]
        trained = Trained(set(map(key, schema.used)), set(map(key, chain(*levels))))
        table = read_table(path, wanted, verbatim, decoding, trained)
        return _from_arrays(path, read_arrays(path), schema) if table is None else table


def _from_arrays(path: Path, arrays: dict[str, np.ndarray], schema: Schema) -> Table | np.ndarray:
    shapes, by_key = {array.shape for array in arrays.values()}, {key(n): n for n in arrays}
    if schema.named and len(shapes) == 1 and len(shapes.pop()) == 1:
        return table_in_memory(arrays, str(path))
    for name in "x_test", *(x for x, _ in PAIRS):
        if name in by_key:
            return arrays[by_key[name]]
    if len(matrices := [array for array in arrays.values() if array.ndim > 1]) == 1:
        return matrices[0]
    raise InputError(f"{path} holds the arrays {listed(arrays)}. Name the rows to predict on x.")
