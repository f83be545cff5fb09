"""The look of the standard figures, which applies only while one is built or saved, and text."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from io import BytesIO
from os import PathLike
from textwrap import wrap
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.textpath import text_to_path

from fastnet.figures.colours import FAINT_INK, INK
from fastnet.figures.pictures import SIGNATURE

SMALL, BODY, TITLE = 8, 9, 12  # points
DPI = 110
# matplotlib's own font has no Chinese, Japanese or Korean, which a data file's name may be in.
FALLBACK_FONTS = {"Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic"}
STYLE: dict[str, Any] = {
    "text.parse_math": False,  # a label with $ in it is text
    "font.family": ["DejaVu Sans", *sorted(FALLBACK_FONTS & set(fontManager.get_font_names()))],
    "font.size": SMALL,
    "text.color": INK,
    "axes.edgecolor": FAINT_INK,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titley": 1.0,  # a fixed place saves measuring every axis at each draw
    "grid.color": "#e8e8e8",
    "lines.linewidth": 1.4,
    "legend.frameon": False,
    "hatch.linewidth": 0.5,
    "figure.dpi": DPI,
    "svg.hashsalt": "fastnet",
}
TEX_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}"}
)


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # a box is drawn in its place
        yield


@styled()
def to_bytes(figure: Figure, file_format: str) -> bytes:
    """The same figure always gives the same bytes."""
    creator = f"{SIGNATURE}, with Matplotlib {matplotlib.__version__}"
    options: dict[str, Any] = {
        "png": {"pil_kwargs": {"compress_level": 3}, "metadata": {"Software": creator}},
        "svg": {"metadata": {"Date": None, "Creator": creator}},
        "pdf": {"metadata": {"CreationDate": None, "Creator": creator}},
    }
    buffer = BytesIO()
    figure.savefig(buffer, format=file_format, **options[file_format])
    return buffer.getvalue()


def _save_with_truetype(figure: Figure, fname: Any, **options: Any) -> None:
    # PdfPages writes its fonts when it closes, and they must be of the kind that its pages use.
    is_file = isinstance(fname, str | PathLike) or hasattr(fname, "write")
    with matplotlib.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42} if is_file else {}):
        type(figure).savefig(figure, fname, **options)


def embed_truetype(figure: Figure) -> None:
    """Journals refuse matplotlib's usual Type 3 fonts, which it chooses only when it saves."""
    figure.savefig = partial(_save_with_truetype, figure)  # type: ignore[method-assign]


class NotebookFigure(Figure):
    """Shows itself in a notebook that has not loaded pyplot."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        embed_truetype(self)

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := BytesIO(), format="png")
        return buffer.getvalue()


class StyledFigure(NotebookFigure):
    def _repr_png_(self) -> bytes:
        return to_bytes(self, "png")


def literal(text: str) -> str:
    """Escaped, so that it is shown as it is. A label that the user sets may still be maths."""
    if matplotlib.rcParams["text.usetex"]:
        return text.translate(TEX_ESCAPES)
    return text.replace("$", r"\$") if matplotlib.rcParams["text.parse_math"] else text


@cache
def inches(text: str, size: float = SMALL, weight: str = "normal") -> float:
    """How wide a line is, with a little over for hinting."""
    font = FontProperties(size=size, weight=weight)
    return 1.05 * text_to_path.get_text_width_height_descent(text, font, ismath=False)[0] / 72


def wrapped(text: str, width: float, size: float = SMALL, weight: str = "normal") -> list[str]:
    """The lines of a text that is to be no wider than `width` inches."""
    characters = int(len(text) * width / max(inches(text, size, weight), 0.01)) if text else 1
    while characters > 1:
        lines = wrap(text, characters)
        if all(inches(line, size, weight) <= width for line in lines):
            return lines
        characters = int(characters * 0.95)
    return list(text)


def line_height(size: float) -> float:
    return 1.35 * size / 72
