"""Tables that carry their own chart: a parquet file, with a description in its metadata.

The description is JSON and names only columns and kinds of mark, so drawing it runs no stored code.
"""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fastnet.figures.folders import MARK
from fastnet.figures.pictures import FORMATS, write_pictures
from fastnet.plumbing.errors import InputError, unknown
from fastnet.plumbing.files import replacing

CHART_KEY = b"fastnet_chart"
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


def save_chart(
    table: pd.DataFrame,
    path: str | os.PathLike[str],
    title: str,
    panels: Sequence[Panel],
    *,
    caption: str = "",
    hue: str | None = None,
    labels: Mapping[str, str] | None = None,
    log: Sequence[str] = (),
) -> None:
    """Write `table` to a .parquet file that `draw_charts` can draw and pandas can read.

    Column `hue` colours the marks; a row with none is black. `labels` gives columns their axis
    labels, and those in `log` get logarithmic axes.
    """
    path = Path(path)
    if path.suffix != ".parquet":
        raise InputError(f"A chart's file name must end in .parquet, and {path} does not.")
    chart = Chart(title, panels, caption, hue, labels or {}, log)
    chart.require_fit(table)
    description = json.dumps(asdict(chart), default=lambda scalar: scalar.item())  # NumPy's
    stored = pa.Table.from_pandas(table, preserve_index=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        stored = stored.replace_schema_metadata({CHART_KEY: description})
        pq.write_table(stored, file, compression="zstd")


def _parse(description: bytes) -> Chart:
    chart = json.loads(description)
    panels = [
        Panel(**panel | {"marks": [Mark(**mark) for mark in panel["marks"]]})
        for panel in chart["panels"]
    ]
    return Chart(**chart | {"panels": panels})


def _stored_charts(folder: Path) -> Iterator[tuple[Path, Chart, pd.DataFrame]]:
    for path in sorted(folder.rglob("*.parquet")):
        if path.is_dir() or (path.parent.parent / MARK).exists():  # one of a sweep's tables
            continue
        try:
            if description := (pq.read_schema(path).metadata or {}).get(CHART_KEY):
                chart, table = _parse(description), pq.read_table(path).to_pandas()
                chart.require_fit(table)
                yield path, chart, table
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} cannot be drawn: {error}\nSave it again.") from error


def draw_charts(folder: str | os.PathLike[str], format: str = "png") -> list[Path]:
    """Draw each file of `save_chart` that is anywhere under a folder, beside that file."""
    from fastnet.figures.chart_drawing import draw  # saving need not wait for matplotlib
    from fastnet.figures.style import to_bytes

    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    pictures = {
        path.with_suffix(f".{format}"): to_bytes(draw(chart, table), format)
        for path, chart, table in _stored_charts(Path(folder))
    }
    return write_pictures(pictures, beside_results=True)
