"""A source of data, read, checked and split: `load_dataset`."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fastnet.data import splits, tasks
from fastnet.data.copies import count_copies
from fastnet.data.description import describe
from fastnet.data.encoding import Encoding, mean_and_std, training_levels
from fastnet.data.examples import Examples, Features, Request, Roles, fingerprint
from fastnet.data.far_out import Fence, far_out_cells, find_fences
from fastnet.data.leaks import find_leaks
from fastnet.data.limits import check_shape
from fastnet.data.partition import partition
from fastnet.data.preparation import Preparation
from fastnet.data.sources import read_source, source_name
from fastnet.plumbing.errors import InputError
from fastnet.plumbing.wording import listed, quoted


class Shape(NamedTuple):
    n_train: int
    n_val: int
    n_test: int
    n_features: int


class Rows(NamedTuple):
    """x: (n, n_features). y: (n, 1) class indices for multiclass, else (n, n_outputs)."""

    x: np.ndarray
    y: np.ndarray


class Split(NamedTuple):
    train: Rows
    val: Rows | None
    test: Rows | None
    preparation: Preparation


class _Part(NamedTuple):
    """Some rows of one source, with labels as class indices but nothing fitted yet."""

    features: Features
    y: np.ndarray
    rows: np.ndarray


@dataclass(eq=False, repr=False)
class Dataset:
    """Data and their split. Nothing in it changes once `load_dataset` has returned."""

    name: str
    fingerprint: str
    settings: dict[str, Any]
    warnings: list[str]
    _examples: Examples
    _y: np.ndarray
    _unfitted: Preparation
    _assignment: splits.Assignment
    _val: _Part | None
    _test: _Part | None
    _fences: list[Fence]

    def __post_init__(self) -> None:
        self.task = self._unfitted.task
        self.n_outputs = self._unfitted.n_outputs
        self.n_folds: int = self.settings["folds"] or 1
        self._shapes = [self._measure(fold) for fold in range(self.n_folds)]

    def shape(self, fold: int) -> Shape:
        return self._shapes[fold]

    def describe(self) -> str:
        return describe(self, self._examples, _class_counts(self._y, self._unfitted))

    def split(self, fold: int, dtype: DTypeLike) -> Split:
        """One fold's arrays, prepared by rules that are fitted on its training rows."""
        train, *held_out = self._parts(fold)
        standardize = self.settings["standardize"]
        are_classes = self.task == "multiclass"
        fences = [
            f.fitted(train.features.numbers[train.rows, f.column], train.y[train.rows], are_classes)
            for f in self._fences
        ]
        full_scale = self._examples.full_scale
        encoding = Encoding.fit(train.features, train.rows, standardize, full_scale, fences)
        fitted = replace(self._unfitted, n_features=encoding.n_features, encoding=encoding)
        if standardize and self.task == "regression":
            mean, std = mean_and_std(train.y, train.rows)
            scale = np.where(std > 0, std, 1)
            fitted = replace(fitted, target_offset=mean.tolist(), target_scale=scale.tolist())

        def prepared(part: _Part) -> Rows:
            x = encoding.apply(part.features, part.rows, dtype)
            return Rows(x, fitted.scaled(part.y[part.rows], dtype))

        val, test = (prepared(part) if len(part.rows) else None for part in held_out)
        return Split(prepared(train), val, test, fitted)

    def _parts(self, fold: int) -> tuple[_Part, _Part, _Part]:
        if not 0 <= fold < self.n_folds:
            raise InputError(f"There is no fold {fold}: they go from 0 to {self.n_folds - 1}.")
        train = _Part(self._examples.features, self._y, self._assignment.train(fold))
        val = self._val or train._replace(rows=self._assignment.val(fold))
        return train, val, self._test or train._replace(rows=self._assignment.test())

    def _measure(self, fold: int) -> Shape:
        train, val, test = self._parts(fold)
        numbers, texts = train.features
        widths = [len(training_levels(text, train.rows)) for text in texts]
        shape = Shape(
            len(train.rows), len(val.rows), len(test.rows), numbers.shape[1] + sum(widths)
        )
        if widths:
            widest = quoted(self._examples.schema.texts[int(np.argmax(widths))])
            remedy = f"The widest is {widest}, with {max(widths):,} values: --drop it."
            check_shape(f"One-hot encoded, {self.name}", sum(shape[:3]), shape.n_features, remedy)
        return shape


