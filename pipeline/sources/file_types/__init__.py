"""The file types, each read by a module that follows `base.Reader`."""

import importlib
from typing import cast

from pipeline.sources.compression import COMPRESSED_SUFFIX
from pipeline.sources.source import Reader

# File type: its module, and the extensions that stand for it.
READERS = {
    "parquet": ("parquet", ("parquet", "pq", "parq")),
    "arrow": ("arrow", ("arrow", "arrows", "feather", "ipc")),
    "jsonl": ("jsonl", ("jsonl", "ndjson", "json")),
    "csv": ("delimited", ("csv",)),
    "tsv": ("delimited", ("tsv", "tab")),
    "aligned": ("aligned", ()),
}
FILE_TYPES = [name for name, (_, extensions) in READERS.items() if extensions]


def reader_for(file_type: str) -> Reader:
    return cast(Reader, importlib.import_module(f"{__name__}.{READERS[file_type][0]}"))


def extension_of(name: str) -> str:
    """The last extension that is not a compression's, in lower case."""
    return COMPRESSED_SUFFIX.sub("", name.lower()).rpartition("/")[2].rpartition(".")[2]


def type_of(name: str) -> str | None:
    return next((kind for kind, (_, extensions) in READERS.items() if extension_of(name) in extensions), None)
