"""Writes a split's texts in the forms that COMET and MetricX read."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.format.manifest import read_manifest
from pipeline.format.workspace import Workspace
from pipeline.reading.comet_csv import write_csv
from pipeline.reading.dataset import open_dataset
from pipeline.reading.export_file import destination, write_whole
from pipeline.reading.loader.split import Split
from pipeline.storage import absolute
from transforms.arrays.ragged import repeat_text, strings_of
from transforms.errors import ConfigError
from transforms.fields import TEXTS
from transforms.rows.columns import as_text
from transforms.rows.records import slices
from transforms.rows.token_labels import HYP_OFFSETS, LABEL_IDS

# Some readers of JSON Lines end a line at these, which JSON itself leaves bare.
LINE_BREAKS = {character: json.dumps(character)[1:-1] for character in "\x85\u2028\u2029"}


def _write_json_lines(batches: Iterable[pa.RecordBatch], _rows: int, file: pa.NativeFile) -> None:
    encode = json.JSONEncoder(ensure_ascii=False).encode
    for batch in batches:
        lines = "".join([encode(row) + "\n" for row in batch.to_pylist()])
        for character, escape in LINE_BREAKS.items():
            lines = lines.replace(character, escape)
        file.write(lines.encode())


@dataclass(frozen=True)
class Target:
    names: Mapping[str, str]  # Its name for each of our columns, in its order. Those that a dataset lacks are left out,
    fills_texts: bool  # unless they are texts and it wants those empty.
    write: Callable[[Iterable[pa.RecordBatch], int, pa.NativeFile], None]  # Is told how many rows will come.


_KEPT = {name: name for name in ("lp", "segment_id", "raw_score", "origin_file", "origin_row")}
_COMET = {"src": "src", "hyp": "mt", "ref": "ref", "score": "score", "system": "system"}
_METRICX = {"src": "source", "hyp": "hypothesis", "ref": "reference", "score": "label", "system": "system_id"}
TARGETS = {
    "comet": Target(_COMET | _KEPT, fills_texts=False, write=write_csv),
    "metricx": Target(_METRICX | _KEPT, fills_texts=True, write=_write_json_lines),
}


def export(out: str, to: str, path: str, split_name: str | None = None) -> int:
    """Returns the number of rows. The file appears only when it is whole."""
    workspace = Workspace(absolute(out))
    manifest = read_manifest(workspace)
    if "hyp" not in manifest["columns"]:
        raise ConfigError(f"{out} holds ids but no text. Run its build again with --keep-text, then export it.")
    split, target = open_one_split(out, split_name), TARGETS[to]
    batches = (_renamed(batch, target) for batch in _batches(split))
    write_whole(destination(path, workspace, manifest), lambda file: target.write(batches, len(split), file))
    return len(split)


def left_out_marks(out: str) -> list[str]:
    """The dataset's columns that mark errors or tokens. No target has a place for them."""
    columns = read_manifest(Workspace(absolute(out)))["columns"]
    return [name for name in ("spans", LABEL_IDS, HYP_OFFSETS) if name in columns]


def open_one_split(out: str, name: str | None) -> Split:
    manifest = read_manifest(Workspace(absolute(out)))
    if name is None and len(manifest["splits"]) > 1:
        raise ConfigError(f"{out} has the splits {', '.join(manifest['splits'])}. Choose one with --split.")
    name = name or next(iter(manifest["splits"]))
    return open_dataset(out, [name])[name]


def _batches(split: Split) -> Iterator[pa.RecordBatch]:
    if not len(split):  # It still gets its header.
        schema = split.shards[0].schema
        yield pa.RecordBatch.from_arrays([pa.nulls(0, kind) for kind in schema.types], schema=schema)
    for shard in split.shards:
        for batch in shard.batches():
            yield from slices(batch)


def _renamed(batch: pa.RecordBatch, target: Target) -> pa.RecordBatch:
    columns = {}
    for ours, theirs in target.names.items():
        if ours in batch.schema.names:
            columns[theirs] = _plain_values(batch[ours], ours)
        elif ours in TEXTS and target.fills_texts:
            columns[theirs] = repeat_text("", len(batch))
    return pa.RecordBatch.from_arrays(list(columns.values()), list(columns))


def _plain_values(column: pa.Array, name: str) -> pa.Array:
    """What both CSV and JSON can hold. A label that the build's mode did not need can be anything."""
    if name in TEXTS:
        return pc.coalesce(column, strings_of([""])[0])
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_finite(column), column, pa.nulls(len(column), column.type))
    return column if pa.types.is_integer(column.type) else as_text(column)
