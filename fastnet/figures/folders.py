"""The arguments that the commands on result folders share, and the results that they name."""

import sys
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from pathlib import Path

from fastnet.plumbing.errors import InputError
lazy from fastnet.analysis.reader import Reader
lazy from fastnet.store.read import open_folders

MARK = "runs/0-schema.parquet"
DEFAULT = [Path("results")]


def folder_parser(name: str, description: str) -> ArgumentParser:
    parser = ArgumentParser(
        f"python -m fastnet.{name}", description=description, allow_abbrev=False
    )
    parser.add_argument(
        "folders",
        nargs="*",
        type=Path,
        default=DEFAULT,
        metavar="FOLDER",
        help="A result folder, or a folder of them. Left out, all that are under ./results.",
    )
    parser.add_argument(
        "--where",
        action="append",
        default=[],
        metavar="CONDITION",
        help='Only these runs, as in "steps == 500 and activation in [relu, tanh]".',
    )
    return parser


def drawing_parser(name: str, description: str, formats: Sequence[str], out: str) -> ArgumentParser:
    parser = folder_parser(name, description)
    parser.add_argument("--format", choices=formats, default="png", help="Of the figures.")
    parser.add_argument(
        "--out",
        type=Path,
        help=f"Left out, FOLDER/{out}. With it, several folders are read as one.",
    )
    return parser


def result_folders(path: Path) -> list[Path]:
    """The folder itself, or the result folders in it, or in the studies in it."""
    if (path / MARK).exists():
        return [path]
    marks = (mark for level in ("*", "*/*") for mark in path.glob(f"{level}/{MARK}"))
    return sorted(mark.parent.parent for mark in marks)


def chosen(
    folders: list[Path], where: list[str], as_one: bool
) -> Iterator[tuple[list[Path], Reader]]:
    """The runs that meet the conditions: of each result folder, or of all as one."""
    if folders == DEFAULT and not result_folders(*DEFAULT):
        raise InputError(
            "There are no results under ./results. Name a folder, or run a sweep first."
        )
    # A path that holds no results is kept, so that reading it says what is wrong with it.
    found = [folder for path in folders for folder in result_folders(path) or [path]]
    groups = [found] if as_one else [[folder] for folder in found]
    for group in groups:
        try:
            results = Reader(open_folders(group))
            for condition in where:
                results = results.where(condition)
            results.runs  # noqa: B018 (an empty folder is refused here, where it can be named)
        except InputError as error:
            if len(groups) > 1:
                error.add_note(f"That was in {group[0]}.")
            raise
        yield group, results
    if len(groups) > 1:
        hint = f"These {len(groups)} folders were read apart. To read them as one, add --out PATH."
        print(hint, file=sys.stderr)
