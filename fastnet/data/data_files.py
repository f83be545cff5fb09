"""One data file -> Examples."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fastnet.data.examples import Examples, ReadOptions
from fastnet.data.pairs import read_pair
from fastnet.data.read.decoding import Decoding
from fastnet.data.read.files import read_table
from fastnet.data.read.spelling import key
from fastnet.data.roles import examples_from_table
from fastnet.plumbing import archives
from fastnet.plumbing.errors import InputError
from fastnet.plumbing.wording import listed
lazy from fastnet.data.read.frames import table_in_memory

PAIRS = [("x", "y"), ("x_train", "y_train"), ("data", "target"), ("arr_0", "arr_1")]


def read_file(path: Path, options: ReadOptions) -> Examples:
    roles = options.roles
    verbatim = [*(roles.categorical or ()), *roles.splitting]
    if options.task not in (None, "regression"):
        verbatim += roles.target or ()
    if options.like:
        verbatim += [*options.like.schema.texts, *options.like.roles.splitting]
    decoding = Decoding(options.encoding, binding=not options.like)
    table = read_table(path, roles.names, verbatim, decoding)
    return _read_npz(path, options) if table is None else examples_from_table(table, options)


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        return archives.read_arrays(path)
    except (ValueError, MemoryError) as error:
        raise InputError(
            f"Could not read {path}: {error}. Save plain arrays of numbers or strings in it."
        ) from None


def _read_npz(path: Path, options: ReadOptions) -> Examples:
    """A pair of arrays under customary names, or one vector for each column."""
    arrays = read_arrays(path)
    names = {key(name): name for name in arrays}
    wanted = [key(name) for name in options.roles.target or ()]
    shapes = {array.shape for array in arrays.values()}
    if wanted and len(shapes) == 1 and len(shapes.pop()) == 1:
        return examples_from_table(table_in_memory(arrays, str(path)), options)

    pairs = [(x, y) for x, y in PAIRS if {x, y} <= names.keys() and wanted in ([], [y])]
    if len(names) == 2 and len(wanted) == 1 and wanted[0] in names:
        pairs = [(name, wanted[0]) for name in names if name != wanted[0]]
    if not pairs:
        raise InputError(
            f"{path} holds the arrays {listed(arrays)}. Name them x and y (or x_train, y_train, "
            "x_test and y_test), or save one vector for each column and pass --target."
        )

    def take(x: str, y: str, options: ReadOptions) -> Examples:
        try:
            return read_pair(arrays.pop(names[x]), arrays.pop(names[y]), options)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    examples = take(*pairs[0], replace(options, roles=options.roles._replace(target=None)))
    if {"x_test", "y_test"} <= names.keys():
        examples.test = take("x_test", "y_test", ReadOptions(like=examples))
    if arrays:
        examples.notes.append(f"Left out: the arrays {listed(arrays)}")
    return examples
