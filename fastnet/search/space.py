"""The networks that `find_network` tries on a table, and how many of them."""

from typing import Any

from fastnet.data.dataset import Dataset

FEW_ROWS = 4000
# Each run's rate falls to 0. Its last weights are then steadier than the best step's would be, and
# training it again on more rows gives much the same.
SHARED: dict[str, Any] = {
    "init": "torch_default",
    "optimizer": "adamw",
    "schedule": "cosine",
    "seeds": 1,
    "halving": 4,
    "rank_by": "val_loss",  # which luck moves less than it does a score
}
# Few rows are easily memorised, so they get wide networks that are held back hard.
FOR_FEW_ROWS: dict[str, Any] = {
    "depth": [1, 2],
    "width": [128, 256],
    "dropout": [0.1, 0.4],
    "lr": "loguniform(5e-3, 1.5e-2)",
    "weight_decay": "loguniform(0.3, 2)",
    "bins": [0, 8, 16],
}
FOR_MANY_ROWS: dict[str, Any] = {
    "depth": [2, 3],
    "width": [64, 128],
    "activation": ["relu", "gelu"],
    "dropout": [0.0, 0.15],
    "lr": "loguniform(1e-3, 1e-2)",
    "weight_decay": "loguniform(0.02, 0.5)",
    "bins": [0, 16, 64],
}
MOST_BINNED_INPUTS = 1000
FEWEST_TRIED, MOST_TRIED = 6, 30
WORK = 6e12  # configurations x folds x steps x rows in a batch x the weights of a typical network
TYPICAL_WIDTH = 128


def has_few_rows(dataset: Dataset) -> bool:
    return sum(dataset.shape(0)[:3]) < FEW_ROWS


def space_for(dataset: Dataset, budget: float) -> dict[str, Any]:
    """It follows from the data's shape alone, so that every machine tries the same."""
    (n_train, *_, n_features), n_numbers = dataset.shape(0), len(dataset.columns.numbers)
    space = SHARED | (FOR_FEW_ROWS if has_few_rows(dataset) else FOR_MANY_ROWS)
    batch = 32 if n_train < 500 else 64 if n_train < FEW_ROWS else 128 if n_train < 50_000 else 256
    epoch = n_train / batch
    longest = 100 * round(min(max(150 * epoch, 2000), max(15_000, 10 * epoch)) / 100)
    shortest = 100 * round(min(max(80 * epoch, 200), longest / 2) / 100)
    bins = [
        n for n in space["bins"] if n * n_numbers <= MOST_BINNED_INPUTS and (n_numbers or not n)
    ]
    weights = (n_features + n_numbers * bins[-1] // 2 + TYPICAL_WIDTH) * TYPICAL_WIDTH
    affordable = WORK / (dataset.n_folds * longest * batch * weights)
    sample = max(round(budget * min(max(affordable, FEWEST_TRIED), MOST_TRIED)), 1)
    sized = {"batch_size": batch, "steps": [shortest, longest], "bins": bins, "sample": sample}
    return space | sized
