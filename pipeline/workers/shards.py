"""Reads a unit, writes its files to the staging folder, and leaves a receipt."""

import dataclasses
from collections.abc import Callable, Generator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.format.shards import Draft
from pipeline.format.workspace import REJECTS
from pipeline.parallel import usable_cores
from pipeline.planning.job import Job, Receipt, Task
from pipeline.planning.plan import unreadable
from pipeline.planning.survey import blaming
from pipeline.workers import overlap
from pipeline.workers.hash_files import HashWriter
from pipeline.workers.pool import run_streams
from transforms.arrays.ragged import NO_ROWS, arrow_of
from transforms.errors import InputError, StoreError
from transforms.rows import statistics as stats
from transforms.rows.records import Origin, Records
from transforms.rows.rejects import add_examples
from transforms.rows.splits import DEFAULT_SPLIT

Progress = Callable[[float], object]  # Told how many more bytes of input are done.
Batch = tuple[int, Records, Origin]  # The first is the piece's place in its unit.


class UnitStream:
    """The reading of a task's pieces, for `run_streams`. Subclasses do something with the batches."""

    def __init__(self, job: Job, task: Task, progress: Progress) -> None:
        self.job, self.task, self.size, self._progress = job, task, task.unit.size, progress
        self.unreadable = dict(task.unreadable)

    def batches(self) -> Generator[Batch, None, None]:
        for number, piece in enumerate(self.task.unit.pieces):
            left = piece.size
            try:
                batches = () if number in self.unreadable else piece.input.read(piece.part, self.job.recipe)
                for records, origin in batches:
                    yield number, records, origin
                    rows = piece.part.rows
                    step = min(left, piece.size * len(records.batch) / rows if rows else records.batch.nbytes)
                    left -= step
                    self._progress(step)
            except InputError as error:
                self.skip(number, error)
            self._progress(left)

    def skip(self, piece: int, error: InputError) -> None:
        if not self.job.settings.skip_bad_files:
            raise unreadable(error) from error
        self.unreadable[piece] = str(error)

    def finished(self, key: str, files: list[dict[str, Any]], pieces: Sequence[dict[str, Any]]) -> Task:
        outcomes = [{"unreadable": self.unreadable[n]} if n in self.unreadable else p for n, p in enumerate(pieces)]
        receipt: Receipt = {"files": files, "pieces": outcomes}
        if not self.unreadable:  # The file may be readable next time, or the next build may not want it skipped.
            self.job.workspace.remember(f"receipts/{key}", receipt)
        return dataclasses.replace(self.task, unreadable=self.unreadable, receipt=receipt)


class _Shards(UnitStream):
    def __init__(self, job: Job, task: Task, progress: Progress) -> None:
        super().__init__(job, task, progress)
        self._preparer = job.preparer
        self._drafts: dict[str, Draft] = {}
        self._texts = HashWriter(job.workspace, overlap.KIND)
        self._pieces: list[dict[str, Any]] = [{"stats": stats.combine([]), "examples": {}} for _ in task.unit.pieces]

    def skip(self, piece: int, error: InputError) -> None:
        if self.job.settings.dedupe:  # Other files have given up their copies of its rows.
            cause = str(error).rstrip(".")
            raise StoreError(
                f"{cause}. It could be read when duplicates were sought, so run the build again."
            ) from error
        super().skip(piece, error)

    def process(self, batch: Batch) -> tuple[int, dict[str, pa.RecordBatch], stats.Stats, list[np.ndarray]]:
        number, records, origin = batch
        job, one = self.job, self.task.unit.pieces[number].input
        dropped = self.task.duplicates.get(number, NO_ROWS)
        if len(dropped) and len(origin.numbers):
            first, last = np.searchsorted(dropped, [origin.numbers[0], origin.numbers[-1] + 1])
            dropped = dropped[first:last] - origin.numbers[0]
        with blaming(one.source):
            prepared = self._preparer.prepare(records, one.columns, job.schema, origin, dropped)

        chosen: dict[str, np.ndarray | None] = {one.source.split or DEFAULT_SPLIT: None}
        if not one.source.split and prepared.splits is not None:
            chosen = {name: np.flatnonzero(prepared.splits == place) for place, name in enumerate(job.recipe.split)}
        parts = {
            name: prepared.valid if rows is None else prepared.valid.take(arrow_of(rows))
            for name, rows in chosen.items()
        }
        figures = stats.measure(prepared, self._preparer)
        texts = overlap.records(prepared, chosen) if len(job.splits) > 1 else []
        return number, parts | ({REJECTS: prepared.rejects} if prepared.rejects else {}), figures, texts

    def write(self, result: tuple[int, dict[str, pa.RecordBatch], stats.Stats, list[np.ndarray]]) -> None:
        number, parts, figures, texts = result
        for name, part in parts.items():
            if len(part):
                if name not in self._drafts:
                    self._drafts[name] = Draft(self.job.workspace, name, part.schema, self.job.settings.output_type)
                self._drafts[name].write(part)
        for records in texts:
            self._texts.add(records)
        stats.add(self._pieces[number]["stats"], figures)
        if REJECTS in parts:
            add_examples(self._pieces[number]["examples"], parts[REJECTS])

    def finish(self) -> Task:
        if self.unreadable != self.task.unreadable:  # Some rows of a bad file are in the drafts, so start again.
            return dataclasses.replace(self.task, unreadable=self.unreadable)
        files = [draft.stage() for draft in self._drafts.values()]
        self._drafts.clear()
        self._texts.flush()
        return self.finished(self.task.key, files + self._texts.files, self._pieces)

    def discard(self) -> None:
        for draft in self._drafts.values():
            draft.discard()


def run_units(streams: Sequence[Any], job: Job) -> list[Task]:
    with job.lease.kept_alive():
        return run_streams(streams, job.settings.workers or usable_cores())


def build_shards(job: Job, tasks: Sequence[Task], progress: Progress) -> list[Task]:
    """The tasks, each with its receipt."""
    done = [task for task in tasks if task.receipt]
    while pending := [task for task in tasks if not task.receipt]:
        tasks = run_units([_Shards(job, task, progress) for task in pending], job)
        done += [task for task in tasks if task.receipt]
    return done
