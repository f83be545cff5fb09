"""The data sets that need no file of the user's and no download.

builtin.npz holds what scikit-learn's load_digits, load_wine, load_breast_cancer and
load_diabetes(scaled=False) return, each as one table with the target last. Importing scikit-learn
would take longer than a small sweep does. docs/data.md credits the sources.
"""

from collections.abc import Callable
from importlib.resources import files

import numpy as np

from fastnet.data.examples import Examples

CURVE_ROWS = 1000  # for each of the two classes


def _bundled(name: str, task: str, full_scale: float | None = None) -> Examples:
    with files("fastnet.data").joinpath("builtin.npz").open("rb") as file:
        table = np.load(file)[name]
    return Examples.of_numbers(table[:, :-1], table[:, -1], task, full_scale)


def digits() -> Examples:
    return _bundled("digits", "multiclass", full_scale=16.0)


def wine() -> Examples:
    return _bundled("wine", "multiclass")


def breast_cancer() -> Examples:
    return _bundled("breast_cancer", "binary")


def diabetes() -> Examples:
    return _bundled("diabetes", "regression")


def _two_curves(first: np.ndarray, second: np.ndarray, noise: float) -> Examples:
    """Two classes scattered around two curves in the complex plane."""
    points = np.concatenate([first, second])
    # RandomState's stream is frozen, and rounding hides the last bit of each CPU's sine, so that
    # the fingerprint is the same everywhere.
    scatter = np.random.RandomState(0).normal(0, noise, (len(points), 2))
    x = np.round(np.column_stack([points.real, points.imag]) + scatter, 6)
    return Examples.of_numbers(x, np.repeat([0, 1], CURVE_ROWS), "binary")


def moons() -> Examples:
    arc = np.exp(1j * np.linspace(0, np.pi, CURVE_ROWS))
    return _two_curves(arc, 1 + 0.5j - arc, noise=0.15)


def circles() -> Examples:
    ring = np.exp(1j * np.linspace(0, 2 * np.pi, CURVE_ROWS, endpoint=False))
    return _two_curves(ring, 0.5 * ring, noise=0.1)


def spirals() -> Examples:
    radius = np.sqrt(np.linspace(0.01, 1, CURVE_ROWS))  # even spacing along the arm
    arm = radius * np.exp(3j * np.pi * radius)
    return _two_curves(arm, -arm, noise=0.04)


BUILT_IN: dict[str, Callable[[], Examples]] = {
    make.__name__: make for make in (digits, moons, circles, spirals, wine, breast_cancer, diabetes)
}
