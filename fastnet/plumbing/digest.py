"""The short hash behind every id."""

from hashlib import blake2b


def digest(*parts: str | bytes) -> str:
    """16 hex digits that stand for `parts`, the same on every machine."""
    joined = b"\0".join([part.encode() if isinstance(part, str) else part for part in parts])
    return blake2b(joined, digest_size=8).hexdigest()
