"""What a sweep was asked for, as the JSON that is kept beside the tables."""

import shlex
from datetime import UTC, datetime
from typing import Any

from fastnet.settings.config import columns_of, record_activations, record_optimizer
from fastnet.settings.table import CODES, CONFIGURING, SEARCH, SETTINGS, SOURCES
from fastnet.sweep.grid import as_toml, spell_axes
from fastnet.sweep.plan import Plan
from fastnet.sweep.request import Request
from fastnet.sweep.tables import data_settings


def _word(value: Any) -> str:
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def _command(request: Request, plan: Plan, out: str | None) -> str | None:
    """None where the sweep needs arrays, which only Python can pass."""
    data = plan.dataset.settings | {"data": plan.dataset.name}
    if any(data[name] == "arrays" for name in SOURCES):
        return None
    given = {name: data[name] if name in SOURCES else value for name, value in request.data.items()}
    flags = {
        name: list(v) if isinstance(v, tuple) else [v] for name, v in given.items() if v is not None
    }
    flags |= spell_axes(request.axes)
    if flags["seed"] == list(range(len(flags["seed"]))):
        flags["seeds"] = [len(flags.pop("seed"))]
    for name in "rank_by", *SEARCH:
        if value := getattr(request, name):
            flags[name] = list(value) if isinstance(value, tuple) else [value]
    words = ["python", "-m", "fastnet.sweep"]
    for name, values in flags.items():
        if name == "hidden" and len(values) > 1:  # bare numbers would be ambiguous
            values = [f'"{value}"' if value and value.isdecimal() else value for value in values]
        words += [SETTINGS[name].flag, *map(_word, values)]
    for flag, points in ("--exclude", request.exclude), ("--include", request.include):
        if points:
            words += [flag, *(as_toml(spell_axes(point)) for point in points)]
    return shlex.join(words + (["--out", out] if out else []))


def describe(request: Request, plan: Plan, out: str | None) -> dict[str, Any]:
    configs = plan.configs
    cells = columns_of(configs, [*CONFIGURING, *CODES])
    own = {code: c.activations for code, c in zip(cells["activation_code"], configs) if code}
    rules = {code: c.optimizer for code, c in zip(cells["optimizer_code"], configs) if code}
    has_own_functions = any(any(cells[code]) for code in CODES) or any(
        p.code for p in request.probes
    )
    return {
        "started": datetime.now(UTC).isoformat(timespec="microseconds"),
        "command": None if has_own_functions else _command(request, plan, out),
        "settings": {name: list(dict.fromkeys(cells[name])) for name in CONFIGURING},
        "rank_by": request.rank_by,
        "sample": request.sample,
        "halving": request.halving,
        "data_settings": data_settings(plan.dataset),
        "data_fingerprint": plan.dataset.fingerprint,
        "data_description": plan.dataset.describe(),
        "activations": {code: record_activations(functions) for code, functions in own.items()},
        "optimizers": {code: record_optimizer(rule) for code, rule in rules.items()},
    }
