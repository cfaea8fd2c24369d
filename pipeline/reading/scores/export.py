"""Writes a model's scores in one of the KINDS."""

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.format.manifest import Manifest
from pipeline.format.workspace import Workspace
from pipeline.reading.export_file import destination, write_whole
from pipeline.reading.loader.shard import Shard
from pipeline.reading.scores.best import best_candidates
from pipeline.reading.scores.lines import write_lines, write_tsv
from pipeline.reading.scores.mt_metrics_eval import score_files
from pipeline.reading.scores.predictions import checked_scores, is_path
from pipeline.reading.scores.systems import own_references, system_means, with_keys
from pipeline.reading.scores.translations import ScoredSplit, translations
from pipeline.storage import absolute, real
from transforms.errors import ConfigError, listing, suggestion

MT_METRICS_EVAL = "mt-metrics-eval"
KINDS = ("segments", "systems", "best", MT_METRICS_EVAL)
SEGMENT_COLUMNS = ("origin_file", "origin_row", "hyp_index", "lp", "system", "segment_id", "score", "reason")


@dataclass(frozen=True)
class ScoreFiles:
    """What an export holds."""

    tables: dict[str, pa.Table]  # By path.
    notes: list[str] = field(default_factory=list)  # On what it lacks.


def export_scores(
    workspace: Workspace,
    manifest: Manifest,
    split_name: str,
    shards: tuple[Shard, ...],
    scores: Any,
    to: str,
    path: str,
    name: str | None,
    lower_is_better: bool,
) -> ScoreFiles:
    """Nothing is written until everything has been checked."""
    if to not in KINDS:
        raise ConfigError(f"scores cannot be exported to {to!r}. {suggestion(str(to), KINDS)}")
    if bool(name) != (to == MT_METRICS_EVAL):
        raise ConfigError(f"--to {MT_METRICS_EVAL} needs the metric's --name, and no other kind takes one.")
    if manifest["recipe"].get("dedupe"):
        raise ConfigError(
            "the dataset was built with --dedupe, so repeated lines have no row to take a score from. "
            "Build it without --dedupe, and score that."
        )
    values = checked_scores(scores, split_name, manifest["splits"][split_name]["rows"])
    if not len(values):
        raise ConfigError(f"split {split_name!r} has no rows, so it has no scores to export.")
    files = _contents(ScoredSplit(workspace, manifest, split_name, shards, values, lower_is_better), to, path, name)
    if manifest["skipped"]:
        files.notes.append(
            f"nothing is written for skipped files: {listing([f['name'] for f in manifest['skipped']])}."
        )

    urls = {one: destination(one, workspace, manifest) for one in files.tables}
    for one, url in urls.items():
        if is_path(scores) and real(url) == real(absolute(os.fspath(scores))):
            raise ConfigError(f"{one} is the file of scores itself. Give -o another name.")
    write: Callable[[pa.Table, pa.NativeFile], None] = write_tsv if to in ("segments", "systems") else write_lines
    for one, table in files.tables.items():
        write_whole(urls[one], functools.partial(write, table))
    return files


def _contents(split: ScoredSplit, to: str, path: str, name: str | None) -> ScoreFiles:
    table = translations(split)
    if to == "segments":
        return ScoreFiles({path: table.select([column for column in SEGMENT_COLUMNS if column in table.column_names])})
    if to == "best":
        texts = best_candidates(split, table)
        files = ScoreFiles({path: pa.table({"hyp": texts})})
        if texts.null_count:
            first = pc.index(texts.is_null(), True).as_py() + 1
            files.notes.append(
                f"line {first} is empty, since all its candidates were rejected ({texts.null_count:,} in all)."
            )
        return files
    notes = []
    if own := own_references(split):
        table = table.filter(pc.invert(pc.is_in(table["input"], pa.array(own, table["input"].type))))
        notes.append(f"left out, since each was scored against itself: {listing(list(own.values()))}.")
    if to == "systems":
        means = system_means(split, with_keys(split, table))
        if unknown := table["system"].null_count:
            notes.append(f"a system with no row at all is not listed, and {unknown:,} unscored records name none.")
        return ScoreFiles({path: means}, notes)
    assert name
    files_in_folder = score_files(split, table, name).items()
    return ScoreFiles({f"{path.rstrip('/')}/{file}": lines for file, lines in files_in_folder}, notes)
