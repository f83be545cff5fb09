"""How long a run is, and which of its steps are logged and validated."""

from collections.abc import Iterator
from itertools import count, takewhile
from typing import NamedTuple

import numpy as np

from fastnet.kernels import records
from fastnet.settings.config import Config, Meaningless

# A forward pass costs a third of a training step, so at this ratio validation adds about 8%.
TRAINED_ROWS_PER_VALIDATED = 4
PATIENCE_EVALUATIONS = 20  # the fewest that a run gets by default, when they decide its end


def _thinning_steps() -> Iterator[int]:
    yield from (*range(11), 15, 20, 30, 40, 50, 60, 80)
    for power in count(1):
        yield from (n * 10**power for n in (*range(10, 20, 2), *range(20, 100, 5)))


def _round_up(n: float) -> int:
    return next(m * 10**power for power in count() for m in (1, 2, 5) if m * 10**power >= n)


class Timetable(NamedTuple):
    first: int
    last: int
    batch: int
    shortest_batch: int  # an epoch's last batch is dropped if it has fewer rows
    log_every: int | None
    eval_every: int | None  # steps that are validated, and so logged, whatever `log_every` is
    validate_multiples: int | None  # otherwise: logged steps that are multiples of this
    epoch: int  # its steps
    logs_epochs: bool = False  # whether the last step of each is logged too

    @classmethod
    def of(cls, config: Config, n_train: int, n_val: int, first: int = 0) -> Timetable:
        batch = (
            n_train if config["batch_size"] == "full" else min(int(config["batch_size"]), n_train)
        )
        if config.norm.across_batch and batch == 1:
            raise Meaningless("Batch norm needs at least 2 training rows.", "norm")
        if config["patience"] and not n_val:
            raise Meaningless(
                "patience watches the validation loss, and there are no validation rows. "
                "Hold some out, or leave patience out.",
                "patience",
            )
        # The statistics of a few rows would spoil batch norm's steps and its running values.
        shortest = max(2, -(-batch // 2)) if config.norm.across_batch else 1
        steps, epoch = config["steps"], n_train // batch + (n_train % batch >= shortest)
        if steps is None:
            steps = config["epochs"] * epoch
        affordable = _round_up(TRAINED_ROWS_PER_VALIDATED * n_val / batch) if n_val else None
        eval_every = config["eval_every"] if n_val else None
        if affordable and config["patience"] and not eval_every:
            eval_every = max(1, min(max(affordable, 10), steps // PATIENCE_EVALUATIONS))
        multiples = None if eval_every else affordable
        last = first + steps
        return cls(first, last, batch, shortest, config["log_every"], eval_every, multiples, epoch)

    def _multiples(self, every: int | None) -> range:
        return range(-(-self.first // every) * every, self.last, every) if every else range(0)

    def _logged(self) -> range | list[int]:
        if self.log_every:
            return self._multiples(self.log_every)
        return [s for s in takewhile(self.last.__gt__, _thinning_steps()) if s >= self.first]

    def _ends_of_epochs(self) -> range:
        return range(self.first + self.epoch - 1, self.last if self.logs_epochs else 0, self.epoch)

    def _parts(self) -> tuple[range | list[int], ...]:
        evaluated = self._multiples(self.eval_every)
        return [self.first, self.last], self._logged(), evaluated, self._ends_of_epochs()

    @property
    def most_rows(self) -> int:
        """A bound on len(marks()) that allocates nothing."""
        return sum(map(len, self._parts()))

    def marks(self, validate_last: bool) -> np.ndarray:
        steps = np.unique(np.concatenate([np.array(part, np.int64) for part in self._parts()]))
        marks = np.zeros(len(steps), records.Mark.dtype)
        marks["step"] = steps
        if every := self.eval_every or self.validate_multiples:
            marks["validate"] = (steps % every == 0) | (steps == self.first)
            marks["validate"][-1] = validate_last
        return marks
