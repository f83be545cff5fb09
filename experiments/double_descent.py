"""The validation loss peaks where a network can just fit its rows. After Belkin et al., 2019."""

from pathlib import Path

import fastnet
from experiments.common import panels, save
from experiments.comparisons import Comparison

LOSSES = {2: 3.2, 4: 3.1, 6: 4.0, 8: 4.4, 12: 2.9, 16: 2.6, 32: 1.9, 128: 1.2}  # by width
NOISE = 0.2
FULL = {"data": "mnist", "train_rows": 1000, "steps": 6000, "seeds": 3}
SMALL = {"data": "digits", "train_rows": 100, "steps": 300, "seeds": 1}


def run(folder: Path, small: bool) -> list[Comparison]:
    results = fastnet.run_sweep(
        label_noise=[0, NOISE],
        depth=1,
        width=list(LOSSES),
        optimizer="adam",
        lr=0.003,
        batch_size=100,
        log_every=6000,
        quiet=small,
        **(SMALL if small else FULL),
    )
    scores = ["val_loss", "train_accuracy", "val_accuracy"]
    table = results.runs[["label_noise", "width", "seed", *scores]]
    left, right = panels(1, 2)
    results.plot(x="width", y="val_loss", hue="label_noise", ax=left)
    results.plot(x="width", y=scores[1:], hue="label_noise", ax=right)
    save(
        left.figure, "The loss peaks where a network can just fit its rows", table, folder / "width"
    )

    means = table[table["label_noise"] == NOISE].groupby("width")[scores].mean()
    peak = means["val_loss"].idxmax()
    return [
        *(
            Comparison(
                f"validation loss, width {width}", loss, means["val_loss"][width], "computed"
            )
            for width, loss in LOSSES.items()
        ),
        Comparison("width with the highest validation loss", 8, peak, "computed"),
        Comparison("training accuracy at that width", 1, means["train_accuracy"][peak], "computed"),
    ]
