"""Residual blocks, and the scales of their branches. `kernels/blocks.py` computes them."""

from collections.abc import Sequence
from itertools import pairwise

# The skip joins the outputs, as in He et al., 2015, or the z's, as in He et al., 2016.
BLOCKS = POST_ACTIVATION, PRE_ACTIVATION = "post_activation", "pre_activation"
DEPTH_POWERS = {"1/sqrt(depth)": -0.5, "1/depth": -1.0}
LEARNED = "learned"  # one scalar for each block, which starts at 0. Bachlechner et al., 2020.
NAMED_SCALES = (*DEPTH_POWERS, LEARNED)


def skipped_layers(block: str, sizes: Sequence[int]) -> list[bool]:
    """By hidden layer, whether a skip can go round it. sizes: all but the outputs."""
    return [
        fan_in == units and (number > 0 or block == POST_ACTIVATION)  # the inputs are no z
        for number, (fan_in, units) in enumerate(pairwise(sizes))
    ]


def fixed_scale(branch_scale: str, depth: int) -> float | None:
    """None where it is learned."""
    if branch_scale in DEPTH_POWERS:
        return depth ** DEPTH_POWERS[branch_scale]
    return None if branch_scale == LEARNED else float(branch_scale)
