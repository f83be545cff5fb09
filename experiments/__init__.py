"""Classic results on how dense networks train. `python -m experiments` reruns them.

Each study has `run(folder, small)`, which saves its figures' tables, and returns its comparisons.
"""

STUDIES = (
    "six_rows",
    "scale",
    "chain",
    "remedies",
    "flagship",
    "activation_spread",
    "nielsen",
    "edge_of_chaos",
    "born_dead",
    "mup",
    "edge_of_stability",
    "grokking",
    "double_descent",
    "rank_collapse",
    "deep_residual",
    "fractal_edge",
)
