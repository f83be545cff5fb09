"""python -m fastnet.figures: redraw a result folder's figures from its parquet files."""

from collections.abc import Sequence
from pathlib import Path

from fastnet import figures
from fastnet.figures.folders import chosen, drawing_parser, result_folders
from fastnet.figures.pictures import FORMATS
from fastnet.plumbing.command import exit_status, parse_flags

PLACES = {
    "--x": ("x", "that runs across the maps"),
    "--y": ("y", "that runs up the maps"),
    "--hue": ("hue", "that colours the lines"),
    "--col": ("columns", "for panels side by side"),
    "--row": ("rows", "for panels one above another"),
}


def _after_charts(paths: list[Path], file_format: str) -> list[Path]:
    """Draw the charts under each path. Returns the paths, without those that hold only charts."""
    left = []
    for path in paths:
        if charts := figures.draw_charts(path, file_format):
            print(*charts, sep="\n")
        if result_folders(path) or not charts:
            left.append(path)
    return left


def main(argv: Sequence[str] | None = None) -> int:
    def command() -> None:
        about = "Redraw the figures of a sweep from its stored results."
        parser = drawing_parser("figures", about, FORMATS, "figures")
        for flag, (place, meaning) in PLACES.items():
            parser.add_argument(flag, dest=place, metavar="SETTING", help=f"The setting {meaning}.")
        flags = parse_flags(parser, argv)
        given = {place: flags[place] for place, _ in PLACES.values() if flags[place]}
        places = {place: name.replace("-", "_") for place, name in given.items()}
        file_format = flags.pop("format")
        if not (flags["where"] or flags["out"] or places):  # those are about a sweep's figures
            flags["folders"] = _after_charts(flags["folders"], file_format)
        for folders, results in chosen(flags["folders"], flags["where"], bool(flags["out"])):
            out = flags["out"] or folders[0] / "figures"
            layout = figures.Layout(results, **places)
            print(*figures.draw_all(layout, out, file_format, keep_other_formats=True), sep="\n")

    return exit_status(command)
