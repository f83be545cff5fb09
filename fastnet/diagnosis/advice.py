"""A run's verdict, with the one piece of advice that has most behind it."""

from typing import NamedTuple

from fastnet.diagnosis import signs
from fastnet.diagnosis.changes import Changes, spell_changes
from fastnet.diagnosis.remedies import remedies
from fastnet.diagnosis.scores import CLEAR
from fastnet.diagnosis.suspects import Suspect, suspects
from fastnet.diagnosis.symptoms import Symptoms
from fastnet.diagnosis.verdicts import find


class Verdict(NamedTuple):
    """What became of a run, why, and what to try.

    Attributes:
        verdict: One word, such as "healthy" or "vanishing".
        evidence: The numbers behind it, and the advice, as sentences.
        advice: `changes` in words; empty where there is none.
        changes: The settings to lay over the run's own.
    """

    verdict: str
    evidence: str
    advice: str
    changes: Changes

    def __str__(self) -> str:
        return f"{self.verdict}: {self.evidence}"


class Better(NamedTuple):
    """A configuration that differs from a run's in one setting, learned, and did clearly better."""

    changes: Changes
    advice: str
    evidence: str
    is_good: bool  # whether it does about as well as a linear model, or better


class Neighbours:
    """What a folder's other configurations show of a run's. This one has none."""

    @property
    def better(self) -> list[Better]:
        """The best along each setting; first those that keep the network's shape."""
        return []

    def contradict(self, changes: Changes) -> bool:
        """Whether the ranking shows that this is the wrong way to go."""
        return False

    def have_tried(self, changes: Changes) -> bool:
        """Whether just this was run, and failed or did no better."""
        return False


ALONE = Neighbours()


def merged(found: list[Suspect]) -> Changes:
    return {name: value for suspect in found for name, value in suspect.changes.items()}


def _agrees(run: Symptoms, suspect: Suspect, changes: Changes) -> bool:
    """Whether these changes go the suspect's way: a higher rate does not mend a high one."""
    for name, wanted in suspect.changes.items():
        own, given = run.settings[name], changes.get(name, "")
        if all(isinstance(value, int | float) for value in (own, wanted, given)):
            return (wanted > own) == (given > own)
    return "depth" not in changes


def _best_of(run: Symptoms, neighbours: list[Better]) -> tuple[Better, list[Suspect]]:
    """Of the good ones, the first that the run's own symptoms point to, with those."""
    good = [better for better in neighbours if better.is_good] or neighbours
    for better in good:
        found = suspects(run, better.changes)
        if found := [one for one in found if _agrees(run, one, better.changes)]:
            return better, found
    return good[0], []


def _guess(run: Symptoms, verdict: str, neighbours: Neighbours) -> list[Suspect]:
    """The settings that are suspect, or else the likeliest remedy. A healthy run needs none, but
    may have room to do better than an odd setting lets it."""
    is_healthy = verdict == "healthy"
    if is_healthy and not (run.train_score < 1 - CLEAR and signs.steps_made(run)):
        return []
    found = [one for one in suspects(run) if not neighbours.contradict(one.changes)]
    if found and not neighbours.have_tried(merged(found)):
        return found
    if is_healthy or signs.has_no_signal(run):
        return []
    for changes in remedies(run, verdict):
        if not (neighbours.contradict(changes) or neighbours.have_tried(merged(found) | changes)):
            return [*found, Suspect("", changes)]
    return []


def judge(run: Symptoms, neighbours: Neighbours = ALONE) -> Verdict:
    """What was seen to work comes before any guess."""
    verdict, evidence = find(run)
    if verdict == "pruned":
        return Verdict(verdict, f"{evidence}.", "", {})
    if verdict != "healthy" and neighbours.better:
        better, found = _best_of(run, neighbours.better)
        changes, advice, seen = better.changes, better.advice, better.evidence
    else:
        changes = merged(found := _guess(run, verdict, neighbours))
        advice, seen = spell_changes(changes), ""
    sentences = evidence, *[one.reason for one in found], seen, advice and f"Try {advice}"
    return Verdict(verdict, ". ".join(filter(None, sentences)) + ".", advice, changes)
