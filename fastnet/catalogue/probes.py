"""Probes by name. `fastnet/probes/` computes the built-in ones."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Probe:
    name: str
    passes: int  # roughly what it costs, in forward passes of the kernels over its rows
    by_layer: bool = False
    function: Callable[..., Any] | None = None  # a user's own
    code: str | None = None  # tells its versions apart

    def __str__(self) -> str:
        return self.name


OWN_PASSES = 10
PROBES = {
    probe.name: probe
    for probe in (
        Probe("train_score", 1),
        Probe("sharpness", 600),
        Probe("rank", 100, by_layer=True),
        Probe("noise_scale", 40),
    )
}
