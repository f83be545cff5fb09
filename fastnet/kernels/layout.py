"""Where everything lies in the flat arrays. docs/code.md draws them."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, NoReturn

import numpy as np

from fastnet.kernels.records import Group, Layer
from fastnet.kernels.simd.machine import VECTOR_BYTES, stride_for
from fastnet.kernels.simd.skipping import scratch_size
from fastnet.kernels.simd.team import GRAIN
from fastnet.kernels.statistics import moments_size
from fastnet.plumbing.aligned import aligned_zeros
from fastnet.settings.config import Config

SATURATED_SHARE = 0.05  # of an activation's largest slope
FEWEST_SKIPPED = 32  # units and inputs of a layer, for skipping zeros to be able to pay
FEWEST_SHARED = 2**14  # weights of a layer, for a team to be able to
FRESH_BYTES = 2**19  # of gradients that go straight to the optimizer


class Parameters(NamedTuple):
    """Writable views, by layer. The last four are empty where the network has no such norm."""

    weights: tuple[np.ndarray, ...]  # (fan_out, fan_in)
    biases: tuple[np.ndarray, ...]
    gammas: tuple[np.ndarray, ...]
    betas: tuple[np.ndarray, ...]
    running_means: tuple[np.ndarray, ...]
    running_variances: tuple[np.ndarray, ...]


def _may_skip(units: int, fan_in: int) -> bool:
    return min(units, fan_in) >= FEWEST_SKIPPED


def _shares(units: int, fan_in: int) -> int:
    """The most threads that could each have a part of a layer."""
    return -(-units // GRAIN) if units * fan_in >= FEWEST_SHARED else 1


class _Arena:
    def __init__(self, lanes: int) -> None:
        self.lanes, self.used = lanes, 0

    def take(self, size: int) -> int:
        start = self.used
        self.used += -(-size // self.lanes) * self.lanes
        return start


class CopyLayout:
    """One copy of a network's numbers: those that are trained, and then the running moments."""

    def __init__(self, config: Config, n_features: int, n_outputs: int) -> None:
        self.sizes = (n_features, *config.widths, n_outputs)
        self.shapes = [(units, fan_in) for fan_in, units in pairwise(self.sizes)]
        self.dtype = np.dtype(config["dtype"])
        self.lanes = VECTOR_BYTES // self.dtype.itemsize
        self.norm, self.activations = config.norm, config.layer_activations
        self.skips = [config["residual"] and units == fan_in for units, fan_in in self.shapes[:-1]]
        self.width_ratio = config["width"] / config["base_width"] if config["base_width"] else 1.0
        self.n_params = sum(units * (fan_in + 1) for units, fan_in in self.shapes)
        self.n_params += sum(config.widths) * len(self.norm.parameters)

        arena = _Arena(self.lanes)
        self.layers: list[dict[str, int]] = []  # the fields of each `Layer` that describe a copy
        for number, (units, fan_in) in enumerate(self.shapes):
            pitch = self._pitch(units)
            layer = {"fan_in": fan_in, "units": units, "pitch": pitch}
            layer.update(biases=arena.take(pitch), weights=arena.take(fan_in * pitch))
            if number < len(self.activations):
                layer |= {name: arena.take(pitch) for name in self.norm.parameters}
            self.layers.append(layer)
        self.trained_size = arena.used
        for layer in self.layers[:-1] if self.norm.across_batch else ():
            layer["running_mean"] = arena.take(layer["pitch"])
            layer["running_variance"] = arena.take(layer["pitch"])
        self.size = arena.used

    def __reduce__(self) -> NoReturn:
        raise TypeError("A layout is for this processor's vectors. Make one where it is used.")

    def padded(self, n: int) -> int:
        return -(-n // self.lanes) * self.lanes

    def _pitch(self, units: int) -> int:
        """Padding costs the optimizer time, so it is added only where cache sets would clash."""
        padded = self.padded(units)
        return padded + self.lanes * (padded * self.dtype.itemsize % 1024 == 0)

    def views(self, flat: np.ndarray) -> Parameters:
        """Into one copy, or into one of each run: flat is (..., size)."""

        def weights(layer: dict[str, int]) -> np.ndarray:
            start, shape = layer["weights"], (layer["fan_in"], layer["pitch"])
            matrix = flat[..., start : start + shape[0] * shape[1]].reshape(
                *flat.shape[:-1], *shape
            )
            return matrix[..., : layer["units"]].mT

        def vectors(place: str) -> tuple[np.ndarray, ...]:
            having = (layer for layer in self.layers if place in layer)
            return tuple(flat[..., layer[place] :][..., : layer["units"]] for layer in having)

        places = "biases", "gamma", "beta", "running_mean", "running_variance"
        return Parameters(tuple(map(weights, self.layers)), *map(vectors, places))

    def groups(self, adaptive: bool) -> np.ndarray:
        """The stretches that share a learning rate. Only muP has more than one."""
        starts: list[int] = []
        factors: list[float] = []
        for start, factor in self._rate_factors(adaptive):
            if not factors or factor != factors[-1]:
                starts.append(start)
                factors.append(factor)
        sizes = np.diff([*starts, self.trained_size])
        return np.array(list(zip(starts, sizes, factors)), Group.dtype)

    def _rate_factors(self, adaptive: bool) -> Iterator[tuple[int, float]]:
        """muP's factor on the rate, from each place on."""
        m = self.width_ratio
        on_vectors, on_hidden_weights = (1.0, 1 / m) if adaptive else (m, 1.0)
        *hidden, output = self.layers
        for number, layer in enumerate(hidden):
            yield layer["biases"], on_vectors
            yield layer["weights"], on_hidden_weights if number else on_vectors
            yield from ((layer[name], on_vectors) for name in self.norm.parameters)
        yield output["biases"], 1.0
        yield output["weights"], 1 / m

    def piece_for(self, batch: int) -> int:
        """Samples that go through all the layers at once: few enough to stay in cache, and enough
        to be worth fetching large weights for. A norm across the batch needs all of it."""
        piece = 64 if self.trained_size * self.dtype.itemsize < 2**18 else 256
        return max(piece, batch) if self.norm.across_batch else piece


class WorkLayout:
    """The `work` and `sums` arrays, for pieces of up to `piece` samples.

    To stay in the first cache, a stage takes the memory of one that is done with, as `_hidden`
    shows. With `keep_all`, every z and a has memory of its own, to be read afterwards.
    """

    def __init__(self, copy: CopyLayout, piece: int, keep_all: bool = False) -> None:
        self.copy, self.piece, self.keep_all = copy, piece, keep_all
        self.stride = stride_for(piece, copy.lanes)
        self._work, self._sums = _Arena(copy.lanes), _Arena(1)
        self._ones: list[int] = []
        self.may_skip = any(_may_skip(*shape) for shape in copy.shapes)
        self.most_shares = max(_shares(*shape) for shape in copy.shapes)

        widest, n_outputs = copy.padded(max(copy.sizes[1:])), copy.sizes[-1]
        self.places = {
            "gradient": self._work.take(copy.size),
            "before_update": self._work.take(copy.trained_size),
            "upstream": self._matrix(widest),
            "transposed": self._work.take(copy.padded(piece) * stride_for(widest, copy.lanes)),
            "targets": self._matrix(n_outputs),
            "choices": self._work.take(self.stride),
        }
        self._lay_out_scratch(widest)
        below, layers = self._under_ones(copy.padded(copy.sizes[0])), []
        for number, in_copy in enumerate(copy.layers):
            units = in_copy["units"]
            layer: dict[str, float] = {**in_copy, "input": below, "z": self._matrix(units)}
            layer["may_skip"] = _may_skip(*copy.shapes[number])
            layer["is_shared"] = _shares(*copy.shapes[number]) > 1
            layer["z_moments"] = self._sums.take(moments_size(units))
            if number < len(copy.activations):
                below = self._under_ones(units)
                layer |= self._hidden(number, int(layer["z"]), below)
            else:
                layer.update(a=layer["z"], delta=self._matrix(units))
            layers.append(tuple(layer.get(field, 0) for field in Layer.__annotations__))
        self.layers = np.array(layers, Layer.dtype)
        self.size, self.sums_size = self._work.used, self._sums.used

    def _lay_out_scratch(self, widest: int) -> None:
        """Each thread has one: for the skipping product, and then for fresh gradients."""
        copy, scratch = self.copy, _Arena(self.copy.lanes)
        if self.may_skip:
            longest_inner = max(self.piece, 1 + max(copy.sizes))
            scratch.take(max(scratch_size(longest_inner, copy.lanes), copy.lanes * self.stride))
        fresh_size = min(copy.trained_size, max(FRESH_BYTES // copy.dtype.itemsize, widest))
        self.places.update(fresh_gradient=scratch.take(fresh_size), fresh_size=fresh_size)
        self.places["scratch"], self.scratch_size = self._work.take(scratch.used), scratch.used

    def _matrix(self, units: int) -> int:
        return self._work.take(self.copy.padded(units) * self.stride)

    def _under_ones(self, units: int) -> int:
        """A layer's input follows a row of ones, which the biases multiply."""
        self._ones.append(self._work.take(self.stride))
        return self._work.take(units * self.stride)

    def _hidden(self, number: int, z: int, output: int) -> dict[str, float]:
        copy, has_norm = self.copy, self.copy.norm.name != "none"
        units, pitch = copy.layers[number]["units"], copy.layers[number]["pitch"]
        slope = self._matrix(units) if self.keep_all or has_norm else z
        layer = {
            "skip": copy.skips[number],
            "saturated_below": SATURATED_SHARE * (copy.activations[number].largest_slope or 0),
            "normed": slope if has_norm else z,
            "a": self._matrix(units) if self.keep_all and copy.skips[number] else output,
            "slope": slope,
            "output": output,
            "delta": slope,
            "a_moments": self._sums.take(moments_size(units)),
            "alive": self._sums.take(units),
            "saturated": self._sums.take(1),
        }
        if has_norm:
            layer["standardized"] = self._matrix(units) if self.keep_all else z
            for name in "mean", "variance", "inverse_std":  # by unit, or by sample
                layer[name] = self._work.take(pitch if copy.norm.across_batch else self.stride)
        return layer

    def allocate(self) -> np.ndarray:
        work = aligned_zeros((self.size,), self.copy.dtype)
        for start in self._ones:
            work[start : start + self.stride] = 1
        return work


work_layout = lru_cache(maxsize=16)(WorkLayout)  # making one takes longer than a small call's work
