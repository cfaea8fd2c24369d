"""The checksum of a file."""

import pyarrow as pa
import xxhash

BLOCK_BYTES = 1 << 19  # Stays in the processor's cache between being read and being hashed.


def checksum(file: pa.NativeFile) -> str:
    """XXH3-128 of the rest of the file, in hex."""
    hasher = xxhash.xxh3_128()
    while block := file.read_buffer(BLOCK_BYTES):
        hasher.update(block)
    return hasher.hexdigest()
