"""What the studies that draw with `plot` and `map` share."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.datasets import load_digits


def first_digits(n: int) -> dict[str, Any]:
    """Settings that train on the first n of the 8 x 8 digits, with pixels from 0 to 1."""
    x, y = load_digits(return_X_y=True)
    return {"data": (x[:n] / 16, y[:n]), "standardize": False, "val_fraction": 0}


def panels(n_rows: int, n_columns: int, height: float = 2.9, **sharing: Any) -> np.ndarray:
    """Each is as wide as a journal's column."""
    figure = Figure(figsize=(3.25 * n_columns, height * n_rows), layout="constrained")
    return figure.subplots(n_rows, n_columns, squeeze=False, **sharing).ravel()


def save(figure: Figure, title: str, table: pd.DataFrame, path: Path) -> None:
    """The picture, and its numbers beside it."""
    figure.suptitle(title, fontweight="bold", fontsize="medium")
    figure.savefig(path.with_suffix(".png"), dpi=130)
    table.to_parquet(path.with_suffix(".parquet"), index=False, compression="zstd")
