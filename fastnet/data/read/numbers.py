"""Whether a column holds numbers, and which. A doubtful cell is refused, never guessed at."""

from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastnet.data.read import notation
from fastnet.data.read.cells import Cells, flags, matching
from fastnet.data.read.notation import Notation
from fastnet.data.read.table import Table
from fastnet.plumbing.wording import quoted

FEW_VALUES = 10
MANY_VALUES = 30
FEW_NOTATIONS = 4
FEWEST_OF_A_CLASS = 5

# A "number" must be one. A "label" is a target that the user says holds classes.
Expected = Literal["number", "feature", "target", "label"]

OTHER_MARK = {".": ",", ",": "."}
_AMBIGUOUS = (
    "could have a decimal mark or a thousands separator. Save the file without thousands "
    "separators or, if these are decimals, write one of them with a fourth decimal place."
)
_OTHER_REMEDY = {
    "feature": " Or leave the column out with --drop, or name it in --categorical.",
    "target": " If it is a class of its own, pass --task multiclass.",
}


def read_numbers(
    table: Table, name: str, expected: Expected, trained: Notation | None = None
) -> np.ndarray | Cells:
    """A column's numbers, with NaN for gaps; or its cells, if it is text and is allowed to be.

    trained: how the training data wrote this column. How this table does goes to its `notations`.
    """
    column = table.columns[name]
    if len(table.decimal_marks) == 1:  # unless the column's own cells show more
        table.notations[name] = Notation(mark=min(table.decimal_marks))
    numbers = column if isinstance(column, np.ndarray) else _parse(table, name, expected, trained)
    if isinstance(numbers, np.ndarray) and (infinite := np.isinf(numbers)).any():
        complaint = "is infinite. Replace it, or empty the cell to have it treated as missing."
        raise table.error(int(infinite.argmax()), name, complaint)
    return numbers


def _parse(
    table: Table, name: str, expected: Expected, trained: Notation | None
) -> np.ndarray | Cells:
    cells = Cells.of(table.columns[name])
    lower = pc.ascii_lower(cells.values)
    filled = ~flags(pc.is_in(lower, pa.array(notation.MISSING_NUMBER, lower.type)))
    truths = [flags(pc.equal(lower, word)) for word in ("false", "true")]
    if filled.any() and (truths[0] | truths[1])[filled].all():
        return (truths[1] if filled.all() else np.where(filled, truths[1], np.nan))[cells.codes]

    values = _plain_digits(cells.values)
    fits = _fits(values)
    infinite, unit = np.zeros_like(filled), ""
    if not (fits["."] | fits[","])[filled].all():
        infinite = matching(values, notation.INFINITE)
        if (bare := _without_unit(values, cells.counts * filled)) is not None:
            values, unit = bare
            fits = _fits(values)
    is_number = fits["."] | fits[","]
    strays = filled & ~is_number & ~infinite
    if strays.any():
        are_classes = expected == "label" and cells.counts[strays].min() >= FEWEST_OF_A_CLASS
        is_text = _is_text(cells, is_number, strays) or _are_names(cells, is_number, unit)
        if are_classes or (expected != "number" and is_text):
            if expected != "label":
                _refuse_mixed_notations(table, name, cells, expected)
            return cells
        others = int(cells.counts[strays].sum()) - 1
        raise table.error(
            cells.first_row(strays),
            name,
            f"is not a number{f' (nor are {others:,} more)' if others else ''}, in a column of "
            "numbers. Correct or empty the cell, or delete its row if that holds units, totals or "
            f"a second header.{_OTHER_REMEDY.get(expected, '')}",
        )

    if trained and unit not in ("", trained.unit):
        before = f"were in {quoted(trained.unit)}" if trained.unit else "had no unit"
        complaint = f"is in {quoted(unit)}, but the training data {before}. Convert the column."
        raise table.error(cells.first_row(is_number), name, complaint)

    has = {mark: flags(pc.match_substring(values, mark)) & is_number for mark in fits}
    mark = _decimal_mark(table, name, cells, has, fits, trained or Notation())
    if has["."].any() or has[","].any():
        table.notations[name] = Notation(unit, mark, bool(has[OTHER_MARK[mark]].any()))
    elif unit:
        table.notations[name] = table.notations.get(name, Notation())._replace(unit=unit)
    plain = pc.if_else(pa.array(is_number), values, None)
    plain = pc.replace_substring_regex(plain, f"[^-+−0-9eE{mark}]", "")
    plain = pc.replace_substring(pc.replace_substring(plain, "−", "-"), mark, ".")
    numbers = plain.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(infinite, np.inf, numbers)[cells.codes]


def _plain_digits(values: pa.Array) -> pa.Array:
    if pc.all(pc.string_is_ascii(values)).as_py():
        return values
    is_wide = pc.match_substring_regex(values, notation.FULL_WIDTH)
    return pc.if_else(is_wide, pc.utf8_normalize(values, "NFKC"), values)


