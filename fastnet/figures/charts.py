"""Tables that carry their own chart: a parquet file, with a description in its metadata."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fastnet.figures.chart import Chart, Mark, Panel
from fastnet.figures.folders import MARK
from fastnet.figures.pictures import FORMATS, write_pictures
from fastnet.plumbing.errors import InputError, unknown
from fastnet.plumbing.files import replacing
lazy from fastnet.figures.chart_drawing import draw
lazy from fastnet.figures.style import to_bytes

CHART_KEY = b"fastnet_chart"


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
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    pictures = {
        path.with_suffix(f".{format}"): to_bytes(draw(chart, table), format)
        for path, chart, table in _stored_charts(Path(folder))
    }
    return write_pictures(pictures, beside_results=True)
