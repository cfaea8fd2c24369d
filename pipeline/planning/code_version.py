"""The version of the code, as far as reuse and workers are concerned."""

import functools
import importlib.metadata
import unicodedata
from pathlib import Path

import pipeline
import transforms
from transforms.cache import digest, source_digest

PACKAGES = (Path(pipeline.__file__).parent, Path(transforms.__file__).parent)
SHARD_LIBRARIES = ("pyarrow", "sentencepiece", "tokenizers", "transformers")


@functools.cache
def library_version(name: str) -> str:
    return importlib.metadata.version(name)


def code_version() -> str:
    """Changes with any of our code, and with the libraries that decide a shard's bytes."""
    return digest(source_digest(*PACKAGES), unicodedata.unidata_version, *map(library_version, SHARD_LIBRARIES))
