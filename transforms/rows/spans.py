"""Spans: the errors that raters have marked in a translation."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.arrays.ragged import Ragged, arrow_of, numpy_of, offsets_of
from transforms.arrays.texts import PLAIN_TYPES, not_utf8, plain, readable
from transforms.fields import fold
from transforms.rows.json_cells import numbers_of, parse_json_cells

POSITIONS, DETAILS = ("start", "end"), ("severity", "category", "rater")
# Positions count code points, `end` is exclusive, and the severity is in lower case.
SPANS = pa.list_(pa.struct(dict.fromkeys(POSITIONS, pa.int32()) | dict.fromkeys(DETAILS, pa.string())))
_AS_JSON = pa.list_(pa.struct(dict.fromkeys(POSITIONS, pa.float64()) | dict.fromkeys(DETAILS, pa.string())))
_NUMBERED_RATER = r'("rater"\s*:\s*)(\d+)'  # Arrow reads no JSON number as text.
_LARGEST_POSITION = 2**31 - 1


def parse_spans(column: pa.Array) -> tuple[pa.ListArray, np.ndarray]:
    """A column of lists of structs, or of those as JSON text, as SPANS; and a mask of the rows that are neither.

    Those rows are null, and a null row holds nothing. Whether a span lies inside its text is not judged.
    """
    column = plain(column)
    is_wrong = np.zeros(len(column), bool)
    if column.type in PLAIN_TYPES and column.null_count < len(column):
        quoted = pc.replace_substring_regex(column.cast(pa.large_binary()), _NUMBERED_RATER, r'\1"\2"')
        column, is_wrong = parse_json_cells(quoted, _AS_JSON)
    present = numpy_of(column.is_valid())
    if not (pa.types.is_list(column.type) or pa.types.is_large_list(column.type)):
        return pa.nulls(len(column), SPANS), is_wrong | present

    items, sizes = column.flatten(), np.where(present, numpy_of(pc.list_value_length(column)), 0)
    owners = np.repeat(np.arange(len(column)), sizes)
    fields = _fields_of(items)
    (start, bad_start), (end, bad_end) = (positions(fields.get(name, pa.nulls(len(items)))) for name in POSITIONS)
    is_wrong[owners[bad_start | bad_end]] = True
    for values in (fields[name] for name in DETAILS if name in fields and fields[name].type in PLAIN_TYPES):
        is_wrong[owners[not_utf8(Ragged.from_arrow(values))]] = True
    severity, category, rater = (_text(fields.get(name), len(items)) for name in DETAILS)
    arrays = [arrow_of(start), arrow_of(end), pc.utf8_lower(pc.utf8_trim_whitespace(severity)), category, rater]
    values = pa.StructArray.from_arrays(arrays, fields=list(SPANS.value_type)).filter(arrow_of(~is_wrong[owners]))
    offsets = arrow_of(offsets_of(np.where(is_wrong, 0, sizes)).astype(np.int32))
    return pa.ListArray.from_arrays(offsets, values, SPANS, mask=arrow_of(is_wrong | ~present)), is_wrong


def rows_with(spans: pa.ListArray, is_chosen: np.ndarray) -> np.ndarray:
    """A mask of the rows of parsed spans that hold a chosen one."""
    return np.diff(offsets_of(is_chosen.astype(np.int64))[numpy_of(spans.offsets)]) > 0


def outside_text(spans: pa.ListArray, text_sizes: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """The rows of parsed spans in which one is no range of the text's code points, and the first such in words."""
    start, end = (numpy_of(spans.values.field(name)) for name in POSITIONS)
    offsets = numpy_of(spans.offsets)
    sizes = np.repeat(text_sizes, np.diff(offsets))
    outside = np.flatnonzero((start < 0) | (start > end) | (end > sizes))
    rows, firsts = np.unique(np.searchsorted(offsets, outside, "right") - 1, return_index=True)
    return rows, [f"{start[at]} to {end[at]}, in {sizes[at]} characters" for at in outside[firsts].tolist()]


def span_bytes(spans: pa.ListArray) -> Ragged:
    """For each row of parsed spans, bytes that are equal where the spans are."""
    numbers = [numpy_of(spans.values.field(name)).astype(np.uint64) for name in POSITIONS]
    numbers += [Ragged.from_arrow(spans.values.field(name)).hashes() for name in DETAILS]
    records = np.stack(numbers, axis=1).view(np.uint8)
    return Ragged(records.ravel(), numpy_of(spans.offsets).astype(np.int64) * records.shape[1])


def positions(values: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The values as int32, and a mask of those that are no such number."""
    if not (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
        return np.zeros(len(values), np.int32), np.ones(len(values), bool)
    numbers = numbers_of(values.cast(pa.float64(), safe=False))
    is_wrong = ~((numbers == np.floor(numbers)) & (np.abs(numbers) < _LARGEST_POSITION))
    return np.where(is_wrong, 0, numbers).astype(np.int32), is_wrong


def _fields_of(items: pa.Array) -> dict[str, pa.Array]:
    if not pa.types.is_struct(items.type):
        return {}
    return {fold(field.name): plain(values) for field, values in zip(items.type, items.flatten(), strict=True)}


def _text(values: pa.Array | None, count: int) -> pa.Array:
    if values is None or pa.types.is_nested(values.type):
        return pa.nulls(count, pa.string())
    return readable(values) if values.type in PLAIN_TYPES else values.cast(pa.string())
