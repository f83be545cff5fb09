"""A network's first parameters."""

import threading
from functools import lru_cache
from hashlib import blake2b
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fastnet.catalogue.activations import Activation
from fastnet.catalogue.inits import Init, flat
from fastnet.catalogue.own import Place, checked_draw
from fastnet.kernels.engine import Engine
from fastnet.kernels.layout import CopyLayout, Parameters
from fastnet.kernels.random import epoch_order
from fastnet.meanfield import critical_point
from fastnet.plumbing.aligned import aligned_zeros
from fastnet.plumbing.digest import digest
from fastnet.plumbing.errors import warn
from fastnet.settings.config import Config, Meaningless

LSUV_FEWEST_ROWS, LSUV_MOST_ROWS = 8, 4096
SATURATED_VARIANCE = 16  # of z: beyond it, a third of the units sit past |z| = 4

_per_thread = threading.local()


def stream(seed: int, purpose: str, layer: int) -> np.random.Generator:
    """The random numbers for one purpose, good until this thread asks for another stream.

    Setting a generator's state takes a tenth of the time of making one, which tiny runs notice.
    """
    if not hasattr(_per_thread, "generator"):
        _per_thread.generator = np.random.Generator(np.random.PCG64())
    key = blake2b(f"{seed} {purpose} {layer}".encode(), digest_size=32).digest()
    state = {"state": int.from_bytes(key[:16]), "inc": int.from_bytes(key[16:]) | 1}
    _per_thread.generator.bit_generator.state = {
        "bit_generator": "PCG64", "state": state, "has_uint32": 0, "uinteger": 0,
    }  # fmt: skip
    return _per_thread.generator


class Scales(NamedTuple):
    """By layer, the factors on the draws. For a built-in init they are standard deviations."""

    weights: list[float]
    biases: list[float]


_critical_point = lru_cache(maxsize=1024)(critical_point)


def _critical_variance(activation: Activation, bias_std: float) -> float:
    is_possible = activation.has_stable_critical_point and bias_std < 1e100  # it gets squared
    point = _critical_point(activation, bias_std) if is_possible else None
    if point is None:
        raise Meaningless(
            f'init = "critical" has no meaning for {activation.name}, which has no stable critical '
            "point. Use he_normal or lsuv with it.",
            *("init", "activation"),
        )
    return point.weight_variance


def warn_of_critical(config: Config) -> None:
    for activation in config.activations if config.init.follows_activation else ():
        point, start = (
            _critical_point(activation, config["bias_std"]),
            f"critical {activation.name}",
        )
        if point and point.q == np.inf and config["bias_std"]:
            text = f"With {start}, biases add to the variance at every layer, without limit."
        elif point and activation.largest_slope and point.q > SATURATED_VARIANCE:
            text = f"With {start}, z has a variance of {point.q:.0f}: many units start saturated."
        else:
            continue
        warn(text)


