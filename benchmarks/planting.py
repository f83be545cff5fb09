"""Random sound configurations with faults planted in them."""

import warnings
from functools import cache
from typing import NamedTuple

import numpy as np

import fastnet
from benchmarks.suites import between, pick
from fastnet.settings.config import override

NEAR_PAR, NEAR_LINEAR = 0.07, 0.03  # how far below the data's best and linear scores is still sound
HARM = 0.05  # that faults must do to the mean score, or they are drawn again
SEEDS = [11, 12]


RATES = {"adam": 2e-3, "adamw": 2e-3, "rmsprop": 1e-3, "sgd": 0.06}
RATES |= {"momentum": 0.012, "nesterov": 0.012, "lion": 3e-4, "muon": 2e-3}
SMOOTH = ("tanh", "elu", "selu")


def draw_sound(rng, suite):
    optimizer = pick(rng, "adam", "adam", "adam", "sgd", "sgd", *RATES)
    activation = pick(rng, "relu", "relu", "relu", "leaky_relu", "gelu", "silu", "tanh", *SMOOTH)
    inits = ("lecun_normal", "xavier_uniform") if activation in SMOOTH else ("he_normal",) * 3
    config = {
        "depth": pick(rng, *suite.depths),
        "width": pick(rng, *suite.widths),
        "activation": activation,
        "init": pick(rng, *inits, *inits, "he_uniform", "orthogonal", "torch_default"),
        "norm": pick(rng, "none", "none", "none", "none", "none", "batch", "layer", "rms"),
        "optimizer": optimizer,
        "lr": between(rng, RATES[optimizer] / 3, RATES[optimizer] * 3),
        "batch_size": pick(rng, *suite.batches),
        "steps": pick(rng, *suite.steps),
    }
    extras = {"dropout": pick(rng, 0.05, 0.1, 0.2), "weight_decay": between(rng, 1e-5, 1e-3)}
    extras |= {"schedule": pick(rng, "cosine", "linear"), "warmup": 50, "clip": pick(rng, 1, 5)}
    extras |= {"residual": True, "bias_std": 0.1}
    return config | {name: value for name, value in extras.items() if rng.random() < 0.15}


def _narrow_layer(rng, sound):
    widths = [sound["width"]] * max(sound["depth"], 2)
    widths[rng.integers(len(widths))] = pick(rng, 1, 1, 2, 3)
    return {"hidden": "-".join(map(str, widths))}


def _decay(rng, sound):
    low, high = (3, 100) if sound["optimizer"] in ("adamw", "lion", "muon") else (0.03, 3)
    return {"weight_decay": between(rng, low, high)}


def _has_momentum(sound):
    return sound["optimizer"] in ("momentum", "nesterov")


def _of_adam(name, *values):
    return lambda rng, s: {name: pick(rng, *values)} if s["optimizer"].startswith("adam") else None


def _rate_scale(name):
    return {name}, lambda rng, s: {name: pick(rng, 0, 0.003, 100, 1000)}


