"""What became of a run, and what shows it. The first rule that fits decides."""

from math import isnan
from typing import NamedTuple

from fastnet.diagnosis import signs
from fastnet.diagnosis.scores import SLIGHT
from fastnet.diagnosis.signs import BLOWN_UP, DEAD, SATURATED, WORSE
from fastnet.diagnosis.symptoms import Moment, Symptoms
from fastnet.plumbing.wording import spell_score

LEARNED = ("healthy", "unfinished", "overfit", "weak")
FAILED = ("vanishing", "exploding", "dead", "saturated", "stalled")
VERDICTS = (*LEARNED, *FAILED, "pruned")


class Finding(NamedTuple):
    verdict: str
    evidence: str  # sentences, less the last full stop


def find(run: Symptoms) -> Finding:
    if run.status == "pruned":
        return Finding("pruned", f"Halving stopped it early, with {_standing(run)}")
    if run.status == "diverged":
        return _exploding(run, f"the run reached inf or NaN at step {run.last.step}")
    if not signs.fits_its_rows(run):
        return _fault(run) or _stalled(run)
    if found := _overfit(run) or _unfinished(run):
        return found
    # A network that stopped far short of a linear model is best described by what stopped it.
    fault = None if signs.reaches(run, run.score, signs.HALF_WAY) else _fault(run)
    return fault or _weak(run) or _healthy(run)


def _standing(run: Symptoms) -> str:
    if run.metric.endswith("loss"):
        return f"{run.metric} {run.loss:.3g} at step {run.step}, {_against(run.constant_loss)}"
    linear = "" if isnan(run.linear) else f" and a linear model's {spell_score(run.linear)}"
    return (
        f"{run.metric} {spell_score(run.score)} at step {run.step}, against a constant's "
        f"{round(run.chance, 3) + 0:.3f}{linear}"
    )


def _against(constant_loss: float) -> str:
    return f"against a constant's {constant_loss:.3g}"


def _training_loss(run: Symptoms) -> str:
    constant = _against(run.constant_train_loss)
    return f"a training loss of {run.train_loss:.3g} at step {run.step}, {constant}"


def _other_seed(run: Symptoms) -> str:
    return f"Another seed reached {spell_score(run.other_seeds)}"


def _no_signal(run: Symptoms) -> str:
    too = "" if isnan(run.linear) else ", as a linear model is"
    return f"On validation rows it is at chance{too}, so the data may hold no signal"


# Runs that learned


def _overfit(run: Symptoms) -> Finding | None:
    if not (signs.memorises(run) or signs.has_no_signal(run)):
        return None
    if run.val_fall > 0 and signs.is_worth_going_on(run):  # it has yet to reach its best
        return None
    fitted = f"It fits its training rows, with a loss of {run.train_loss:.3g} at step {run.step}"
    if signs.has_no_signal(run):
        return Finding("overfit", f"{fitted}. {_no_signal(run)}: {_standing(run)}")
    sorts_well = signs.skill(run.score, run.chance) >= signs.MOST_SCORE
    if signs.is_overconfident(run) and (signs.trails_linear(run) or not sorts_well):
        worse = f"its validation loss is {run.loss:.3g}, {_against(run.constant_loss)}"
        return Finding("overfit", f"{fitted}, but {worse}")
    if signs.is_past_its_best(run):
        best = f"{run.least_val_loss:.3g} at step {run.least_val_step}"
        return Finding(
            "overfit", f"{fitted}, but its validation loss rose from {best} to {run.loss:.3g}"
        )
    return None


def _unfinished(run: Symptoms) -> Finding | None:
    if not signs.is_worth_going_on(run):
        return None
    pace = f"The loss still fell by {1 - 2 ** -signs.pace(run):.0%} as the steps doubled"
    evidence = f"{pace}, to reach {_standing(run)}"
    if signs.behind(run, run.other_seeds) >= SLIGHT:
        evidence += f". {_other_seed(run)}"
    return Finding("unfinished", evidence)


