"""Figures. Those of a sweep take `Results`, or a `Layout` of them, and return a Figure."""

lazy from fastnet.figures.boundary import decision_boundary
lazy from fastnet.figures.by_setting import score_by_setting
lazy from fastnet.figures.chart import Mark, Panel
lazy from fastnet.figures.charts import draw_charts, save_chart
lazy from fastnet.figures.curves import loss_curves, score_by_rate
lazy from fastnet.figures.files import draw_all
lazy from fastnet.figures.heat import gradient_heat_map
lazy from fastnet.figures.layout import Layout
lazy from fastnet.figures.maps import score_map, verdict_map
lazy from fastnet.figures.profiles import gradient_by_layer, spread_by_layer, units_by_layer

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
