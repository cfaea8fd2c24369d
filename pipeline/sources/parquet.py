"""Parquet, in runs of row groups."""

from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.sources.base import Part, Records, Source, Survey
from pipeline.sources.columnar import seekable, sound_records, sound_schema
from transforms.errors import InputError
from transforms.records import rows_per_batch

PART_ROWS = 500_000
PART_BYTES = 256 << 20
FIRST_BATCH_ROWS = 256


def _open(file: pa.NativeFile) -> pq.ParquetFile:
    # A buffer makes pyarrow stream a column's pages, so a huge row group needs no more memory than a small one.
    return pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True)


def survey(source: Source) -> Survey:
    with seekable(source.file, "Parquet") as file:
        parquet = _open(file)
        schema, metadata = sound_schema(parquet.schema_arrow), parquet.metadata
        parts, first_group, first_row, rows, size = [], 0, 0, 0, 0
        for group in range(metadata.num_row_groups):
            rows, size = rows + metadata.row_group(group).num_rows, size + metadata.row_group(group).total_byte_size
            if rows >= PART_ROWS or size >= PART_BYTES or group + 1 == metadata.num_row_groups:
                parts.append(Part(first_row, range(first_group, group + 1), rows / max(metadata.num_rows, 1), rows))
                first_group, first_row, rows, size = group + 1, first_row + rows, 0, 0
        if first_row != metadata.num_rows:
            raise InputError(f"it is damaged: its row groups have {first_row:,} rows, not {metadata.num_rows:,}.")
    return Survey(schema, {}, tuple(parts) or (Part(groups=range(0)),))


def read(source: Source, survey: Survey, part: Part, needed: Mapping[str, int]) -> Iterator[Records]:
    with seekable(source.file, "Parquet") as file:
        parquet = _open(file)
        nested = any(pa.types.is_nested(kind) for kind in survey.schema.types)
        # pyarrow cannot join the nested columns of two row groups into one batch.
        runs = [[group] for group in part.groups or ()] if nested else [list(part.groups or ())]
        rows, count = FIRST_BATCH_ROWS, 0
        for groups in filter(None, runs):
            for batch in parquet.iter_batches(rows, groups, use_threads=False):
                yield from sound_records(batch)
                # The metadata cannot tell how large rows are once decoded, so each batch sets the size of the next.
                rows, count = min(rows_per_batch(batch), 16 * rows), count + len(batch)
                parquet.reader.set_batch_size(rows)
    if count != (part.rows or 0):  # pyarrow stops at the shortest column without a word.
        raise InputError(f"it is damaged: {count:,} rows could be read where its footer promises {part.rows:,}.")