def load_dataset(
    data: Any = "digits",
    *,
    target: Sequence[str | int] | None = None,
    drop: Sequence[str | int] | None = None,
    categorical: Sequence[str | int] | None = None,
    encoding: str | None = None,
    task: str | None = None,
    val_fraction: float | None = None,
    folds: int | None = None,
    val_data: Any = None,
    group: str | int | None = None,
    split_by: str | int | None = None,
    split_seed: int | None = 0,
    test_fraction: float | None = None,
    test_data: Any = None,
    standardize: bool = True,
) -> Dataset:
    """Read `data`, or raise InputError. docs/data.md describes the settings."""
    _at_most_one(val_fraction=val_fraction, folds=folds, val_data=val_data)
    _at_most_one(test_fraction=test_fraction or None, test_data=test_data)
    _at_most_one(group=group, split_by=split_by)
    roles = Roles(_names(target), _names(drop), _names(categorical), _name(group), _name(split_by))
    examples = read_source(data, Request(roles, task, encoding=encoding))
    examples.schema = replace(examples.schema, text_encoding=encoding)
    unfitted = _unfitted_preparation(examples, task)
    y = unfitted.numbered(examples.y)

    like = Request(
        Roles(examples.roles.target), task=unfitted.task, like=examples, encoding=encoding
    )
    val = None if val_data is None else _held_out(read_source(val_data, like), unfitted)
    own_test = None if test_fraction else examples.test
    test_examples = own_test if test_data is None else read_source(test_data, like)
    test = None if test_examples is None else _held_out(test_examples, unfitted)

    counts = _class_counts(y, unfitted)
    split = partition(
        examples,
        y,
        list(counts),
        val_fraction=val_fraction,
        folds=folds,
        has_val_data=val is not None,
        test_fraction=test_fraction,
        seed=split_seed or 0,
    )
    examples.notes += split.notes
    warnings = split.warnings
    if val and counts:
        warnings += _absent_classes(counts, _class_counts(val.y, unfitted))
    if examples.task is None:  # the sources that know their task are known to be sound
        warnings += find_leaks(examples, y, unfitted.classes)
        warnings += _copied_rows(examples, y, validation=val, test=test)
    fences = []
    if examples.task is None and not examples.full_scale:
        parts = [_Part(examples.features, y, np.arange(0)), *filter(None, (val, test))]
        fences = _fences(parts, unfitted.task) if standardize else []
        warnings += _far_out_warnings(examples, parts, fences, unfitted.task)
    if task is None and examples.task is None:
        examples.notes += _doubt_about_task(examples.y, unfitted.task)
    digest = hashlib.sha256(fingerprint(examples.features, y, examples.full_scale) + split.basis)
    for role, part in ((b"val", val), (b"test", test)):
        if part:
            digest.update(role + fingerprint(part.features, part.y, examples.full_scale, True))
    if fences:
        digest.update(json.dumps(fences).encode())
    settings = {
        **examples.roles._asdict(),
        "encoding": encoding,
        "task": unfitted.task,
        "val_fraction": None if split.val_fraction is None else float(split.val_fraction),
        "folds": split.folds,
        "val_data": None if val_data is None else source_name(val_data),
        "split_seed": split.split_seed,
        "test_fraction": test_fraction or None,
        "test_data": None if test_data is None else source_name(test_data),
        "standardize": standardize,
    }
    name, short_digest = source_name(data), digest.hexdigest()[:16]
    return Dataset(
        name,
        short_digest,
        settings,
        warnings,
        examples,
        y,
        unfitted,
        split.assignment,
        val,
        test,
        fences,
    )


