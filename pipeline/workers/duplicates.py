"""Finds the rows that an earlier row makes redundant, by a 128-bit fingerprint of their needed texts and labels."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from pipeline.planning.job import Job, Task, spread_unreadable
from pipeline.workers.hash_files import HashWriter, passes
from pipeline.workers.shards import Batch, Progress, UnitStream, run_units
from transforms.arrays.ragged import Ragged
from transforms.arrays.texts import plain
from transforms.cache import digest
from transforms.fields import SCORES
from transforms.prepare import check_records, row_hashes
from transforms.rows.columns import as_text

SEEDS = (2, 0x9E3779B97F4A7C15)
ROW_BITS = 40  # A record's third number is `piece << ROW_BITS | origin_row`.


def fingerprint_key(task: Task) -> str:
    return digest("fingerprints", task.unit.key)


class _Fingerprints(UnitStream):
    def __init__(self, job: Job, task: Task, progress: Progress) -> None:
        super().__init__(job, task, progress)
        self._writer = HashWriter(job.workspace, "fingerprints")

    def process(self, batch: Batch) -> np.ndarray:
        number, records, origin = batch
        recipe, columns = self.job.recipe, self.task.unit.pieces[number].input.columns
        checked = check_records(records, columns, recipe)
        labels = [
            # Adding zero makes -0.0 into 0.0.
            Ragged.from_matrix((checked.scores[name] + 0.0).view(np.uint8).reshape(-1, 8))
            if name in SCORES
            else Ragged.from_arrow(as_text(plain(records.batch[columns.fields[name]])))
            for name in recipe.labels
        ]
        halves = [row_hashes(checked, recipe.texts, seed, labels) for seed in SEEDS]
        found = np.stack([*halves, (origin.numbers + (number << ROW_BITS)).astype(np.uint64)], axis=1)
        valid = checked.verdicts.passed()
        return found if valid is None else found[valid]

    def write(self, records: np.ndarray) -> None:
        self._writer.add(records)

    def finish(self) -> Task:
        self._writer.flush()
        return self.finished(fingerprint_key(self.task), self._writer.files, [{}] * len(self.task.unit.pieces))

    def discard(self) -> None:
        """Nothing stays open between batches."""


def take_fingerprints(job: Job, tasks: Sequence[Task], progress: Progress) -> list[Task]:
    """The tasks, each with the receipt of its fingerprints."""
    streams = [_Fingerprints(job, task, progress) for task in tasks if not task.receipt]
    return [task for task in tasks if task.receipt] + run_units(streams, job)


def find_duplicates(job: Job, tasks: Sequence[Task]) -> list[Task]:
    """From all tasks with their fingerprints, to tasks that say which rows to leave out."""
    tasks = spread_unreadable(tasks)
    owned = [(task, file) for task in tasks if task.receipt for file in task.receipt["files"]]
    dropped: list[list[np.ndarray]] = [[] for _ in tasks]
    for parts in passes([file for _, file in owned], job.workspace.locate([]), job.workspace.is_remote):
        # The rows of a file that is left out take nothing from later files.
        parts = [
            part[~np.isin(part[:, 2] >> np.uint64(ROW_BITS), list(task.unreadable))] if task.unreadable else part
            for (task, _), part in zip(owned, parts, strict=True)
        ]
        repeats = np.split(_repeats(np.concatenate(parts)), np.cumsum([len(part) for part in parts])[:-1])
        for (task, _), part, repeated in zip(owned, parts, repeats, strict=True):
            dropped[task.unit.number].append(part[:, 2][repeated].astype(np.int64))
    return [
        dataclasses.replace(task, receipt=None, reused=False, duplicates=_by_piece(places))
        for task, places in zip(tasks, dropped, strict=True)
    ]


def _repeats(records: np.ndarray) -> np.ndarray:
    """A mask of the records whose fingerprint an earlier one has."""
    high, low = records[:, 0].copy(), records[:, 1]
    order = np.argsort(high)
    tied = high[order][1:] == high[order][:-1]
    # Only the few with an equal first half need the slow, stable sort on both.
    suspects = np.sort(order[np.append(tied, False) | np.insert(tied, 0, False)] if len(order) else order)
    suspects = suspects[np.lexsort((low[suspects], high[suspects]))]
    repeated = np.zeros(len(records), bool)
    repeated[suspects[1:]] = (np.diff(high[suspects]) == 0) & (np.diff(low[suspects]) == 0)
    return repeated


def _by_piece(parts: list[np.ndarray]) -> dict[int, np.ndarray]:
    places = np.sort(np.concatenate([np.empty(0, np.int64), *parts]))
    runs = np.split(places, np.flatnonzero(np.diff(places >> ROW_BITS)) + 1)
    return {int(run[0] >> ROW_BITS): run & (1 << ROW_BITS) - 1 for run in runs if len(run)}
