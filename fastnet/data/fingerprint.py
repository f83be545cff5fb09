"""A hash of all that can reach a network, and so not of how names and labels are spelled."""

import hashlib
import json

import numpy as np

from fastnet.data.examples import Numbered, Sources, blocks, canonical
from fastnet.data.far_out import Fence
from fastnet.data.read.spelling import key


def fingerprint(
    sources: Sources, full_scale: float | None, split_basis: bytes, fences: list[Fence]
) -> str:
    """Whatever a table lacks adds nothing here, so that its stored runs keep their ids."""
    digest = hashlib.sha256(_source_digest(sources.data, full_scale, held_out=False) + split_basis)
    for role, source in ((b"val", sources.val), (b"test", sources.test)):
        if source:
            digest.update(role + _source_digest(source, full_scale, held_out=True))
    if fences:
        digest.update(json.dumps(fences).encode())
    return digest.hexdigest()[:16]


def _source_digest(source: Numbered, full_scale: float | None, held_out: bool) -> bytes:
    (numbers, texts), y = source
    # Rows from another source meet the training levels by name, so there the names count.
    levels = [text.names if held_out else list(map(key, text.levels)) for text in texts]
    digest = hashlib.sha256(json.dumps([numbers.shape, y.shape, levels, full_scale]).encode())
    for values in (numbers, y, *(text.codes[:, None] for text in texts)):
        for rows in blocks(*values.shape):
            block = values[rows]
            if not (full_scale and block.dtype == np.uint8):  # pixels are 8 times quicker as bytes
                block = canonical(block)
            digest.update(np.ascontiguousarray(block).data)
    return digest.digest()
