"""From a table to a network: a search, a score on rows that had no part in it, and a last fit."""

import math
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TextIO

from fastnet.analysis.reader import Reader
from fastnet.data.dataset import Dataset
from fastnet.data.splits import TRAIN_ON_ALL
from fastnet.diagnosis.changes import spell_changes
from fastnet.diagnosis.scores import UNEVEN, evenness, usual_metrics
from fastnet.network.network import Network
from fastnet.plumbing.command import say
from fastnet.plumbing.errors import InputError
from fastnet.plumbing.wording import counted, spell_score
from fastnet.search.assessment import Assessment, assess
from fastnet.search.space import has_few_rows, space_for
from fastnet.search.winner import Winner
from fastnet.settings.config import is_left_out, override
from fastnet.settings.parse import number
from fastnet.settings.setting import Setting
from fastnet.settings.table import DATA, RIVALS
from fastnet.sweep.request import parse_request
from fastnet.sweep.run import Sweep, dataset_for
from fastnet.sweep.trainer import Trainer

BUDGET = Setting("budget", None, number(0, 1000, above=True), 1.0, "A factor on the search's work.")
TEST_FRACTION = 0.2
FOLDS = 5  # for few rows, where one validation set would choose by luck
METRIC_NAMES = {"r2": "R2", "auc": "AUC", "balanced_accuracy": "balanced accuracy"}
NO_VALIDATION = "train without a search: python -m fastnet.sweep with --val-fraction 0"
NO_TEST = "do without test rows and their score: --test-fraction 0"


def _loaded(data: Mapping[str, Any], remedy: str) -> Dataset:
    """remedy: in place of a sweep's for a split that cannot be made, which a search cannot take."""
    try:
        return dataset_for(parse_request(None, data))
    except InputError as error:
        raise InputError(str(error).replace(TRAIN_ON_ALL, remedy)) from None


def _split_for_search(dataset: Dataset, data: Mapping[str, Any]) -> tuple[Dataset, dict[str, Any]]:
    """With test rows and, for few rows, as many folds as they allow. Also the settings for that."""
    has_test = dataset.shape(0).n_test or "test_fraction" in data
    splitting: dict[str, Any] = {} if has_test else {"test_fraction": TEST_FRACTION}
    [validating] = (set().union(*ways) for ways in RIVALS if {"folds"} in ways)
    if has_few_rows(dataset) and not {*validating, "split_by"} & data.keys():
        for folds in range(FOLDS, 2, -1):
            with suppress(InputError):
                settings = splitting | {"folds": folds}
                return dataset_for(parse_request(None, {**data, **settings})), settings
        splitting["folds"] = 2
    remedy = NO_VALIDATION if has_test else NO_TEST
    return _loaded({**data, **splitting}, remedy) if splitting else dataset, splitting


def search[Kind: Reader](
    settings: Mapping[str, Any],
    budget: Any,
    out: str | os.PathLike[str] | None,
    workers: Any,
    kind: type[Kind],
    file: TextIO | None,
) -> tuple[Kind, Winner, bool]:
    """Also returns whether the test rows are the user's own. file: to print to; None is quiet."""
    budget = BUDGET.parse(budget)
    settings = {name: value for name, value in settings.items() if not is_left_out(name, value)}
    data = {name: value for name, value in settings.items() if name in DATA}
    dataset = _loaded(data, NO_VALIDATION)
    if not (shape := dataset.shape(0)).n_val:
        raise InputError("Validation rows choose the network, so val_fraction cannot be 0.")
    dataset, splitting = _split_for_search(dataset, data)
    request = parse_request(None, override(space_for(dataset, budget) | splitting, settings))
    sweep = Sweep(request, out, workers, trainer=Trainer(dataset))
    sweep.announce(file is None, file)
    results = sweep.train(kind, quiet=file is None or sys.stderr is None)
    given = {name: settings[name] for name in ("init",) if callable(settings.get(name))}
    return results, Winner(results, given, dataset), shape.n_test > 0


def _spelt(found: Assessment) -> str:
    score, low, high, constant, linear = (
        spell_score(round(value, 3) + 0.0) for value in found[1:6]
    )
    interval = f"On as many new rows, expect {low} to {high} nine times in ten."
    if math.isinf(found.low):
        interval = "They are too few, or too alike, to say what new rows would give."
    return (
        f"Test {METRIC_NAMES[found.metric]}: {score}, on {counted(found.n_rows, 'row')} that "
        f"neither trained nor chose it. {interval} "
        f"A constant scores {constant}{f', and a linear model {linear}' * bool(linear)}."
    )


def finished(
    results: Reader, winner: Winner, keeps_test: bool, workers: Any, file: TextIO | None
) -> tuple[Network, Assessment | None]:
    """keeps_test: whether the test rows stay out of the network that is returned."""
    best, n_tried = winner.summary, results.runs["config_id"].nunique()
    chosen = spell_changes({name: winner.row[name] for name in results.axes if name in winner.row})
    length = f", for {counted(winner.steps, 'step')}" if winner.steps is not None else ""
    say(f"Best of {counted(n_tried, 'configuration')}: {chosen or 'that one'}{length}.", file)
    network, split = winner.trained(workers=workers)
    metrics = usual_metrics(evenness(winner.runs).mean() < UNEVEN)
    found = assess(network, split, winner.split(bins=0) if best["bins"] else split, metrics)
    flattering = (
        f"Its {best['rank_by']} was {spell_score(best['score'])}, which flatters it, as those rows "
        "chose it."
    )
    if not split.test:
        honest = f"For an honest score, set some aside with --test-fraction {TEST_FRACTION}"
        say(f"There are no test rows to score it on. {flattering} {honest} as you sweep.", file)
    elif found is None:
        rows = counted(len(split.test.x), "test row")
        say(f"Its {rows} cannot score it, as the target never varies there. {flattering}", file)
    else:
        say(_spelt(found), file)
        for name, others in ("group", "other groups"), ("split_by", "later times"):
            if winner.dataset.settings[name] is not None and math.isfinite(found.low):
                say(f"That is the luck of single rows: {others} may differ by more.", file)
        if found.linear > found.high and math.isfinite(found.low):
            say("The linear model is clearly better: raise --budget, or use that.", file)
    if split.test and keeps_test:
        say(f"It trained on {counted(len(split.train.x), 'row')}: all but the test rows.", file)
    elif split.test:
        network, split = winner.trained(keeps_test, workers)
        say(f"It was then trained again, on all {counted(len(split.train.x), 'row')}.", file)
    return network, found
