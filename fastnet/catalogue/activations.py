"""Activations. Each takes z and returns (a, da/dz); at a kink the left-hand slope applies."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastnet.catalogue.formula import Formula

Pair = tuple[Any, Any]


@dataclass(frozen=True)
class Activation:
    name: str  # as the tables spell it: "leaky_relu(0.2)"
    function: Callable[..., Any]
    arguments: tuple[float, ...] = ()
    torch_module: str | None = None  # the class in torch.nn that takes the same arguments
    largest_slope: float | None = None  # given where the activation saturates on both sides
    has_stable_critical_point: bool = True
    code: str | None = None  # identifies a user's own function

    def __call__(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(a, da/dz) as float64 arrays of z's shape."""
        with np.errstate(all="ignore"):  # np.where computes the branch that it does not take
            value, slope = self.function(z, *self.arguments)
        zeros = np.zeros(np.shape(z))
        return value + zeros, slope + zeros

    def formula(self) -> Formula:
        return Formula.record(lambda z: self.function(z, *self.arguments))


ACTIVATIONS: dict[str, Activation] = {}


def activation(**facts: Any) -> Callable[[Callable[..., Pair]], Callable[..., Pair]]:
    def file(function: Callable[..., Pair]) -> Callable[..., Pair]:
        name = function.__name__
        ACTIVATIONS[name] = Activation(name, function, function.__defaults__ or (), **facts)
        return function

    return file


@activation(torch_module="Identity")
def identity(z: Any) -> Pair:
    return z, 1.0


@activation(torch_module="Sigmoid", largest_slope=0.25)
def sigmoid(z: Any) -> Pair:
    """1 / (1 + e^-z), from e^-|z| so that both tails keep their digits."""
    tail = np.exp(-abs(z))
    upper = 1 / (1 + tail)
    lower = tail * upper
    return np.where(z > 0, upper, lower), lower * upper


@activation(torch_module="Tanh", largest_slope=1.0)
def tanh(z: Any) -> Pair:
    a = np.tanh(z)
    return a, 1 - a * a


@activation(torch_module="ReLU")
def relu(z: Any) -> Pair:
    """max(z, 0), in a form that lets a NaN through."""
    off = z <= 0
    return np.where(off, 0, z), np.where(off, 0, 1)


@activation(torch_module="LeakyReLU")
def leaky_relu(z: Any, k: float = 0.01) -> Pair:
    slope = np.where(z > 0, 1, k)
    return z * slope, slope


@activation(torch_module="ELU")
def elu(z: Any, alpha: float = 1.0) -> Pair:
    """Clevert, Unterthiner and Hochreiter, 2015."""
    below = alpha * np.expm1(z)
    return np.where(z > 0, z, below), np.where(z > 0, 1, below + alpha)


@activation(torch_module="SELU")
def selu(z: Any) -> Pair:
    """The elu that holds mean 0 and variance 1 under lecun_normal. Klambauer et al., 2017."""
    scale = 1.0507009873554805
    a, slope = elu(z, 1.6732632423543772)
    return scale * a, scale * slope


@activation(torch_module="Softplus")
def softplus(z: Any) -> Pair:
    """log(1 + e^z), and z itself above 20 as in PyTorch."""
    grown = np.exp(z)
    return np.where(z > 20, z, np.log1p(grown)), np.where(z > 20, 1, grown / (1 + grown))


@activation(torch_module="Softsign", largest_slope=1.0)
def softsign(z: Any) -> Pair:
    """z / (1 + |z|). Studied in Glorot and Bengio, 2010."""
    r = 1 / (1 + abs(z))
    return z * r, r * r


@activation(torch_module="GELU", has_stable_critical_point=False)
def gelu(z: Any) -> Pair:
    """z times the normal distribution function: the erf form, not the tanh approximation."""
    from scipy.special import erfc  # a slow import that no other activation needs

    x = z * -(0.5**0.5)
    below = 0.5 * erfc(x)
    return z * below, below + z * np.exp(-(x * x)) * (2 * np.pi) ** -0.5


@activation(torch_module="SiLU", has_stable_critical_point=False)
def silu(z: Any) -> Pair:
    gate, gate_slope = sigmoid(z)
    return z * gate, gate + z * gate_slope


@activation()
def sin(z: Any) -> Pair:
    return np.sin(z), np.cos(z)
