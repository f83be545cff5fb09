"""What a training needs of memory, and what the machine has."""

from fastnet.catalogue.optimizers import Optimizer
from fastnet.kernels import records
from fastnet.kernels.layout import CopyLayout, work_layout
from fastnet.plumbing.errors import InputError
from fastnet.plumbing.resources import free_bytes
from fastnet.training.timetable import Timetable

ALWAYS_FITS = 2**26  # asking the system would take longer than a small call's work
ARRAY_BYTES = 260  # that each array takes besides its numbers, in memory or in a file
TABLE_COPIES = 4  # the log, its columns, and the writer's buffers


def log_bytes(layout: CopyLayout, timetable: Timetable) -> int:
    values = len(records.CURVE_VALUES) + 2 + len(layout.shapes) * (len(records.LAYER_VALUES) + 3)
    return 8 * values * timetable.most_rows


def run_bytes(layout: CopyLayout, timetable: Timetable, n_copies: int, n_scored: int) -> int:
    """What each run of a stack adds."""
    numbers = n_copies * layout.size + 2 * n_scored * layout.sizes[-1]
    return numbers * layout.dtype.itemsize + TABLE_COPIES * log_bytes(layout, timetable)


def state_bytes(layout: CopyLayout, n_copies: int) -> int:
    """Of a snapshot, without its log."""
    each_array = 2 * len(layout.shapes) * ARRAY_BYTES
    return n_copies * (layout.n_params * layout.dtype.itemsize + each_array)


def stack_bytes(layout: CopyLayout, batch: int, optimizer: Optimizer | None = None) -> int:
    """What the runs of a stack share: scratch space, and one layer's draws in float64."""
    for_muon = bool(optimizer and optimizer.orthogonalizes)
    scratch = (
        work_layout(layout, layout.piece_for(batch), False, for_muon).size * layout.dtype.itemsize
    )
    return scratch + 8 * max(fan_out * fan_in for fan_out, fan_in in layout.shapes)


def spell_bytes(n: float) -> str:
    power = min(4, max(0, (int(n).bit_length() - 1) // 10))
    return f"{n / 1024**power:,.1f} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"


def require_room(needed: int, n_params: int) -> None:
    if needed > ALWAYS_FITS and needed > (free := free_bytes()):
        raise InputError(
            f"A network of {n_params:,} parameters needs {spell_bytes(needed)} of memory "
            f"with its log, and {spell_bytes(free)} is free. Lower width, depth or batch_size, "
            "or raise log_every."
        )
