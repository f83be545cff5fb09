"""Sampling with halving, beside Optuna over a PyTorch loop."""

import os
import tempfile
import time
from itertools import count

import numpy as np

import fastnet
from benchmarks.halving import GRID, data_sets
from benchmarks.rows import verdict

STEPS, BATCH, EVAL_EVERY = GRID["steps"], 32, 100
OPTUNA_SECONDS, TRIES, FIRST_SAMPLE, GROWTH = 60, 5, 54, 1.5
TARGET_SECONDS = OPTUNA_SECONDS / 20

# A list holds choices. A tuple is a range: its distribution, and its two ends.
LISTED = {name: GRID[name] for name in ("depth", "width", "activation", "optimizer")}
SPACES = {
    "the grid's": LISTED | {"lr": ("loguniform", 1e-4, 0.1)},
    "regularised": {
        "depth": [1, 2, 3, 4],
        "width": ("loguniform", 16, 128),
        "activation": GRID["activation"],
        "optimizer": ["adamw"],
        "lr": ("loguniform", 1e-4, 0.1),
        "weight_decay": ("loguniform", 1e-4, 0.3),
        "dropout": ("uniform", 0.0, 0.4),
    },
}
CASES = [*((data, "the grid's") for data in data_sets()), ("`digits`", "regularised")]


def suggested(trial, name, values):
    if isinstance(values, tuple):
        distribution, low, high = values
        suggest = trial.suggest_int if isinstance(low, int) else trial.suggest_float
        return suggest(name, low, high, log=distribution == "loguniform")
    if isinstance(values[0], str):
        return trial.suggest_categorical(name, values)
    return values[trial.suggest_int(name, 0, len(values) - 1)]  # so that TPE knows their order


def torch_losses(dataset, depth, width, activation, optimizer, lr, weight_decay=0, dropout=0):
    """The loop that a user would write. It yields each validation's step and loss."""
    import torch
    from torch import nn

    def tensors(rows):
        y = torch.tensor(rows.y)
        return torch.tensor(rows.x), y[:, 0].long() if dataset.task == "multiclass" else y

    split = dataset.split(0, "float32")
    (x, y), (val_x, val_y) = tensors(split.train), tensors(split.val)
    losses = {"multiclass": nn.CrossEntropyLoss, "binary": nn.BCEWithLogitsLoss}
    loss = losses.get(dataset.task, nn.MSELoss)()
    kind, layers = {"relu": nn.ReLU, "tanh": nn.Tanh, "gelu": nn.GELU}[activation], []
    for fan_in in x.shape[1], *[width] * (depth - 1):
        layers += [nn.Linear(fan_in, width), kind(), *([nn.Dropout(dropout)] if dropout else [])]
    net = nn.Sequential(*layers, nn.Linear(width, dataset.n_outputs))
    if optimizer == "momentum":
        rule = torch.optim.SGD(net.parameters(), lr, momentum=0.9, fused=True)
    else:
        rule = torch.optim.AdamW(net.parameters(), lr, weight_decay=weight_decay, fused=True)
    batches = (rows for _ in count() for rows in torch.randperm(len(x)).split(BATCH))
    for step, rows in zip(range(1, STEPS + 1), batches):
        rule.zero_grad()
        loss(net(x[rows]), y[rows]).backward()
        rule.step()
        if step % EVAL_EVERY == 0:
            with torch.no_grad():
                val_loss = loss(net.eval()(val_x), val_y).item()
            net.train()
            yield step, val_loss


def optuna_worker(journal, data, space, seed, worker):
    import optuna
    import torch
    from optuna.storages.journal import JournalFileBackend, JournalStorage

    def objective(trial):
        settings = {name: suggested(trial, name, values) for name, values in space.items()}
        lowest = np.inf
        for step, loss in torch_losses(dataset, **settings):
            trial.report(lowest := min(lowest, loss), step)
            if step < STEPS and trial.should_prune():
                raise optuna.TrialPruned
        return lowest

    torch.set_num_threads(1)
    torch.manual_seed(seed * 100 + worker)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    dataset = fastnet.load_dataset(data, split_seed=seed)
    study = optuna.create_study(
        study_name="search",
        storage=JournalStorage(JournalFileBackend(journal)),
        sampler=optuna.samplers.TPESampler(seed=seed * 100 + worker),
        pruner=optuna.pruners.HyperbandPruner(EVAL_EVERY, STEPS, 3),
        load_if_exists=True,
    )
    study.optimize(objective, timeout=OPTUNA_SECONDS)
    losses = [loss for trial in study.trials for loss in trial.intermediate_values.values()]
    return min(losses), len(study.trials)


def optuna_search(data, space, seed):
    """The lowest validation loss that any trial saw, and their number. A process on each core."""
    from joblib import Parallel, delayed

    cores = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder:
        shared = f"{folder}/journal", data, space, seed
        workers = (delayed(optuna_worker)(*shared, worker) for worker in range(cores))
        losses, trials = zip(*Parallel(cores)(workers))
    return min(losses), max(trials)


def fastnet_searches(data, space, seed):
    """The seconds and the lowest loss of ever larger samples. Each starts afresh."""
    settings = {
        name: "{}({}, {})".format(*values) if isinstance(values, tuple) else values
        for name, values in space.items()
    }
    settings |= {"data": data, "split_seed": seed, "seed": seed, "init": "torch_default"}
    settings |= {"steps": STEPS, "batch_size": BATCH, "eval_every": EVAL_EVERY, "log_every": STEPS}
    # With patience a rung goes by the lowest loss so far, as Optuna's pruner does here.
    settings |= {"halving": 3, "patience": STEPS // EVAL_EVERY}
    for sample in (round(FIRST_SAMPLE * GROWTH**times) for times in count()):
        started = time.perf_counter()
        loss = fastnet.run_sweep(**settings, sample=sample, quiet=True).runs.val_loss.min()
        yield time.perf_counter() - started, loss


def one_try(data, space, seed):
    """Optuna's trials and loss, fastnet's loss within the target, and its time to Optuna's."""
    goal, n_trials = optuna_search(data, space, seed)
    next(fastnet_searches(data, space, seed))  # compiles
    in_time, needed = np.inf, np.inf
    for seconds, loss in fastnet_searches(data, space, seed):
        needed = min(needed, seconds) if loss <= goal else needed
        if seconds > TARGET_SECONDS:
            return n_trials, goal, in_time, needed
        in_time = min(in_time, loss)


def beside_optuna():
    def spelled(seconds):
        return f"{seconds:.1f} s" if seconds < np.inf else "no"

    for data, space in CASES:
        tries = [one_try(data_sets()[data], SPACES[space], seed) for seed in range(TRIES)]
        n_trials, goal, in_time, needed = np.median(tries, axis=0)
        yield {
            "data": data,
            "space": space,
            "Optuna's trials": f"{n_trials:.0f}",
            "its loss": f"{goal:.3g}",
            f"fastnet's in {TARGET_SECONDS:g} s": f"{in_time:.3g}",
            "reached Optuna's, by try": ", ".join(spelled(one[-1]) for one in tries),
            "median": spelled(needed),
            **verdict(f"{TARGET_SECONDS:g} s", needed <= TARGET_SECONDS),
        }
