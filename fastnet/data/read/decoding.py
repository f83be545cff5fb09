"""Which codec turns a file's bytes into text."""

import codecs
from collections import deque
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from fastnet.data.read.streams import read_blocks

UTF_8 = "utf-8-sig"  # with or without a byte-order mark
FALLBACK = "cp1252"  # fits nearly any bytes, so it is only ever a guess
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: UTF_8,
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16's, with which it begins
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


class Decoding(NamedTuple):
    """The user's `encoding`. It is said of the training file, and later files may be UTF-8."""

    encoding: str | None = None
    binding: bool = False


def choose_codec(path: Path, decoding: Decoding) -> str | None:
    """None where nothing tells."""
    start = next(read_blocks(path), b"")
    is_utf_8 = _is_utf_8(path)
    for mark, codec in BYTE_ORDER_MARKS.items():
        if start.startswith(mark):
            return codec
    # The ASCII of UTF-16 and of ISO 2022 is valid UTF-8 too, but for its NULs and escapes.
    may_be_other = decoding.binding or b"\0" in start or b"\x1b" in start
    return UTF_8 if is_utf_8 and not (decoding.encoding and may_be_other) else decoding.encoding


def _is_utf_8(path: Path) -> bool:
    """Reads to the end in any case, so that the size is checked before any parsing."""
    blocks = read_blocks(path)
    try:
        deque(codecs.iterdecode(filterfalse(bytes.isascii, blocks), "utf-8"), maxlen=0)
    except UnicodeDecodeError:
        deque(blocks, maxlen=0)
        return False
    return True
