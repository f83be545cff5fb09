"""The ids of configurations and runs. Changing what goes into them orphans every stored run."""

from collections.abc import Mapping
from functools import cache, partial
from typing import Any

from fastnet.data.dataset import Dataset
from fastnet.plumbing.digest import digest
from fastnet.settings.setting import Setting
from fastnet.settings.table import CONFIGURING, DATA, READING, SOURCES
from fastnet.training.timetable import Timetable

ID_VERSION = "1"  # for a fix that changes every run. Others go in `settings.corrections`.


def _offs(settings: Mapping[str, Setting], optimizer: str = "") -> dict[str, Any]:
    """In the order in which they are spelt."""
    names = sorted(settings, key="{}=".format)
    return {name: settings[name].off_in({"optimizer": optimizer}) for name in names}


# The fingerprint stands for the sources and the choice of columns, wherever the files lie.
_SPLIT = _offs({name: DATA[name] for name in DATA if name not in (*SOURCES, *READING)})
_configuring = cache(partial(_offs, CONFIGURING))


def _text(values: Mapping[str, Any], offs: Mapping[str, Any]) -> str:
    """Floats to 14 digits, so that a rate computed in two ways is one rate."""
    return " ".join(
        [
            f"{name}={value:.14g}" if type(value) is float else f"{name}={value}"
            for name, off in offs.items()
            if (value := values[name]) != off and value is not None
        ]
    )


def data_id(dataset: Dataset) -> str:
    return digest(ID_VERSION, dataset.fingerprint, _text(dataset.settings, _SPLIT))


def config_id(data: str, row: Mapping[str, Any], corrections: str | None) -> str:
    extras = row["activation_code"], row["init_code"], row["patience"] and row["eval_every"]
    later = (row["optimizer_code"] or "") + (corrections or "")
    return digest(data, _text(row, _configuring(row["optimizer"])), repr(extras) + later)


def run_id(
    config: str, row: Mapping[str, Any], seed: int, fold: int, corrections: str | None
) -> str:
    logging = f"{row['log_every']} {row['eval_every']}"
    return digest(f"{config} {seed} {fold} {logging}{corrections or ''}")


def lineage(row: Mapping[str, Any], timetable: Timetable) -> str:
    """Equal for runs that take the same steps, and log the same rows, for as long as both last.

    row: as in `runs`. It does not show what a user's own init drew, so such a run stands alone.
    """
    end = (row["total_steps"] or timetable.last) if row["schedule"] != "constant" else None
    endless = {**row, "steps": None, "epochs": None, "total_steps": end}
    endless.update(batch_size=timetable.batch, eval_every=timetable.eval_every)
    alone = row["run_id"] if row["init_code"] else ""
    data = digest(ID_VERSION, row["data_fingerprint"], _text(row, _SPLIT), alone)
    config = config_id(data, endless, None)
    return run_id(config, endless, row["seed"], row["fold"], row["corrections"])
