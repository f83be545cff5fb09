"""Training speed on one core: beside the peers, and by feature."""

from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from unittest.mock import patch

import numpy as np

import fastnet
from benchmarks.peak import peak_gflops
from benchmarks.peers import PEERS, contenders, start
from benchmarks.rows import verdict
from benchmarks.work import REPEATS, Work, seconds_of
from fastnet.kernels import layout
from fastnet.kernels.random import epoch_order

# Features, depth, width, batch.
SHAPES = [
    *[(2, 2, 4, 32), (8, 3, 8, 32), (64, 3, 16, 32), (64, 4, 32, 32), (4, 2, 32, 2048)],
    *[
        (64, 8, 64, 32),
        (64, 32, 64, 64),
        (784, 3, 128, 64),
        (784, 4, 256, 128),
        (784, 3, 1024, 128),
    ],
]
AWKWARD = [
    *[(64, 8, 64, 10), (64, 4, 64, 10_000), (64, 3, 100, 32), (784, 2, 300, 32)],
    *[(64, 8, 64, 1), (784, 2, 128, 1)],
]
NARROW_CPU = [(8, 3, 8, 32), (64, 4, 32, 32), (64, 8, 64, 32), (784, 4, 256, 128)]
# Each with the ratio that it should reach.
WITH_ZEROS = {
    (784, 2, 128, 32): 2.5,
    (784, 3, 128, 64): 2.5,
    (784, 4, 256, 128): 2.2,
    (784, 3, 1024, 128): 2,
    (784, 2, 300, 32): 2,
    (64, 6, 256, 128): 1.6,
}
WIDE = [(784, 4, 256, 128), (784, 3, 1024, 128), (64, 6, 256, 128)]
SETUPS = [("relu", "sgd"), ("tanh", "adam")]


def require_same_training(work, steps=4):
    """Each peer must give fastnet's losses, or it is not timing the same work."""
    if (work.activation, work.optimizer) == ("relu", "adam"):
        # Among many units, rounding flips some relu, and Adam's first steps magnify that.
        work = replace(work, width=min(work.width, 128))
    x, y = work.data
    weights, _ = start(work, 1, steps)
    epoch_order(order := np.empty(len(x), np.int32), 0, 0)
    batches = order[: steps * work.batch].reshape(-1, work.batch)  # fastnet's, within one epoch
    net = fastnet.Network(work.sizes, activation=work.activation, task="multiclass")
    for ours, theirs in zip(net.weights, weights):
        ours[...] = theirs[0].T
    settings = {"optimizer": work.optimizer, "lr": work.lr, "batch_size": work.batch}
    losses = net.fit(x, y, steps=len(batches), log_every=1, **settings).curves.loss[:-1]
    for peer in PEERS.values():
        np.testing.assert_allclose(peer(work, weights, batches)().ravel(), losses, rtol=2e-5)


@contextmanager
def no_skipping():
    layout.work_layout.cache_clear()
    with patch.object(layout, "FEWEST_SKIPPED", np.inf):
        yield
    layout.work_layout.cache_clear()


def race(work, with_dense=False):
    """GFLOP/s by contender and at the peak: the best of a few rounds in which each has a turn."""
    work.warm_up()
    require_same_training(work)
    peers, rounds = contenders(work), []
    for _ in range(REPEATS):
        seconds = {name: seconds_of(call) / steps for name, (call, steps) in peers.items()}
        seconds["peak"] = work.flops / peak_gflops() / 1e9
        rounds.append({"fastnet": work.fastnet_step_seconds(), **seconds})
        if with_dense:
            with no_skipping():
                rounds[-1]["dense"] = work.fastnet_step_seconds()
    return fastest(work, rounds)


def fastest(work, rounds):
    return {name: work.flops / min(r[name] for r in rounds) / 1e9 for name in rounds[0]}


def described(work, speeds):
    return {
        "features, depth x width, batch": str(work),
        "setup": f"{work.activation} + {work.optimizer}",
        **{name: round(speed, 1) for name, speed in speeds.items()},
    }


def usual_target(work, ratio, share):
    if work.width <= 32:
        wanted = 3 if work.width <= 16 else 2.5
        return verdict(f"{wanted}x", ratio >= wanted)
    wanted = 0.85 if work.optimizer == "sgd" else 0.75
    return verdict(f"2x or {wanted:.0%}", ratio >= 2 or share >= wanted)


def awkward_target(work, ratio, share):
    wanted = 1 if work.batch == 1 else 1.3
    return verdict(f"{wanted}x", ratio >= wanted)


