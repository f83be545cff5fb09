"""The description of a chart. It names only columns and kinds of mark, so it holds no code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from fastnet.plumbing.errors import InputError, unknown

KINDS = ("line", "dots", "dashes", "rings", "histogram", "band", "heat")


@dataclass(frozen=True)
class Mark:
    """Column `y` against the panel's x, leaving out rows where either is null.

    `line` and `dots` (a line through points) are for measurements, `dashes` and `rings` for
    reference values. A `histogram` has a row per bin: its centre and its height. A `band` runs from
    `y` to `value`, and `heat` shades each (x, y) cell by `value`. `label` goes in the legend.
    """

    kind: str
    y: str
    label: str = ""
    value: str | None = None


@dataclass(frozen=True)
class Panel:
    """The rows that match `where`. Panels with the same x, or first y, share that scale."""

    title: str
    x: str
    marks: Sequence[Mark]
    where: Mapping[str, Any] = field(default_factory=dict)
    x_limits: Sequence[float] | None = None
    y_limits: Sequence[float] | None = None


@dataclass(frozen=True)
class Chart:
    title: str
    panels: Sequence[Panel]
    caption: str = ""
    hue: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    log: Sequence[str] = ()

    def require_fit(self, table: pd.DataFrame) -> None:
        marks = [mark for panel in self.panels for mark in panel.marks]
        if not self.panels or not all(panel.marks for panel in self.panels):
            raise InputError("A chart needs a panel, and each panel a mark.")
        for mark in marks:
            if mark.kind not in KINDS:
                raise unknown("mark", mark.kind, KINDS)
            if mark.kind in ("band", "heat") and mark.value is None:
                raise InputError(f"A {mark.kind} mark needs a second column. Give it as `value`.")
        plotted = [panel.x for panel in self.panels] + [c for m in marks for c in (m.y, m.value)]
        filters = [name for panel in self.panels for name in panel.where]
        for name in filter(None, (*plotted, *filters, self.hue, *self.labels, *self.log)):
            if name not in table:
                raise unknown("column", name, map(str, table))
            if name in plotted and not pd.api.types.is_numeric_dtype(table[name]):
                raise InputError(f"Column {name!r} is not numbers. Use it as `hue` or in `where`.")
