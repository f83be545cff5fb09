"""The built-in probes that need a `Graph`. NaN stands for a value that is not defined."""

from collections.abc import Callable

import numpy as np

from fastnet.probes.graph import Graph
from fastnet.training.initialize import stream

RESIDUAL = 1e-4  # of the eigenvalue: a bound on its error, which is nearer the square of this
MOST_PRODUCTS = 300


def largest_eigenvalue(times: Callable[[np.ndarray], np.ndarray], size: int) -> float:
    """Of a symmetric matrix, by Lanczos' recurrence from a fixed start.

    Its vectors are not kept. Rounding then only repeats eigenvalues that have been found.
    """
    vector = stream(0, "lanczos", 0).standard_normal(size)
    vector /= np.linalg.norm(vector)
    before, length = np.zeros(size), 0.0
    tridiagonal = np.zeros((MOST_PRODUCTS + 1, MOST_PRODUCTS))  # its lower half
    for k in range(MOST_PRODUCTS):
        following = times(vector) - length * before
        tridiagonal[k, k] = vector @ following
        following -= tridiagonal[k, k] * vector
        tridiagonal[k + 1, k] = length = float(np.linalg.norm(following))
        if not np.isfinite(length):
            return np.nan
        values, vectors = np.linalg.eigh(tridiagonal[: k + 1, : k + 1])
        if length * abs(vectors[-1, -1]) <= RESIDUAL * abs(values[-1]):
            break
        before, vector = vector, following / length
    return float(values[-1])


def sharpness(graph: Graph) -> float:
    """The largest eigenvalue of the data loss's Hessian. Cohen et al., 2021."""
    return largest_eigenvalue(graph.hessian_times, graph.n_params)


def _effective_rank(activations: np.ndarray) -> float:
    moved = activations - activations[0]  # so that equal rows leave no rounding error
    centred = moved - moved.mean(axis=0)
    if not np.isfinite(centred).all():
        return np.nan
    if not centred.any():
        return 0.0
    singular_values = np.linalg.svd(centred, compute_uv=False)
    shares = singular_values / singular_values.sum()
    shares = shares[shares > 0]
    return float(np.exp(-shares @ np.log(shares)))


def rank(graph: Graph) -> list[float]:
    """By layer, exp of the entropy of its singular values' shares. Roy and Vetterli, 2007."""
    return list(map(_effective_rank, graph.activations))


def noise_scale(graph: Graph) -> float:
    """The summed variance of the rows' gradients, over their mean's squared norm.

    The simple noise scale of McCandlish et al., 2018.
    """
    mean = graph.gradient()
    return float(np.maximum(len(graph.weights) * graph.row_squares() / (mean @ mean) - 1, 0))


QUANTITIES: dict[str, Callable[[Graph], float | list[float]]] = {
    quantity.__name__: quantity for quantity in (sharpness, rank, noise_scale)
}
