"""A piece of training work, and fastnet's time for it as a user calls it."""

import tempfile
import time
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import pairwise

import numpy as np

import fastnet

ROWS = 4096
SECONDS = 2.0  # that one timing should last
REPEATS = 3


def seconds_of(call):
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def sweep_seconds(**settings):
    """One call of run_sweep into a new folder, and its results' status by run."""
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        results = fastnet.run_sweep(**{"workers": 1, **settings}, out=out, quiet=True)
        seconds = time.perf_counter() - started
        if (results.runs.status != "completed").any():
            raise RuntimeError(f"A run ended early, so its timing means nothing: {settings}")
    return seconds


@cache
def mnist():
    return fastnet.load_dataset("mnist", val_fraction=0).split(0, "float32").train


@dataclass(frozen=True)
class Work:
    features: int
    depth: int
    width: int
    batch: int
    activation: str = "relu"
    optimizer: str = "sgd"
    extra: dict = field(default_factory=dict)  # further settings, which only fastnet is given
    on_mnist: bool = False

    def __str__(self):
        inputs = "MNIST" if self.on_mnist else self.features
        return f"{inputs}, {self.depth} x {self.width}, {self.batch:,}"

    @property
    def lr(self):
        return 1e-3

    @property
    def sizes(self):
        return [self.features, *[self.width] * self.depth, min(10, self.features)]

    @property
    def flops(self):
        """Of a step's useful products: three for each layer, but two for the first."""
        weights = sum(a * b for a, b in pairwise(self.sizes))
        return self.batch * (6 * weights - 2 * self.features * self.width)

    @cached_property
    def data(self):
        """MNIST's first rows, or else normal inputs with labels from a random linear teacher."""
        rng = np.random.default_rng(0)
        rows = max(ROWS // self.batch, 2) * self.batch
        if self.on_mnist:
            x, y = mnist()
            return x[:rows], y[:rows, 0].astype(int)
        x = rng.normal(size=(rows, self.features)).astype(np.float32)
        teacher = np.linalg.qr(rng.normal(size=(self.features, self.sizes[-1])))[0]
        return x, (x @ teacher).argmax(axis=1)

    @property
    def size(self):
        """(steps, seeds): runs of 2,000 steps and 64,000 rows, unless one would take too long."""
        step = self.flops * max(1, 16 / self.batch) / 2e11 + 5e-7
        steps = min(max(2000, 64_000 // self.batch), max(500, int(SECONDS / step)))
        return steps, max(1, round(SECONDS / (steps * step)))

    def fastnet_step_seconds(self):
        return self._step_seconds(*self.size, workers=1)

    def lone_step_seconds(self, workers):
        """In a sweep of one long run."""
        steps, seeds = self.size
        return self._step_seconds(steps * seeds, 1, workers)

    def _step_seconds(self, steps, seeds, workers):
        names = "depth", "width", "activation", "optimizer", "lr"
        settings = {name: getattr(self, name) for name in names} | {"batch_size": self.batch}
        settings |= {
            "data": self.data,
            "val_fraction": 0,
            "standardize": False,
            "task": "multiclass",
            "workers": workers,
        }
        return sweep_seconds(**settings | self.extra, steps=steps, seeds=seeds) / (steps * seeds)

    def warm_up(self):
        settings = {"activation": self.activation, "optimizer": self.optimizer} | self.extra
        sweep_seconds(**settings, steps=1, seeds=1)
