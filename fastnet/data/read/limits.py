"""The sizes past which data are refused, before any work that grows with them."""

from fastnet.plumbing.errors import InputError

MAX_BYTES = 8 * 10**9
MAX_CELLS = 10**9
MAX_COLUMNS = 100_000
MAX_CLASSES = 5_000

# A packed file may always unpack to this many bytes, and beyond that to a multiple of its size.
UNPACKED_ALLOWANCE = 200 * 10**6
MAX_PACKING_RATIO = 100


def check_bytes(source: object, on_disk: int, unpacked: int = 0) -> None:
    if max(on_disk, unpacked) > MAX_BYTES:
        raise InputError(
            f"{source} holds more than the limit of {MAX_BYTES / 1e9:g} GB. Use a sample of it."
        )
    if unpacked > max(UNPACKED_ALLOWANCE, MAX_PACKING_RATIO * on_disk):
        raise InputError(
            f"{source} unpacks to over {MAX_PACKING_RATIO} times its size, which is past the limit "
            "for a packed file. If it is sound, save it unpacked, as CSV."
        )


def check_shape(source: object, rows: int, columns: int, remedy: str = "Use a part of it.") -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{source} has {columns:,} columns; the limit is {MAX_COLUMNS:,}. {remedy}"
        )
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"{source} has {rows:,} rows of {columns:,} columns; the limit is {MAX_CELLS:,} "
            f"cells. {remedy}"
        )
