"""What a run's symptoms show, as yes or no. Verdicts and advice both rest on these."""

from math import cbrt, inf, isnan, nan, sqrt

from fastnet.diagnosis import usual
from fastnet.diagnosis.changes import batch_rows
from fastnet.diagnosis.scores import CLEAR, SLIGHT, luck, margin
from fastnet.diagnosis.symptoms import Moment, Symptoms

# Shares of the way from a constant predictor to a perfect one
SOME_LOSS, SOME_SCORE, HALF_WAY, MOST_SCORE = 0.1, 0.25, 0.5, 2 / 3
UNMOVED, FAR = 1e-3, 0.1  # the furthest that a layer went, over its weight norm
WORSE, BLOWN_UP = 3, 10  # one loss over another
FAINT = 0.03  # the last hidden layer's spread across rows; a sound one has 0.1 to 1
LARGE, STEEP = 100, 30  # a gradient norm, and one over the output layer's
DEAD, SATURATED = 0.9, 0.5  # shares of the worst layer

# Fitted by experiment, on the tuning set of benchmarks/suites.py
STANDSTILL, WORTH_GOING_ON = 0.01, 0.044
GAIN_SCALE, LEAST_MOVED = 1.3, 0.03
BEYOND_LINEAR, BEYOND_ITSELF = 0.4, 0.75  # shares of an error that a network may hope to remove
USUAL_JITTER, JITTER_POWER = 4, 0.15
CATCHING_LINEAR, CATCHING_SEEDS = 0.05, 0.75  # shares of the way to each


def skill(score: float, chance: float) -> float:
    """The share of the way from a constant predictor's score to a perfect one."""
    return (score - chance) / (1 - chance) if chance < 1 else nan


def loss_over_constant(run: Symptoms) -> float:
    """On the training rows."""
    return run.train_loss / run.constant_train_loss if run.constant_train_loss else nan


def is_linear(run: Symptoms) -> bool:
    return run.settings["activation"] == "identity" and run.settings["norm"] in ("none", "batch")


def has_validation(run: Symptoms) -> bool:
    return run.metric.startswith("val")


def reaches(run: Symptoms, score: float, share: float) -> bool:
    """Whether a score gets that share of the way from chance to a linear model's.

    Without one, many classes are held against a perfect score, and other tasks against none.
    """
    goal = run.linear
    if isnan(goal):
        goal = 1 if run.n_outputs > 2 and run.metric.endswith("accuracy") else -inf
    return score - run.chance >= share * (goal - run.chance)


def fits_its_rows(run: Symptoms) -> bool:
    """Whether training brought it somewhere. On noisy data, a little may be all there is."""
    loss, sorting = loss_over_constant(run), skill(run.train_score, run.train_chance)
    if run.moved < UNMOVED:  # a random start can do fairly well by luck
        return loss <= 1 - HALF_WAY
    if not reaches(run, max(run.score, run.train_score), SOME_SCORE):
        return False  # telling two groups of ten classes apart already takes 30% off the loss
    if loss <= 1 - SOME_LOSS:
        return True
    if loss < 1 and has_validation(run) and run.loss < run.constant_loss:
        return not is_at_chance(run, run.score)
    is_under_way = not is_at_chance(run, run.score) and is_worth_going_on(run)
    return loss < BLOWN_UP and (is_under_way or (sorting >= HALF_WAY and run.moved >= FAR))


def is_at_chance(run: Symptoms, score: float) -> bool:
    """So is one that was not measured."""
    return not score - run.chance >= max(luck(run.chance, run.n_rows), SLIGHT)


def has_no_signal(run: Symptoms) -> bool:
    """Whether it found patterns in its own rows that do not hold on others, and nor does a line."""
    if not (loss_over_constant(run) < 1 - SLIGHT and run.loss > (1 - SLIGHT) * run.constant_loss):
        return False
    return is_at_chance(run, run.score) and is_at_chance(run, run.linear)


def trails_linear(run: Symptoms) -> bool:
    return run.linear - run.score >= margin(run.score, run.n_rows)


def trails_its_seeds(run: Symptoms) -> bool:
    return run.other_seeds - run.score >= 2 * margin(run.score, run.n_rows)


def is_overconfident(run: Symptoms) -> bool:
    """Whether of all that it gained on a constant's loss, next to nothing holds on other rows."""
    gain = 1 - loss_over_constant(run)
    return gain >= SOME_LOSS and run.loss >= (1 - SOME_LOSS * gain) * run.constant_loss


def is_past_its_best(run: Symptoms) -> bool:
    """Patience goes back to the best step. A loss on classes also rises by confidence alone."""
    rise = (run.loss - run.least_val_loss) / (run.constant_loss or 1)
    if run.settings["patience"] or not run.train_score - run.score >= 2 * CLEAR:
        return False
    if trails_linear(run):
        return rise >= CLEAR
    return run.metric.endswith("r2") and rise >= 2 * CLEAR


