"""What a network of two features predicts, all over the plane."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from fastnet.figures import scales
from fastnet.figures.cells import Cells
from fastnet.figures.frame import Frame, palette, require_axes
from fastnet.plumbing.errors import InputError
from fastnet.plumbing.wording import listed, quoted
lazy from fastnet.network.network import Network

SIDE = 400  # points along each side at which the network is asked
MOST_DOTS = 5000
TINT = 0.3


def decision_boundary(
    network: Network, x: ArrayLike, y: ArrayLike, ax: Axes | None = None
) -> Figure:
    """The rows as dots, over the classes or values that a network predicts around them.

    Args:
        network: One that takes two features and has one target, or a fitted estimator.
        x: Rows as `predict` takes them, in their own units. A DataFrame's columns name the axes.
        y: Their labels or values.
        ax: Your own axes, to draw into.

    >>> x, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["no", "yes", "yes", "no"]
    >>> net = fastnet.Network([2, 16, 1], activation="tanh")
    >>> _ = net.fit(x, y, lr=0.01)
    >>> decision_boundary(net, x, y).savefig("xor.png")
    """
    require_axes(ax)
    points, targets = _rows(x, y)
    names = list(x.columns) if isinstance(x, pd.DataFrame) else ["feature 0", "feature 1"]
    across, up = (scales.spanning(str(name), points[:, i], False) for i, name in enumerate(names))
    shares = (np.arange(SIDE) + 0.5) / SIDE
    centres = (scale.limits[0] + shares * np.ptp(scale.limits) for scale in (across, up))
    plane = np.stack(np.meshgrid(*centres), axis=-1).reshape(-1, 2)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Far-out cells")  # those are not the user's rows
        is_named = isinstance(x, pd.DataFrame)
        predicted = network.predict(pd.DataFrame(plane, columns=names) if is_named else plane)
    if predicted.ndim > 1:
        raise InputError("This network has several targets, and a plane can show only one.")
    classes = _classes(network)
    values = _numbers(targets) if classes is None else _positions(targets, classes)
    frame = Frame(across, up, ax, keeps_view=False)
    cells = Cells(frame, SIDE, SIDE)
    shown = np.random.default_rng(0).permutation(len(points))[:MOST_DOTS]  # no class lies on top
    style: dict[str, Any] = {"s": np.clip(4000 / len(shown), 2, 30), "linewidths": 0.3, "ec": "w"}
    if classes is None:
        low, high = min(values.min(), predicted.min()), max(values.max(), predicted.max())
        shades = ScalarMappable(Normalize(low, high), rcParams["image.cmap"])
        cells.image(frame.first, predicted.reshape(SIDE, SIDE), cmap=shades.cmap, norm=shades.norm)
        frame.first.scatter(
            points[shown, 0], points[shown, 1], c=shades.to_rgba(values[shown]), **style
        )
        frame.colour_bar(
            shades, scales.between(str(getattr(y, "name", "") or ""), (low, high), False)
        )
    else:
        texts = scales.categories("", classes).texts
        colours = to_rgba_array(palette("class", texts))
        tints = colours * (1, 1, 1, TINT)
        cells.image(frame.first, tints[_positions(predicted, classes).reshape(SIDE, SIDE)])
        frame.first.scatter(points[shown, 0], points[shown, 1], c=colours[values[shown]], **style)
        for text, colour in zip(texts, colours):
            frame.keys.explain(text, color=colour, marker="o", markersize=4, linestyle="")
    notes = [f"{len(shown):,} of {len(points):,} rows."] if len(shown) < len(points) else []
    return frame.finish(notes, is_full=True)


def _classes(model: Any) -> list[Any] | None:
    if hasattr(model, "classes_"):
        return model.classes_.tolist()
    return getattr(model, "classes", None)


def _rows(x: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Without those that have a gap, and so no place."""
    try:
        points = np.asarray(x, float)
    except TypeError, ValueError:
        raise InputError("x must be rows of two numbers, not text or a file's name.") from None
    if points.shape[1:] != (2,):
        raise InputError(f"x has shape {points.shape}. Give two features: (samples, 2).")
    if (targets := np.asarray(y)).shape not in ((len(points),), (len(points), 1)):
        raise InputError(f"y has shape {targets.shape}. Give one target for each row of x.")
    targets = targets.ravel()
    if not (whole := np.isfinite(points).all(axis=1) & pd.notna(targets)).any():
        raise InputError("No row has both of its features and a target. Give one that does.")
    return points[whole], targets[whole]


def _numbers(targets: np.ndarray) -> np.ndarray:
    try:
        return targets.astype(float)
    except ValueError:
        raise InputError("This network predicts numbers, so y must be numbers too.") from None


def _positions(labels: np.ndarray, classes: list[Any]) -> np.ndarray:
    codes, found = pd.factorize(labels)
    known = {key: i for i, label in enumerate(classes) for key in (str(label), label)}
    places = [known.get(label, known.get(str(label), -1)) for label in found.tolist()]
    if -1 in places:
        stray = quoted(found.tolist()[places.index(-1)])
        raise InputError(f"The label {stray} is not among the network's: {listed(classes)}.")
    return np.array(places)[codes]
