"""How numbers and gaps are spelled. The patterns suit Python's and Arrow's regex engines."""

import re
from collections.abc import Iterable
from typing import NamedTuple

MISSING = ("", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
# Among text these can be values: "None" for a garage, "Na" for sodium.
MISSING_NUMBER = frozenset({*map(str.lower, MISSING), "none", "-nan", "."})

GROUPING_SPACES = " \u00a0\u202f\u2009'’"
CURRENCIES = "$€£¥"


def _number(decimal: str, grouping: str) -> str:
    grouped = f"[1-9][0-9]{{0,2}}(?:[{grouping}{GROUPING_SPACES}][0-9]{{3}})+"
    digits = f"(?:[0-9]+|{grouped})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return f"^[-+−]?(?:{digits})(?:[eE][-+]?[0-9]+)?$"


WITH_MARK = {".": _number(".", ","), ",": _number(",", ".")}
PLAIN_INTEGER = "^(?:0|-?[1-9][0-9]{0,14})$"
INFINITE = r"(?i)^[-+−]?(?:inf|infinity|∞)$"

FULL_WIDTH = "^[-＋－．，.,0-9０-９]*[０-９][-＋－．，.,0-9０-９]*$"
# A number's sign, its currency, its digits, and its unit: "-$5", "12 %", "39.1 mm".
MEASURE = (
    f"^(?P<sign>[-+−]?)(?P<before>[{CURRENCIES}]?)[ \u00a0]?"
    f"(?P<digits>[-+−]?[0-9.,{GROUPING_SPACES}]*[0-9])[ \u00a0\u202f]?"
    f"(?P<after>[%{CURRENCIES}]|[A-Za-zµ°][A-Za-z/²³]{{0,7}}|)$"
)
# Any way to write a quantity, read or not: "(513)", "12.5-", "<0.1", "3 kg", "12%".
DIGITS = "[-+−]?[0-9.,]*[0-9]"
QUANTITY = f"^[(<>~{CURRENCIES} ]*{DIGITS} ?(?:[-−)%{CURRENCIES}]+|[A-Za-zµ°][A-Za-z/²³]{{0,7}})?$"

_IS_WITH_POINT, _IS_WITH_COMMA = (re.compile(pattern).match for pattern in WITH_MARK.values())


class Notation(NamedTuple):
    """How a column's numbers were written. An empty `mark` is a decimal mark that never showed."""

    unit: str = ""
    mark: str = ""
    grouped: bool = False  # whether the other mark separated thousands


def is_number(cell: str) -> bool:
    cell = cell.strip(f"{CURRENCIES}% ")
    return bool(_IS_WITH_POINT(cell) or _IS_WITH_COMMA(cell))


def is_word(cell: str) -> bool:
    """Whether the cell is neither a number nor a gap."""
    return cell.lower() not in MISSING_NUMBER and not is_number(cell)


def proven_marks(cells: Iterable[str]) -> frozenset[str]:
    """The decimal marks that are beyond doubt: "3.75" shows one, and "3.750" does not."""
    readings = {(bool(_IS_WITH_POINT(cell)), bool(_IS_WITH_COMMA(cell))) for cell in set(cells)}
    return frozenset("." if point else "," for point, comma in readings if point != comma)


def point_may_group(separator: str | None, decimal_marks: frozenset[str]) -> bool:
    """Whether "3.750" could be 3750: so it could wherever the file may be from such a locale."""
    return "," in decimal_marks or (separator in (";", "\t") and "." not in decimal_marks)
