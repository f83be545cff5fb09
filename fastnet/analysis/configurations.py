"""Each configuration's settings as plain Python, as `diagnosis` takes them."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fastnet.analysis.axes import CONFIGURATION
from fastnet.analysis.labels import Sweep
from fastnet.catalogue.optimizers import OPTIMIZERS
from fastnet.diagnosis.changes import Changes, differing
from fastnet.diagnosis.symptoms import Settings
from fastnet.settings.config import optimizer_of
from fastnet.settings.table import CODES, SWEPT


def _plain(column: pd.Series) -> list[Any]:
    """With None for null, and whole numbers as such."""
    codes, values = pd.factorize(column)
    if column.name in SWEPT and SWEPT[str(column.name)].column is int:
        values = values.astype(int)
    if column.name in CODES.values():  # less the code that labels a function's version
        values = values.str.partition("#").get_level_values(0)
    return np.array([*values.tolist(), None], object)[codes].tolist()


class Configurations:
    """By position. Only what varies is kept for each, since a sweep may have 100,000."""

    def __init__(self, rows: pd.DataFrame, sweeps: list[Sweep]) -> None:
        self._first: dict[str, Any] = {}
        self.varying: dict[str, list[Any]] = {}
        for name in (*CONFIGURATION, "standardize", "task", *CODES):
            values = _plain(rows[name])
            self._first[name] = values[0]
            if values.count(values[0]) < len(values):
                self.varying[name] = values
        self._rules = {
            (name, code): optimizer_of(name, code, sweeps) if code else OPTIMIZERS[name]
            for name, code in set(zip(_plain(rows["optimizer"]), _plain(rows["optimizer_code"])))
        }

    def __getitem__(self, config: int) -> Settings:
        settings = self._first.copy()
        for name, values in self.varying.items():
            settings[name] = values[config]
        settings["rule"] = self._rules[settings["optimizer"], settings["optimizer_code"]]
        return settings

    def value(self, config: int, name: str) -> Any:
        return self.varying[name][config] if name in self.varying else self._first[name]

    @cached_property
    def _positions(self) -> dict[tuple[Any, ...], int]:
        return {key: config for config, key in enumerate(zip(*self.varying.values()))}

    def find(self, own: Settings, changes: Changes) -> int | None:
        """The one that these changes lead to, if it was run."""
        changes = differing(own, changes)
        if not changes.keys() <= self.varying.keys():
            return None
        if "batch_size" in changes:
            changes["batch_size"] = str(changes["batch_size"])
        return self._positions.get(tuple(changes.get(name, own[name]) for name in self.varying))