def memorises(run: Symptoms) -> bool:
    """Whether it does far better on its own rows than on others."""
    has_gap = run.train_score - max(run.score, run.train_chance) >= 3 * CLEAR
    return has_gap or is_overconfident(run) or is_past_its_best(run)


def steps_made(run: Symptoms) -> int:
    return run.last.step - run.first.step


def has_run_out_of_rate(run: Symptoms) -> bool:
    total = run.settings["total_steps"]
    return total is not None and total <= run.last.step


def pace(run: Symptoms) -> float:
    """How fast the loss still falls. Luck alone seldom lowers it on both kinds of rows, but it
    often hides some of the fall on the validation rows, which are fewer."""
    if isnan(run.val_fall) or run.val_fall >= run.train_fall:
        return run.train_fall
    return sqrt(run.train_fall * run.val_fall) if run.val_fall > 0 else run.val_fall


def behind(run: Symptoms, score: float) -> float:
    return score - run.score if score > run.score else 0


def _at_most_one(loss: float, other: float) -> float:
    return loss / other if loss < other else 1


def _room(run: Symptoms) -> float:
    """What is left to gain. On most tables much of a linear model's error is noise, so a run that
    is level with one has less than a run that is behind it, or that has shown the data to bend."""
    left = 1 - run.train_score
    if isnan(run.linear):
        return BEYOND_ITSELF * left
    return min(left, abs(run.score - run.linear) + BEYOND_LINEAR * (1 - run.linear))


def _features_found(run: Symptoms) -> float:
    """How far its first layer has come, up to 1. One that is held still has no further to go."""
    if run.first_moved < LEAST_MOVED * run.moved:
        return 1
    return min(max(run.first_moved, LEAST_MOVED), 1)


def _jitter(run: Symptoms) -> float:
    """The noise in its steps, which grows as the rate over the batch. It is 1 in most runs."""
    rate = usual.relative_rate(run.settings)
    return max(rate * usual.BATCH / batch_rows(run.settings, run.n_train) / USUAL_JITTER, 1)


def forecast(run: Symptoms) -> float:
    """About how much five times the steps should add to its score.

    It takes a share of its room: the more, the faster its loss falls and the less its first layer
    has moved, as such a network has yet to find its features. A fall tells most near a constant's
    loss. Far below that little is left, and far above it the outputs only shrink. A run that still
    improves also catches up with a linear model and with its better seeds. Where the steps are
    noisy, some of any fall is luck.
    """
    if run.status in ("stopped", "diverged") or has_run_out_of_rate(run):
        return 0.0
    if not (falling := pace(run)) > STANDSTILL:
        return 0.0
    if is_linear(run) and not isnan(run.linear):
        return run.linear - run.score
    below = _at_most_one(run.loss, run.constant_loss)
    above = _at_most_one(run.constant_train_loss, run.end_loss)
    share = GAIN_SCALE * min(falling, 1) * sqrt(below) * above / cbrt(_features_found(run))
    catching_up = CATCHING_LINEAR * behind(run, run.linear)
    catching_up += CATCHING_SEEDS * behind(run, run.other_seeds)
    return (share * _room(run) + catching_up) / _jitter(run) ** JITTER_POWER


def is_worth_going_on(run: Symptoms) -> bool:
    return forecast(run) >= WORTH_GOING_ON


def is_faint(run: Symptoms, moment: Moment) -> bool:
    """Whether the hidden layers map all rows nearly alike. One row alone has no spread."""
    return moment.signal < FAINT and run.settings["batch_size"] != "1"


def is_steep(moment: Moment) -> bool:
    return moment.most > LARGE or moment.most > max(LARGE / 10, STEEP * moment.output_gradient)


def starts_large(run: Symptoms) -> bool:
    is_loud = run.first_loss > BLOWN_UP * run.constant_train_loss or run.first_loss == inf
    return is_loud or is_steep(run.first) or run.first.saturated >= SATURATED


def rose(run: Symptoms, loss: float, factor: float) -> bool:
    return loss > factor * max(run.first_loss, run.constant_train_loss)


def is_unstable(run: Symptoms) -> bool:
    """Where the weights hardly moved, a peak in the loss is only that of a far-out row."""
    return run.status == "diverged" or (rose(run, run.peak_loss, BLOWN_UP) and run.moved >= FAR)


def collapsed(run: Symptoms) -> bool:
    """Whether outputs that told rows apart at first have come to be the same for all.

    For a linear model, that is simply the best answer to data with no slope.
    """
    before = 0 if is_linear(run) else min(run.first.output_spread, 1)
    return before > FAINT / 3 and run.last.output_spread < FAINT * before
