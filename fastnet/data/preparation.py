"""The way from a user's rows to a network's inputs, and from its outputs back."""

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from fastnet.data import tasks
from fastnet.data.checks import distinct_words, finite_numbers, require
from fastnet.data.encoding import Encoder
from fastnet.data.examples import Features, Schema
from fastnet.data.far_out import far_out_cells
from fastnet.data.levels import warn_of_unseen
from fastnet.data.prepared import PreparedRows, are_prepared
from fastnet.data.read.arrays import (
    REAL_KINDS,
    as_array,
    is_finite,
    is_frame,
    is_whole,
    narrowed,
    require_finite,
)
from fastnet.data.read.categories import Categories
from fastnet.data.read.spelling import Spelling, key
from fastnet.plumbing.errors import InputError, warn
from fastnet.plumbing.wording import counted, joined, listed, quoted
from fastnet.settings.table import TASKS
lazy from fastnet.data.new_rows import read_new_rows
lazy from fastnet.data.read.frames import table_in_memory
lazy from fastnet.data.table_features import features_like

FORMAT = 2  # each has only added fields, so earlier ones are read as they are


@dataclass(frozen=True, eq=False)
class Preparation:
    """How one network's data were prepared. Without an `encoder`, inputs pass unchanged."""

    task: str
    n_features: int
    n_outputs: int
    classes: list[Any] | None
    schema: Schema | None = None
    encoder: Encoder | None = None
    target_offset: list[float] | None = None
    target_scale: list[float] | None = None
    columns: list[str] | None = None  # of the DataFrame that a bare network was fitted on
    target_names: list[str] | None = None

    @classmethod
    def bare(cls, n_features: int, n_outputs: int, task: str | None, y: Any = None) -> Preparation:
        """For a network that takes its inputs as they are. `y` supplies the task and the labels."""
        targets = None if y is None else tasks.as_targets(y)
        if task is None:
            if targets is None:
                raise InputError("The task is not known yet. Pass task=..., or call fit first.")
            task = _task_for_outputs(targets, n_outputs)
        if task != "regression" and (task == "binary") != (n_outputs == 1):
            raise InputError(
                f"Task {task} does not suit {counted(n_outputs, 'output')}: binary takes one, "
                "multiclass takes one per class, and multilabel one per target."
            )
        return cls(task, n_features, n_outputs, _classes_for_outputs(targets, task, n_outputs))

    def fitted_on(self, x: Any) -> Preparation:
        """A bare network keeps a DataFrame's column names, and later matches columns by them."""
        names = _names(x) if is_frame(x) and not (self.schema or self.columns) else []
        return replace(self, columns=names) if 0 < len(names) == len(set(names)) else self

    @property
    def expected(self) -> Schema:
        """The columns of new rows."""
        if self.columns:
            return Schema(self.columns, [], self.columns, True, len(self.columns))
        return self.schema or Schema.positional(self.n_features)

    @property
    def targets_named(self) -> list[str]:
        return self.target_names or list(map(str, range(self.n_outputs)))

    @property
    def has_one_hot_names(self) -> bool:
        """Whether the classes are the positions of named target columns."""
        return self.task == "multiclass" and len(self.target_names or ()) > 1

    @property
    def classes_named(self) -> list[Any]:
        return self.targets_named if self.has_one_hot_names else self.classes or []

    def features(self, raw: Any, dtype: DTypeLike) -> np.ndarray:
        """The inputs for rows or a file's path: (n, n_features), C-contiguous and finite."""
        if self.schema is None or self.encoder is None:
            if _is_from_file(raw):
                raw = _parse_features(raw, self.expected, []).numbers
            return narrowed(self._bare_features(raw), dtype, "x")
        if are_prepared(raw) and not self.encoder.changes_nothing:
            raise InputError(
                "These rows are prepared already, by split() or prepare(), and this network would "
                "scale them again. Give it the rows as they were in the data. If those were "
                "such rows too, pass np.asarray(rows)."
            )
        features = _parse_features(raw, self.schema, self.encoder.levels)
        warn_of_unseen(features, self.schema.texts, self.encoder.levels)
        _warn_of_far_out(features.numbers, self.schema.numbers, self.encoder)
        return self.encoder.apply(features, np.arange(len(features.numbers)), dtype)

    def marked(self, features: np.ndarray) -> np.ndarray:
        """As prepared, unless they are still the rows as they were."""
        is_changed = self.encoder and not self.encoder.changes_nothing
        return features.view(PreparedRows) if is_changed else features

    def _bare_features(self, raw: Any) -> np.ndarray:
        x = as_array(raw, "x")
        if self.columns and is_frame(raw) and (names := _names(raw)) != self.columns:
            if missing := [name for name in self.columns if name not in names]:
                raise InputError(f"x lacks {listed(missing)}, which the network was fitted on.")
            x = as_array(raw.iloc[:, list(map(names.index, self.columns))], "x")
        if x.dtype.kind not in REAL_KINDS:
            raise InputError(
                "x holds text or gaps, and a bare Network takes only numbers. Encode them first, "
                "or use fastnet.run_sweep(data=...), which does."
            )
        if x.ndim > 2 and x[0].size == self.n_features:  # images, as nn.Flatten takes them
            x = x.reshape(len(x), -1)
        if x.shape[1:] != (self.n_features,):
            hint = " For one sample, pass [x]." if x.shape == (self.n_features,) else ""
            raise InputError(
                f"x has shape {x.shape}, but the network takes (samples, {self.n_features}).{hint}"
            )
        require_finite(x, "x")
        return x

    def targets(self, raw_y: Any, dtype: DTypeLike) -> np.ndarray:
        """y as the loss takes it: (n, 1) class indices for multiclass, else (n, n_outputs)."""
        return self.scaled(self.numbered(tasks.as_targets(raw_y)), dtype)

    def numbered(self, y: tasks.Targets) -> np.ndarray:
        """Labels as positions in `classes`; quantities as they are."""
        n_targets = tasks.shape_of(y)[1]
        if self.task == "multiclass" and n_targets == self.n_outputs and tasks.is_one_hot(y):
            return np.asarray(y).argmax(axis=1)[:, None]
        expected = 1 if self.task == "multiclass" else self.n_outputs
        if n_targets != expected:
            raise InputError(
                f"y has {counted(n_targets, 'column')}, but task {self.task} with "
                f"{counted(self.n_outputs, 'output')} takes {expected}"
                f"{' (or one-hot rows)' if self.task == 'multiclass' else ''}."
            )
        if self.classes is not None:
            return _class_indices(tasks.as_labels(y), self.classes)
        if isinstance(y, Categories):
            raise InputError(
                f"Regression needs numbers, but the target holds {listed(y.levels, 5)}. "
                "For labels, use task binary or multiclass."
            )
        return y

    def class_counts(self, numbered: np.ndarray) -> dict[Any, int]:
        """Rows per class; empty unless each row has exactly one class."""
        if self.classes is None or self.task == "multilabel":
            return {}
        counts = np.bincount(numbered[:, 0], minlength=len(self.classes))
        return dict(zip(self.classes, counts.tolist()))

    def scaled(self, numbered: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        if self.target_scale is not None:
            numbered = (numbered - np.array(self.target_offset)) / self.target_scale
        return narrowed(numbered, dtype, "the target")

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        """Labels, or values in the user's units, from the linear outputs (n, n_outputs)."""
        _require_finite_outputs(outputs)
        if self.task == "multiclass":
            return np.array(self.classes)[outputs.argmax(axis=1)]
        if self.classes is not None:
            outputs = np.array(self.classes)[(outputs > 0).astype(np.intp)]
        elif self.target_scale is not None:
            outputs = outputs * np.array(self.target_scale) + self.target_offset
        return outputs[:, 0] if self.n_outputs == 1 else outputs

    def probabilities(self, outputs: np.ndarray) -> np.ndarray:
        """(n, classes) in the order of `classes`; for multilabel, (n, targets)."""
        if self.task == "regression":
            raise InputError("A regression network gives no probabilities. Use predict.")
        _require_finite_outputs(outputs)
        logits = outputs.astype(np.float64)
        if self.task == "multiclass":
            odds = np.exp(logits - logits.max(axis=1, keepdims=True))
            return odds / odds.sum(axis=1, keepdims=True)
        if self.task == "binary":
            logits = np.hstack([-logits, logits])
        with np.errstate(over="ignore"):
            return 1 / (1 + np.exp(-logits))

    def to_json(self) -> dict[str, Any]:
        return {
            **{name: value for name, value in vars(self).items() if name != "encoder"},
            "format": FORMAT,
            "schema": self.schema and self.schema.to_json(),
            "encoding": self.encoder and self.encoder.to_json(),
        }

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Preparation:
        try:
            fields = dict(record)
            if fields.pop("format") <= FORMAT:
                encoder = fields.pop("encoding")
                if fields["schema"] is not None or encoder is not None:
                    schema = fields["schema"] = Schema.from_json(fields["schema"])
                    fields["encoder"] = Encoder.from_json(encoder, schema)
                preparation = cls(**fields)
                preparation._check_inputs()
                preparation._check_outputs()
                return preparation
        except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
            raise InputError(
                f"The record of the data's preparation is damaged: {error}. Save the network again."
            ) from None
        raise InputError("This network was saved by a newer fastnet. Upgrade to load it.")

    def _check_inputs(self) -> None:
        require(type(self.n_features) is int and self.n_features > 0, "n_features is no count")
        widths = [self.encoder.n_features] if self.encoder else []
        if self.columns is not None:
            widths.append(len(distinct_words(self.columns, "columns")))
        for width in widths:
            require(width == self.n_features, f"it makes {width} inputs, not {self.n_features}")

    def _check_outputs(self) -> None:
        task, n_outputs, classes = self.task, self.n_outputs, self.classes
        require(task in TASKS, f"the task {quoted(task)} is unknown")
        require(type(n_outputs) is int and n_outputs > 0, "n_outputs is no count")
        if task == "regression":
            require(classes is None, "a regression has classes")
        else:
            require((task == "binary") == (n_outputs == 1), f"n_outputs does not suit task {task}")
            n_classes = n_outputs if task == "multiclass" else 2
            is_sound = isinstance(classes, list) and len(classes) == len(set(classes)) == n_classes
            require(is_sound, f"classes is not a list of {n_classes:,} distinct labels")
        if self.target_names is not None:
            n_names = len(distinct_words(self.target_names, "target_names"))
            fewest = 1 if task == "multiclass" else n_outputs
            require(n_names in (fewest, n_outputs), "a target has no name")
        if self.target_offset is not None or self.target_scale is not None:
            require(task == "regression", "classes have a target_scale")
            finite_numbers(self.target_offset, n_outputs, "target_offset")
            scale = finite_numbers(self.target_scale, n_outputs, "target_scale")
            require((scale > 0).all(), "target_scale is not positive")


def _require_finite_outputs(outputs: np.ndarray) -> None:
    if is_finite(outputs):
        return
    rows = np.flatnonzero(~np.isfinite(outputs).all(axis=1))
    raise InputError(
        f"The network's outputs are not finite for {len(rows):,} of "
        f"{counted(len(outputs), 'row')}, first for row {rows[0]} (from 0). Its weights are NaN or "
        "huge, as after training that diverged, or the inputs are huge. Train it again with a "
        "lower lr, or check those rows."
    )


def _warn_of_far_out(numbers: np.ndarray, names: list[str], encoder: Encoder) -> None:
    if found := far_out_cells([numbers], names, encoder.fences):
        warn(f"Far-out cells are replaced, as they were in training: {found}.")
    if outside := encoder.far_outside(numbers):
        found = joined(
            f"{quoted(names[k])} ({counted(len(cells), 'cell')}, such as {cells[0]:.9g}, where "
            f"training had a mean of {encoder.fill[k]:.3g})"
            for k, cells in outside.items()
        )
        warn(
            f"Values lie far outside the training range: {found}. The predictions for those rows "
            "may be wild. Check the units."
        )


def _is_from_file(raw: Any) -> bool:
    return isinstance(raw, str | os.PathLike) or hasattr(raw, "decimal_marks")  # a path, or a Table


def _names(frame: Any) -> list[str]:
    return list(map(key, frame.columns))


def _parse_features(raw: Any, schema: Schema, levels: list[list[str]]) -> Features:
    # The readers bring pandas and pyarrow, which are slow to import.
    if isinstance(raw, str | os.PathLike):
        raw = read_new_rows(raw, schema, levels)
    if not _is_from_file(raw) and not is_frame(raw):
        raw = as_array(raw, "x")
        if raw.ndim == 1 and len(schema.used) > 1:
            raise InputError(f"x has shape {raw.shape}, not (samples, columns). For one, pass [x].")
        raw = raw.reshape(len(raw), -1)
        if raw.dtype.kind in REAL_KINDS and raw.shape[1] == len(schema.numbers) == len(schema.used):
            require_finite(raw, "x", allow_gaps=True)
            return Features(raw, [])
    table = raw if _is_from_file(raw) else table_in_memory(raw, "x")
    return features_like(table, schema, levels)


def _class_indices(labels: Categories, classes: list[Any]) -> np.ndarray:
    exact = {label: i for i, label in enumerate(classes)}
    name = Spelling.of_values(classes).name
    alike = {name(label): i for label, i in exact.items()}
    indices = [exact.get(label, alike.get(name(label), -1)) for label in labels.levels]
    if -1 in indices:
        raise InputError(
            f"The label {quoted(labels.levels[indices.index(-1)])} is not among those of the "
            f"training data ({listed(classes)}). Correct it, or leave its rows out."
        )
    return np.array(indices, np.int32)[labels.codes]


def _task_for_outputs(y: tasks.Targets, n_outputs: int) -> str:
    task = tasks.infer_task(y)
    if n_outputs == 1:
        return "binary" if task == "binary" or isinstance(y, Categories) else "regression"
    if tasks.shape_of(y)[1] > 1:
        return task
    return "multiclass" if isinstance(y, Categories) or is_whole(y) else "regression"


def _classes_for_outputs(y: tasks.Targets | None, task: str, n_outputs: int) -> list[Any] | None:
    if task == "regression":
        return None
    indices = list(range(n_outputs if task == "multiclass" else 2))
    if y is None or (task == "multiclass" and tasks.shape_of(y)[1] > 1):
        return indices
    labels = tasks.as_labels(y).levels
    if len(labels) == len(indices) and (isinstance(y, Categories) or is_whole(y)):
        return labels
    if set(labels) <= set(indices):
        return indices
    raise InputError(
        f"y has {counted(len(labels), 'label')} ({listed(labels, 5)}), but task {task} with "
        f"{counted(n_outputs, 'output')} takes {len(indices)}, as text or whole numbers. Give the "
        'network one output per class, or pass task="regression" for quantities.'
    )
