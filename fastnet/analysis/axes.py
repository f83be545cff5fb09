"""Which settings a table of runs really varies.

Columns can differ without having been swept: adam has no momentum, a linear model no width, and
each optimizer has its own default rate.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from fastnet.plumbing.errors import InputError, unknown
from fastnet.settings.table import MODEL, SWEPT, TRAINING, TREATMENT

MAIN = ("depth", "width", "activation", "init")
CONFIGURATION = (*MODEL, *TRAINING, *TREATMENT, "eval_every")

# Settings that others can imply. Where `hidden` does not follow, it stands for both.
FOLLOWS = {name: SWEPT[name].follows for name in CONFIGURATION if SWEPT[name].follows}
LENGTHS = ("steps", "epochs")  # where both are used, `length` stands for them
NULL_IS_ALL = {"train_rows": "n_train"}  # setting: the column that says how many "all" is


def without_effect(runs: pd.DataFrame, setting: str) -> pd.Series:
    """The rows that would be the same run whatever this setting was."""
    if setting == "eval_every":  # it only logs, unless patience goes by it
        return runs["patience"].isna()
    if setting not in SWEPT or not (needs := list(SWEPT[setting].needs)):
        return pd.Series(False, runs.index)
    kinds = np.zeros(len(runs), int)
    for name in needs:
        codes, values = pd.factorize(runs[name], use_na_sentinel=False)
        kinds = kinds * len(values) + codes
    _, firsts, which = np.unique(kinds, return_index=True, return_inverse=True)
    rows = zip(*(runs[name].array[firsts] for name in needs))
    is_idle = [not SWEPT[setting].has_effect(dict(zip(needs, row))) for row in rows]
    return pd.Series(np.array(is_idle, bool)[which], runs.index)


def values_of(runs: pd.DataFrame, setting: str) -> list[Any]:
    """The setting's values where it has an effect, in their natural order."""

    declared = SWEPT.get(setting)
    known = list(declared.catalogue or [declared.off]) if declared else []

    def order(value: Any) -> tuple[Any, ...]:
        if pd.isna(value):
            return (math.inf if setting in NULL_IS_ALL else -math.inf,)
        if not isinstance(value, str):
            return (value,)
        if setting == "hidden":
            return (len(widths := [int(w) for w in value.split("-") if w]), *widths)
        if setting == "length":
            number, unit = value.split()
            return (unit.rstrip("s"), int(number.replace(",", "")))
        if (name := value.partition("(")[0]) in known:
            return (known.index(name), value)
        return (int(value) if value.isdecimal() else math.inf, value)

    return sorted(runs[setting][~without_effect(runs, setting)].unique().tolist(), key=order)


def find_axes(runs: pd.DataFrame) -> list[str]:
    """The fewest settings that tell the configurations apart, `dataset` among them."""
    runs = runs.drop_duplicates("config_id")
    axes = [name for name in ("dataset", *CONFIGURATION) if len(values_of(runs, name)) > 1]
    for name, leaders in FOLLOWS.items():
        if name not in axes:
            continue
        if runs.groupby(list(leaders), dropna=False)[name].nunique(dropna=False).max() == 1:
            axes.remove(name)
        elif name == "hidden":
            axes = [axis for axis in axes if axis not in leaders]
    if set(LENGTHS) <= set(axes):
        axes = ["length" if axis == "steps" else axis for axis in axes if axis != "epochs"]
    return axes


def axis_for(setting: str, axes: list[str]) -> str:
    return "length" if setting in LENGTHS and "length" in axes else setting


def other_axes(axes: list[str], settings: Iterable[str]) -> list[str]:
    """The axes that stay fixed while these settings change."""
    moving = {axis_for(setting, axes) for setting in settings}
    for name in moving.difference(CONFIGURATION, {"length"}.intersection(axes)):
        if name == "dataset":
            raise InputError("Scores on different data are not comparable. Choose a setting.")
        raise unknown("setting", name, CONFIGURATION)
    if "hidden" in moving:
        moving |= set(FOLLOWS["hidden"])
    elif "hidden" in axes and moving & set(FOLLOWS["hidden"]):
        raise InputError(
            "Some of these networks have the same depth and width, but other layers. "
            'Choose "hidden", or leave those out with where().'
        )
    return [axis for axis in axes if axis not in moving]


def filled_out(runs: pd.DataFrame, axes: Iterable[str]) -> pd.DataFrame:
    """Complete the grid: repeat each row under every value of an axis that has no effect on it."""
    for axis in axes:
        free = without_effect(runs, axis)
        if free.any() and (values := values_of(runs, axis)):
            copies = [runs[free].assign(**{axis: value}) for value in values]
            runs = pd.concat([runs[~free], *copies]).sort_index(kind="stable")
    return runs.reset_index(drop=True)


def matching(runs: pd.DataFrame, setting: str, values: Iterable[Any]) -> pd.Series:
    """The rows with one of these values, None and NaN being alike."""
    values = list(values)
    found = runs[setting].isin([value for value in values if not pd.isna(value)])
    return found | runs[setting].isna() if pd.isna(values).any() else found


def position(runs: pd.DataFrame, setting: str, values: list[Any]) -> np.ndarray:
    """Where each row's value comes in `values`, or -1."""
    return pd.Index(values, dtype=runs[setting].dtype).get_indexer(runs[setting])
