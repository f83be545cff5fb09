"""A deep residual network needs small branches, or a norm."""

from pathlib import Path

import fastnet
from experiments.common import panels, save
from experiments.comparisons import Comparison

SCALES = ["1", "1/sqrt(depth)", "1/depth", "learned"]
SCORES = ["grad_norm", "first_loss", "train_accuracy"]
FULL = {"depth": [4, 8, 16, 32, 64], "steps": 500, "seeds": 3}
SMALL = {"depth": [4, 64], "steps": 20, "seeds": 1}


def run(folder: Path, small: bool) -> list[Comparison]:
    results = fastnet.run_sweep(
        data="digits",
        val_fraction=0,
        width=32,
        residual=True,
        block="pre_activation",
        branch_scale=SCALES,
        include=[{"branch_scale": 1, "norm": "rms"}],
        optimizer="adam",
        lr=0.001,
        quiet=small,
        **(SMALL if small else FULL),
    )
    first = results.curves.query("step == 0").set_index("run_id")["loss"].rename("first_loss")
    table = results.layers.query("step == 0 and layer == 1").join(first, on="run_id")
    table = table.merge(results.runs[["run_id", "train_accuracy"]])
    table = table[["branch_scale", "norm", "depth", "seed", *SCORES]]
    axes = panels(2, 2, height=2.5, sharey="row")
    views = {"branch_scale": "norm == none", "norm": "branch_scale == '1'"}
    for top, bottom, (hue, which) in zip(axes[:2], axes[2:], views.items()):
        results.where(which).plot(x="depth", y="grad_norm", step=0, layer=1, hue=hue, ax=top)
        results.where(which).plot(x="depth", y="train_accuracy", hue=hue, ax=bottom)
        bottom.get_legend().remove()
    save(top.figure, "Unscaled blocks blow up with depth", table, folder / "depth")

    deepest = table.query("depth == 64")
    is_unscaled = deepest.eval("branch_scale == '1' and norm == 'none'")
    unscaled, others = deepest[is_unscaled], deepest[~is_unscaled]
    rows = {
        "first loss, unscaled, median": (1e9, unscaled["first_loss"].median()),
        "training accuracy, unscaled, lowest": (0.13, unscaled["train_accuracy"].min()),
        "training accuracy, unscaled, highest": (0.17, unscaled["train_accuracy"].max()),
        "first loss, the other four, lowest": (2.5, others["first_loss"].min()),
        "first loss, the other four, highest": (3.2, others["first_loss"].max()),
        "training accuracy, the other four, lowest": (0.97, others["train_accuracy"].min()),
        "training accuracy, the other four, highest": (0.99, others["train_accuracy"].max()),
    }
    return [Comparison(name, *values, "computed") for name, values in rows.items()]
