"""Writes that a crash or a power cut cannot leave half done."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from uuid import uuid4

from fastnet.plumbing.errors import InputError

DRAFT = re.compile(r"\.[0-9a-f]{32}\.draft")
PAUSES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0)  # seconds between tries to rename


def draft_beside(path: Path) -> Path:
    return path.with_name(f".{uuid4().hex}.draft")


def patiently[T](action: Callable[..., T], *arguments: object) -> T:
    """Windows refuses to rename a file that is open, and to open one that is being renamed."""
    for pause in PAUSES:
        with suppress(PermissionError):
            return action(*arguments)
        time.sleep(pause)
    return action(*arguments)


def rename(source: Path, target: Path) -> None:
    patiently(os.replace, source, target)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is whole, and on the disk."""
    draft = draft_beside(path)
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        rename(draft, path)
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise


def sync_folder(folder: Path) -> None:
    """Put a folder's renames on the disk. Windows has no such call."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def refuse_to_replace(out: Path, *inputs: object) -> None:
    """Check, before any work, that a command can write `out` and would lose none of its input."""
    if out.is_dir():
        raise InputError(f"{out} is a folder. Give the name of a file.")
    paths = (Path(given).expanduser() for given in inputs if isinstance(given, str | os.PathLike))
    if out.exists() and any(path.exists() and out.samefile(path) for path in paths):
        raise InputError(f"{out} is one of this command's inputs. Give another name to write to.")
    if not (parent := next(p for p in out.absolute().parents if p.exists())).is_dir():
        raise InputError(f"{parent} is a file, so {out} cannot be written. Give another path.")
