"""One split of an open dataset."""

import functools
import itertools
import operator
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.format.manifest import Manifest, read_manifest
from pipeline.format.workspace import Workspace
from pipeline.reading.loader.batches import Batch, Batches, model_inputs, picker
from pipeline.reading.loader.comet_form import CometForm, choose_form
from pipeline.reading.loader.epoch import Sampling, plan_epoch, require_at_least
from pipeline.reading.loader.formats import FormatColumns, stored_names, suffixed_inputs
from pipeline.reading.loader.padding import IdColumn, RowShape, joined, locate_ids, tensor_maker
from pipeline.reading.loader.shard import Shard, blaming_damage, runs_holding
from pipeline.reading.loader.token_columns import TokenColumn, locate_tokens
from pipeline.reading.scores.export import ScoreFiles, export_scores
from transforms.errors import ConfigError, suggestion


@dataclass(frozen=True, eq=False, repr=False)
class Split:
    name: str
    column_names: list[str]
    shape: RowShape
    shards: tuple[Shard, ...]
    url: str  # The dataset's.
    checksum: str  # Its manifest's.

    @classmethod
    def of(cls, workspace: Workspace, manifest: Manifest, name: str) -> "Split":
        """No shard is opened yet."""
        if name not in manifest["splits"]:
            raise ConfigError(f"{workspace.url} has no split {name!r}. {suggestion(name, manifest['splits'])}")
        shards = tuple(Shard.of(workspace, file, manifest["columns"]) for file in manifest["splits"][name]["shards"])
        return cls(name, list(manifest["columns"]), RowShape.of(manifest), shards, workspace.url, manifest["checksum"])

    def __reduce__(self) -> tuple[Any, ...]:
        return Split, (self.name, self.column_names, self.shape, self.shards, self.url, self.checksum)

    def __repr__(self) -> str:
        return f"<Split {self.name!r}: {len(self):,} rows of {', '.join(self.column_names)}>"

    def __len__(self) -> int:
        return self._first_rows[-1]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for shard in self.shards:
            for batch in shard.batches():
                yield from batch.to_pylist()

    def __getitem__(self, key: Any) -> Any:
        """A row as a dict; for a slice or several indexes, a dict of lists; for a column's name, a list."""
        if isinstance(key, str):
            column = self.to_table([key])[0]
            with blaming_damage(self.shards):
                return column.to_pylist()
        if isinstance(key, slice):
            key = range(len(self))[key]
            if key.step == 1:
                return self._values([key])
        elif np.ndim(key) == 0:
            index = self._index(key)
            return {name: values[0] for name, values in self._values([range(index, index + 1)]).items()}
        return self._values([range(index, index + 1) for index in map(self._index, key)])

    def __getitems__(self, indexes: Sequence[int]) -> list["LazyRow"]:
        """What torch's DataLoader hands to its `collate_fn`."""
        return [LazyRow(self, self._index(index)) for index in indexes]

    def to_table(self, columns: Sequence[str] | None = None) -> pa.Table:
        """All rows, without copying them."""
        for name in columns or ():
            if name not in self.column_names:
                raise ConfigError(f"there is no column {name!r}. {suggestion(name, self.column_names)}")
        names = self.column_names if columns is None else list(columns)
        with blaming_damage(self.shards):
            return pa.concat_tables(shard.table(names) for shard in self.shards)

    def batches(
        self,
        batch_size: int | None = None,
        *,
        max_tokens: int | None = None,
        seed: int | None = None,
        epoch: int = 0,
        group_by_length: bool = False,
        rank: int = 0,
        world_size: int = 1,
        start: int = 0,
        columns: Sequence[str] | None = None,
        pad_to_multiple_of: int = 1,
        tensors: str = "numpy",
        form: str | None = None,
    ) -> Batches:
        """An epoch of dicts with `input_ids`, `attention_mask`, `index`, and any `labels`, `label_ids`, `hyp_offsets`.

        A batch has at most `batch_size` rows and `max_tokens` ids, counting padding. Rows are shuffled if there is a
        `seed`, and differently in each `epoch`. All `world_size` ranks get equally many batches. `start` skips that
        many, to resume. `columns` are added to each batch (default: the labels that the build's mode needs).
        `form="comet"` adds `inputs`, for the `predict_step` of a model of unbabel-comet.
        """
        sampling = Sampling(batch_size, max_tokens, seed, epoch, group_by_length, rank, world_size)
        require_at_least(0, start=start)
        require_at_least(1, pad_to_multiple_of=pad_to_multiple_of)
        tensor = tensor_maker(tensors)
        model_form = choose_form(form, self.shape)
        chosen = self.to_table(self.shape.labels if columns is None else columns)
        pickers = {name: picker(chosen[name]) for name in chosen.column_names}

        def gather(rows: np.ndarray) -> Batch:
            with blaming_damage(self.shards):
                others = {name: pick(rows) for name, pick in pickers.items()}
            return others | self.model_inputs(rows, pad_to_multiple_of, model_form) | {"index": rows.copy()}

        id_columns = self._ids + [column for other in self._other_formats for column in other.ids]
        widths = np.stack([column.widths(int(pad_to_multiple_of)) for column in id_columns], axis=1)
        return Batches(plan_epoch(widths, sampling), gather, tensor, world_size > 1, start)

    def export_scores(
        self,
        scores: Any,
        to: str,
        path: str | os.PathLike[str],
        *,
        name: str | None = None,
        lower_is_better: bool = False,
    ) -> ScoreFiles:
        """Write a model's scores as `segments`, `systems`, `best` or, with the metric's `name`, `mt-metrics-eval`.

        `scores` is an array or a file, in the order of the split's rows. Batches may come in another order, so fill an
        array with `scores[batch["index"]] = ...`.
        """
        workspace, path = Workspace(self.url), os.fspath(path)
        manifest = read_manifest(workspace)
        if manifest["checksum"] != self.checksum:
            raise ConfigError(f"{self.url} has been rebuilt since it was opened, so the scores may not fit its rows.")
        return export_scores(workspace, manifest, self.name, self.shards, scores, to, path, name, lower_is_better)

    def model_inputs(self, rows: np.ndarray, multiple: int, form: CometForm | None = None) -> Batch:
        batch = model_inputs(self._ids, self._tokens, self._labels, rows, multiple)
        batch |= suffixed_inputs(self._other_formats, rows, multiple)
        if form:
            formats = [FormatColumns("", self._ids, self._tokens), *self._other_formats]
            batch["inputs"] = form.inputs(formats, rows, multiple)
        return batch

    @functools.cached_property
    def _first_rows(self) -> list[int]:
        return list(itertools.accumulate((shard.rows for shard in self.shards), initial=0))

    @functools.cached_property
    def _ids(self) -> list[IdColumn]:
        with blaming_damage(self.shards):
            return locate_ids(self.to_table(self.shape.needed), self.shape)

    @functools.cached_property
    def _tokens(self) -> list[TokenColumn]:
        if not self.shape.token_columns:
            return []
        with blaming_damage(self.shards):
            return locate_tokens(self.to_table(self.shape.needed_for(self.shape.token_columns)), self._ids[0])

    @functools.cached_property
    def _other_formats(self) -> list[FormatColumns]:
        shape = self.shape
        with blaming_damage(self.shards):
            return [
                FormatColumns.locate(self.to_table(stored_names(shape, shape.token_columns, suffix)), shape, suffix)
                for suffix in shape.suffixes
            ]

    @functools.cached_property
    def _labels(self) -> np.ndarray | None:
        if not self.shape.labels:
            return None
        return joined(self.to_table(["score"])[0].chunks, np.float64).astype(np.float32)

    def _index(self, key: Any) -> int:
        index, rows = operator.index(key), len(self)
        if not -rows <= index < rows:
            raise IndexError(f"split {self.name!r} has {rows:,} rows, so there is no row {index}")
        return index % rows

    def _values(self, runs: Sequence[range]) -> dict[str, list[Any]]:
        """These runs of rows, by column. Opens only the shards that hold them."""
        shards, tables = [], []
        for run in filter(None, runs):
            for place in runs_holding(self._first_rows, run.start, run.stop):
                shard, first = self.shards[place], self._first_rows[place]
                shards.append(shard)
                start, stop = max(run.start - first, 0), min(run.stop - first, shard.rows)
                tables.append(shard.slice(start, stop))
        if not tables:
            return {name: [] for name in self.column_names}
        with blaming_damage(shards):
            return pa.concat_tables(tables).to_pydict()


@dataclass(eq=False, slots=True)
class LazyRow(Mapping[str, Any]):
    """A row that is read only if someone looks at it, so `Collator` can pad straight from the shards.

    Because it is no dict, transformers' Trainer does not strip it of the columns that the model has no argument for.
    """

    split: Split
    index: int
    _values: dict[str, Any] = field(default_factory=dict, repr=False)

    def __getitem__(self, name: str) -> Any:
        if not self._values:
            self._values = self.split[self.index]
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.split.column_names)

    def __len__(self) -> int:
        return len(self.split.column_names)
