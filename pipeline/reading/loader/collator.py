"""Pads rows for torch's DataLoader and transformers' Trainer."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.format.manifest import read_manifest
from pipeline.format.workspace import Workspace
from pipeline.reading.loader.batches import Batch, model_inputs
from pipeline.reading.loader.epoch import require_at_least
from pipeline.reading.loader.padding import RowShape, locate_ids, tensor_maker
from pipeline.reading.loader.split import LazyRow, Split
from pipeline.storage import absolute
from transforms.arrays.ragged import Ragged, offsets_of
from transforms.errors import ConfigError

LABEL_NAMES = ("labels", "label")  # What a user may have renamed the score to, for Trainer.


class Collator:
    """Turns rows of `open_dataset` or `datasets.load_from_disk` into ids, attention masks and `labels`.

    `source` is the dataset's folder or URL, or one of its open splits. `labels=False` leaves the labels out.
    """

    def __init__(
        self,
        source: str | os.PathLike[str] | Split,
        *,
        labels: bool = True,
        pad_to_multiple_of: int = 1,
        tensors: str = "torch",
    ) -> None:
        require_at_least(1, pad_to_multiple_of=pad_to_multiple_of)
        if not isinstance(source, str | os.PathLike | Split):
            raise ConfigError(f"Collator takes a dataset's folder or an open split, not a {type(source).__name__}.")
        if isinstance(source, Split):
            self._shape = source.shape
        else:
            self._shape = RowShape.of(read_manifest(Workspace(absolute(source))))
        self._labels = labels
        self._multiple = pad_to_multiple_of
        self._tensor = tensor_maker(tensors)

    def __call__(self, rows: Sequence[Any]) -> Batch:
        split = rows[0].split if isinstance(rows[0], LazyRow) else None
        if split is not None and all(isinstance(row, LazyRow) and row.split is split for row in rows):
            batch = split.model_inputs(np.array([row.index for row in rows], np.int64), self._multiple)
        else:
            batch = self._from_values(rows)
        return {name: self._tensor(values) for name, values in batch.items() if self._labels or name != "labels"}

    def _from_values(self, rows: Sequence[Mapping[str, Any]]) -> Batch:
        shape, label = self._shape, self._label_in(rows[0])
        needed = [*shape.needed, label] if label else shape.needed
        for name in needed:
            if name not in rows[0]:
                raise ConfigError(
                    f"the rows have no {name!r}. Trainer drops the columns that the model's forward lacks: "
                    "give TrainingArguments(remove_unused_columns=False)."
                )
        lists = [_list_column([row[name] for row in rows]) for name in shape.needed]
        labels = np.array([row[label] for row in rows], np.float32) if label else None
        columns = locate_ids(pa.Table.from_arrays(lists, shape.needed), shape)
        return model_inputs(columns, labels, np.arange(len(rows)), self._multiple)

    def _label_in(self, row: Mapping[str, Any]) -> str | None:
        if not self._labels:
            return None
        for name in LABEL_NAMES:
            if name in row:
                return name
        # A score that the build's mode did not need was never validated, so it is no label.
        return "score" if self._shape.labels else None


def _list_column(rows: Sequence[Any]) -> pa.Array:
    """Each row is a list, or a NumPy or torch vector."""
    vectors = [np.asarray(row, np.int32) for row in rows]
    lengths = np.array([len(vector) for vector in vectors])
    return Ragged(np.concatenate(vectors), offsets_of(lengths)).to_arrow()
