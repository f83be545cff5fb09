"""fastnet and its peers as shares of the core's peak."""

import numpy as np
from matplotlib.figure import Figure

COLOURS = {"fastnet": "#0072B2", "JAX": "#E69F00", "PyTorch": "#CC79A7", "NumPy": "#999999"}


def draw(rows, path):
    shape, peak = next(iter(rows[0])), max(row["peak"] for row in rows)
    setups = list(dict.fromkeys(row["setup"] for row in rows))
    figure = Figure(figsize=(10, 5), layout="constrained")
    for axes, setup in zip(figure.subplots(1, len(setups), sharey=True), setups):
        chosen = [row for row in rows if row["setup"] == setup]
        places = np.arange(len(chosen))
        for k, (name, colour) in enumerate(COLOURS.items()):
            bars = axes.barh(
                places + 0.2 * (k - 1.5), [r[name] for r in chosen], 0.2, color=colour, label=name
            )
            if name == "fastnet":
                axes.bar_label(
                    bars, [f"{float(r['ratio'][:-1]):.1f}x" for r in chosen], padding=2, size=8
                )
        axes.axvline(peak, color="black", linestyle=":", label="the core's peak")
        axes.set(
            title=setup,
            xlabel="useful GFLOP/s",
            xlim=(0, 1.12 * max(peak, *(row["fastnet"] for row in rows))),
            ylim=(len(chosen) - 0.4, -0.6),
        )
        axes.set_yticks(places, [row[shape] for row in chosen])
        axes.spines[["top", "right"]].set_visible(False)
    figure.supylabel(shape, size="medium")
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False
    )
    figure.savefig(path, dpi=100)
