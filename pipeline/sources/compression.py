"""How gzip and zstd files are known."""

import re

COMPRESSED_SUFFIX = re.compile(r"\.(gz|zst|zstd)$", re.IGNORECASE)
_MAGIC = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"\x50\x2a\x4d\x18": "zstd"}  # The last is pzstd's.


def compression_of(opening: bytes) -> str | None:
    """The codec that a file's first four bytes show."""
    return next((codec for magic, codec in _MAGIC.items() if opening.startswith(magic)), None)
