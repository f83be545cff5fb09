"""Are the configurations a grid, or points scattered through a space?"""

from math import prod

from fastnet.analysis.axes import values_of
from fastnet.analysis.reader import Reader

MOSTLY = 0.75
FEWEST = 10  # configurations, for a folder that no `sample` made to count as scattered


def is_scattered(results: Reader) -> bool:
    """Whether holding some settings fixed would leave next to nothing.

    That is so after `sample`, and after a search that chose each point by itself.
    """
    configurations = results.runs.drop_duplicates("config_id")
    n = len(configurations)
    counts = [len(values_of(configurations, axis)) for axis in results.axes]
    if len(counts) < 2 or n > MOSTLY * prod(counts):
        return False
    sweeps = next(iter(results.sweeps.values()))
    was_sampled = bool(sweeps and sweeps[-1].get("sample"))
    return was_sampled or (n >= FEWEST and max(counts) > MOSTLY * n)
