"""Counts from which accuracy, balanced accuracy, R2 and AUC follow."""

from typing import NamedTuple

import numpy as np

from fastnet.catalogue.formula import Values
from fastnet.kernels.bundles import Net, Piece
from fastnet.kernels.records import FLAGS, LABELS
from fastnet.kernels.simd.jit import entry, kernel
from fastnet.kernels.simd.types import IntPointer, Pointer
from fastnet.kernels.simd.vectors import address, lanes, lanewise, load, splat, store


@lanewise
def _better(z: Values, number: Values, top: Values, choice: Values) -> tuple[Values, Values]:
    return np.where(z > top, z, top), np.where(z > top, number, choice)


def tallies_size(n_outputs: int) -> int:
    return 2 * n_outputs


@kernel
def tally(net: Net, piece: Piece, tallies: Pointer) -> None:
    """Add to `tallies`: labels, the hits by class; flags, by output the hits on 0 and on 1;
    quantities, by output the squared error."""
    last, count, stride = net.layers[net.plan.n_layers - 1], piece.samples, piece.stride
    z, y, choices = net.work + last.z, net.work + net.plan.targets, net.work + net.plan.choices
    kind, outputs = net.plan.target_kind, last.units
    if kind == LABELS:
        for j in range(0, count, lanes(z)):
            top, choice = load(z + j), splat(z, 0)
            for c in range(1, outputs):
                top, choice = _better(load(z + (c * stride + j)), c, top, choice)
            store(choices + j, choice)
        for j in range(count):
            tallies[int(y[j])] += choices[j] == y[j]
        return
    for k in range(outputs):
        if kind == FLAGS:
            zeros, ones, middle = 0, 0, 0.5 if net.plan.is_squared_error else 0.0
            for at in range(k * stride, k * stride + count):
                zeros += (y[at] < 0.5) & (z[at] <= middle)
                ones += (y[at] >= 0.5) & (z[at] > middle)
            tallies[2 * k] += zeros
            tallies[2 * k + 1] += ones
        else:
            squares = 0.0
            for at in range(k * stride, k * stride + count):
                error = np.float64(z[at]) - np.float64(y[at])
                squares += error * error
            tallies[k] += squares


@kernel
def _count_below(
    ordered: Pointer, n: int, values: Pointer, places: IntPointer, count: int, or_equal: bool
) -> None:
    """Move each of `places` past those of its n ordered entries that are below its value.

    Binary searches in lockstep: none waits on its own loads, and none branches.
    """
    while n:
        half = max(n >> 1, 1)
        for i in range(count):
            probe = ordered[places[i] + half - 1]
            places[i] += half & -int(probe <= values[i] if or_equal else probe < values[i])
        n -= half


class Positives(NamedTuple):
    """The entries of (outputs, rows) whose target is 1, and scratch space of the same length."""

    outputs: np.ndarray
    scores: np.ndarray  # (runs, entries); overwritten
    places: np.ndarray  # how far a search among the sorted scores has come
    tied_outputs: np.ndarray  # of those whose score another row has too


@entry
def rank_sums(ordered: np.ndarray, ones: Positives, sums: np.ndarray) -> None:
    """Add to sums[run, output] the rank from 1 of each positive. Ties share their mean rank.

    ordered: all the scores, (runs, outputs, n), sorted along n.
    """
    n, count, places = ordered.shape[2], len(ones.outputs), address(ones.places)
    for run in range(len(ordered)):
        lines, values, n_tied = address(ordered[run]), address(ones.scores[run]), 0
        for i in range(count):
            places[i] = ones.outputs[i] * n
        _count_below(lines, n, values, places, count, False)
        for i in range(count):
            output, following = ones.outputs[i], places[i] + 1
            if following < (output + 1) * n and lines[following] == values[i]:
                sums[run, output] += (following - output * n) / 2
                # The tied ones move to the front, for a second search that finds their last rank.
                values[n_tied], places[n_tied] = values[i], output * n
                ones.tied_outputs[n_tied] = output
                n_tied += 1
            else:
                sums[run, output] += following - output * n
        _count_below(lines, n, values, places, n_tied, True)
        for i in range(n_tied):
            sums[run, ones.tied_outputs[i]] += (places[i] - ones.tied_outputs[i] * n) / 2
