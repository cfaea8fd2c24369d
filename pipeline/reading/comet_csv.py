"""A CSV whose texts stay texts, both for pandas' defaults, with which COMET reads it, and in a spreadsheet.

Quotes protect a text from neither. A leading space does, and XLM-R's tokenizer drops it.
"""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from transforms.arrays.ragged import arrow_of, numpy_of, strings_of
from transforms.fields import SCORES

TEXT_COLUMNS = ("src", "mt", "ref")
# `STR_NA_VALUES` in pandas/_libs/parsers.pyx.
MISSING = (
    "", "#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN", "<NA>", "N/A", "NA",
    "NULL", "NaN", "None", "n/a", "nan", "null",
)  # fmt: skip
FORMULA = r"^[-=+@\t\r\n－＝＋＠]"
NUMBER_OR_BOOLEAN = r"(?i)^[[:space:]]*([-+]?([\d_.]+(e[[:space:]]*[-+]?\d+)?|inf|infinity)|true|false)[[:space:]]*$"
# pandas chooses a column's type anew for each chunk. With up to 15 columns, a chunk is a multiple of this many rows.
CHUNK_ROWS = 1 << 16
NO_BREAK_SPACE = "\xa0"  # pandas reads a number past a plain space, but not past this. To XLM-R they are the same.


def write_csv(batches: Iterable[pa.RecordBatch], rows: int, file: pa.NativeFile) -> None:
    """`rows` is how many the batches hold together."""
    guards = {name: _ChunkGuard(rows) for name in TEXT_COLUMNS}
    for batch in batches:
        columns = []
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            if column.type == pa.string():
                column = _prefixed(column, " ", _needs_space(column, name))
            if name in guards:
                column = _prefixed(column, NO_BREAK_SPACE, guards[name].choose(column))
            columns.append(column)
        options = pyarrow.csv.WriteOptions(include_header=not file.tell())
        pyarrow.csv.write_csv(pa.RecordBatch.from_arrays(columns, batch.schema.names), file, options)


class _ChunkGuard:
    """Follows one column, to find the last text of each chunk that pandas would turn into numbers or booleans."""

    def __init__(self, rows: int) -> None:
        self._rows, self._seen, self._last_word_row = rows, 0, -1

    def choose(self, texts: pa.Array) -> pa.Array:
        """Which of the column's next texts are such."""
        rows = np.arange(self._seen, self._seen + len(texts))
        is_word = ~numpy_of(pc.match_substring_regex(texts, NUMBER_OR_BOOLEAN))
        last_word_rows = np.maximum.accumulate(np.where(is_word, rows, self._last_word_row))
        self._seen += len(texts)
        self._last_word_row = last_word_rows.max(initial=self._last_word_row)
        ends_chunk = ((rows + 1) % CHUNK_ROWS == 0) | (rows + 1 == self._rows)
        chunk_starts = rows - rows % CHUNK_ROWS
        return arrow_of(ends_chunk & (last_word_rows < chunk_starts))


def _needs_space(texts: pa.Array, name: str) -> pa.Array:
    is_formula, is_missing = pc.match_substring_regex(texts, FORMULA), pc.is_in(texts, strings_of(MISSING))
    if name in SCORES:  # Scores that were kept as text should be read as numbers, or as missing.
        return pc.and_not(is_formula, pc.or_(is_missing, pc.match_substring_regex(texts, NUMBER_OR_BOOLEAN)))
    return pc.or_(is_formula, is_missing)


def _prefixed(texts: pa.Array, prefix: str, chosen: pa.Array) -> pa.Array:
    if not chosen.true_count:
        return texts
    return pc.if_else(chosen, pc.binary_replace_slice(texts, 0, 0, prefix), texts)
