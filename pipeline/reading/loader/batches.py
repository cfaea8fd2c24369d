"""Padded batches of a split's rows, and an epoch of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.reading.loader.epoch import EpochPlan
from pipeline.reading.loader.padding import IdColumn, joined
from pipeline.reading.loader.token_columns import TokenColumn
from transforms.arrays.ragged import numpy_of, offsets_of
from transforms.rows.token_labels import LABEL_IDS

Batch = dict[str, Any]
Picker = Callable[[np.ndarray], Any]  # From row indexes to a column's values.


def picker(column: pa.ChunkedArray) -> Picker:
    """Numbers and booleans come as an array, unless some are null. Anything else comes as a list."""
    kind = column.type
    if not column.null_count and (pa.types.is_integer(kind) or kind in (pa.float32(), pa.float64(), pa.bool_())):
        return joined(column.chunks, numpy_of(pa.nulls(0, kind)).dtype).take
    # Arrow's `take` would first join the chunks, which copies the column and overflows past 2 GB.
    chunks = column.chunks
    first_rows = offsets_of(np.array([len(chunk) for chunk in chunks], np.int64))

    def pick(rows: np.ndarray) -> list[Any]:
        places = np.searchsorted(first_rows, rows, "right") - 1
        within = rows - first_rows[places]
        return [chunks[place][row].as_py() for place, row in zip(places.tolist(), within.tolist(), strict=True)]

    return pick


def model_inputs(
    columns: Sequence[IdColumn],
    tokens: Sequence[TokenColumn],
    scores: np.ndarray | None,
    rows: np.ndarray,
    multiple: int,
) -> Batch:
    """Ids, attention masks, token columns and, if there are any, `labels`: the scores, or else the tokens' labels."""
    batch: Batch = {}
    for column in columns:
        batch |= column.pad(rows, multiple)
    for token_column in tokens:
        batch[token_column.name] = token_column.pad(rows, batch[token_column.ids.name].shape[1])
    if columns[0].shape.has_answers and LABEL_IDS in batch:
        batch["labels"] = batch.pop(LABEL_IDS)
    elif scores is not None:
        batch["labels"] = scores[rows]
    elif LABEL_IDS in batch:
        batch["labels"] = batch[LABEL_IDS].copy()
    return batch


@dataclass
class Batches(Iterator[Batch]):
    """One rank's batches of an epoch. `len` counts the whole epoch, and `position` is the `start` to resume from."""

    _plan: EpochPlan
    _gather: Callable[[np.ndarray], Batch]
    _tensor: Callable[[np.ndarray], Any]
    _marks_fillers: bool
    position: int

    def __len__(self) -> int:
        return len(self._plan.starts)

    def __next__(self) -> Batch:
        plan = self._plan
        if self.position >= len(plan.starts):
            raise StopIteration
        start, end = plan.starts[self.position], plan.ends[self.position]
        batch = self._gather(plan.order[start:end])
        if self._marks_fillers:
            batch["filler"] = np.arange(start, end) >= plan.first_filler
        self.position += 1
        return {name: self._tensor(part) if isinstance(part, np.ndarray) else part for name, part in batch.items()}
