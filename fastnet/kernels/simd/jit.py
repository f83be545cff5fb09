"""The only place that sets JIT options."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FunctionType

import numba
from numba.core import types
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock

from fastnet.kernels.simd.cache import KernelCache

# No fastmath: it would delete the NaN checks, and divergence is a result. No runtime: nothing is
# allocated inside a kernel.
OPTIONS = {"_nrt": False, "error_model": "numpy", "nogil": True}

COMPILING = threading.Event()  # for a progress bar that would otherwise seem stuck
_CALLBACKS: list[CFunc] = []  # an address is good only while its owner lives


@contextmanager
def _compiling() -> Iterator[None]:
    with global_compiler_lock:
        COMPILING.set()
        try:
            yield
        finally:
            COMPILING.clear()


def kernel[Function: Callable[..., object]](function: Function, **options: str) -> Function:
    """A function that only other kernels call. Its callers' cache entries cover it."""
    compile_ = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS, **options)
    dispatcher = compile_(function)
    resolve = dispatcher.get_call_template
    # Numba would otherwise compile one more copy for each constant argument.
    dispatcher.get_call_template = lambda arguments, keywords: resolve(
        tuple(map(types.unliteral, arguments)), keywords
    )
    return dispatcher


def inlined[Function: Callable[..., object]](function: Function) -> Function:
    """A kernel that is apart only for the reader's sake, and costs no call."""
    return kernel(function, inline="always")


def entry[Function: Callable[..., object]](function: Function) -> Function:
    """A kernel that Python calls, compiled or loaded on its first call in each dtype."""
    dispatcher = numba.njit(no_cfunc_wrapper=True, **OPTIONS)(function)
    dispatcher._cache = KernelCache(function.__qualname__)
    dispatcher.compile = _compiling()(dispatcher.compile)
    return dispatcher


def callback(
    function: Callable[..., object], name: str, returns: types.Type, *arguments: types.Type
) -> int:
    """The address of a kernel. The name must stand for its maths, as the cache goes by it."""
    named = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    named.__qualname__ = name
    compiled = CFunc(named, (arguments, returns), locals={}, options=dict(OPTIONS))
    compiled._cache = KernelCache(name)
    with _compiling():
        compiled.compile()
    _CALLBACKS.append(compiled)
    # Of the function itself: the C wrapper around it would copy every argument once more.
    return compiled._library.get_pointer_to_function(compiled.native_name.removeprefix("cfunc."))
