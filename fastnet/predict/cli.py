"""python -m fastnet.predict: a saved network's predictions for the rows of a file."""

import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fastnet.plumbing.command import exit_status, parse_flags
from fastnet.plumbing.errors import InputError
from fastnet.plumbing.files import refuse_to_replace, replacing
from fastnet.plumbing.wording import counted
from fastnet.settings.table import DATA
lazy from fastnet.network.network import Network
lazy from fastnet.predict.table import predictions, write_csv


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        "python -m fastnet.predict",
        description="Predict for each row of a file, in the labels and units of the training data.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("model", help="A saved network, as from `fastnet fit`.")
    add("data", help="Any file that a sweep can read. Columns are matched by name.")
    add("--out", metavar="FILE", help="A .csv or .parquet file. Left out, CSV is printed.")
    add("--proba", action="store_true", help="Add each class's probability.")
    add("--keep", nargs="+", action="extend", default=[], metavar="COLUMN", help="Copy these.")
    add("--encoding", help="Of a text file. Left out, UTF-8 or else that of the training file.")
    return parser


def _predict(flags: dict[str, Any]) -> None:
    out = flags["out"] and Path(flags["out"]).expanduser()
    if out:
        if out.suffix.lower() not in (".csv", ".parquet"):
            raise InputError(f"--out must end in .csv or .parquet, and {out.name} does not.")
        refuse_to_replace(out, flags["model"], flags["data"])
    if Path(model := flags["model"]).expanduser().is_dir():
        raise InputError(
            f"{model} is a folder. Give a saved network; for a sweep's winner, "
            f"`python -m fastnet.fit {model}` saves one."
        )
    encoding = flags["encoding"] and DATA["encoding"].parse(flags["encoding"])

    network = Network.load(model)
    table = predictions(network, flags["data"], flags["keep"], flags["proba"], encoding)
    if not out:
        return write_csv(table, sys.stdout)
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out) as file:
        if out.suffix.lower() == ".csv":
            write_csv(table, file)
        else:
            table.to_parquet(file, index=False)
    print(f"Predictions for {counted(len(table), 'row')}: {out}")


def main(argv: Sequence[str] | None = None) -> int:
    return exit_status(lambda: _predict(parse_flags(_parser(), argv)))
