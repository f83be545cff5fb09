"""The ranked summary that a sweep prints when it ends."""

import textwrap

from fastnet.analysis.importance import can_be_told, importance, what_matters
from fastnet.analysis.reader import Reader
from fastnet.plumbing.command import WIDTH
from fastnet.report.findings import Outcome, outcomes, rank

QUICK_ROWS = 2_000_000  # of the layers table: what can be diagnosed in about a second


def is_quick_to_diagnose(results: Reader) -> bool:
    return (results.runs["n_logged"] * (results.runs["depth"] + 1)).sum() <= QUICK_ROWS


def ranking(results: Reader, most: int = 5, quick: bool = True) -> str:
    """For each data set: the best configurations, then which runs learned, and why others did not.

    With `quick`, a sweep whose layers would be slow to read is judged on its final scores alone.
    """
    diagnose = not quick or is_quick_to_diagnose(results)
    sections = [f"Only runs with {condition!r}." for condition in results.conditions]
    if len(results.sweeps) > 1:
        sections.append(f"{len(results.sweeps)} data sets or splits, each ranked on its own.")
    for part in results.by_dataset():
        heading, table, notes = rank(part, most)
        sections.append("\n".join([f"{heading}:", table.to_string(index=False), *notes]))
        if can_be_told(part):
            sections.append(textwrap.fill(what_matters(importance(part)), WIDTH))
        sections.append("\n".join(map(_lines, outcomes(part, diagnose))))
    if not diagnose:
        sections.append("For the reasons, call verdicts() or run python -m fastnet.report.")
    return "\n\n".join(sections)


def _lines(outcome: Outcome) -> str:
    label = f"{outcome.n_runs:>7,} {outcome.verdict:<11}"
    texts = filter(None, (outcome.which, outcome.example))
    lines = [line for text in texts for line in textwrap.wrap(text, WIDTH - len(label))]
    return (label + f"\n{' ' * len(label)}".join(lines)).rstrip()
