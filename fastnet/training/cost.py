"""Rough costs on one core. They size and order the work, and weight the progress bar."""

from fastnet.catalogue.optimizers import Optimizer
from fastnet.kernels.layout import CopyLayout
from fastnet.kernels.simd.machine import VECTOR_BYTES
from fastnet.training.scoring import Scorer
from fastnet.training.timetable import Timetable

SLICE_SECONDS = 0.1  # between returns to Python, for Ctrl-C and progress
TEAM_SECONDS = 2e-3  # the least work that is worth starting threads for
RUN_SECONDS = 1e-4  # to set up a run and to table its results
MULTIPLY_ADD_SECONDS = 1.4e-10  # of one vector, in the matmul
VECTOR_SECONDS = 2e-9  # of one vector of activations or parameters, outside the matmul
LAYER_SECONDS = 5e-8


def row_seconds(layout: CopyLayout) -> float:
    """One row's forward pass."""
    vectors = layout.n_params * MULTIPLY_ADD_SECONDS + sum(layout.sizes) * VECTOR_SECONDS
    return vectors * layout.dtype.itemsize / VECTOR_BYTES


def step_seconds(layout: CopyLayout, batch: int, optimizer: Optimizer) -> float:
    passes = 3 - layout.sizes[0] * layout.sizes[1] / layout.n_params  # no gradient for the input
    update = layout.trained_size / layout.lanes * VECTOR_SECONDS * (1 + optimizer.n_states) / 3
    return (
        passes * layout.padded(batch) * row_seconds(layout)
        + update
        + LAYER_SECONDS * len(layout.shapes)
    )


def steps_in_a_slice(seconds: float, timetable: Timetable, val: Scorer | None) -> int:
    """seconds: of one step. Only validations that the user asks for can be a large share."""
    if val and timetable.eval_every:
        seconds *= 1 + len(val.rows.x) / (3 * timetable.batch * timetable.eval_every)
    return 1 + int(SLICE_SECONDS / seconds)
