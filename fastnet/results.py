"""The ways in for a program: run a sweep, or load one, and ask its results."""

import os
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from fastnet.analysis.importance import importance
from fastnet.analysis.reader import Reader
from fastnet.settings.keywords import takes
from fastnet.settings.table import SETTINGS, SWEPT
from fastnet.store.read import open_folders
lazy from fastnet.figures.plot import plot
lazy from fastnet.figures.plot_map import plot_map
lazy from fastnet.network.network import Network
lazy from fastnet.report.page import overview
lazy from fastnet.search.assessment import Assessment
lazy from fastnet.search.cure import Cure, cure
lazy from fastnet.search.winner import Winner
lazy from fastnet.sweep.recall import recall
lazy from fastnet.sweep.request import parse_request
lazy from fastnet.sweep.run import Sweep

if TYPE_CHECKING:
    from distributed import Client


PathLike = str | os.PathLike[str]
Points = Sequence[Mapping[str, Any]]


class Results(Reader):
    """A sweep's tables, and the questions that they answer. `run_sweep` and `load` make them.

    Nothing is read until it is asked for.

    >>> fastnet.run_sweep(depth=[1, 2], steps=10, quiet=True)
    <Results: 6 runs of 2 configurations on digits; varying depth>
    """

    assessment: Assessment | None = None  # of the network that `find_network` returned with them

    def network(self, run_id: str, step: int | None = None, **given: Any) -> Network:
        """That run's network. It takes raw rows, as the sweep's data were.

        It is loaded if the sweep had `keep_weights`, and otherwise trained again.

        Args:
            run_id: From `runs.run_id`, or `summary().best_run_id`.
            step: As it was after so many updates. Left out, as it was scored.
            given: To train again, what a folder cannot hold: `data`, `val_data` or `test_data`
                that were arrays or have moved, and your own `init`.

        >>> results = fastnet.run_sweep(data="moons", quiet=True)
        >>> results.network(results.summary().best_run_id[0]).predict([[0, 1], [1, -0.5]])
        array([0, 1])
        """
        row = self._stored_row(run_id)
        return recall(row, self.source, step, given)

    def best_network(self, **given: Any) -> Network:
        """The winning configuration, trained on the training and validation rows together.

        With `patience`, it trains for the median of its runs' best steps. Test rows stay out.

        Args:
            given: What a folder cannot hold, as for `network`.

        >>> results = fastnet.run_sweep(data="moons", depth=[0, 2], quiet=True)
        >>> results.best_network().sizes
        (2, 64, 64, 1)
        """
        return Winner(self, given).trained()[0]

    def cure(
        self,
        run_id: str,
        budget: int = 200,
        workers: int | None = None,
        quiet: bool = False,
        **given: Any,
    ) -> Cure:
        """The fewest changes that make that run's network learn, found by training them.

        They keep its depth and width if anything else will do. Nothing is written.

        Args:
            run_id: From `runs.run_id`.
            budget: The most runs to train.
            workers: Threads to train on. Left out, every usable core.
            quiet: Show no progress.
            given: What a folder cannot hold, as for `network`.

        Returns:
            The `changes`, the mean score `before` and `after` them on seeds that did not choose
            them, the `finding` in words, and all that was `tried`.

        >>> results = fastnet.run_sweep(data="moons", init="zeros", quiet=True)
        >>> results.cure(results.runs.run_id[0], budget=20, quiet=True).changes
        {'init': 'he_normal'}
        """
        return cure(self, run_id, budget, workers, quiet, given)

    def importance(self) -> pd.DataFrame:
        """Which settings matter: a row for each that varies, the most important first.

        `importance` is the share of the variance in the configurations' ranks that a setting has a
        part in, alone or with others. For a full grid it is exact. For a sample it is estimated by
        a model, with a standard `error`, and `explained` is that model's R2 on unseen points.

        >>> results = fastnet.run_sweep(lr=[1e-6, 1e-4, 1e-2], width=[16, 32], steps=50, quiet=True)
        >>> results.importance().setting.tolist()
        ['lr', 'width']
        """
        return importance(self)

    def plot(
        self,
        x: str,
        y: str | Sequence[str] = "score",
        hue: str | None = None,
        col: str | None = None,
        row: str | None = None,
        ax: Axes | None = None,
        *,
        step: int | None = None,
        layer: int | None = None,
        xscale: Literal["linear", "log"] | None = None,
        yscale: Literal["linear", "log"] | None = None,
    ) -> Figure:
        """y against x: the mean over seeds and folds, in a band of their range.

        Nothing is averaged over a setting. Those that you give no place take the free ones, and
        any that remain are held fixed and named above the plot.

        Args:
            x: A column of `runs`, "step" or "layer".
            y: A column of `runs`, `curves` or `layers`, or a probe's name; or several.
            hue: What the colours tell apart: a column of `runs`, "verdict", "step" or "layer".
            col: The same, for panels side by side.
            row: The same, for panels one above another.
            ax: Your own axes, to draw one panel into.
            step: The one step at which to take y. Left out, each run's last.
            layer: The one layer at which to take y; -1 is each network's output layer.
            xscale: Left out, as suits the values.
            yscale: The same.

        >>> results = fastnet.run_sweep(width=[4, 16, 64], depth=[1, 2], steps=50, quiet=True)
        >>> results.plot(x="width", y=["train_loss", "val_loss"], hue="depth").savefig("loss.pdf")
        >>> results.plot(x="layer", y="grad_norm", step=0).axes[0].get_xlabel()
        'layer'
        """
        places = {"x": x, "hue": hue, "columns": col, "rows": row}
        return plot(self, y, places, ax, {"step": step, "layer": layer}, xscale, yscale)

    def map(
        self,
        x: str,
        y: str,
        color: str = "verdict",
        ax: Axes | None = None,
        *,
        col: str | None = None,
        row: str | None = None,
    ) -> Figure:
        """A cell for each pair of values of two settings; for a sampled sweep, a dot.

        Other settings that vary make panels, or are held fixed and named above the map.

        Args:
            x: The setting that runs across.
            y: The setting that runs upward.
            color: "verdict", or a column of `runs`. Numbers are the mean over seeds and folds.
            ax: Your own axes, to draw one panel into.
            col: A setting for panels side by side.
            row: A setting for panels one above another.

        >>> results = fastnet.run_sweep(lr=[0.001, 0.1], gain=[0.1, 1, 10], steps=50, quiet=True)
        >>> results.map(x="lr", y="gain", color="val_loss").savefig("map.png")
        """
        return plot_map(self, color, {"x": x, "y": y, "columns": col, "rows": row}, ax)

    def _repr_html_(self) -> str:
        return overview(self)


