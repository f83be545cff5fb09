"""A network as an .npz file: plain arrays and one JSON text, the same on every processor."""

import json
import os
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any
from zipfile import BadZipFile

import numpy as np

from fastnet.catalogue.inits import INITS
from fastnet.catalogue.optimizers import OPTIMIZERS
from fastnet.data.preparation import Preparation
from fastnet.network.initialize import Scales
from fastnet.plumbing.errors import InputError
from fastnet.plumbing.files import replacing
from fastnet.settings.config import (
    DEFAULTS,
    parse_single,
    record_activations,
    restore_activations,
)
from fastnet.settings.table import MODEL, SETTINGS

if TYPE_CHECKING:
    from fastnet.network.network import Network

FORMAT_VERSION = 1
COUNTERS = ("step", "updates", "epoch", "cursor")


def _arrays(network: "Network") -> Iterator[tuple[str, np.ndarray]]:
    """Views named like weights_1, first_weights_1 and state0_weights_1."""
    n_states = OPTIMIZERS[network._training.get("optimizer", DEFAULTS["optimizer"])].n_states
    prefixes = ["", "first_", *(f"state{k}_" for k in range(n_states))]
    copies = network._states.reshape(-1, network._layout.n_weights)
    for prefix, copy in zip(prefixes if network.steps_done else [""], copies):
        for kind, arrays in network._layout.views(copy)._asdict().items():
            for layer, array in enumerate(arrays, 1):
                yield f"{prefix}{kind}_{layer}", array


def write(network: "Network", file: IO[bytes]) -> None:
    config, preparation = network._config, network._preparation
    description = {
        "format_version": FORMAT_VERSION,
        "sizes": network.sizes,
        "model": {name: config[name] for name in MODEL}
        | {"task": network.task, "seed": network.seed},
        "activations": record_activations(config.activations),
        "lsuv_factors": network._scales.weights if network._awaits_data else None,
        "training": network._training,
        "batches": network._batches,
        "counters": {name: int(network._run[name][0]) for name in COUNTERS},
        "preparation": preparation.to_json() if preparation else None,
    }
    arrays: dict[str, Any] = dict(_arrays(network))
    np.savez(file, fastnet=np.frombuffer(json.dumps(description).encode(), np.uint8), **arrays)


def save(network: "Network", path: str | os.PathLike[str]) -> None:
    with replacing(Path(path).expanduser()) as file:
        write(network, file)


def _fill(network: "Network", stored: Any) -> None:
    description = json.loads(stored["fastnet"].tobytes())
    if description["format_version"] > FORMAT_VERSION:
        raise InputError("A newer fastnet saved this network. Upgrade fastnet to open it.")
    model = description["model"] | {"activation": restore_activations(description["activations"])}
    # Only the name of a user's own init is needed, as its draws have been made.
    model["init"] = INITS.get(model["init"]) or replace(INITS["zeros"], name=model["init"])
    network._set_up(description["sizes"], parse_single(model, SETTINGS))
    network._awaits_data = description["lsuv_factors"] is not None
    if network._awaits_data and np.shape(description["lsuv_factors"]) != (len(network.weights),):
        raise ValueError("it lacks an lsuv factor for each layer")
    network._scales = Scales(description["lsuv_factors"], [])
    network._training = parse_single(description["training"], SETTINGS)
    network._batches = tuple(description["batches"])
    for name in COUNTERS:
        network._run[name] = SETTINGS["seed"].parser(description["counters"][name])
    if network._run["cursor"][0] >= max(network._batches[0], 1):
        raise ValueError("its place in the epoch is past the last row")
    if description["preparation"]:
        preparation = network._preparation = Preparation.from_json(description["preparation"])
        if (preparation.n_features, preparation.n_outputs) != (network.sizes[0], network.sizes[-1]):
            raise ValueError("its columns do not match its sizes")
        if preparation.task != model["task"]:
            raise ValueError("it names two tasks")
    for name, view in _arrays(network):
        array = stored[name]
        if (array.shape, array.dtype.name) != (view.shape, view.dtype.name):
            raise ValueError(f"{name} is not {view.dtype} of shape {view.shape}")
        view[...] = array


def restore(network: "Network", source: str | os.PathLike[str] | IO[bytes]) -> None:
    try:
        with np.load(source, allow_pickle=False) as stored:
            _fill(network, stored)
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"There is no file {source}. Check the path.") from None
    except (BadZipFile, EOFError, LookupError, TypeError, ValueError, zlib.error) as error:
        raise InputError(
            f"{source} is damaged, or was not written by Network.save ({error}). "
            "Save the network again."
        ) from error
