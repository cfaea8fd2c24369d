"""Joins a split's scores and the dataset's rejects into one table, with a row for each translation that was read."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.format.manifest import InputEntry, Manifest
from pipeline.format.places import lines_per_source, record_name
from pipeline.format.workspace import Workspace
from pipeline.reading.loader.shard import Shard
from transforms.arrays.ragged import arrow_of, numpy_of, repeat_text, strings_of
from transforms.arrays.texts import plain
from transforms.errors import ConfigError
from transforms.rows.columns import as_text

ORIGIN = ("origin_file", "origin_row")
KEYS = ("lp", "system", "segment_id", "doc")


@dataclass(frozen=True)
class ScoredSplit:
    workspace: Workspace
    manifest: Manifest
    name: str
    shards: tuple[Shard, ...]
    scores: np.ndarray
    lower_is_better: bool

    @property
    def is_whole(self) -> bool:
        """Whether it is the only split. A record that gave no row belongs to none of several."""
        return len(self.manifest["splits"]) == 1

    @property
    def inputs(self) -> list[InputEntry]:
        """Those that can have rows in it."""
        return [one for one in self.manifest["inputs"] if one.get("split") in (None, self.name)]

    def columns(self, *names: str) -> pa.Table:
        """Those of them that the dataset has."""
        present = [name for name in names if name in self.manifest["columns"]]
        for shard in self.shards:
            shard.require_intact()
        return pa.concat_tables(shard.table(present) for shard in self.shards)

    def has_index(self, name: str) -> bool:
        return self.manifest["columns"].get(name) == "int32"


def translations(split: ScoredSplit) -> pa.Table:
    """In input order: the origin, `hyp_index`, the KEYS as text, `score` and `reason`, each null if unknown.

    `input` is its place in `split.inputs`, and `row` its first row in the split.
    """
    parts = [_written(split)]
    if split.is_whole:
        parts += [_rejected(split, Shard.of(split.workspace, file)) for file in split.manifest["rejects"]]
        parts += _unrated(split, pa.concat_tables(parts, promote_options="default"))
    table = pa.concat_tables(parts, promote_options="default")
    order = [name for name in ("input", "origin_row", "hyp_index") if name in table.column_names]
    table = table.sort_by([(name, "ascending") for name in order])
    return _over_references(table, order) if split.has_index("ref_index") else table


def place_of(table: pa.Table, row: int) -> str:
    return record_name(table["origin_file"][row], table["origin_row"][row])


def run_starts(table: pa.Table, keys: list[str]) -> np.ndarray:
    """A mask of the rows whose keys are not those of the row before."""
    starts = np.arange(len(table)) == 0
    for name in keys:
        codes = numpy_of(pc.dictionary_encode(table[name].combine_chunks(), "encode").indices)
        starts[1:] |= codes[1:] != codes[:-1]
    return starts


def _written(split: ScoredSplit) -> pa.Table:
    rows, count = split.columns(*ORIGIN, "hyp_index", *KEYS), len(split.scores)
    columns = _origins(split, rows)
    for name in KEYS:
        if name in rows.column_names:
            columns[name] = as_text(plain(rows[name]))
    columns |= {"score": arrow_of(split.scores), "reason": repeat_text(None, count), "row": arrow_of(np.arange(count))}
    return pa.table(columns)


def _rejected(split: ScoredSplit, file: Shard) -> pa.Table:
    wanted = [name for name in (*ORIGIN, "hyp_index", "reason") if name in file.schema.names]
    rejects = pa.Table.from_batches(batch.select(wanted) for batch in file.batches())
    return _with_known_keys(split, _origins(split, rejects) | {"reason": rejects["reason"].combine_chunks()})


def _unrated(split: ScoredSplit, known: pa.Table) -> list[pa.Table]:
    """The dataset holds only their count, but they are the records that it has nothing else of."""
    parts = []
    for number, one in enumerate(split.inputs):
        if one["counts"]["unrated"] and not one["counts"]["merged"]:
            stored = known["origin_row"].filter(pc.equal(known["input"], number)).combine_chunks()
            rows = np.setdiff1d(np.arange(one["counts"]["read"]), numpy_of(stored))
            origins = pa.table({"origin_file": repeat_text(one["name"], len(rows)), "origin_row": arrow_of(rows)})
            columns = _origins(split, origins) | {"reason": repeat_text("unrated", len(rows))}
            parts.append(_with_known_keys(split, columns))
    return parts


def _origins(split: ScoredSplit, records: pa.Table) -> dict[str, pa.Array]:
    names = [one["name"] for one in split.inputs]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ConfigError(f"the build read {twice} twice, so its rows cannot be told apart. Build each one by itself.")
    columns = {name: records[name].combine_chunks() for name in ORIGIN}
    columns["input"] = pc.index_in(columns["origin_file"], strings_of(names))
    if columns["input"].null_count or columns["origin_row"].null_count:
        raise ConfigError("these rows were written with no origin, so their scores have no lines to go back to.")
    if split.has_index("hyp_index") and "hyp_index" in records.column_names:
        columns["hyp_index"] = records["hyp_index"].combine_chunks()
    return columns


def _with_known_keys(split: ScoredSplit, columns: dict[str, pa.Array]) -> pa.Table:
    """A record that gave no row still has its input's constants, and in aligned text its line."""
    inputs, numbers = split.inputs, numpy_of(columns["input"])
    for name in KEYS:
        if name in split.manifest["columns"]:
            constants = [one.get("constants", {}).get(one.get("columns", {}).get(name, name)) for one in inputs]
            texts = strings_of([None if constant is None else str(constant) for constant in constants])
            columns[name] = texts.take(columns["input"])
    if "segment_id" in columns:
        is_aligned = np.array([one.get("file_type") == "aligned" for one in inputs])[numbers]
        lines = numpy_of(columns["origin_row"]) // np.array([lines_per_source(one) for one in inputs])[numbers]
        counted = pa.array(lines, mask=~is_aligned).cast(pa.string())
        columns["segment_id"] = pc.coalesce(columns["segment_id"], counted)
    return pa.table(columns)


def _over_references(table: pa.Table, keys: list[str]) -> pa.Table:
    """The sort is stable, so a translation's written rows come before its rejects."""
    starts = run_starts(table, keys)
    runs = table.select(["score", "reason"]).append_column("run", arrow_of(np.cumsum(starts)))
    merged = runs.group_by("run", use_threads=False).aggregate([("score", "mean"), ("reason", "first")]).sort_by("run")
    firsts = table.filter(arrow_of(starts)).drop_columns(["score", "reason"])
    return firsts.append_column("score", merged["score_mean"]).append_column("reason", merged["reason_first"])
