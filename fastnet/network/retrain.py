"""A run's network, trained again from its row of the `runs` table."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fastnet.data.dataset import Dataset, load_dataset
from fastnet.network.network import FIT_SETTINGS, Network, fit_prepared
from fastnet.plumbing.errors import InputError, unknown
from fastnet.plumbing.version import __version__
from fastnet.plumbing.wording import is_unset
from fastnet.settings.config import activations_of, parse_single
from fastnet.settings.corrections import corrections_for, is_outdated
from fastnet.settings.table import DATA, MODEL, READING, SOURCES


def _where_the_data_are_now(
    row: Mapping[str, Any], sweeps: Sequence[Mapping[str, Any]]
) -> dict[str, Any]:
    """A file may have been renamed, and swept again under its new name."""
    same = [s["data_settings"] for s in sweeps if s["data_fingerprint"] == row["data_fingerprint"]]
    for settings in (row, *reversed(same)):
        paths = [Path(source) for name in SOURCES if isinstance(source := settings[name], str)]
        if all(path.exists() or not path.is_absolute() for path in paths):
            return {name: settings[name] for name in (*SOURCES, *READING) if name in settings}
    return {}


def recovered(
    row: Mapping[str, Any], sweeps: Sequence[Mapping[str, Any]], given: Mapping[str, Any]
) -> tuple[dict[str, Any], Dataset]:
    """The row with its data and the user's own functions in their places, and those data.

    given: what a folder cannot hold: arrays, a file that moved, a user's own init.
    """
    for name in given.keys() - {*SOURCES, "init"}:
        raise unknown("argument", name, (*SOURCES, "init"))
    if is_outdated(row):
        raise InputError(
            f"fastnet {row['fastnet_version']} trained this run with arithmetic that was later "
            f"corrected ({corrections_for(row)}), so it cannot be repeated. Run its sweep again."
        )
    for name in SOURCES:
        if row[name] == "arrays" and name not in given:
            raise InputError(f"This run's {name} came from Python. Pass it again as {name}=...")
    if not is_unset(row["init_code"]) and "init" not in given:
        raise InputError(f"This run used your own init. Pass it again as init={row['init']}.")
    row = {**row, **_where_the_data_are_now(row, sweeps), **given}
    try:
        dataset = load_dataset(**parse_single({name: row[name] for name in DATA}, DATA))
    except InputError as error:
        raise InputError(f"{error} If this run's data have moved, pass them as data=...") from None
    if dataset.fingerprint != row["data_fingerprint"]:
        release = row["fastnet_version"]
        corrected = f", or fastnet {release} read or split them in a way that has been corrected"
        raise InputError(
            f"The contents of {dataset.name} are not those that this run trained on"
            f"{corrected if release != __version__ else ''}, so it cannot be repeated. "
            "Pass the original as data=..., or run the sweep again."
        )
    if MODEL["init"].parse(row["init"]).code != row["init_code"]:
        raise InputError("That is not the init that this run used, or it was edited since.")
    row["activation"] = activations_of(row["activation"], row["activation_code"], sweeps)
    return row, dataset


def retrain(row: Mapping[str, Any], sweeps: Sequence[Mapping[str, Any]], **given: Any) -> Network:
    row, dataset = recovered(row, sweeps, given)
    split = dataset.split(row["fold"] or 0, row["dtype"])
    sizes = split.preparation.n_features, *MODEL["hidden"].parse(row["hidden"]), dataset.n_outputs
    network = Network(sizes, task=dataset.task, seed=row["seed"], **{n: row[n] for n in MODEL})
    fit_prepared(network, split, {name: row[name] for name in FIT_SETTINGS})
    return network
