"""Delimited and space-aligned text -> a Table."""

import csv
import io
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from pathlib import Path

from fastnet.data.read.decoding import FALLBACK, Decoding, choose_codec
from fastnet.data.read.large_text import read_regular_columns
from fastnet.data.read.notation import is_number
from fastnet.data.read.placement import Trained, body_of, usual_width
from fastnet.data.read.records import Record, fill, outline
from fastnet.data.read.streams import open_unpacked
from fastnet.data.read.table import Table
from fastnet.plumbing.errors import InputError

SEPARATORS = "\t;|, :^~\x1f"  # on equal evidence the earlier wins; a space stands for any gap
NO_SEPARATOR = SEPARATORS[-1]  # which no typed cell holds
SAMPLE_CHARACTERS = 2**18
SAMPLE_LINES = 1000
FEWEST_SAMPLE_LINES = 8
LONGEST_LINE = 2**22


def read_text(
    path: Path,
    wanted: Sequence[str],
    verbatim: Sequence[str],
    decoding: Decoding,
    trained: Trained | None,
) -> Table:
    known = choose_codec(path, decoding)
    encoding = known or FALLBACK

    def lines() -> Iterator[str]:
        with io.TextIOWrapper(open_unpacked(path), encoding, newline="") as text:
            while line := text.readline(LONGEST_LINE):
                if len(line) == LONGEST_LINE:
                    raise InputError(
                        f"{path} has a line past the limit of {LONGEST_LINE:,} characters. "
                        "Save it with one row on each line."
                    )
                yield line

    try:
        head, is_whole = _head(lines())
        is_one_column = trained and head and trained.is_a_whole_cell(head[0])
        separator = NO_SEPARATOR if is_one_column else _separator(head)
        width = _full_width(head) if separator == "\t" else None

        def records(with_blank: bool = False) -> Iterator[Record]:
            return _without_doubled_tabs(_records(path, lines(), separator, with_blank), width)

        sample = _sample(records(), None if is_whole else len(head))
        _refuse_quoted_lines(path, head, sample)
        table, placement = outline(str(path), sample, wanted, separator, trained)
        if not known:
            table.doubt = (
                f"The file is not UTF-8, so it was read as {FALLBACK}. If its text looks garbled, "
                "name its encoding, as in --encoding gbk"
            )
            table.notes.append(table.doubt)

        def data() -> Iterator[Record]:
            if trained:
                return _with_blank_rows(records(True), sample, placement.start, len(table.columns))
            return islice(records(), placement.start, None)

        def ends_blank(n_rows: int) -> bool:
            last = deque((line for line in lines() if line.strip("\r\n")), n_rows)
            return not any(_records(path, last, separator))

        body = sample[placement.start :]
        # Arrow skips empty lines, and whatever lies above the first row that has a value.
        may_lose_rows = trained and (len(table.columns) == 1 or next(data()) != body[0])
        if not (is_whole or separator == " " or may_lose_rows):
            columns = read_regular_columns(path, encoding, table, body, verbatim, ends_blank)
            if columns:
                table.columns = columns
                table.place = lambda row: f"line {next(islice(data(), row, None))[0]}"
                return table
        return fill(table, data(), "line")
    except UnicodeError:
        raise _not_text(path, known) from None


def _refuse_quoted_lines(path: Path, head: list[str], sample: list[Record]) -> None:
    """A spreadsheet saves a table so after opening it with the wrong separator."""
    cells = [row[0] for _, row in sample if len(row) == 1]
    if len(cells) < max(2, len(sample)) or not head[sample[0][0] - 1].startswith('"'):
        return
    if any(all(separator in cell for cell in cells) for separator in "\t;|,"):
        raise InputError(
            f"{path}, line {sample[0][0]}: each whole line is in quotes, which makes it one cell. "
            "Remove the quotes around the lines, or split the column in a spreadsheet (Text to "
            "Columns) and save it again."
        )


