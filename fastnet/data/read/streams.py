"""Files read in blocks, unpacked if they are gzipped, and never past the limits."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from fastnet.data.read.limits import check_bytes
from fastnet.plumbing.errors import InputError

BLOCK_BYTES = 2**20


def first_bytes(path: Path, n: int) -> bytes:
    with path.open("rb") as stream:
        return stream.read(n)


def open_unpacked(path: Path) -> BinaryIO:
    is_gzip = first_bytes(path, 2) == b"\x1f\x8b"
    return cast(BinaryIO, gzip.open(path)) if is_gzip else path.open("rb")


def read_blocks(path: Path) -> Iterator[bytes]:
    on_disk, unpacked = path.stat().st_size, 0
    with open_unpacked(path) as stream:
        while block := stream.read(BLOCK_BYTES):
            unpacked += len(block)
            check_bytes(path, on_disk, unpacked)
            yield block


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns the errors of a file that cannot be read into InputError."""
    try:
        yield
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(
            f"Could not read {path}: {error}. Check that it is whole, and yours to read."
        ) from None
