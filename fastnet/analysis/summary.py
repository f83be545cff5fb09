"""A row per configuration, over its seeds and folds."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
lazy from scipy.special import stdtrit

from fastnet.analysis.axes import CONFIGURATION, MAIN, filled_out, other_axes
from fastnet.analysis.labels import Sweep
from fastnet.diagnosis.changes import planned_steps
from fastnet.diagnosis.scores import UNEVEN, evenness, usual_metrics
from fastnet.settings.table import DATA, OBJECTIVE, RANKINGS
from fastnet.store.schema import SCORES

ENDS = ("", "_low", "_high", "_n")


def has_several_losses(runs: pd.DataFrame) -> bool:
    """Whether these runs' losses are in different units, and so cannot rank them."""
    return any(runs[name].nunique() > 1 for name in OBJECTIVE)


def ranking_columns(runs: pd.DataFrame, sweeps: dict[str, list[Sweep]]) -> dict[str, str]:
    """What ranks each data set's runs: the latest sweep's choice, if it was measured alike."""
    measured = runs[list(RANKINGS)].notna().groupby(runs["dataset"]).any().to_dict("index")
    is_uneven = evenness(runs).groupby(runs["dataset"]).mean() < UNEVEN
    found = {}
    for dataset, records in sweeps.items():
        asked = [records[-1]["rank_by"]] if records and records[-1]["rank_by"] else []
        metrics = usual_metrics(is_uneven[dataset])
        is_by_loss = asked and asked[0].endswith("loss")
        if is_by_loss and has_several_losses(runs.loc[runs["dataset"] == dataset, list(OBJECTIVE)]):
            asked = [asked[0].replace("loss", metric) for metric in metrics]
        choices = (*asked, *(f"{rows}_{name}" for rows in ("val", "train") for name in metrics))
        found[dataset] = next((name for name in choices if measured[dataset][name]), "train_loss")
    return found


def higher_is_better(column: str) -> bool:
    return not column.endswith("loss")


def resolution(runs: pd.DataFrame, score: str) -> pd.Series:
    """What one row is worth to each run's score, or 0 if the score does not move in steps."""
    rows = runs[f"n_{score.partition('_')[0]}"]
    return (score.endswith("accuracy") / rows.where(rows > 0)).fillna(0)


def half_widths(
    values: pd.DataFrame, steps: pd.DataFrame, group: pd.Series, runs: pd.DataFrame
) -> pd.DataFrame:
    """Half of Student's 95% interval for each group's mean. NaN for one run, or an infinite mean.

    Runs that share a seed or a fold are not independent. So there is one interval over the seeds'
    means and one over the folds', and the wider counts. Scores that move in `steps` often
    tie by chance, so a spread counts as no less than the step of the means that it is taken over.
    """
    widest = pd.DataFrame(np.nan, np.unique(group), values.columns)
    for repeat in ("seed", "fold"):
        if runs[repeat].nunique() > 1:
            keys = [group, runs[repeat]]
            means = values.groupby(keys).mean().groupby(level=0)
            each = steps.groupby(keys)
            least = each.mean().div(each.size(), axis=0).groupby(level=0).mean()
            spread = np.maximum(means.std(), least).reindex(widest.index)
            n = means.count().reindex(widest.index)
            sizes, which = np.unique(n, return_inverse=True)
            t = stdtrit(sizes - 1, 0.975)[which].reshape(n.shape)
            widest = np.fmax(widest, t * spread / np.sqrt(n))
    return widest


def summarise(
    runs: pd.DataFrame, axes: list[str], rankings: dict[str, str], scores: Sequence[str] = SCORES
) -> pd.DataFrame:
    """Each data set's configurations, best first. `rankings` gives each data set's column."""
    tables = [
        _ranked(runs[runs["dataset"] == dataset], rank_by, scores)
        for dataset, rank_by in rankings.items()
    ]
    table = pd.concat(tables, ignore_index=True)
    first = [
        *MAIN,
        *axes,
        "n_seeds",
        "n_diverged",
        "n_pruned",
        "rank",
        *(f"score{end}" for end in ENDS),
    ]
    return table[list(dict.fromkeys([*first, *table]))]