def _not_text(path: Path, codec: str | None) -> InputError:
    tried = codec.removesuffix("-sig") if codec else f"UTF-8 or {FALLBACK}"
    return InputError(
        f"{path} is not text in {tried}, nor an xlsx, parquet or npz file. Name its encoding, as "
        "in --encoding gbk or --encoding utf-16-le, or save it as CSV in UTF-8."
    )


def _head(lines: Iterator[str]) -> tuple[list[str], bool]:
    """The first lines, and whether they are all."""
    head, size = [], 0
    for line in lines:
        if line.count("\0") > len(line) // 3 and line.strip("\0\r\n"):
            raise UnicodeError
        head.append(line)
        size += len(line)
        if len(head) >= (FEWEST_SAMPLE_LINES if size > SAMPLE_CHARACTERS else SAMPLE_LINES):
            return head, False
    return head, True


def _sample(records: Iterator[Record], last_line: int | None) -> list[Record]:
    sample = []
    for record in records:
        sample.append(record)
        if last_line and record[0] >= last_line and len(sample) >= FEWEST_SAMPLE_LINES:
            break
    return sample


def _split(lines: Iterable[str], separator: str, *, strict: bool = False) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _separator(head: list[str]) -> str:
    """The one that cuts rows to one width, and into numbers rather than into further lists."""
    if head and (first := head[0].strip('"\r\n')).startswith("sep=") and len(first) == 5:
        return first[-1]  # a line that Excel obeys
    text = "".join(head)

    def merit(separator: str) -> float:
        try:
            rows = body_of([row for row in _split(head, separator) if "".join(row).strip()])
        except csv.Error:
            return 0
        if not rows or (width := usual_width(rows)) < 2:
            return 0
        regular = [row for row in rows if len(row) == width]
        cells = [cell.strip() for row in regular for cell in row[:100]]
        tidiness = sum(1 if is_number(c) else -any(s in c for s in "\t;|,") for c in cells)
        return len(regular) / len(rows) + 0.5 * tidiness / len(cells)

    return max((s for s in SEPARATORS if s in text), key=merit, default=",")


def _full_width(head: list[str]) -> int | None:
    """How many cells the rows of a tab file have where none is empty."""
    rows = body_of([line.rstrip("\r\n").split("\t") for line in head if line.strip()])
    full = [row for row in rows if len(row) > 1 and all(row)]
    return usual_width(full) if full else None


def _without_doubled_tabs(records: Iterator[Record], width: int | None) -> Iterator[Record]:
    """Tabs also line columns up. A row that is full without its empty cells has no gaps."""
    for line, row in records:
        if width and len(row) > width == len(row) - row.count(""):
            row = list(filter(None, row))
        yield line, row


def _with_blank_rows(
    records: Iterator[Record], sample: list[Record], start: int, width: int
) -> Iterator[Record]:
    """The data, from sample[start]. An empty line is a row only where that is how a gap looks."""
    is_double_spaced = all(below[0] > above[0] + 1 for above, below in pairwise(sample))
    fewest_cells = 0 if width == 1 and not is_double_spaced else width
    top = sample[start - 1][0] if start else 0
    blank: list[Record] = []
    for line, row in records:
        if line > top and any(map(str.strip, row)):
            yield from (*blank, (line, row))
            blank = []
        elif line > top and len(row) >= fewest_cells:
            blank.append((line, [""] * width))


def _records(
    path: Path, lines: Iterable[str], separator: str, with_blank: bool = False
) -> Iterator[Record]:
    """The rows, each with the line on which it starts."""
    pending: list[str] = []

    def remembered() -> Iterator[str]:
        for text in lines:
            pending.append(text)
            yield text

    line = 1
    try:
        for row in _split(remembered(), separator):
            if len(pending) > 1:  # a quote that is left open would swallow whole rows unseen
                next(_split(pending, separator, strict=True))
            if (with_blank or any(map(str.strip, row))) and not (row and row[0].startswith("```")):
                yield line, row
            line += len(pending)
            pending.clear()
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: a quote is left open, or a cell is too long ({error}). Close "
            "the quote or remove it."
        ) from None
