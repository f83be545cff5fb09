"""The data sets that need no file and no download."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from fastnet.data.examples import Examples

CURVE_ROWS = 1000  # for each of the two classes


def _bundled(name: str, **options: object) -> np.ndarray:
    """A file that scikit-learn ships, read without the 0.6 s that importing it takes."""
    spec = find_spec("sklearn")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("The built-in data come with scikit-learn, which is missing.")
    path = Path(spec.origin).parent / "datasets" / "data" / name
    return np.loadtxt(path, ndmin=2, **options)  # type: ignore[call-overload]


def digits() -> Examples:
    table = _bundled("digits.csv.gz", delimiter=",", dtype=np.uint8)
    return Examples.of_numbers(table[:, :-1], table[:, -1], "multiclass", full_scale=16.0)


def wine() -> Examples:
    table = _bundled("wine_data.csv", delimiter=",", skiprows=1)
    return Examples.of_numbers(table[:, :-1], table[:, -1], "multiclass")


def breast_cancer() -> Examples:
    table = _bundled("breast_cancer.csv", delimiter=",", skiprows=1)
    return Examples.of_numbers(table[:, :-1], table[:, -1], "binary")


def diabetes() -> Examples:
    x, y = _bundled("diabetes_data_raw.csv.gz"), _bundled("diabetes_target.csv.gz")
    return Examples.of_numbers(x, y, "regression")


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
