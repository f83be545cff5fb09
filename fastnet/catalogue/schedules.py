"""Schedules. Each maps the share of the steps that are done, after the warm-up, to one of lr."""

from collections.abc import Callable

import numpy as np

Schedule = Callable[[float], float]
SCHEDULES: dict[str, Schedule] = {}


def schedule(function: Schedule) -> Schedule:
    SCHEDULES[function.__name__] = function
    return function


@schedule
def constant(done: float) -> float:
    """1"""
    return 1.0


@schedule
def linear(done: float) -> float:
    """1 - done"""
    return 1 - done


@schedule
def cosine(done: float) -> float:
    """(1 + cos(pi done)) / 2. Loshchilov and Hutter, 2016."""
    return (1 + np.cos(np.pi * done)) / 2
