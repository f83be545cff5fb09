"""Built-in data, IDX folders and downloads."""

import gzip
import hashlib
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from fastnet import InputError
from fastnet.data import downloads
from fastnet.data.builtin import BUILT_IN
from fastnet.data.dataset import load_dataset

IMAGES = np.random.default_rng(0).integers(0, 256, (30, 3, 2), np.uint8)
LABELS = np.arange(30, dtype=np.uint8) % 3


@pytest.mark.parametrize("name", ["digits", "wine", "breast_cancer", "diabetes"])
def test_bundled_data_are_scikit_learns(name):
    options = {"scaled": False} if name == "diabetes" else {}
    x, y = getattr(datasets, f"load_{name}")(return_X_y=True, **options)
    train = load_dataset(name, val_fraction=0, standardize=False).split(0, np.float64).train
    # scikit-learn's own versions differ in the last bit of a few of diabetes' cells.
    np.testing.assert_array_max_ulp(np.hstack(train), np.column_stack([x, y]), 1)


def test_built_in_data_keep_the_fingerprints_that_stored_runs_have():
    assert {name: load_dataset(name).fingerprint for name in BUILT_IN} == {
        "digits": "ad65391cc2eb63fe",
        "moons": "3299a6a88a43859e",
        "circles": "52c4527cbc9f1185",
        "spirals": "4a9f3c5ceadec70b",
        "wine": "317772a6c342b0b9",
        "breast_cancer": "0a8efe9b6c228e27",
        "diabetes": "1f981a356f49fd55",
    }


def test_digits_are_divided_by_their_full_scale():
    train = load_dataset(val_fraction=0).split(0, np.float32).train
    np.testing.assert_array_equal(train.x, datasets.load_digits().data / 16)


@pytest.mark.parametrize("name", ["moons", "circles", "spirals"])
def test_curves_can_be_told_apart_but_not_by_a_line(name):
    train, val, _, _ = load_dataset(name).split(0, np.float64)
    assert (len(train.x), len(val.x)) == (1600, 400)
    near, line = (
        model.fit(train.x, train.y[:, 0]).score(*val)
        for model in (KNeighborsClassifier(), LogisticRegression())
    )
    assert near > 0.95 > line


def test_built_in_data_and_arrays_import_nothing_heavy():
    code = (
        "import sys; from fastnet.data.dataset import load_dataset;"
        "[load_dataset(d, val_fraction=0).describe() for d in ('digits', ([[1], [2]], [0, 1]))];"
        "print({'sklearn', 'pandas', 'pyarrow', 'pooch', 'openpyxl'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()


CONTENTS = [idx(array) for array in (IMAGES[:20], LABELS[:20], IMAGES[20:], LABELS[20:])]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "idx").mkdir()
    for name, content in zip(downloads.FILES, CONTENTS):
        (tmp_path / "idx" / name).write_bytes(gzip.compress(content))
    return tmp_path / "idx"


def test_an_idx_folder_brings_its_test_rows(folder):
    (folder / downloads.FILES[0]).unlink()
    (folder / "train-images.idx3-ubyte").write_bytes(CONTENTS[0])
    train, _, test, _ = load_dataset(folder, val_fraction=0).split(0, np.float64)
    np.testing.assert_array_equal(np.vstack([train.x, test.x]), IMAGES.reshape(30, 6) / 255)
    np.testing.assert_array_equal(np.vstack([train.y, test.y])[:, 0], LABELS)
    assert len(test.x) == 10


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CONTENTS[0][:-1], "should hold 20 items of 6 bytes"),
        (idx(IMAGES[:19]), "19 images, but .* has 20 labels"),
        (b"<html>", "not an IDX file"),
        (CONTENTS[0][:4] + b"\xff" * 12, "the limit is"),
    ],
)
def test_a_broken_idx_file_is_refused(folder, content, cause):
    (folder / downloads.FILES[0]).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        load_dataset(folder)


@pytest.fixture
def server(folder, tmp_path, monkeypatch):
    """`folder` on the loopback interface, standing in for MNIST's mirror."""
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    checksums = tuple(hashlib.md5((folder / n).read_bytes()).hexdigest() for n in downloads.FILES)
    mirror = downloads.Download(f"http://127.0.0.1:{server.server_port}/", checksums)
    monkeypatch.setitem(downloads.DOWNLOADS, "mnist", mirror)
    monkeypatch.setenv("FASTNET_DATA_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield server
    stop(server)


def stop(server):
    server.shutdown()
    server.server_close()


def test_a_download_happens_once(server, folder):
    first = load_dataset("mnist")
    stop(server)
    assert (
        first.fingerprint == load_dataset("mnist").fingerprint == load_dataset(folder).fingerprint
    )
    assert first.name == "mnist"


def test_a_wrong_download_is_not_kept(server, folder, tmp_path):
    (folder / downloads.FILES[0]).write_bytes(gzip.compress(idx(IMAGES[10:])))
    with pytest.raises(InputError, match="does not match the known hash"):
        load_dataset("mnist")
    assert list((tmp_path / "cache" / "mnist").iterdir()) == []


def test_offline_the_error_says_how_to_point_at_a_folder(server):
    stop(server)
    with pytest.raises(InputError, match="in a folder and pass it as --data FOLDER"):
        load_dataset("mnist")


def test_an_installed_copy_needs_no_download(server, folder, monkeypatch):
    stop(server)
    installed = downloads.DOWNLOADS["mnist"]._replace(installed=folder)
    monkeypatch.setitem(downloads.DOWNLOADS, "mnist", installed)
    assert load_dataset("mnist").shape(0).n_test == 10
