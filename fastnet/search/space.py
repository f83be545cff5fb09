"""The networks that `find_network` tries on a table, and how many of them."""

from typing import Any

from fastnet.data.dataset import Dataset

# What is the same for every table. Patience keeps each run's best step.
SPACE: dict[str, Any] = {
    "depth": [1, 2, 3],
    "width": [64, 128, 256],
    "activation": ["relu", "gelu"],
    "init": "torch_default",
    "dropout": [0.0, 0.1, 0.3],
    "optimizer": "adamw",
    "lr": "loguniform(1e-3, 2e-2)",
    "weight_decay": "loguniform(1e-2, 1)",
    "schedule": "cosine",
    "patience": 20,
    "seeds": 1,
    "halving": 3,
    "rank_by": "val_loss",  # which luck moves less than it does a score
}
EVALUATIONS = 54
BINS, MOST_BINNED_INPUTS = (8, 32), 600
FEWEST_TRIED, MOST_TRIED = 6, 54
WORK = 4e12  # configurations x folds x steps x rows in a batch x the weights of a typical network
TYPICAL_WIDTH = 128


def space_for(dataset: Dataset, budget: float) -> dict[str, Any]:
    """It follows from the data's shape alone, so that every machine tries the same."""
    n_train, _, _, n_features = dataset.shape(0)
    batch = 32 if n_train < 1000 else 64 if n_train < 4000 else 128 if n_train < 50_000 else 256
    epochs = 60 * n_train // batch
    steps = EVALUATIONS * (min(max(epochs, 1600), max(5400, epochs // 6)) // EVALUATIONS)
    n_numbers = len(dataset.columns.numbers)
    bins = [0, *(n for n in BINS if 0 < n * n_numbers <= MOST_BINNED_INPUTS)]
    weights = (n_features + n_numbers * bins[-1] // 2 + TYPICAL_WIDTH) * TYPICAL_WIDTH
    affordable = WORK / (dataset.n_folds * steps * batch * weights)
    sample = max(round(budget * min(max(affordable, FEWEST_TRIED), MOST_TRIED)), 1)
    sized = {"batch_size": batch, "steps": steps, "eval_every": steps // EVALUATIONS}
    return SPACE | sized | {"log_every": steps, "bins": bins, "sample": sample}
