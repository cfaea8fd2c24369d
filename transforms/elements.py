"""Prepares what a user's pipeline passes around: RecordBatches, or rows as dicts."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms import stats
from transforms.columns import PROVENANCE, as_text, dataset_schema, map_columns, own_fields, to_json
from transforms.prepare import Prepared, Preparer
from transforms.ragged import Ragged, arrow_of, numpy_of, strings_of
from transforms.records import Origin, Records, slices
from transforms.rejects import as_json
from transforms.schema import candidates, fold
from transforms.texts import plain
from transforms.values import column_of

ORIGIN_FILE, ORIGIN_ROW = PROVENANCE[:2]
SPLIT = "split"


@dataclass(frozen=True)
class Outputs:
    valid: Sequence[Any]
    rejects: Sequence[Any]
    figures: stats.Stats


def with_provenance(batch: pa.RecordBatch, records: Records, origin: Origin) -> pa.RecordBatch:
    """The batch with the PROVENANCE columns, which let damaged records pass through a user's steps to be rejected."""
    rows, damaged = len(batch), np.array(sorted(records.damage), np.int64)
    places = arrow_of(np.searchsorted(damaged, np.arange(rows)))
    places = pc.if_else(arrow_of(np.isin(np.arange(rows), damaged)), places, pa.nulls(rows, pa.int64()))
    messages = strings_of([records.damage[row][1] for row in damaged.tolist()])
    originals = records.originals(damaged) if records.originals and len(damaged) else pa.nulls(len(damaged))
    lines = pa.nulls(rows, pa.int64()) if records.lines is None else arrow_of(records.lines.astype(np.int64))
    added = [
        *origin.columns(np.arange(rows)),
        lines,
        messages.take(places),
        originals.cast(pa.large_binary()).take(places),
    ]
    return pa.RecordBatch.from_arrays([*batch.columns, *added], [*batch.schema.names, *PROVENANCE])


def prepare_elements(elements: Sequence[Any], preparer: Preparer, chosen: Mapping[str, str]) -> Iterator[Outputs]:
    """Batches give batches, and dicts give dicts."""
    for is_row, run in itertools.groupby(elements, lambda element: isinstance(element, Mapping)):
        if is_row:
            by_keys: dict[tuple[Any, ...], list[Mapping[str, Any]]] = {}
            for row in run:
                by_keys.setdefault(tuple(row), []).append(row)
            yield from (_prepare_rows(rows, preparer, chosen) for rows in by_keys.values())
            continue
        for element in run:
            if not isinstance(element, pa.RecordBatch | pa.Table):
                raise TypeError(f"expected a pyarrow RecordBatch or a dict, not {type(element).__name__}")
            for batch in element.to_batches() if isinstance(element, pa.Table) else [element]:
                yield from (_prepare_batch(piece, preparer, chosen) for piece in slices(batch))


def _prepare_batch(batch: pa.RecordBatch, preparer: Preparer, chosen: Mapping[str, str]) -> Outputs:
    records, origin = _without_provenance(batch)
    prepared = _prepare(records, origin, preparer, chosen)
    valid = _with_split(prepared, preparer)
    return Outputs(
        [valid] * bool(len(valid)),
        [prepared.rejects] * bool(prepared.rejects),
        stats.count(prepared.valid, prepared.rejects),
    )


def _prepare(records: Records, origin: Origin, preparer: Preparer, chosen: Mapping[str, str]) -> Prepared:
    columns = map_columns(records.batch.schema, preparer.recipe, chosen)
    return preparer.prepare(records, columns, dataset_schema(preparer.recipe, [columns]), origin)


def _with_split(prepared: Prepared, preparer: Preparer) -> pa.RecordBatch:
    if prepared.splits is None:
        return prepared.valid
    names = [f"{name}_input" if fold(name) == SPLIT else name for name in prepared.valid.schema.names]
    splits = strings_of(list(preparer.recipe.split)).take(arrow_of(prepared.splits))
    return prepared.valid.rename_columns(names).append_column(SPLIT, splits)


