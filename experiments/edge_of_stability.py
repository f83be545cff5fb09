"""Gradient descent sharpens the loss until it is barely stable. After Cohen et al., 2021."""

from pathlib import Path

import fastnet
from experiments.common import first_digits, panels, save
from experiments.comparisons import Comparison

STARTS = {0.5: (0.25, 0.33), 1.0: (0.49, 0.66)}  # by lr: the range of sharpness x lr / 2
AT_THE_EDGE = 0.998, 1.032
FULL = {"steps": 4000, "probe_every": 50, "seeds": 3}
SMALL = {"steps": 40, "probe_every": 10, "seeds": 1}


def sweep(**settings: object) -> fastnet.Results:
    network = {"hidden": "32-32", "activation": "tanh", "init": "lecun_normal", "gain": 3**-0.5}
    descent = {"criterion": "squared_error", "optimizer": "sgd", "batch_size": "full"}
    return fastnet.run_sweep(
        **first_digits(500), **network, **descent, dtype="float64", probes="sharpness", **settings
    )


def run(folder: Path, small: bool) -> list[Comparison]:
    size = SMALL if small else FULL
    results = sweep(lr=list(STARTS), log_every=5, quiet=small, **size)
    table = results.probes[["lr", "seed", "step", "value"]].rename(columns={"value": "sharpness"})
    left, right = panels(1, 2)
    results.plot(x="step", y="sharpness", hue="lr", ax=left, xscale="linear")
    results.plot(x="step", y="loss", hue="lr", ax=right, xscale="linear", yscale="log")
    for lr in STARTS:
        left.axhline(2 / lr, color="black", linestyle="--", linewidth=0.8)
    save(left.figure, "Sharpness rises to 2 / lr, and stays there", table, folder / "sharpness")

    ratio, found = table["sharpness"] * table["lr"] / 2, []
    late = [share * size["steps"] for share in (0.5, 0.75, 1)]
    spans = {f"step 0, lr {lr:g}": (f"step == 0 and lr == {lr}", STARTS[lr]) for lr in STARTS}
    spans["three late steps"] = f"step in {late}", AT_THE_EDGE
    for name, (which, known) in spans.items():
        ours = ratio[table.eval(which)].agg(["min", "max"])
        for end, *values in zip(("lowest", "highest"), known, ours):
            found.append(Comparison(f"sharpness × lr / 2, {name}, {end}", *values, "computed", 4))
    return found
