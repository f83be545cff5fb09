"""Changes to a run's settings, complete enough to be laid over its row of `runs`."""

from functools import lru_cache
from math import ceil
from typing import Any

from fastnet.catalogue.activations import Activation
from fastnet.catalogue.optimizers import Optimizer
from fastnet.diagnosis.symptoms import Settings, Symptoms
from fastnet.plumbing.wording import spell
from fastnet.settings import parse

Changes = dict[str, Any]
SHAPE = ("depth", "width", "hidden")
_widths = lru_cache(maxsize=1024)(parse.widths)


def differing(settings: Settings, changes: Changes) -> Changes:
    """Less those that change nothing."""
    return {name: v for name, v in changes.items() if settings[name] not in (v, str(v))}


def widths_of(settings: Settings) -> tuple[int, ...]:
    return _widths(settings["hidden"])


def reshaped(settings: Settings, widths: tuple[int, ...]) -> Changes:
    """A row has `depth`, `width` and `hidden`, and they must agree."""
    shape = {"depth": len(widths), "width": max(widths), "hidden": parse.spell_widths(widths)}
    layers = parse.split_layers(settings["activation"])
    if len(layers) > len(widths):
        shape["activation"] = "-".join(layers[: len(widths)])
    return differing(settings, shape)


def batch_rows(settings: Settings, n_train: int) -> int:
    batch = settings["batch_size"]
    return n_train if batch == "full" else min(int(batch), n_train)


def planned_steps(settings: Settings, n_train: int) -> int:
    if settings["epochs"] is None:
        return settings["steps"]
    return settings["epochs"] * ceil(n_train / batch_rows(settings, n_train))


def lengthened(run: Symptoms, times: int, at_least: int) -> Changes:
    """In the run's own unit. A schedule's end goes along."""
    settings, steps = run.settings, planned_steps(run.settings, run.n_train)
    if not steps:
        return differing(settings, {"steps": at_least, "epochs": None})
    wanted = max(times * steps, at_least)
    names = (name for name in ("steps", "epochs", "total_steps") if settings[name] is not None)
    return {name: ceil(settings[name] * wanted / steps) for name in names}


def rounded(rate: float) -> float:
    return float(f"{rate:.1g}")


def named_settings(changes: Changes) -> list[str]:
    """Less a `hidden` that only repeats the depth or the width, or those two where it does not."""
    if "hidden" not in changes:
        return list(changes)
    is_even = len(set(changes["hidden"].split("-"))) == 1
    repeated = {"hidden"} if is_even and changes.keys() & {"depth", "width"} else {"depth", "width"}
    return [name for name in changes if name not in repeated]


def spell_changes(changes: Changes) -> str:
    """As in "init he_normal, gain 1 and lr 0.01"."""
    parts = [f"{name} {_spell(changes[name])}" for name in named_settings(changes)]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def _spell(value: Any) -> str:
    if isinstance(value, tuple | Activation):  # the user's own
        return spell(parse.spell_activations(parse.activations(value)))
    return spell(value.name if isinstance(value, Optimizer) else value)