def against_peers(shapes, target):
    for setup in SETUPS:
        for shape in shapes:
            work = Work(*shape, *setup)
            may_skip = work.activation == "relu" and work.width >= layout.FEWEST_SKIPPED
            speeds = race(work, with_dense=may_skip)
            ratio = speeds["fastnet"] / max(map(speeds.get, PEERS))
            share = speeds.pop("dense", speeds["fastnet"]) / speeds["peak"]
            yield {
                **described(work, speeds),
                "ratio": f"{ratio:.2f}x",
                "of peak": f"{share:.1%}",
                **target(work, ratio, share),
            }


def usual():
    return against_peers(SHAPES, usual_target)


def awkward():
    return against_peers(AWKWARD, awkward_target)


def narrow_cpu():
    return against_peers(NARROW_CPU, lambda work, ratio, share: verdict("ahead", ratio > 1))


def with_zeros():
    for optimizer, (shape, wanted) in product(("sgd", "adam"), WITH_ZEROS.items()):
        work = Work(*shape, "relu", optimizer, on_mnist=shape[0] == 784)
        speeds = race(work)
        ratio = speeds["fastnet"] / max(map(speeds.get, PEERS))
        del speeds["peak"]
        yield {
            **described(work, speeds),
            "ratio": f"{ratio:.2f}x",
            **verdict(f"{wanted}x", ratio >= wanted),
        }


def on_two_cores():
    for setup, shape in product([*SETUPS, ("relu", "adam")], WIDE):
        work = Work(*shape, *setup, on_mnist=shape[0] == 784 and setup[0] == "relu")
        work.warm_up()
        peers, rounds = contenders(work, stacks=[1]), []
        for _ in range(REPEATS):
            seconds = {"one core": work.lone_step_seconds(1), "fastnet": work.lone_step_seconds(2)}
            rounds.append(seconds | {n: seconds_of(call) / k for n, (call, k) in peers.items()})
        speeds = fastest(work, rounds)
        gain = speeds["fastnet"] / speeds.pop("one core")
        ratio = speeds["fastnet"] / max(map(speeds.get, PEERS))
        target = ("1.7x; 2x", ratio >= 2) if work.on_mnist else ("1.7x", True)
        yield {
            **described(work, speeds),
            "over one core": f"{gain:.2f}x",
            "ratio": f"{ratio:.2f}x",
            **verdict(target[0], gain >= 1.7 and target[1]),
        }


def own_silu(z):
    gate = 1 / (1 + np.exp(-z))
    return z * gate, gate * (1 + z * (1 - gate))


def own_mish(z):
    t = np.tanh(np.logaddexp(z, 0))
    return z * t, t + z * (1 - t * t) / (1 + np.exp(-z))


def features():
    from fastnet.catalogue.activations import ACTIVATIONS

    def net(depth=8, activation="relu", optimizer="sgd", **extra):
        return Work(64, depth, 64, 32, activation, optimizer, extra)

    plain, lecun = net(), {"init": "lecun_normal"}
    comparisons = [
        *(
            (name, net(activation=name, **lecun), plain, 0.7)
            for name in ACTIVATIONS
            if name != "relu"
        ),
        ("a user's own silu", net(activation=own_silu, **lecun), plain, 0.7),
        ("a user's own mish", net(activation=own_mish), plain, None),
        *((f"{kind} norm", net(norm=kind), plain, 0.7) for kind in ("batch", "layer", "rms")),
        ("dropout", net(dropout=0.1), plain, None),
        ("residual", net(residual=True, gain=0.3), plain, None),
        ("clip", net(clip=1), plain, None),
        ("every statistic at every step", net(log_every=1), plain, 0.5),
        ("float64", net(dtype="float64"), plain, 0.45),
        (
            "64 sigmoid layers under Adam, against a healthy 64",
            net(64, "sigmoid", "adam", **lecun),
            net(64, "sigmoid", "adam", init="critical"),
            1 / 1.1,
        ),
        (
            "dying relus under Adam at lr 0.3, against lr 0.001",
            net(optimizer="adam", lr=0.3),
            net(optimizer="adam"),
            1 / 1.1,
        ),
    ]
    for label, work, base, wanted in comparisons:
        work.warm_up()
        rounds = [
            (base.fastnet_step_seconds(), work.fastnet_step_seconds()) for _ in range(REPEATS)
        ]
        share = np.divide(*np.min(rounds, axis=0))
        target = verdict(f"{wanted:.0%}", share >= wanted) if wanted else verdict()
        yield {"change": label, "speed": f"{share:.0%}", **target}
