"""The same training in JAX, PyTorch and NumPy, each as fast as we could honestly make it.

A peer takes the first weights (runs, fan_in, fan_out) and the rows of every batch, and returns a
call that trains all the runs and gives their losses (steps, runs). Unlike fastnet, a peer records
no layer statistics, scores nothing at the end and writes nothing.
"""

import os
from functools import partial
from itertools import pairwise

import numpy as np

from benchmarks.work import seconds_of

TRIAL_SECONDS = 0.1


def start(work, runs, steps):
    rng, (x, _) = np.random.default_rng(1), work.data
    weights = [
        (rng.standard_normal((runs, a, b), np.float32) * (2 / a) ** 0.5)
        for a, b in pairwise(work.sizes)
    ]
    epochs = -(-steps * work.batch // len(x))
    order = np.concatenate([rng.permutation(len(x)) for _ in range(epochs)])
    return weights, order[: steps * work.batch].reshape(steps, work.batch)


def jax_trainer(activation, optimizer, lr):
    import jax
    import jax.numpy as jnp

    function = {
        "relu": jax.nn.relu,
        "tanh": jnp.tanh,
        "sigmoid": jax.nn.sigmoid,
        "gelu": partial(jax.nn.gelu, approximate=False),
    }[activation]

    def loss_of(parameters, x, y):
        for w, b in parameters[:-1]:
            x = function(x @ w + b)
        z = x @ parameters[-1][0] + parameters[-1][1]
        return -(jax.nn.log_softmax(z) * jax.nn.one_hot(y, z.shape[1])).sum() / len(z)

    def train(weights, x, y, batches):
        def step(state, rows):
            parameters, u, v, t = state
            loss, g = jax.value_and_grad(loss_of)(parameters, x[rows], y[rows])
            if optimizer == "adam":
                u = jax.tree.map(lambda u, g: 0.9 * u + 0.1 * g, u, g)
                v = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, v, g)
                first, second = 1 / (1 - 0.9**t), 1 / (1 - 0.999**t)
                g = jax.tree.map(lambda u, v: u * first / (jnp.sqrt(v * second) + 1e-8), u, v)
            return (jax.tree.map(lambda p, g: p - lr * g, parameters, g), u, v, t + 1), loss

        parameters = [(w, jnp.zeros(w.shape[1])) for w in weights]
        zeros = jax.tree.map(jnp.zeros_like, parameters) if optimizer == "adam" else ()
        return jax.lax.scan(step, (parameters, zeros, zeros, 1.0), batches)[1]

    return train


def with_jax(work, weights, batches):
    import jax

    train = jax_trainer(work.activation, work.optimizer, work.lr)
    if len(weights[0]) > 1:
        train = jax.vmap(train, (0, None, None, None), 1)
    else:
        weights = [w[0] for w in weights]
    arguments = jax.device_put((weights, *work.data, batches))
    compiled = jax.jit(train).lower(*arguments).compile()
    return lambda: np.asarray(compiled(*arguments)).reshape(len(batches), -1)


def _flat(xp, weights):
    """One buffer and its views, so that an optimizer step is a few whole-array calls."""
    shapes = [shape for w in weights for shape in (w.shape, (len(w), 1, w.shape[2]))]
    ends = np.cumsum([0, *map(np.prod, shapes)]).tolist()
    flat = xp.zeros(ends[-1], dtype=xp.float32)
    views = [flat[a:b].reshape(shape) for (a, b), shape in zip(pairwise(ends), shapes)]
    return flat, views[::2], views[1::2]


