"""Which dense networks train, which do not, and why."""

from fastnet.plumbing.version import __version__ as __version__
lazy from fastnet import figures as figures
lazy from fastnet.data.dataset import load_dataset
lazy from fastnet.estimators import MLPClassifier, MLPRegressor
lazy from fastnet.finding import find_network
lazy from fastnet.network.network import Network
lazy from fastnet.plumbing.errors import InputError
lazy from fastnet.results import Results, load, run_sweep
lazy from fastnet.search.limits import find_limit
lazy from fastnet.store.repair import upgrade

__all__ = [
    "InputError",
    "MLPClassifier",
    "MLPRegressor",
    "Network",
    "Results",
    "find_limit",
    "find_network",
    "load",
    "load_dataset",
    "run_sweep",
    "upgrade",
]
