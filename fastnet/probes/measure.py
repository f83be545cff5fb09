"""Probes on the runs of a paused stack."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fastnet.catalogue.probes import Probe
from fastnet.data.dataset import Rows
from fastnet.data.preparation import Preparation
from fastnet.kernels.layout import CopyLayout
from fastnet.network.network import FIT_SETTINGS, Network, network_of
from fastnet.network.saving import Contents
from fastnet.plumbing.errors import InputError
from fastnet.probes.graph import Graph
from fastnet.probes.quantities import QUANTITIES
from fastnet.settings.config import parse_single
from fastnet.settings.table import MODEL, SETTINGS
from fastnet.training import cost
from fastnet.training.initialize import stream
from fastnet.training.objective import row_weights
from fastnet.training.scoring import Scorer, Scores
from fastnet.training.stack import Stack

MOST_ROWS = 1024
GRAPH_ARRAYS = 20  # for each layer: values, deltas and tangents
VECTORS = 8  # of all the parameters
PROBE_SECONDS = 3e-4  # to set one up
ROW_PASSES = 10  # for one row's gradient, where batch norm makes it need them all
Reading = dict[int | None, float]  # by layer, or under None for the whole network. NaN is null.


class ProbeError(InputError):
    """A user's own probe has raised, or has returned something other than numbers."""


def probed_rows(train: Rows) -> Rows:
    if len(train.x) <= MOST_ROWS:
        return train
    picks = np.sort(stream(0, "probed rows", 0).permutation(len(train.x))[:MOST_ROWS])
    return Rows(train.x[picks], train.y[picks])


def probe_seconds(probes: Sequence[Probe], layout: CopyLayout, n_train: int) -> float:
    """Roughly, for one run at one step."""
    n, passes = min(n_train, MOST_ROWS), sum(probe.passes for probe in probes)
    if layout.norm.across_batch and any(probe.name == "noise_scale" for probe in probes):
        passes += ROW_PASSES * n
    return len(probes) * PROBE_SECONDS + passes * n * cost.row_seconds(layout)


def probe_bytes(probes: Sequence[Probe], layout: CopyLayout, n_train: int) -> int:
    if not any(probe.name in QUANTITIES for probe in probes):
        return 0
    by_row = layout.sizes[0] + GRAPH_ARRAYS * sum(layout.sizes[1:])
    return 8 * (min(n_train, MOST_ROWS) * by_row + VECTORS * layout.n_params)


def _copy_of(stack: Stack, run: int, task: str) -> Network:
    """It takes prepared rows, and its classes are their numbers."""
    config, sizes = stack.configs[run], stack.layout.sizes
    model = {name: config[name] for name in MODEL} | {"task": task, "seed": stack.seeds[run]}
    model.update(activation=config.activations, init=config.init)
    training = {name: config[name] for name in FIT_SETTINGS} | {"optimizer": config.optimizer}
    contents = Contents.blank(sizes, *(parse_single(s, SETTINGS) for s in (model, training)))
    contents.stack.epoch_shape, contents.stack.cores = stack.epoch_shape, stack.cores
    contents.stack.restore(0, stack.snapshot(run))
    contents.preparation = Preparation.bare(sizes[0], sizes[-1], task)
    return network_of(contents)


def _as_reading(found: Any, n_layers: int) -> Reading | None:
    """None unless it is a number, or one for each layer, with or without the output."""
    try:
        if np.ndim(found) == 0:
            return {None: float(found)}
        by_layer: Reading = dict(enumerate(map(float, found), 1))
    except TypeError, ValueError, RuntimeError:
        return None
    return (by_layer or {None: np.nan}) if n_layers - len(by_layer) in (0, 1) else None


class Pause:
    """The runs of a stack as they are now."""

    def __init__(self, stack: Stack, scorer: Scorer) -> None:
        """scorer: of the probed rows."""
        self._stack, self._scorer = stack, scorer
        self._scores: Scores = stack.score(scorer)

    def readings(self, run: int, run_id: str, probes: Sequence[Probe]) -> Iterator[Reading]:
        """Null for a run that has blown up, since that is a result and no fault of a probe's."""
        stack, graph = self._stack, None
        n_layers = len(stack.layout.shapes)
        for probe in probes:
            found: Any = np.nan
            if not np.isfinite(self._scores["loss"][run]):
                pass
            elif probe.function:
                found = self._call(probe, run, run_id)
            elif probe.name in QUANTITIES:
                with np.errstate(all="ignore"):
                    graph = graph or self._graph(run)
                    found = QUANTITIES[probe.name](graph)
            elif metric := self._scorer.curve_metric:
                found = self._scores[metric][run]
            if (reading := _as_reading(found, n_layers)) is None:
                what = f"shape {found.shape}" if hasattr(found, "shape") else f"{found!r:.60}"
                raise ProbeError(
                    f"The probe {probe} returned {what} {self._place(run, run_id)}. Return a "
                    f"number, or one for each of the {n_layers} layers or of the hidden ones."
                )
            yield reading

    def _place(self, run: int, run_id: str) -> str:
        config, step = self._stack.configs[run], self._stack.steps[run]
        which = f"hidden {config['hidden'] or 'none'}, seed {self._stack.seeds[run]}"
        return f"at step {step:,} of run {run_id} ({which})"

    def _graph(self, run: int) -> Graph:
        stack, rows = self._stack, self._scorer.rows
        n, weights = len(rows.x), row_weights(rows.y, stack.class_weights)
        shares = (np.ones(n) if weights is None else weights) / n
        return Graph(stack.layout, stack.views(run), rows, self._scorer.task, shares)

    def _call(self, probe: Probe, run: int, run_id: str) -> Any:
        """On copies, so that nothing it does can reach the run."""
        (x, y), task = self._scorer.rows, self._scorer.task
        y = (y[:, 0] if y.shape[1] == 1 else y).astype(y.dtype if task == "regression" else int)
        network, function = _copy_of(self._stack, run, task), probe.function
        try:
            return function and function(network, x.copy(), y)
        except Exception as error:
            raise ProbeError(
                f"The probe {probe} failed with {error!r} {self._place(run, run_id)}. "
                "Mend it, or leave it out."
            ) from error
