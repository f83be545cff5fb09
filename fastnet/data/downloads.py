"""The built-in data sets that are too large to ship: found on this computer, or fetched once."""

import os
from pathlib import Path
from typing import NamedTuple

lazy import pooch
lazy from platformdirs import user_cache_path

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
    checksums: tuple[str, ...]  # the published MD5 of each of FILES
    installed: Path | None = None


DOWNLOADS = {
    "mnist": Download(
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        (
            "f68b3c2dcbeaaa9fbdd348bbdeb94873",
            "d53e105ee54ea40749a09fcbcd1e9432",
            "9fb629c4189551a2d022fa330f9573f3",
            "ec29112dd5afa0611ce80d1b7f02629c",
        ),
    ),
    "fashion_mnist": Download(
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        (
            "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
            "25c81989df183df01b3e8a0aad5dffbe",
            "bef4ecab320f06d8554ea6380940ec79",
            "bb300cfdad3c16e7a12a480ee83cd310",
        ),
        Path("/usr/share/datasets/fashion-mnist"),  # Debian's dataset-fashion-mnist
    ),
}


def _cache(name: str) -> Path:
    return Path(os.environ.get("FASTNET_DATA_DIR") or user_cache_path("fastnet") / "data") / name


def folder_at_hand(name: str) -> Path | None:
    folders = filter(None, (DOWNLOADS[name].installed, _cache(name)))
    return next((f for f in folders if all((f / file).is_file() for file in FILES)), None)


def downloaded_folder(name: str) -> Path:
    """A folder with the four IDX files of `name`."""
    if folder := folder_at_hand(name):
        return folder
    download, cache = DOWNLOADS[name], _cache(name)

    downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
    try:
        for file, checksum in zip(FILES, download.checksums):
            pooch.retrieve(
                download.url + file, f"md5:{checksum}", file, cache, downloader=downloader
            )
    except (OSError, ValueError) as error:  # ValueError for a wrong checksum
        package = ", or install Debian's dataset-fashion-mnist" if download.installed else ""
        raise InputError(
            f"Could not download {name} from {download.url} into {cache}: {error}\n"
            f"Put {', '.join(FILES)} in a folder and pass it as --data FOLDER{package}."
        ) from None
    return cache
