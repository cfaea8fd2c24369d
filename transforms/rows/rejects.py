"""Rejected records, with what is needed to find and recover them."""

import functools
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from transforms.arrays.ragged import Ragged, arrow_of
from transforms.arrays.texts import plain
from transforms.rows.columns import Columns, carried_arrays, index_fields, to_json
from transforms.rows.python_values import python_values
from transforms.rows.records import Origin, Records
from transforms.rows.validate import Verdicts

REJECT_SCHEMA = pa.schema(
    {
        "origin_file": pa.string(),
        "origin_row": pa.int64(),
        "line": pa.int64(),
        "reason": pa.string(),
        "column": pa.string(),
        "message": pa.string(),
        "record": pa.large_binary(),
    }
)


def reject_batch(records: Records, origin: Origin, verdicts: Verdicts) -> pa.RecordBatch:
    rows, causes = verdicts.rejects()
    lines = pa.nulls(len(rows), pa.int64()) if records.lines is None else arrow_of(records.lines[rows].astype(np.int64))
    originals = originals_of(records)(rows)
    arrays = [*origin.columns(rows), lines, *causes, originals.cast(pa.large_binary())]
    return pa.RecordBatch.from_arrays(arrays, schema=REJECT_SCHEMA)


def with_indexes(
    rejects: pa.RecordBatch, records: Records, columns: Columns, schema: pa.Schema, verdicts: Verdicts
) -> pa.RecordBatch:
    """The rejects with `hyp_index` and `ref_index`, where the dataset's `schema` has them."""
    if fields := index_fields(schema):
        rows, _ = verdicts.rejects()
        for field, values in zip(fields, carried_arrays(records.batch, columns, fields, rows), strict=True):
            rejects = rejects.append_column(field, values)
    return rejects


def originals_of(records: Records) -> Callable[[np.ndarray], pa.Array]:
    """What gives some of these rows as they were read."""
    return records.originals or functools.partial(as_json, records.batch)


def as_json(batch: pa.RecordBatch, rows: np.ndarray) -> pa.Array:
    """Each row as a JSON object, in which text keeps its original bytes even if they are not UTF-8."""
    values = [python_values(plain(column), rows) for column in batch.columns]
    records = (to_json(dict(zip(batch.schema.names, row, strict=True))) for row in zip(*values, strict=True))
    return Ragged.from_bytes([record.encode(errors="surrogateescape") for record in records]).to_arrow()
