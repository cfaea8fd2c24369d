"""Rows for and from a user's own pipeline, in which they travel apart from the units that they came from."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.format.manifest import UNNAMED, InputDescription
from pipeline.format.workspace import REJECTS
from pipeline.planning.job import Job
from pipeline.planning.plan import Outline
from pipeline.planning.units import Piece
from pipeline.workers.shard_writer import Rows, ShardWriter, Staged, StagedInput, StagedUnit
from transforms.elements import ORIGIN_FILE, SPLIT, Element, with_provenance
from transforms.errors import ConfigError
from transforms.fields import TEXTS
from transforms.recipe import Recipe
from transforms.rows import statistics
from transforms.rows.columns import carried_arrays, own_fields
from transforms.rows.outcome import measure_written, new_outcome
from transforms.rows.python_values import column_of
from transforms.rows.rejects import REJECT_SCHEMA
from transforms.rows.spans import SPANS
from transforms.rows.splits import DEFAULT_SPLIT

SHARD_ROWS = 500_000


def read_piece(piece: Piece, recipe: Recipe, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """Fields are left as they were read, for validation to judge. Other columns have their type in `schema`."""
    columns = piece.input.columns
    judged = [name for name in columns.fields if name in (*TEXTS, *recipe.labels, "spans")]
    others = [field for field in list(schema)[len(own_fields(recipe)) :] if field.name not in judged]
    names = [*judged, *(field.name for field in others)]
    for records, origin in piece.input.read(piece.part, recipe):
        arrays = [records.batch[columns.fields[name]] for name in judged]
        arrays += carried_arrays(records.batch, columns, others)
        yield with_provenance(pa.record_batch(arrays, names), records, origin)


class BundleWriter:
    """Hands one bundle's valid rows, or its rejects, to a `ShardWriter` for each schema among them."""

    def __init__(self, job: Job, of_rejects: bool) -> None:
        self._job, self._of_rejects = job, of_rejects
        self._outline = own_outline(job.recipe)
        self._own_columns = REJECT_SCHEMA if of_rejects else self._outline.schema
        self._has_splits = bool(job.recipe.split) and not of_rejects
        self._open: dict[pa.Schema, tuple[ShardWriter, dict[str, None]]] = {}  # With the names of its inputs.
        self._staged: list[StagedUnit] = []

    def write(self, elements: Sequence[Element]) -> None:
        for is_row, run in itertools.groupby(elements, lambda element: isinstance(element, Mapping)):
            for batch in [self._from_dicts(list(run))] if is_row else run:
                self._require_columns(batch)
                for name, rows in _by_value(batch, ORIGIN_FILE):
                    self._write(name or UNNAMED, rows)

    def finish(self) -> Staged:
        for schema in list(self._open):
            self._stage(schema)
        return Staged(self._outline, tuple(self._staged))

    def _from_dicts(self, rows: Sequence[Mapping[str, Any]]) -> pa.RecordBatch:
        columns = {}
        for name in dict.fromkeys(itertools.chain(*rows)):
            values = [row.get(name) for row in rows]
            if name in self._own_columns.names:
                columns[name] = pa.array(values, self._own_columns.field(name).type)
            elif name == "spans" and self._job.recipe.token_labels:
                columns[name] = pa.array(values, SPANS)
            else:
                columns[name], _ = column_of(values, None)
        return pa.record_batch(columns)

    def _require_columns(self, batch: pa.RecordBatch) -> None:
        needed = [*self._own_columns.names, SPLIT] if self._has_splits else self._own_columns.names
        if missing := [name for name in needed if name not in batch.schema.names]:
            raise ConfigError(f"WriteDataset needs the column {missing[0]!r}, which PrepareTriples gives.")

    def _write(self, name: str, batch: pa.RecordBatch) -> None:
        if self._of_rejects:
            rows = Rows({REJECTS: batch}, new_outcome(statistics.count(None, batch), batch))
        else:
            recipe, unknown_id = self._job.recipe, self._job.header["tokenizer"]["unknown_id"]
            rows = Rows(self._by_split(batch), measure_written(batch, recipe, unknown_id))
        schema = next(iter(rows.by_folder.values())).schema
        if schema not in self._open:
            self._open[schema] = ShardWriter(self._job), {}
        writer, names = self._open[schema]
        writer.write(name, rows)
        names[name] = None
        if writer.rows >= SHARD_ROWS:
            self._stage(schema)

    def _by_split(self, batch: pa.RecordBatch) -> dict[str, pa.RecordBatch]:
        if not self._has_splits:
            return {DEFAULT_SPLIT: batch}
        splits = {split: rows.drop_columns(SPLIT) for split, rows in _by_value(batch, SPLIT)}
        for split in splits.keys() - self._job.recipe.split.keys():
            raise ConfigError(f"a row is in the split {split!r}, which PrepareTriples was not given.")
        return splits

    def _stage(self, schema: pa.Schema) -> None:
        writer, names = self._open.pop(schema)
        receipt = writer.stage(list(names))
        outcomes = zip(names, receipt["outcomes"], strict=True)
        inputs = [StagedInput(name, InputDescription(name=name), outcome) for name, outcome in outcomes]
        self._staged.append(StagedUnit(self._outline.schema if self._of_rejects else schema, receipt["files"], inputs))


def own_outline(recipe: Recipe) -> Outline:
    """What is known of a pipeline's dataset before its rows arrive with their other columns."""
    return Outline(pa.schema(own_fields(recipe)), tuple(recipe.split or [DEFAULT_SPLIT]))


def _by_value(batch: pa.RecordBatch, column: str) -> Iterator[tuple[Any, pa.RecordBatch]]:
    values = batch[column].unique()
    for place, value in enumerate(values.to_pylist()):
        yield value, batch if len(values) == 1 else batch.filter(pc.is_in(batch[column], values[place : place + 1]))
