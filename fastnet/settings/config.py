"""One configuration: parsed settings with defaults filled in, and those without effect unset."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter, itemgetter
from typing import Any

from fastnet.catalogue.activations import ACTIVATIONS, Activation
from fastnet.catalogue.formula import Formula
from fastnet.catalogue.inits import Init
from fastnet.catalogue.norms import NORMS, Norm
from fastnet.catalogue.optimizers import HYPERPARAMETERS, INPUTS, OPTIMIZERS, Optimizer
from fastnet.catalogue.own import stored_activation, stored_optimizer
from fastnet.plumbing.digest import digest
from fastnet.plumbing.errors import InputError, unknown
from fastnet.plumbing.wording import is_unset
from fastnet.settings import parse
from fastnet.settings.setting import Setting
from fastnet.settings.table import MODEL, RIVALS, SETTINGS, SWEPT, TREATMENT

DEFAULTS: dict[str, Any] = {
    name: None if setting.default is None else setting.parse(setting.default)
    for name, setting in SWEPT.items()
}


class Meaningless(InputError):
    """Settings that are each fine alone, but not together. A grid can `exclude` them."""

    def __init__(self, message: str, *names: str) -> None:
        super().__init__(message)
        self.names = names


_CONDITIONAL = [(s.name, s.idle_value, s.has_effect) for s in SWEPT.values() if s.applies]
_SPELT = [setting for setting in SWEPT.values() if setting.spell]


@dataclass(frozen=True, slots=True, eq=False)
class Config(Mapping[str, Any]):
    """Maps each swept setting, and the codes of a user's own functions, to its cell in `runs`."""

    _cells: dict[str, Any]
    widths: tuple[int, ...]
    activations: tuple[Activation, ...]  # one for all the hidden layers, or one for each
    init: Init
    optimizer: Optimizer

    def __getitem__(self, name: str) -> Any:
        return self._cells[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._cells)

    def __len__(self) -> int:
        return len(self._cells)

    def changed(self, **cells: Any) -> Config:
        """A copy with other values of settings that no other setting follows."""
        return Config(self._cells | cells, self.widths, self.activations, self.init, self.optimizer)

    def as_row(self) -> dict[str, Any]:
        return self._cells.copy()

    @property
    def layer_activations(self) -> tuple[Activation, ...]:
        return (
            self.activations * len(self.widths) if len(self.activations) == 1 else self.activations
        )

    @property
    def norm(self) -> Norm:
        return NORMS[self["norm"]]

    @property
    def stack_key(self) -> tuple[Any, ...]:
        """Equal for the configurations that can share a stack."""
        return _stacked(self._cells)

    @property
    def start_key(self) -> tuple[Any, ...]:
        """Within a stack, equal for those that draw the same first weights from one seed."""
        return id(self.init), _unstacked_model(self._cells)


def columns_of(configs: Sequence[Config], names: Sequence[str]) -> dict[str, tuple[Any, ...]]:
    """At least two settings' cells, by name and then by configuration."""
    rows = map(itemgetter(*names), map(attrgetter("_cells"), configs))
    return dict(zip(names, zip(*rows)))


_stacked = itemgetter(
    "activation_code", "optimizer_code", *(s.name for s in SWEPT.values() if s.stacked)
)
_unstacked_model = itemgetter(*(s.name for s in MODEL.values() if not s.stacked))


def is_left_out(name: str, value: Any) -> bool:
    return is_unset(value) if name in SETTINGS and SETTINGS[name].nullable else value is None


def parse_single(given: Mapping[str, Any], allowed: Mapping[str, Setting]) -> dict[str, Any]:
    """Parse settings that each have one value."""
    for name in given.keys() - allowed.keys():
        if name in TREATMENT:
            raise InputError(f"{name} is a setting of sweeps. Pass it to run_sweep.")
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


def _widths(point: Mapping[str, Any]) -> tuple[int, ...]:
    if "hidden" in point:
        widths = point["hidden"]
        for name, implied in ("depth", len(widths)), ("width", max(widths, default=0)):
            if point.get(name, implied) != implied and (widths or name == "depth"):
                raise Meaningless(
                    f'hidden = "{parse.spell_widths(widths)}" has {name} {implied}, '
                    f"not {point[name]}. Give only one of the two.",
                    *("hidden", name),
                )
        return widths
    per_layer = len(point.get("activation", ()))
    depth = point.get("depth", per_layer if per_layer > 1 else DEFAULTS["depth"])
    if depth and point.get("width") == 0:
        raise Meaningless("A hidden layer needs a width of at least 1.", "depth", "width")
    return (point.get("width", DEFAULTS["width"]),) * depth


