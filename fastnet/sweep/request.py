"""What a sweep is asked for: a TOML file and overrides, with every value checked."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fastnet.catalogue.probes import Probe
from fastnet.data.builtin import BUILT_IN
from fastnet.plumbing.errors import InputError, unknown
from fastnet.settings.axes import is_several, parse_axis, require_few
from fastnet.settings.config import is_left_out, override, parse_single
from fastnet.settings.searching import Span
from fastnet.settings.table import CODES, COLUMN_LISTS, DATA, SEARCH, SETTINGS, SOURCES, SWEPT
lazy from fastnet.store.schema import ADDED_ON_READING, SCHEMAS

Axes = dict[str, list[Any]]
IRREGULAR = ("exclude", "include")


@dataclass(frozen=True)
class Request:
    data: dict[str, Any]
    axes: Axes  # only the settings that were given, and always `seed`
    exclude: list[Axes]
    include: list[Axes]
    rank_by: str | None
    sample: int | None = None
    halving: int | None = None
    keep_weights: tuple[int | str, ...] = ()
    probes: tuple[Probe, ...] = ()
    probe_every: int | None = None


def _toml_float(text: str) -> float | str:
    """NaN stays text, to be refused: as a number it would pass for a null cell, and be ignored."""
    return text if "nan" in text else float(text)


def read_file(file: str | os.PathLike[str]) -> dict[str, Any]:
    path = Path(file).expanduser()
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"), parse_float=_toml_float)
    except OSError as error:
        raise InputError(f"Cannot read the settings file {path}: {error.strerror}.") from None
    except ValueError as error:
        hint = "" if path.suffix.lower() == ".toml" else " A table of data goes after --data."
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.{hint}") from None
    if not settings:
        raise InputError(f"{path} holds no settings. Write some, such as depth = [2, 8].")
    for name in SOURCES:
        source = settings.get(name)
        if isinstance(source, str) and source.lower() not in BUILT_IN:
            settings[name] = path.parent / Path(source).expanduser()
    return settings


def _parse_axes(given: Mapping[str, Any]) -> Axes:
    for name in given:
        if name in DATA or name in SEARCH:
            raise InputError(
                f"{name} is the same for a whole sweep, so it cannot vary in its grid."
            )
        if name in ("out", "workers", "shard", "scheduler", "quiet"):
            raise InputError(f"{name} is no setting of a run. Give it to the command, as --{name}.")
        if name not in SWEPT and name not in ("seed", "seeds"):
            raise unknown("setting", name, [*SETTINGS, *IRREGULAR])
    axes = {name: parse_axis(SETTINGS[name], value) for name, value in given.items()}
    if counts := axes.pop("seeds", None):
        if "seed" in axes:
            raise InputError("seeds counts the seeds and seed lists them. Give only one.")
        if len(counts) > 1:
            raise InputError(
                f"seeds is how many seeds to run. To choose them, write seed = {counts}."
            )
        _check_spans({"seeds": counts}, [], False)
        count = counts[0] or SETTINGS["seeds"].default
        require_few(count, f"seeds = {count}")
        axes["seed"] = list(range(count))
    if None in axes.get("seed", ()):
        raise InputError("seed must be whole numbers of at least 0.")
    return axes


def _parse_points(name: str, given: Any) -> list[Axes]:
    points = list(given) if is_several(given) else [given]
    if not all(isinstance(point, Mapping) and point for point in points):
        raise InputError(
            f'{name} must be a list of settings, as [{{depth = 8, activation = "tanh"}}].'
        )
    return list(map(_parse_axes, points))


def spans_in(axes: Axes) -> dict[str, Span]:
    return {name: v for name, values in axes.items() for v in values if type(v) is Span}


def _check_spans(axes: Axes, points: list[Axes], is_sampled: bool) -> None:
    for name, span in spans_in(axes).items():
        if name in ("seed", "seeds"):
            raise InputError(f"Seeds are not drawn from {span}. Write seeds = 3, or list them.")
        if not is_sampled:
            grid = f"{'log' if span.is_log else 'lin'}space({span.low}, {span.high}, 5)"
            raise InputError(
                f'{name} = "{span}" is a range to draw from, which needs sample = 100 or the like. '
                f"For a grid, write {grid}."
            )
    for point in points:
        for name, span in spans_in(point).items():
            raise InputError(f'exclude and include take values, not {name} = "{span}". List them.')


def _without_results(row: Mapping[str, Any]) -> dict[str, Any]:
    for code, name in CODES.items():
        if isinstance(row.get(code), str) and isinstance(row.get(name), str):
            raise InputError(f"This run used your own function. Put it in the row as its {name}.")
    results = {*SCHEMAS["runs"].names, *ADDED_ON_READING} - SETTINGS.keys()
    return {name: value for name, value in row.items() if name not in results}


def parse_request(file: str | os.PathLike[str] | None, overrides: Mapping[str, Any]) -> Request:
    if "run_id" in overrides:  # a whole row of the `runs` table
        overrides = _without_results(overrides)
    unset = {name for name, value in overrides.items() if is_left_out(name, value)}
    from_file = {k: v for k, v in (read_file(file) if file else {}).items() if k not in unset}
    for name in unset - {*SETTINGS, *IRREGULAR}:
        raise unknown("setting", name, SETTINGS)
    given = override(from_file, {k: v for k, v in overrides.items() if k not in unset})
    single = {name: given.pop(name) for name in (*DATA, "rank_by", *SEARCH) if name in given}
    for name, value in single.items():
        if name not in (*SOURCES, *COLUMN_LISTS, "keep_weights", "probes") and is_several(value):
            raise InputError(
                f"{name} has one value in a sweep. Run one sweep for each, into the same folder."
            )
    data = parse_single(single, SETTINGS)
    rank_by = data.pop("rank_by", None)
    search = {name: data.pop(name) for name in SEARCH if name in data}
    if "probe_every" in search and not search.get("probes"):
        raise InputError('probe_every needs probes. Name some, as probes = ["sharpness"].')
    exclude, include = (_parse_points(name, given.pop(name, [])) for name in IRREGULAR)
    axes = {"seed": list(range(SETTINGS["seeds"].default))} | _parse_axes(given)
    _check_spans(axes, [*exclude, *include], "sample" in search)
    return Request(data, axes, exclude, include, rank_by, **search)
