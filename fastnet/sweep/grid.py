"""A request's axes, `exclude` and `include`, expanded into configurations and their seeds."""

import json
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from math import isclose, prod
from typing import Any

from fastnet.plumbing.errors import InputError
from fastnet.settings.axes import require_few
from fastnet.settings.config import DEFAULTS, Config, Meaningless, override, resolve
from fastnet.settings.table import SETTINGS
from fastnet.sweep.request import Axes, Request

Point = dict[str, Any]


def as_toml(settings: Mapping[str, list[Any]]) -> str:
    """Partial settings, already spelt, as an inline table."""
    texts = {
        name: ["none" if v is None else v for v in values] for name, values in settings.items()
    }
    pairs = (f"{k} = {json.dumps(v if len(v) > 1 else v[0])}" for k, v in texts.items())
    return "{" + ", ".join(pairs) + "}"


def spell_axes(axes: Axes) -> Axes:
    return {
        name: [SETTINGS[name].spelt(value) for value in values] for name, values in axes.items()
    }


def _exactly(name: str, value: Any) -> Any:
    """Spelt, with the code of any user's function: two of those may share a name."""
    functions = value if name == "activation" else [value]
    codes = "".join(
        f"#{function.code}" for function in functions or () if getattr(function, "code", None)
    )
    return SETTINGS[name].spelt(value) + codes if codes else SETTINGS[name].spelt(value)


def _spelt(name: str, point: Point, config: Config | None) -> tuple[Any, ...]:
    """A setting as it was asked for and, where the point has a meaning, as it came out."""
    asked = _exactly(name, point.get(name, DEFAULTS[name]))
    if config is None:
        return (asked,)
    return (asked, config[name]) if name in point else (config[name],)


def _same(a: Any, b: Any) -> bool:
    return a == b or (
        isinstance(a, float) and isinstance(b, float) and isclose(a, b, rel_tol=1e-12)
    )


class _Exclusion:
    def __init__(self, axes: Axes) -> None:
        self.axes = {name: [_exactly(name, v) for v in values] for name, values in axes.items()}
        self.used = False

    def seeds_left(self, point: Point, config: Config | None, seeds: list[int]) -> list[int]:
        for name, values in self.axes.items():
            if name != "seed" and not any(
                _same(*p) for p in product(values, _spelt(name, point, config))
            ):
                return seeds
        dropped = set(self.axes.get("seed", seeds))
        self.used |= not dropped.isdisjoint(seeds)
        return [seed for seed in seeds if seed not in dropped]


def _points(axes: Axes) -> Iterator[Point]:
    names = [name for name in axes if name != "seed"]
    for values in product(*(axes[name] for name in names)):
        yield {name: value for name, value in zip(names, values) if value is not None}


def refusal(problem: Meaningless, point: Point, config: Config | None) -> InputError:
    names = [name for name in problem.names if name in point or config] or problem.names
    line = as_toml({name: _spelt(name, point, config)[:1] for name in names})  # type: ignore[misc]
    return InputError(f"{problem} To leave these runs out of the grid:\n    exclude = [{line}]")


def expand(
    request: Request,
    n_features: int,
    task: str,
    n_folds: int,
    accept: Callable[[Config, list[int]], None],
) -> None:
    """Call `accept` for each point, which may repeat. It may itself find a point meaningless."""
    grids = [(override(request.axes, point), point) for point in ({}, *request.include)]
    size = n_folds * sum(prod(map(len, axes.values())) for axes, _ in grids)
    require_few(size, "This grid")
    exclusions, any_left = list(map(_Exclusion, request.exclude)), False
    for axes, included in grids:
        # An `include` that names all that an `exclude` does is meant as an exception to it.
        applying = [e for e in exclusions if not e.axes.keys() <= included.keys()]
        for point in _points(axes):
            config, problem, seeds = None, None, axes["seed"]
            try:
                config = resolve(point, n_features, task)
            except Meaningless as meaningless:
                problem = meaningless
            left = [e.seeds_left(point, config, seeds) for e in applying]
            if left:
                in_all = set(seeds).intersection(*left)
                seeds = [seed for seed in seeds if seed in in_all]
            if not seeds:
                continue
            try:
                if config:
                    accept(config, seeds)
            except Meaningless as meaningless:
                problem = meaningless
            if problem:
                raise (
                    refusal(problem, point, config)
                    if size > n_folds * len(seeds)
                    else InputError(str(problem))
                )
            any_left = True
    for exclusion in exclusions:
        if not exclusion.used:
            raise InputError(
                f"exclude = [{as_toml(exclusion.axes)}] matches no run of this grid. "
                "Correct its values, or remove it."
            )
    if not any_left:
        raise InputError("exclude takes out every run of this grid. Make it narrower.")
