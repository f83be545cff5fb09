"""Changes to a run's settings, complete enough to be laid over its row of `runs`."""

from functools import lru_cache
from math import ceil
from typing import Any

from fastnet.catalogue.activations import Activation
from fastnet.diagnosis.symptoms import Settings
from fastnet.plumbing.wording import spell
from fastnet.settings import parse

Changes = dict[str, Any]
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


def lengthened(settings: Settings, steps: int, wanted: int) -> Changes:
    """From so many steps to those wanted, in the run's own unit. A schedule's end goes along."""
    names = (name for name in ("steps", "epochs", "total_steps") if settings[name] is not None)
    if not steps:
        return {"steps": wanted} | differing(settings, {"epochs": None})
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
    """As in "init he_normal with lr 0.01"."""
    return " with ".join(f"{name} {_spell(changes[name])}" for name in named_settings(changes))


def _spell(value: Any) -> str:
    if isinstance(value, tuple | Activation):  # the user's own
        return spell(parse.spell_activations(parse.activations(value)))
    return spell(value)
