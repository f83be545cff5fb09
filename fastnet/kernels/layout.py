"""Where everything lies in the flat arrays. docs/code.md draws them."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple, NoReturn

import numpy as np

from fastnet.catalogue.blocks import PRE_ACTIVATION, fixed_scale, skipped_layers
from fastnet.catalogue.optimizers import Optimizer
from fastnet.kernels import muon
from fastnet.kernels.records import INPUT_END, NEITHER_END, OUTPUT_END, Group, Layer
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
TRAINED = ("biases", "weights", "gamma", "beta", "learned_scale")  # in their order in a layer


class Parameters(NamedTuple):
    """Writable views, by layer. All but two are empty where the network has no such thing."""

    weights: tuple[np.ndarray, ...]  # (fan_out, fan_in)
    biases: tuple[np.ndarray, ...]
    gammas: tuple[np.ndarray, ...]
    betas: tuple[np.ndarray, ...]
    running_means: tuple[np.ndarray, ...]
    running_variances: tuple[np.ndarray, ...]
    branch_scales: tuple[np.ndarray, ...]  # (1,), for each block that learns its own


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
        self.skips = [False] * len(config.widths)
        if config["residual"]:
            self.skips = skipped_layers(config["block"], self.sizes[:-1])
        self.joins_zs = config["block"] == PRE_ACTIVATION
        self.fixed_scale = fixed_scale(config["branch_scale"], len(config.widths))
        self.is_squared_error = config["criterion"] == "squared_error"
        self.width_ratio = config["width"] / config["base_width"] if config["base_width"] else 1.0
        self.n_params = sum(units * (fan_in + 1) for units, fan_in in self.shapes)
        self.n_params += sum(config.widths) * len(self.norm.parameters)
        self.n_params += sum(self.skips) if self.fixed_scale is None else 0

        arena = _Arena(self.lanes)
        self.layers: list[dict[str, int]] = []  # the fields of each `Layer` that describe a copy
        for number, (units, fan_in) in enumerate(self.shapes):
            pitch = self._pitch(units)
            layer = {"fan_in": fan_in, "units": units, "pitch": pitch}
            layer.update(biases=arena.take(pitch), weights=arena.take(fan_in * pitch))
            if number < len(self.activations):
                layer |= {name: arena.take(pitch) for name in self.norm.parameters}
                if self.skips[number] and self.fixed_scale is None:
                    layer["learned_scale"] = arena.take(1)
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

        vectors = [tuple([flat[..., span] for span in spans]) for spans in self._vector_spans]
        return Parameters(tuple(map(weights, self.layers)), *vectors)

    @cached_property
    def _vector_spans(self) -> list[list[slice]]:
        """For each field of `Parameters` but the weights, and each layer that has it."""

        def spans(place: str, size: int = 0) -> list[slice]:
            having = (one for one in self.layers if place in one)
            return [slice(one[place], one[place] + (size or one["units"])) for one in having]

        places = "biases", "gamma", "beta", "running_mean", "running_variance"
        return [*map(spans, places), spans("learned_scale", 1)]

    def treats_all_alike(self, optimizer: Optimizer, ends_apart: bool) -> bool:
        """ends_apart: whether the first or the last layer has a rate of its own in some run."""
        return self.width_ratio == 1 and not (ends_apart or optimizer.orthogonalizes)

    def groups(self, optimizer: Optimizer, ends_apart: bool) -> np.ndarray:
        """The stretches that share a rule and a learning rate."""
        if self.treats_all_alike(optimizer, ends_apart):
            return np.array([(0, self.trained_size, 1.0, NEITHER_END, -1)], Group.dtype)
        ends = {0: INPUT_END, len(self.activations): OUTPUT_END} if ends_apart else {}
        starts: list[int] = []
        kinds: list[tuple[float, int, int]] = []
        for number, layer in enumerate(self.layers):
            for name in (name for name in TRAINED if name in layer):
                is_muon = (
                    optimizer.orthogonalizes and name == "weights" and layer is not self.layers[-1]
                )
                factor = self._rate_factor(number, name, optimizer.adaptive, is_muon)
                kind = factor, ends.get(number, NEITHER_END), number if is_muon else -1
                if not kinds or kind != kinds[-1]:
                    starts.append(layer[name])
                    kinds.append(kind)
        sizes = np.diff([*starts, self.trained_size])
        return np.array(list(zip(starts, sizes, *zip(*kinds))), Group.dtype)

    def _rate_factor(self, number: int, name: str, adaptive: bool, is_muon: bool) -> float:
        """muP's, for one kind of a layer's parameters."""
        m, is_output = self.width_ratio, number == len(self.activations)
        if m == 1 or name == "learned_scale" or (is_output and name == "biases"):
            return 1.0
        if is_muon:
            # The step's largest singular value must go as sqrt(units / fan_in). By itself it goes
            # as the root of the larger.
            units, fan_in = self.shapes[number]
            return (
                (m * max(units / m, fan_in) / max(units, fan_in)) ** 0.5 if number == 0 else m**-0.5
            )
        if name == "weights" and number:
            return 1 / m if adaptive or is_output else 1.0
        return 1.0 if adaptive else m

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

    def __init__(self, copy: CopyLayout, piece: int, keep_all: bool, for_muon: bool) -> None:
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
            "targets": self._matrix(n_outputs + 1),
            "choices": self._work.take(self.stride),
        }
        self._lay_out_scratch(widest)
        self._stream = self._matrix(widest) if copy.joins_zs else 0
        below, layers = self._under_ones(copy.padded(copy.sizes[0])), []
        for number, in_copy in enumerate(copy.layers):
            units = in_copy["units"]
            layer: dict[str, float] = {**in_copy, "input": below, "z": self._matrix(units)}
            layer["branch"] = layer["z"]
            layer["may_skip"] = _may_skip(*copy.shapes[number])
            layer["is_shared"] = _shares(*copy.shapes[number]) > 1
            layer["z_moments"] = self._sums.take(moments_size(units))
            if number < len(copy.activations):
                below = self._under_ones(units)
                layer |= self._hidden(number, int(layer["z"]), below)
            else:
                layer.update(a=layer["z"], delta=self._matrix(units))
            layers.append(tuple(layer.get(name, 0) for name in Layer.__annotations__))
        self.layers = np.array(layers, Layer.dtype)
        if for_muon:
            strides = [stride_for(size, copy.lanes) for size in copy.sizes[:-1]]
            size = max((a * b for a, b in pairwise(strides)), default=0)
            buffers = self._work.take(len(muon.BUFFERS) * size)
            self.places.update(muon_buffers=buffers, muon_buffer_size=size)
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
            "saturated_below": SATURATED_SHARE * (copy.activations[number].largest_slope or 0),
            "normed": slope if has_norm else z,
            "a": output,
            "stream": z if self.keep_all else self._stream,
            "fixed_scale": 1.0,
            "slope": slope,
            "output": output,
            "delta": slope,
            "a_moments": self._sums.take(moments_size(units)),
            "alive": self._sums.take(units),
            "saturated": self._sums.take(1),
        }
        if copy.skips[number]:
            skip, branch = ("z_skip", "branch") if copy.joins_zs else ("skip", "a")
            layer |= {skip: True, "fixed_scale": copy.fixed_scale or 0.0}
            if self.keep_all or copy.fixed_scale is None:  # a learned scale's gradient needs it
                layer[branch] = self._matrix(units)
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


# Making a layout takes longer than a small call's work, so the latest are shared.
work_layout = lru_cache(maxsize=16)(WorkLayout)


@dataclass(frozen=True)
class _Kind:
    key: tuple[object, ...]
    config: Config = field(compare=False)


@lru_cache(maxsize=16)
def _copy_layout(kind: _Kind, n_features: int, n_outputs: int) -> CopyLayout:
    return CopyLayout(kind.config, n_features, n_outputs)


def copy_layout(config: Config, n_features: int, n_outputs: int) -> CopyLayout:
    kind = _Kind((config.stack_key, config.activations), config)
    return _copy_layout(kind, n_features, n_outputs)
