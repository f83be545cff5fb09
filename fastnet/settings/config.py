"""One configuration: parsed settings with defaults filled in, and those without effect unset."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from fastnet.catalogue.activations import ACTIVATIONS, Activation
from fastnet.catalogue.formula import Formula
from fastnet.catalogue.inits import Init
from fastnet.catalogue.optimizers import OPTIMIZERS
from fastnet.catalogue.own import stored_activation
from fastnet.plumbing.digest import digest
from fastnet.plumbing.errors import InputError, unknown
from fastnet.settings import parse
from fastnet.settings.table import MODEL, NULLABLE, RIVALS, SWEPT, Setting

DEFAULTS: dict[str, Any] = {
    name: None if setting.default is None else setting.parse(setting.default)
    for name, setting in SWEPT.items()
}


class Meaningless(InputError):
    """Settings that are each fine alone, but not together. A grid can `exclude` them."""

    def __init__(self, message: str, *names: str) -> None:
        super().__init__(message)
        self.names = names


@dataclass(frozen=True, slots=True)
class Config:
    values: dict[str, Any]  # every swept setting, as the `runs` table spells it
    widths: tuple[int, ...]
    activations: tuple[Activation, ...]  # one for all the hidden layers, or one for each
    init: Init

    def __getitem__(self, name: str) -> Any:
        return self.values[name]

    @property
    def layer_activations(self) -> tuple[Activation, ...]:
        return (
            self.activations * len(self.widths) if len(self.activations) == 1 else self.activations
        )

    @property
    def activation_code(self) -> str | None:
        codes = [activation.code for activation in self.activations if activation.code]
        return digest(self["activation"], *codes) if codes else None


def is_unset(value: Any) -> bool:
    """None, or any of the ways in which pandas hands back a null cell."""
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or type(value).__name__ == "NAType"


def is_left_out(name: str, value: Any) -> bool:
    return is_unset(value) if name in NULLABLE else value is None


def parse_single(given: Mapping[str, Any], allowed: Mapping[str, Setting]) -> dict[str, Any]:
    """Parse settings that each have one value."""
    for name in given.keys() - allowed.keys():
        if name in SWEPT:
            kind, place = ("model", "Network") if name in MODEL else ("training", "fit")
            raise InputError(f"{name} is a {kind} setting. Pass it to {place}.")
        raise unknown("setting", name, allowed)
    return {name: allowed[name].parse(v) for name, v in given.items() if not is_left_out(name, v)}


def override(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes`, less whatever says the same thing as a change in another way."""
    set_aside: set[str] = set()
    for ways in RIVALS:
        if any(way & changes.keys() for way in ways):
            set_aside.update(*(way for way in ways if not way & changes.keys()))
    return {name: value for name, value in base.items() if name not in set_aside} | dict(changes)


def spell(name: str, value: Any) -> Any:
    """A parsed value as the `runs` table holds it."""
    if value is None:
        return None
    if name == "hidden":
        return _spell_widths(value)
    if name == "activation":
        return "-".join(activation.name for activation in value)
    if name == "init":
        return value.name
    return str(value) if name == "batch_size" else value


@lru_cache(maxsize=1024)
def _spell_widths(widths: tuple[int, ...]) -> str:
    return "-".join(map(str, widths))


def _widths(point: Mapping[str, Any]) -> tuple[int, ...]:
    if "hidden" in point:
        widths = point["hidden"]
        for name, implied in ("depth", len(widths)), ("width", max(widths, default=0)):
            if point.get(name, implied) != implied and (widths or name == "depth"):
                raise Meaningless(
                    f'hidden = "{_spell_widths(widths)}" has {name} {implied}, '
                    f"not {point[name]}. Give only one of the two.",
                    *("hidden", name),
                )
        return widths
    per_layer = len(point.get("activation", ()))
    depth = point.get("depth", per_layer if per_layer > 1 else DEFAULTS["depth"])
    if depth and point.get("width") == 0:
        raise Meaningless("A hidden layer needs a width of at least 1.", "depth", "width")
    return (point.get("width", DEFAULTS["width"]),) * depth


def _resolve_model(point: Mapping[str, Any], values: dict[str, Any], n_features: int) -> None:
    widths = values["hidden"] = _widths(point)
    values["depth"], values["width"] = len(widths), max(widths, default=0)
    activations = values["activation"]
    if len(activations) not in (1, len(widths)):
        raise Meaningless(
            f'activation = "{spell("activation", activations)}" is for {len(activations)} hidden '
            f"layers, but the network has {len(widths)}.",
            *("activation", "depth"),
        )
    if len(activations) > 1 and len({(one.name, one.code) for one in activations}) == 1:
        values["activation"] = activations[:1]
    if not widths:
        values["activation"] = (ACTIVATIONS["identity"],)
        values.update(norm="none", dropout=0.0, parametrization="standard")
    if values["residual"]:
        values["residual"] = any(map(int.__eq__, (n_features, *widths), widths))
    if values["parametrization"] != "mup":
        values["base_width"] = None
    if values["init"].name == "zeros":
        values["gain"] = 1.0


def _resolve_training(point: Mapping[str, Any], values: dict[str, Any]) -> None:
    optimizer = OPTIMIZERS[values["optimizer"]]
    for name in "lr", "momentum", "weight_decay":
        if values[name] is None or getattr(optimizer, name) is None:
            values[name] = getattr(optimizer, name)
    if "epochs" in point:
        if "steps" in point:
            raise InputError("steps and epochs both say how long to train. Give only one.")
        values["steps"] = None
    if values["schedule"] == "constant":
        values["total_steps"] = None
    if values["norm"] == "batch" and values["batch_size"] == 1:
        raise Meaningless(
            "Batch norm needs batches of at least 2 rows: one row has no variance. "
            'Raise batch_size, or use norm = "layer".',
            *("norm", "batch_size"),
        )


def resolve(point: Mapping[str, Any], n_features: int) -> Config:
    """point: parsed values of the swept settings that were given."""
    values = DEFAULTS | dict(point)
    _resolve_model(point, values, n_features)
    _resolve_training(point, values)
    config = Config(values, values["hidden"], values["activation"], values["init"])
    for name in "hidden", "activation", "init", "batch_size":
        values[name] = spell(name, values[name])
    return config


def record_activations(activations: Iterable[Activation]) -> list[dict[str, Any]]:
    """As JSON: a built-in by its name, and a user's own with its formula."""
    return [
        {
            "name": a.name,
            "formula": a.function.to_json() if isinstance(a.function, Formula) else None,
        }
        for a in activations
    ]


def restore_activations(records: Iterable[Mapping[str, Any]]) -> tuple[Activation, ...]:
    return parse.activations(
        [
            stored_activation(r["name"], Formula.from_json(r["formula"]))
            if r["formula"]
            else r["name"]
            for r in records
        ]
    )


def activations_of(
    text: str, code: str | None, sweeps: Iterable[Mapping[str, Any]]
) -> tuple[Activation, ...]:
    """The functions behind a row's `activation` and `activation_code`."""
    if is_unset(code):
        return parse.activations(text)
    for sweep in sweeps:
        if code in sweep["activations"]:
            return restore_activations(sweep["activations"][code])
    raise InputError(f"The formula of {text} is missing from sweeps/. Run its sweep again.")
