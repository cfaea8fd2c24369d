"""Pads rows for torch's DataLoader and transformers' Trainer."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.format.manifest import read_manifest
from pipeline.format.workspace import Workspace
from pipeline.reading.loader.batches import Batch, model_inputs
from pipeline.reading.loader.comet_form import choose_form
from pipeline.reading.loader.epoch import require_at_least
from pipeline.reading.loader.formats import FormatColumns, stored_names, suffixed_inputs
from pipeline.reading.loader.padding import RowShape, tensor_maker
from pipeline.reading.loader.split import LazyRow, Split
from pipeline.reading.loader.token_columns import TOKEN_VALUES, token_value
from pipeline.storage import absolute
from transforms.arrays.ragged import Ragged, offsets_of
from transforms.errors import ConfigError
from transforms.rows.token_labels import HYP_OFFSETS, LABEL_IDS, offsets_array

LABEL_NAMES = ("labels", "label")  # What a user may have renamed the score or `label_ids` to, for Trainer.
SCORE, TOKENS = "score", "tokens"


class Collator:
    """Turns rows of `open_dataset` or `datasets.load_from_disk` into ids, attention masks and `labels`.

    `source` is the dataset's folder or URL, or one of its open splits. `labels=False` leaves the labels out.
    `labels="score"` or `"tokens"` chooses them, and leaves out `label_ids` and `hyp_offsets`, which no model of
    transformers takes. `form="comet"` adds `inputs`, for a model of unbabel-comet.
    """

    def __init__(
        self,
        source: str | os.PathLike[str] | Split,
        *,
        labels: bool | str = True,
        pad_to_multiple_of: int = 1,
        tensors: str = "torch",
        form: str | None = None,
    ) -> None:
        require_at_least(1, pad_to_multiple_of=pad_to_multiple_of)
        if not isinstance(source, str | os.PathLike | Split):
            raise ConfigError(f"Collator takes a dataset's folder or an open split, not a {type(source).__name__}.")
        if isinstance(source, Split):
            self._shape = source.shape
        else:
            self._shape = RowShape.of(read_manifest(Workspace(absolute(source))))
        self._labels = labels
        suffixes = ("", *self._shape.suffixes)
        self._left_out = {name + suffix for name in _left_out(labels, self._shape) for suffix in suffixes}
        self._form = choose_form(form, self._shape)
        self._multiple = pad_to_multiple_of
        self._tensor = tensor_maker(tensors)

    def __call__(self, rows: Sequence[Any]) -> Batch:
        split = rows[0].split if isinstance(rows[0], LazyRow) else None
        if split is not None and all(isinstance(row, LazyRow) and row.split is split for row in rows):
            batch = split.model_inputs(np.array([row.index for row in rows], np.int64), self._multiple, self._form)
        else:
            batch = self._from_values(rows)
        if self._labels == TOKENS and LABEL_IDS in batch:
            batch["labels"] = batch[LABEL_IDS]
        kept = {name: part for name, part in batch.items() if name not in self._left_out}
        return {name: self._tensor(part) if isinstance(part, np.ndarray) else part for name, part in kept.items()}

    def _from_values(self, rows: Sequence[Mapping[str, Any]]) -> Batch:
        shape, first = self._shape, rows[0]
        score, tokens = self._score_in(first), self._tokens_in(first)
        formats = [self._located(rows, tokens, suffix) for suffix in ("", *shape.suffixes)]
        scores = np.array(_values(rows, score), np.float32) if score else None
        default, *others = formats
        everything = np.arange(len(rows))
        batch = model_inputs(default.ids, default.tokens, scores, everything, self._multiple)
        batch |= suffixed_inputs(others, everything, self._multiple)
        if self._form:
            batch["inputs"] = self._form.inputs(formats, everything, self._multiple)
        return batch

    def _located(self, rows: Sequence[Mapping[str, Any]], tokens: Mapping[str, str], suffix: str) -> FormatColumns:
        names = stored_names(self._shape, list(tokens), suffix)
        arrays = [
            _column(name.removesuffix(suffix), _values(rows, tokens.get(name, name)), self._shape) for name in names
        ]
        return FormatColumns.locate(pa.Table.from_arrays(arrays, names), self._shape, suffix)

    def _score_in(self, row: Mapping[str, Any]) -> str | None:
        if not self._labels or self._labels == TOKENS or self._shape.has_answers:
            return None
        for name in LABEL_NAMES:
            if name in row and not self._holds_token_labels(row, name):
                return name
        # A score that the build's mode did not need was never validated, so it is no label.
        return "score" if self._shape.labels else None

    def _tokens_in(self, row: Mapping[str, Any]) -> dict[str, str]:
        """The token columns to pad, each with its name in the row."""
        made, found = self._shape.token_columns, {}
        if self._form:  # Its `inputs` are the same for every choice of labels.
            found = {name: name for name in made}
        if LABEL_IDS in made and self._labels and self._labels != SCORE:
            renamed = (name for name in LABEL_NAMES if self._holds_token_labels(row, name))
            found[LABEL_IDS] = next(renamed, LABEL_IDS)
        # Trainer drops the offsets for a model that has no use for them.
        if HYP_OFFSETS in made and HYP_OFFSETS in row and HYP_OFFSETS not in self._left_out:
            found[HYP_OFFSETS] = HYP_OFFSETS
        return found

    def _holds_token_labels(self, row: Mapping[str, Any], name: str) -> bool:
        return LABEL_IDS in self._shape.token_columns and name in row and np.ndim(row[name]) == 1


def _left_out(labels: bool | str, shape: RowShape) -> tuple[str, ...]:
    """The keys that this choice of labels keeps out of a batch."""
    if not isinstance(labels, str):
        return () if labels else ("labels", LABEL_IDS)
    if labels not in (SCORE, TOKENS):
        raise ConfigError(f"labels is True, False, {SCORE!r} or {TOKENS!r}, not {labels!r}.")
    if labels == SCORE and shape.has_answers:
        raise ConfigError(f"labels={SCORE!r} does not suit rows that hold their answers. Build without --answer.")
    if labels == SCORE and not shape.labels:
        raise ConfigError(f"labels={SCORE!r} needs a dataset that was built with --mode train or eval.")
    if labels == TOKENS and LABEL_IDS not in shape.token_columns:
        raise ConfigError(f"labels={TOKENS!r} needs a dataset that was built with --token-labels.")
    return LABEL_IDS, HYP_OFFSETS


def _values(rows: Sequence[Mapping[str, Any]], key: str) -> list[Any]:
    if key not in rows[0]:
        raise ConfigError(
            f"the rows have no {key!r}. Trainer drops the columns that the model's forward lacks: "
            "give TrainingArguments(remove_unused_columns=False)."
        )
    return [row[key] for row in rows]


def _column(name: str, rows: Sequence[Any], shape: RowShape) -> pa.Array:
    """Each row is a list, or a NumPy or torch array."""
    dtype = token_value(name, shape).dtype if name in TOKEN_VALUES else np.int32
    vectors = [np.asarray(row, dtype).ravel() for row in rows]
    lists = Ragged(np.concatenate(vectors), offsets_of(np.array([len(vector) for vector in vectors])))
    return offsets_array(lists) if name == HYP_OFFSETS else lists.to_arrow()