def _rungs_missed(runs: pd.DataFrame, config: pd.Series) -> np.ndarray:
    """By configuration: 0 if it finished, 1 if it was pruned at the last rung, and so on down.

    A rung is a share of each run's own length, rounded up to a whole step.
    """
    pruned = runs.loc[
        runs["status"] == "pruned", ["steps", "epochs", "batch_size", "n_train", "steps_done"]
    ]
    kinds = pruned.groupby(list(pruned), dropna=False, sort=False).ngroup()
    shares = []
    for kind, row in enumerate(pruned[~kinds.duplicated()].to_dict("records")):
        row["epochs"] = None if pd.isna(row["epochs"]) else row["epochs"]
        planned = planned_steps(row, row["n_train"])
        shares.append(((row["steps_done"] - 1) / planned, row["steps_done"] / planned, kind))
    by_kind, missed, floor = np.zeros(len(shares), int), 0, np.inf
    for least, most, kind in sorted(shares, reverse=True):
        if most <= floor:
            missed, floor = missed + 1, least
        by_kind[kind] = missed
    found = np.zeros(config.max() + 1, int)
    np.maximum.at(found, config[pruned.index], by_kind[kinds])
    return found


def _ranked(runs: pd.DataFrame, rank_by: str, scores: Sequence[str]) -> pd.DataFrame:
    loss = rank_by.partition("_")[0] + "_loss"
    values = runs[list(dict.fromkeys([rank_by, loss, *scores]))].dropna(axis=1, how="all")
    config = pd.Series(pd.factorize(runs["config_id"])[0], runs.index)
    steps = pd.DataFrame({name: resolution(runs, name) for name in values})
    means, counts = values.groupby(config).mean(), values.groupby(config).count()
    half = half_widths(values, steps, config, runs)
    columns = {
        "n_seeds": runs["seed"].groupby(config).nunique(),
        "n_runs": config.groupby(config).size(),
        "n_diverged": (runs["status"] == "diverged").groupby(config).sum(),
        "n_pruned": (runs["status"] == "pruned").groupby(config).sum(),
        "rungs_missed": _rungs_missed(runs, config),
        "rank_by": rank_by,
    }
    for name in values:
        least = -np.inf if name.endswith("r2") else 0
        most = 1 if higher_is_better(name) else np.inf
        columns[name] = means[name]
        columns[f"{name}_low"] = (means[name] - half[name]).clip(least, most)
        columns[f"{name}_high"] = (means[name] + half[name]).clip(least, most)
        columns[f"{name}_n"] = counts[name]
    columns |= {f"score{end}": columns[rank_by + end] for end in ENDS}
    by_merit = runs[rank_by].sort_values(ascending=not higher_is_better(rank_by), kind="stable")
    columns["best_run_id"] = runs["run_id"][by_merit.index].groupby(config).first()
    columns["seconds"] = runs["seconds"].groupby(config).mean()
    settings = ["config_id", "n_params", "n_features", *CONFIGURATION, "dataset", *DATA]
    settings += ["length"] if "length" in runs else []
    firsts = runs.loc[~config.duplicated(), settings].reset_index(drop=True)
    table = pd.concat([pd.DataFrame(columns), firsts], axis=1)
    ties = ["n_diverged", *[loss] * (not has_several_losses(runs)), "lr", "n_params", "config_id"]
    table = table.assign(is_lost=table["n_diverged"] == table["n_runs"]).sort_values(
        ["is_lost", "rungs_missed", "score", *ties],
        ascending=[True, True, not higher_is_better(rank_by), *[True] * len(ties)],
    )
    del table["is_lost"]
    return table.assign(rank=np.arange(1, len(table) + 1))


def keep_best(summary: pd.DataFrame, axes: list[str], over: Sequence[str]) -> pd.DataFrame:
    """Of the rows of a summary that differ only in the settings `over`, the first."""
    fixed = other_axes(axes, over)
    winners = filled_out(summary, fixed).drop_duplicates(["rank_by", *fixed])["config_id"]
    return summary[summary["config_id"].isin(winners)].reset_index(drop=True)


def on_edge(summary: pd.DataFrame, axes: list[str]) -> pd.Series:
    """For each row: "lowest" or "highest" if its rate is that of several tried for it, else ""."""
    rates = summary.groupby(["rank_by", *other_axes(axes, ["lr"])], dropna=False)["lr"]
    lowest, highest = (summary["lr"] == rates.transform(end) for end in ("min", "max"))
    edges = np.select([lowest & ~highest, highest & ~lowest], ["lowest", "highest"], "")
    return pd.Series(edges, summary.index)
