"""Figures. Those of a sweep take `Results`, or a `Layout` of them, and return a Figure."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastnet.figures.boundary import decision_boundary
    from fastnet.figures.by_setting import score_by_setting
    from fastnet.figures.chart import Mark, Panel
    from fastnet.figures.charts import draw_charts, save_chart
    from fastnet.figures.curves import loss_curves, score_by_rate
    from fastnet.figures.files import draw_all
    from fastnet.figures.heat import gradient_heat_map
    from fastnet.figures.layout import Layout
    from fastnet.figures.maps import score_map, verdict_map
    from fastnet.figures.profiles import gradient_by_layer, spread_by_layer, units_by_layer

__all__ = [
    "Layout",
    "Mark",
    "Panel",
    "decision_boundary",
    "draw_all",
    "draw_charts",
    "gradient_by_layer",
    "gradient_heat_map",
    "loss_curves",
    "save_chart",
    "score_by_rate",
    "score_by_setting",
    "score_map",
    "spread_by_layer",
    "units_by_layer",
    "verdict_map",
]


def __getattr__(name: str) -> Any:
    # Imported on first use, since --help should not wait for matplotlib. `files` uses the rest.
    if name not in __all__:
        raise AttributeError(f"module 'fastnet.figures' has no attribute {name!r}")
    home = "charts" if name in ("Mark", "Panel", "draw_charts", "save_chart") else "files"
    home = "boundary" if name == "decision_boundary" else home
    return getattr(import_module(f"fastnet.figures.{home}"), name)


def __dir__() -> list[str]:
    return __all__
