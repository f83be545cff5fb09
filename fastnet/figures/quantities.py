"""What a plot can have on its y axis, from whichever table holds it."""

from collections.abc import Collection, Mapping
from numbers import Integral

import numpy as np
import pandas as pd

from fastnet.analysis.reader import Reader
from fastnet.plumbing.errors import InputError, unknown
from fastnet.plumbing.wording import joined
from fastnet.store.schema import PROBES, SCHEMAS

LOGGED = {
    name: table
    for table in ("curves", "layers")
    for name in SCHEMAS[table].names
    if name not in ("run_id", "step", "layer")
} | {"train_loss": "curves"}


def table_of(results: Reader, name: str, within_runs: bool) -> str:
    """within_runs: a step or a layer is asked for, so a run's final value will not do."""
    is_final = isinstance(name, str) and name in results.runs
    if is_final and not within_runs:
        if not pd.api.types.is_numeric_dtype(results.runs[name]):
            raise InputError(f"y must be numbers, and {name} is not. Use it as x or hue.")
        return "runs"
    if isinstance(name, str) and name in LOGGED:
        return LOGGED[name]
    if name in (probes := _probe_names(results)):
        return PROBES
    if is_final:
        raise InputError(
            f"{name} is known only at the end of a run, not by step or layer. "
            f"Choose from: {joined([*probes, *LOGGED], 30)}."
        )
    numbers = [] if within_runs else results.runs.select_dtypes("number")
    raise unknown("column or probe", name, [*probes, *LOGGED, *numbers])


def _probe_names(results: Reader) -> list[str]:
    return results.read(PROBES, ["probe"])["probe"].unique().tolist()


def has_layers(results: Reader, name: str, table: str) -> bool:
    return table == "layers" or (table == PROBES and "layer" in read(results, name, table))


def read(results: Reader, name: str, table: str, step: int | None = None) -> pd.DataFrame:
    """`run` and `value`, with `step` and `layer` where it has them. Nulls are left out."""
    if table == "runs":
        values = results.runs[name].to_numpy(float, na_value=np.nan)
        rows = pd.DataFrame({"run": np.arange(len(values)), "value": values})
    elif table == PROBES:
        rows = results.read(table, ["step", "layer", "probe", "value"], step)
        rows = rows[rows.pop("probe") == name]
        by_layer = rows["layer"].notna()
        rows = (
            rows[by_layer].astype({"layer": int}) if by_layer.any() else rows.drop(columns="layer")
        )
    elif name == "train_loss":
        rows = results.read(table, ["step", "mean_loss", "loss"], step)
        rows["value"] = rows.pop("mean_loss").fillna(rows.pop("loss"))
    else:
        keys = ["step", "layer"] if table == "layers" else ["step"]
        rows = results.read(table, [*keys, name], step).rename(columns={name: "value"})
    return rows[rows["value"].notna()]


def chosen(
    results: Reader, name: str, table: str, at: Mapping[str, int | None], placed: Collection[str]
) -> pd.DataFrame:
    """As `read`, at the step and layer of `at`. A step that has no place is each run's last."""
    for key, value in at.items():
        if value is not None and not isinstance(value, Integral):
            raise InputError(f'{key} must be a whole number. For several, pass hue="{key}".')
    rows = read(results, name, table, at["step"])
    if rows.empty and at["step"] is not None and len(every := read(results, name, table)):
        steps = joined(map(str, np.unique(every["step"])), 40)
        raise InputError(f"{name} was not logged at step {at['step']}. Choose from: {steps}.")
    if rows.empty:
        raise InputError(f"{name} was not measured in any of these runs. Choose another y.")
    if "layer" not in rows and ("layer" in placed or at["layer"] is not None):
        raise InputError(f"{name} has no value for each layer. Plot it against step or a setting.")
    if (layer := at["layer"]) is not None:
        n_layers = results.runs["depth"].to_numpy()[rows["run"]] + 1
        wanted = rows["layer"] == (layer if layer >= 0 else n_layers + 1 + layer)
        if not wanted.any():
            layers = f"{rows['layer'].min()} to {rows['layer'].max()}"
            raise InputError(f"{name} has no value at layer {layer}. Choose from {layers}.")
        rows = rows[wanted]
    if "step" in rows and "step" not in placed:
        rows = rows[rows["step"] == rows.groupby("run")["step"].transform("max")]
    return rows
