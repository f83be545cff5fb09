"""The findings on one data set, as a table of text and plain sentences."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from fastnet.analysis.axes import MAIN
from fastnet.analysis.groups import conditions_on, describe
from fastnet.analysis.labels import all_named, repeats, unscored
from fastnet.analysis.reader import Reader
from fastnet.analysis.summary import higher_is_better, on_edge, summarise
from fastnet.diagnosis.symptoms import progress
from fastnet.diagnosis.verdicts import GOOD_ACCURACY_GAIN, SOME_LOSS_GAIN, VERDICTS
from fastnet.plumbing.wording import counted, spell, spell_score


class Ranking(NamedTuple):
    heading: str
    table: pd.DataFrame  # of text
    notes: list[str]


class Outcome(NamedTuple):
    """The runs with one verdict."""

    verdict: str
    n_runs: int
    which: str  # the settings that most of them share
    example: str  # one run's evidence, where it failed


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
    if top["n_diverged"].any():
        table["diverged"] = [f"{k} of {n}" for k, n in zip(top["n_diverged"], top["n_runs"])]
    share = f"The best {len(top)} of " if len(top) < len(summary) else ""
    heading = (
        f"{share}{counted(len(summary), 'configuration')} on {spell(dataset)}, over {repeats(runs)}"
    )
    gaps = [note for name in (rank_by, *beside) if name in top for note in unscored(runs, name)]
    return Ranking(heading, table, [*gaps, *_notes(results, summary)])


def _notes(results: Reader, summary: pd.DataFrame) -> Iterator[str]:
    best, runs = summary.iloc[0], results.runs
    rank_by = best["rank_by"]
    constant = runs[f"constant_{rank_by}"][runs["config_id"] == best["config_id"]].mean()
    if (runs["status"] == "diverged").all():
        yield f"Every run diverged. A constant predictor scores {spell_score(constant)}."
        return
    beats = best["score"] > constant if higher_is_better(rank_by) else best["score"] < constant
    yield (
        f"The best scores {spell_score(best['score'])}, and a constant predictor "
        f"{spell_score(constant)}{'' if beats else ': no network did better'}."
    )
    if rank_by.startswith("train"):
        yield "These are scores on the training rows, so they do not show what holds on new data."
    if len(summary) > 1:
        rivals = summary["score"].iloc[1:].between(best["score_low"], best["score_high"]).sum()
        if rivals and beats:
            yield f"The best one's interval holds {counted(rivals, 'other configuration')}."
    if "lr" in results.axes and (edge := on_edge(summary, results.axes).iloc[0]):
        yield f"Its lr, {spell(best['lr'])}, is the {edge} tried: a better one may lie beyond."


def outcomes(results: Reader, diagnose: bool = True) -> list[Outcome]:
    """Which runs met which fate. Without `diagnose`, the fates come from the final scores alone."""
    runs = results.runs
    names: tuple[str, ...]
    if diagnose:
        verdicts = results.verdicts()
        names, fates = VERDICTS, verdicts["verdict"].to_numpy()
    else:
        names, gains = ("learned", "diverged", "failed"), progress(runs)
        learned = (gains >= [SOME_LOSS_GAIN, GOOD_ACCURACY_GAIN]).any(axis=1)
        fates = np.select([learned, runs["status"] == "diverged"], names[:2], names[2])
    conditions = conditions_on(runs, results.axes)
    found = []
    for name in names:
        if not (inside := fates == name).any():
            continue
        groups = [] if inside.all() else describe(inside, conditions)
        which = "; ".join(f"{text} ({k:,} of {n:,})" for text, k, n in groups)
        example = ""
        if diagnose and (name != "healthy" or len(runs) == 1):
            example = _example(results, verdicts[inside])
        found.append(Outcome(name, int(inside.sum()), which, example))
    return found


def _example(results: Reader, verdicts: pd.DataFrame) -> str:
    """The evidence of the deepest of the runs that get the commonest advice."""
    typical = verdicts.index[verdicts["advice"] == verdicts["advice"].mode()[0]]
    at = results.runs.loc[typical].sort_values(["depth", "width"], kind="stable").index[-1]
    settings = all_named(results.runs.loc[at, results.axes].to_dict())
    return f"{f'For {settings}: ' if settings else ''}{verdicts.at[at, 'evidence']}"
