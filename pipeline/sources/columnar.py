"""What the Parquet and Arrow readers share."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator

import pyarrow as pa

from pipeline.sources.base import File
from transforms.errors import InputError

COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5": "zstd"}


@contextlib.contextmanager
def seekable(file: File, kind: str) -> Iterator[pa.NativeFile]:
    """The file's bytes, unpacked to a temporary file if compressed. What pyarrow cannot decode is an `InputError`."""
    if not file.entry.size:
        raise InputError(f"the file is empty, so it is not {kind}.")
    try:
        with file.open() as stored, contextlib.ExitStack() as stack:
            codec = COMPRESSIONS.get(stored.read(2))
            stored.seek(0)
            if codec:
                unpacked = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(pa.CompressedInputStream(stored, codec), unpacked)
                unpacked.seek(0)
            yield pa.PythonFile(unpacked, "r") if codec else stored
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        if getattr(error, "errno", None) or isinstance(error, MemoryError):  # The machine's fault, not the file's.
            raise
        raise InputError(f"it is cut off, damaged or not {kind} ({str(error).strip().splitlines()[0]})") from error
