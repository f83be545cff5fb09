"""A sheet of an xlsx workbook -> a Table."""

import posixpath
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from openpyxl import load_workbook
from openpyxl.utils import range_boundaries

from fastnet.data.read.placement import Trained
from fastnet.data.read.records import Record, fill, outline
from fastnet.data.read.streams import BLOCK_BYTES
from fastnet.data.read.table import Table
from fastnet.plumbing.errors import InputError
from fastnet.plumbing.wording import listed, quoted

SAMPLE_ROWS = 1000
MAX_SHEET_CELLS = 50_000_000
MERGED_RANGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+[0-9]+:[A-Z]+[0-9]+)["']""")

Merges = dict[int, list[tuple[int, int]]]  # first row -> (column from 0, last row)


def read_workbook(path: Path, wanted: Sequence[str], trained: Trained | None) -> Table:
    """The first sheet that has the wanted columns, or else the first with anything on it."""
    with path.open("rb") as stream, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # of styles and such, which we skip
        try:
            open_book = partial(load_workbook, stream, read_only=True)
            return _read_best_sheet(path, open_book, wanted, trained)
        except InputError:
            raise
        except (KeyError, IndexError, SyntaxError, TypeError, ValueError) as error:
            raise InputError(f"{path} is a damaged workbook ({error}). Save it again.") from None


def _read_best_sheet(
    path: Path, open_book: Callable[..., Any], wanted: Sequence[str], trained: Trained | None
) -> Table:
    sheets, refusals = {}, []
    for sheet in sorted(open_book().worksheets, key=lambda sheet: sheet.sheet_state != "visible"):
        source = f"{path}, sheet {quoted(sheet.title)}"
        records = _records(source, sheet, open_book, _vertical_merges(path, sheet.title))
        if sample := list(islice(records, SAMPLE_ROWS)):
            width = max(len(row) for _, row in sample)
            try:
                padded = list(_padded(iter(sample), width))
                table, placement = outline(source, padded, wanted, None, trained)
            except InputError as refusal:  # a cover sheet, perhaps
                refusals.append(refusal)
                continue
            body: Iterator[Record] = chain(sample[placement.start :], records)
            if trained:
                top = sample[placement.start - 1][0] if placement.start else sample[0][0]
                body = _with_blank_rows(body, top)
            sheets[sheet.title] = table, _padded(body, width)
    if not sheets:
        raise refusals[0] if refusals else InputError(f"{path} is empty. Export the data again.")
    title = max(sheets, key=lambda title: _merit(sheets[title][0], wanted))
    table, records = sheets.pop(title)
    if sheets:
        table.notes.append(f"Read the sheet {quoted(title)}, and not {listed(sheets)}")
    return fill(table, records, "row")


def _merit(table: Table, wanted: Sequence[str]) -> tuple[int, bool]:
    return sum(table.lookup(name) is not None for name in wanted), len(table.columns) > 1


def _records(
    source: str, sheet: Any, open_book: Callable[..., Any], merges: Merges
) -> Iterator[Record]:
    """A sheet is read twice over once it shows a formula: openpyxl gives it or its result."""
    results = None
    n_cells = 0
    carried: dict[int, tuple[str, int]] = {}  # column -> a merged cell's text, and its last row
    for number, values in enumerate(_rows(sheet, values_only=True), 1):
        n_cells += len(values) + 1
        if n_cells > MAX_SHEET_CELLS:
            raise InputError(
                f"{source} has more than the limit of {MAX_SHEET_CELLS:,} cells. Save it as CSV."
            )
        if results is None and any(map(_is_formula, filter(None, values))):
            results = islice(_rows(open_book(data_only=True)[sheet.title]), number - 1, None)
        if results is not None:
            values = [_result(source, value, cell) for value, cell in zip(values, next(results))]
        row = ["" if value is None else str(value) for value in values]
        if any(map(str.strip, row)):
            carried = {column: cell for column, cell in carried.items() if cell[1] >= number}
            for column, (text, _) in carried.items():
                row += [""] * (column + 1 - len(row))
                row[column] = text
            carried |= {c: (row[c], last) for c, last in merges.get(number, ()) if c < len(row)}
            yield number, row


def _vertical_merges(path: Path, title: str) -> Merges:
    """From the sheet's XML, since openpyxl lists merges only if it holds every cell in memory."""
    ranges, text = set(), b""
    with zipfile.ZipFile(path) as archive, archive.open(_member(archive, title)) as xml:
        while block := xml.read(BLOCK_BYTES):
            text = text[-100:] + block  # a tag may straddle two blocks
            ranges.update(MERGED_RANGE.findall(text))
    merges: Merges = {}
    for cells in ranges:
        column, first, _, last = range_boundaries(cells.decode())
        if column and first and last and last > first:
            merges.setdefault(first, []).append((column - 1, last))
    return merges


def _member(archive: zipfile.ZipFile, title: str) -> str:
    """The name of a sheet's file within the workbook."""
    book, links = (
        ElementTree.fromstring(archive.read(name))
        for name in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
    )
    sheet = {s.get("name"): s for s in book.findall("{*}sheets/{*}sheet")}[title]
    (link,) = (value for name, value in sheet.items() if name.endswith("}id"))
    target = {element.get("Id"): element.attrib["Target"] for element in links}[link]
    return posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")


def _rows(sheet: Any, *, values_only: bool = False) -> Iterator[Any]:
    sheet.reset_dimensions()  # the size that a sheet claims is often wrong
    return sheet.iter_rows(values_only=values_only)


def _is_formula(value: object) -> bool:
    return value.startswith("=") if isinstance(value, str) else hasattr(value, "ref")


def _result(source: str, formula: object, cell: Any) -> object:
    if formula is not None and cell.value is None and cell.data_type == "n":
        raise InputError(
            f"{source}, cell {cell.coordinate} has a formula that was never calculated. "
            "Open the workbook in a spreadsheet program and save it again."
        )
    return cell.value


def _with_blank_rows(records: Iterator[Record], top: int) -> Iterator[Record]:
    for number, row in records:
        yield from ((blank, []) for blank in range(top + 1, number))
        yield number, row
        top = number


def _padded(records: Iterator[Record], width: int) -> Iterator[Record]:
    return ((number, row + [""] * (width - len(row))) for number, row in records)
