"""Tables and texts as the lines of a file."""

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.reading.comet_csv import FORMULA
from transforms.arrays.ragged import Ragged

CHUNK_ROWS = 1 << 14


def write_tsv(table: pa.Table, file: pa.NativeFile) -> None:
    """With a header. A text that a spreadsheet would run gets a space before it, and is quoted only if it must be."""
    file.write(("\t".join(table.column_names) + "\n").encode())
    columns = [_as_cells(column) if column.type == pa.string() else column for column in table.columns]
    write_lines(pa.table(columns, table.column_names), file)


def write_lines(table: pa.Table, file: pa.NativeFile) -> None:
    """Each row's values as they are, between tabs. A null is empty."""
    for batch in table.to_batches(CHUNK_ROWS):
        cells = [column.cast(pa.large_string()).fill_null("") for column in batch.columns]
        tab, newline, nothing = pa.array(["\t", "\n", ""], pa.large_string())
        lines = pc.binary_join_element_wise(pc.binary_join_element_wise(*cells, tab), newline, nothing)
        file.write(pa.py_buffer(Ragged.from_arrow(lines).flat))


def _as_cells(column: pa.ChunkedArray) -> pa.Array:
    encoded = column.combine_chunks().dictionary_encode()  # Names repeat, so each is looked at once.
    texts = encoded.dictionary
    texts = pc.if_else(pc.match_substring_regex(texts, FORMULA), pc.binary_replace_slice(texts, 0, 0, " "), texts)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(texts, r'[\t\r\n"]'), quoted, texts).take(encoded.indices)
