"""Reading .npz files."""

import errno
import lzma
import os
import threading
import zlib
from tokenize import TokenError
from typing import IO
from zipfile import BadZipFile, ZipFile, ZipInfo

import numpy as np

# NumPy reads headers with `ast`, which in Python 3.11.7 can raise if two threads use it at once.
_PARSING = threading.Lock()
# What zipfile and NumPy raise, besides ValueError, for bytes that fail their checks
_DAMAGE = (
    BadZipFile,
    EOFError,
    RuntimeError,
    SyntaxError,
    TokenError,
    TypeError,
    lzma.LZMAError,
    zlib.error,
)


def _read_member(archive: ZipFile, member: ZipInfo) -> np.ndarray:
    with _PARSING, archive.open(member) as file:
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
        # bz2 gives no number, and a spoilt offset is an invalid seek. Any other is the disk's.
        if error.errno in (None, errno.EINVAL):
            raise ValueError(error) from error
        raise
