"""python -m experiments: rerun the studies from scratch."""

import shutil
import sys
import time
from argparse import ArgumentParser
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import joblib

import fastnet
from experiments import STUDIES
from experiments.comparisons import as_markdown
from fastnet.figures import draw_charts
from fastnet.plumbing.command import exit_status
from fastnet.plumbing.wording import counted

ROOT = Path(__file__).resolve().parent.parent
MANUAL = ROOT / "docs" / "studies.md"
SIGN = "study.txt"  # marks a folder as a study's own, and so as safe to delete


def start_afresh(folder: Path) -> None:
    if (folder / SIGN).is_file():
        shutil.rmtree(folder)
    elif folder.exists():
        raise fastnet.InputError(f"{folder} was not made by a study. Move it, or change --out.")
    folder.mkdir(parents=True)
    (folder / SIGN).write_text(f"`python -m experiments {folder.name}` replaces this folder.\n")


def with_section(manual: str, name: str, text: str) -> str:
    """The manual, with `text` between that study's two markers."""
    before, start, rest = manual.partition(f"<!-- {name} -->")
    _, end, after = rest.partition("<!-- end -->")
    if not end:
        raise fastnet.InputError(f"The manual needs a <!-- {name} --> line, then <!-- end -->.")
    return f"{before}{start}\n{text}\n{end}{after}"


def hardware() -> str:
    cpu = fastnet.run_sweep(steps=0, seeds=1, quiet=True).runs["cpu"].iloc[0]
    return f"{counted(joblib.cpu_count(), 'CPU core')} ({cpu})"


def rerun(name: str, out: Path, small: bool) -> str:
    """Run a study and draw its charts. Returns its table, its command and its run time."""
    study = import_module(f"experiments.{name}")
    start_afresh(out / name)
    start = time.perf_counter()
    comparisons = study.run(out / name, small)
    draw_charts(out / name)
    seconds = time.perf_counter() - start
    command = f"python -m experiments {name}{' --small' * small}"
    return f"{as_markdown(comparisons)}\n\n`{command}` took {seconds:.0f} s on {hardware()}."


def main(argv: Sequence[str] | None = None) -> int:
    parser = ArgumentParser("python -m experiments", description="Rerun the studies from scratch.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"Of {', '.join(STUDIES)}.")
    parser.add_argument("--small", action="store_true", help="In seconds, with no download.")
    parser.add_argument("--out", type=Path, help="Left out, results; with --small, build/studies.")
    flags = parser.parse_args(argv)
    for name in set(flags.names) - set(STUDIES):
        parser.error(f"there is no study {name!r}. Choose from {', '.join(STUDIES)}.")
    out = flags.out or Path("build/studies" if flags.small else "results")

    def rerun_each() -> None:
        for name in flags.names or STUDIES:
            print(f"{name} -> {out / name}", flush=True)
            section = rerun(name, out, flags.small)
            print(section, end="\n\n", flush=True)
            if not flags.small and out.resolve() == ROOT / "results":
                MANUAL.write_text(with_section(MANUAL.read_text("utf-8"), name, section), "utf-8")

    return exit_status(rerun_each)


if __name__ == "__main__":
    sys.exit(main())
