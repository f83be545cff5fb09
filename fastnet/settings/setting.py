"""What is declared of a setting. Everything else about it follows from this."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

from fastnet.plumbing.errors import InputError
from fastnet.settings.parse import Parser


@dataclass(frozen=True)
class Setting:
    name: str
    column: type | None  # its type in the `runs` table
    parser: Parser
    default: Any  # None where it is off, or follows from other settings
    help: str
    _: KW_ONLY
    # The value that does what fastnet did before it had this setting. It is left out of ids, and
    # given to stored runs that lack the column.
    off: Any = None
    off_by_optimizer: Mapping[str, float] | None = None  # in place of `off`, where that differs
    # Whether it has an effect, as a function of earlier settings (spelt as in `runs`), by name.
    applies: Callable[..., bool] | None = None
    otherwise: Any = ...  # what stands in `runs` where it has none; left out, `off`
    follows: tuple[str, ...] = ()  # the settings that decide it when it is left out
    stacked: bool = False  # runs that differ in it cannot share a stack: it shapes their memory
    spell: Callable[[Any], Any] | None = None  # from the parsed value to the column's
    # Names that speak for themselves ("relu", not "activation relu"), in the order to show them
    catalogue: Collection[str] | None = None
    accepts: str | None = None  # its type in Python signatures; left out, the column's
    null_beside: str | None = None  # a rival setting, beside which this one is null
    group: str = ""

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def python_type(self) -> str:
        return self.accepts or (self.column or object).__name__

    @cached_property
    def needs(self) -> tuple[str, ...]:
        """The columns that `applies` reads."""
        code = self.applies.__code__ if self.applies else None
        return code.co_varnames[: code.co_argcount] if code else ()

    @cached_property
    def idle_value(self) -> Any:
        return self.off if self.otherwise is ... else self.otherwise

    @cached_property
    def nullable(self) -> bool:
        """Whether `runs` may leave it null. For any other setting, NaN is a mistake."""
        if self.group in ("data", "logging", "search") or self.null_beside:
            return True
        return (
            self.idle_value is None if self.applies else self.default is None and not self.follows
        )

    def has_effect(self, row: Mapping[str, Any]) -> bool:
        return not self.applies or self.applies(*map(row.__getitem__, self.needs))

    def off_in(self, row: Mapping[str, Any]) -> Any:
        return self.off_by_optimizer.get(row["optimizer"]) if self.off_by_optimizer else self.off

    def parse(self, value: Any) -> Any:
        try:
            return self.parser(value)
        except InputError:
            raise
        except ValueError as allowed:
            raise InputError(f"{self.name} must be {allowed}, not {value!r}.") from None

    def spelt(self, value: Any) -> Any:
        """A parsed value as the `runs` table holds it."""
        return self.spell(value) if self.spell and value is not None else value
