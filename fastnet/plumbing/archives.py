"""Reading .npz files."""

import errno
import os
import zlib
from tokenize import TokenError
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import numpy as np

# What zipfile and NumPy raise, besides ValueError, for bytes that fail their checks
_DAMAGE = (BadZipFile, EOFError, RuntimeError, SyntaxError, TokenError, TypeError, zlib.error)


def _read_member(archive: ZipFile, member: ZipInfo) -> np.ndarray:
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise ValueError(f"{member.filename} is compressed in a way that NumPy never writes")
    with archive.open(member) as file:
        array = np.lib.format.read_array(file, allow_pickle=False)
        # A spoilt length either stops the reading before the checksum, or makes the entries that
        # follow into a comment. np.load notices neither.
        if file.read(1) or member.comment:
            raise ValueError(f"{member.filename} is not of its stated length")
    return array


def read_arrays(source: str | os.PathLike[str] | IO[bytes]) -> dict[str, np.ndarray]:
    """Raises ValueError for anything but a whole archive of plain arrays."""
    try:
        with ZipFile(source) as archive:
            return {
                member.filename.removesuffix(".npy"): _read_member(archive, member)
                for member in archive.infolist()
            }
    except _DAMAGE as error:
        raise ValueError(error) from error
    except OSError as error:
        if error.errno == errno.EINVAL:  # a seek to a spoilt offset; any other is the disk's
            raise ValueError(error) from error
        raise
