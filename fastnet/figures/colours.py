"""Colours that colour-blind readers can tell apart. Most are from Paul Tol's schemes."""

from typing import Any

import numpy as np
lazy from matplotlib import colormaps

from fastnet.analysis.labels import is_ordered

# Light enough to carry black text
VERDICT_COLOURS = {
    "healthy": "#44bb99",
    "unfinished": "#c4e8c2",
    "overfit": "#b497dd",
    "weak": "#bbcc33",
    "vanishing": "#99ddff",
    "exploding": "#ee8866",
    "dead": "#ffaabb",
    "saturated": "#eedd88",
    "stalled": "#c9b79c",
    "pruned": "#dddddd",
}
PRUNED_INK = "#aaaaaa"
INK, FAINT_INK = "#222222", "#555555"
DISTINCT = (
    *("#332288", "#cc6677", "#117733", "#88ccee", "#ddcc77", "#882255", "#44aa99"),
    *("#aa4499", "#999933", "#661100", "#6699cc", "#888888", "#000000"),
)
# A built-in keeps its colour from one sweep to the next, and the commonest get the clearest.
FIXED = {
    "activation": (
        *("relu", "tanh", "sigmoid", "gelu", "leaky_relu", "selu", "elu", "silu", "softplus"),
        *("sin", "softsign", "identity"),
    ),
    "init": (
        *("he_normal", "normal", "small_normal", "lecun_normal", "xavier_normal", "orthogonal"),
        *("critical", "lsuv", "torch_default", "he_uniform", "xavier_uniform", "lecun_uniform"),
        "zeros",
    ),
}


def colours_for(setting: str, values: list[Any]) -> list[Any]:
    """One colour for each value: dark to light where the values have an order."""
    if setting == "verdict":
        return [VERDICT_COLOURS[value] for value in values]
    if is_ordered(setting, values):
        return list(map(tuple, colormaps["plasma"](np.linspace(0, 0.85, len(values)))))
    fixed = dict(zip(FIXED.get(setting, ()), DISTINCT))
    taken = [fixed[value] for value in values if value in fixed]
    spare = iter([*(colour for colour in DISTINCT if colour not in taken), *DISTINCT * len(values)])
    return [fixed.get(value) or next(spare) for value in values]