def _without_unit(values: pa.Array, counts: np.ndarray) -> tuple[pa.Array, str] | None:
    """The bare numbers and their unit, if most cells carry the same. Other cells become empty."""
    if 2 * counts[matching(values, notation.MEASURE)].sum() <= counts.sum():
        return None  # known without the far slower extraction
    parts = pc.extract_regex(values, notation.MEASURE)
    sign, before, digits, after = (part.fill_null("") for part in parts.flatten())
    nothing = pa.scalar("", values.type)
    units = pc.binary_join_element_wise(before, after, nothing).dictionary_encode()
    codes = units.indices.to_numpy()
    commonest = np.bincount(codes, counts).argmax()
    unit = units.dictionary[commonest].as_py()
    if not unit or 2 * counts[codes == commonest].sum() <= counts.sum():
        return None
    bare = pc.binary_join_element_wise(sign, digits, nothing)
    return pc.if_else(pa.array(codes == commonest), bare, nothing), unit


def _fits(values: pa.Array) -> dict[str, np.ndarray]:
    """For each decimal mark, which values are numbers under it."""
    return {mark: matching(values, pattern) for mark, pattern in notation.WITH_MARK.items()}


def _is_text(cells: Cells, is_number: np.ndarray, strays: np.ndarray) -> bool:
    """Whether the words are too many to be slips, as in "2", "4", "5more" or "A12", "B7", "31"."""
    n_numbers, n_strays = cells.counts[is_number].sum(), cells.counts[strays].sum()
    share = n_numbers / (n_numbers + n_strays)
    if is_number.sum() > FEW_VALUES:
        return bool(share < 0.8 and strays.sum() > FEW_VALUES)
    if share <= 0.5:
        return True
    are_ranges = matching(cells.values, "[0-9]")[strays].all()
    return bool(n_strays > 2 and share < (0.95 if are_ranges else 0.8))


def _are_names(cells: Cells, is_number: np.ndarray, unit: str) -> bool:
    """Letters after a few numbers that repeat are no unit, as in "1Room" beside "Loft"."""
    n_values, n_rows = is_number.sum(), cells.counts[is_number].sum()
    return unit.isalpha() and bool(n_values <= min(FEW_VALUES, n_rows / 2))


def _refuse_mixed_notations(table: Table, name: str, cells: Cells, expected: Expected) -> None:
    """Many quantities in a few notations are numbers, though too few parse to look like it."""
    n_filled = cells.counts.sum()
    if np.count_nonzero(cells.counts) <= max(FEW_VALUES, min(MANY_VALUES, n_filled / 2)):
        return  # few enough to be categories, such as doses
    is_quantity = matching(cells.values, notation.QUANTITY)
    if cells.counts[is_quantity].sum() < 0.9 * n_filled:
        return
    shapes = pc.replace_substring_regex(cells.values, f"{notation.DIGITS} ?", "0")
    codes = shapes.dictionary_encode().indices.to_numpy()
    sizes = np.bincount(codes, cells.counts * is_quantity)
    if 1 < np.count_nonzero(sizes) <= FEW_NOTATIONS:
        is_plain = flags(pc.equal(shapes, "0"))
        usual = is_plain if is_plain.any() else codes == sizes.argmax()
        example = quoted(cells.values[int(usual.argmax())].as_py())
        raise table.error(
            cells.first_row(is_quantity & ~usual),
            name,
            f"is not written like {example}, in a column of numbers. Write them all as plain "
            f"numbers in one unit.{_OTHER_REMEDY.get(expected, '')}",
        )


def _decimal_mark(
    table: Table,
    name: str,
    cells: Cells,
    has: dict[str, np.ndarray],
    fits: dict[str, np.ndarray],
    trained: Notation,
) -> str:
    """The column's own cells decide where they can, then the rest of the file, then training."""
    only = {".": fits["."] & ~fits[","], ",": fits[","] & ~fits["."]}
    proven = [mark for mark in only if only[mark].any()]
    if len(proven) == 2:
        rarer = min(proven, key=lambda mark: cells.counts[only[mark]].sum())
        complaint = "has another decimal mark than the rest of its column. Use one throughout."
        raise table.error(cells.first_row(only[rarer]), name, complaint)

    doubtful = {mark: has[mark] & fits["."] & fits[","] for mark in only}  # 3.750 and 3,750
    marks = table.decimal_marks
    shown = frozenset(proven) or marks
    if trained.mark and shown <= {trained.mark}:
        unexpected = doubtful[OTHER_MARK[trained.mark]]
        if trained.grouped or not unexpected.any():
            return trained.mark
        if not shown:
            raise table.error(cells.first_row(unexpected), name, _AMBIGUOUS)
    if proven:
        mark = proven[0]
    elif doubtful["."].any():
        mark = "."
    else:
        mark = "," if "," in marks else "."
    other = OTHER_MARK[mark]

    # Programs write decimal points in any locale, so a point is never taken for a thousands mark
    # unless the column shows that it has them, as in 1.234,5.
    if doubtful[other].any() and not (only[mark] & has[other]).any():
        is_english = mark == "." and (proven or "." in marks) and "," not in marks
        if not is_english or doubtful["."].any():
            raise table.error(cells.first_row(doubtful[other]), name, _AMBIGUOUS)
    if doubtful[mark].any() and not proven:
        may_group = (
            notation.point_may_group(table.separator, marks) if mark == "." else "." in marks
        )
        if may_group:
            raise table.error(cells.first_row(doubtful[mark]), name, _AMBIGUOUS)
    return mark