def _activations(point: Mapping[str, Any], depth: int) -> tuple[Activation, ...]:
    activations = point.get("activation", DEFAULTS["activation"])
    if len(activations) not in (1, depth):
        raise Meaningless(
            f'activation = "{parse.spell_activations(activations)}" is for {len(activations)} '
            f"hidden layers, but the network has {depth}.",
            *("activation", "depth"),
        )
    if not depth:
        return (ACTIVATIONS["identity"],)
    are_alike = len(activations) == 1 or len({(one.name, one.code) for one in activations}) == 1
    return activations[:1] if are_alike else activations


def resolve(point: Mapping[str, Any], n_features: int, task: str | None = None) -> Config:
    """point: parsed values of the swept settings that were given. task: if it is known."""
    if "epochs" in point and "steps" in point:
        raise InputError("steps and epochs both say how long to train. Give only one.")
    optimizer = point.get("optimizer", DEFAULTS["optimizer"])
    optimizer = OPTIMIZERS[optimizer] if isinstance(optimizer, str) else optimizer
    cells = {**DEFAULTS, **optimizer.defaults, **point}
    if optimizer.code:
        for name in HYPERPARAMETERS:
            cells[name] = SWEPT[name].parse(cells[name]) if name in optimizer.defaults else None
    widths, init = _widths(point), cells["init"]
    activations = _activations(point, len(widths))
    cells.update(hidden=widths, depth=len(widths), width=max(widths, default=0))
    cells.update(activation=activations, steps=None if "epochs" in point else cells["steps"])
    for setting in _SPELT:
        cells[setting.name] = setting.spelt(cells[setting.name])
    cells.update(n_features=n_features, task=task)  # for `has_effect` alone
    for name, idle_value, has_effect in _CONDITIONAL:
        if cells[name] != idle_value and not has_effect(cells):
            cells[name] = idle_value
    del cells["n_features"], cells["task"]
    codes = [activation.code for activation in activations if activation.code]
    cells["activation_code"] = digest(cells["activation"], *codes) if codes else None
    cells["init_code"], cells["optimizer_code"] = init.code, optimizer.code
    config = Config(cells, widths, activations, init, optimizer)
    if config.norm.across_batch and config["batch_size"] == "1":
        raise Meaningless(
            "Batch norm needs batches of at least 2 rows: one row has no variance. "
            'Raise batch_size, or use norm = "layer".',
            *("norm", "batch_size"),
        )
    if config["class_weight"] == "balanced" and task in ("regression", "multilabel"):
        raise Meaningless(
            f'class_weight = "balanced" needs one class for each row, and the task is {task}. '
            "Leave it out.",
            "class_weight",
        )
    if config["label_noise"] and task in ("regression", "multilabel"):
        raise Meaningless(
            f"label_noise needs one class for each row, and the task is {task}. Leave it out.",
            "label_noise",
        )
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


def record_optimizer(optimizer: Optimizer) -> dict[str, Any]:
    """A user's own, as JSON."""
    formula, hyperparameters = optimizer.formula.to_json(), optimizer.hyperparameters
    return {"name": optimizer.name, "formula": formula, "defaults": list(hyperparameters.items())}


def restore_optimizer(record: Mapping[str, Any]) -> Optimizer:
    n_inputs = len(INPUTS) + len(record["formula"]["outputs"]) - 1 + len(record["defaults"])
    formula = Formula.from_json(record["formula"], n_inputs)
    return stored_optimizer(record["name"], formula, dict(record["defaults"]))


def optimizer_of(
    name: str, code: str | None, sweeps: Iterable[Mapping[str, Any]]
) -> str | Optimizer:
    """What stands behind a row's `optimizer` and `optimizer_code`."""
    if is_unset(code):
        return name
    for sweep in sweeps:
        if code in sweep.get("optimizers", ()):
            return restore_optimizer(sweep["optimizers"][code])
    raise InputError(f"The formula of {name} is missing from sweeps/. Run its sweep again.")
