"""What was read, in the few lines that are printed before training."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastnet.data.examples import Examples, blocks
from fastnet.data.splits import Shape
from fastnet.data.tasks import shape_of
from fastnet.plumbing.wording import counted, joined, listed, quoted


def describe(
    name: str,
    examples: Examples,
    settings: Mapping[str, Any],
    shapes: Sequence[Shape],
    class_counts: dict[object, int],
    warnings: Sequence[str],
) -> str:
    """shapes: one for each fold."""
    widths = sorted({shape.n_features for shape in shapes})
    fewest = f"{widths[0]:,} to " if len(widths) > 1 else ""
    size = f"{counted(len(examples), 'row')}, {fewest}{counted(widths[-1], 'feature')}"
    lines = [
        f"Task: {_task(settings['task'], examples, class_counts)}",
        f"Split: {_split(shapes, in_order=settings['split_by'] is not None)}",
        *_treatment(examples, settings["standardize"]),
        *examples.notes,
        *(f"Warning: {warning}" for warning in warnings),
    ]
    return "\n  ".join([f"Data: {name}, {size}", *lines])


def _task(task: str, examples: Examples, class_counts: dict[object, int]) -> str:
    text = task + (f" on {listed(target)}" if (target := examples.roles.target) else "")
    if class_counts:
        sizes = joined(f"{quoted(label)} ({n:,})" for label, n in class_counts.items())
        return f"{text}, {counted(len(class_counts), 'class')}: {sizes}"
    n_targets = shape_of(examples.y)[1]
    return text + (f", {n_targets} targets" if n_targets > 1 else "")


def _split(shapes: Sequence[Shape], in_order: bool) -> str:
    shape = shapes[0]
    parts = [f"{counted(shape.n_train, 'row')} to train"]
    parts.append(f"{shape.n_val:,} to validate" if shape.n_val else "none to validate")
    if shape.n_test:
        parts.append(f"{shape.n_test:,} to test")
    which = "the first with" if in_order else "each of about"
    return (f"{len(shapes)} folds, {which} " if len(shapes) > 1 else "") + ", ".join(parts)


def _treatment(examples: Examples, standardize: bool) -> list[str]:
    (numbers, texts), schema = examples.features, examples.schema
    if examples.full_scale:
        return [f"Pixels are divided by {examples.full_scale:g}"] if standardize else []
    gaps, varies = np.zeros(numbers.shape[1], int), np.zeros(numbers.shape[1], bool)
    for rows in blocks(*numbers.shape):
        block = numbers[rows]
        if (missing := np.isnan(block)).any():
            gaps += missing.sum(axis=0)
        if not varies.all():
            varies |= (block != numbers[0]).any(axis=0)
    found = {
        "One-hot encoded": [
            f"{quoted(name)} ({counted(len(text.levels), 'value')}"
            f"{f', {n:,} missing' if (n := np.count_nonzero(text.codes < 0)) else ''})"
            for name, text in zip(schema.texts, texts)
        ],
        "Missing numbers, filled with the training mean": [
            f"{quoted(name)} ({n:,})" for name, n in zip(schema.numbers, gaps) if n
        ],
        "Constant, so set to 0": [
            quoted(name) for name, v in zip(schema.numbers, varies) if standardize and not v
        ],
        "Dropped as asked": [quoted(name) for name in examples.roles.drop or ()],
    }
    return [f"{what}: {joined(columns)}" for what, columns in found.items() if columns]
