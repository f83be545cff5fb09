"""Names that keep apart what must never be mixed: data sets, splits, and versions of a function."""

from collections import Counter
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import pandas as pd

from fastnet.analysis.axes import NULL_IS_ALL
from fastnet.plumbing.wording import counted, joined, spell
from fastnet.settings import corrections
from fastnet.settings.table import CODES, READING, SETTINGS

# The fingerprint covers the contents. These settings decide what is done with them.
TREATMENT = ("task", "val_fraction", "folds", "split_seed", "test_fraction", "standardize")
SUPERSEDED = ", old arithmetic"
ORDERED_TEXT = ("hidden", "batch_size")
SELF_EVIDENT = ("dataset", "length", "configuration")  # columns whose values need no name
Sweep = dict[str, Any]


def is_ordered(setting: str, values: list[Any]) -> bool:
    """Whether sorted values run from less to more, as numbers do and names do not."""
    return setting in ORDERED_TEXT or not isinstance(values[-1], str | bool)


def spelt(setting: str, value: Any, digits: int = 4) -> str:
    return "all" if setting in NULL_IS_ALL and pd.isna(value) else spell(value, digits)


def named(setting: str, value: Any) -> str:
    """A value with its setting, as in "depth 8", unless it speaks for itself as "relu" does."""
    plain = SETTINGS[setting].catalogue if setting in SETTINGS else setting in SELF_EVIDENT
    return spell(value) if plain else f"{setting} {spelt(setting, value)}"


def all_named(values: Mapping[str, Any]) -> str:
    return joined(named(*pair) for pair in values.items() if not pd.isna(pair[1]))


def labelled(stored: pd.DataFrame) -> pd.DataFrame:
    """The runs with a `dataset` column, and "name#code" where a function has several versions.

    Where some count steps and others epochs, `length` has both: "100 steps", "3 epochs".
    """
    if stored["steps"].notna().any() and stored["epochs"].notna().any():
        steps, epochs = (
            stored[f"{unit}s"].map(lambda n, unit=unit: counted(int(n), unit), na_action="ignore")
            for unit in ("step", "epoch")
        )
        stored = stored.assign(length=steps.fillna(epochs))
    datasets = _datasets(stored)
    if (apart := _superseded(stored, datasets)).any():
        datasets = datasets.mask(apart, datasets + SUPERSEDED)
        ids = stored["config_id"]
        stored = stored.assign(config_id=ids.mask(apart, ids + "-old"))
    versions = {setting: _versions(stored, setting) for setting in CODES.values()}
    return stored.assign(dataset=datasets, **versions)


def _superseded(runs: pd.DataFrame, datasets: pd.Series) -> pd.Series:
    """The runs from before a correction, on data that also have runs from after it."""
    if not (is_corrected := runs["corrections"].notna()).any():
        return is_corrected
    has_corrected = datasets.isin(datasets[is_corrected].unique())
    rows = runs.loc[has_corrected, list(corrections.COLUMNS)].astype(object)
    records = rows.where(rows.notna(), None).to_dict("records")
    is_old = pd.Series(map(corrections.is_outdated, records), rows.index, bool)
    return is_old.reindex(runs.index, fill_value=False)


def _versions(runs: pd.DataFrame, setting: str) -> pd.Series:
    names, codes = runs[setting], runs[f"{setting}_code"]
    if codes.isna().all():
        return names
    return names.mask(codes.groupby(names).transform("nunique") > 1, names + "#" + codes.str[:6])


def _datasets(runs: pd.DataFrame) -> pd.Series:
    """The data's name, with as much else as it takes to tell it from the others."""
    number = runs.groupby(["data_fingerprint", *TREATMENT], dropna=False, sort=False).ngroup()
    firsts = runs.loc[~number.duplicated()]
    labels = [PurePath(name).name or name for name in firsts["data"]]
    for setting in (*READING, *TREATMENT, "data_fingerprint"):
        values = [spell(value, digits=15) for value in firsts[setting]]
        kinds = Counter(label for label, _ in set(zip(labels, values)))
        labels = [
            label if kinds[label] == 1 or value == "none" else f"{label}, {setting} {value}"
            for label, value in zip(labels, values)
        ]
    return number.map(dict(enumerate(labels)))


def sweeps_by_dataset(runs: pd.DataFrame, sweeps: list[Sweep]) -> dict[str, list[Sweep]]:
    """Each data set's sweeps, oldest first. The data set that was swept last comes first."""

    def identity(fingerprint: str, settings: Mapping[str, Any]) -> tuple[str, ...]:
        return fingerprint, *(spell(settings.get(name)) for name in TREATMENT)

    ages: dict[tuple[str, ...], list[int]] = {}
    for age, sweep in enumerate(sweeps):
        ages.setdefault(identity(sweep["data_fingerprint"], sweep["data_settings"]), []).append(age)
    firsts = runs[["dataset", "data_fingerprint", *TREATMENT]].drop_duplicates("dataset")
    found = {
        row["dataset"]: ages.get(identity(row["data_fingerprint"], row), [])
        for row in firsts.to_dict("records")
    }
    newest_first = sorted(
        found, key=lambda label: (-max(found[label], default=-1), label.endswith(SUPERSEDED))
    )
    return {label: [sweeps[age] for age in found[label]] for label in newest_first}


def unscored(runs: pd.DataFrame, column: str) -> list[str]:
    """A sentence on the runs that a mean of this score leaves out, if there are any."""
    if not (missing := runs[column].isna().sum()):
        return []
    return [
        f"The means of {column} leave out {missing:,} of {counted(len(runs), 'run')}, "
        "where the target does not vary and it is undefined."
    ]


def repeats(runs: pd.DataFrame) -> str:
    """How often each configuration was run: "3 seeds x 5 folds", or "2 to 3 seeds"."""
    seeds = runs.groupby("config_id")["seed"].nunique()
    text = (f"{seeds.min()} to " if seeds.min() < seeds.max() else "") + counted(
        seeds.max(), "seed"
    )
    return f"{text} x {folds} folds" if (folds := runs["fold"].nunique()) > 1 else text
