"""A source of data, read, checked and split: `load_dataset`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fastnet.data import tasks
from fastnet.data.cautions import doubt_about_task, find_warnings
from fastnet.data.description import describe
from fastnet.data.encoding import Encoder, bin_edges, column_statistics, training_levels
from fastnet.data.examples import Examples, Features, Numbered, ReadOptions, Roles, Sources
from fastnet.data.far_out import Fence, fences_for
from fastnet.data.fingerprint import fingerprint
from fastnet.data.partition import partition
from fastnet.data.preparation import Preparation
from fastnet.data.read.limits import check_shape
from fastnet.data.sources import read_source, source_name
from fastnet.data.splits import TEST, TRAIN, Assignment, Shape
from fastnet.data.treatment import UNTREATED, Treatment, first_rows, with_wrong_labels
from fastnet.plumbing.errors import InputError
from fastnet.plumbing.wording import quoted
from fastnet.settings.config import parse_single
from fastnet.settings.table import DATA, SOURCES

ColumnName = str | int  # a name, or a position from 0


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
    """Some rows of one source."""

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
    _sources: Sources
    _unfitted: Preparation
    _assignment: Assignment
    _fences: list[Fence]
    _seed: int  # as asked for, even where the split takes none

    def __post_init__(self) -> None:
        self.task = self._unfitted.task
        self.n_outputs, self.columns = self._unfitted.n_outputs, self._examples.schema
        self.n_folds: int = self.settings["folds"] or 1
        self._measured: dict[tuple[int, Treatment], Shape] = {}
        self._shapes = [self.shape(fold) for fold in range(self.n_folds)]

    def shape(self, fold: int, treatment: Treatment = UNTREATED) -> Shape:
        key = fold, treatment._replace(label_noise=0.0)
        if key not in self._measured:
            self._measured[key] = self._measure(*key)
        return self._measured[key]

    def with_its_seed_in_effect(self) -> Dataset:
        """For treatments that draw rows: `split_seed` then counts, though the split takes none."""
        seed = self.settings["split_seed"] or self._seed
        return replace(self, settings=self.settings | {"split_seed": seed}) if seed else self

    def without_validation(self, keeps_test: bool) -> Dataset:
        """These data as one fold, in which the validation rows train too."""
        (data, val, test), parts = self._sources, self._assignment.parts
        parts = np.where((parts == TEST) & keeps_test, TEST, TRAIN)
        if val:
            data, parts = data.followed_by(val), np.append(parts, np.full(len(val.y), TRAIN))
        return replace(
            self,
            settings=self.settings | {"folds": None},
            _sources=Sources(data, None, test),
            _assignment=Assignment(parts),
        )

    def describe(self) -> str:
        """What was read and how it is split, as a sweep prints it."""
        counts = self._unfitted.class_counts(self._sources.data.y)
        return describe(
            self.name, self._examples, self.settings, self._shapes, counts, self.warnings
        )

    def split(self, fold: int, dtype: DTypeLike) -> Split:
        """One fold's arrays, prepared by rules that are fitted on its training rows.

        Args:
            fold: From 0 to `n_folds - 1`.
            dtype: Of the arrays: float32 or float64.

        Returns:
            `train`, `val` and `test`, each with `x` and `y` or None, and the `preparation` that
            turns new rows into such inputs. They suit a bare `Network`. A sweep's prepares its
            rows itself, and refuses these.

        >>> train, val, test, preparation = load_dataset("wine").split(0, "float32")
        >>> train.x.shape, val.x.shape, test
        ((142, 13), (36, 13), None)
        >>> preparation.classes
        [0, 1, 2]
        """
        train, val, test, preparation = self.treated(fold, dtype, UNTREATED)

        def marked(rows: Rows) -> Rows:
            return Rows(preparation.marked(rows.x), rows.y)

        return Split(marked(train), val and marked(val), test and marked(test), preparation)

    def treated(self, fold: int, dtype: DTypeLike, treatment: Treatment) -> Split:
        """The split that a run with this treatment gets."""
        train, *held_out = self._parts(fold, treatment)
        standardize, fences = self.settings["standardize"], self._fitted_fences(train)
        full_scale = self._examples.full_scale
        encoder = Encoder.fit(train.features, train.rows, standardize, full_scale, fences)
        if treatment.bins:
            edges = bin_edges(train.features.numbers, train.rows, treatment.bins, fences)
            encoder = replace(encoder, edges=edges)
        if share := treatment.label_noise:
            n_classes = len(self._unfitted.classes or ())
            y = with_wrong_labels(train.y, train.rows, share, n_classes, self._seed)
            train = train._replace(y=y)
        fitted = replace(self._unfitted, n_features=encoder.n_features, encoder=encoder)
        if standardize and self.task == "regression":
            mean, std, _ = column_statistics(train.y, train.rows)
            scale = np.where(std > 0, std, 1)
            fitted = replace(fitted, target_offset=mean.tolist(), target_scale=scale.tolist())

        def prepared(part: _Part) -> Rows:
            x = encoder.apply(part.features, part.rows, dtype)
            return Rows(x, fitted.scaled(part.y[part.rows], dtype))

        val, test = (prepared(part) if len(part.rows) else None for part in held_out)
        return Split(prepared(train), val, test, fitted)

    def _fitted_fences(self, train: _Part) -> list[Fence]:
        numbers, are_classes = train.features.numbers, self.task == "multiclass"
        return [
            fence.fitted(numbers[train.rows, fence.column], train.y[train.rows], are_classes)
            for fence in self._fences
        ]

    def _parts(self, fold: int, treatment: Treatment) -> tuple[_Part, _Part, _Part]:
        if not 0 <= fold < self.n_folds:
            raise InputError(f"There is no fold {fold}: they go from 0 to {self.n_folds - 1}.")
        data, val, test = self._sources

        def part(own: Numbered | None, rows: np.ndarray) -> _Part:
            return _Part(*own, np.arange(len(own.y))) if own else _Part(*data, rows)

        assignment = self._assignment
        rows = assignment.train(fold)
        if treatment.train_rows:
            has_classes = self.task in ("binary", "multiclass")
            strata = data.y[rows, 0] if has_classes else np.zeros(len(rows), int)
            rows = first_rows(rows, strata, treatment.train_rows, self._seed)
        return _Part(*data, rows), part(val, assignment.val(fold)), part(test, assignment.test())

    def _measure(self, fold: int, treatment: Treatment) -> Shape:
        train, val, test = self._parts(fold, treatment)
        numbers, texts = train.features
        widths = [len(training_levels(text, train.rows)) for text in texts]
        shape = Shape(
            len(train.rows), len(val.rows), len(test.rows), numbers.shape[1] + sum(widths)
        )
        if widths:
            widest = quoted(self._examples.schema.texts[int(np.argmax(widths))])
            remedy = f"The widest is {widest}, with {max(widths):,} values: --drop it."
            check_shape(f"One-hot encoded, {self.name}", sum(shape[:3]), shape.n_features, remedy)
        if treatment.bins:
            edges = bin_edges(numbers, train.rows, treatment.bins, self._fitted_fences(train))
            shape = shape._replace(n_features=shape.n_features + sum(len(e) - 1 for e in edges))
            check_shape(f"With bins, {self.name}", sum(shape[:3]), shape.n_features, "Lower bins.")
        return shape


def load_dataset(
    data: Any = "digits",
    *,
    target: ColumnName | Sequence[ColumnName] | None = None,
    drop: ColumnName | Sequence[ColumnName] | None = None,
    categorical: ColumnName | Sequence[ColumnName] | None = None,
    encoding: str | None = None,
    task: str | None = None,
    val_fraction: float | None = None,
    folds: int | None = None,
    val_data: Any = None,
    group: ColumnName | None = None,
    split_by: ColumnName | None = None,
    split_seed: int | None = 0,
    test_fraction: float | None = None,
    test_data: Any = None,
    standardize: bool = True,
) -> Dataset:
    """Read, check and split data as a sweep does. docs/data.md has the rules.

    Args:
        data: A built-in name, the path of a file or an IDX folder, a DataFrame, or a pair (x, y).
        target: The columns to predict. Columns go by name, or by position where there are none.
        drop: Columns to leave out.
        categorical: Columns that are categories, taken as typed.
        encoding: A text file's encoding, such as "gbk".
        task: "binary", "multiclass", "multilabel" or "regression". Inferred if left out.
        val_fraction: The share of rows to validate on; 0 trains on all. Without it, `folds` and
            `val_data`, under 1,000 rows get 5 folds and more get 0.2.
        folds: Cross-validate over this many folds.
        val_data: Validation rows from another source.
        group: A column whose equal values stay on one side of every split.
        split_by: A column of dates or numbers. Validation and test rows are the latest.
        split_seed: Moves the split.
        test_fraction: The share of rows to test on.
        test_data: Test rows from another source.
        standardize: Whether to scale numbers, pixels and regression targets.

    Raises:
        InputError: For a setting or data that cannot be used, with the remedy.

    >>> dataset = load_dataset("wine", val_fraction=0.25)
    >>> print(dataset.describe())
    Data: wine, 178 rows, 13 features
      Task: multiclass, 3 classes: 0 (59), 1 (71), 2 (48)
      Split: 134 rows to train, 44 to validate
    """
    arguments = locals()  # so far, the settings alone
    given = parse_single({name: arguments[name] for name in DATA}, DATA)
    asked = {name: given.get(name, setting.default) for name, setting in DATA.items()}
    asked["data"] = given.get("data")  # None is more likely a slip than a wish for the default
    asked["test_fraction"] = asked["test_fraction"] or None
    return _load(asked)


def _load(asked: dict[str, Any]) -> Dataset:
    """asked: every data setting, parsed."""
    _refuse_rivals(asked)
    examples, sources, unfitted = _read(asked)
    split = partition(
        examples,
        sources.data.y,
        list(unfitted.class_counts(sources.data.y)),
        val_fraction=asked["val_fraction"],
        folds=asked["folds"],
        has_val_data=sources.val is not None,
        test_fraction=asked["test_fraction"],
        seed=asked["split_seed"],
    )
    examples.notes += split.notes
    if asked["task"] is None and not examples.is_known_sound:
        examples.notes += doubt_about_task(examples.y, unfitted.task)
    takes_fences = asked["standardize"] and not (examples.is_known_sound or examples.full_scale)
    fences = fences_for(sources, unfitted.task) if takes_fences else []

    settings = asked | examples.roles._asdict()
    settings |= {name: source_name(asked[name]) for name in SOURCES if asked[name] is not None}
    settings.update(
        task=unfitted.task,
        val_fraction=split.val_fraction,
        folds=split.folds,
        split_seed=split.split_seed,
    )
    return Dataset(
        name=settings.pop("data"),
        fingerprint=fingerprint(sources, examples.full_scale, split.basis, fences),
        settings=settings,
        warnings=[*split.warnings, *find_warnings(examples, sources, unfitted, fences)],
        _examples=examples,
        _sources=sources,
        _unfitted=unfitted,
        _assignment=split.assignment,
        _fences=fences,
        _seed=asked["split_seed"],
    )


def _refuse_rivals(asked: dict[str, Any]) -> None:
    for rivals in (
        ("val_fraction", "folds", "val_data"),
        ("test_fraction", "test_data"),
        ("group", "split_by"),
    ):
        flags = [DATA[name].flag for name in rivals if asked[name] is not None]
        if len(flags) > 1:
            raise InputError(
                f"{' and '.join(flags)} each choose the same rows. Give only one of them."
            )


def _read(asked: dict[str, Any]) -> tuple[Examples, Sources, Preparation]:
    """The data as parsed, every source's rows, and a preparation that is not fitted yet."""
    lists = (tuple(map(str, asked[name] or ())) for name in ("target", "drop", "categorical"))
    target, drop, categorical = lists
    roles = Roles(target, drop, categorical, asked["group"], asked["split_by"])
    encoding = asked["encoding"]
    examples = read_source(asked["data"], ReadOptions(roles, asked["task"], encoding=encoding))
    examples.schema = replace(examples.schema, text_encoding=encoding)

    task = asked["task"] or examples.task or tasks.infer_task(examples.y)
    classes = tasks.find_classes(examples.y, task)
    n_outputs = len(classes or ()) if task == "multiclass" else tasks.shape_of(examples.y)[1]
    unfitted = Preparation(task, 0, n_outputs, classes, examples.schema)
    names = examples.roles.target or ()
    if len(names) in (1 if task == "multiclass" else n_outputs, n_outputs):
        unfitted = replace(unfitted, target_names=list(names))

    def numbered(source: Examples) -> Numbered:
        return Numbered(source.features, unfitted.numbered(source.y))

    data = numbered(examples)
    alike = ReadOptions(Roles(examples.roles.target), task, like=examples, encoding=encoding)
    val, test = (
        None if asked[name] is None else numbered(read_source(asked[name], alike))
        for name in ("val_data", "test_data")
    )
    if examples.test and not (test or asked["test_fraction"]):
        test = numbered(examples.test)
    return examples, Sources(data, val, test), unfitted
