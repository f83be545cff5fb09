"""What `Network.fit` returns."""

from functools import cached_property
from typing import TYPE_CHECKING

from fastnet.training.logbook import Columns
from fastnet.training.stack import Stack

if TYPE_CHECKING:
    import pandas as pd


def _frame(columns: Columns) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame({name: values for name, values in columns.items() if name != "run"})


class History:
    """One call's rows of the `curves` and `layers` tables, and how it ended.

    Attributes:
        status: "completed", "stopped" by patience, or "diverged".
        steps_done: By the network in all, earlier calls included.
        best_step: With patience, the step whose weights were kept.
    """

    def __init__(self, stack: Stack) -> None:
        [self.status], [self.best_step] = stack.statuses, stack.best_steps
        self.steps_done = int(stack.steps[0])
        self._curves, self._layers = stack.logs()

    @cached_property
    def curves(self) -> "pd.DataFrame":
        """A row for each logged step."""
        return _frame(self._curves)

    @cached_property
    def layers(self) -> "pd.DataFrame":
        """A row for each logged step and layer."""
        return _frame(self._layers)

    def __repr__(self) -> str:
        loss = self._curves["loss"][-1]
        return f"<History: {self.status} at step {self.steps_done:,}, with a loss of {loss:.4g}>"
