"""Stored runs -> their symptoms and neighbours, as `diagnosis` takes them."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import tee

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from fastnet.analysis.neighbours import Around, Standings
from fastnet.diagnosis.advice import Neighbours
from fastnet.diagnosis.symptoms import (
    CURVE_COLUMNS,
    LAYER_COLUMNS,
    RUN_COLUMNS,
    Symptoms,
    symptoms,
)

RECENT = 256  # configurations whose neighbours are kept; the runs of one mostly lie together
ReadRows = Callable[[str, Sequence[str], list[str], pc.Expression | None], pd.DataFrame]


def examined(
    runs: pd.DataFrame, standings: Standings, batches: list[np.ndarray], read: ReadRows
) -> Iterator[tuple[int, Symptoms, Neighbours]]:
    """For each run, of one data set: its position in `runs`, and what it is judged on.

    batches: the positions of the runs that are read at once.
    """
    columns = {name: runs[name].to_numpy() for name in ("run_id", *RUN_COLUMNS)}
    columns |= standings.scores_of(runs) | {"other_seeds": standings.good_seeds(runs)}
    configs = standings.config_ids.get_indexer(runs["config_id"])
    around = lru_cache(RECENT)(partial(Around, standings))
    for batch in batches:
        some = {name: values[batch] for name, values in columns.items()}
        run_ids, numbers = some["run_id"].tolist(), configs[batch].tolist()
        at_an_end = pc.field("step").isin([0, *np.unique(some["steps_done"]).tolist()])
        curves, layers = (
            {name: column.to_numpy() for name, column in read(table, names, run_ids, where).items()}
            for table, names, where in (
                ("curves", CURVE_COLUMNS, None),
                ("layers", LAYER_COLUMNS, at_an_end),
            )
        )
        settings, neighbours = tee(map(around, numbers))
        found = symptoms((one.settings for one in settings), some, curves, layers)
        yield from zip(batch.tolist(), found, neighbours)