def with_torch(work, weights, batches):
    """bmm with a hand-written backward pass, which beats autograd, and the fused Adam."""
    import torch

    torch.set_num_threads(len(os.sched_getaffinity(0)))
    torch.set_flush_denormal(True)
    x, y, batches = map(torch.from_numpy, (*work.data, batches))
    hot, relu = torch.eye(work.sizes[-1])[y], work.activation == "relu"

    @torch.no_grad()
    def train():
        (p, ws, bs), (g, dws, dbs) = _flat(torch, weights), _flat(torch, weights)
        for w, first in zip(ws, weights):
            w.copy_(torch.from_numpy(first))
        u, v, t, losses = torch.zeros_like(p), torch.zeros_like(p), torch.zeros(()), []
        for rows in batches:
            hs, target = (
                [x.index_select(0, rows).expand(len(ws[0]), -1, -1)],
                hot.index_select(0, rows),
            )
            for w, b in zip(ws[:-1], bs):
                z = torch.baddbmm(b, hs[-1], w)
                hs.append(z.relu_() if relu else z.tanh_())
            log_p = torch.baddbmm(bs[-1], hs[-1], ws[-1]).log_softmax(2)
            losses.append((log_p * target).sum((1, 2)))
            delta = log_p.exp_().sub_(target).div_(len(rows))
            for k in reversed(range(len(ws))):
                torch.bmm(hs[k].mT, delta, out=dws[k])
                torch.sum(delta, 1, keepdim=True, out=dbs[k])
                if k:
                    delta, aten = torch.bmm(delta, ws[k].mT), torch.ops.aten
                    delta = (
                        aten.threshold_backward(delta, hs[k], 0)
                        if relu
                        else aten.tanh_backward(delta, hs[k])
                    )
            if work.optimizer == "adam":
                torch._fused_adam_(
                    [p], [g], [u], [v], [], [t.add_(1)], lr=work.lr, beta1=0.9, beta2=0.999,
                    weight_decay=0.0, eps=1e-8, amsgrad=False, maximize=False,
                )  # fmt: skip
            else:
                p.sub_(g, alpha=work.lr)
        return torch.stack(losses).numpy() / -work.batch

    return train


def with_numpy(work, weights, batches):
    x, y = work.data
    hot, relu = np.eye(work.sizes[-1], dtype=np.float32)[y], work.activation == "relu"

    def train():
        (p, ws, bs), (g, dws, dbs) = _flat(np, weights), _flat(np, weights)
        for w, first in zip(ws, weights):
            w[...] = first
        u, v, losses = np.zeros_like(p), np.zeros_like(p), []
        ones = np.ones((1, work.batch), np.float32)
        for t, rows in enumerate(batches, 1):
            hs, target = [x[rows]], hot[rows]
            for w, b in zip(ws, bs):
                z = hs[-1] @ w
                z += b
                if w is not ws[-1]:
                    hs.append(np.maximum(z, 0, out=z) if relu else np.tanh(z, out=z))
            z -= z.max(2, keepdims=True)
            delta = np.exp(z)
            mass = delta.sum(2, keepdims=True)
            losses.append(np.log(mass).sum((1, 2)) - (z * target).sum((1, 2)))
            delta /= mass
            delta -= target
            delta *= (work.lr if work.optimizer == "sgd" else 1) / len(rows)
            for k in reversed(range(len(ws))):
                np.matmul(hs[k].mT, delta, out=dws[k])
                np.matmul(ones, delta, out=dbs[k])
                if k:
                    delta = delta @ ws[k].mT
                    delta *= hs[k] > 0 if relu else 1 - hs[k] * hs[k]
            if work.optimizer == "adam":  # in place, on moments that are scaled to save passes
                u *= 0.9
                u += g
                v *= 0.999
                v += np.square(g, out=g)
                unbias = (0.001 / (1 - 0.999**t)) ** 0.5
                np.sqrt(v, out=g)
                g += 1e-8 / unbias
                np.divide(u, g, out=g)
                g *= work.lr * 0.1 / (1 - 0.9**t) / unbias
            p -= g
        return np.array(losses) / work.batch

    return train


PEERS = {"JAX": with_jax, "PyTorch": with_torch, "NumPy": with_numpy}


def contenders(work, stacks=(1, 8, 64)):
    """By peer, its fastest way to do this work: (a call, and the run-steps that the call makes)."""
    step = work.flops / 1e11 + 1e-6
    stacks = [runs for runs in stacks if runs == 1 or runs * step < 4e-3]
    best = {}
    for name, peer in PEERS.items():
        trials = []
        for runs in stacks:
            steps = max(20, min(2000, int(TRIAL_SECONDS / (runs * step + 5e-5 * (name != "JAX")))))
            call = peer(work, *start(work, runs, steps))
            trials.append(
                (min(seconds_of(call) for _ in range(2)) / (runs * steps), call, runs * steps)
            )
        best[name] = min(trials, key=lambda trial: trial[0])[1:]
    return best
