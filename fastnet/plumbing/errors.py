"""The one error that users' input raises, and how fastnet warns of it."""

import inspect
import warnings
from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A setting, file or array that fastnet cannot use. The message gives the remedy."""


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one and the whole list."""
    by_lower_case = {option.lower(): option for option in known}
    near = get_close_matches(str(name).lower(), by_lower_case, n=1)
    guess = f" Did you mean {by_lower_case[near[0]]!r}?" if near else ""
    return InputError(
        f"Unknown {kind} {name!r}.{guess} Choose from: {', '.join(by_lower_case.values())}."
    )


def warn(text: str, category: type[Warning] = UserWarning) -> None:
    """At the line that called fastnet, however deep this lies."""
    frame, level = inspect.currentframe(), 1
    while frame and str(frame.f_globals.get("__package__")).partition(".")[0] == "fastnet":
        frame, level = frame.f_back, level + 1
    warnings.warn(text, category, stacklevel=level)
