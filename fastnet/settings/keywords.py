"""Settings as typed, documented keywords, so that help() and a notebook's completion show them."""

import inspect
import textwrap
from collections.abc import Callable, Mapping
from typing import Any

from fastnet.settings.setting import Setting

PLACE = "**settings"  # the line of a docstring that is replaced


class _Annotation(str):
    __repr__ = str.__str__  # shown without quotes


def _annotation(setting: Setting, is_swept: bool) -> _Annotation:
    one = setting.python_type
    several = f" | Sequence[{one}]" * is_swept
    return _Annotation(one + several + " | None" * (setting.default is None))


def document(owner: Any, settings: Mapping[str, Setting]) -> None:
    """Put a line for each setting in place of PLACE, in the docstring of a function or a class."""
    indents = {"initial_indent": " " * 4, "subsequent_indent": " " * 8}
    lines = [textwrap.fill(f"{s.name}: {s.help}", 92, **indents) for s in settings.values()]  # type: ignore[arg-type]
    owner.__doc__ = inspect.cleandoc(owner.__doc__ or "").replace(f"    {PLACE}", "\n".join(lines))


def takes[Function: Callable[..., Any]](
    settings: Mapping[str, Setting], swept: Mapping[str, Setting] | None = None
) -> Callable[[Function], Function]:
    """Spell out a function's `**settings` in its signature and its docstring.

    swept: those that may be given several values.
    """

    def spell_out(function: Function) -> Function:
        signature = inspect.signature(function)
        *named, _ = signature.parameters.values()
        keywords = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=setting.default,
                annotation=_annotation(setting, name in (swept or ())),
            )
            for name, setting in settings.items()
        ]
        function.__signature__ = signature.replace(parameters=named + keywords)  # type: ignore[attr-defined]
        document(function, settings)
        return function

    return spell_out
