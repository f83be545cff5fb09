"""What every command shares: exit statuses, and errors without a traceback."""

import io
import sys
import warnings
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from typing import Any

from fastnet.plumbing.errors import InputError, unknown


def parse_flags(parser: ArgumentParser, argv: Sequence[str] | None) -> dict[str, Any]:
    """Parse a command line. A misspelt flag gets a "did you mean"."""
    arguments, rest = parser.parse_known_args(argv)
    if rest:
        flags = (flag for flag in parser._option_string_actions if flag.startswith("--"))
        raise unknown("option", rest[0].partition("=")[0], flags)
    return vars(arguments)


def exit_status(command: Callable[[], None]) -> int:
    """Run a command: 0 when done, 2 for bad input, 130 after Ctrl-C, 1 if the system fails it."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # users' labels, on any terminal
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda text, *_: print(f"warning: {text}", file=sys.stderr)
            command()
    except (InputError, OSError) as error:
        print(f"error: {error}", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt as interrupt:
        print("Stopped.", *getattr(interrupt, "__notes__", ()), file=sys.stderr)
        return 130
    return 0
