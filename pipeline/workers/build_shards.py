"""The step that turns each unit into shards."""

import functools
from operator import attrgetter

import numpy as np

from pipeline.format.receipts import Receipt, private_names
from pipeline.format.workspace import REJECTS, short
from pipeline.planning.job import Job
from pipeline.planning.plan import Outline, Plan, Task
from pipeline.planning.reuse import with_receipts
from pipeline.planning.units import Batch
from pipeline.sources.source import Source
from pipeline.sources.surveyed import blaming
from pipeline.workers import overlap
from pipeline.workers.shard_writer import Rows, ShardWriter, Staged, StagedInput, StagedUnit
from pipeline.workers.unit_stream import UnitStream, run_tasks
from transforms.arrays.ragged import arrow_of
from transforms.errors import ConfigError
from transforms.recipe import Recipe
from transforms.rows import statistics
from transforms.rows.prepared import Prepared
from transforms.rows.splits import DEFAULT_SPLIT

_task_key = attrgetter("key")


def build_shards(job: Job, plan: Plan) -> Staged:
    """Stage the shards of every unit, unless an earlier build has."""
    return write_shards(job, reuse_shards(job, plan))


def reuse_shards(job: Job, plan: Plan) -> Plan:
    needed = plan.outline.needed_passes
    if plan.outline.passes != needed:
        raise ConfigError(f"this job needs the steps for {' and then '.join(needed)} before its shards are built.")
    return with_receipts(job, plan, _task_key)


def write_shards(job: Job, share: Plan) -> Staged:
    done = run_tasks(job, share, _Shards, _task_key)
    return Staged(done.outline, tuple(_staged_unit(task, done.outline) for task in done.tasks))


class _Shards(UnitStream):
    @functools.cached_property
    def _writer(self) -> ShardWriter:
        return ShardWriter(self.job)

    def work_on(self, batch: Batch) -> tuple[int, Rows]:
        source, preparer = batch.input.source, self.job.preparer
        with blaming(source):
            prepared = preparer.prepare(
                batch.records, batch.columns, self.outline.schema, batch.origin, batch.duplicates
            )

        splits = _rows_by_split(prepared, source, self.job.recipe)
        valid = prepared.valid
        by_folder = {name: valid if rows is None else valid.take(arrow_of(rows)) for name, rows in splits.items()}
        if prepared.rejects:
            by_folder[REJECTS] = prepared.rejects
        text_hashes = overlap.records(prepared, splits) if len(self.outline.splits) > 1 else []
        figures = statistics.measure(prepared, preparer.recipe, preparer.encoder.unknown_id)
        figures |= statistics.count_special_tokens(prepared, preparer.recipe, preparer.encoder.tokens_kept_as_text)
        if batch.dropped:
            statistics.add(figures["counts"], {**batch.dropped, "read": sum(batch.dropped.values())})
        return batch.piece, Rows(by_folder, figures, text_hashes)

    def write(self, result: tuple[int, Rows]) -> None:
        self._writer.write(*result)

    def stage(self) -> Receipt:
        return self._writer.stage(range(len(self.task.unit.pieces)))

    def discard(self) -> None:
        self._writer.discard()


def _rows_by_split(prepared: Prepared, source: Source, recipe: Recipe) -> dict[str, np.ndarray | None]:
    """None stands for all the valid rows."""
    if source.split or prepared.splits is None:
        return {source.split or DEFAULT_SPLIT: None}
    return {name: np.flatnonzero(prepared.splits == place) for place, name in enumerate(recipe.split)}


def _staged_unit(task: Task, outline: Outline) -> StagedUnit:
    assert task.receipt is not None
    inputs = [
        StagedInput(piece.input.source.number, piece.input.description, outcome, task.unreadable.get(place))
        for place, (piece, outcome) in enumerate(zip(task.unit.pieces, task.receipt["outcomes"], strict=True))
    ]
    findings = {short(finding.file) for finding in task.findings}
    return StagedUnit(
        schema=outline.schema,
        files=task.receipt["files"],
        inputs=inputs,
        number=task.unit.number,
        keys=(task.unit.key, task.key),
        reused=task.reused,
        private_files=task.private_files | findings | private_names(task.key, task.receipt),
    )
