"""Some of a batch's records, which can still be traced and rejected."""

import numpy as np
import pyarrow as pa

from transforms.arrays.ragged import arrow_of
from transforms.arrays.texts import plain
from transforms.rows.columns import convert, stored_type
from transforms.rows.records import Fault, Records
from transforms.rows.rejects import originals_of


def take_records(records: Records, rows: np.ndarray) -> Records:
    """`rows` are sorted, and include the damaged ones."""
    columns = [takeable(column).take(arrow_of(rows)) for column in records.batch.columns]
    damage = {int(np.searchsorted(rows, row)): cause for row, cause in records.damage.items()}
    lines, originals = None if records.lines is None else records.lines[rows], originals_of(records)
    batch = pa.RecordBatch.from_arrays(columns, records.batch.schema.names)
    return Records(batch, damage, lines, lambda chosen: originals(rows[chosen]), faults_among(records, rows))


def faults_among(records: Records, rows: np.ndarray) -> tuple[Fault, ...]:
    """The faults of a batch that is made of these rows, which may repeat."""
    faults = [fault._replace(rows=np.flatnonzero(np.isin(rows, fault.rows))) for fault in records.faults]
    return tuple(fault for fault in faults if len(fault.rows))


def takeable(column: pa.Array) -> pa.Array:
    """Arrow cannot take from views, even inside a list or a struct."""
    column = plain(column)
    return convert(column, pa.field("", stored_type(column.type))) if pa.types.is_nested(column.type) else column
