"""Parquet, in runs of row groups."""

from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.sources.base import BATCH_BYTES, Part, Records, Source, Survey
from pipeline.sources.columnar import seekable
from transforms.records import MAX_BATCH_ROWS

PART_ROWS = 500_000
PART_BYTES = 256 << 20
FIRST_BATCH_ROWS = 256


def _open(file: pa.NativeFile) -> pq.ParquetFile:
    # A buffer makes pyarrow stream a column's pages, so a huge row group needs no more memory than a small one.
    return pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True)


def survey(source: Source) -> Survey:
    with seekable(source.file, "Parquet") as file:
        parquet = _open(file)
        schema, metadata = parquet.schema_arrow, parquet.metadata
        parts, first_group, first_row, rows, size = [], 0, 0, 0, 0
        for group in range(metadata.num_row_groups):
            rows, size = rows + metadata.row_group(group).num_rows, size + metadata.row_group(group).total_byte_size
            if rows >= PART_ROWS or size >= PART_BYTES or group + 1 == metadata.num_row_groups:
                parts.append(Part(first_row, range(first_group, group + 1), rows / max(metadata.num_rows, 1), rows))
                first_group, first_row, rows, size = group + 1, first_row + rows, 0, 0
    return Survey(schema.remove_metadata(), {}, tuple(parts) or (Part(groups=range(0)),))


def read(source: Source, survey: Survey, part: Part, needed: Mapping[str, int]) -> Iterator[Records]:
    with seekable(source.file, "Parquet") as file:
        parquet = _open(file)
        nested = any(pa.types.is_nested(kind) for kind in survey.schema.types)
        # pyarrow cannot join the nested columns of two row groups into one batch.
        runs = [[group] for group in part.groups or ()] if nested else [list(part.groups or ())]
        rows = FIRST_BATCH_ROWS
        for groups in filter(None, runs):
            for batch in parquet.iter_batches(rows, groups, use_threads=False):
                # The metadata cannot tell how large rows are once decoded, so each batch sets the size of the next.
                rows = max(1, min(BATCH_BYTES * len(batch) // (batch.nbytes + 1), 16 * rows, MAX_BATCH_ROWS))
                parquet.reader.set_batch_size(rows)
                yield Records(batch)
