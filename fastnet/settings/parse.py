"""One value of one setting, from a flag, TOML, Python or a table cell, to its one spelling.

A parser raises ValueError with what is allowed; `Setting.parse` adds the name and the value.
"""

import codecs
import json
import math
import os
import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from fastnet.catalogue.activations import ACTIVATIONS, Activation
from fastnet.catalogue.blocks import NAMED_SCALES
from fastnet.catalogue.inits import INITS, Init
from fastnet.catalogue.optimizers import OPTIMIZERS, Optimizer
from fastnet.catalogue.own import own_activation, own_init, own_optimizer
from fastnet.plumbing.errors import InputError, unknown
from fastnet.settings.foreign import in_its_place

Parser = Callable[[Any], Any]
MAX_DEPTH = 10_000
MAX_WIDTH = 10_000_000
LARGEST_COUNT = 2**62


def _float(value: Any) -> float:
    """Through the text, so that np.float32(0.001) is 0.001. NaN for whatever is no number."""
    try:
        return float(str(value)) + 0.0
    except ValueError:
        return math.nan


def number(low: float, high: float = math.inf, above: bool = False) -> Parser:
    """A float in [low, high), or in (low, high) with `above`."""

    def parse(value: Any) -> float:
        parsed = _float(value)
        if not low <= parsed < high or (above and parsed == low):
            lower = f"above {low:g}" if above else f"of at least {low:g}"
            raise ValueError(f"a number {lower}" + (f" and below {high:g}" * (high < math.inf)))
        return parsed

    return parse


def whole(low: int, high: int = LARGEST_COUNT) -> Parser:
    def parse(value: Any) -> int:
        parsed = int(value) if str(value).isdecimal() else _float(value)
        if not low <= parsed <= high or parsed % 1:
            small = high < LARGEST_COUNT or parsed > high
            span = f"from {low} to {high:,}" if small else f"of at least {low}"
            raise ValueError(f"a whole number {span}")
        return int(parsed)

    return parse


def one_of(kind: str, options: Any) -> Parser:
    def parse(value: Any) -> str:
        name = str(value).strip().lower()
        if name not in options:
            raise unknown(kind, value, options)
        return name

    return parse


def boolean(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "1", "false", "no", "0"):
        raise ValueError("true or false")
    return word in ("true", "yes", "1")


def batch_size(value: Any) -> int | str:
    if str(value).strip().lower() == "full":
        return "full"
    try:
        return whole(1)(value)
    except ValueError as error:
        raise ValueError(f'{error}, or "full"') from None


def branch_scale(value: Any) -> float | str:
    if (name := str(value).replace(" ", "").lower()) in NAMED_SCALES:
        return name
    try:
        return number(0)(value)
    except ValueError as error:
        raise ValueError(f"{error}, or one of {', '.join(NAMED_SCALES)}") from None


def spell_scale(scale: float | str) -> str:
    return scale if isinstance(scale, str) else f"{scale:.14g}"


def dtype(value: Any) -> str:
    name = value.__name__ if isinstance(value, type) else value
    return one_of("dtype", ("float32", "float64"))(name)


def widths(value: Any) -> tuple[int, ...]:
    """(64, 32) from "64-32", and () from ""."""
    if not isinstance(value, list | tuple):
        value = str(value).split("-") if str(value).strip() else []
    try:
        return tuple(map(whole(1, MAX_WIDTH), value))
    except ValueError:
        raise ValueError(f'widths from 1 to {MAX_WIDTH:,}, joined as "64-32-16"') from None


@lru_cache(maxsize=1024)
def spell_widths(widths: tuple[int, ...]) -> str:
    return "-".join(map(str, widths))


def spell_activations(activations: tuple[Activation, ...]) -> str:
    return "-".join(activation.name for activation in activations)


def _activation(value: Any) -> Activation:
    if isinstance(value, Activation):
        return value
    if callable(value):
        return own_activation(value)
    name, bracket, rest = str(value).partition("(")
    if name == "logistic":
        raise InputError(in_its_place(name))
    known = ACTIVATIONS[one_of("activation", ACTIVATIONS)(name)]
    if not bracket:
        return known
    arguments = tuple(map(_float, rest.strip().removesuffix(")").split(",")))
    if len(arguments) != len(known.arguments) or not all(map(math.isfinite, arguments)):
        example = _spell(known.name, known.arguments) if known.arguments else known.name
        raise ValueError(f'written like "{example}"')
    if arguments == known.arguments:
        return known
    return replace(known, name=_spell(known.name, arguments), arguments=arguments)


def _spell(name: str, arguments: tuple[float, ...]) -> str:
    return f"{name}({', '.join(map(str, arguments))})"


def split_layers(text: str) -> list[str]:
    """The parts of "relu-leaky_relu(1e-3)": a dash between brackets belongs to a number."""
    return re.split(r"-(?![^(]*\))", text)


def activations(value: Any) -> tuple[Activation, ...]:
    """One activation for every layer, or one for each."""
    if isinstance(value, str):
        value = split_layers(value)
    if not isinstance(value, list | tuple):
        value = [value]
    if not value:
        raise ValueError("a name or a function")
    return tuple(map(_activation, value))


def init(value: Any) -> Init:
    if isinstance(value, Init):
        return value
    return own_init(value) if callable(value) else INITS[one_of("init", INITS)(value)]


def optimizer(value: Any) -> str | Optimizer:
    """A built-in's name, or a user's own rule."""
    if isinstance(value, Optimizer):
        return value if value.code else value.name
    return own_optimizer(value) if callable(value) else one_of("optimizer", OPTIMIZERS)(value)


def spell_optimizer(optimizer: str | Optimizer) -> str:
    return optimizer if isinstance(optimizer, str) else optimizer.name


def source(value: Any) -> Any:
    """Names and paths become text; arrays and DataFrames are for the data layer to check."""
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    if isinstance(value, list) and all(isinstance(item, str | os.PathLike) for item in value):
        raise InputError("A sweep has one data set. Run one sweep for each, into the same folder.")
    return tuple(value) if isinstance(value, list) else value


def columns(value: Any) -> tuple[str | int, ...] | None:
    """Column names or positions. The `runs` table spells several as a JSON list."""
    if isinstance(value, str) and value.startswith('["') and value.endswith('"]'):
        value = json.loads(value)
    items = [value] if np.ndim(value) == 0 else list(value)
    if not all(isinstance(item, str | int | np.integer) for item in items):
        raise ValueError("column names, or positions from 0")
    return tuple(item if isinstance(item, str) else int(item) for item in items) or None


def column(value: Any) -> str:
    if not isinstance(value, str | int | np.integer):
        raise ValueError("one column's name, or its position from 0")
    return str(value)


def encoding(value: Any) -> str:
    try:
        "".encode(str(value))  # refuses codecs such as hex, which are not for text
        return codecs.lookup(str(value)).name
    except LookupError:
        raise ValueError('the name of a text encoding, such as "gbk" or "cp1251"') from None


def spell_columns(names: tuple[str, ...] | None) -> str | None:
    if not names:
        return None
    return names[0] if len(names) == 1 else json.dumps(names, ensure_ascii=False)
