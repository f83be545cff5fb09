"""The `fastnet` script."""

import sys
from collections.abc import Sequence
from importlib import import_module

from fastnet.plumbing.errors import unknown
from fastnet.plumbing.version import __version__

COMMANDS = {
    "sweep": "train a grid of dense networks",
    "figures": "redraw a result folder's figures",
    "report": "print the findings, and write them as one HTML page",
    "cure": "find and test the changes that make failed networks learn",
    "fit": "find a good network for a table, and save it",
    "predict": "apply a saved network to a file",
}


def main(argv: Sequence[str] | None = None) -> int:
    command, *rest = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if command in COMMANDS:
        return import_module(f"fastnet.{command}.cli").main(rest)
    if command == "--version":
        print(f"fastnet {__version__}")
    elif command in ("-h", "--help"):
        print("usage: fastnet COMMAND [--help] ...\n")
        print(*(f"  {name:9}{text}" for name, text in COMMANDS.items()), sep="\n")
    else:
        print(f"error: {unknown('command', command, COMMANDS)}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
