"""What a standard figure holds fixed, and what it leaves out."""

from collections.abc import Collection
from typing import Any

import pandas as pd

from fastnet.analysis.axes import CONFIGURATION, MAIN, axis_for, values_of
from fastnet.analysis.labels import named, repeats, unscored
from fastnet.analysis.reader import Reader
from fastnet.figures.holding import how_held
from fastnet.plumbing.wording import counted, joined, spell
from fastnet.settings.table import SETTINGS

ALWAYS_STATED = (*MAIN, "optimizer", "lr", "batch_size", "steps")


def caption(
    results: Reader, shown: pd.DataFrame, moving: Collection[str], left_out: list[str]
) -> str:
    """results: of one data set. shown: its runs that are drawn. moving: settings not held."""
    ((dataset, rank_by),) = results.rank_by.items()
    text = f"Held fixed: {'; '.join([spell(dataset), *_fixed(results, shown, moving)])}."
    text = " ".join([text, f"Over {repeats(shown)}.", *unscored(shown, rank_by)])
    if results.conditions:
        text += f" Only runs with {' and '.join(map(spell, results.conditions))}."
    if left_out:
        text += f" Not shown: {'; '.join(left_out)}. Choose with --where."
    n_diverged = [(runs["status"] == "diverged").sum() for runs in (results.runs, shown)]
    if unseen := n_diverged[0] - n_diverged[1]:
        text += (
            f" Of the {counted(len(results) - len(shown), 'run')} left out, {unseen:,} diverged."
        )
    if (shown["status"] == "pruned").any():
        text += " Runs that halving pruned took fewer steps."
    return text


def _fixed(results: Reader, shown: pd.DataFrame, moving: Collection[str]) -> list[str]:
    shown, phrases = shown.drop_duplicates("config_id"), []
    uneven = any(len(set(hidden.split("-"))) > 1 for hidden in shown["hidden"].unique())
    for setting in dict.fromkeys(axis_for(name, results.axes) for name in CONFIGURATION):
        if setting in moving:
            continue
        found = values_of(shown, setting)
        if setting in results.axes:
            phrases += how_held(results, shown, setting)
        elif len(found) == 1 and _is_worth_stating(setting, found[0], uneven, shown):
            phrases.append(named(setting, found[0]))
        elif setting == "lr":
            phrases.append(f"each optimizer's own lr ({joined(map(spell, found))})")
    return phrases


def _is_worth_stating(setting: str, value: Any, uneven: bool, shown: pd.DataFrame) -> bool:
    if setting == "hidden":
        return uneven
    if setting == "width" and uneven:  # it is only the widest layer's
        return False
    if pd.isna(value):
        return False
    run = shown.loc[shown[setting].first_valid_index()]
    usual = SETTINGS[setting].default, SETTINGS[setting].off_in(run)
    return setting in ALWAYS_STATED or value not in usual
