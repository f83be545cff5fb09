"""The arguments that travel together."""

from typing import NamedTuple

import numpy as np

from fastnet.kernels.records import Group, Layer, Plan, Records
from fastnet.kernels.simd.jit import inlined
from fastnet.kernels.simd.team import Share
from fastnet.kernels.simd.types import Pointer, SumPointer, WordPointer

# From Python to the kernels


class Workspace(NamedTuple):
    """One shape of network, and scratch space for it."""

    plans: np.ndarray  # (1,) of Plan
    layers: Records[Layer]
    work: np.ndarray  # flat, in the network's dtype
    sums: np.ndarray  # flat float64, for the statistics of a logged step
    in_order: np.ndarray  # 0, 1, 2, ... for one piece, as int32
    board: np.ndarray  # of the team, if the plan has one


class Runs(NamedTuple):
    records: np.ndarray  # (runs,) of Run
    states: np.ndarray  # (runs, copies * copy_size)
    groups: Records[Group]


class Samples(NamedTuple):
    x: np.ndarray  # (n, features)
    y: np.ndarray  # (n, 1) labels or (n, outputs); empty where nothing is to be scored


class Order(NamedTuple):
    """The order in which an epoch takes the rows, settled up to its owner's cursor."""

    rows: np.ndarray  # (n,) int32
    owner: np.ndarray  # (1,): the number of a run, or -1


class Validation(NamedTuple):
    samples: Samples
    tallies: np.ndarray  # scratch space for `tally`
    factors: np.ndarray  # by which the tallies add up to the logged score


class Logs(NamedTuple):
    marks: np.ndarray  # of Mark
    curves: np.ndarray  # (runs, marks) of CurveRow
    layers: np.ndarray  # (runs, marks, layers) of LayerRow
    first_rows: np.ndarray  # (runs, m): the first m rows of step 0's batch
    first_errors: np.ndarray  # (runs, m, outputs): their d loss / d z


# Between kernels


class Net(NamedTuple):
    """One run's network, ready to compute."""

    plan: Plan
    layers: Records[Layer]
    state: Pointer
    work: Pointer
    sums: SumPointer
    board: WordPointer


class Piece(NamedTuple):
    """The samples of a batch that pass through the layers together."""

    first: int  # its place in the batch
    samples: int
    stride: int  # of every (units, samples) matrix in `work`


class Mode(NamedTuple):
    training: bool
    measuring: bool  # whether this step is logged
    counting_zeros: bool  # to choose the products by
    dropout: float
    dropout_key: int


@inlined
def whole(net: Net, size: int) -> Share:
    """The share of a thread that works alone."""
    return Share(0, size, net.work + net.plan.scratch)