def _weak(run: Symptoms) -> Finding | None:
    if signs.trails_linear(run):
        return Finding("weak", f"It settled below a linear model: {_standing(run)}")
    if signs.trails_its_seeds(run):
        return Finding("weak", f"{_other_seed(run)}, but this one settled at {_standing(run)}")
    if signs.loss_over_constant(run) >= 1:
        return Finding("weak", f"It has {_standing(run)}, but {_training_loss(run)}")
    return None


def _healthy(run: Symptoms) -> Finding:
    evidence = f"It learned: {_standing(run)}"
    if signs.is_overconfident(run):
        evidence += f". But it is overconfident, with a validation loss of {run.loss:.3g} "
        evidence += _against(run.constant_loss)
    return Finding("healthy", evidence)


# Runs that did not


def _exploding(run: Symptoms, outcome: str) -> Finding:
    first = run.first
    gradient = f"{first.most:.2g} in layer {first.most_at} at step {first.step}"
    if signs.is_steep(first):
        return Finding("exploding", f"The gradient norm was already {gradient}, and {outcome}")
    return Finding("exploding", f"The largest gradient norm was {gradient}, but {outcome}")


def _units(run: Symptoms, fault: str, moment: Moment) -> Finding:
    what = "units were 0 for every row" if fault == "dead" else "activations were saturated"
    share, layer = getattr(moment, fault), getattr(moment, f"{fault}_at")
    seen = f"{share:.0%} of the {what} in layer {layer} at step {moment.step}"
    if moment is run.first:
        return Finding(fault, f"From the start, {seen}")
    before = f"at step {run.first.step} the worst layer had {getattr(run.first, fault):.0%}"
    return Finding(fault, f"{seen}; {before}")


def _faint_start(run: Symptoms) -> Finding:
    first = run.first
    least = f"{first.least:.2g} in layer {first.least_at} at step {first.step}"
    faded = f"the last hidden layer's spread across rows was only {first.signal:.2g}"
    return Finding("vanishing", f"The gradient norm was {least}, and {faded}")


def _collapse(run: Symptoms) -> Finding:
    before, after = (f"{at.output_spread:.2g} at step {at.step}" for at in (run.first, run.last))
    spread = f"in layer {run.settings['depth'] + 1} their spread across rows"
    return Finding("vanishing", f"The outputs collapsed: {spread} fell from {before} to {after}")


def _fault(run: Symptoms) -> Finding | None:
    """Causes come before what follows from them: first the start, and then the course."""
    first, last = run.first, run.last
    if first.dead >= DEAD and last.dead >= DEAD:
        return _units(run, "dead", first)
    if first.saturated >= SATURATED and last.saturated >= SATURATED:
        return _units(run, "saturated", first)
    if signs.is_steep(first):
        return _exploding(run, f"it had {_training_loss(run)}")
    if signs.rose(run, run.end_loss, BLOWN_UP):
        return _risen(run)
    if signs.is_faint(run, first) and not (signs.is_unstable(run) or signs.collapsed(run)):
        return _faint_start(run)
    if last.saturated >= SATURATED and not signs.is_faint(run, last):
        return _units(run, "saturated", last)
    if last.dead >= DEAD:
        return _units(run, "dead", last)
    if signs.collapsed(run):
        return _collapse(run)
    if signs.rose(run, run.end_loss, WORSE) or signs.rose(run, run.peak_loss, BLOWN_UP**2):
        return _risen(run)
    return None


def _risen(run: Symptoms) -> Finding:
    peak = f"{run.peak_loss:.3g} by step {run.peak_step}"
    end = f"{run.end_loss:.3g} at step {run.last.step}"
    return _exploding(run, f"the loss rose from {run.first_loss:.3g} to {peak}, and was {end}")


def _stalled(run: Symptoms) -> Finding:
    first = run.first
    if run.last.step == first.step:
        norms = f"the layers' gradient norms are {first.least:.2g} to {first.most:.2g}"
        return Finding("healthy", f"Not trained. At step {first.step} {norms}")
    if signs.has_no_signal(run):
        return Finding("stalled", f"{_no_signal(run)}: {_standing(run)}")
    evidence = f"No layer shows a fault, but it has {_training_loss(run)}"
    if run.moved < signs.FAR:
        evidence += (
            f". By step {run.last.step} no layer had moved by over {run.moved:.2g} of its norm"
        )
    return Finding("stalled", evidence)
