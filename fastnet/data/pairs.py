"""Features and targets that come apart, as (x, y) -> Examples."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastnet.data.arrays import REAL_KINDS, as_array, as_columns, is_frame, require_finite
from fastnet.data.examples import Examples, Features, Request, Roles, Schema
from fastnet.data.limits import check_shape
from fastnet.plumbing.errors import InputError
from fastnet.plumbing.wording import counted, listed, quoted


def read_pair(x: Any, y: Any, request: Request) -> Examples:
    source = "the pair (x, y)"
    _refuse_target(source, request)
    is_image = False
    if not is_frame(x):
        x = as_array(x, "x")
        is_image = x.ndim > 2 and x.dtype == np.uint8
        x = x.reshape(len(x), -1)
    if is_image:
        refuse_roles_for_pixels("x", request)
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
        and not needs_table(request)
        and not np.isnan(targets).any()
        and not (request.like and request.like.schema != Schema.positional(x.shape[1]))
    )
    if is_plain:
        require_finite(x, "x", allow_gaps=True)
        require_finite(targets, "y")
        # Copies, so that what the user does to the arrays later cannot outdate the fingerprint.
        features = Features(np.array(x, order="C"), [])
        examples = Examples(features, targets.copy(), Schema.positional(x.shape[1]))
        examples = fit_to_request(examples, source, request)
    else:
        from fastnet.data.frames import table_in_memory  # pandas and pyarrow are slow to import
        from fastnet.data.roles import examples_from_tables

        y_table = table_in_memory(y if is_categorical or hasattr(y, "iloc") else targets, "y")
        examples = examples_from_tables(
            table_in_memory(x, "x"), y_table, list(y_table.columns), request
        )
    return replace(examples, full_scale=255.0) if is_image else examples


def needs_table(request: Request) -> bool:
    """Whether some column is to be other than a number among the features."""
    return bool(request.roles.categorical or request.roles.splitting)


def refuse_roles_for_pixels(source: str, request: Request) -> None:
    if needs_table(request):
        raise InputError(
            f"The columns of {source} are pixels, so --categorical, --group and --split-by do not "
            "apply. Leave them out."
        )


def _refuse_target(source: str, request: Request) -> None:
    if request.roles.target and not request.like:
        raise InputError(f"--target does not apply to {source}, which has its own. Leave it out.")


def fit_to_request(examples: Examples, source: str, request: Request) -> Examples:
    """Apply `drop` to columns that are all numbers, and are known by position."""
    _refuse_target(source, request)
    if examples.full_scale:
        refuse_roles_for_pixels(source, request)
    elif needs_table(request):
        return replace(
            read_pair(examples.features.numbers, examples.y, request), task=examples.task
        )
    names = examples.schema.offered
    if request.like:
        schema = request.like.schema
        if len(names) != len(schema.offered) or schema.texts:
            raise InputError(
                f"{source} has {counted(len(names), 'column')} of numbers, but the training data "
                f"have these columns: {listed(schema.offered)}. Give both the same ones."
            )
    else:
        drop = set(request.roles.drop or ())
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