# name: the settings that count as naming the fault, and the draw that plants it
FAULTS = {
    "high lr": ({"lr"}, lambda rng, s: {"lr": between(rng, 10 * s["lr"], 1000 * s["lr"])}),
    "low lr": ({"lr"}, lambda rng, s: {"lr": between(rng, s["lr"] / 3000, s["lr"] / 15)}),
    "init": ({"init"}, lambda rng, s: {"init": pick(rng, "zeros", "small_normal", "normal")}),
    "small gain": ({"gain"}, lambda rng, s: {"gain": between(rng, 0.003, 0.4)}),
    "large gain": ({"gain"}, lambda rng, s: {"gain": between(rng, 2.5, 50)}),
    "bias_std": ({"bias_std"}, lambda rng, s: {"bias_std": between(rng, 2, 50)}),
    "dropout": ({"dropout"}, lambda rng, s: {"dropout": pick(rng, 0.5, 0.7, 0.8, 0.9, 0.95)}),
    "weight_decay": ({"weight_decay"}, _decay),
    "batch norm": (
        {"batch_size", "norm"},
        lambda rng, s: {"norm": "batch", "batch_size": pick(rng, 2, 2, 3, 4)},
    ),
    "batch": ({"batch_size"}, lambda rng, s: {"batch_size": 2 if s["norm"] == "batch" else 1}),
    "narrow layer": ({"hidden", "width"}, _narrow_layer),
    "width": ({"hidden", "width"}, lambda rng, s: {"width": pick(rng, 1, 2, 3, 4)}),
    "deep sigmoid": (
        {"activation", "depth", "hidden"},
        lambda rng, s: {"activation": "sigmoid", "depth": pick(rng, s["depth"], 5, 8, 12)},
    ),
    "deep residual": (
        {"residual", "branch_scale", "depth", "hidden"},
        lambda rng, s: {"residual": True, "depth": pick(rng, 10, 16, 24)},
    ),
    "momentum": (
        {"momentum"},
        lambda rng, s: {"momentum": pick(rng, 0.99, 0.995, 0.999)} if _has_momentum(s) else None,
    ),
    "beta1": ({"beta1"}, _of_adam("beta1", 0.999, 0.9999)),
    "beta2": ({"beta2"}, _of_adam("beta2", 0, 0.3)),
    "eps": ({"eps"}, _of_adam("eps", 0.1, 1, 10)),
    "output_gain": ({"output_gain"}, lambda rng, s: {"output_gain": between(rng, 5, 1000)}),
    "input_lr_scale": _rate_scale("input_lr_scale"),
    "output_lr_scale": _rate_scale("output_lr_scale"),
    "clip": ({"clip"}, lambda rng, s: {"clip": between(rng, 1e-9, 1e-2)}),
    "warmup": ({"warmup"}, lambda rng, s: {"warmup": s["steps"] * pick(rng, 5, 30, 1000)}),
    "total_steps": (
        {"total_steps", "schedule"},
        lambda rng, s: {
            "schedule": s.get("schedule", "cosine"),
            "total_steps": pick(rng, 3, 10, 40),
        },
    ),
    "steps": ({"steps"}, lambda rng, s: {"steps": int(s["steps"] / between(rng, 6, 200))}),
    "standardize": ({"standardize"}, lambda rng, s: {"standardize": False}),
}


class Case(NamedTuple):
    data: str
    sound: dict
    faults: tuple[str, ...]
    faulty: dict
    sound_score: float


@cache
def data_settings(load):
    return load() | {"val_fraction": 0.25}


def train(suite, data, config, seeds=SEEDS):
    settings = data_settings(suite.data[data]) | config
    with warnings.catch_warnings(action="ignore"):
        return fastnet.run_sweep(**settings, seed=seeds, workers=1, quiet=True)


def mean_score(results):
    return results.runs["score"].clip(lower=-1).mean()


def _sound_configurations(rng, suite, data, n):
    """Random ones that come near the best of them, and near a linear model."""
    drawn = [draw_sound(rng, suite) for _ in range(n)]
    trained = [train(suite, data, config) for config in drawn]
    scores = list(map(mean_score, trained))
    [rank_by] = trained[0].rank_by.values()
    linear = trained[0].runs[f"linear_{rank_by}"].mean()
    least = max(np.quantile(scores, 0.9) - NEAR_PAR, linear - NEAR_LINEAR)
    return [pair for pair in zip(drawn, scores) if pair[1] >= least]


def _planted(rng, sound, n_faults):
    """None where the faults drawn do not go together."""
    faults = tuple(map(str, rng.choice(list(FAULTS), n_faults, replace=False)))
    changes = [FAULTS[name][1](rng, sound) for name in faults]
    named = [setting for name in faults for setting in FAULTS[name][0]]
    if None in changes or len(named) > len(set(named)):
        return None
    faulty = sound
    for change in changes:
        faulty = override(faulty, change)
    return faults, faulty


def cases(suite, data, count):
    """Half have one fault, and the others two or three."""
    rng = np.random.default_rng([suite.seed, [*suite.data].index(data)])
    sound_ones = _sound_configurations(rng, suite, data, count)
    found = 0
    while sound_ones and found < count:
        sound, score = sound_ones[found % len(sound_ones)]
        if planted := _planted(rng, sound, (1, 2, 1, 3)[found % 4]):
            try:
                harmed = mean_score(train(suite, data, planted[1])) < score - HARM
            except fastnet.InputError:  # such as batch norm on a batch of one
                continue
            if harmed:
                found += 1
                yield Case(data, sound, *planted, score)
