"""python -m fastnet.report: the findings in the terminal, and a page with the figures."""

from collections.abc import Sequence
from pathlib import Path

from fastnet.figures.folders import chosen, drawing_parser
from fastnet.plumbing.command import exit_status, parse_flags
from fastnet.plumbing.errors import InputError
from fastnet.plumbing.files import replacing
from fastnet.plumbing.wording import joined
lazy from fastnet.analysis.reader import Reader
lazy from fastnet.report.page import page
lazy from fastnet.report.terminal import ranking

TITLE = "fastnet: "  # also how a report is told from a page of the user's own


def _report(results: Reader, folders: list[Path], out: Path, file_format: str) -> None:
    if out.is_dir():
        out /= "report.html"
        old = out.read_bytes() if out.exists() else b""
        if old and f"<title>{TITLE}".encode() not in old:
            raise InputError(f"{out} is not a fastnet report. Move it, or name a file with --out.")
    print(ranking(results, quick=False), flush=True)
    names = joined((folder.resolve().name for folder in folders), 4)
    text = page(results, TITLE + names, file_format)
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out) as file:
        file.write(text.encode(errors="replace"))
    print(f"\nReport: {out}")


def main(argv: Sequence[str] | None = None) -> int:
    def command() -> None:
        about = "Say which networks of a sweep learned and why, and write it all to one page."
        flags = parse_flags(drawing_parser("report", about, ("png", "svg"), "report.html"), argv)
        file_format = flags.pop("format")
        for folders, results in chosen(flags["folders"], flags["where"], bool(flags["out"])):
            _report(results, folders, flags["out"] or folders[0], file_format)

    return exit_status(command)
