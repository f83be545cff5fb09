"""The only place that sets JIT options, and the cache of compiled code.

Numba's own cache misses edits to a callee, ignores options and takes no lock. So the cache folder
is named after every kernel source, the versions and the CPU, and is locked while it is used.
"""

import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
from filelock import FileLock
from numba.core import config, types
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock
from platformdirs import user_cache_path

from fastnet.catalogue import formula
from fastnet.kernels.machine import CPU, FEATURES
from fastnet.plumbing.digest import digest

# No fastmath: it would delete the NaN checks, and divergence is a result. No runtime: nothing is
# allocated inside a kernel.
OPTIONS = {"_nrt": False, "error_model": "numpy", "nogil": True}

COMPILING = threading.Event()  # for a progress bar that would otherwise seem stuck

_SOURCES = [*sorted(Path(__file__).parent.glob("*.py")), Path(formula.__file__)]
_KEY = digest(
    *(path.read_bytes() for path in _SOURCES),
    *(numba.__version__, llvmlite.__version__, CPU, FEATURES),
    repr((config.OPT, config.BOUNDSCHECK, config.DEBUGINFO_DEFAULT)),
)


@cache
def cache_folder() -> Path | None:
    folder = Path(config.CACHE_DIR or user_cache_path("fastnet")) / f"kernels-{_KEY}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        warnings.warn(
            f"Compiled kernels cannot be kept ({error}), so every start compiles them again. "
            "Set NUMBA_CACHE_DIR to a folder that you can write.",
            stacklevel=1,
        )
        return None
    return folder


def _cache_lock() -> AbstractContextManager[Any]:
    folder = cache_folder()
    return FileLock(folder / ".lock") if folder else nullcontext()


@contextmanager
def _compiling() -> Iterator[None]:
    with global_compiler_lock, _cache_lock():
        COMPILING.set()
        try:
            yield
        finally:
            COMPILING.clear()


def _keep_in_cache(compiled: Any) -> None:
    if folder := cache_folder():
        users_folder, config.CACHE_DIR = config.CACHE_DIR, str(folder)
        try:
            compiled.enable_caching()
        finally:
            config.CACHE_DIR = users_folder


def kernel(function: Callable[..., Any]) -> Any:
    """A function that only other kernels call. Its callers' cache entries cover it."""
    dispatcher = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS)(function)
    resolve = dispatcher.get_call_template
    # Numba would otherwise compile one more copy for each constant argument.
    dispatcher.get_call_template = lambda arguments, keywords: resolve(
        tuple(map(types.unliteral, arguments)), keywords
    )
    return dispatcher


def entry(function: Callable[..., Any]) -> Any:
    """A kernel that Python calls, compiled or loaded on its first call in each dtype."""
    dispatcher = numba.njit(no_cfunc_wrapper=True, **OPTIONS)(function)
    _keep_in_cache(dispatcher)
    dispatcher.compile = _compiling()(dispatcher.compile)
    return dispatcher


def callback(function: Callable[..., None], *arguments: types.Type) -> CFunc:
    """A kernel that others call by its address, so that adding one recompiles nothing."""
    compiled = CFunc(function, (arguments, types.void), locals={}, options=dict(OPTIONS))
    with _compiling():
        _keep_in_cache(compiled)
        compiled.compile()
    return compiled
