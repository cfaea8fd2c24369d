"""An MQM file's texts, apart from the marks around their errors."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.arrays.ragged import Ragged, arrow_of, repeat_text
from transforms.arrays.texts import PLAIN_TYPES, plain
from transforms.native.kernels.constants import PADDING
from transforms.native.loader import kernels


@dataclass(frozen=True)
class Unmarked:
    """Raters mark an omission on a space that they add, so a text's trailing whitespace is kept apart."""

    original: pa.Array
    pieces: Ragged  # Each text's body, and then its trailing whitespace.
    characters: np.ndarray  # In each body.
    span_counts: np.ndarray
    spans: np.ndarray  # By span: its start and its end.

    @property
    def bodies(self) -> Ragged:
        return self.pieces.take(np.arange(0, len(self.pieces), 2))

    @property
    def tails(self) -> pa.Array:
        return self.pieces.to_arrow().take(arrow_of(np.arange(1, len(self.pieces), 2)))

    def texts(self, tails: pa.Array | None = None) -> pa.Array:
        """The texts, with other trailing whitespace if that is given. What is null, or is no text, stays as it was."""
        if self.original.type not in PLAIN_TYPES:
            return self.original
        if tails is None:
            texts = Ragged(self.pieces.values, self.pieces.offsets[::2].copy()).to_arrow()
        else:
            nothing = repeat_text("", 1).cast(pa.large_binary())[0]
            texts = pc.binary_join_element_wise(self.bodies.to_arrow(), tails.cast(pa.large_binary()), nothing)
        if self.original.null_count:
            texts = pc.if_else(self.original.is_valid(), texts, pa.nulls(len(texts), texts.type))
        return texts.view(pa.large_string())


def unmark(column: pa.Array) -> Unmarked:
    column, rows = plain(column), len(column)
    is_text = column.type in PLAIN_TYPES
    texts = Ragged.from_arrow(column if is_text else pa.nulls(rows, pa.string())).padded()
    size = len(texts.flat)
    pieces = Ragged(np.empty(size + PADDING, np.uint8), np.empty(2 * rows + 1, np.int64))
    characters, span_counts = np.empty(rows, np.int32), np.empty(rows, np.int32)
    spans = np.empty((size // 3 + 1, 2), np.int32)
    kernel = kernels("pipeline.ratings.kernels.marks").unmark
    found = kernel(texts.values, texts.offsets, rows, pieces.values, pieces.offsets, characters, span_counts, spans)
    return Unmarked(column, pieces, characters, span_counts, spans[:found].copy())