def _variance(init: Init, fan_out: float, fan_in: float, place: Place) -> float:
    if init.rescales_on_data:
        return 1 / fan_in  # how its rescaled weights go with the width
    if init.variance:
        return init.variance(fan_out, fan_in)
    shape, rng = (max(1, round(fan_out)), max(1, round(fan_in))), np.random.default_rng(0)
    repeats = range(1 + min(1000, 100_000 // (shape[0] * shape[1])))
    return float(np.mean([checked_draw(init, rng, shape, place) ** 2 for _ in repeats]))


def scales(config: Config, layout: CopyLayout) -> Scales:
    init, m, depth = config.init, layout.width_ratio, len(config.widths)
    base_sizes = (layout.sizes[0], *[width / m for width in config.widths], layout.sizes[-1])
    found, gain, bias_std = Scales([], []), config["gain"], config["bias_std"]
    for number, (base_in, base_out) in enumerate(pairwise(base_sizes)):
        shape, own_biases = layout.shapes[number], 0.0
        variance = init.variance(*shape) if init.variance and not init.rescales_on_data else 1.0
        if m != 1 or init.draws_biases:
            place = Place(number + 1, depth + 1)
            at_base = _variance(init, base_out, base_in, place)
            own_biases = at_base**0.5 if init.draws_biases else 0.0
            if m != 1 and (here := _variance(init, *shape, place)):
                shrink = m**2 if number == depth else m if number else 1
                variance *= at_base / shrink / here
        if init.follows_activation:
            feeding = (layout.activations or config.activations)[max(number - 1, 0)]
            variance *= _critical_variance(feeding, bias_std)
        found.weights.append(gain * variance**0.5)
        found.biases.append(bias_std or own_biases)
    found.weights[-1] *= config["output_gain"]
    return found


def _own_draw(init: Init, seed: int, number: int, shape: tuple[int, int], n: int) -> np.ndarray:
    """Of one among n layers."""
    return checked_draw(init, stream(seed, "weights", number), shape, Place(number + 1, n))


def draws_code(init: Init, layout: CopyLayout, seed: int) -> str:
    """A hash of the weights that a user's own init gives this seed."""
    n_layers = len(layout.shapes)
    draws = (_own_draw(init, seed, *layer, n_layers) for layer in enumerate(layout.shapes))
    # In float32, so that the last bits of one machine's LAPACK do not rename the runs.
    return digest(*(weights.astype(np.float32).tobytes() for weights in draws))


def draw_parameters(
    config: Config, factors: Scales, seed: int, views: Parameters, run: int
) -> None:
    """Fill one of a stack of zeroed states. lsuv is not finished until `calibrate`."""
    init = config.init
    for number, (weights, biases) in enumerate(zip(views.weights, views.biases)):
        _, fan_out, fan_in = weights.shape
        if init.variance is None:
            drawn = _own_draw(init, seed, number, (fan_out, fan_in), len(views.weights))
            weights[run] = factors.weights[number] * drawn
        elif factor := factors.weights[number]:
            drawn = init.draw(stream(seed, "weights", number), fan_out, fan_in)
            drawn *= init.variance(fan_out, fan_in) ** 0.5 if init.rescales_on_data else factor
            weights[run] = drawn
        if factors.biases[number]:
            rng = stream(seed, "biases", number)
            draws = rng.standard_normal(fan_out) if config["bias_std"] else flat(rng, 1, fan_out)[0]
            biases[run] = factors.biases[number] * draws
    for ones in (*views.gammas, *views.running_variances):
        ones[run] = 1


def calibration_rows(x: np.ndarray, batch: int, seed: int) -> np.ndarray:
    """The run's first batch, lengthened if it is too short to have a meaningful spread."""
    order = np.arange(len(x), dtype=np.int32)
    if batch < len(x):
        epoch_order(order, seed, 0)
    return x[order[: min(max(batch, LSUV_FEWEST_ROWS), LSUV_MOST_ROWS)]]


def calibrate(layout: CopyLayout, factors: Scales, copy: np.ndarray, x: np.ndarray) -> None:
    """lsuv: from the input up, divide each layer's weights by the std of W h on the rows x."""
    if not any(factors.weights):
        return
    trial = aligned_zeros((1, layout.size), layout.dtype)  # a refusal must leave `copy` as it was
    trial[0] = copy
    engine, views = Engine(layout, len(x), keep_all=True), layout.views(trial[0])
    samples, results = engine.samples(x), engine.new_results(1, len(x))
    for biases in views.biases:
        biases[:] = 0
    for number, weights in enumerate(views.weights):
        if not factors.weights[number]:  # a zero readout
            continue
        engine.set(from_layer=max(number - 1, 0), to_layer=number + 1)
        engine.infer(trial, samples, range(len(x)), results, training=len(x) > 1)
        std = engine.read(number, "branch").std(dtype=np.float64)
        if not 0 < std < np.inf:
            raise Meaningless(
                f"lsuv cannot rescale layer {number + 1}: on the first batch its z has a std of "
                f"{std:g}. Use more rows, wider layers, or another init.",
                *("init", "hidden", "activation"),
            )
        weights /= std
    for weights, rescaled, factor in zip(
        layout.views(copy).weights, views.weights, factors.weights
    ):
        weights[...] = rescaled * factor
