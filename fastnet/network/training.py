"""Training a stack of networks that share a shape, an optimizer and a timetable."""

from collections.abc import Sequence

import numpy as np

from fastnet.catalogue.optimizers import OPTIMIZERS
from fastnet.data.dataset import Rows
from fastnet.kernels import loop, records
from fastnet.kernels.passes import optimizer_pass
from fastnet.kernels.records import CURVE_VALUES, LAYER_VALUES
from fastnet.network.cost import SLICE_SECONDS, step_seconds
from fastnet.network.engine import Engine, Progress, read_only, require
from fastnet.network.layout import Layout
from fastnet.network.scoring import Scorer, Scores, set_worst
from fastnet.network.timetable import Timetable
from fastnet.settings.config import Config
from fastnet.settings.table import SCHEDULES

STATUSES = np.array(records.STATUSES)
Columns = dict[str, np.ndarray]  # NaN where nothing was measured


def n_copies(config: Config) -> int:
    """Of the weights, in a state that can be trained with `config`."""
    return 2 + OPTIMIZERS[config["optimizer"]].n_states + bool(config["patience"])


def set_run_settings(runs: np.ndarray, configs: Sequence[Config], timetable: Timetable) -> None:
    """Make RUN records ready for a stretch of training. Their seeds and counters stay."""
    for name in "lr", "momentum", "weight_decay", "clip", "dropout", "warmup":
        runs[name] = [config.values[name] or 0 for config in configs]
    runs["total_steps"] = [config["total_steps"] or timetable.last for config in configs]
    runs["schedule"] = [SCHEDULES.index(config["schedule"]) for config in configs]
    for name in "n_logged", "loss_weight", "loss_sum", "loss_max", "waited", "careful":
        runs[name] = 0
    runs["status"], runs["best_step"], runs["suspect"] = records.RUNNING, -1, -1


