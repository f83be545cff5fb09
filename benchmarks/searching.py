"""Halving beside the full grid, and sampling with halving beside Optuna over PyTorch."""

import os
import tempfile
import time

import numpy as np

import fastnet
from benchmarks.rows import verdict

GRID = {
    "depth": [1, 2, 4, 8],
    "width": [16, 32, 64],
    "activation": ["relu", "tanh", "gelu"],
    "optimizer": ["adam", "momentum"],
    "lr": "logspace(1e-4, 0.1, 7)",
    "steps": 2700,
}
SPACE = {
    "depth": [1, 2, 3, 4],
    "width": "loguniform(16, 128)",
    "activation": ["relu", "tanh", "gelu"],
    "lr": "loguniform(1e-4, 0.1)",
    "weight_decay": "loguniform(1e-4, 0.3)",
    "dropout": "uniform(0, 0.4)",
}
STEPS, BATCH, SAMPLES = 2700, 32, (27, 54, 108, 216, 432, 864)
OPTUNA_SECONDS, TRIES = 60, 5


def timed_sweep(**settings):
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        results = fastnet.run_sweep(**settings, out=out, quiet=True)
        return time.perf_counter() - started, results.runs, results.summary()


def data_sets():
    from sklearn.datasets import make_friedman1

    return {
        "`digits`": "digits",
        "`spirals`": "spirals",
        "Friedman 1": make_friedman1(3000, noise=1, random_state=0),
    }


def halving():
    timed_sweep(**GRID | {"steps": 1, "depth": 1, "lr": 0.1})  # compiles
    for name, data in data_sets().items():
        full_seconds, runs, full = timed_sweep(data=data, **GRID)
        seconds, _, halved = timed_sweep(data=data, **GRID, halving=3)
        seeds = runs.score[runs.config_id == full.config_id[0]]
        spread = f"{seeds.min():.3f} to {seeds.max():.3f}"
        is_as_good = halved.score[0] >= seeds.min()
        yield {
            "data": name,
            "full grid": f"{full_seconds:.1f} s",
            "halving": f"{seconds:.1f} s",
            "ratio": f"{full_seconds / seconds:.1f}x",
            "the grid's winner (its seeds)": f"{full.score[0]:.3f} ({spread})",
            "halving's winner": f"{halved.score[0]:.3f}",
            **verdict("5x; among those seeds", full_seconds >= 5 * seconds and is_as_good),
        }


def torch_objective(split, n_outputs):
    """The loop that a user would write, with a look at the validation rows every 100 steps."""
    import optuna
    import torch
    from torch import nn

    (x, y), (val_x, val_y) = (
        (torch.tensor(rows.x), torch.tensor(rows.y[:, 0]).long())
        for rows in (split.train, split.val)
    )
    kinds = {"relu": nn.ReLU, "tanh": nn.Tanh, "gelu": nn.GELU}

    def objective(trial):
        depth, width = (
            trial.suggest_int("depth", 1, 4),
            trial.suggest_int("width", 16, 128, log=True),
        )
        kind = kinds[trial.suggest_categorical("activation", list(kinds))]
        lr = trial.suggest_float("lr", 1e-4, 0.1, log=True)
        decay = trial.suggest_float("weight_decay", 1e-4, 0.3, log=True)
        dropout, layers = trial.suggest_float("dropout", 0, 0.4), []
        for fan_in in x.shape[1], *[width] * (depth - 1):
            layers += [nn.Linear(fan_in, width), kind(), nn.Dropout(dropout)]
        net = nn.Sequential(*layers, nn.Linear(width, n_outputs))
        optimizer = torch.optim.AdamW(net.parameters(), lr, weight_decay=decay, fused=True)
        step, lowest = 0, np.inf
        while True:
            for rows in torch.randperm(len(x)).split(BATCH):
                optimizer.zero_grad()
                nn.functional.cross_entropy(net(x[rows]), y[rows]).backward()
                optimizer.step()
                if (step := step + 1) % 100 == 0:
                    with torch.no_grad():
                        loss = nn.functional.cross_entropy(net.eval()(val_x), val_y).item()
                    net.train()
                    trial.report(lowest := min(lowest, loss), step)
                    if step == STEPS:
                        return lowest
                    if trial.should_prune():
                        raise optuna.TrialPruned

    return objective


def optuna_worker(journal, seed, worker):
    import optuna
    import torch
    from optuna.storages.journal import JournalFileBackend, JournalStorage

    torch.set_num_threads(1)
    torch.manual_seed(seed * 100 + worker)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    dataset = fastnet.load_dataset("digits", split_seed=seed)
    study = optuna.create_study(
        study_name="search",
        storage=JournalStorage(JournalFileBackend(journal)),
        sampler=optuna.samplers.TPESampler(seed=seed * 100 + worker),
        pruner=optuna.pruners.HyperbandPruner(100, STEPS, 3),
        load_if_exists=True,
    )
    study.optimize(
        torch_objective(dataset.split(0, "float32"), dataset.n_outputs), timeout=OPTUNA_SECONDS
    )
    losses = [loss for trial in study.trials for loss in trial.intermediate_values.values()]
    return float(np.nanmin(losses)), len(study.trials)


def optuna_search(seed):
    """The lowest validation loss that any trial saw, and their number. A process on each core."""
    from joblib import Parallel, delayed

    cores = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder:
        workers = (delayed(optuna_worker)(f"{folder}/journal", seed, k) for k in range(cores))
        losses, trials = zip(*Parallel(cores)(workers))
    return min(losses), max(trials)


def fastnet_search(seed, goal):
    """The seconds, size and loss of the smallest sample that gets there. Each starts afresh."""
    settings = SPACE | {"steps": STEPS, "optimizer": "adamw", "init": "torch_default"}
    settings |= {
        "split_seed": seed,
        "seed": seed,
        "eval_every": 100,
        "log_every": 100,
        "halving": 3,
    }
    for sample in SAMPLES:
        started = time.perf_counter()
        loss = fastnet.run_sweep(**settings, sample=sample, quiet=True).curves.val_loss.min()
        if loss <= goal:
            return time.perf_counter() - started, sample, loss
    return np.inf, sample, loss


def beside_optuna():
    fastnet_search(0, np.inf)  # compiles
    times = []
    for seed in range(TRIES):
        goal, n_trials = optuna_search(seed)
        seconds, sample, loss = fastnet_search(seed, goal)
        times.append(seconds)
        yield {
            "split and seed": seed,
            "Optuna's trials": n_trials,
            "its loss": f"{goal:.4f}",
            "fastnet's sample": sample,
            "fastnet's loss": f"{loss:.4f}",
            "time": f"{seconds:.2f} s" if seconds < np.inf else "not reached",
            **verdict(),
        }
    median = np.median(times)
    blank = dict.fromkeys(("Optuna's trials", "its loss", "fastnet's sample", "fastnet's loss"), "")
    target = verdict(f"{OPTUNA_SECONDS / 20:g} s", median <= OPTUNA_SECONDS / 20)
    time_taken = f"{median:.2f} s" if median < np.inf else "not reached"
    yield {"split and seed": "median", **blank, "time": time_taken, **target}
