"""Activations. Each takes z and returns (a, da/dz); at a kink the left-hand slope applies."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy.special import erfc

from fastnet.catalogue.formula import Formula, Values

Pair = tuple[Values, Values]


@dataclass(frozen=True)
class Activation:
    name: str  # as the tables spell it: "leaky_relu(0.2)"
    function: Callable[..., Any]
    arguments: tuple[float, ...] = ()
    torch_module: str | None = None  # the class in torch.nn that takes the same arguments
    largest_slope: float | None = None  # given where the activation saturates on both sides
    has_stable_critical_point: bool = True
    code: str | None = None  # identifies a user's own function

    def __post_init__(self) -> None:
        object.__setattr__(self, "__doc__", self.function.__doc__)  # for help()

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
def identity(z: Values) -> Pair:
    """a = z

    As torch.nn.Identity. Layers of it make a linear model.
    """
    return z, 1.0


@activation(torch_module="Sigmoid", largest_slope=0.25)
def sigmoid(z: Values) -> Pair:
    """a = 1 / (1 + e^-z)

    As torch.nn.Sigmoid. Worked out from e^-|z|, so that both tails keep their digits.
    """
    tail = np.exp(-abs(z))
    upper = 1 / (1 + tail)
    lower = tail * upper
    return np.where(z > 0, upper, lower), lower * upper


@activation(torch_module="Tanh", largest_slope=1.0)
def tanh(z: Values) -> Pair:
    """a = tanh z

    As torch.nn.Tanh.
    """
    a = np.tanh(z)
    return a, 1 - a * a


@activation(torch_module="ReLU")
def relu(z: Values) -> Pair:
    """a = max(z, 0)

    Nair and Hinton, 2010. In this form it lets a NaN through.
    """
    off = z <= 0
    return np.where(off, 0, z), np.where(off, 0, 1)


@activation(torch_module="LeakyReLU")
def leaky_relu(z: Values, k: float = 0.01) -> Pair:
    """a = z above 0, and k z below

    Maas, Hannun and Ng, 2013.
    """
    slope = np.where(z > 0, 1, k)
    return z * slope, slope


@activation(torch_module="ELU")
def elu(z: Values, alpha: float = 1.0) -> Pair:
    """a = z above 0, and alpha (e^z - 1) below

    Clevert, Unterthiner and Hochreiter, 2015.
    """
    below = alpha * np.expm1(z)
    return np.where(z > 0, z, below), np.where(z > 0, 1, below + alpha)


@activation(torch_module="SELU")
def selu(z: Values) -> Pair:
    """a = 1.0507 elu(z, alpha=1.6733)

    Holds mean 0 and variance 1 under lecun_normal. Klambauer et al., 2017.
    """
    scale = 1.0507009873554805
    a, slope = elu(z, 1.6732632423543772)
    return scale * a, scale * slope


@activation(torch_module="Softplus")
def softplus(z: Values) -> Pair:
    """a = log(1 + e^z)

    As torch.nn.Softplus, it is z itself above 20.
    """
    grown = np.exp(z)
    return np.where(z > 20, z, np.log1p(grown)), np.where(z > 20, 1, grown / (1 + grown))


@activation(torch_module="Softsign", largest_slope=1.0)
def softsign(z: Values) -> Pair:
    """a = z / (1 + |z|)

    Studied in Glorot and Bengio, 2010.
    """
    r = 1 / (1 + abs(z))
    return z * r, r * r


@activation(torch_module="GELU", has_stable_critical_point=False)
def gelu(z: Values) -> Pair:
    """a = z P(z), for the normal distribution function P

    Hendrycks and Gimpel, 2016. This is the erf form, not the tanh approximation.
    """
    x = z * -(0.5**0.5)
    below = 0.5 * erfc(x)
    return z * below, below + z * np.exp(-(x * x)) * (2 * np.pi) ** -0.5


@activation(torch_module="SiLU", has_stable_critical_point=False)
def silu(z: Values) -> Pair:
    """a = z sigmoid(z)

    Elfwing, Uchibe and Doya, 2017.
    """
    gate, gate_slope = sigmoid(z)
    return z * gate, gate + z * gate_slope


@activation()
def sin(z: Values) -> Pair:
    """a = sin z

    As in Sitzmann et al., 2020, but without their factor of 30.
    """
    return np.sin(z), np.cos(z)
