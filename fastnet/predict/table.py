"""A network's predictions for a file, as a table, and that table as CSV or parquet."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import IO, Any

import numpy as np
import pandas as pd

from fastnet.data.new_rows import read_new_rows
from fastnet.data.read.table import Table
from fastnet.network.network import Network, outputs_of, preparation_of
from fastnet.plumbing.errors import InputError
from fastnet.plumbing.wording import quoted

# What a spreadsheet would run. A number is no formula, and nor is a sign alone.
FORMULA = re.compile(r"(?![+-]([\d.,]+([eE][+-]?\d+)?)?\Z)(\s*[=+\-@]|[\t\r])")


def _as_it_was(table: Table, name: str) -> Any:
    return table.originals[name].array if table.originals else table.columns[name].to_pandas()


def _named(prefix: str, names: Sequence[Any], values: np.ndarray) -> dict[str, np.ndarray]:
    return {f"{prefix}_{name}": column for name, column in zip(names, values.T)}


def predictions(
    network: Network,
    path: str | os.PathLike[str],
    keep: Sequence[str],
    with_probabilities: bool,
    encoding: str | None,
) -> pd.DataFrame:
    """A row for each of the file's, in its order."""
    preparation = preparation_of(network)
    if with_probabilities and preparation.task == "regression":
        raise InputError("A regression network gives no probabilities. Leave out --proba.")
    schema = preparation.expected
    schema = replace(schema, text_encoding=encoding or schema.text_encoding)
    rows = read_new_rows(
        path, schema, preparation.encoder.levels if preparation.encoder else [], keep
    )
    kept = {}
    for name in keep:
        if not isinstance(rows, Table):
            raise InputError(f"{path} holds an array, with no columns to name. Leave out --keep.")
        kept[rows.find(name)] = _as_it_was(rows, rows.find(name))

    outputs = outputs_of(network, network.prepare(rows))
    found, targets = preparation.predictions(outputs), preparation.targets_named
    if preparation.has_one_hot_names:
        found = np.array(targets)[found]
    columns = {"prediction": found} if found.ndim == 1 else _named("prediction", targets, found)
    if with_probabilities:
        names = targets if preparation.task == "multilabel" else preparation.classes_named
        columns |= _named("probability", names, preparation.probabilities(outputs))
    for name in kept.keys() & columns.keys():
        raise InputError(f"The output has its own column {quoted(name)}. Rename yours to keep it.")
    return pd.DataFrame(kept | columns)


def _escaped(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def write_csv(table: pd.DataFrame, file: IO[Any]) -> None:
    texts = [name for name in table if not pd.api.types.is_numeric_dtype(table[name])]
    safe = table.assign(**{name: table[name].map(_escaped) for name in texts})
    safe.rename(columns=_escaped).to_csv(file, index=False, lineterminator="\n")
