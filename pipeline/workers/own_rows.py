"""Reading and writing for a user's own pipeline, in which batches travel apart from the units that they came from."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.options import Settings
from pipeline.format.lock import locked
from pipeline.format.manifest import Manifest, find_manifest
from pipeline.format.shards import OUTPUT_TYPES, Draft
from pipeline.format.workspace import REJECTS, STAGED, Workspace, mapped, short
from pipeline.planning.plan import Piece
from pipeline.publishing.results import Results, Summary, conclude, passed
from transforms.elements import ORIGIN_FILE, SPLIT, with_provenance
from transforms.errors import ConfigError
from transforms.fields import TEXTS, fold
from transforms.recipe import Recipe
from transforms.rows import statistics as stats
from transforms.rows.columns import carried_arrays, common_fields, convert, own_fields
from transforms.rows.python_values import column_of
from transforms.rows.rejects import REJECT_SCHEMA, add_examples
from transforms.rows.splits import DEFAULT_SPLIT

SHARD_ROWS = 500_000
UNNAMED = "(pipeline)"


def read_piece(piece: Piece, recipe: Recipe, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """Fields are left as they were read, for validation to judge. Other columns have their type in `schema`."""
    columns = piece.input.columns
    judged = [name for name in columns.fields if name in (*TEXTS, *recipe.labels)]
    others = [field for field in list(schema)[len(own_fields(recipe)) :] if field.name not in judged]
    for records, origin in piece.input.read(piece.part, recipe):
        arrays = [
            *(records.batch[columns.fields[name]] for name in judged),
            *carried_arrays(records.batch, columns, others),
        ]
        yield with_provenance(pa.record_batch(arrays, [*judged, *(field.name for field in others)]), records, origin)


class LooseWriter:
    """Stages one bundle's valid rows, or its rejects."""

    def __init__(self, of_rejects: bool, workspace: Workspace, recipe: Recipe, settings: Settings, header: Manifest):
        self._of_rejects, self._workspace, self._recipe = of_rejects, workspace, recipe
        self._output_type, self._unknown_id = settings.output_type, header["tokenizer"]["unknown_id"]
        self._known = REJECT_SCHEMA if of_rejects else pa.schema(own_fields(recipe))
        self._drafts: dict[tuple[str, pa.Schema], Draft] = {}
        self._receipt: dict[str, Any] = {"files": [], "inputs": {}}

    def write(self, elements: Sequence[Any]) -> None:
        for is_row, run in itertools.groupby(elements, lambda element: isinstance(element, Mapping)):
            for batch in [self._from_rows(list(run))] if is_row else run:
                needed = [*self._known.names, *[SPLIT] * bool(self._recipe.split and not self._of_rejects)]
                if missing := [name for name in needed if name not in batch.schema.names]:
                    raise ConfigError(f"WriteDataset needs the column {missing[0]!r}, which PrepareTriples gives.")
                for name, rows in _by_value(batch, ORIGIN_FILE):
                    self._count(name or UNNAMED, rows)
                if self._of_rejects or not self._recipe.split:
                    self._append(REJECTS if self._of_rejects else DEFAULT_SPLIT, batch)
                    continue
                for split, rows in _by_value(batch, SPLIT):
                    if split not in self._recipe.split:
                        raise ConfigError(f"a row is in the split {split!r}, which PrepareTriples was not given.")
                    self._append(split, rows.drop_columns(SPLIT))

    def finish(self) -> dict[str, Any]:
        for key in list(self._drafts):
            self._stage(key)
        return self._receipt

    def _from_rows(self, rows: list[Mapping[str, Any]]) -> pa.RecordBatch:
        types = dict(zip(self._known.names, self._known.types, strict=True))
        columns = {name: [row.get(name) for row in rows] for name in dict.fromkeys(itertools.chain(*rows))}
        return pa.record_batch(
            {
                n: pa.array(values, types[n]) if n in types else column_of(values, None)[0]
                for n, values in columns.items()
            }
        )

    def _count(self, name: str, batch: pa.RecordBatch) -> None:
        outcome = self._receipt["inputs"].setdefault(name, {"stats": stats.combine([]), "examples": {}})
        if self._of_rejects:
            stats.add(outcome["stats"], stats.count(None, batch))
            add_examples(outcome["examples"], batch)
        else:
            stats.add(
                outcome["stats"], stats.count(batch, None) | stats.describe(batch, self._recipe, self._unknown_id)
            )

    def _append(self, folder: str, batch: pa.RecordBatch) -> None:
        if len(batch):
            key = folder, batch.schema
            if key not in self._drafts:
                self._drafts[key] = Draft(self._workspace, folder, batch.schema, self._output_type)
            self._drafts[key].write(batch)
            if self._drafts[key].rows >= SHARD_ROWS:
                self._stage(key)

    def _stage(self, key: tuple[str, pa.Schema]) -> None:
        self._receipt["files"].append(self._drafts.pop(key).stage() | {"schema": key[1]})


def commit_loose(
    workspace: Workspace, recipe: Recipe, settings: Settings, header: Manifest, receipts: Iterable[Mapping[str, Any]]
) -> Summary:
    """The lock is held only here. A build that runs meanwhile can make this fail, but cannot be mixed with it."""
    gathered = list(receipts)
    files = [file for receipt in gathered for file in receipt["files"]]
    fields = (field for file in files if file["folder"] != REJECTS for field in file["schema"])
    schema = pa.schema(common_fields([*own_fields(recipe), *fields]).values())
    results = Results(schema, tuple(recipe.split or [DEFAULT_SPLIT]))
    for receipt in gathered:
        for name, outcome in receipt["inputs"].items():
            results.add(name, {"name": name}, outcome)
    with locked(workspace) as lease:
        staged = workspace.files(STAGED)
        for file in files:
            if file["folder"] != REJECTS and file["schema"] != schema and short(file) in staged:
                file = _conformed(workspace, mapped(staged[short(file)]), file["folder"], schema, settings.output_type)
            results.files.append(file)
        return passed(conclude(lease, settings, header, results, find_manifest(workspace)))


def _conformed(
    workspace: Workspace, file: pa.NativeFile, split: str, schema: pa.Schema, output_type: str
) -> dict[str, Any]:
    """A shard written again, because its bundle saw fewer columns or narrower types than the others."""
    draft = Draft(workspace, split, schema, output_type)
    with file:
        for batch in OUTPUT_TYPES[output_type].batches(file):
            found = dict(zip(map(fold, batch.schema.names), batch.columns, strict=True))
            arrays = [convert(found.get(fold(field.name), pa.nulls(len(batch))), field) for field in schema]
            draft.write(pa.RecordBatch.from_arrays(arrays, schema=schema))
    return draft.stage()


def _by_value(batch: pa.RecordBatch, column: str) -> Iterator[tuple[Any, pa.RecordBatch]]:
    values = batch[column].unique()
    for place, value in enumerate(values.to_pylist()):
        yield value, batch if len(values) == 1 else batch.filter(pc.is_in(batch[column], values[place : place + 1]))
