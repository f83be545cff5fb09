"""The findings on one data set, as a table of text and plain sentences."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from fastnet.analysis.axes import MAIN
from fastnet.analysis.groups import conditions_on, describe
from fastnet.analysis.labels import all_named, repeats, unscored
from fastnet.analysis.reader import Reader
from fastnet.analysis.summary import has_several_losses, higher_is_better, on_edge, summarise
from fastnet.diagnosis.changes import named_settings
from fastnet.diagnosis.signs import HALF_WAY, SOME_LOSS
from fastnet.diagnosis.verdicts import FAILED, VERDICTS
from fastnet.plumbing.wording import counted, spell, spell_score

BY_SCORES = ("learned", "diverged", "failed", "pruned")
PRUNED_MEANS = "Halving stopped them early, as others were ahead. A sweep without it finishes them."


class Ranking(NamedTuple):
    heading: str
    table: pd.DataFrame  # of text
    notes: list[str]


class Outcome(NamedTuple):
    """The runs with one verdict."""

    verdict: str
    n_runs: int
    which: str  # the settings that most of them share
    example: str  # one run's evidence


def rank(results: Reader, most: int) -> Ranking:
    """The best configurations, and what to keep in mind about the first."""
    runs, ((dataset, rank_by),) = results.runs, results.rank_by.items()
    rows, _, metric = rank_by.partition("_")
    beside = [f"{rows}_loss", f"test_{metric}"]
    summary = summarise(runs, results.axes, results.rank_by, beside)
    top = summary.head(most)
    table = top[["rank", *(results.axes or MAIN)]].map(spell)
    table[rank_by] = top["score"].map(spell_score)
    if top["score_low"].notna().any():
        ends = zip(top["score_low"].map(spell_score), top["score_high"].map(spell_score))
        table["95% interval"] = [f"{low} to {high}" if low else "" for low, high in ends]
    table = table.assign(**{name: top[name].map(spell_score) for name in beside if name in top})
    for fate in "diverged", "pruned":
        if top[f"n_{fate}"].any():
            table[fate] = [f"{k} of {n}" for k, n in zip(top[f"n_{fate}"], top["n_runs"])]
    share = f"The best {len(top)} of " if len(top) < len(summary) else ""
    heading = (
        f"{share}{counted(len(summary), 'configuration')} on {spell(dataset)}, over {repeats(runs)}"
    )
    gaps = [note for name in (rank_by, *beside) if name in top for note in unscored(runs, name)]
    return Ranking(heading, table, [*gaps, *_notes(results, summary)])


def _notes(results: Reader, summary: pd.DataFrame) -> Iterator[str]:
    best, runs = summary.iloc[0], results.runs
    rank_by = best["rank_by"]
    own = runs[runs["config_id"] == best["config_id"]]
    constant, linear = (own[f"{model}_{rank_by}"].mean() for model in ("constant", "linear"))
    if (runs["status"] == "diverged").all():
        yield f"Every run diverged. A constant predictor scores {spell_score(constant)}."
        return
    sign = 1 if higher_is_better(rank_by) else -1
    beats = sign * (best["score"] - constant) > 0
    beside = "" if np.isnan(linear) else f" a linear model {spell_score(linear)},"
    yield (
        f"The best scores {spell_score(best['score'])},{beside} and a constant predictor "
        f"{spell_score(constant)}{'' if beats else ': no network did better'}."
    )
    if beats and sign * (best["score"] - linear) < 0:
        yield "No network did better than the linear model."
    if rank_by.startswith("train"):
        yield "These are scores on the training rows, so they do not show what holds on new data."
    if has_several_losses(runs):
        yield "These runs minimise different losses, so their losses do not compare."
    if n_pruned := (summary["n_pruned"] > 0).sum():
        early = counted(n_pruned, "configuration")
        yield f"Halving stopped {early} early. Such a one ranks below any that went further."
    if len(others := summary["score"][summary["rungs_missed"] == best["rungs_missed"]].iloc[1:]):
        rivals = others.between(best["score_low"], best["score_high"]).sum()
        if rivals and beats:
            yield f"The best one's interval holds {counted(rivals, 'other configuration')}."
    if "lr" in results.axes and (edge := on_edge(summary, results.axes).iloc[0]):
        yield f"Its lr, {spell(best['lr'])}, is the {edge} tried: a better one may lie beyond."


def _fates_by_scores(runs: pd.DataFrame) -> np.ndarray:
    chance = runs["constant_train_balanced_accuracy"]
    sorts = runs["train_balanced_accuracy"] - chance >= HALF_WAY * (1 - chance)
    learned = sorts | (runs["train_loss"] <= (1 - SOME_LOSS) * runs["constant_train_loss"])
    is_told = runs["status"].isin(["diverged", "pruned"])
    return np.where(is_told, runs["status"], np.where(learned, "learned", "failed"))


def outcomes(results: Reader, diagnose: bool = True) -> list[Outcome]:
    """Which runs met which fate. Without `diagnose`, the fates come from the final scores alone."""
    runs = results.runs
    verdicts = results.verdicts() if diagnose else pd.DataFrame({"verdict": _fates_by_scores(runs)})
    conditions = conditions_on(runs, results.axes)
    found = []
    for name in VERDICTS if diagnose else BY_SCORES:
        if not (inside := (verdicts["verdict"] == name).to_numpy()).any():
            continue
        groups = [] if inside.all() else describe(inside, conditions, runs["config_id"].to_numpy())
        which = "; ".join(f"{text} ({k:,} of {n:,})" for text, k, n in groups)
        example = _example(results, verdicts[inside]) if diagnose else ""
        example = PRUNED_MEANS if name == "pruned" else example
        found.append(Outcome(name, int(inside.sum()), which, example))
    return found


def is_plain(verdicts: pd.DataFrame) -> pd.Series:
    """The runs that did not fall short: pruned, or healthy with no advice."""
    return verdicts["verdict"].isin(["healthy", "pruned"]) & (verdicts["advice"] == "")


def _typical(runs: pd.DataFrame, verdicts: pd.DataFrame) -> int:
    """The place in `runs` of the deepest of those of `verdicts` that get the commonest advice."""
    common = verdicts.index[verdicts["advice"] == verdicts["advice"].mode()[0]]
    return int(runs.loc[common].sort_values(["depth", "width"], kind="stable").index[-1])


def kinds_of_failure(results: Reader) -> list[tuple[str, int, int]]:
    """The gravest and commonest first: a verdict, how many runs have it with advice on the same
    settings, and a typical one's place in `runs`."""
    verdicts = results.verdicts()
    verdicts = verdicts[~is_plain(verdicts)]
    settings = [" ".join(named_settings(changes)) for changes in verdicts["changes"]]
    kinds = verdicts.assign(settings=settings).groupby(["verdict", "settings"])
    found = [(verdict, len(some), _typical(results.runs, some)) for (verdict, _), some in kinds]
    return sorted(found, key=lambda kind: (kind[0] not in FAILED, -kind[1]))


def which_run(results: Reader, at: int) -> str:
    return all_named(results.runs.loc[at, results.axes].to_dict())


def _example(results: Reader, verdicts: pd.DataFrame) -> str:
    """A typical run's evidence. Of healthy runs, only those with advice need any."""
    explained = verdicts if len(results) == 1 else verdicts[~is_plain(verdicts)]
    if explained.empty:
        return ""
    at = _typical(results.runs, explained)
    some = f"{len(explained):,} of them may do better. " * (len(explained) < len(verdicts))
    settings = which_run(results, at)
    return f"{some}{f'For {settings}: ' if settings else ''}{verdicts.at[at, 'evidence']}"
