"""The few numbers of each run that a verdict rests on, and the layers and steps they come from."""

import numpy as np
import pandas as pd

CURVE_COLUMNS = ("step", "loss", "mean_loss", "max_loss")
LAYER_COLUMNS = (
    *("step", "layer", "grad_norm", "weight_norm", "distance_from_init"),
    *("act_spread", "dead_fraction", "saturated_fraction"),
)
RUN_COLUMNS = (
    *("run_id", "status", "steps_done", "depth", "width", "activation", "init", "gain", "bias_std"),
    *("norm", "residual", "standardize", "optimizer", "lr", "weight_decay", "n_outputs"),
    *("train_loss", "constant_train_loss", "train_balanced_accuracy"),
    "constant_train_balanced_accuracy",
)
# name: (column, whether the largest is wanted)
EXTREMES = {
    "dead": ("dead_fraction", True),
    "saturated": ("saturated_fraction", True),
    "least": ("grad_norm", False),
    "most": ("grad_norm", True),
}


def progress(runs: pd.DataFrame, rows: str = "train") -> pd.DataFrame:
    """The share of the way from a constant predictor to a perfect one, in loss and in accuracy."""
    loss, accuracy = f"{rows}_loss", f"{rows}_balanced_accuracy"
    chance = runs[f"constant_{accuracy}"]
    return pd.DataFrame(
        {
            "loss_gain": 1 - runs[loss] / runs[f"constant_{loss}"],
            "accuracy_gain": (runs[accuracy] - chance) / (1 - chance),
        }
    )


def _extreme(
    rows: pd.DataFrame, name: str, column: str, place: str, largest: bool = True
) -> pd.DataFrame:
    """Each run's largest or smallest value as `name`, and its layer or step as `name_at`."""
    ordered = rows[["run", column, place]].sort_values(column, ascending=not largest, kind="stable")
    found = ordered.drop_duplicates("run").set_index("run")
    return found.set_axis([name, f"{name}_at"], axis=1)


def _moment(layers: pd.DataFrame, prefix: str) -> pd.DataFrame:
    """The extremes over one step's layers, and what the output layer shows."""
    parts = [
        _extreme(layers, name, column, "layer", largest)
        for name, (column, largest) in EXTREMES.items()
    ]
    output = layers.drop_duplicates("run", keep="last").set_index("run")
    parts.append(
        output[["step", "grad_norm", "act_spread"]].set_axis(["step", "output", "spread"], axis=1)
    )
    return pd.concat(parts, axis=1).add_prefix(prefix)


def _late_fall(curves: pd.DataFrame) -> pd.Series:
    """The share of the loss that went between the third quarter of a run and the fourth."""
    quarter = np.ceil(4 * curves["step"] / curves.groupby("run")["step"].transform("max"))
    third, fourth = (
        curves["mean_loss"].where(quarter == n).groupby(curves["run"]).mean() for n in (3, 4)
    )
    return 1 - fourth / third


def symptoms(runs: pd.DataFrame, curves: pd.DataFrame, layers: pd.DataFrame) -> pd.DataFrame:
    """A row per run. Columns that start with first_ are of step 0, and last_ of the last step."""
    step = layers["step"]
    last = layers[step == step.groupby(layers["run"]).transform("max")]
    moved = (last["distance_from_init"] / last["weight_norm"]).fillna(0)
    peaks = curves.assign(peak=np.fmax(curves["loss"], curves["max_loss"]))
    parts = [
        runs[list(RUN_COLUMNS)],
        progress(runs),
        progress(runs, "val").max(axis=1).rename("val_gain"),
        _moment(layers[step == 0], "first_"),
        _moment(last, "last_"),
        moved.groupby(last["run"]).max().rename("moved"),
        curves[curves["step"] == 0].set_index("run")["loss"].rename("first_loss"),
        _late_fall(curves).rename("late_fall"),
        _extreme(peaks, "peak_loss", "peak", "step"),
    ]
    return pd.concat([part.reindex(runs.index) for part in parts], axis=1)
