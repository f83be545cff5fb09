"""What the theory needs of a batch, in a form from which its rows cannot be worked out.

The theory only ever sums smooth functions of two rows' lengths and the angle between them. Gauss's
rule gives such sums from a few typical lengths and angles, which follow from low moments alone.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

N_LENGTHS, N_ANGLES = 3, 5
# So few rows could be solved for from their moments, and are blurred first.
FEW_ROWS, FEW_FOR_A_MEAN = 24, 8
PRODUCTS_AT_ONCE = 2**16  # so that temporaries stay in cache
EXHAUSTED = 1e-3  # of the values' std: what is left once each distinct value has its node


class BatchSummary(NamedTuple):
    """Each field's first axis runs over batches. e is a row's d loss / d z at the output.

    A sum of f(i, j) over pairs of different rows is that of pairs[k, a, b] times f at angles[k],
    lengths[a] and lengths[b].
    """

    lengths: np.ndarray  # (N_LENGTHS,): the RMS of a row's features
    angles: np.ndarray  # (N_ANGLES,)
    rows: np.ndarray  # (N_LENGTHS,): how many rows each length stands for
    row_errors: np.ndarray  # the same, with each row weighted by e . e
    pairs: np.ndarray  # (N_ANGLES, N_LENGTHS, N_LENGTHS)
    pair_errors: np.ndarray  # the same, with each pair weighted by e_i . e_j


_PAIRS = (N_ANGLES, N_LENGTHS, N_LENGTHS)
SHAPES = dict(
    zip(BatchSummary._fields, [(N_LENGTHS,), (N_ANGLES,), *[(N_LENGTHS,)] * 2, *[_PAIRS] * 2])
)


def _gauss_rule(values: np.ndarray, n_nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """For each row of values (n, m): nodes (n, n_nodes), and each value's shares of them
    (n, n_nodes, m), by the Lanczos recurrence and Golub and Welsch, 1969."""
    n, m = values.shape

    def mean(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.vecdot(a, b)[:, None] / max(m, 1)

    polynomials = np.ones((n_nodes, n, m), values.dtype)
    jacobi = np.zeros((n, n_nodes, n_nodes), values.dtype)
    centre = mean(values, polynomials[0])
    standard = values - centre
    std = np.sqrt(mean(standard, standard))
    standard /= np.where(std > 0, std, 1)
    size = np.zeros_like(std)
    for k, polynomial in enumerate(polynomials):
        following = standard * polynomial
        jacobi[:, k, k, None] = overlap = mean(following, polynomial)
        if k + 1 < n_nodes:
            following -= overlap * polynomial + size * polynomials[k - 1]
            size = np.sqrt(mean(following, following))
            size[size < EXHAUSTED] = 0
            np.multiply(following, 1 / np.where(size, size, np.inf), out=polynomials[k + 1])
            jacobi[:, k + 1, k, None] = size
    nodes, vectors = np.linalg.eigh(jacobi)
    return centre + std * nodes, (vectors * vectors[:, :1]).mT @ polynomials.swapaxes(0, 1)


def _rounded(values: np.ndarray) -> np.ndarray:
    """To a power of sqrt(2). Far digits choose between up and down, so that means stay right."""
    steps = 2 * np.log2(abs(values))
    return np.where(values, np.sign(values) * 2 ** (np.floor(steps + 1000 * steps % 1) / 2), 0)


def _blurred(lengths: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = lengths.mean(axis=1, keepdims=True)
    relative = np.maximum(1 + _rounded(np.nan_to_num(lengths / mean - 1)), 0)
    if lengths.shape[1] < FEW_FOR_A_MEAN:
        mean = _rounded(mean)
    sizes = np.linalg.norm(errors, axis=2, keepdims=True)
    return mean * relative, np.where(sizes, errors / sizes * _rounded(sizes), 0)


@np.errstate(all="ignore")
def _summarise(input_products: np.ndarray, errors: np.ndarray) -> BatchSummary:
    n, m, _ = errors.shape
    lengths = np.sqrt(np.diagonal(input_products, axis1=1, axis2=2), dtype=np.float64)
    overflowed = ~np.isfinite(lengths).all(axis=1)
    lengths[overflowed], errors = 0, errors.astype(np.float64)
    inverse = (1 / lengths).astype(np.float32)
    if m < FEW_ROWS:
        lengths, errors = _blurred(lengths, errors)
    length_nodes, by_length = _gauss_rule(lengths, N_LENGTHS)
    length_nodes[overflowed] = np.nan

    # Pairs are many, so they are worked on in float32, with the errors scaled to fit it.
    i, j, places = _pairs(m)

    def of_pairs(products: np.ndarray) -> np.ndarray:
        return products.reshape(n, -1).take(places, axis=1)

    cosines = of_pairs(input_products * inverse[:, None] * inverse[..., None])
    cosines[~np.isfinite(cosines)] = 0
    angle_nodes, by_angle = _gauss_rule(np.arccos(cosines.clip(-1, 1)), N_ANGLES)
    first, second = (by_length.astype(np.float32).take(rows, axis=2) for rows in (i, j))
    by_lengths = (first[:, :, None] * second[:, None]).reshape(n, N_LENGTHS**2, len(i)).mT
    largest = abs(errors).max(axis=(1, 2), keepdims=True)
    scaled = (errors / np.where(largest, largest, 1)).astype(np.float32)
    weighted = by_angle * of_pairs(np.einsum("nik,njk->nij", scaled, scaled))[:, None]

    def over_pairs(shares: np.ndarray) -> np.ndarray:
        one_way = (shares @ by_lengths).reshape(n, *_PAIRS)
        return one_way + one_way.mT  # each way alone would tell of the rows' order

    return BatchSummary(
        lengths=length_nodes,
        angles=angle_nodes,
        rows=by_length.sum(axis=2),
        row_errors=np.vecdot(by_length, np.vecdot(errors, errors)[:, None]),
        pairs=over_pairs(by_angle),
        pair_errors=largest[..., None] ** 2 * over_pairs(weighted),
    )


@cache
def _pairs(m: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair's two rows, and its place in an (m, m) matrix."""
    i, j = np.triu_indices(m, 1)
    return i, j, i * m + j


@np.errstate(all="ignore")
def input_means(batches: np.ndarray) -> np.ndarray:
    """Of each of (n, m, n_features): the mean of its rows' features over their RMS, to 2 digits."""
    lengths = np.sqrt(np.square(batches, dtype=np.float64).mean(axis=2))
    return np.nan_to_num(batches.mean(axis=2).sum(axis=1) / lengths.sum(axis=1)).round(2)


def summarise_batches(input_products: np.ndarray, errors: np.ndarray) -> BatchSummary:
    """input_products: x @ x.T / n_features, (n, m, m) in float32. errors: (n, m, n_outputs).

    A batch whose products overflowed gets lengths of NaN.
    """
    size = max(1, PRODUCTS_AT_ONCE // input_products[0].size)
    parts = [
        _summarise(input_products[start : start + size], errors[start : start + size])
        for start in range(0, len(errors), size)
    ]
    return BatchSummary(*(np.concatenate(field, dtype=np.float64) for field in zip(*parts)))
