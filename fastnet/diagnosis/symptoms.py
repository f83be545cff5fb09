"""The few numbers of each run that a verdict rests on, and the layers and steps they come from.

Tables are plain arrays here, since pandas would take longer than a small fit does. Column `run` of
`curves` and `layers` counts the runs from 0, and their rows are in the order of run, step, layer.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

Columns = Mapping[str, np.ndarray]
Settings = Mapping[str, Any]  # as `runs` spells them, with None for null; `rule` is the Optimizer

RUN_COLUMNS: tuple[str, ...] = ("status", "steps_done", "best_step", "n_train", "n_outputs")
RUN_COLUMNS += ("train_loss", "constant_train_loss")
CURVE_COLUMNS = ("step", "mean_loss", "max_loss", "val_loss")
LAYER_COLUMNS = (
    *("step", "layer", "grad_norm", "weight_norm", "distance_from_init", "z_std", "act_std"),
    *("act_spread", "dead_fraction", "saturated_fraction"),
)


class Moment(NamedTuple):
    """The layers at one step. Each `_at` is the layer in which that extreme was seen."""

    step: int
    dead: float
    dead_at: int
    saturated: float
    saturated_at: int
    least: float  # gradient norm
    least_at: int
    most: float
    most_at: int
    output_gradient: float
    gradient: float  # the norm over all layers
    weights: float  # likewise
    signal: float  # the spread across rows of the last hidden layer
    outputs: float  # their spread over all entries
    output_spread: float  # across rows


class Symptoms(NamedTuple):
    """One run. What was not measured is NaN, which fits no rule."""

    settings: Settings
    first: Moment
    last: Moment
    status: str
    step: int  # of the final scores: with patience, the best
    n_train: int
    n_outputs: int

    # On validation rows if there are any, as `judged_scores` chooses
    metric: str
    n_rows: float  # fewer where a class is rare
    score: float
    chance: float  # a constant predictor's score
    linear: float
    other_seeds: float  # what a good seed of this configuration scores on these rows
    loss: float
    constant_loss: float

    train_score: float
    train_chance: float
    train_loss: float
    constant_train_loss: float

    # From the curves
    first_loss: float
    end_loss: float  # of the last batches
    peak_loss: float
    peak_step: int
    least_val_loss: float
    least_val_step: int
    val_fall: float  # lately, in halvings of the loss for each doubling of the steps
    train_fall: float

    # From the layers
    moved: float  # the furthest that a layer went, over its weight norm
    first_moved: float  # how far the first layer went
    input_gain: float  # the spread of the first z, over its weights' norm
    are_alike: bool  # whether the first layer's units all end with one mean


class _Groups:
    """The rows of each run. Every run has at least one."""

    def __init__(self, run: np.ndarray) -> None:
        self.run = run
        self.firsts = np.flatnonzero(np.diff(run, prepend=-1))
        self.lasts = np.append(self.firsts[1:], len(run)) - 1

    def sum(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.firsts, dtype=float)

    def extreme(
        self, pick: np.ufunc, values: np.ndarray, places: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """What np.fmax or np.fmin picks, and the first place that has it."""
        found = pick.reduceat(values, self.firsts)
        matching = np.where(values == found[self.run], places, places.max())
        return found, np.minimum.reduceat(matching, self.firsts)


def _at_steps(layers: Columns, steps: np.ndarray) -> tuple[Columns, _Groups]:
    rows = np.flatnonzero(layers["step"] == steps[layers["run"]])
    return {name: layers[name][rows] for name in LAYER_COLUMNS}, _Groups(layers["run"][rows])


def _moments(layers: Columns, each: _Groups) -> Iterator[Moment]:
    layer, gradient, spread = layers["layer"], layers["grad_norm"], layers["act_spread"]
    columns = (
        layers["step"][each.firsts],
        *each.extreme(np.fmax, layers["dead_fraction"], layer),
        *each.extreme(np.fmax, layers["saturated_fraction"], layer),
        *each.extreme(np.fmin, gradient, layer),
        *each.extreme(np.fmax, gradient, layer),
        gradient[each.lasts],
        np.sqrt(each.sum(gradient**2)),
        np.sqrt(each.sum(layers["weight_norm"] ** 2)),
        np.where(each.lasts > each.firsts, spread[each.lasts - 1], np.nan),
        layers["z_std"][each.lasts],
        spread[each.lasts],
    )
    return map(Moment._make, zip(*(column.tolist() for column in columns)))


def _val_fall(curves: Columns, done: np.ndarray, each: _Groups) -> np.ndarray:
    """From the lowest loss in the first half of the steps to the lowest in their second half."""
    early, late = (
        np.fmin.reduceat(np.where(rows, curves["val_loss"], np.nan), each.firsts)
        for rows in (done <= 1 / 2, done > 1 / 2)
    )
    return np.log2(early / late)


def _train_fall(curves: Columns, done: np.ndarray, each: _Groups) -> np.ndarray:
    """From the second quarter of the steps to their second half. A row counts by its batches."""
    before = np.roll(done, 1)
    before[each.firsts] = done[each.firsts]

    def mean_loss(start: float, end: float) -> np.ndarray:
        overlap = (np.minimum(done, end) - np.maximum(before, start)).clip(0)
        return each.sum(overlap * curves["mean_loss"]) / each.sum(overlap)

    return np.log2(mean_loss(1 / 4, 1 / 2) / mean_loss(1 / 2, 1))


def _course(curves: Columns, each: _Groups) -> dict[str, np.ndarray]:
    step, found = curves["step"], {}
    done = step / step[each.lasts][each.run]
    found["first_loss"], found["end_loss"] = curves["mean_loss"][[each.firsts, each.lasts]]
    found["peak_loss"], found["peak_step"] = each.extreme(np.fmax, curves["max_loss"], step)
    least = each.extreme(np.fmin, curves["val_loss"], step)
    found["least_val_loss"], found["least_val_step"] = least
    found["val_fall"] = _val_fall(curves, done, each)
    found["train_fall"] = _train_fall(curves, done, each)
    return found


@np.errstate(all="ignore")  # diverged runs bring inf, and runs of no steps 0 / 0
def symptoms(
    settings: Iterable[Settings], runs: Columns, curves: Columns, layers: Columns
) -> Iterator[Symptoms]:
    """runs: with the columns of `judged_scores`, and `other_seeds`. Of `layers`, only each run's
    first and last step are needed."""
    logged = _Groups(curves["run"])
    first, each = _at_steps(layers, curves["step"][logged.firsts])
    last, _ = _at_steps(layers, curves["step"][logged.lasts])
    moved = np.nan_to_num(last["distance_from_init"] / last["weight_norm"])
    std, spread = last["act_std"][each.firsts], last["act_spread"][each.firsts]
    found = {
        **_course(curves, logged),
        "step": np.fmin(runs["best_step"], runs["steps_done"]).astype(int),
        "moved": np.maximum.reduceat(moved, each.firsts),
        "first_moved": moved[each.firsts],
        "input_gain": (first["z_std"] / first["weight_norm"])[each.firsts],
        "are_alike": std - spread < 1e-9 * std,
    }
    columns = ((found if name in found else runs)[name].tolist() for name in Symptoms._fields[3:])
    return map(Symptoms._make, zip(settings, _moments(first, each), _moments(last, each), *columns))
