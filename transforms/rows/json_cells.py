"""Cells that hold JSON text, parsed by Arrow all at once."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.arrays.ragged import Ragged, numpy_of, strings_of

KEY = "value"


def parse_json_cells(cells: pa.Array, kind: pa.DataType) -> tuple[pa.Array, np.ndarray]:
    """The values, and a mask of the cells that are not JSON of that type. Those, and blank ones, are null.

    An object's keys that the type lacks are ignored, and those that the object lacks are null.
    """
    if not len(cells):
        return pa.nulls(0, kind), np.zeros(0, bool)
    opening, closing, null, nothing = strings_of([f'{{"{KEY}":', "}\n", "null", ""]).cast(pa.large_binary())
    cells = pc.replace_substring(pc.replace_substring(cells.cast(pa.large_binary()), "\n", " "), "\r", " ")
    is_blank = pc.or_kleene(cells.is_null(), pc.match_substring_regex(cells, r"^\s*$"))
    lines = pc.binary_join_element_wise(opening, pc.if_else(is_blank, null, cells), closing, nothing)
    parts, is_wrong = list[pa.Array](), np.zeros(len(cells), bool)
    pending = [range(len(cells))]
    while pending:  # Arrow stops at the first fault, so a run with one is halved until the fault stands alone.
        rows = pending.pop()
        values = _parsed(lines[rows.start : rows.stop], kind)
        if values is not None:
            parts += values.chunks
        elif len(rows) == 1:
            parts.append(pa.nulls(1, kind))
            is_wrong[rows.start] = True
        else:
            pending += [rows[len(rows) // 2 :], rows[: len(rows) // 2]]
    return pa.concat_arrays(parts), is_wrong


def numbers_of(values: pa.Array) -> np.ndarray:
    """A float64 array as NumPy's, with NaN for null."""
    return np.where(numpy_of(values.is_valid()), numpy_of(values), np.nan)


def _parsed(lines: pa.Array, kind: pa.DataType) -> pa.ChunkedArray | None:
    from pyarrow import json

    data = pa.py_buffer(Ragged.from_arrow(lines).flat)
    reading = json.ReadOptions(use_threads=False, block_size=data.size + 1)
    parsing = json.ParseOptions(pa.schema({KEY: kind}), unexpected_field_behavior="ignore")
    try:
        values = json.read_json(pa.BufferReader(data), reading, parsing)[KEY]
        values.validate(full=True)
    except pa.ArrowInvalid:
        return None
    return values if len(values) == len(lines) else None  # A cell can close the object and open another.
