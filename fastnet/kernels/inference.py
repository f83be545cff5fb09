"""The forward pass alone, to predict or to score."""

from typing import NamedTuple

import numpy as np

from fastnet.kernels.bundles import Mode, Net, Piece, Samples, Workspace
from fastnet.kernels.losses import loss_and_delta
from fastnet.kernels.products import piece_at
from fastnet.kernels.propagate import forward, gather_inputs
from fastnet.kernels.scores import tally
from fastnet.kernels.simd.jit import entry, inlined, kernel
from fastnet.kernels.simd.subnormals import FLUSH, float_mode, set_float_mode
from fastnet.kernels.simd.transpose import gather
from fastnet.kernels.simd.types import IntPointer, Matrix, Pointer
from fastnet.kernels.simd.vectors import address

PIECES_PER_COUNT = 16  # of the zeros, whose share changes slowly


class Inferred(NamedTuple):
    outputs: np.ndarray  # (runs, outputs, rows): logits, or a scored softmax's log-probabilities
    losses: np.ndarray  # (runs,): summed over the rows
    tallies: np.ndarray  # (runs, tallies_size): what `tally` counts


@inlined
def net_of(workspace: Workspace, state: np.ndarray) -> Net:
    work, sums = address(workspace.work), address(workspace.sums)
    return Net(
        workspace.plans[0],
        address(workspace.layers),
        address(state),
        work,
        sums,
        address(workspace.board),
    )


@inlined
def rows_from(table: np.ndarray, first: int) -> Matrix:
    return Matrix(address(table) + first * table.shape[1], table.shape[1])


@kernel
def evaluate(
    net: Net, samples: Samples, in_order: IntPointer, piece: Piece, training: bool, tallies: Pointer
) -> float:
    """Run a piece of consecutive rows. If they have targets, tally them and return their loss."""
    if net.plan.from_layer == 0:
        gather_inputs(net, rows_from(samples.x, piece.first), in_order, piece)
    counting_zeros = piece.first % (PIECES_PER_COUNT * net.plan.piece) == 0
    forward(net, piece, Mode(training, False, counting_zeros, 0.0, 0))
    if not len(samples.y):
        return 0.0
    targets = Matrix(net.work + net.plan.targets, piece.stride)
    y = rows_from(samples.y, piece.first)
    gather(y, y.stride, in_order, piece.samples, targets)
    tally(net, piece, tallies)
    return loss_and_delta(net, piece, 1, y.stride, True)


@entry
def infer(
    workspace: Workspace,
    states: np.ndarray,
    samples: Samples,
    start: int,
    stop: int,
    training: bool,
    results: Inferred,
) -> None:
    """Take every run through the rows from `start` to `stop`."""
    mode = float_mode()
    set_float_mode(mode | FLUSH)
    in_order, last = address(workspace.in_order), workspace.layers[len(workspace.layers) - 1]
    for run in range(len(states)):
        net, tallies = net_of(workspace, states[run]), address(results.tallies[run])
        for first in range(start, stop, net.plan.piece):
            piece = piece_at(net, first, stop)
            results.losses[run] += evaluate(net, samples, in_order, piece, training, tallies)
            for unit in range(last.units):
                z = net.work + (last.z + unit * piece.stride)
                outputs = address(results.outputs[run, unit]) + first
                for j in range(piece.samples):
                    outputs[j] = z[j]
    set_float_mode(mode)