def _without_provenance(batch: pa.RecordBatch) -> tuple[Records, Origin]:
    given = {name: plain(batch[name]) for name in PROVENANCE if name in batch.schema.names}
    files, rows, lines, messages, kept = (given.get(name, pa.nulls(len(batch))) for name in PROVENANCE)
    rest = batch.drop_columns(list(given))
    damaged = np.flatnonzero(numpy_of(messages.is_valid()))
    damage = dict(zip(damaged.tolist(), ((None, text) for text in messages.drop_null().to_pylist()), strict=True))

    def originals(chosen: np.ndarray) -> pa.Array:
        return pc.coalesce(kept.take(arrow_of(chosen)).cast(pa.large_binary()), as_json(rest, chosen))

    numbers = None if lines.null_count else numpy_of(lines)
    return Records(rest, damage, numbers, originals), Origin(as_text(files), rows.cast(pa.int64()))


def _prepare_rows(rows: list[Mapping[str, Any]], preparer: Preparer, chosen: Mapping[str, str]) -> Outputs:
    """The rows have the same keys. A field that they lack is null, and other values are passed on untouched."""
    recipe = preparer.recipe
    used, keys = (*recipe.texts, *recipe.labels), [key for key in rows[0] if key not in PROVENANCE]
    found = candidates(list(map(str, keys)), chosen)
    keys += dict.fromkeys(chosen.get(name, name) for name in (*used, *chosen) if not found[name])
    roles = {place: name for name, places in candidates(list(map(str, keys)), chosen).items() for place in places}
    if recipe.split_by and fold(recipe.split_by) not in [*roles.values(), *(fold(str(key)) for key in keys)]:
        keys.append(recipe.split_by)
    arrays, damage = [], dict[int, Any]()
    for place, key in enumerate(keys):
        matters = place in roles or fold(str(key)) == fold(recipe.split_by or "")
        array, wrong = column_of([row.get(key) for row in rows] if matters else [None] * len(rows), roles.get(place))
        arrays.append(array)
        damage = (wrong if roles.get(place) in used else {}) | damage

    def originals(places: np.ndarray) -> pa.Array:
        texts = (to_json({str(key): value for key, value in rows[place].items()}) for place in places)
        return Ragged.from_bytes([text.encode(errors="backslashreplace") for text in texts]).to_arrow()

    records = Records(pa.RecordBatch.from_arrays(arrays, list(map(str, keys))), damage, None, originals)
    files, numbers = (column_of([row.get(name) for row in rows], None)[0] for name in (ORIGIN_FILE, ORIGIN_ROW))
    columns = map_columns(records.batch.schema, recipe, chosen)
    prepared = _prepare(records, Origin(as_text(plain(files)), numbers.cast(pa.int64())), preparer, chosen)
    valid, own = _with_split(prepared, preparer), len(own_fields(recipe))
    sources = {name: keys[position] for name, (position, _) in columns.carried.items()}
    kept = [rows[place] for place in prepared.rows.tolist()]
    values = [
        [row.get(sources[name]) for row in kept] if own <= place else _python_values(valid[place])
        for place, name in enumerate(prepared.valid.schema.names)
    ]
    values += [valid[SPLIT].to_pylist()] if recipe.split else []
    dicts = [dict(zip(valid.schema.names, row, strict=True)) for row in zip(*values, strict=True)]
    return Outputs(
        dicts, prepared.rejects.to_pylist() if prepared.rejects else [], stats.count(prepared.valid, prepared.rejects)
    )


def _python_values(column: pa.Array) -> list[Any]:
    if not pa.types.is_list(column.type):
        return column.to_pylist()
    flat = numpy_of(column.values).tolist()
    return [flat[start:end] for start, end in itertools.pairwise(numpy_of(column.offsets).tolist())]
