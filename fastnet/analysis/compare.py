"""The effect of one setting, with every other setting held and the seeds and folds paired."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from fastnet.analysis.axes import (
    axis_for,
    filled_out,
    other_axes,
    position,
    values_of,
    without_effect,
)
from fastnet.analysis.summary import half_widths, higher_is_better, on_edge, resolution
from fastnet.plumbing.errors import InputError
from fastnet.plumbing.wording import counted, joined, spell
from fastnet.settings.table import SETTINGS

SIDE = ("lr", "edge", "config_id", "n_diverged", "n_pruned", "n_runs", "rungs_missed")


def compare(
    runs: pd.DataFrame, summary: pd.DataFrame, axes: list[str], setting: str, baseline: Any = None
) -> pd.DataFrame:
    """A row for each value of `setting` against the baseline, under each of the other settings."""
    if axis_for(setting, axes) != setting:
        if isinstance(baseline, Integral):
            baseline = counted(int(baseline), setting.removesuffix("s"))
        setting = axis_for(setting, axes)
    fixed = other_axes(axes, [setting, "lr"])
    values = _baseline_first(summary, axes, setting, baseline)
    sides = summary.assign(edge=on_edge(summary, axes) if setting != "lr" else "")
    sides = filled_out(sides[~without_effect(sides, setting)], fixed)
    keys = ["rank_by", *fixed]
    sides = sides.drop_duplicates(
        [*keys, setting]
    )  # a summary is sorted, so this keeps the best lr
    order = position(sides, setting, values)
    own = list(dict.fromkeys([setting, *SIDE]))
    sides = sides.iloc[np.argsort(order, kind="stable")][[*keys, *own]]
    rival = sides.duplicated(keys)
    baselines = sides[~rival].rename(columns={name: f"baseline_{name}" for name in own})
    table = sides[rival].merge(baselines, on=keys)
    if table.empty:
        raise InputError(
            f"No two configurations differ in {setting} alone. Sweep it with the rest held fixed."
        )
    table = table.join(_paired_scores(table, runs)).assign(baseline=table[f"baseline_{setting}"])
    table["n_pairs"] = table["n_pairs"].fillna(0).astype(int)
    table["further"] = _further(table)
    table.loc[table["further"] != 0, ["difference", "low", "high"]] = np.nan
    table["within_noise"] = (table["lead"].fillna(0) == 0) & (table["further"] == 0)
    table["lr_on_edge"] = (table["edge"] != "") | (table["baseline_edge"] != "")
    table["finding"] = [_finding(row, setting) for row in table.to_dict("records")]
    columns = [
        *(*fixed, setting, "baseline", "difference", "low", "high", "within_noise", "n_pairs"),
        *("score", "baseline_score", "lr", "baseline_lr", "lr_on_edge"),
        *("n_diverged", "baseline_n_diverged", "n_pruned", "baseline_n_pruned"),
        *("rank_by", "finding"),
    ]
    table = table[list(dict.fromkeys(columns))]
    return table.sort_values(fixed, kind="stable", ignore_index=True)


def _baseline_first(summary: pd.DataFrame, axes: list[str], setting: str, asked: Any) -> list[Any]:
    values = values_of(summary, setting)
    if len(values) < 2:
        varied = joined(axis for axis in axes if axis != "dataset")
        remedy = f"Choose from: {varied}." if varied else "Sweep it over several values first."
        raise InputError(f"These runs do not vary {setting}. {remedy}")
    default = SETTINGS[setting].default if setting in SETTINGS else None
    wanted = spell(default if asked is None else asked)
    if asked is not None and wanted not in map(spell, values):
        raise InputError(
            f"No run has {setting} {wanted}. Choose a baseline from: {joined(map(spell, values))}."
        )
    return sorted(values, key=lambda value: spell(value) != wanted)


def _paired_scores(table: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """Means and their difference, over the seeds and folds that both sides have.

    `lead` is the difference's sign where it is beyond noise, and otherwise 0.
    """
    step = pd.Series(0.0, runs.index)
    for rank_by, rows in table.groupby("rank_by"):
        step = step.mask(runs["config_id"].isin(rows["config_id"]), resolution(runs, rank_by))
    scores = runs[["config_id", "seed", "fold", "score"]]
    theirs = scores.rename(columns={"config_id": "baseline_config_id", "score": "baseline_score"})
    shared = table[["config_id", "baseline_config_id"]].reset_index()
    shared = shared.merge(scores.assign(step=step)).merge(theirs)
    pairs = shared.dropna(subset=["score", "baseline_score"])
    both, group = pairs[["score", "baseline_score"]], pairs["index"]
    means, n_pairs = both.groupby(group).mean(), group.groupby(group).size()
    difference = means["score"] - means["baseline_score"]

    infinite = np.sign(both).where(np.isinf(both), 0)
    gaps = pd.DataFrame(
        {
            "score": both["score"] - both["baseline_score"],
            "infinite": infinite["score"] - infinite["baseline_score"],
        }
    )
    steps = pd.DataFrame({"score": pairs["step"], "infinite": 0.0})
    halves = half_widths(gaps, steps, group, pairs)
    # A side that alone diverged is infinitely worse, however often it did.
    half = halves["score"].mask(np.isinf(difference) & (n_pairs > 1), 0.0)
    lead = np.sign(difference).where(difference.abs() > half, 0)
    # Where both did, all that is left to compare is how often.
    surplus = gaps["infinite"].groupby(group).mean()
    lead = lead.mask(difference.isna() & (surplus.abs() > halves["infinite"]), np.sign(surplus))
    found = means.assign(
        difference=difference, low=difference - half, high=difference + half, lead=lead
    )
    return pd.concat(
        [found.assign(n_pairs=n_pairs), shared.groupby("index").size().rename("n_shared")], axis=1
    )


def _further(table: pd.DataFrame) -> pd.Series:
    """1 where halving let the value go further than the baseline, and -1 for the reverse.

    Scores from different rungs do not compare, but any is better than to diverge.
    """
    further = np.sign(table["baseline_rungs_missed"] - table["rungs_missed"])
    for side in "", "baseline_":
        further = further.where(table[f"{side}n_diverged"] < table[f"{side}n_runs"], 0)
    return further


def _finding(row: dict[str, Any], setting: str) -> str:
    prefix = "" if setting == "length" else f"{setting} "
    value, baseline = prefix + spell(row[setting]), spell(row["baseline"])
    if row["further"]:
        relation, loser = (
            ("above", baseline) if row["further"] > 0 else ("below", spell(row[setting]))
        )
        return f"{value} ranks {relation} {baseline}, as halving stopped {loser} first."
    if not row["n_pairs"]:
        return f"{value} and {baseline} share no scored seed. Run both with the same seeds."
    if row["lead"]:
        better = (row["lead"] > 0) == higher_is_better(row["rank_by"])
        relation = "better than" if better else "worse than"
    else:
        relation = "not shown to differ from" if np.isnan(row["low"]) else "within noise of"
    interval = f", 95% interval {row['low']:+.3g} to {row['high']:+.3g}"
    sentences = [
        f"{value} is {relation} {baseline}: {row['rank_by']} {row['score']:.4g} against "
        f"{row['baseline_score']:.4g}{interval if np.isfinite(row['low']) else ''}."
    ]
    if missing := row["n_shared"] - row["n_pairs"]:
        sentences.append(
            f"That leaves out {missing:.0f} of {row['n_shared']:.0f} pairs, which have no score."
        )
    if row["n_pairs"] == 1:
        sentences.append("One pair cannot tell an effect from noise: add seeds.")
    for name, side in ((spell(row[setting]), ""), (baseline, "baseline_")):
        if n_diverged := row[f"{side}n_diverged"]:
            sentences.append(f"With {name}, {n_diverged} of {row[f'{side}n_runs']} diverged.")
        if n_pruned := row[f"{side}n_pruned"]:
            sentences.append(f"With {name}, halving stopped {n_pruned} of {row[f'{side}n_runs']}.")
        if edge := row[f"{side}edge"]:
            rate = spell(row[f"{side}lr"])
            sentences.append(f"The best lr for {name}, {rate}, is on the edge: the {edge} tried.")
    return " ".join(sentences)
