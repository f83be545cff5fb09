"""What may make a score mislead, though the data can be trained on."""

from collections.abc import Iterator

import numpy as np

from fastnet.data import tasks
from fastnet.data.copies import count_copies
from fastnet.data.examples import Examples, Sources
from fastnet.data.far_out import Fence, far_out_cells, find_fences
from fastnet.data.leaks import find_leaks
from fastnet.data.preparation import Preparation
from fastnet.data.read.arrays import is_whole
from fastnet.plumbing.wording import listed


def find_warnings(
    examples: Examples, sources: Sources, unfitted: Preparation, fences: list[Fence]
) -> Iterator[str]:
    yield from _absent_classes(sources, unfitted)
    if examples.is_known_sound:
        return
    yield from find_leaks(examples, sources.data.y, unfitted.classes)
    yield from _copied_rows(sources)
    numbers = [source.features.numbers for source in sources.given]
    if found := far_out_cells(numbers, examples.schema.numbers, fences):
        yield (
            f"Far-out cells would spoil their column's scale: {found}. They are read as gaps or, "
            "where they tell of the target, as just past the other cells. If they are right, "
            "give the column's logarithm instead."
        )
    if unfitted.task == "regression":
        targets = [source.y for source in sources.given]
        names = examples.roles.target or ["y"] * unfitted.n_outputs
        if found := far_out_cells(targets, names, find_fences(targets)):
            yield (
                f"Far-out targets will rule the loss and the score: {found}. They are kept. If "
                "they mark gaps or are slips, empty them."
            )


def _absent_classes(sources: Sources, unfitted: Preparation) -> Iterator[str]:
    if sources.val:
        counts, val_counts = map(unfitted.class_counts, (sources.data.y, sources.val.y))
        if absent := [label for label, n in counts.items() if n and not val_counts[label]]:
            yield f"No validation row has the label {listed(absent)}, so the scores leave it out."


def _copied_rows(sources: Sources) -> Iterator[str]:
    for role, source in (("validation", sources.val), ("test", sources.test)):
        if source and (n := count_copies(sources.data, source)):
            yield (
                f"{n:,} of the {len(source.y):,} {role} rows are copies of rows in the data, so "
                "their score flatters a network that memorises. Remove them."
            )


def doubt_about_task(y: tasks.Targets, task: str) -> list[str]:
    """Whole numbers can be labels or quantities, so say how to get the other reading."""
    if not isinstance(y, np.ndarray) or y.shape[1] > 1 or task == "binary":
        return []
    if task == "multiclass":
        return ["The target's numbers are read as classes; for a quantity, pass --task regression"]
    if is_whole(y) and len(np.unique(y)) <= len(y) // 10:
        return ["The target's numbers are read as a quantity; for classes, pass --task multiclass"]
    return []
