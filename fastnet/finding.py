"""The way in for someone who has a table, and wants a network."""

import sys
from typing import Any

from fastnet.network.network import Network
from fastnet.results import PathLike, Results
from fastnet.search.finding import finished, search


def find_network(
    data: Any,
    *,
    budget: float = 1,
    out: PathLike | None = None,
    workers: int | None = None,
    quiet: bool = False,
    **settings: Any,
) -> tuple[Network, Results]:
    """Search for a good network for these data, score it honestly, and train it on all the rows.

    Args:
        data: A file, a DataFrame or a pair (x, y), as for `run_sweep`.
        budget: A factor on the work: 4 tries four times as many networks.
        out: A result folder for the search. With it, a larger budget trains only what is new.
        workers: Threads to train on. Left out, every usable core.
        quiet: Print only warnings.
        settings: Any of `run_sweep`'s, such as `target`. They replace those of the search.

    Returns:
        The network, which takes raw rows, and the search's results. Their `assessment` has the
        `score` on test rows, its `low` and `high`, and those of a `constant` and a `linear` model.

    >>> network, results = fastnet.find_network("moons", budget=0.1, steps=300, quiet=True)
    >>> network.predict([[0, 1], [1, -0.5]]), results.assessment.score > 0.9
    (array([0, 1]), True)
    """
    file = None if quiet else sys.stdout
    results, winner, keeps_test = search(
        settings | {"data": data}, budget, out, workers, Results, file
    )
    network, results.assessment = finished(results, winner, keeps_test, workers, file)
    return network, results
