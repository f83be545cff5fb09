"""Picture files, which take the place only of those that fastnet drew."""

from pathlib import Path

from fastnet.plumbing.errors import warn
from fastnet.plumbing.files import replacing

FORMATS = ("png", "svg", "pdf")
SIGNATURE = "drawn by fastnet"  # in each file's metadata


def is_ours(path: Path, beside_results: bool) -> bool:
    """beside_results: it lies where fastnet draws by default."""
    if not path.is_file():
        return False
    content = path.read_bytes()
    return SIGNATURE.encode() in content or (beside_results and _is_like_format_1(content))


def _is_like_format_1(content: bytes) -> bool:
    """Those are unsigned, but unlike matplotlib's defaults: undated, or lightly compressed."""
    if content.startswith(b"\x89PNG"):
        return b"Matplotlib" in content and b"IDAT\x78\x5e" in content
    is_dated = b"dc:date" in content or b"CreationDate" in content
    return not content or (b"Matplotlib" in content and not is_dated)  # empty: a write failed


def write_pictures(pictures: dict[Path, bytes], beside_results: bool) -> list[Path]:
    """Returns those that were written."""
    written = []
    for path, content in pictures.items():
        if path.exists() and not is_ours(path, beside_results):
            text = f"{path} was not drawn by fastnet, so it stays. Move it, or draw elsewhere."
            warn(text)
            continue
        with replacing(path) as file:
            file.write(content)
        written.append(path)
    return written
