"""Features and targets that come apart, as (x, y) -> Examples."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastnet.data.examples import Examples, Features, ReadOptions, Roles, Schema
from fastnet.data.read.arrays import REAL_KINDS, as_array, as_columns, is_frame, require_finite
from fastnet.data.read.limits import check_shape
from fastnet.plumbing.errors import InputError
from fastnet.plumbing.wording import counted, listed, quoted
lazy from fastnet.data.read.frames import table_in_memory
lazy from fastnet.data.roles import examples_from_tables


def read_pair(x: Any, y: Any, options: ReadOptions) -> Examples:
    source = "the pair (x, y)"
    _refuse_target(source, options)
    is_image = False
    if not is_frame(x):
        x = as_array(x, "x")
        is_image = x.ndim > 2 and x.dtype == np.uint8
        x = x.reshape(len(x), -1)
    if is_image:
        refuse_roles_for_pixels("x", options)
    check_shape("x", *x.shape)
    targets = as_columns(y, "y")
    if len(x) != len(targets):
        raise InputError(
            f"x has {counted(len(x), 'row')} and y has {len(targets):,}. "
            "Pass x as (samples, features), and one y for each sample."
        )
    is_categorical = str(getattr(y, "dtype", "")) == "category"
    is_plain = (
        not is_frame(x)
        and x.dtype.kind in REAL_KINDS
        and targets.dtype.kind in REAL_KINDS
        and not is_categorical
        and not needs_table(options)
        and not np.isnan(targets).any()
        and not (options.like and options.like.schema != Schema.positional(x.shape[1]))
    )
    if is_plain:
        require_finite(x, "x", allow_gaps=True)
        require_finite(targets, "y")
        # Copies, so that what the user does to the arrays later cannot outdate the fingerprint.
        examples = Examples.of_numbers(np.array(x, order="C"), targets.copy())
        examples = apply_options(examples, source, options)
    else:
        y_table = table_in_memory(y if is_categorical or hasattr(y, "iloc") else targets, "y")
        examples = examples_from_tables(
            table_in_memory(x, "x"), y_table, list(y_table.columns), options
        )
    return replace(examples, full_scale=255.0) if is_image else examples


def needs_table(options: ReadOptions) -> bool:
    """Whether some column is to be other than a number among the features."""
    return bool(options.roles.categorical or options.roles.splitting)


def refuse_roles_for_pixels(source: str, options: ReadOptions) -> None:
    if needs_table(options):
        raise InputError(
            f"The columns of {source} are pixels, so --categorical, --group and --split-by do not "
            "apply. Leave them out."
        )


def _refuse_target(source: str, options: ReadOptions) -> None:
    if options.roles.target and not options.like:
        raise InputError(f"--target does not apply to {source}, which has its own. Leave it out.")


def apply_options(examples: Examples, source: str, options: ReadOptions) -> Examples:
    """Apply `drop` to columns that are all numbers, and are known by position."""
    _refuse_target(source, options)
    if examples.full_scale:
        refuse_roles_for_pixels(source, options)
    elif needs_table(options):
        return replace(
            read_pair(examples.features.numbers, examples.y, options), task=examples.task
        )
    names = examples.schema.offered
    if options.like:
        schema = options.like.schema
        if len(names) != len(schema.offered) or schema.texts:
            raise InputError(
                f"{source} has {counted(len(names), 'column')} of numbers, but the training data "
                f"have these columns: {listed(schema.offered)}. Give both the same ones."
            )
    else:
        drop = set(options.roles.drop or ())
        for name in sorted(drop - set(names)):
            raise InputError(
                f"Cannot drop {quoted(name)}: the columns of {source} go by position, "
                f"from 0 to {len(names) - 1}."
            )
        if len(drop) == len(names):
            raise InputError(f"--drop leaves no column of {source} to learn from. Drop fewer.")
        schema = replace(examples.schema, numbers=[name for name in names if name not in drop])
        examples.roles = Roles(drop=tuple(name for name in names if name in drop) or None)
    if len(schema.numbers) < len(names):
        kept = np.flatnonzero(np.isin(schema.offered, schema.numbers))
        for part in filter(None, (examples, examples.test)):
            part.features = Features(part.features.numbers.take(kept, axis=1), [])
    examples.schema = schema
    return examples
