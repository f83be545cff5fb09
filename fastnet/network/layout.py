"""Where everything lies in a network's two flat arrays (see `kernels.records`)."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple, NoReturn

import numpy as np

from fastnet.catalogue.optimizers import OPTIMIZERS
from fastnet.kernels import records
from fastnet.kernels.machine import VECTOR_BYTES
from fastnet.kernels.propagate import stride_for
from fastnet.kernels.statistics import sums_size
from fastnet.plumbing.aligned import aligned_zeros
from fastnet.settings.config import Config
from fastnet.settings.table import NORMS

SATURATED_SHARE = 0.05  # of an activation's largest slope


class Parameters(NamedTuple):
    """Writable views, by layer. The last four are empty where the network has no such norm."""

    weights: tuple[np.ndarray, ...]  # (fan_out, fan_in)
    biases: tuple[np.ndarray, ...]
    gammas: tuple[np.ndarray, ...]
    betas: tuple[np.ndarray, ...]
    running_means: tuple[np.ndarray, ...]
    running_variances: tuple[np.ndarray, ...]


class _Arena:
    def __init__(self, lanes: int) -> None:
        self.lanes, self.used = lanes, 0

    def take(self, size: int) -> int:
        start = self.used
        self.used += -(-size // self.lanes) * self.lanes
        return start


class Layout:
    """The `state` of one shape of network: copies of its weights, one after the other.

    Copy 0 is live, and copy 1 is the first. The optimizer's states follow, and then the best.
    """

    def __init__(self, config: Config, n_features: int, n_outputs: int) -> None:
        self.sizes = (n_features, *config.widths, n_outputs)
        self.dtype = np.dtype(config["dtype"])
        self.lanes = VECTOR_BYTES // self.dtype.itemsize
        self.norm = NORMS.index(config["norm"])
        self.activations = config.layer_activations
        self.shapes = [(fan_out, fan_in) for fan_in, fan_out in pairwise(self.sizes)]
        self.n_params = sum(fan_out * (fan_in + 1) for fan_out, fan_in in self.shapes)
        self.n_params += 2 * sum(config.widths) * bool(self.norm)

        arena, hidden = _Arena(self.lanes), len(config.widths)
        self.places: list[tuple[int, int, int]] = []  # parameters, pitch, gamma
        for number, (fan_out, fan_in) in enumerate(self.shapes):
            pitch = self._pitch(fan_out)
            parameters = arena.take((1 + fan_in) * pitch)
            gamma = arena.take(2 * pitch * (bool(self.norm) and number < hidden))
            self.places.append((parameters, pitch, gamma))
        self.n_parameters = arena.used
        is_batch_norm = self.norm == records.BATCH_NORM
        self.running = [arena.take(2 * p * is_batch_norm) for _, p, _ in self.places[:hidden]]
        self.n_weights = arena.used
        self.skips = [config["residual"] and shape[0] == shape[1] for shape in self.shapes[:hidden]]
        self.width_ratio = config["width"] / config["base_width"] if config["base_width"] else 1.0

    def __reduce__(self) -> NoReturn:
        raise TypeError("A Layout is for this processor's vectors. Make one where it is used.")

    def padded(self, n: int) -> int:
        return -(-n // self.lanes) * self.lanes

    def _pitch(self, fan_out: int) -> int:
        """Padding costs the optimizer time, so it is added only where cache sets would clash."""
        padded = self.padded(fan_out)
        return padded + self.lanes * (padded * self.dtype.itemsize % 1024 == 0)

    def new_states(self, n_runs: int, n_copies: int) -> np.ndarray:
        return aligned_zeros((n_runs, n_copies * self.n_weights), self.dtype)

    def views(self, flat: np.ndarray) -> Parameters:
        """Into one copy of the weights, or into a stack of them: (..., n_weights)."""
        lists: list[list[np.ndarray]] = [[] for _ in Parameters._fields]

        def rows(start: int, count: int, pitch: int, units: int) -> np.ndarray:
            block = flat[..., start : start + count * pitch]
            return block.reshape(*flat.shape[:-1], count, pitch)[..., :units]

        for number, ((units, fan_in), (start, pitch, gamma)) in enumerate(
            zip(self.shapes, self.places)
        ):
            matrix = rows(start, 1 + fan_in, pitch, units)
            arrays = [matrix[..., 1:, :].swapaxes(-1, -2), matrix[..., 0, :]]
            if number < len(self.activations):
                for place in [[], [gamma, self.running[number]], [gamma]][self.norm]:
                    pair = rows(place, 2, pitch, units)
                    arrays += pair[..., 0, :], pair[..., 1, :]
            for kind, array in zip(lists, arrays):
                kind.append(array)
        return Parameters(*map(tuple, lists))

    def groups(self, optimizer: str) -> np.ndarray:
        """The stretches of parameters that share a learning rate. Only muP has more than one."""
        merged: list[tuple[int, int, float]] = []
        for start, size, factor in self._rate_factors(OPTIMIZERS[optimizer].adaptive):
            if merged and (merged[-1][2] == factor or not size):
                start, before, factor = merged.pop()
                size += before
            merged.append((start, size, factor))
        return np.array(merged, records.GROUP)

    def _rate_factors(self, adaptive: bool) -> Iterator[tuple[int, int, float]]:
        m = self.width_ratio
        vector, hidden = (1.0, 1 / m) if adaptive else (m, 1.0)
        for number, (start, pitch, gamma) in enumerate(self.places):
            is_output = number == len(self.activations)
            yield start, pitch, 1.0 if is_output else vector
            yield (
                start + pitch,
                gamma - start - pitch,
                1 / m if is_output else hidden if number else vector,
            )
            yield gamma, 2 * pitch * (bool(self.norm) and not is_output), vector

    def piece_for(self, batch: int) -> int:
        """Rows that go through all the layers at once: few enough to stay in cache, and enough
        to be worth fetching large weights for. Batch norm needs its whole batch."""
        piece = 64 if self.n_parameters * self.dtype.itemsize < 2**18 else 256
        return max(piece, batch) if self.norm == records.BATCH_NORM else piece


class Scratch:
    """The `work` array for pieces of up to `piece` rows.

    With `keep_all`, every layer's z and a have a place of their own, to be read afterwards.
    """

    def __init__(self, layout: Layout, piece: int, keep_all: bool = False) -> None:
        self.layout, self.piece = layout, piece
        row = self.row = stride_for(piece, layout.lanes)
        arena, widest = _Arena(layout.lanes), layout.padded(max(layout.sizes[1:]))
        self._ones: list[int] = []

        def after_ones(units: int) -> int:
            self._ones.append(arena.take(row))
            return arena.take(units * row)

        self.places = {
            "gradient": arena.take(layout.n_weights),
            "before": arena.take(layout.n_parameters),
            "upstream": arena.take(widest * row),
            "delta": arena.take(layout.padded(layout.sizes[-1]) * row),
            "flipped": arena.take(layout.padded(piece) * stride_for(widest, layout.lanes)),
            "targets": arena.take(layout.padded(layout.sizes[-1]) * row),
        }
        below, self.n_sums, layers = after_ones(layout.padded(layout.sizes[0])), 0, []
        for number, (units, fan_in) in enumerate(layout.shapes):
            parameters, pitch, gamma = layout.places[number]
            layer: dict[str, float] = {"fan_in": fan_in, "fan_out": units, "pitch": pitch}
            layer.update(parameters=parameters, gamma=gamma, input=below, sums=self.n_sums)
            size = layout.padded(units) * row
            layer["z"] = arena.take(size)
            layer["a"] = layer["z"]
            self.n_sums += sums_size(units)
            if number < len(layout.activations):
                skip, largest = layout.skips[number], layout.activations[number].largest_slope
                layer["output"] = below = after_ones(units)
                layer["a"] = arena.take(units * row) if keep_all and skip else below
                # Each stage writes over its input where it can, to stay in the first cache.
                layer["slope"] = arena.take(size) if keep_all or layout.norm else layer["z"]
                layer.update(running=layout.running[number], skip=skip)
                layer["saturated_below"] = SATURATED_SHARE * (largest or 0)
                if layout.norm:
                    layer["normalized"] = arena.take(size) if keep_all else layer["z"]
                    layer["batch_moments"] = arena.take(max(3 * pitch, row))
            layers.append(tuple(layer.get(field, 0) for field in records.LAYER.names or ()))
        self.layers = np.array(layers, records.LAYER)
        self.size = arena.used

    def allocate(self) -> np.ndarray:
        work = aligned_zeros((self.size,), self.layout.dtype)
        for start in self._ones:
            work[start : start + self.row] = 1
        return work
