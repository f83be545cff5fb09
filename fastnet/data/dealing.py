"""Whole groups of rows dealt into parts, so that each part has its share of every class."""

import numpy as np

MOST_HANDS = 2000  # dealt one at a time; beyond that, groups are dealt in bundles
BUNDLES_PER_SHARE = 4


def deal_groups(
    groups: np.ndarray, strata: np.ndarray, shares: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Each row's part, as a position in `shares`. groups and strata: a whole number a row.

    The largest go first, each to the part that is furthest below its share of their classes
    (Sainte-Laguë's rule for seats). A class's last groups go to parts that still lack it.
    """
    totals = np.bincount(strata)
    bundles = _bundles(groups, strata, totals, shares.min(), rng)
    # What each bundle holds: from starts[b] on, its classes and the share of each one's rows.
    pairs, counts = np.unique(bundles * len(totals) + strata, return_counts=True)
    owners, classes = np.divmod(pairs, len(totals))
    weights = counts / totals[classes]
    starts = np.searchsorted(owners, np.arange(owners[-1] + 2))
    # Sizes are blurred, so that the seed has a say even where no two are equal.
    sizes = np.maximum.reduceat(weights, starts[:-1]) * rng.uniform(0.5, 1, len(starts) - 1)

    held = np.zeros((len(shares), len(totals)))
    undealt = np.bincount(classes)
    parts = np.empty(len(sizes), np.int32)
    for bundle in np.argsort(-sizes, kind="stable"):
        span = slice(starts[bundle], starts[bundle + 1])
        own, weight = classes[span], weights[span]
        lacks = held[:, own] == 0
        needs = (lacks & (undealt[own] <= lacks.sum(axis=0))).sum(axis=1)
        # Summed without BLAS, whose rounding, and so whose ties, differ between processors.
        fullness = ((held[:, own] + weight / 2) * weight).sum(axis=1) / shares
        part = parts[bundle] = np.lexsort((fullness, -needs))[0]
        held[part, own] += weight
        undealt[own] -= 1
    return parts[bundles]


def _bundles(
    groups: np.ndarray,
    strata: np.ndarray,
    totals: np.ndarray,
    smallest_share: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Each row's bundle, from 0: groups, drawn at random, that have the same rarest class."""
    groups = np.unique(groups, return_inverse=True)[1]
    rarity = np.argsort(np.argsort(totals, kind="stable"))
    rarest = np.full(groups.max() + 1, len(totals))
    np.minimum.at(rarest, groups, rarity[strata])
    per_class = max(MOST_HANDS // len(totals), round(BUNDLES_PER_SHARE / smallest_share))
    order = rng.permutation(len(rarest))
    order = order[np.argsort(rarest[order], kind="stable")]
    bundles = np.empty_like(order)
    bundles[order] = rarest[order] * per_class + np.arange(len(order)) % per_class
    return np.unique(bundles, return_inverse=True)[1][groups]
