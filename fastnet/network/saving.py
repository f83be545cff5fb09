"""A network as an .npz file: plain arrays and one JSON text, the same on every processor."""

import json
import os
from dataclasses import dataclass, field
from typing import IO, Any

import numpy as np

from fastnet.catalogue.inits import INITS, drawn_elsewhere
from fastnet.data.preparation import Preparation
from fastnet.plumbing.archives import read_arrays
from fastnet.plumbing.errors import InputError
from fastnet.settings import parse
from fastnet.settings.config import (
    parse_single,
    record_activations,
    record_optimizer,
    resolve,
    restore_activations,
    restore_optimizer,
)
from fastnet.settings.table import MODEL, SETTINGS
from fastnet.training.initialize import Scales
from fastnet.training.snapshot import Snapshot
from fastnet.training.stack import MOST_COPIES, Stack

FORMAT_VERSION = 1


@dataclass
class Contents:
    """All that a `Network` is. Settings are parsed, and only those that were given."""

    stack: Stack  # of one run
    model: dict[str, Any]
    task: str | None
    training: dict[str, Any] = field(default_factory=dict)  # of the last fit
    preparation: Preparation | None = None

    @classmethod
    def blank(cls, sizes: Any, settings: dict[str, Any], training: dict[str, Any]) -> Contents:
        """With weights of 0. settings: the model's, and perhaps `task` and `seed`."""
        try:
            n_features, *hidden, n_outputs = parse.widths(np.atleast_1d(sizes).tolist())
        except TypeError, ValueError:
            raise InputError(
                f"sizes must be whole numbers from the inputs to the outputs, such as [3, 4, 1], "
                f"not {sizes!r}."
            ) from None
        model = dict(settings)
        task, seed = model.pop("task", None), model.pop("seed", 0)
        if model.setdefault("hidden", tuple(hidden)) != tuple(hidden):
            raise InputError("hidden disagrees with sizes. Leave hidden out.")
        if task:
            Preparation.bare(n_features, n_outputs, task)  # refuses one that the outputs do not fit
        config = resolve(model | training, n_features, task)
        # Room for whatever a later fit may ask for; untouched pages cost nothing.
        return cls(
            Stack([config], [seed], n_features, n_outputs, MOST_COPIES), model, task, training
        )


def write(contents: Contents, file: IO[bytes]) -> None:
    stack, preparation = contents.stack, contents.preparation
    [config], [seed], snapshot = stack.configs, stack.seeds, stack.snapshot(0)
    task = preparation.task if preparation else contents.task
    own = {"optimizer": record_optimizer(config.optimizer)} if config.optimizer.code else {}
    description = {
        "format_version": FORMAT_VERSION,
        "sizes": stack.layout.sizes,
        "model": {name: config[name] for name in MODEL} | {"task": task, "seed": seed},
        "activations": record_activations(config.activations),
        "lsuv_factors": stack.scales[0].weights if stack.awaits_rows else None,
        "training": contents.training | own,
        "batches": stack.epoch_shape,
        "counters": snapshot.counters,
        "preparation": preparation.to_json() if preparation else None,
    }
    arrays: dict[str, Any] = snapshot.arrays
    np.savez(file, fastnet=np.frombuffer(json.dumps(description).encode(), np.uint8), **arrays)


def _contents(stored: dict[str, np.ndarray]) -> Contents:
    description = json.loads(stored["fastnet"].tobytes())
    if description["format_version"] > FORMAT_VERSION:
        raise InputError("A newer fastnet saved this network. Upgrade fastnet to open it.")
    model = description["model"] | {"activation": restore_activations(description["activations"])}
    # Only the name of a user's own init is needed, as its draws have been made.
    model["init"] = INITS.get(model["init"]) or drawn_elsewhere(model["init"])
    training = description["training"]
    if isinstance(training.get("optimizer"), dict):
        training["optimizer"] = restore_optimizer(training["optimizer"])
    settings = (parse_single(given, SETTINGS) for given in (model, training))
    contents = Contents.blank(description["sizes"], *settings)
    stack, sizes = contents.stack, contents.stack.layout.sizes
    if (factors := description["lsuv_factors"]) is not None:
        if np.shape(factors) != (len(sizes) - 1,):
            raise ValueError("it lacks an lsuv factor for each layer")
        stack.scales, stack.awaits_rows = [Scales(factors, [])], True
    n_rows, batch = description["batches"]
    stack.epoch_shape = int(n_rows), int(batch)
    stack.restore(0, Snapshot(stored, description["counters"]))
    if description["preparation"]:
        preparation = contents.preparation = Preparation.from_json(description["preparation"])
        if (preparation.n_features, preparation.n_outputs) != (sizes[0], sizes[-1]):
            raise ValueError("its columns do not match its sizes")
        if preparation.task != contents.task:
            raise ValueError("it names two tasks")
    return contents


def read(source: str | os.PathLike[str] | IO[bytes]) -> Contents:
    try:
        return _contents(read_arrays(source))
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"There is no file {source}. Check the path.") from None
    except (LookupError, OverflowError, TypeError, ValueError) as error:
        raise InputError(
            f"{source} is damaged, or was not written by Network.save ({error}). "
            "Save the network again."
        ) from error
