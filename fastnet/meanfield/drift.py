"""The part of the error signal that lies along the activations themselves.

It starts as one part in the width of the whole, so the theory of an infinite width drops it. But
skips that add up activations with a mean, such as relu's, make it grow faster than the rest. For
20 unscaled blocks of width 512 it is most of the gradient.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastnet.meanfield.gaussian import Function, cheapest_rule


class Block(NamedTuple):
    """kept * h + scale * activation(W h + b). Arrays broadcast to (networks, lengths)."""

    activation: Function
    kept: np.ndarray
    scale: np.ndarray
    gain: np.ndarray  # units times the variance of a weight
    q: np.ndarray  # the variance of z
    mean: np.ndarray  # of h, over its units
    mean_square: np.ndarray


def drift_factors(blocks: Sequence[Block], squared_length: np.ndarray) -> list[np.ndarray]:
    """By block, the factor on its squared gradient. squared_length: of the last block's output.

    The signal at a block's output is the usual one, of mean square 1, plus `along` times that
    output, plus `level` in every unit, plus `noise`, which those two have shed on their way down.
    """
    along, level, noise = squared_length**-0.5, np.zeros(1), np.zeros(1)
    factors = []
    for activation, kept, scale, gain, q, mean, mean_square in reversed(blocks):
        rule = cheapest_rule(activation)
        (a, slope), weights = rule.sample(activation, q), rule.weights
        shared = (along * scale)[..., None] * a + (along * kept * mean + level)[..., None]
        apart = noise + (along * kept) ** 2 * (mean_square - mean**2)
        usual, mean_a = slope**2 @ weights, a @ weights
        extra = (slope * shared) ** 2 @ weights + usual * apart
        factors.append(1 + np.nan_to_num(extra / usual))

        # W is not independent of the slopes that it has made. Stein's lemma says by how much.
        pull = gain * scale * ((slope * shared * rule.nodes) @ weights) / np.sqrt(q)
        noise = kept * (noise + (along * scale) ** 2 * (a**2 @ weights - mean_a**2))
        growth = kept + gain * scale**2 * usual
        noise = (noise + gain * scale**2 * extra) / growth
        level = kept * (level + along * scale * mean_a) / np.sqrt(growth)
        along = (kept * along + pull) / np.sqrt(growth)
    return factors[::-1]
