"""Inits. Each is a draw whose entries have variance 1, and the variance to scale it to."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
lazy from numpy.random import Generator

Draw = Callable[["Generator", int, int], np.ndarray]  # (rng, fan_out, fan_in) -> weights
Variance = Callable[[float, float], float]  # (fan_out, fan_in)


@dataclass(frozen=True)
class Init:
    name: str
    draw: Draw
    variance: Variance | None  # None for a user's own, whose draw is the finished weights
    draws_biases: bool = False  # uniformly, with the weights' variance
    rescales_on_data: bool = False  # each layer is then divided by the std of its z
    follows_activation: bool = False  # the variance is times that at the edge of chaos
    code: str | None = None  # identifies a user's own function
    asks_for: tuple[str, ...] = ()  # the fields of `own.Place` that it takes

    def __post_init__(self) -> None:
        object.__setattr__(self, "__doc__", (self.variance or self.draw).__doc__)  # for help()


INITS: dict[str, Init] = {}


def init(draw: Draw, **facts: Any) -> Callable[[Variance], Variance]:
    def file(variance: Variance) -> Variance:
        INITS[variance.__name__] = Init(variance.__name__, draw, variance, **facts)
        return variance

    return file


def bell(rng: Generator, fan_out: int, fan_in: int) -> np.ndarray:
    return rng.standard_normal((fan_out, fan_in))


def flat(rng: Generator, fan_out: int, fan_in: int) -> np.ndarray:
    return rng.uniform(-(3**0.5), 3**0.5, (fan_out, fan_in))


def orthonormal(rng: Generator, fan_out: int, fan_in: int) -> np.ndarray:
    """Orthogonal rows or columns, whichever are fewer. R's signs make the draw uniform."""
    wide = fan_out < fan_in
    normal = bell(rng, fan_out, fan_in)
    q, r = np.linalg.qr(normal.T if wide else normal)
    q *= np.copysign(max(fan_out, fan_in) ** 0.5, r.diagonal())
    return q.T if wide else q


@init(bell)
def zeros(fan_out: float, fan_in: float) -> float:
    """W = 0

    As torch.nn.init.zeros_. A layer's units then stay alike for ever.
    """
    return 0.0


@init(bell)
def normal(fan_out: float, fan_in: float) -> float:
    """W ~ N(0, 1)

    As torch.nn.init.normal_.
    """
    return 1.0


@init(bell)
def small_normal(fan_out: float, fan_in: float) -> float:
    """W ~ N(0, 0.01^2)

    As in Krizhevsky, Sutskever and Hinton, 2012.
    """
    return 0.01**2


@init(bell)
def lecun_normal(fan_out: float, fan_in: float) -> float:
    """W ~ N(0, 1 / fan_in)

    Keeps the variance of a linear layer's input. LeCun et al., 1998.
    """
    return 1 / fan_in


@init(flat)
def lecun_uniform(fan_out: float, fan_in: float) -> float:
    """W ~ U(-r, r), with r^2 = 3 / fan_in

    LeCun et al., 1998.
    """
    return lecun_normal(fan_out, fan_in)


@init(bell)
def xavier_normal(fan_out: float, fan_in: float) -> float:
    """W ~ N(0, 2 / (fan_in + fan_out))

    Between the needs of the forward and the backward pass. Glorot and Bengio, 2010.
    """
    return 2 / (fan_in + fan_out)


@init(flat)
def xavier_uniform(fan_out: float, fan_in: float) -> float:
    """W ~ U(-r, r), with r^2 = 6 / (fan_in + fan_out)

    Glorot and Bengio, 2010.
    """
    return xavier_normal(fan_out, fan_in)


@init(bell)
def he_normal(fan_out: float, fan_in: float) -> float:
    """W ~ N(0, 2 / fan_in)

    Makes up for the half that relu removes. He et al., 2015. Unlike Keras's, not truncated.
    """
    return 2 / fan_in


@init(flat)
def he_uniform(fan_out: float, fan_in: float) -> float:
    """W ~ U(-r, r), with r^2 = 6 / fan_in

    He et al., 2015.
    """
    return he_normal(fan_out, fan_in)


@init(flat, draws_biases=True)
def torch_default(fan_out: float, fan_in: float) -> float:
    """W, b ~ U(-r, r), with r^2 = 1 / fan_in

    As torch.nn.Linear.
    """
    return 1 / (3 * fan_in)


@init(orthonormal)
def orthogonal(fan_out: float, fan_in: float) -> float:
    """W W' = I, or W' W = I for a layer that widens

    Every singular value is 1. Saxe, McClelland and Ganguli, 2013.
    """
    return 1 / max(fan_in, fan_out)


@init(orthonormal, rescales_on_data=True)
def lsuv(fan_out: float, fan_in: float) -> float:
    """W = Q / std(z), for an orthogonal Q and its z on the first batch

    Mishkin and Matas, 2015, with one exact division for each layer.
    """
    return orthogonal(fan_out, fan_in)


@init(bell, follows_activation=True)
def critical(fan_out: float, fan_in: float) -> float:
    """W ~ N(0, v / fan_in), with v E[slope^2] = 1 where the variance of z has settled

    The edge of chaos. Schoenholz et al., 2017.
    """
    return 1 / fan_in


def drawn_elsewhere(name: str) -> Init:
    """Only a name, for weights that are about to be filled in."""
    return replace(INITS["zeros"], name=name)
