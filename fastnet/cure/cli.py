"""python -m fastnet.cure: a tested cure for each kind of failure in a folder."""

import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from functools import partial
from typing import Any

from fastnet.figures.folders import chosen, folder_parser
from fastnet.plumbing.command import exit_status, parse_flags, say
from fastnet.plumbing.wording import counted, spell
from fastnet.settings.table import DATA, SOURCES
lazy from fastnet.analysis.reader import Reader
lazy from fastnet.report.findings import kinds_of_failure, which_run
lazy from fastnet.search.cure import BUDGET, cure

MOST_KINDS = 8


def _parser() -> ArgumentParser:
    about = "Train changes to a typical run of each kind of failure, and print the fewest that "
    parser = folder_parser("cure", about + "make it learn. Nothing is written.")
    add = parser.add_argument
    add("--budget", metavar="N", help="The most runs to train for one cure. Default: 200.")
    add("--workers", metavar="N", help="Default: every usable core.")
    add("--quiet", action="store_true", help="Show no progress.")
    for name in SOURCES:
        add(DATA[name].flag, metavar="PATH", help="Where it is, if it has moved.")
    return parser


def _cure_each_kind(results: Reader, flags: dict[str, Any]) -> None:
    budget = BUDGET.parse(BUDGET.default if flags["budget"] is None else flags["budget"])
    [dataset], kinds = results.rank_by, kinds_of_failure(results)
    tell = partial(say, file=sys.stdout)
    if not kinds:
        tell(f"Every finished run on {spell(dataset)} is healthy, so there is nothing to cure.")
    given = {name: flags[name] for name in SOURCES if flags[name] is not None}
    for verdict, n_runs, at in kinds[:MOST_KINDS]:
        run_id, settings = results.runs.at[at, "run_id"], which_run(results, at)
        example = f", such as {settings}" if settings else ""
        print()
        tell(f"{counted(n_runs, f'{verdict} run')} on {spell(dataset)}{example} ({run_id}):")
        found = cure(results, run_id, budget, flags["workers"], flags["quiet"], given)
        tell(found.finding, first="  ")
        if found.command:
            print(f"  {spell(found.command)}", flush=True)
    if rest := kinds[MOST_KINDS:]:
        n_runs = sum(n for _, n, _ in rest)
        print()
        tell(f"Left out: {counted(n_runs, 'run')} of rarer kinds. Choose them with --where.")


def main(argv: Sequence[str] | None = None) -> int:
    def command() -> None:
        flags = parse_flags(_parser(), argv)
        for _, results in chosen(flags["folders"], flags["where"], as_one=True):
            for part in results.by_dataset():
                _cure_each_kind(part, flags)

    return exit_status(command)
