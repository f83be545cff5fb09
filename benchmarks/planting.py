"""Random sound configurations with faults planted in them.

The rules of `diagnosis/` and the search of `cure` are tuned on TUNING alone. MEASURING has other
seeds, shapes and data, and gives the manual's figures: whoever tunes on it must draw a new one.
"""

import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn import datasets

import fastnet
from fastnet.settings.config import override

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
NEAR_PAR, NEAR_LINEAR = 0.07, 0.03  # how far below the data's best and linear scores is still sound
HARM = 0.05  # that faults must do to the mean score, or they are drawn again
SEEDS = [11, 12]


def table(name, target, **settings):
    return lambda: {"data": SHARED / "tables" / name, "target": target, **settings}


def made(maker, **options):
    return lambda: {"data": maker(**options, random_state=0)}


def built_in(name, **settings):
    return lambda: {"data": name, **settings}


def small_mnist():
    x, y = fastnet.load_dataset(SHARED / "mnist").split(0, "float32").val
    pooled = x[:4000].reshape(-1, 14, 2, 14, 2).sum(axis=(2, 4)).reshape(-1, 196) * 255
    return {"data": (pooled, y[:4000, 0].astype(int)), "task": "multiclass"}


def checkerboard():
    x = np.random.default_rng(0).uniform(0, 3, (3000, 2))
    return {"data": (x, x.astype(int).sum(axis=1) % 2)}


def waves():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 4))
    y = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + 0.5 * x[:, 3] + rng.normal(0, 0.4, len(x))
    return {"data": (x, y)}


class Suite(NamedTuple):
    seed: int
    data: dict[str, Callable[[], dict]]
    depths: tuple[int, ...]
    widths: tuple[int, ...]
    batches: tuple[int, ...]
    steps: tuple[int, ...]


RARE = {"n_informative": 5, "weights": [0.94], "n_clusters_per_class": 3, "class_sep": 1.3}
RARER = {"n_informative": 6, "weights": [0.97], "n_clusters_per_class": 4, "flip_y": 0}
LEAKS = ["UDI", "Product ID", "TWF", "HDF", "PWF", "OSF", "RNF"]
TUNING = Suite(
    seed=1,
    data={
        "digits": built_in("digits"),
        "moons": built_in("moons"),
        "spirals": built_in("spirals"),
        "wine": built_in("wine"),
        "diabetes": built_in("diabetes"),
        "housing": table("housing.csv.gz", "median_house_value"),
        "red wine": table("winequality-red.csv", "quality", task="regression"),
        "sonar": table("sonar.csv", -1),
        "friedman": made(datasets.make_friedman1, n_samples=3000, noise=1),
        "rare": made(datasets.make_classification, n_samples=5000, n_features=12, **RARE),
        "clusters": made(
            datasets.make_classification, n_samples=4000, n_informative=8, n_classes=5
        ),
        "tags": made(datasets.make_multilabel_classification, n_samples=2000, length=100),
        "penguins": table("penguins.csv", "species"),
        "adult": table("adult.data.gz", -1),
        "checkerboard": checkerboard,
        "waves": waves,
        "friedman 3": made(datasets.make_friedman3, n_samples=600, noise=0.1),
        "rarer": made(datasets.make_classification, n_samples=8000, n_features=8, **RARER),
        "swiss roll": made(datasets.make_swiss_roll, n_samples=1000, noise=0.8),
        "many classes": made(
            datasets.make_classification, n_samples=3000, n_informative=12, n_classes=12
        ),
    },
    depths=(1, 2, 3, 4, 6),
    widths=(16, 32, 64),
    batches=(16, 32, 64),
    steps=(500, 1000, 2000, 4000),
)
MEASURING = Suite(
    seed=3,
    data={
        "ai4i": table("ai4i2020.csv", "Machine failure", drop=LEAKS),
        "energy": table("ENB2012_data.xlsx", "Y2", drop="Y1"),
        "auto-mpg": table("auto-mpg.data", 0, drop=8),
        "breast_cancer": built_in("breast_cancer"),
        "circles": built_in("circles"),
        "small mnist": small_mnist,
        "shells": made(datasets.make_gaussian_quantiles, n_samples=3000, n_features=6),
    },
    depths=(1, 2, 3, 5, 8),
    widths=(24, 48, 96),
    batches=(24, 48, 128),
    steps=(700, 1500, 3000),
)

RATES = {"adam": 2e-3, "adamw": 2e-3, "rmsprop": 1e-3, "sgd": 0.06}
RATES |= {"momentum": 0.012, "nesterov": 0.012, "lion": 3e-4, "muon": 2e-3}
SMOOTH = ("tanh", "elu", "selu")


def pick(rng, *options):
    return options[rng.integers(len(options))]


def between(rng, low, high):
    """Uniform in the logarithm, to two digits."""
    return float(f"{np.exp(rng.uniform(np.log(low), np.log(high))):.2g}")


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
