"""Why a run did not learn. The first rule that fits decides, so causes come before symptoms.

Each rule takes a row of `symptoms`. A value that was not measured is NaN, and fits no rule.
"""

from typing import Any, NamedTuple

import pandas as pd

from fastnet.diagnosis import advice
from fastnet.plumbing.wording import spell

VERDICTS = ("healthy", "vanishing", "exploding", "dead", "saturated", "stalled")

# Shares of the way from a constant predictor to a perfect one, on the training rows
GOOD_LOSS_GAIN, GOOD_ACCURACY_GAIN, SOME_LOSS_GAIN = 0.25, 0.5, 0.1
FEW_CLASSES_GAIN, SLIGHT_LOSS_GAIN = 0.25, 0.02  # the first is in accuracy
FALLING = 0.02  # the share of the loss that went in the last quarter of the steps
UNMOVED, FAR = 1e-3, 0.1  # the furthest that a layer went, over its weight norm
DEAD, MOSTLY_DEAD, NEWLY_DEAD, SATURATED = 0.9, 0.75, 0.25, 0.5  # shares of the worst layer
TINY, SMALL, MODEST, LARGE = 1e-5, 1e-2, 0.1, 1e2  # gradient norms; a sound start has 0.1 to 10
FAINT = 0.03  # the spread of the outputs across rows; a sound start has about 1
STEEP = 30  # one layer's gradient over the output layer's
WORSE, BLOWN_UP = 3, 100  # the last loss over the first, or over a constant's if that is higher


class Finding(NamedTuple):
    verdict: str
    evidence: str
    advice: str = ""


def judge(symptoms: pd.DataFrame) -> pd.DataFrame:
    """run_id, verdict, evidence and advice."""
    findings = (
        next(found for rule in RULES if (found := rule(run))) for run in symptoms.itertuples()
    )
    rows = [(v, f"{seen}. Try {step}." if step else f"{seen}.", step) for v, seen, step in findings]
    table = pd.DataFrame(rows, columns=Finding._fields)
    return pd.concat([symptoms["run_id"], table], axis=1)


def _learned_some(run: Any) -> bool:
    if run.loss_gain >= SOME_LOSS_GAIN:
        return run.moved >= UNMOVED
    # A timid network sorts many classes well before its loss shows it. Two can be sorted by luck.
    sorts = run.n_outputs > 2 and run.accuracy_gain >= FEW_CLASSES_GAIN
    return sorts and run.loss_gain >= SLIGHT_LOSS_GAIN and run.moved >= FAR


def _tells_few_classes(run: Any) -> bool:
    """Telling two groups of ten classes apart already takes 30% off the loss."""
    return run.n_outputs > 2 and run.accuracy_gain < FEW_CLASSES_GAIN


def _standing(run: Any) -> str:
    text = f"training loss {run.train_loss:.3g} against a constant's {run.constant_train_loss:.3g}"
    if pd.isna(run.train_balanced_accuracy):
        return text
    return f"{text}, balanced accuracy {run.train_balanced_accuracy:.0%}"


def _at(run: Any, moment: str, name: str) -> tuple[float, str]:
    """A symptom's value at the first or last step, and where and when it was seen."""
    value, layer, step = (getattr(run, f"{moment}_{part}") for part in (name, f"{name}_at", "step"))
    return value, f"layer {layer:.0f} at step {step:.0f}"


def _too_steep(run: Any, moment: str) -> str | None:
    most, place = _at(run, moment, "most")
    output = getattr(run, f"{moment}_output")
    if most > LARGE / 10 and most > STEEP * output:
        return f"{most:.2g} in {place}, against {output:.2g} in the output layer"
    return f"{most:.2g} in {place}" if most > LARGE else None


def _blow_up(run: Any, outcome: str) -> Finding:
    if steep := _too_steep(run, "first"):
        evidence = f"The gradient norm was already {steep}, and {outcome}"
        return Finding("exploding", evidence, advice.for_large_start(run))
    most, place = _at(run, "first", "most")
    evidence = (
        f"The largest gradient norm was {most:.2g} in {place}, but at lr {spell(run.lr)} {outcome}"
    )
    return Finding("exploding", evidence, f"{advice.rate(run, 0.1)}, or clip 1")


def diverged(run: Any) -> Finding | None:
    if run.status != "diverged":
        return None
    return _blow_up(run, f"the run reached inf or NaN at step {run.last_step:.0f}")


def learned(run: Any) -> Finding | None:
    # On two classes a random start can be accurate by luck, so training must have done something.
    trained = _learned_some(run) or run.moved >= FAR or run.train_loss < run.first_loss / 2
    good = run.loss_gain >= GOOD_LOSS_GAIN or run.accuracy_gain >= GOOD_ACCURACY_GAIN
    if not (good and trained and run.steps_done) or _tells_few_classes(run):
        return None
    evidence = f"Learned by step {run.steps_done}: {_standing(run)}"
    if run.val_gain < SOME_LOSS_GAIN:
        evidence += ", but on validation rows it barely beats a constant, if at all"
        return Finding("healthy", evidence, "patience 5, or dropout 0.2")
    return Finding("healthy", evidence)


def _units(run: Any, fault: str, moment: str, next_step: str) -> Finding:
    share, place = _at(run, moment, fault)
    what = "units were 0 for every row" if fault == "dead" else "activations were saturated"
    if moment == "first":
        return Finding(fault, f"From the start, {share:.0%} of the {what} in {place}", next_step)
    before = f"at step 0 the worst layer had {getattr(run, f'first_{fault}'):.0%}"
    return Finding(fault, f"{share:.0%} of the {what} in {place}; {before}", next_step)