def load(path: PathLike | Sequence[PathLike]) -> Results:
    """Every run in a result folder.

    Args:
        path: The folder, or several to be read as one.

    >>> _ = fastnet.run_sweep(depth=[1, 2], steps=10, out="results/depth", quiet=True)
    >>> fastnet.load("results/depth").axes
    ['depth']
    """
    return Results(open_folders([path] if isinstance(path, str | os.PathLike) else path))


@takes(SETTINGS, swept=SWEPT | {"seed": SETTINGS["seed"]})
def run_sweep(
    file: PathLike | None = None,
    /,
    *,
    out: PathLike | None = None,
    workers: int | None = None,
    shard: str | tuple[int, int] | None = None,
    scheduler: "str | Client | None" = None,
    quiet: bool = False,
    exclude: Points = (),
    include: Points = (),
    **settings: Any,
) -> Results:
    """Train a grid of networks, and return just its runs. A list of values sweeps a setting.

    Args:
        file: A TOML file of settings, which keywords override.
        out: A result folder. Runs that it already has are not trained again. Left out, the
            results stay in memory.
        workers: Threads to train on. Left out, every usable core.
        shard: "2/8" trains one part of eight.
        scheduler: A Dask client, or its scheduler's address.
        quiet: Print only warnings.
        exclude: Partial settings to take out of the grid, as [{"depth": 8, "norm": "batch"}].
        include: Partial settings to add to it.
        **settings

    >>> results = fastnet.run_sweep(depth=8, activation=["relu", "sigmoid"], steps=300, quiet=True)
    >>> results.summary().activation.tolist()
    ['relu', 'sigmoid']
    """
    points = {"exclude": exclude, "include": include}
    settings |= {name: value for name, value in points.items() if value != ()}
    sweep = Sweep(parse_request(file, settings), out, workers, shard)
    sweep.announce(quiet, sys.stderr)
    return sweep.train(Results, scheduler, quiet)
