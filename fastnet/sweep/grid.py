"""A request's axes, `exclude` and `include`, expanded into configurations and their seeds."""

import json
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from math import isclose, prod
from typing import Any

from fastnet.plumbing.errors import InputError
from fastnet.settings.axes import require_few
from fastnet.settings.config import DEFAULTS, Config, Meaningless, override
from fastnet.settings.searching import Span
from fastnet.settings.table import SETTINGS
from fastnet.sweep.request import Axes, Request, spans_in
from fastnet.sweep.sampling import n_points, sampled_points

MOST_IN_VAIN = 2000  # draws in a row that find nothing new, after which a space counts as spent
Point = dict[str, Any]
Accept = Callable[[Point, Config, list[int]], str]  # is given the seeds, and returns the config_id


def as_toml(settings: Mapping[str, list[Any]]) -> str:
    """Partial settings, already spelt, as an inline table."""
    texts = {
        name: ["none" if v is None else v for v in values] for name, values in settings.items()
    }
    pairs = (f"{k} = {json.dumps(v if len(v) > 1 else v[0])}" for k, v in texts.items())
    return "{" + ", ".join(pairs) + "}"


def spell_axes(axes: Axes) -> Axes:
    return {
        name: [str(v) if isinstance(v, Span) else SETTINGS[name].spelt(v) for v in values]
        for name, values in axes.items()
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


class _Expansion:
    def __init__(
        self, request: Request, resolved: Callable[[Point], Config], accept: Accept, is_alone: bool
    ) -> None:
        """is_alone: whether there is only one point, which `exclude` would be no help with."""
        self._resolved, self._accept, self._is_alone = resolved, accept, is_alone
        self.exclusions = list(map(_Exclusion, request.exclude))
        self.config_ids: set[str] = set()

    def add(self, point: Point, seeds: list[int], included: Axes) -> None:
        config, problem = None, None
        try:
            config = self._resolved(point)
        except Meaningless as meaningless:
            problem = meaningless
        # An `include` that names all that an `exclude` does is meant as an exception to it.
        applying = (e for e in self.exclusions if not e.axes.keys() <= included.keys())
        if left := [e.seeds_left(point, config, seeds) for e in applying]:
            in_all = set(seeds).intersection(*left)
            seeds = [seed for seed in seeds if seed in in_all]
        if not seeds:
            return
        try:
            if config:
                self.config_ids.add(self._accept(point, config, seeds))
        except Meaningless as meaningless:
            problem = meaningless
        if problem:
            raise InputError(str(problem)) if self._is_alone else refusal(problem, point, config)

    def sample(self, axes: Axes, wanted: int) -> None:
        """Draws that are excluded, or that only repeat a configuration, do not count."""
        seen, in_vain = set(), 0
        for key, point in sampled_points(axes):
            n_before = len(self.config_ids)
            if key not in seen:
                seen.add(key)
                self.add(point, axes["seed"], {})
            in_vain = 0 if len(self.config_ids) > n_before else in_vain + 1
            if len(self.config_ids) == wanted or in_vain > MOST_IN_VAIN + 4 * n_before:
                return


def expand(
    request: Request, resolved: Callable[[Point], Config], n_folds: int, accept: Accept
) -> None:
    """Call `accept` for each point, which may repeat. It may itself find a point meaningless."""
    grids = [(override(request.axes, point), point) for point in ({}, *request.include)]
    sample = request.sample or 0
    if not spans_in(request.axes) and n_points(request.axes) <= sample:
        sample = 0  # the whole grid, then
    grids = grids[bool(sample) :]
    for axes, included in grids:
        for name, span in spans_in(axes).items():
            raise InputError(
                f"include = [{as_toml(spell_axes(included))}] would take {name} from {span}. "
                f"Give it a value of {name}."
            )
    size = sum(prod(map(len, axes.values())) for axes, _ in grids)
    size += sample * len(request.axes["seed"])
    require_few(n_folds * size, "This sample" if sample else "This grid")
    expansion = _Expansion(request, resolved, accept, size == len(request.axes["seed"]))
    if sample:
        expansion.sample(request.axes, sample)
    for axes, included in grids:
        for point in _points(axes):
            expansion.add(point, axes["seed"], included)
    for exclusion in () if sample else expansion.exclusions:  # a sample may pass one by
        if not exclusion.used:
            raise InputError(
                f"exclude = [{as_toml(exclusion.axes)}] matches no run of this grid. "
                "Correct its values, or remove it."
            )
    if not expansion.config_ids:
        raise InputError("exclude takes out every run of this grid. Make it narrower.")
