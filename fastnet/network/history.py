"""What `Network.fit` returns."""

from functools import cached_property
from typing import Any

import numpy as np
lazy import pandas as pd

from fastnet.data.dataset import Split
from fastnet.diagnosis.advice import Verdict
from fastnet.network.ending import Ending
from fastnet.training.logbook import Columns
from fastnet.training.stack import Stack


def _frame(columns: Columns) -> pd.DataFrame:
    return pd.DataFrame({name: values for name, values in columns.items() if name != "run"})


class History:
    """One call's rows of the `curves` and `layers` tables, and how it ended.

    Attributes:
        status: "completed", "stopped" by patience, or "diverged".
        steps_done: By the network in all, earlier calls included.
        best_step: With patience, the step whose weights were kept.
        standardize: Whether fastnet scaled the rows; None where that was not its to do.
    """

    def __init__(self, stack: Stack, split: Split) -> None:
        [self.status], [self.best_step] = stack.statuses, stack.best_steps
        self.steps_done = int(stack.steps[0])
        self._curves, self._layers = stack.logs()
        self._timetable, self._n_rows = stack.course.timetable, len(split.train.x)
        self._ending = Ending(stack, split)
        self.standardize = True if split.preparation.encoder else None

    @cached_property
    def curves(self) -> pd.DataFrame:
        """A row for each logged step."""
        return _frame(self._curves)

    @cached_property
    def layers(self) -> pd.DataFrame:
        """A row for each logged step and layer."""
        return _frame(self._layers)

    @cached_property
    def verdict(self) -> Verdict:
        """What became of this fit: `verdict`, `evidence`, `advice` and `changes`.

        It is worked out when first asked for, from the weights as the fit left them.

        >>> net = fastnet.Network([1, 8, 1], task="regression")
        >>> net.fit([[-1], [0], [1]], [1, -1, 1], lr=1e-9).verdict.changes
        {'lr': 0.002}
        """
        verdict = self._ending.verdict(self._curves, self._layers, self.standardize)
        del self._ending
        return verdict

    @property
    def last_loss(self) -> float:
        """The mean over the last batches before the weights that were kept."""
        step = self.steps_done if self.best_step is None else self.best_step
        return float(self._curves["mean_loss"][self._curves["step"] == step][0])

    def epoch_losses(self) -> list[float]:
        """The mean loss over the rows of each epoch, if their last steps were logged."""
        timetable, is_taken = self._timetable, self._curves["step"] < self.steps_done
        epochs, steps = np.divmod(self._curves["step"][is_taken] - timetable.first, timetable.epoch)
        seen = np.minimum((steps + 1) * timetable.batch, self._n_rows)
        rows = np.where(np.diff(epochs, prepend=-1), seen, np.diff(seen, prepend=0))
        sums = np.bincount(epochs, rows * self._curves["mean_loss"][is_taken])
        return (sums / np.bincount(epochs, rows)).tolist()

    def __getstate__(self) -> dict[str, Any]:
        """With the verdict, and so without the rows."""
        return {"verdict": self.verdict} | vars(self)

    def __repr__(self) -> str:
        loss = self._curves["loss"][-1]
        return f"<History: {self.status} at step {self.steps_done:,}, with a loss of {loss:.4g}>"
