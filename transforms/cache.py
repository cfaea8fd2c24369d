"""An optional on-disk cache for compiled code and prepared tables. Losing or damaging it costs only time."""

import contextlib
import functools
import os
import pickle
import re
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
import xxhash

T = TypeVar("T")
CHECKSUM_BYTES = 16
MAX_BYTES = 1 << 30
ENTRY = re.compile(r"[a-z]+-[0-9a-f]{32}")


def digest(*parts: object) -> str:
    """A content key for bytes, and for values whose repr is stable."""
    hasher = xxhash.xxh3_128()
    for part in parts:
        hasher.update(xxhash.xxh3_128_digest(part if isinstance(part, bytes) else ascii(part).encode()))
    return hasher.hexdigest()


@functools.cache
def source_digest(*paths: Path) -> str:
    """A key for the Python source in these files and folders."""
    files = [file for path in paths for file in (sorted(path.rglob("*.py")) if path.is_dir() else [path])]
    return digest(*(file.read_bytes() for file in files))


def folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("TERCET_CACHE") or Path(home, "tercet"))


def cached_for_encoder(name: str, key: object, make: Callable[[], T]) -> T:
    """`cached`, for what the encoders work out from a tokenizer: a change to their code starts afresh."""
    here = Path(__file__).parent
    # Environments share the cache, and NumPy 1 cannot unpickle the arrays of NumPy 2.
    return cached(name, digest(key, np.__version__, source_digest(here / "encoders", here / "native")), make)


def cached(name: str, key: str, make: Callable[[], T]) -> T:
    """The stored value for `key`, or else `make()`, stored for next time."""
    path = folder() / f"{name}-{key}"
    with contextlib.suppress(OSError):
        stored = memoryview(path.read_bytes())
        if stored[:CHECKSUM_BYTES] == xxhash.xxh3_128_digest(stored[CHECKSUM_BYTES:]):
            return pickle.loads(stored[CHECKSUM_BYTES:])
    value = make()
    payload = pickle.dumps(value, protocol=5)
    draft = path.with_name(f".{uuid.uuid4().hex}")
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft.write_bytes(xxhash.xxh3_128_digest(payload) + payload)
        draft.replace(path)
        _trim(path.parent)
    except OSError:
        with contextlib.suppress(OSError):
            draft.unlink()
    return value


def _trim(home: Path) -> None:
    """Drop the entries that were read longest ago, until the rest fit the bound."""
    entries = [(path.stat(), path) for path in home.iterdir() if ENTRY.fullmatch(path.name)]
    size = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_atime):
        size += status.st_size
        if size > MAX_BYTES:
            path.unlink()