class Training:
    """`states` and `runs` are changed in place. `config` gives what the runs share."""

    def __init__(
        self,
        config: Config,
        layout: Layout,
        timetable: Timetable,
        task: str,
        states: np.ndarray,
        runs: np.ndarray,
        start_rows: int = 0,
    ) -> None:
        self.config, self.layout, self.timetable = config, layout, timetable
        self.states, self.runs = states, runs
        self.engine = Engine(layout, layout.piece_for(timetable.batch), task)
        self.optimizer, size = OPTIMIZERS[config["optimizer"]], layout.n_weights
        self.engine.set(
            optimizer=optimizer_pass(self.optimizer, layout.dtype).address,
            first=size, moments=2 * size, moment_stride=size, best=states.shape[1] - size,
            batch=timetable.batch, last_step=timetable.last, patience=config["patience"] or 0,
            shortest_batch=timetable.shortest_batch, shuffled_for=-1,
            is_sgd=self.optimizer.is_sgd and layout.width_ratio == 1,
        )  # fmt: skip
        # Without patience, the final scores also serve as the last row's validation.
        self.marks = timetable.marks(validate_last=bool(config["patience"]))
        shape = len(runs), len(self.marks)
        self._curves = np.full((records.N_CURVE_VALUES, *shape), np.nan)
        self._layer_rows = np.full((len(LAYER_VALUES), *shape, len(layout.shapes)), np.nan)
        self.first_rows = np.zeros((len(runs), min(start_rows, timetable.batch)), np.int32)
        self.first_errors = np.zeros((*self.first_rows.shape, layout.sizes[-1]), np.float32)
        self._val_curve: Columns = {}
        self.val_scores: Scores = {}

    @property
    def diverged(self) -> np.ndarray:
        return self.runs["status"] == records.DIVERGED

    def mark_diverged(self, which: np.ndarray) -> None:
        self.runs["status"][which] = records.DIVERGED
        set_worst(self.val_scores, which)

    def _require_fit(self, train: Rows, val: Scorer | None) -> None:
        engine, n, cursor = self.engine, len(train.x), self.runs["cursor"]
        engine.require_states(self.states, n_copies(self.config))
        for rows in (train, val.rows) if val else (train,):
            engine.require_rows(*rows)
        require(len(self.runs) == len(self.states), "the number of runs")
        require(0 < self.timetable.batch <= n, "the batch size")
        require(((cursor >= 0) & (cursor < n)).all(), "the place in the epoch")
        require((self.runs["step"] == self.timetable.first).all(), "the first step")
        require(not val or val.n_outputs == self.layout.sizes[-1], "the validation scores")

    def run(self, train: Rows, val: Scorer | None = None, progress: Progress | None = None) -> None:
        engine, runs, size = self.engine, self.runs, self.layout.n_weights
        self._require_fit(train, val)
        if self.timetable.first == 0:
            self.states[:, size : 2 * size] = self.states[:, :size]
        cost = step_seconds(self.layout, self.timetable.batch, self.optimizer.n_states)
        budget = 1 + int(SLICE_SECONDS / cost)
        arguments = (
            *(engine.plan, engine.layers, self.layout.groups(self.config["optimizer"])),
            *(runs, self.states, engine.work, np.zeros(engine.scratch.n_sums)),
            *(np.arange(len(train.x), dtype=np.int32), engine.counting, *map(read_only, train)),
            *(map(read_only, val.rows) if val else (engine.nothing, engine.nothing)),
            *(val.curve_weights if val else np.empty(0), self.marks, self._curves),
            *(self._layer_rows, self.first_rows, self.first_errors),
        )
        if val and self.timetable.eval_every:
            validation = len(val.rows.x) / (3 * self.timetable.batch * self.timetable.eval_every)
            budget = 1 + int(budget / (1 + validation))
        at_start = runs.copy()
        weights_at_start = self.states[:, size : 2 * size]
        if self.timetable.first and self.optimizer.is_sgd:
            weights_at_start = self.states[:, :size].copy()
        while (runs["status"] == records.RUNNING).any():
            before = runs["step"].sum()
            loop.train(*arguments, budget)
            if progress:
                progress(cost * (runs["step"].sum() - before))
            if (spoilt := runs["status"] == records.SPOILT).any():
                # SGD took a step on a gradient that proved infinite. Go there again, with care.
                runs[spoilt], self.states[spoilt, :size] = (
                    at_start[spoilt],
                    weights_at_start[spoilt],
                )
                runs["careful"] |= spoilt
        if self.config["patience"]:
            self.states[~self.diverged, :size] = self.states[~self.diverged, -size:]
        # An update can overflow a weight that a saturated unit then hides from the loss.
        self.mark_diverged(~np.isfinite(self.states[:, :size]).all(axis=1))
        if val:
            self._validate(val, progress)

    def _validate(self, val: Scorer, progress: Progress | None) -> None:
        self.val_scores = self.score(val, progress)
        logged = {"loss": self._curves[records.VAL_LOSS]}
        if val.curve_metric:
            logged[val.curve_metric] = val.finish(val.curve_metric, self._curves[records.VAL_TALLY])
        for metric, values in logged.items():
            if not self.config["patience"]:
                values[~self.diverged, -1] = self.val_scores[metric][~self.diverged]
            self._val_curve[f"val_{metric}"] = values

    def score(self, scorer: Scorer, progress: Progress | None = None) -> Scores:
        scores = scorer(self.engine, self.states, progress)
        set_worst(scores, self.diverged)
        return scores

    def tables(self) -> tuple[Columns, Columns]:
        """The `curves` and `layers` rows. Column "run" numbers the runs of the stack."""
        n_runs, n_logged, n_layers = len(self.runs), self.runs["n_logged"], len(self.layout.shapes)
        steps = np.tile(self.marks["step"], (n_runs, 1))
        steps[np.arange(n_runs), n_logged - 1] = self.runs["step"]
        reached = np.arange(len(self.marks)) < n_logged[:, None]
        kept = slice(None) if reached.all() else reached
        curves = {
            "run": np.repeat(np.arange(n_runs, dtype=np.int32), n_logged),
            "step": steps[kept].ravel(),
        }
        layers = {name: np.repeat(values, n_layers) for name, values in curves.items()}
        layers["layer"] = np.tile(np.arange(1, n_layers + 1), len(curves["run"]))
        logged = dict(zip(CURVE_VALUES, self._curves[: records.VAL_TALLY])) | self._val_curve
        for name in CURVE_VALUES:
            curves[name] = (
                logged[name][kept].ravel()
                if name in logged
                else np.full(len(curves["run"]), np.nan)
            )
        for name, values in zip(LAYER_VALUES, self._layer_rows):
            layers[name] = values[kept].ravel()
        return curves, layers
