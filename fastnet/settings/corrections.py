"""Which runs a correction to the arithmetic changed. They, and no others, got new ids.

A run's `corrections` column names those that it was trained with. Each rule reads a row of `runs`.
"""

from collections.abc import Callable, Mapping
from typing import Any

Row = Mapping[str, Any]
COLUMNS = (  # those that this file reads
    *("corrections", "parametrization", "width", "base_width", "weight_decay"),
    *("norm", "batch_size", "n_train", "steps", "epochs"),
)


def mup_decay(row: Row) -> bool:
    """Under muP, each parameter's weight decay is divided by its factor on the rate."""
    is_scaled = row["parametrization"] == "mup" and row["width"] != row["base_width"]
    return is_scaled and row["weight_decay"] > 0 and 0 not in (row["steps"], row["epochs"])


def short_batch(row: Row) -> bool:
    """Batch norm drops a last batch that is under half a full one, and not only one of one row."""
    if row["norm"] != "batch" or row["batch_size"] == "full":
        return False
    full_batches, rest = divmod(row["n_train"], batch := int(row["batch_size"]))
    gets_there = row["epochs"] > 0 if row["steps"] is None else row["steps"] >= full_batches
    return full_batches > 0 and 2 <= rest < batch / 2 and gets_there


CORRECTIONS: tuple[Callable[[Row], bool], ...] = (mup_decay, short_batch)


def corrections_for(row: Row) -> str | None:
    """What the `corrections` column of this run would be, were it trained today."""
    return " ".join(rule.__name__ for rule in CORRECTIONS if rule(row)) or None


def is_outdated(row: Row) -> bool:
    """Whether a stored run was trained without a correction that would change it."""
    return corrections_for(row) != row["corrections"]
