"""The columns that `group` and `split_by` name, in the data and in val_data or test_data."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastnet.data.examples import Examples
from fastnet.data.read.categories import Categories
from fastnet.data.read.cells import Cells
from fastnet.data.read.table import Table
from fastnet.data.read.times import read_times, require_one_order
from fastnet.plumbing.wording import counted, quoted


def read_split_columns(table: Table, rows: np.ndarray, examples: Examples) -> None:
    """Give `examples`, which are these rows of the table, their groups or their times."""
    if (name := examples.roles.group) is not None:
        groups = examples.groups = _groups(table, name, rows)
        note = f"Kept together: {counted(len(groups.levels), 'group')} of {quoted(name)}"
        if "" in groups.levels:
            n_gaps = int((groups.codes == groups.levels.index("")).sum())
            note += f", one of them the {counted(n_gaps, 'row')} with a gap there"
        examples.notes.append(note)
    if (name := examples.roles.split_by) is not None:
        readings = read_times(table, name, rows)
        require_one_order(table, name, rows, readings)
        times = examples.times = readings.min(axis=0)
        first, last = (table.shown(int(rows[i]), name) for i in (times.argmin(), times.argmax()))
        examples.notes.append(f"The latest rows are held out, by {quoted(name)}: {first} to {last}")


def check_split_columns(table: Table, rows: np.ndarray, training: Examples) -> None:
    """Held-out rows need not have the column. If they do, they must keep to it."""
    schema = training.schema
    is_alike = table.named or len(table.columns) == schema.n_columns
    names = training.roles.splitting if is_alike and table.named == schema.named else []
    for name in filter(None, map(table.lookup, names)):
        if training.groups is not None:
            groups, taken = _groups(table, name, rows), set(training.groups.levels) - {""}
            is_wrong = np.array([level in taken for level in groups.levels])[groups.codes]
            fault = "is a group of the training data too, and --group keeps a group on one side"
        else:
            assert training.times is not None
            is_wrong = read_times(table, name, rows).max(axis=0) < training.times.max()
            fault = "is earlier than some training rows, and --split-by holds out the latest"
        if is_wrong.any():
            remedy = "Remove such rows, or remove this column to have them scored all the same."
            raise table.error(int(rows[is_wrong.argmax()]), name, f"{fault}. {remedy}")


def _groups(table: Table, name: str, rows: np.ndarray) -> Categories:
    """Numbered as they first come. A doubt joins groups, since a larger group leaks nothing."""
    cells = Cells.of(table.columns[name])
    names = pc.replace_substring_regex(pc.utf8_lower(cells.values), r"^(-?\d+)\.0$", r"\1")
    names = pc.if_else(pa.array(cells.counts > 0), names, pa.scalar("", names.type))
    encoded = names.take(cells.codes[rows]).dictionary_encode()
    return Categories(encoded.indices.to_numpy(), encoded.dictionary.to_pylist())
