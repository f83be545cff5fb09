"""A network as a fit left it, kept so that the fit can be judged later."""

from collections import defaultdict
from itertools import chain

import numpy as np

from fastnet.data.dataset import Rows, Split
from fastnet.diagnosis.advice import Verdict, judge
from fastnet.diagnosis.changes import spell_changes
from fastnet.diagnosis.scores import judged_scores
from fastnet.diagnosis.symptoms import Columns, symptoms
from fastnet.plumbing.blas import one_blas_thread
from fastnet.settings.table import OBJECTIVE
from fastnet.training.baselines import baseline_scores
from fastnet.training.scoring import Scorer
from fastnet.training.stack import Stack

MOST_CELLS = 2**23  # of the training rows that are held on to; of more, a sample
ROWS_PER_FEATURE = 10  # with fewer, a linear model would only memorise a sample


class Ending:
    """It copies the weights, which a later fit may change."""

    def __init__(self, stack: Stack, split: Split) -> None:
        [self._config], [self._status] = stack.configs, stack.statuses
        self._sizes, self._task = stack.layout.sizes, split.preparation.task
        self._train, self._val, self._has_linear = split.train, stack.course.val, True
        (n_rows, n_features), size = split.train.x.shape, split.train.x.size
        if size > MOST_CELLS:
            picks = np.random.default_rng(0).choice(n_rows, MOST_CELLS // n_features, replace=False)
            self._train = Rows(*(array[picks] for array in split.train))
            self._has_linear = len(picks) >= ROWS_PER_FEATURE * n_features
        self._parameters = [array.copy("K") for array in chain(*stack.views(0))]
        self._class_weights, self._cores = stack.class_weights, stack.cores
        self._steps = {"steps_done": stack.steps[0], "best_step": stack.best_steps[0]}

    def _row(self) -> dict[str, np.ndarray]:
        """The columns of `runs` that a verdict needs."""
        n_features, *_, n_outputs = self._sizes
        stack = Stack([self._config], [0], n_features, n_outputs, copies=1)
        for view, array in zip(chain(*stack.views(0)), self._parameters):
            view[...] = array
        train = Scorer(self._train, self._task, n_outputs)
        objective = {name: self._config[name] for name in OBJECTIVE}
        stack.class_weights, stack.cores = self._class_weights, self._cores
        with one_blas_thread():
            cells = baseline_scores(train, self._val, self._has_linear, **objective) | self._steps
        for rows, scorer in {"train": train, "val": self._val}.items():
            cells[f"n_{rows}"] = len(scorer.rows.x) if scorer else 0
            if scorer:
                cells |= {f"{rows}_{name}": v[0] for name, v in stack.score(scorer).items()}
        row: dict[str, np.ndarray] = defaultdict(lambda: np.array([np.nan]))
        row.update({name: np.array([cell]) for name, cell in cells.items() if cell is not None})
        status = self._status if np.isfinite(cells["train_loss"]) else "diverged"
        others = objective | {"status": status, "n_outputs": n_outputs}
        row.update({name: np.array([cell]) for name, cell in others.items()})
        return row

    def verdict(self, curves: Columns, layers: Columns, standardize: bool | None) -> Verdict:
        row = self._row()
        row.update(judged_scores(row))
        settings = {**self._config, "standardize": standardize, "rule": self._config.optimizer}
        [run] = symptoms([settings], row, curves, layers)
        verdict = judge(run)
        if "hidden" not in verdict.changes:
            return verdict
        # Neither a network nor an estimator takes the two that repeat it.
        changes = {name: v for name, v in verdict.changes.items() if name not in ("depth", "width")}
        evidence = verdict.evidence.removesuffix(f"{verdict.advice}.")
        advice = spell_changes(changes)
        return Verdict(verdict.verdict, f"{evidence}{advice}.", advice, changes)
