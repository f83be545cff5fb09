"""Deep random layers press their inputs into a few directions."""

from pathlib import Path

import fastnet
from experiments.common import first_digits, panels, save
from experiments.comparisons import Comparison

DEPTH = 32
SETTINGS = ["activation", "init", "norm"]
MEDIANS = {
    ("relu", "he_normal", "none"): 7.2,
    ("relu", "he_normal", "batch"): 47.9,
    ("identity", "lecun_normal", "none"): 6.1,
    ("identity", "orthogonal", "none"): 34.8,
    ("tanh", "orthogonal", "none"): 39.8,
}


def sweep(networks: list[tuple[str, ...]], seeds: int) -> fastnet.Results:
    first, *others = (dict(zip(SETTINGS, network)) for network in networks)
    size = {"depth": DEPTH, "width": 64, "steps": 0, "seeds": seeds, "dtype": "float64"}
    return fastnet.run_sweep(
        **first_digits(256), **size, **first, include=others, probes="rank", quiet=True
    )


def run(folder: Path, small: bool) -> list[Comparison]:
    results = sweep(list(MEDIANS), 1 if small else 40)
    left, right = panels(1, 2, sharey=True)
    results.where("activation == relu").plot(x="layer", y="rank", hue="norm", ax=left)
    results.where("activation == identity").plot(x="layer", y="rank", hue="init", ax=right)
    for ax, title in (left, "relu, he_normal"), (right, "no activation"):
        ax.set(title=title, xlim=(1, DEPTH), ylim=(0, 55), ylabel="effective rank")
    ranks = results.probes.groupby([*SETTINGS, "layer"])["value"].median().rename("rank")
    title = "Batch norm and orthogonal weights keep the rank up"
    save(left.figure, title, ranks.reset_index(), folder / "rank")
    return [
        Comparison(f"median rank, {', '.join(network)}", known, ranks[*network, DEPTH], "computed")
        for network, known in MEDIANS.items()
    ]
