"""A run's network from its row of the `runs` table: out of kept weights, or trained again."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fastnet.catalogue.inits import Init, drawn_elsewhere
from fastnet.data.dataset import Dataset, Split, load_dataset
from fastnet.data.preparation import Preparation
from fastnet.data.treatment import Treatment
from fastnet.kernels.layout import copy_layout
from fastnet.kernels.records import PRUNED
from fastnet.network.network import FIT_SETTINGS, Network, fit_prepared, network_of
from fastnet.network.saving import Contents
from fastnet.plumbing.errors import InputError, unknown
from fastnet.plumbing.version import __version__
from fastnet.settings.config import activations_of, optimizer_of, parse_single, resolve
from fastnet.settings.corrections import corrections_for, is_outdated
from fastnet.settings.table import DATA, MODEL, READING, SETTINGS, SOURCES, SWEPT
from fastnet.training import identity
from fastnet.training.initialize import draws_code
from fastnet.training.snapshot import Snapshot
from fastnet.training.timetable import Timetable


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


class StoredRun:
    def __init__(self, row: Mapping[str, Any], sweeps: Sequence[Mapping[str, Any]]) -> None:
        self.row, self.sweeps = row, sweeps
        self.sizes = row["n_features"], *MODEL["hidden"].parse(row["hidden"]), row["n_outputs"]
        self.model = {name: row[name] for name in MODEL}
        self.model["activation"] = activations_of(row["activation"], row["activation_code"], sweeps)
        self.model["init"] = drawn_elsewhere(row["init"]) if row["init_code"] else row["init"]
        self.training = {name: row[name] for name in FIT_SETTINGS}
        self.training["optimizer"] = optimizer_of(row["optimizer"], row["optimizer_code"], sweeps)
        config = resolve(parse_single(self.model | self.training, SWEPT), self.sizes[0])
        self.timetable = Timetable.of(config, row["n_train"], row["n_val"])
        self._config = config

    def started_from(self, init: Init) -> bool:
        """A user's own is known by its draws, in the id. Its code differs between Pythons."""
        row = self.row
        if not (init.code and row["init_code"]):
            return init.code == row["init_code"]
        layout = copy_layout(self._config, row["n_features"], row["n_outputs"])
        drawn = row["config_id"] + draws_code(init, layout, row["seed"])
        place = row["seed"], row["fold"] or 0
        return identity.run_id(drawn, row, *place, row["corrections"]) == row["run_id"]

    def _training_until(self, step: int | None) -> dict[str, Any]:
        """The settings that take it there, on the schedule of the whole run."""
        if step is None and self.row["status"] != PRUNED:
            return self.training
        changes = {"steps": self.row["steps_done"] if step is None else step, "epochs": None}
        changes["total_steps"] = self.row["total_steps"] or self.timetable.last or None
        if step is None:
            return self.training | changes | {"eval_every": self.timetable.eval_every}
        return self.training | changes | {"patience": None}

    def restored(self, state: Snapshot, step: int | None) -> Network:
        """state: of the run when it was paused at `step`, or else at its end."""
        row, arrays = self.row, dict(state.arrays)
        has_best = step is None and row["best_step"] is not None and row["status"] != "diverged"
        if has_best and row["best_step"] != state.counters["step"]:
            arrays |= {
                n.removeprefix("best_"): a for n, a in arrays.items() if n.startswith("best_")
            }
        model = self.model | {"task": row["task"], "seed": row["seed"]}
        settings = (parse_single(s, SETTINGS) for s in (model, self._training_until(step)))
        contents = Contents.blank(self.sizes, *settings)
        contents.stack.epoch_shape = row["n_train"], self.timetable.batch
        contents.stack.restore(0, Snapshot(arrays, state.counters))
        contents.preparation = Preparation.from_json(state.preparation or {})
        return network_of(contents)

    def retrained(self, step: int | None, given: Mapping[str, Any]) -> Network:
        row, dataset = recovered(self.row, self.sweeps, given)
        split = dataset.treated(row["fold"] or 0, row["dtype"], Treatment.of(row))
        return self.trained_on(split, step, row["init"])

    def trained_on(
        self, split: Split, step: int | None, init: Any, cores: int | None = None
    ) -> Network:
        """init: as `recovered` gives it."""
        row, sizes = self.row, (split.preparation.n_features, *self.sizes[1:])
        network = Network(sizes, task=row["task"], seed=row["seed"], **self.model | {"init": init})
        network.use_cores(cores)
        fit_prepared(network, split, self._training_until(step))
        return network


def recovered(
    row: Mapping[str, Any],
    sweeps: Sequence[Mapping[str, Any]],
    given: Mapping[str, Any],
    dataset: Dataset | None = None,
) -> tuple[dict[str, Any], Dataset]:
    """The row with its data and the user's own functions in their places, and those data.

    given: what a folder cannot hold: arrays, a file that moved, a user's own init.
    dataset: the run's, if it is still at hand.
    """
    for name in given.keys() - {*SOURCES, "init"}:
        raise unknown("argument", name, (*SOURCES, "init"))
    if is_outdated(row):
        raise InputError(
            f"fastnet {row['fastnet_version']} trained this run with arithmetic that was later "
            f"corrected ({corrections_for(row)}), so it cannot be repeated. Run its sweep again."
        )
    for name in SOURCES:
        if row[name] == "arrays" and name not in given and not dataset:
            raise InputError(f"This run's {name} came from Python. Pass it again as {name}=...")
    if row["init_code"] and "init" not in given:
        raise InputError(f"This run used your own init. Pass it again as init={row['init']}.")
    init = MODEL["init"].parse(given["init"]) if "init" in given else None
    if init and not StoredRun(row, sweeps).started_from(init):
        raise InputError("That is not the init that this run used, or it was edited since.")
    row = {**row, **_where_the_data_are_now(row, sweeps), **given}
    try:
        dataset = dataset or load_dataset(**parse_single({name: row[name] for name in DATA}, DATA))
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
    row["activation"] = activations_of(row["activation"], row["activation_code"], sweeps)
    row["optimizer"] = optimizer_of(row["optimizer"], row["optimizer_code"], sweeps)
    return row, dataset
