"""python -m benchmarks.faults [--tuning] [--write]: how well verdicts, advice and cures do.

Every label comes from training: with the advice, with the cure, or for five times the steps.
"""

import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from joblib import Parallel, delayed

from benchmarks import planting
from benchmarks.planting import FAULTS, data_settings, mean_score, train
from benchmarks.rows import as_markdown, verdict
from benchmarks.suites import MEASURING, TUNING
from experiments.__main__ import with_section
from fastnet.diagnosis.changes import named_settings
from fastnet.diagnosis.verdicts import LEARNED
from fastnet.settings.config import override

MANUAL = Path(__file__).resolve().parent.parent / "docs" / "verdicts.md"
CASES, CURES = 56, 32  # for each data set
CHECKING_SEEDS = [21, 22, 23]  # which chose neither a sound configuration nor a cure
NEAR, SOME_GAIN, LARGE_GAIN, FAR_BELOW = 0.05, 0.02, 0.05, 0.1


class Labelled(NamedTuple):
    runs: pd.DataFrame
    cures: pd.DataFrame


def _scores(results):
    return results.runs["score"].clip(lower=-1)


def labelled_runs(suite, data, config):
    """With each run's verdict, and its score after its `changes` and after more steps."""
    results = train(suite, data, config)
    [rank_by], runs = results.rank_by.values(), results.verdicts()
    longer = train(suite, data, config | {"steps": 5 * config["steps"]})
    runs["score"], runs["linear"] = _scores(results), results.runs[f"linear_{rank_by}"]
    runs["gain"] = _scores(longer) - runs["score"]
    runs["advised"] = [
        mean_score(train(suite, data, override(config, changes), [seed])) if changes else score
        for seed, changes, score in zip(results.runs["seed"], runs["changes"], runs["score"])
    ]
    return runs


def cured(suite, case):
    """The cure of the worse of its runs, beside the sound configuration."""
    results = train(suite, case.data, case.faulty)
    source = data_settings(suite.data[case.data])["data"]
    given = {"data": source} if isinstance(source, tuple | pd.DataFrame) else {}
    run_id = results.runs["run_id"][results.runs["score"].idxmin()]
    cure = results.cure(run_id, workers=1, quiet=True, **given)
    after, sound = (
        mean_score(train(suite, case.data, config, CHECKING_SEEDS))
        for config in (override(case.faulty, cure.changes), case.sound)
    )
    named = named_settings(cure.changes)
    return {
        "data": case.data,
        "faults": case.faults,
        "changes": cure.changes,
        "shortfall": sound - after,
        "n_runs": len(cure.tried),
        "names_the_fault": len(named) == 1 and named[0] in FAULTS[case.faults[0]][0],
    }


def label_on(suite, data, n_cases, n_cures):
    runs, cures, seen = [], [], set()
    for case in planting.cases(suite, data, n_cases):
        for config, faults in (case.sound, ()), (case.faulty, case.faults):
            if repr(config) not in seen:
                seen.add(repr(config))
                facts = {"data": data, "n_faults": len(faults), "sound": case.sound_score}
                runs.append(labelled_runs(suite, data, config).assign(**facts))
        if len(cures) < n_cures:
            cures.append(cured(suite, case))
    print(f"{data} is done", file=sys.stderr)
    return Labelled(pd.concat(runs), pd.DataFrame(cures))


def label(suite, n_cases=CASES, n_cures=CURES):
    parts = Parallel(-1)(delayed(label_on)(suite, data, n_cases, n_cures) for data in suite.data)
    return Labelled(*(pd.concat(tables, ignore_index=True) for tables in zip(*parts)))


def _share(figure, hits, least=None, under=None):
    target = f"{least:.0%} or more" if least else f"under {under:.0%}"
    met = hits.mean() >= least if least else hits.mean() < under
    measured = f"{hits.mean():.1%} ({hits.sum():,} of {len(hits):,})"
    return {"figure": figure, "measured": measured, **verdict(target, met)}


def figures(runs, cures):
    near = cures["shortfall"] <= NEAR
    yield _share("Cures that come within 0.05 of the sound score", near, least=0.95)
    median = cures["n_runs"].median()
    cost = {"figure": "Runs that a cure trains, at the median", "measured": f"{median:g}"}
    yield cost | verdict("under 100", median < 100)
    alone = cures["names_the_fault"][cures["faults"].map(len) == 1]
    yield _share("Cures of one fault that name its setting alone", alone, least=0.9)

    one, faulty = runs[runs["n_faults"] == 1], runs[runs["n_faults"] > 0]
    mended = one["advised"] >= one["sound"] - NEAR
    yield _share("Runs with one fault that `changes` bring within 0.05", mended, least=0.8)
    harmed = faulty["advised"] <= faulty["score"] - NEAR
    yield _share("Faulty runs that `changes` make 0.05 worse", harmed, under=0.03)

    healthy = runs[runs["verdict"] == "healthy"]
    below = healthy["linear"] - healthy["score"] >= FAR_BELOW
    yield _share("`healthy` runs 0.1 or more below a linear model", below, under=0.02)
    alarms = runs["verdict"][(runs["n_faults"] == 0) & (runs["gain"] < SOME_GAIN)] != "healthy"
    yield _share("Sound, finished runs with another verdict", alarms, under=0.05)

    for which, some in ("Faulty", faulty), ("Faulty or sound", runs):
        gains = some["gain"][some["verdict"] == "unfinished"] >= SOME_GAIN
        yield _share(f"{which} `unfinished` runs that gain 0.02", gains, least=0.85)
        gaining = some["verdict"][some["verdict"].isin(LEARNED) & (some["gain"] >= LARGE_GAIN)]
        called = gaining == "unfinished"
        yield _share(
            f"{which} learning runs that gain 0.05 and are `unfinished`", called, least=0.7
        )


def main():
    parser = ArgumentParser("python -m benchmarks.faults", description=__doc__)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--tuning", action="store_true", help="Use the set that may be tuned on.")
    choice.add_argument("--write", action="store_true", help="Put the figures into docs/.")
    flags = parser.parse_args()
    table = as_markdown([*figures(*label(TUNING if flags.tuning else MEASURING))])
    print(table)
    if flags.write:
        MANUAL.write_text(with_section(MANUAL.read_text("utf-8"), "faults", table), "utf-8")


if __name__ == "__main__":
    main()
