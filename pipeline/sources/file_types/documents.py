"""WMT's `documents/LP.docs`, whose lines name the domain and the document of each source line."""

import pyarrow as pa
import pyarrow.compute as pc

from transforms.arrays.ragged import arrow_of, numpy_of
from transforms.arrays.texts import readable

COLUMNS = {"doc": pa.string(), "domain": pa.string()}
# WMT puts a tab between the two, and mt-metrics-eval allows any whitespace. A name alone is the document's.
_LINE = r"^(?P<domain>[^\t]*\t+|[^ ]+ +|)(?P<doc>[^\t]*)"


def columns_of(lines: pa.Array) -> dict[str, pa.Array]:
    """What a line does not name is null."""
    parts = pc.extract_regex(pc.utf8_trim(readable(lines), " "), _LINE)
    return {name: _null_if_blank(parts.field(name)) for name in COLUMNS}


def _null_if_blank(names: pa.Array) -> pa.Array:
    trimmed = pc.utf8_trim_whitespace(names)
    is_blank = numpy_of(pc.binary_length(trimmed)) == 0
    return pc.if_else(arrow_of(is_blank), pa.nulls(len(names), pa.string()), trimmed)