def born_dead(run: Any) -> Finding | None:
    if run.first_dead >= DEAD and run.last_dead >= DEAD:
        return _units(run, "dead", "first", advice.for_dead_start(run))
    return None


def born_saturated(run: Any) -> Finding | None:
    if run.first_saturated >= SATURATED and run.last_saturated >= SATURATED:
        return _units(run, "saturated", "first", advice.for_large_start(run))
    return None


def steep_start(run: Any) -> Finding | None:
    recovered = _learned_some(run) and not _too_steep(run, "last")
    if _too_steep(run, "first") and not recovered:
        outcome = f"it ended with {_standing(run)}" if run.steps_done else "nothing was trained"
        return _blow_up(run, outcome)
    return None


def learned_a_little(run: Any) -> Finding | None:
    if not _learned_some(run):
        return None
    evidence = f"Learned a little by step {run.steps_done}: {_standing(run)}"
    if fault := became_saturated(run) or died(run):
        return Finding("healthy", f"{evidence}. But {fault.evidence}", fault.advice)
    return Finding("healthy", evidence, f"more steps, or {advice.rate(run, 3)}")


def held_its_own(run: Any) -> Finding | None:
    """On noisy data a little may be all there is to learn, so a later fault is only a caveat."""
    return None if _tells_few_classes(run) else learned_a_little(run)


def _too_flat(run: Any, moment: str, next_step: str) -> Finding:
    least, place = _at(run, moment, "least")
    most, most_at = getattr(run, f"{moment}_most"), getattr(run, f"{moment}_most_at")
    rest = f"against {most:.2g} in layer {most_at:.0f}"
    rest = rest if most > SMALL else f"and no layer had over {most:.2g}"
    return Finding("vanishing", f"The gradient norm was {least:.2g} in {place}, {rest}", next_step)


def tiny_start(run: Any) -> Finding | None:
    if run.depth and run.first_least < TINY:
        return _too_flat(run, "first", advice.for_small_start(run))
    return None


def _rose(run: Any, loss: float, factor: float) -> Finding | None:
    if loss > factor * max(run.first_loss, run.constant_train_loss):
        rise = f"{run.first_loss:.3g} to {run.peak_loss:.3g} by step {run.peak_loss_at:.0f}"
        return _blow_up(run, f"the loss rose from {rise} and ended at {run.train_loss:.3g}")
    return None


def blown_up(run: Any) -> Finding | None:
    return _rose(run, run.train_loss, BLOWN_UP)


def died(run: Any) -> Finding | None:
    newly = run.last_dead - run.first_dead
    if run.last_dead >= DEAD or (run.last_dead >= MOSTLY_DEAD and newly >= NEWLY_DEAD):
        return _units(run, "dead", "last", f"{advice.for_collapse(run)}, or activation leaky_relu")
    return None


def became_saturated(run: Any) -> Finding | None:
    if run.last_saturated >= SATURATED:
        return _units(run, "saturated", "last", advice.for_collapse(run))
    return None


def ended_worse(run: Any) -> Finding | None:
    return _rose(run, run.train_loss, WORSE) or _rose(run, run.peak_loss, BLOWN_UP)


def faint_start(run: Any) -> Finding | None:
    """Small gradients alone may mean an optimum, so the input must also fade on its way up."""
    limit = SMALL if run.moved < UNMOVED else MODEST  # where nothing moved, the rate is suspect too
    if run.depth and run.first_least < limit and run.first_spread < FAINT:
        return _too_flat(run, "first", advice.for_small_start(run))
    return None


def untrained(run: Any) -> Finding | None:
    if run.steps_done:
        return None
    norms = f"{run.first_least:.2g} to {run.first_most:.2g}"
    return Finding("healthy", f"Not trained. At step 0 the layers' gradient norms are {norms}")


def faded(run: Any) -> Finding | None:
    if run.depth and run.last_least < TINY and run.last_spread < FAINT**2:
        return _too_flat(run, "last", advice.for_collapse(run))
    return None


def stalled(run: Any) -> Finding:
    evidence = (
        f"No layer shows a fault, but step {run.steps_done} has {_standing(run)}, and no layer's "
        f"weights moved by over {run.moved:.2g} of their norm"
    )
    if run.moved < FAR:
        factor = 100 if run.moved < UNMOVED else 10
        return Finding("stalled", evidence, f"{advice.rate(run, factor)}, or more steps")
    if run.peak_loss > WORSE * max(run.first_loss, run.constant_train_loss):
        return Finding("stalled", evidence, advice.rate(run, 0.1))
    if run.late_fall >= FALLING:
        evidence += f". The loss was still falling, by {run.late_fall:.0%} in the last quarter"
        return Finding("stalled", evidence, f"more steps, or {advice.rate(run, 3)}")
    if run.activation == "identity":
        return Finding("stalled", evidence, "a hidden layer with activation relu")
    return Finding("stalled", evidence, f"{advice.rate(run, 3)}, more steps or a larger width")


RULES = (
    *(diverged, learned, born_dead, born_saturated, steep_start, held_its_own, tiny_start),
    # Under a faint signal the biases decide, and they often go on to switch units off.
    *(blown_up, became_saturated, faint_start, untrained, died, ended_worse, faded),
    *(learned_a_little, stalled),
)
