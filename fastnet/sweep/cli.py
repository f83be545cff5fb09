"""`python -m fastnet.sweep`. Heavy imports wait until the flags have been read."""

import sys
import tomllib
from argparse import SUPPRESS, ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from typing import Any

lazy import pandas as pd

from fastnet.plumbing.command import exit_status, parse_flags
from fastnet.plumbing.errors import InputError
from fastnet.settings.table import SETTINGS, SWEPT
lazy from fastnet.analysis.reader import Reader
lazy from fastnet.figures import draw_all
lazy from fastnet.report.terminal import ranking
lazy from fastnet.store.read import open_folders
lazy from fastnet.sweep.request import IRREGULAR, parse_request
lazy from fastnet.sweep.run import Sweep

QUICK_START = Path(__file__).with_name("quickstart.toml")
LISTED_RUNS = 40


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="python -m fastnet.sweep",
        usage="%(prog)s [FILE.toml] [--SETTING VALUE ...] [options]",
        description="Train a grid of dense networks. Several values sweep a model or training "
        'setting, and so does a range such as "logspace(1e-4, 1, 9)". With no settings, the quick '
        "start runs.",
        argument_default=SUPPRESS,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("file", nargs="?", default=None, help="A TOML file of settings. Flags override it.")
    add("--out", metavar="FOLDER", help="Default: results/ and the name of the file or the data.")
    add("--workers", metavar="N", help="Default: every usable core.")
    add("--dry-run", action="store_true", help="List the runs and estimate their cost.")
    add("--no-figures", action="store_true", help="Draw nothing at the end.")
    add("--quiet", action="store_true", help="Print only warnings and errors.")
    add("--shard", metavar="I/N", help="Train part I of N, for a job array.")
    add("--scheduler", metavar="ADDRESS", help="Train on a Dask cluster.")
    for flag, verb in ("--exclude", "take out of"), ("--include", "add to"):
        text = f"Partial settings to {verb} the grid, as '{{depth = 8, norm = \"batch\"}}'."
        add(flag, nargs="+", action="extend", metavar="POINT", help=text)
    add_settings(parser)
    return parser


def add_settings(parser: ArgumentParser) -> None:
    groups = {s.group: None for s in SETTINGS.values()}
    sections = {group: parser.add_argument_group(group) for group in groups}
    for setting in SETTINGS.values():
        default = "" if setting.default is None else f" Default: {str(setting.default).lower()}."
        sections[setting.group].add_argument(
            setting.flag,
            nargs="*" if setting.column is bool else "+",
            action="extend",
            metavar="X",
            help=setting.help + default,
        )


def _point(text: str) -> Any:
    try:
        return tomllib.loads(f"point = {text}")["point"]
    except ValueError:
        raise InputError(
            f"""{text} is not a TOML table. Write '{{depth = 8, norm = "batch"}}'."""
        ) from None


def _value(name: str, words: list[str]) -> Any:
    if name in ("exclude", "include"):
        points = map(_point, words)
        return [one for point in points for one in (point if isinstance(point, list) else [point])]
    if name == "hidden":  # as in TOML: bare numbers are numbers, and in quotes they are networks
        return [int(word) if word.isdecimal() else word.strip('"') for word in words]
    return words if len(words) > 1 else words[0] if words else True


def settings_in(flags: dict[str, Any]) -> dict[str, Any]:
    return {name: _value(name, flags[name]) for name in (*SETTINGS, *IRREGULAR) if name in flags}


def _list_runs(sweep: Sweep) -> None:
    runs = {run.run_id: (run, family.fold) for family in sweep.plan.families for run in family.runs}
    configs = sweep.plan.configs
    varying = [name for name in SWEPT if len({config[name] for config in configs}) > 1]
    rows = [
        {name: run.config[name] for name in varying or ("hidden", "activation", "init")}
        | {"seed": run.seed, **({"fold": fold} if sweep.dataset.n_folds > 1 else {})}
        | {"state": "to train" if run.run_id in sweep.missing else "done"}
        for run, fold in map(runs.__getitem__, sweep.run_ids[:LISTED_RUNS])
    ]
    table = pd.DataFrame(rows, dtype=object)
    if "hidden" in varying and all(len(set(config.widths)) <= 1 for config in configs):
        del table["hidden"]
    if rows:
        print(table.fillna("").to_string(index=False))
    if len(sweep.run_ids) > LISTED_RUNS:
        print(f"... and {len(sweep.run_ids) - LISTED_RUNS:,} more")


def _sweep(flags: dict[str, Any]) -> None:
    settings = settings_in(flags)
    file = flags["file"] or (None if settings else QUICK_START)
    request = parse_request(file, settings)
    out = flags.get("out") or Path(
        "results", Path(file or request.data.get("data", SETTINGS["data"].default)).absolute().stem
    )

    sweep = Sweep(request, out, flags.get("workers"), flags.get("shard"))
    quiet = "quiet" in flags and "dry_run" not in flags
    draws = "no_figures" not in flags and "shard" not in flags  # shards would draw over each other
    sweep.announce(quiet, sys.stdout)
    if "dry_run" in flags:
        _list_runs(sweep)
        print(sweep.needs.with_figures(sweep.plan.families) if draws else sweep.needs)
        return
    results = sweep.train(Reader, flags.get("scheduler"), quiet)
    if not quiet and sweep.run_ids:
        print(f"\n{ranking(results)}\n\nTables: {out}", flush=True)
    if draws:
        draw_all(Reader(open_folders([out])), Path(out).expanduser() / "figures")
        if not quiet:
            print(f"Figures: {Path(out) / 'figures'}\nReport: python -m fastnet.report {out}")


def main(argv: Sequence[str] | None = None) -> int:
    return exit_status(lambda: _sweep(parse_flags(_parser(), argv)))
