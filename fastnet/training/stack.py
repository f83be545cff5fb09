"""Runs in progress."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import repeat, starmap
from typing import NamedTuple

import numpy as np

from fastnet.catalogue.optimizers import MAX_STATES, coefficients
from fastnet.data.dataset import Rows
from fastnet.kernels import callbacks, records
from fastnet.kernels.bundles import Logs, Order, Runs, Samples, Validation
from fastnet.kernels.engine import Engine, require
from fastnet.kernels.inference import Inferred
from fastnet.kernels.layout import Parameters, copy_layout
from fastnet.kernels.loop import Limits
from fastnet.kernels.records import DIVERGED, RUNNING, SPOILT
from fastnet.kernels.scores import tallies_size
from fastnet.plumbing.aligned import aligned_zeros
from fastnet.plumbing.cores import SpareCores, process_cores
from fastnet.settings.config import Config, columns_of
from fastnet.training import cost, initialize, logbook, memory
from fastnet.training.initialize import Scales
from fastnet.training.logbook import Columns
from fastnet.training.objective import balancing_weights, row_weights
from fastnet.training.scoring import Scorer, Scores, set_worst
from fastnet.training.snapshot import Snapshot
from fastnet.training.timetable import Timetable

Progress = Callable[[float], None]  # told of seconds of estimated work; may raise to stop it

# The copies in a run's state. The optimizer's follow the first, and the best comes last.
LIVE, FIRST, MOMENTS, BEST = 0, 1, 2, -1
MOST_COPIES = MOMENTS + MAX_STATES + 1
KEPT_PROBE = 2**20  # rows times parameters, below which setting out is most of a gradient's time
ALONE = nullcontext()
TIMING = ("total_steps", "schedule")
COUNTERS = ("step", "updates", "epoch", "cursor")  # of `Run`: those that outlast a course
# Those that start afresh with each course
FRESH = dict.fromkeys(("n_logged", "loss_sum", "loss_weight", "loss_max", "waited", "careful"), 0)
FRESH |= {"status": RUNNING, "best_step": -1, "best_loss": 0, "suspect": -1}


def n_copies(config: Config) -> int:
    return MOMENTS + config.optimizer.n_states + bool(config["patience"])


class _Course(NamedTuple):
    """One stretch of training: from `Stack.begin` to a last step, on one set of rows."""

    timetable: Timetable
    engine: Engine
    groups: np.ndarray
    samples: Samples
    order: Order
    val: Scorer | None
    validation: Validation
    logs: Logs


class Stack:
    """Runs that agree in every `stacked` setting, and so go through the kernels together.

    `start` draws their weights, `begin` sets them on a course, and `advance` takes them along it,
    at once or with pauses. A later `begin` goes on from where they are.
    """

    def __init__(
        self,
        configs: Sequence[Config],
        seeds: Sequence[int],
        n_features: int,
        n_outputs: int,
        copies: int | None = None,
    ) -> None:
        """All weights are 0. copies: room in each state, if later courses may need more."""
        self.configs, self.seeds = configs, seeds
        self.layout = layout = copy_layout(configs[0], n_features, n_outputs)
        shape = len(seeds), (copies or n_copies(configs[0])) * layout.size
        if copies:  # a sweep has asked for all its stacks before it trains
            memory.require_room(shape[0] * shape[1] * layout.dtype.itemsize, layout.n_params)
        self._states = aligned_zeros(shape, layout.dtype)
        self._records = np.zeros(len(seeds), records.Run.dtype)
        self._records["seed"] = seeds
        self._row_seconds = len(seeds) * cost.row_seconds(layout)
        self.scales: list[Scales] = []
        self.twins = list(range(len(seeds)))  # for each run, the first that has the same start
        self.awaits_rows = False  # whether an init is still to be rescaled on data
        self.epoch_shape = (0, 0)  # the rows and the batch size that `cursor` counts in
        self.class_weights: np.ndarray | None = None  # in every loss, from the last course's rows
        self.val_scores: Scores = {}  # final, once every run has ended
        self.cores: SpareCores | None = None  # for large networks to borrow; else the process's
        self._course: _Course | None = None
        self._is_finished = False
        self._named_views: dict[str, dict[str, np.ndarray]] = {}  # by prefix; of all the runs
        self._idle_engines: list[Engine] = []
        self._last_probe: dict[tuple[object, ...], tuple[np.ndarray, _Course]] = {}

    # Looking inside

    def _copy(self, which: int) -> np.ndarray:
        return self._states.reshape(len(self._states), -1, self.layout.size)[:, which]

    def views(self, run: int | slice = slice(None)) -> Parameters:
        """Writable. Of all the runs, each array has a first axis over them."""
        return self.layout.views(self._copy(LIVE)[run])

    @property
    def steps(self) -> np.ndarray:
        return self._records["step"].copy()

    @property
    def statuses(self) -> list[str]:
        return [records.STATUSES[status] for status in self._records["status"].tolist()]

    @property
    def best_steps(self) -> list[int | None]:
        return [step if step >= 0 else None for step in self._records["best_step"].tolist()]

    @property
    def n_logged(self) -> np.ndarray:
        return self._records["n_logged"].copy()

    @property
    def course(self) -> _Course:
        if self._course is None:
            raise RuntimeError("This stack is on no course. Call begin first.")
        return self._course

    def logs(self) -> tuple[Columns, Columns]:
        """The rows of `curves` and `layers` that this course has made so far."""
        course, status = self.course, self._records["status"]
        steps_done = np.where(status == RUNNING, -1, self.steps)
        curves, layers = logbook.as_columns(course.logs, self.n_logged, steps_done, course.val)
        if not self.configs[0]["patience"]:  # the final scores serve as the last validation
            scored = status != DIVERGED
            last_rows = (self.n_logged.cumsum() - 1)[scored]
            for metric, values in self.val_scores.items():
                if f"val_{metric}" in curves:
                    curves[f"val_{metric}"][last_rows] = values[scored]
        return curves, layers

    # Starting

    def start(self) -> None:
        """Draw the first weights. Runs that differ only in how they go on to train share them."""
        views, live = self.views(), self._copy(LIVE)
        scales: dict[tuple[object, ...], Scales] = {}
        firsts: dict[tuple[int, int], int] = {}
        for number, (config, seed) in enumerate(zip(self.configs, self.seeds)):
            if (key := config.start_key) not in scales:
                scales[key] = initialize.scales(config, self.layout)
            self.scales.append(scales[key])
            self.twins[number] = twin = firsts.setdefault((id(scales[key]), seed), number)
            if twin == number:
                initialize.draw_parameters(config, scales[key], seed, views, number)
            else:
                live[number] = live[twin]
        self.awaits_rows = any(config.init.rescales_on_data for config in self.configs)

    def calibrate(self, x: np.ndarray, batch: int) -> None:
        """Finish the inits that rescale on the first rows that a network sees."""
        if not (self.awaits_rows and len(x)):
            return
        live = self._copy(LIVE)
        for number, (config, twin) in enumerate(zip(self.configs, self.twins)):
            if config.init.rescales_on_data and twin == number:
                rows = initialize.calibration_rows(x, batch, self.seeds[number])
                initialize.calibrate(self.layout, self.scales[number], live[number], rows)
            elif config.init.rescales_on_data:
                live[number] = live[twin]
        self.awaits_rows = False

    def begin(
        self,
        configs: Sequence[Config],
        timetable: Timetable,
        task: str,
        train: Rows,
        val: Scorer | None = None,
        weights: np.ndarray | None = None,
    ) -> None:
        """Set out on a course. Another optimizer than the last starts from an empty state.

        weights: of the training rows, with a mean of 1.
        """
        require(self._states.shape[1] >= n_copies(configs[0]) * self.layout.size, "the optimizer")
        require((self._records["step"] == timetable.first).all(), "the first step")
        self.calibrate(train.x, timetable.batch)
        self.class_weights = self._balancing(configs[0], train, weights)
        course = self._set_out(self._records, configs, timetable, task, len(train.x), val)
        self._course = course._replace(samples=self._weighted(course.engine, train, weights))
        if configs[0].optimizer != self.configs[0].optimizer:
            for state in range(configs[0].optimizer.n_states):
                self._copy(MOMENTS + state)[:] = 0
            self._records["updates"] = 0
        if timetable.first == 0:
            self._copy(FIRST)[:] = self._copy(LIVE)
        self.configs, self.val_scores, self._last_probe = configs, {}, {}
        self.epoch_shape, self._is_finished = (len(train.x), timetable.batch), False

    def end(self) -> None:
        """Let go of the course's rows, logs and scratch space."""
        self._course = None

    def _balancing(
        self, config: Config, rows: Rows, weights: np.ndarray | None = None
    ) -> np.ndarray | None:
        if config["class_weight"] != "balanced":
            return None
        return balancing_weights(rows.y, self.layout.sizes[-1], weights)

    def _weighted(self, engine: Engine, rows: Rows, weights: np.ndarray | None = None) -> Samples:
        return engine.samples(*rows, row_weights(rows.y, self.class_weights, weights))

    def _set_out(
        self,
        runs: np.ndarray,
        configs: Sequence[Config],
        timetable: Timetable,
        task: str,
        n: int,
        val: Scorer | None,
    ) -> _Course:
        """Make a course for n rows that are still to come, and make the records `runs` ready."""
        layout, config = self.layout, configs[0]
        optimizer = config.optimizer
        engine = Engine(layout, layout.piece_for(timetable.batch), task, optimizer=optimizer)
        cells = columns_of(configs, (*records.RUN_SETTINGS, *optimizer.hyperparameters, *TIMING))
        ends_apart = {*cells["input_lr_scale"], *cells["output_lr_scale"]} != {1}
        engine.set(
            first=FIRST * layout.size,
            moments=MOMENTS * layout.size,
            best=self._states.shape[1] + BEST * layout.size,
            treats_all_alike=layout.treats_all_alike(optimizer, ends_apart),
            batch=timetable.batch,
            shortest_batch=timetable.shortest_batch,
            last_step=timetable.last,
            patience=config["patience"] or 0,
        )
        validation = Validation(
            samples=self._weighted(engine, val.rows) if val else engine.samples(),
            tallies=np.zeros(tallies_size(layout.sizes[-1])),
            factors=val.curve_factors if val else np.empty(0),
        )
        marks = timetable.marks(validate_last=bool(config["patience"]))
        logs = logbook.new_logs(len(runs), marks, layout.sizes, timetable.batch)

        for name in records.RUN_SETTINGS:
            runs[name] = [value or 0 for value in cells[name]]
        by_run = zip(repeat(optimizer, len(runs)), *(cells[n] for n in optimizer.hyperparameters))
        derived = list(starmap(coefficients, by_run))
        runs["coefficients"][:, : len(derived[0])] = derived
        runs["total_steps"] = [steps or timetable.last for steps in cells["total_steps"]]
        runs["schedule"] = list(map(callbacks.schedule_address, cells["schedule"]))
        for name, value in FRESH.items():
            runs[name] = value
        is_same_epoch = self.epoch_shape == (n, timetable.batch)
        goes_on = is_same_epoch & (n - runs["cursor"] >= timetable.shortest_batch)
        runs["epoch"] += (runs["cursor"] > 0) & ~goes_on
        runs["cursor"] *= goes_on
        order = Order(np.arange(n, dtype=np.int32), np.array([-1]))
        groups = layout.groups(optimizer, ends_apart)
        return _Course(timetable, engine, groups, engine.samples(), order, val, validation, logs)

    # Training

    def advance(self, step: int | None = None, progress: Progress | None = None) -> None:
        """Train until every run has made `step` updates, or else to the end of the course.

        A pause changes no bit of what follows.
        """
        runs, course = self._records, self.course
        if self._is_finished:
            return
        pause = course.timetable.last + 1 if step is None else step
        seconds = cost.step_seconds(self.layout, course.timetable.batch, self.configs[0].optimizer)
        limits = Limits(pause, cost.steps_in_a_slice(seconds, course.timetable, course.val))
        go_back = self._way_back()
        while ((runs["status"] == RUNNING) & (runs["step"] < pause)).any():
            steps = runs["step"].sum()
            with self._team(course.engine, seconds * (pause * len(runs) - steps)):
                self._train(runs, self._states, course, limits)
            steps = runs["step"].sum() - steps
            if (spoilt := runs["status"] == SPOILT).any():
                go_back(spoilt)
            if progress:
                progress(seconds * steps)
        if not (runs["status"] == RUNNING).any():
            self._finish(progress)

    def cut_short(self, step: int) -> None:
        """Make the step at which the runs are paused the last of their course."""
        course, going = self.course, self._records[self._records["status"] == RUNNING]
        require((going["step"] == step).all(), "the step to end at")
        if len(going):
            course.logs.marks[going["n_logged"][0] :] = step, bool(self.configs[0]["patience"])
            course.engine.set(last_step=step)

    def _way_back(self) -> Callable[[np.ndarray], None]:
        """A call that puts some runs back where they are now, to go on with care.

        The best weights need not be kept: the same steps will leave the same there again.
        """
        runs, n_states = self._records.copy(), self.configs[0].optimizer.n_states
        moving = LIVE, *range(MOMENTS, MOMENTS + n_states)
        kept: list[np.ndarray] = [self._copy(FIRST), *[np.zeros((len(runs), 1))] * n_states]
        if runs["step"].any():
            kept = [self._copy(copy).copy() for copy in moving]

        def go_back(which: np.ndarray) -> None:
            self._records[which] = runs[which]
            self._records["careful"] |= which
            for copy, values in zip(moving, kept):
                self._copy(copy)[which] = values[which]

        return go_back

    def _team(self, engine: Engine, seconds: float) -> AbstractContextManager[None]:
        """seconds: of the work that is left."""
        if seconds < cost.TEAM_SECONDS or not engine.most_helpers:
            return ALONE
        return engine.team(self.cores or process_cores())

    def _train(self, runs: np.ndarray, states: np.ndarray, course: _Course, limits: Limits) -> None:
        stacked = Runs(runs, states, course.groups)
        course.engine.train(
            stacked, course.samples, course.order, course.validation, course.logs, limits
        )

    def _finish(self, progress: Progress | None) -> None:
        if self.configs[0]["patience"]:
            sound = self._records["status"] != DIVERGED
            self._copy(LIVE)[sound] = self._copy(BEST)[sound]
        # An update can overflow a weight that a saturated unit then hides from the loss.
        self.mark_diverged(~np.isfinite(self._copy(LIVE)).all(axis=1))
        if self.course.val:
            self.val_scores = self.score(self.course.val, progress)
        self._is_finished = True

    def mark_diverged(self, which: np.ndarray) -> None:
        self._records["status"][which] = DIVERGED
        set_worst(self.val_scores, which)

    def gradient(self, rows: Rows, task: str) -> list[tuple[float, Parameters]]:
        """Each run's mean loss on these rows and its gradient, as the coming step would see it.

        Balanced classes are balanced over these rows. The next call may overwrite the gradients.
        """
        self.calibrate(rows.x, len(rows.x))
        found, weights = [], row_weights(rows.y, self._balancing(self.configs[0], rows))
        for number, config in enumerate(self.configs):
            run, course = self._probe(number, rows, task)
            course = course._replace(samples=course.engine.samples(*rows, weights))
            seconds = cost.step_seconds(self.layout, len(rows.x), config.optimizer)
            limits = Limits(course.timetable.last + 1, 1)  # a last step is only measured
            with self._team(course.engine, seconds):
                self._train(run.copy(), self._states[number : number + 1], course, limits)
            found.append((float(course.logs.curves["loss"][0, 0]), course.engine.gradient))
        return found

    def _probe(self, number: int, rows: Rows, task: str) -> tuple[np.ndarray, _Course]:
        """A run's record on a course of no steps. A small one is kept, for a loop over rows."""
        run, n = self._records[number : number + 1].copy(), len(rows.x)
        key = number, run.tobytes(), n, task
        if probe := self._last_probe.get(key):
            return probe
        config = self.configs[number].changed(steps=0, batch_size="full", patience=None)
        timetable = Timetable.of(config, n, 0, int(run["step"][0]))
        probe = run, self._set_out(run, [config], timetable, task, n, None)
        self._last_probe = {key: probe} if n * self.layout.size < KEPT_PROBE else {}
        return probe

    # Predicting

    def _infer(
        self, engine: Engine, samples: Samples, progress: Progress | None = None
    ) -> Inferred:
        n, seconds = len(samples.x), self._row_seconds
        results = engine.new_results(len(self.seeds), n)
        at_once = engine.piece * (1 + int(cost.SLICE_SECONDS / (seconds * engine.piece)))
        for first in range(0, n, at_once):
            with self._team(engine, seconds * (n - first)):
                engine.infer(self._states, samples, range(first, first + at_once), results)
            if progress:
                progress(seconds * min(at_once, n - first))
        return results

    def outputs(self, x: np.ndarray) -> np.ndarray:
        """(runs, outputs, rows), in evaluation mode. Threads may call this at the same time."""
        try:
            engine = self._idle_engines.pop()
        except IndexError:
            engine = Engine(self.layout, self.layout.piece_for(0))
        outputs = self._infer(engine, engine.samples(x)).outputs
        self._idle_engines.append(engine)
        return outputs

    def layer_values(self, x: np.ndarray, run: int = 0) -> tuple[list[np.ndarray], ...]:
        """Every layer's z, and every layer's a: each (rows, units), in evaluation mode."""
        engine = Engine(self.layout, max(len(x), 1), keep_all=True)
        states = self._states[run : run + 1]
        engine.infer(states, engine.samples(x), range(len(x)), engine.new_results(1, len(x)))
        layers = range(len(self.layout.layers))
        return tuple([engine.read(k, place)[: len(x)].copy() for k in layers] for place in "za")

    def score(self, scorer: Scorer, progress: Progress | None = None) -> Scores:
        """Of the weights as they are now. A run that has diverged gets the worst there are."""
        layout, course = self.layout, self._course
        engine = course.engine if course else Engine(layout, layout.piece_for(0), scorer.task)
        scores = scorer(self._infer(engine, self._weighted(engine, scorer.rows), progress))
        set_worst(scores, self._records["status"] == DIVERGED)
        return scores

    # Storing

    def _stored_views(self, run: int, record: np.void) -> Iterator[tuple[str, np.ndarray]]:
        copies = {"": LIVE}
        if record["step"] or self._course:
            n_states = self.configs[0].optimizer.n_states
            copies |= {"first_": FIRST} | {f"state{k}_": MOMENTS + k for k in range(n_states)}
        if self._course and self.configs[0]["patience"]:
            copies["best_"] = BEST
        for prefix, copy in copies.items():
            if prefix not in self._named_views:
                self._named_views[prefix] = {
                    f"{prefix}{kind}_{k}": array
                    for kind, arrays in self.layout.views(self._copy(copy))._asdict().items()
                    for k, array in enumerate(arrays, 1)
                }
            yield from ((name, array[run]) for name, array in self._named_views[prefix].items())
        if self._course:
            logs, so_far = self._course.logs, (run, slice(record["n_logged"]))
            yield from {
                "log_curves": logs.curves[so_far],
                "log_layers": logs.layers[so_far],
            }.items()
            yield from {
                "first_rows": logs.first_rows[run],
                "first_errors": logs.first_errors[run],
            }.items()

    def _counter_names(self) -> tuple[str, ...]:
        return (*COUNTERS, *FRESH) if self._course else COUNTERS

    def snapshot(self, run: int) -> Snapshot:
        """On a course, it also holds the run's logs and its place in them."""
        record = self._records[run]
        arrays = {name: view.copy() for name, view in self._stored_views(run, record)}
        return Snapshot(arrays, {name: record[name].item() for name in self._counter_names()})

    def restore(self, run: int, snapshot: Snapshot) -> None:
        """Into a stack of the same shape, and if the snapshot was on a course, on one that
        has been the same so far.

        Raises ValueError or KeyError, and changes nothing, if the snapshot does not fit.
        """
        record = self._records[run : run + 1].copy()
        for name in self._counter_names():
            record[name] = snapshot.counters[name]
        if min(record[list(COUNTERS)].item()) < 0 or record["cursor"] >= max(
            self.epoch_shape[0], 1
        ):
            raise ValueError("its counters are out of range")
        views = dict(self._stored_views(run, record[0]))
        for name, view in views.items():
            array = snapshot.arrays[name]
            is_alike = array.dtype == view.dtype or array.dtype.name == view.dtype.name
            if array.shape != view.shape or not is_alike:
                raise ValueError(f"{name} is not {view.dtype.name} of shape {view.shape}")
        for name, view in views.items():
            view[...] = snapshot.arrays[name]
        self._records[run] = record[0]
        if self._course:
            self._course.order.owner[0] = -1
