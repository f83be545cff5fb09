"""Pausing a stack, looking inside it, storing it and going on."""

import pickle

import numpy as np
import pytest
from cases import problem

from fastnet.catalogue.optimizers import OPTIMIZERS
from fastnet.data.dataset import Rows
from fastnet.settings.config import parse_single, resolve
from fastnet.settings.table import SWEPT
from fastnet.training.scoring import Scorer
from fastnet.training.stack import Stack
from fastnet.training.timetable import Timetable

X, Y = (part.astype("f4") for part in problem(np.random.default_rng(0), "regression", 150, 6, 2))
TRAIN, VAL = Rows(X[:100], Y[:100]), Rows(X[100:], Y[100:])
EVERYTHING = {"norm": "batch", "dropout": 0.2, "schedule": "cosine", "patience": 4, "eval_every": 5}
EVERYTHING |= {"residual": True, "block": "pre_activation", "branch_scale": "learned"}


def under_way(settings, rates=(0.003, 0.03, 1e9)):
    given = parse_single({"hidden": "20-20", "steps": 70} | settings, SWEPT)
    configs = [resolve(given | {"lr": lr}, 6) for lr in rates]
    stack = Stack(configs, [7] * len(rates), 6, 2)
    stack.start()
    timetable = Timetable.of(configs[0], 100, 50)
    stack.begin(configs, timetable, "regression", TRAIN, Scorer(VAL, "regression", 2))
    return stack


def outcome(stack):
    stack.advance()
    return stack.statuses, stack.best_steps, stack.views(), stack.logs(), stack.val_scores


@pytest.mark.parametrize("settings", [{}, EVERYTHING], ids=len)
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_pauses_looks_and_snapshots_change_no_bit(optimizer, settings):
    settings = settings | {"optimizer": optimizer}
    stack = under_way(settings)
    for step in 0, 1, 4, 5, 17, 18, 40, 70:
        stack.advance(step)
        running = np.equal(stack.statuses, "running")
        assert (stack.steps[running] == step).all()
        stack.gradient(VAL, "regression"), stack.score(Scorer(VAL, "regression", 2)), stack.logs()
        if step in (5, 17):
            stored, stack = pickle.dumps([stack.snapshot(k) for k in range(3)]), under_way(settings)
            for run, snapshot in enumerate(pickle.loads(stored)):
                stack.restore(run, snapshot)
    np.testing.assert_equal(outcome(stack), outcome(under_way(settings)))


def test_a_paused_run_is_that_of_a_shorter_course():
    paused, short = under_way({}, [0.01]), under_way({"steps": 30}, [0.01])
    paused.advance(30), short.advance()
    np.testing.assert_equal(paused.views(), short.views())
    assert paused.logs()[0]["step"].tolist() == [*range(11), 15, 20]
    [(loss, gradient)] = paused.gradient(TRAIN, "regression")
    errors = paused.outputs(TRAIN.x)[0].T - TRAIN.y
    assert loss == pytest.approx(np.mean(errors**2), rel=1e-5)
    np.testing.assert_allclose(gradient.biases[-1], errors.mean(axis=0), rtol=1e-4)


def test_a_snapshot_of_another_shape_is_refused_and_changes_nothing():
    stack, other = under_way({}), under_way({"hidden": "20-21"})
    other.advance(5)
    with pytest.raises(ValueError, match="weights_2 is not float32 of shape"):
        stack.restore(0, other.snapshot(0))
    np.testing.assert_equal(outcome(stack), outcome(under_way({})))
