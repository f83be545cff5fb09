"""An .npz file gives back what was written, or is refused."""

import io
import zipfile
from contextlib import suppress

import numpy as np
import pytest

import fastnet
from fastnet.plumbing.archives import read_arrays
from fastnet.store.states import Shelf
from fastnet.training.snapshot import Snapshot

# The first is longer than what zipfile reads ahead, and the second's entry has 64 bytes.
ARRAYS = {"weights_1": np.arange(3000.0).reshape(30, 100), "first_biases_1": np.ones(3), "x": 7}


def archive():
    np.savez(file := io.BytesIO(), **ARRAYS)
    return file.getvalue()


@pytest.mark.filterwarnings("ignore")  # of spoilt headers
def test_no_flipped_bit_changes_what_is_read():
    whole, n_read = archive(), 0
    for place in [*range(200), *range(-250, 0)]:
        for bit in range(8):
            spoilt = bytearray(whole)
            spoilt[place] ^= 1 << bit
            with suppress(ValueError):
                np.testing.assert_equal(read_arrays(io.BytesIO(spoilt)), ARRAYS)
                n_read += 1
    assert 0 < n_read < 1800  # dates and the like do not matter


def test_a_state_that_does_not_fit_in_memory_is_not_taken_for_damaged(tmp_path, monkeypatch):
    def no_room(*arguments, **options):
        raise MemoryError

    settings = {"data": "moons", "seeds": 1, "out": tmp_path, "quiet": True}
    fastnet.run_sweep(**settings, steps=5, keep_weights="last")
    [kept] = tmp_path.glob("weights/*.npz")
    monkeypatch.setattr(np.lib.format, "read_array", no_room)
    with pytest.raises(MemoryError):
        fastnet.run_sweep(**settings, steps=9)
    assert kept.exists()


@pytest.mark.parametrize(
    "method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA, zipfile.ZIP_ZSTANDARD]
)
def test_a_state_that_names_the_wrong_compression_is_damaged(tmp_path, method):
    shelf = Shelf(tmp_path)
    shelf.put("run", 1, Snapshot({"weights_1": np.arange(9000.0)}, {}))
    shelf.save()
    spoilt = bytearray((path := tmp_path / "run-1.npz").read_bytes())
    spoilt[spoilt.rindex(b"PK\1\2") + 10] = method
    path.write_bytes(spoilt)
    with pytest.warns(UserWarning, match="is damaged"):
        assert shelf.get("run", 1) is None


@pytest.mark.parametrize(
    ("record", "place", "byte"),
    [(b"PK\1\2", 10, zipfile.ZIP_BZIP2), (b"PK\5\6", 19, 1)],
    ids=["compression", "offset"],
)
def test_a_spoilt_directory_is_reported_as_damage_to_a_network_or_data(
    tmp_path, record, place, byte
):
    fastnet.Network([2, 3, 1]).save(path := tmp_path / "network.npz")
    spoilt = bytearray(path.read_bytes())
    spoilt[spoilt.rindex(record) + place] = byte
    path.write_bytes(spoilt)
    with pytest.raises(fastnet.InputError, match="is damaged"):
        fastnet.Network.load(path)
    with pytest.raises(fastnet.InputError, match="Could not read"):
        fastnet.load_dataset(path)
