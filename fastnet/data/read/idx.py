"""Folders of IDX files, the format of MNIST."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastnet.data.read.limits import check_shape
from fastnet.data.read.streams import read_blocks
from fastnet.plumbing.errors import InputError

UNSIGNED_BYTES = b"\0\0\x08"


class Images(NamedTuple):
    pixels: np.ndarray  # (n, pixels in an image), uint8
    labels: np.ndarray  # (n, 1), uint8


def read_idx_folder(folder: Path) -> tuple[Images, Images | None]:
    """The `train` files, and the `t10k` files where there are any."""
    train = _read_pair(folder, "train")
    if train is None:
        raise InputError(
            f"{folder} is a folder without train-images-idx3-ubyte and train-labels-idx1-ubyte "
            "(gzipped or not). Give a folder of such IDX files, or the path of one data file."
        )
    test = _read_pair(folder, "t10k") or _read_pair(folder, "test")
    if test and test.pixels.shape[1] != train.pixels.shape[1]:
        raise InputError(f"The training and test images in {folder} differ in size.")
    return train, test


def _read_pair(folder: Path, part: str) -> Images | None:
    images, labels = (_find(folder, f"*{part}-{kind}*ubyte*") for kind in ("images", "labels"))
    if images is None and labels is None:
        return None
    if images is None or labels is None:
        lacking = "images" if images is None else "labels"
        raise InputError(f"{folder} has {part} files, but none with the {lacking}. Add it.")
    x, y = _read_array(images), _read_array(labels)
    if y.shape != (len(x), 1):
        raise InputError(
            f"{images} has {len(x):,} images, but {labels.name} has {y.size:,} labels. "
            "Use two files that belong together."
        )
    return Images(x, y)


def _find(folder: Path, pattern: str) -> Path | None:
    paths = sorted(p for p in folder.glob(pattern) if p.is_file() and not p.name.startswith("."))
    if len({path.name.removesuffix(".gz").replace(".", "-") for path in paths}) > 1:
        names = ", ".join(path.name for path in paths)
        raise InputError(f"{folder} holds several data sets ({names}). Give each its own folder.")
    return paths[0] if paths else None


def _read_array(path: Path) -> np.ndarray:
    """(items, bytes per item)."""
    blocks = read_blocks(path)
    content = bytearray(next(blocks, b""))
    start = 4 + 4 * content[3] if len(content) > 3 else 0
    if content[:3] != UNSIGNED_BYTES or not 8 <= start <= len(content):
        raise InputError(f"{path} is not an IDX file of unsigned bytes. Fetch it again.")
    items, *sides = np.frombuffer(content[4:start], ">u4").tolist()
    width = math.prod(sides)
    check_shape(path, items, width)
    for block in blocks:
        content += block
    if len(content) - start != items * width or not items * width:
        raise InputError(
            f"{path} should hold {items:,} items of {width:,} bytes, but has "
            f"{len(content) - start:,} bytes of data. Fetch it again."
        )
    return np.frombuffer(content, np.uint8, offset=start).reshape(items, width)
