"""The only place that sets JIT options."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
from numba.core import types
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock

from fastnet.kernels.cache import KernelCache

# No fastmath: it would delete the NaN checks, and divergence is a result. No runtime: nothing is
# allocated inside a kernel.
OPTIONS = {"_nrt": False, "error_model": "numpy", "nogil": True}

COMPILING = threading.Event()  # for a progress bar that would otherwise seem stuck


@contextmanager
def _compiling() -> Iterator[None]:
    with global_compiler_lock:
        COMPILING.set()
        try:
            yield
        finally:
            COMPILING.clear()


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
    dispatcher._cache = KernelCache(function.__qualname__)
    dispatcher.compile = _compiling()(dispatcher.compile)
    return dispatcher


def callback(function: Callable[..., None], *arguments: types.Type) -> CFunc:
    """A kernel that others call by its address, so that adding one recompiles nothing."""
    compiled = CFunc(function, (arguments, types.void), locals={}, options=dict(OPTIONS))
    compiled._cache = KernelCache(function.__qualname__)
    with _compiling():
        compiled.compile()
    return compiled
