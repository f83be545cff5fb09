"""What kernels' arguments are, for readers and for mypy. Numba goes by the values it is given."""

from typing import NamedTuple, Protocol, Self


class Vector(Protocol):
    """One register of float32 or float64 lanes. A plain number beside it goes into every lane."""

    def __add__(self, other: Self | float) -> Self: ...
    def __sub__(self, other: Self | float) -> Self: ...
    def __mul__(self, other: Self | float) -> Self: ...
    def __truediv__(self, other: Self | float) -> Self: ...


class Pointer(Protocol):
    """Indexed like an array, but unchecked. `pointer + n` moves it by n elements."""

    def __add__(self, n: int) -> Self: ...
    def __getitem__(self, n: int) -> float: ...
    def __setitem__(self, n: int, value: float) -> None: ...


class SumPointer(Pointer, Protocol):
    """To float64, whatever the network's dtype."""


class IntPointer(Protocol):
    """To int32."""

    def __add__(self, n: int) -> Self: ...
    def __getitem__(self, n: int) -> int: ...
    def __setitem__(self, n: int, value: int) -> None: ...


class WordPointer(IntPointer, Protocol):
    """To int64."""


class Matrix(NamedTuple):
    """Entry (i, j) is start[i * stride + j]."""

    start: Pointer
    stride: int
