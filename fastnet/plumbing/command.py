"""What every command shares: exit statuses, and errors without a traceback."""

import io
import sys
import textwrap
import warnings
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from typing import Any, TextIO

from fastnet.plumbing.errors import InputError, unknown
from fastnet.plumbing.signals import Terminated, sigterm_as_interrupt

WIDTH = 100  # of printed prose
OUT_OF_MEMORY = (
    "The memory ran out. Use fewer --workers, smaller networks or fewer rows, "
    "or read fewer runs with --where."
)


def parse_flags(parser: ArgumentParser, argv: Sequence[str] | None) -> dict[str, Any]:
    """Parse a command line. A misspelt flag gets a "did you mean"."""
    arguments, rest = parser.parse_known_args(argv)
    if rest:
        flags = (flag for flag in parser._option_string_actions if flag.startswith("--"))
        raise unknown("option", rest[0].partition("=")[0], flags)
    return vars(arguments)


def say(text: str, file: TextIO | None, first: str = "") -> None:
    """A paragraph, whose later lines are indented. Without a file, nothing is printed."""
    if file:
        wrapped = textwrap.fill(text, WIDTH, initial_indent=first, subsequent_indent="  ")
        print(wrapped, file=file, flush=True)


def _complain(*parts: object, sep: str = " ") -> None:
    if sys.stderr:  # None under pythonw, where print would turn to stdout
        print(*parts, sep=sep, file=sys.stderr)


def exit_status(command: Callable[[], None]) -> int:
    """Run a command. Returns 0 when done, 2 for bad input, 1 if the system fails it, and as shells
    do, 130 after Ctrl-C and 143 after SIGTERM."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # users' labels, on any terminal
    try:
        with warnings.catch_warnings(), sigterm_as_interrupt():
            warnings.showwarning = lambda text, *_: _complain(f"warning: {text}")
            command()
    except (InputError, OSError, MemoryError) as error:
        text = OUT_OF_MEMORY if isinstance(error, MemoryError) else error
        _complain(f"error: {text}", *getattr(error, "__notes__", ()), sep="\n")
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt as interrupt:
        _complain("Stopped.", *getattr(interrupt, "__notes__", ()))
        return 143 if isinstance(interrupt, Terminated) else 130
    return 0
