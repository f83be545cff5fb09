"""`find_network` on public tables, scored on outer folds that it never sees.

FASTNET_TABLES names the folder of the files. docs/fitting.md says where each comes from.
"""

import os
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import balanced_accuracy_score, r2_score, roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import fastnet
from benchmarks.rows import verdict

FOLDS, MARGIN, SMALL_ROWS, INTERVAL_SEEDS = 3, 0.03, 1000, 3
SCORE_SEEDS = 0, 4  # of the outer splits; the intervals have those between


class Table(NamedTuple):
    target: str | int
    has_classes: bool
    options: dict  # for pandas
    dropped: tuple = ()  # ids and leaks


BARE = {"header": None}
TABLES = {
    "traffic_sao_paulo.csv": Table("Slowness in traffic (%)", False, {"sep": ";", "decimal": ","}),
    "iris.data": Table(4, True, BARE),
    "wine.data": Table(0, True, BARE),
    "sonar.csv": Table(60, True, BARE),
    "penguins.csv": Table("species", True, {}),
    "auto-mpg.data": Table(0, False, BARE | {"sep": r"\s+", "na_values": "?"}, (8,)),
    "ENB2012_data.xlsx": Table("Y1", False, {}, ("Y2",)),
    "winequality-red.csv": Table("quality", False, {"sep": ";"}),
    "ai4i2020.csv": Table(
        "Machine failure",
        True,
        {"encoding": "utf-8-sig"},
        ("UDI", "Product ID", "TWF", "HDF", "PWF", "OSF", "RNF"),
    ),
    "housing.csv.gz": Table("median_house_value", False, {}),
    "adult.data.gz": Table(14, True, BARE | {"skipinitialspace": True, "na_values": "?"}),
}


def outer_folds(name, seed=0, n_folds=FOLDS):
    """Training and test rows, with the target in column "y"."""
    table, path = TABLES[name], Path(os.environ["FASTNET_TABLES"], name)
    rows = (pd.read_excel if path.suffix == ".xlsx" else pd.read_csv)(path, **table.options)
    rows = rows.drop(columns=list(table.dropped))
    rows = rows.rename(columns=lambda column: "y" if column == table.target else f"x {column}")
    rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude="number"), "category"))
    folds = (StratifiedKFold if table.has_classes else KFold)(
        n_folds, shuffle=True, random_state=seed
    )
    return [(rows.iloc[train], rows.iloc[test]) for train, test in folds.split(rows, rows["y"])]


def score(model, test, metric):
    x, y = test.drop(columns="y"), test["y"].to_numpy()
    if metric == "auc":
        chances = model.predict_proba(x)
        return roc_auc_score(
            y, chances if chances.shape[1] > 2 else chances[:, 1], multi_class="ovr"
        )
    return (r2_score if metric == "r2" else balanced_accuracy_score)(y, model.predict(x))


def rivals(has_classes):
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_include="category")),
        remainder=make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
    )
    trees = HistGradientBoostingClassifier if has_classes else HistGradientBoostingRegressor
    linear = LogisticRegression(max_iter=2000) if has_classes else Ridge()
    return {"trees": trees(random_state=0), "linear": make_pipeline(columns, linear)}


def found(name, train):
    """The network, its assessment, and the seconds."""
    started, task = time.perf_counter(), None if TABLES[name].has_classes else "regression"
    with warnings.catch_warnings(action="ignore"):
        network, results = fastnet.find_network(train, target="y", task=task, quiet=True)
    return network, results.assessment, time.perf_counter() - started


def holds(network, assessment, test):
    return assessment.low <= round(score(network, test, assessment.metric), 9) <= assessment.high


def scores(seeds=SCORE_SEEDS):
    fastnet.find_network("moons", budget=0.2, steps=50, quiet=True)  # compiles
    means = []
    for name, table in TABLES.items():
        metric, folds = "auc" if table.has_classes else "r2", []
        for train, test in (fold for seed in seeds for fold in outer_folds(name, seed)):
            network, assessment, seconds = found(name, train)
            models = {"fastnet": network} | {
                rival: model.fit(train.drop(columns="y"), train["y"].to_numpy())
                for rival, model in rivals(table.has_classes).items()
            }
            with warnings.catch_warnings(action="ignore"):
                fold = {rival: score(model, test, metric) for rival, model in models.items()}
                fold["held"] = holds(network, assessment, test)
            folds.append(fold | {"width": assessment.high - assessment.low, "seconds": seconds})
        means.append(mean := pd.DataFrame(folds).mean())
        yield {
            "table": name,
            "rows": f"{len(train) + len(test):,}",
            "score": "AUC" if table.has_classes else "R²",
            **{rival: f"{mean[rival]:.3f}" for rival in models},
            "seconds": f"{mean.seconds:.1f}",
            "interval's width": f"{pd.DataFrame(folds).width.median():.3f}",
            "it held": f"{round(mean.held * len(folds))} of {len(folds)}",
            **verdict("within 0.03", mean.fastnet >= max(mean.trees, mean.linear) - MARGIN),
        }
    mean = pd.DataFrame(means).mean()
    yield {
        **{"table": "mean", "rows": "", "score": ""},
        **{rival: f"{mean[rival]:.4f}" for rival in models},
        **{"seconds": "", "interval's width": "", "it held": f"{mean.held:.0%}"},
        **verdict("the trees'", mean.fastnet >= mean.trees),
    }


def intervals():
    """On the small tables, where luck is greatest, over further outer splits."""
    every = []
    for name in TABLES:
        folds = [f for seed in range(INTERVAL_SEEDS) for f in outer_folds(name, 1 + seed)]
        if sum(map(len, folds[0])) > SMALL_ROWS:
            continue
        held, widths = [], []
        for train, test in folds:
            network, assessment, _ = found(name, train)
            with warnings.catch_warnings(action="ignore"):
                held.append(holds(network, assessment, test))
            widths.append(assessment.high - assessment.low)
        every += held
        width = f"{np.median(widths):.3f}"
        yield {"table": name, "it held": f"{sum(held)} of {len(held)}", "width": width, **verdict()}
    target = verdict("85 to 97%", 0.85 <= np.mean(every) <= 0.97)
    yield {
        "table": "all",
        "it held": f"{np.mean(every):.0%} of {len(every)}",
        "width": "",
        **target,
    }


def beside_realmlp(most_rows=15_000):
    """On the first outer fold. It needs `pip install pytabkit`."""
    from pytabkit import RealMLP_TD_Classifier, RealMLP_TD_Regressor

    for name, table in TABLES.items():
        train, test = outer_folds(name)[0]
        if len(train) > most_rows:
            continue
        network, _, seconds = found(name, train)
        metric = "auc" if table.has_classes else "r2"
        with warnings.catch_warnings(action="ignore"):
            ours = score(network, test, metric)
        medians = train.drop(columns="y").median(numeric_only=True)  # it takes no gaps in numbers
        kind = RealMLP_TD_Classifier if table.has_classes else RealMLP_TD_Regressor
        model, started = kind(random_state=0, device="cpu"), time.perf_counter()
        model.fit(train.drop(columns="y").fillna(medians), train["y"].to_numpy())
        their_seconds = time.perf_counter() - started
        yield {
            "table": name,
            "fastnet": f"{ours:.3f}",
            "RealMLP": f"{score(model, test.fillna(medians), metric):.3f}",
            "fastnet, s": f"{seconds:.1f}",
            "RealMLP, s": f"{their_seconds:.1f}",
        }
