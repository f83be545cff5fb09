"""A network learns a rule long after it has learned its examples. After Power et al., 2022."""

from pathlib import Path

import numpy as np

import fastnet
from experiments.common import panels, save
from experiments.comparisons import Comparison

MODULUS = 31
DECAYS = [0, 1]


def sums() -> tuple[np.ndarray, np.ndarray]:
    a, b = np.divmod(np.arange(MODULUS**2), MODULUS)
    return np.hstack([np.eye(MODULUS)[a], np.eye(MODULUS)[b]]), (a + b) % MODULUS


def run(folder: Path, small: bool) -> list[Comparison]:
    steps = 100 if small else 5000
    results = fastnet.run_sweep(
        data=sums(),
        task="multiclass",
        standardize=False,
        val_fraction=0.4,
        hidden="128",
        optimizer="adamw",
        lr=0.01,
        weight_decay=DECAYS,
        batch_size="full",
        steps=steps,
        seeds=1 if small else 3,
        probes="train_score",
        probe_every=10,
        eval_every=10,
        quiet=small,
    )
    keys = ["weight_decay", "seed", "step"]
    table = results.probes[[*keys, "value"]].rename(columns={"value": "train_accuracy"})
    table = table.merge(results.curves[[*keys, "val_accuracy"]])
    axes = panels(1, 2, sharey=True)
    for ax, decay in zip(axes, DECAYS):
        some = results.where(f"weight_decay == {decay}")
        some.plot(x="step", y=["train_score", "val_accuracy"], ax=ax, xscale="log")
        ax.set(title=f"weight decay {decay}", ylabel="accuracy")
    ax.get_legend().remove()
    save(ax.figure, "With weight decay, a + b mod 31 is learned late", table, folder / "accuracy")

    def first_steps(column: str, level: float) -> np.ndarray:
        """By seed, with decay. One that never gets there counts as the last step."""
        rows = table.query(f"weight_decay == 1 and ({column} > {level} or step == {steps})")
        return rows.groupby("seed")["step"].min().to_numpy()

    fitted, general = first_steps("train_accuracy", 0.99), first_steps("val_accuracy", 0.9)
    ends = results.runs.groupby("weight_decay")["val_accuracy"]
    rows = {
        "step at which training accuracy passes 0.99, median": (50, np.median(fitted)),
        "step at which validation accuracy passes 0.9, earliest": (2500, general.min()),
        "step at which validation accuracy passes 0.9, latest": (3200, general.max()),
        "final validation accuracy, lowest": (0.96, ends.min()[1]),
        "final validation accuracy, highest": (0.98, ends.max()[1]),
        "final validation accuracy without decay, highest": (0, ends.max()[0]),
    }
    return [Comparison(name, *values, "computed", 4) for name, values in rows.items()]
