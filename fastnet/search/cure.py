"""The fewest changes that make a run's network learn, found by training and then confirmed."""

import math
import sys
from collections import Counter
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import pandas as pd
from tqdm import tqdm

from fastnet.analysis.reader import Reader
from fastnet.diagnosis.changes import Changes, spell_changes
from fastnet.diagnosis.scores import CLEAR, SLIGHT
from fastnet.network.retrain import recovered
from fastnet.plumbing.wording import counted, spell_score
from fastnet.search.narrowing import REPEATS, Search
from fastnet.search.trials import Outcome, Trial, Trials
from fastnet.settings.parse import whole
from fastnet.settings.setting import Setting
from fastnet.sweep.run import WORKERS

BUDGET = Setting("budget", None, whole(10), 200, "The most runs to train for one cure.")
FEWEST_FRESH_SEEDS, MOST_FRESH_SEEDS = 2, 5
BAR = "Trying changes: {n} of at most {total} runs [{elapsed}]"


@dataclass(frozen=True)
class Cure:
    """What a search found. Print it for the same in words.

    Attributes:
        changes: The settings to lay over the run's own; empty if nothing helps.
        before: The mean `score` as it was, on seeds that did not choose the changes.
        after: The same with the changes.
        finding: What that comes to, in sentences.
        command: That sweeps the cured settings; None without changes, or if only Python can.
        tried: A row for each run that was trained.
    """

    changes: Changes
    before: float
    after: float
    finding: str
    command: str | None = field(repr=False)
    tried: pd.DataFrame = field(repr=False, compare=False)

    def __str__(self) -> str:
        return self.finding


def _on_fresh_seeds(trials: Trials, changes: Changes, repeats: range) -> tuple[Trial, Trial]:
    """Without the changes and with them. It may use the runs that the search had to leave."""
    trials.limit += 2 * len(repeats)
    for repeat in repeats:
        trials.train([{}, changes], repeat)
    before, after = (
        Trial(c, {r: o for r, o in trials[c].outcomes.items() if r in repeats})
        for c in ({}, changes)
    )
    trials.limit -= 2 * len(repeats)
    return before, after


def _search_and_confirm(trials: Trials, n_seeds: int) -> tuple[Trial | None, Trial, Trial]:
    """What was chosen, and how it went without and with that on seeds that did not choose it.

    Changes that fail on some of those were chosen by luck. The search then goes on with what it
    has learned, and its next choice gets new seeds.
    """
    search = Search(trials)
    chosen, repeats = search.run(), range(REPEATS, REPEATS + n_seeds)
    while True:
        expected = chosen.merit if chosen else -math.inf
        before, after = _on_fresh_seeds(trials, chosen.changes if chosen else {}, repeats)
        if not after.outcomes or after.merit >= expected - CLEAR:
            return chosen, before, after
        if len(trials.log) + 2 * REPEATS > trials.limit or (again := search.narrow()) is chosen:
            return chosen, before, after
        chosen, repeats = again, range(repeats.stop, repeats.stop + n_seeds)


def _mean_score(trial: Trial) -> float:
    scores = [outcome.score for outcome in trial.outcomes.values() if not pd.isna(outcome.score)]
    return fmean(scores) if scores else float("nan")


def _standing(trial: Trial) -> str:
    verdicts = Counter(outcome.verdict for outcome in trial.outcomes.values()).most_common()
    tally = ", ".join(f"{n} {verdict}" for verdict, n in verdicts)
    return f"{spell_score(_mean_score(trial))} ({tally})"


def _helps(before: Trial, after: Trial) -> bool:
    """By a higher score, or by mending what the score does not show, such as an overfit loss."""
    if not after.outcomes:
        return False
    is_sounder = after.share("healthy") - before.share("healthy") >= 0.5
    return after.merit - before.merit >= (-SLIGHT / 2 if is_sounder else SLIGHT)


def _why_not(chosen: Trial | None, own: Outcome, before: Trial) -> str:
    if chosen is None:
        return (
            "Nothing helps: no network that was tried does better than chance, and nor does a "
            "linear model. The data seem to hold no signal."
        )
    if before.share("healthy") > 0.5:
        if own.verdict != "healthy":
            return f"No change is needed: seed {own.seed} was unlucky, and most others learn."
        return "No change is needed: it is healthy, and nothing that was tried is clearly better."
    if chosen.changes:
        return f"Nothing helps: {spell_changes(chosen.changes)} looked better, but did not hold."
    return "Nothing that was tried is clearly better."


def _table(trials: Trials, confirming: Container[int]) -> pd.DataFrame:
    rows = [
        {
            "stage": "confirmation" if repeat in confirming else "search",
            "advice": spell_changes(trial.changes),
            "changes": dict(trial.changes),
            **{n: getattr(trial.outcomes[repeat], n) for n in ("seed", "fold", "score", "verdict")},
        }
        for trial, repeat in trials.log
    ]
    return pd.DataFrame(rows)


def cure(
    results: Reader,
    run_id: str,
    budget: int,
    workers: int | None,
    quiet: bool,
    given: Mapping[str, Any],
) -> Cure:
    """given: what a folder cannot hold, as `recovered` takes it."""
    budget, workers = BUDGET.parse(budget), workers if workers is None else WORKERS.parse(workers)
    stored = results._stored_row(run_id)
    if not (results.runs["run_id"] == run_id).any():  # another of the folder's
        results = Reader(results.source, [run_id])
    row, dataset = recovered(stored, results.source.sweeps(), given)
    rank_by = results.rank_by[results.runs.set_index("run_id").at[run_id, "dataset"]]
    n_seeds = min(max(budget // 10, FEWEST_FRESH_SEEDS), MOST_FRESH_SEEDS)
    hidden = quiet or sys.stderr is None
    interval = 0.1 if not hidden and sys.stderr.isatty() else 2
    with tqdm(
        total=budget, bar_format=BAR, disable=hidden, mininterval=interval, miniters=1
    ) as bar:
        trials = Trials(row, dataset, rank_by, workers, bar.update)
        trials.limit = budget - 2 * n_seeds
        chosen, before, after = _search_and_confirm(trials, n_seeds)

    fresh = f"{rank_by} on {counted(n_seeds, 'fresh seed')}"
    if not (after.changes and _helps(before, after)):
        finding = _why_not(chosen, trials[{}].outcomes[0], before)
        finding, after = f"{finding} It has {fresh} of {_standing(before)}.", before
    else:
        finding = f"With {spell_changes(after.changes)}, {fresh} goes from {_standing(before)} "
        finding += f"to {_standing(after)}."
    if trials.has_run_out:
        finding += f" The budget of {budget:,} runs cut the search short: a larger may find more."
    changes = dict(after.changes)
    line = trials.command(changes) if changes else None
    tried = _table(trials, before.outcomes)
    return Cure(changes, _mean_score(before), _mean_score(after), finding, line, tried)
