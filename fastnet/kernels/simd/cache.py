"""Compiled kernels, kept on disk.

Numba's own cache misses edits to a callee, and runs whatever bytes it finds. Here the folder is
named after every kernel source, the versions and the CPU, and each file starts with its checksum.
A file is whole or absent, so processes need no lock to share the folder.
"""

import pickle
import sys
import tempfile
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path

import llvmlite
import numba
from numba.core import config, serialize
from numba.core.base import BaseContext
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from platformdirs import user_cache_path

from fastnet.catalogue import formula, norms
from fastnet.kernels.simd.machine import CPU, FEATURES, TRIPLE
from fastnet.plumbing.digest import digest
from fastnet.plumbing.errors import warn
from fastnet.plumbing.files import replacing

CHECKSUM_BYTES = sha256().digest_size

_SOURCES = [
    *sorted(Path(__file__).parents[1].rglob("*.py")),
    *(Path(str(module.__file__)) for module in (formula, norms)),
]
_KEY = digest(
    *(path.read_bytes() for path in _SOURCES),
    *(sys.version, numba.__version__, llvmlite.__version__, TRIPLE, CPU, FEATURES),
    repr((config.OPT, config.BOUNDSCHECK, config.DEBUGINFO_DEFAULT)),
)


@cache
def cache_folder() -> Path | None:
    folder = Path(config.CACHE_DIR or user_cache_path("fastnet")) / f"kernels-{_KEY}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        warn(
            f"Compiled kernels cannot be kept ({error}), so every start compiles them again. "
            "Set NUMBA_CACHE_DIR to a folder that you can write."
        )
        return None
    return folder


def _checksum(path: Path, content: bytes) -> bytes:
    return sha256(path.name.encode() + content).digest()


class KernelCache(NullCache):
    """A file for each signature of one function. One that is damaged counts as absent."""

    def __init__(self, name: str) -> None:
        self.name = name

    def _path(self, signature: object) -> Path | None:
        folder = cache_folder()
        return folder and folder / f"{self.name}-{digest(str(signature))}.kernel"

    def load_overload(self, signature: object, context: BaseContext) -> CompileResult | None:
        if not (path := self._path(signature)):
            return None
        try:
            stored = path.read_bytes()
        except OSError:
            return None
        checksum, content = stored[:CHECKSUM_BYTES], stored[CHECKSUM_BYTES:]
        if checksum != _checksum(path, content):
            return None
        context.refresh()
        return CompileResult._rebuild(context, *pickle.loads(content))

    def save_overload(self, signature: object, compiled: CompileResult) -> None:
        # Code that holds an address of this process would crash the next.
        if (path := self._path(signature)) and not compiled.library.has_dynamic_globals:
            content = serialize.dumps(compiled._reduce())
            with suppress(OSError), replacing(path) as file:  # a full disk only costs time
                file.write(_checksum(path, content) + content)
