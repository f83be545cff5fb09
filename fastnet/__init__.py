"""Which dense networks train, which do not, and why."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fastnet.plumbing.version import __version__ as __version__

if TYPE_CHECKING:
    from fastnet import figures as figures
    from fastnet.data.dataset import load_dataset
    from fastnet.estimators import MLPClassifier, MLPRegressor
    from fastnet.finding import find_network
    from fastnet.network.network import Network
    from fastnet.plumbing.errors import InputError
    from fastnet.results import Results, load, run_sweep
    from fastnet.search.limits import find_limit
    from fastnet.store.repair import upgrade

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

# Imported on first use: Numba, pandas and scikit-learn together take over a second.
_HOMES = {
    "InputError": "plumbing.errors",
    "MLPClassifier": "estimators",
    "MLPRegressor": "estimators",
    "Network": "network.network",
    "Results": "results",
    "find_limit": "search.limits",
    "find_network": "finding",
    "load": "results",
    "load_dataset": "data.dataset",
    "run_sweep": "results",
    "upgrade": "store.repair",
}


def __getattr__(name: str) -> Any:
    if name == "figures":
        return import_module("fastnet.figures")
    if name not in _HOMES:
        raise AttributeError(f"module 'fastnet' has no attribute {name!r}")
    return getattr(import_module(f"fastnet.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "figures", "__version__"]
