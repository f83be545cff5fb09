"""A whole training step under Muon, beside torch.optim.Muon with a fused AdamW for the rest."""

import os
from functools import partial

import numpy as np
import torch

import fastnet
from benchmarks.rows import verdict
from benchmarks.work import REPEATS, Work, seconds_of

# Features, depth, width, batch, and the steps to time.
SHAPES = [
    *[(8, 3, 8, 32, 500), (64, 4, 64, 32, 300), (64, 4, 128, 64, 100), (64, 4, 240, 128, 40)],
    *[(784, 4, 256, 128, 40), (784, 3, 512, 128, 15), (784, 3, 1024, 128, 5)],
]


def with_torch(net, work):
    module, (x, y) = net.to_torch(), map(torch.from_numpy, work.data)
    *matrices, _ = (p for p in module.parameters() if p.ndim == 2)
    others = [p for p in module.parameters() if all(p is not matrix for matrix in matrices)]
    optimizers = (
        torch.optim.Muon(matrices, work.lr, weight_decay=0, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, work.lr, weight_decay=0, fused=True),
    )

    def train(steps):
        for rows in torch.randint(len(x), (steps, work.batch)):
            module.zero_grad()
            torch.nn.functional.cross_entropy(module(x[rows]), y[rows]).backward()
            for optimizer in optimizers:
                optimizer.step()

    return train


def steps():
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    for *shape, n in SHAPES:
        work = Work(*shape)
        net = fastnet.Network(work.sizes, task="multiclass")
        settings = {"optimizer": "muon", "batch_size": work.batch, "steps": n, "log_every": n}
        calls = partial(net.fit, *work.data, **settings), partial(with_torch(net, work), n)
        rounds = [list(map(seconds_of, calls)) for _ in range(1 + REPEATS)]
        ours, theirs = np.min(rounds, axis=0) / n
        yield {
            "features, depth x width, batch": str(work),
            "fastnet, ms": f"{ours * 1e3:.3g}",
            "PyTorch, ms": f"{theirs * 1e3:.3g}",
            "ratio": f"{theirs / ours:.2f}x",
            **verdict("1x", ours <= theirs),
        }
