"""python -m fastnet.fit: from a table, or from a sweep's folder, to a saved network."""

import shlex
import sys
from argparse import SUPPRESS, ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fastnet.figures.folders import MARK, chosen
from fastnet.plumbing.command import exit_status, parse_flags
from fastnet.plumbing.errors import InputError
from fastnet.plumbing.files import refuse_to_replace
from fastnet.settings.table import SETTINGS, SOURCES
from fastnet.sweep.cli import add_settings, settings_in
lazy from fastnet.analysis.reader import Reader
lazy from fastnet.search.finding import finished, search
lazy from fastnet.search.winner import Winner


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        "python -m fastnet.fit",
        usage="%(prog)s DATA [--target COLUMN] [--model FILE.npz] [options]",
        description="Search for a good network for a table, score it on rows that did not choose "
        "it, and save it. A sweep's settings replace those of the search. The defaults "
        "below are a sweep's: the search chooses its own split, sizes and training.",
        argument_default=SUPPRESS,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("source", metavar="DATA", help="A table, or a result folder whose winner is wanted.")
    add("--model", metavar="FILE", help="Default: network.npz in the result folder.")
    add("--budget", metavar="X", help="A factor on the search's work. Default: 1.")
    add("--out", metavar="FOLDER", help="For the search. Default: results/, and the data's name.")
    add("--where", action="append", metavar="CONDITION", help="Only these runs of a folder.")
    add("--workers", metavar="N", help="Default: every usable core.")
    add("--quiet", action="store_true", help="Print only warnings and errors.")
    add_settings(parser)
    return parser


def _model_path(flags: dict[str, Any], folder: Path) -> Path:
    """Left out, a name that is free, since only a file that the user names may be replaced."""
    if "model" in flags:
        path = Path(flags["model"]).expanduser()
        refuse_to_replace(path, flags["source"], *(w for n in SOURCES for w in flags.get(n, ())))
        if path.exists() and path.suffix.lower() != ".npz":
            raise InputError(f"The network would replace {path}. Give a name that ends in .npz.")
        return path
    path, number = folder / "network.npz", 1
    while path.exists():
        path = folder / f"network-{(number := number + 1)}.npz"
    return path


def _fit(flags: dict[str, Any]) -> None:
    settings, source = settings_in(flags), Path(flags["source"]).expanduser()
    is_folder, workers = (source / MARK).exists(), flags.get("workers")
    allowed = {*SOURCES, "where"} if is_folder else {*SETTINGS, "budget", "out"} - {"data"}
    for name in flags.keys() - {"source", "model", "workers", "quiet", *allowed}:
        kind = "a sweep that has been run" if is_folder else "the data"
        raise InputError(f"{source} names {kind}, so leave out --{name.replace('_', '-')}.")
    name = source.absolute().name.partition(".")[0]
    folder = source if is_folder else Path(flags.get("out") or Path("results", f"{name}-fit"))
    model, file = _model_path(flags, folder.expanduser()), None if "quiet" in flags else sys.stdout

    if is_folder:
        [(_, results)] = chosen([source], flags.get("where", []), as_one=True)
        winner, keeps_test = Winner(results, settings), True
    else:
        settings["data"], budget = flags["source"], flags.get("budget", 1)
        results, winner, keeps_test = search(settings, budget, folder, workers, Reader, file)
    network, _ = finished(results, winner, keeps_test, workers, file)
    model.parent.mkdir(parents=True, exist_ok=True)
    network.save(model)
    if file:
        predict = shlex.join(["python", "-m", "fastnet.predict", str(model), "NEW.csv"])
        report = shlex.join(["python", "-m", "fastnet.report", str(folder)])
        print(f"Network: {model}\nPredict: {predict}\nReport: {report}")


def main(argv: Sequence[str] | None = None) -> int:
    return exit_status(lambda: _fit(parse_flags(_parser(), argv)))
