"""The built-in data sets that are too large to ship: found on this computer, or fetched once."""

import hashlib
import os
import zlib
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from fastnet.data.read.streams import read_blocks
from fastnet.plumbing.errors import InputError

FILES = (
    "train-images-idx3-ubyte.gz",
    "train-labels-idx1-ubyte.gz",
    "t10k-images-idx3-ubyte.gz",
    "t10k-labels-idx1-ubyte.gz",
)
TIMEOUT_SECONDS = 15


class Download(NamedTuple):
    url: str
    checksums: tuple[str, ...]  # MD5 of each of FILES once unpacked, as mirrors pack differently
    installed: Path | None = None


DOWNLOADS = {
    "mnist": Download(
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        (
            "6bbc9ace898e44ae57da46a324031adb",
            "a25bea736e30d166cdddb491f175f624",
            "2646ac647ad5339dbf082846283269ea",
            "27ae3e4e09519cfbb04c329615203637",
        ),
    ),
    "fashion_mnist": Download(
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        (
            "f4a8712d7a061bf5bd6d2ca38dc4d50a",
            "9018921c3c673c538a1fc5bad174d6f9",
            "8181f5470baa50b63fa0f6fddb340f0a",
            "15d484375f8d13e6eb1aabb0c3f46965",
        ),
        Path("/usr/share/datasets/fashion-mnist"),  # Debian's dataset-fashion-mnist
    ),
}


def downloaded_folder(name: str) -> Path:
    """A folder with the four IDX files of `name`."""
    from platformdirs import user_cache_path

    download = DOWNLOADS[name]
    cache = Path(os.environ.get("FASTNET_DATA_DIR") or user_cache_path("fastnet") / "data") / name
    for folder in (download.installed, cache):
        if folder and all((folder / file).is_file() for file in FILES):
            return folder

    import pooch

    store = pooch.create(cache, download.url, registry=dict.fromkeys(FILES))
    try:
        for file, checksum in zip(FILES, download.checksums):
            store.fetch(file, downloader=partial(_fetch_checked, checksum))
    except (OSError, EOFError, zlib.error) as error:
        package = ", or install Debian's dataset-fashion-mnist" if download.installed else ""
        raise InputError(
            f"Could not download {name} from {download.url} into {cache}: {error}\n"
            f"Put {', '.join(FILES)} in a folder and pass it as --data FOLDER{package}."
        ) from None
    return cache


def _fetch_checked(checksum: str, url: str, temporary: str, store: Any) -> None:
    """pooch gives the file its name only if this returns, so the cache holds no bad copy."""
    import pooch

    pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)(url, temporary, store)
    digest = hashlib.md5(usedforsecurity=False)
    for block in read_blocks(Path(temporary)):
        digest.update(block)
    if digest.hexdigest() != checksum:
        raise OSError(f"{url} does not have the expected checksum.")
