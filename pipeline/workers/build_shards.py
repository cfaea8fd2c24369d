"""The step that turns each unit into shards."""

import contextlib
import functools
import threading
from collections.abc import Generator, Iterator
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
from pipeline.workers import joining, overlap
from pipeline.workers.shard_writer import Rows, ShardWriter, Staged, StagedInput, StagedUnit
from pipeline.workers.unit_stream import UnitStream, run_tasks
from transforms.arrays.ragged import arrow_of
from transforms.errors import ConfigError, InputError
from transforms.recipe import Recipe
from transforms.rows import statistics
from transforms.rows.groups import TooManyGroups
from transforms.rows.outcome import measure
from transforms.rows.prepared import Prepared
from transforms.rows.splits import DEFAULT_SPLIT

_task_key = attrgetter("key")
_reading_tiny_files = threading.Lock()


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

    def batches(self) -> Generator[list[Batch], None, None]:
        pieces = self.task.unit.pieces
        with contextlib.closing(super().batches()) as batches:
            if len(pieces) == 1:
                yield from ([batch] for batch in batches)
            elif all(piece.input.source.is_tiny for piece in pieces):
                yield from _in_turns(joining.runs(batches))
            else:
                yield from joining.runs(batches)

    def process(self, run: list[Batch]) -> list[tuple[int, Rows]]:
        results = []
        for group in joining.joinable(map(self.with_findings, run)):
            results += self._together(group) if len(group) > 1 else self.work_on(group[0])
        return results

    def work_on(self, batch: Batch) -> list[tuple[int, Rows]]:
        with blaming(batch.input.source):
            return self._rows([batch])

    def _together(self, batches: list[Batch]) -> list[tuple[int, Rows]]:
        try:
            return self._rows(batches)
        except (ConfigError, InputError, TooManyGroups):
            # One by one, an error names its file, and each file's groups are told apart.
            return [result for batch in batches for result in self.work_on(batch)]

    def _rows(self, batches: list[Batch]) -> list[tuple[int, Rows]]:
        """Each batch's piece with its outcome. The first carries the rows of them all."""
        whole, preparer = joining.join(batches), self.job.preparer
        prepared = preparer.prepare(whole.records, whole.columns, self.outline.schema, whole.origin, whole.duplicates)
        each = measure(prepared, whole.records.lines, preparer.recipe, preparer.encoder, joining.bounds_of(batches))
        for batch, outcome in zip(batches, each, strict=True):
            if batch.dropped:
                statistics.add(outcome["stats"]["counts"], {**batch.dropped, "read": sum(batch.dropped.values())})

        splits = _rows_by_split(prepared, whole.input.source, self.job.recipe)
        valid = prepared.valid
        by_folder = {name: valid if rows is None else valid.take(arrow_of(rows)) for name, rows in splits.items()}
        if prepared.rejects:
            by_folder[REJECTS] = prepared.rejects
        text_hashes = overlap.records(prepared, splits) if len(self.outline.splits) > 1 else []
        rows = [Rows(by_folder, each[0], text_hashes), *(Rows({}, outcome) for outcome in each[1:])]
        return [(batch.piece, own) for batch, own in zip(batches, rows, strict=True)]

    def write(self, result: list[tuple[int, Rows]]) -> None:
        for piece, rows in result:
            self._writer.write(piece, rows)

    def stage(self) -> Receipt:
        return self._writer.stage(range(len(self.task.unit.pieces)))

    def discard(self) -> None:
        self._writer.discard()


def _in_turns(runs: Iterator[list[Batch]]) -> Iterator[list[Batch]]:
    """One thread reads at a time, while the others prepare what they have read."""
    while True:
        with _reading_tiny_files:
            run = next(runs, None)
        if run is None:
            return
        yield run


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