def _at_most_one(**settings: object) -> None:
    given = [f"--{name.replace('_', '-')}" for name, value in settings.items() if value is not None]
    if len(given) > 1:
        raise InputError(f"{' and '.join(given)} each choose the same rows. Give only one of them.")


def _name(column: str | int | None) -> str | None:
    return None if column is None else str(column)


def _names(columns: Sequence[str | int] | None) -> tuple[str, ...]:
    return tuple(map(str, [columns] if isinstance(columns, str | int) else columns or ()))


def _unfitted_preparation(examples: Examples, task: str | None) -> Preparation:
    task = task or examples.task or tasks.infer_task(examples.y)
    classes = tasks.find_classes(examples.y, task)
    n_outputs = len(classes or ()) if task == "multiclass" else tasks.shape_of(examples.y)[1]
    return Preparation(task, 0, n_outputs, classes, examples.schema)


def _held_out(examples: Examples, unfitted: Preparation) -> _Part:
    return _Part(examples.features, unfitted.numbered(examples.y), np.arange(len(examples)))


def _class_counts(y: np.ndarray, preparation: Preparation) -> dict[Any, int]:
    """Rows per class; empty unless each row has exactly one class."""
    if preparation.classes is None or preparation.task == "multilabel":
        return {}
    counts = np.bincount(y[:, 0], minlength=len(preparation.classes))
    return dict(zip(preparation.classes, counts.tolist()))


def _absent_classes(counts: dict[Any, int], val_counts: dict[Any, int]) -> list[str]:
    absent = [label for label, count in counts.items() if count and not val_counts[label]]
    if not absent:
        return []
    return [f"No validation row has the label {listed(absent)}, so the scores leave it out."]


def _copied_rows(examples: Examples, y: np.ndarray, **held_out: _Part | None) -> list[str]:
    return [
        f"{n:,} of the {len(part.rows):,} {role} rows are copies of rows in the data, so their "
        "score flatters a network that memorises. Remove them."
        for role, part in held_out.items()
        if part and (n := count_copies(examples.features, y, part.features, part.y))
    ]


def _fences(parts: list[_Part], task: str) -> list[Fence]:
    """The data are judged alone, and then with each other source, which cannot move a fence."""
    fences: dict[int, Fence] = {}
    for judged in [parts[:1], *([parts[0], other] for other in parts[1:])]:
        quantities = [part.y for part in judged] if task == "regression" else []
        for fence in find_fences([part.features.numbers for part in judged], quantities):
            fences.setdefault(fence.column, fence)
    return sorted(fences.values())


def _far_out_warnings(
    examples: Examples, parts: list[_Part], fences: list[Fence], task: str
) -> list[str]:
    warnings = []
    numbers, targets = [part.features.numbers for part in parts], [part.y for part in parts]
    if found := far_out_cells(numbers, examples.schema.numbers, fences):
        warnings.append(
            f"Far-out cells would spoil their column's scale: {found}. They are read as gaps or, "
            "where they tell of the target, as just past the other cells. If they are right, "
            "give the column's logarithm instead."
        )
    names = examples.roles.target or ["y"] * targets[0].shape[1]
    if task == "regression" and (found := far_out_cells(targets, names, find_fences(targets))):
        warnings.append(
            f"Far-out targets will rule the loss and the score: {found}. They are kept. If they "
            "mark gaps or are slips, empty them."
        )
    return warnings


def _doubt_about_task(y: tasks.Targets, task: str) -> list[str]:
    """Whole numbers can be labels or quantities, so say how to get the other reading."""
    if not isinstance(y, np.ndarray) or y.shape[1] > 1 or task == "binary":
        return []
    if task == "multiclass":
        return ["The target's numbers are read as classes; for a quantity, pass --task regression"]
    if tasks.is_whole(y) and len(np.unique(y)) <= len(y) // 10:
        return ["The target's numbers are read as a quantity; for classes, pass --task multiclass"]
    return []
