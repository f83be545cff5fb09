"""Every figure that a sweep has something to show in, as files."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from fastnet.analysis.reader import Reader
from fastnet.figures.by_setting import score_by_setting
from fastnet.figures.curves import loss_curves, score_by_rate
from fastnet.figures.folders import MARK
from fastnet.figures.heat import gradient_heat_map
from fastnet.figures.layout import Layout, layout_of
from fastnet.figures.maps import score_map, verdict_map
from fastnet.figures.pictures import FORMATS, is_ours, write_pictures
from fastnet.figures.profiles import gradient_by_layer, spread_by_layer, units_by_layer
from fastnet.figures.style import to_bytes
from fastnet.plumbing.errors import unknown

# name: (the figure, what it needs of the runs)
FIGURES: dict[str, tuple[Callable[[Layout], Figure], set[str]]] = {
    "score_by_setting": (score_by_setting, {"scattered", "training"}),
    "verdict_map": (verdict_map, set()),
    "score_map": (score_map, {"choices", "training"}),
    "score_by_rate": (score_by_rate, {"rates", "training"}),
    "loss_curves": (loss_curves, {"training"}),
    "validation_curves": (partial(loss_curves, rows="val"), {"training", "validation"}),
    "gradient_by_layer": (gradient_by_layer, set()),
    "gradient_heat_map": (gradient_heat_map, {"training"}),
    "spread_by_layer": (spread_by_layer, set()),
    "units_by_layer": (units_by_layer, {"hidden layers"}),
}


def rendered(results: Reader | Layout, file_format: str) -> Iterator[tuple[str, bytes]]:
    """The name and the contents of each figure."""
    if file_format not in FORMATS:
        raise unknown("format", file_format, FORMATS)
    layout = layout_of(results)
    runs = layout.results.runs
    facts = {
        "choices": layout.axes,
        "rates": "lr" in layout.axes and not layout.is_scattered,
        "scattered": layout.is_scattered,
        "training": (runs["steps"].fillna(runs["epochs"]) > 0).any(),
        "validation": runs["n_val"].any(),
        "hidden layers": runs["depth"].any(),
    }
    for name, (draw, needs) in FIGURES.items():
        if all(facts[need] for need in needs):
            yield name, to_bytes(draw(layout), file_format)


def draw_all(
    results: Reader | Layout,
    folder: Path | str,
    file_format: str = "png",
    keep_other_formats: bool = False,
) -> list[Path]:
    """Write the figures into a folder, and remove those that an earlier call left there."""
    folder = Path(folder)
    contents = {folder / f"{n}.{file_format}": data for n, data in rendered(results, file_format)}
    folder.mkdir(parents=True, exist_ok=True)
    is_default = folder.name == "figures" and (folder.parent / MARK).exists()
    written = write_pictures(contents, beside_results=is_default)
    suffixes = [file_format] if keep_other_formats else FORMATS
    for path in (folder / f"{name}.{suffix}" for name in FIGURES for suffix in suffixes):
        if path not in contents and is_ours(path, is_default):
            path.unlink()
    return written
