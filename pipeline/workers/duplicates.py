"""The pass that finds the rows which an earlier row makes redundant, by a 128-bit fingerprint of texts and labels."""

import functools
from dataclasses import replace

import numpy as np
import pyarrow as pa

from pipeline.format.receipts import Receipt
from pipeline.planning.job import Job
from pipeline.planning.plan import DUPLICATES_PASS, Plan, Task
from pipeline.planning.units import ROW_BITS, Batch
from pipeline.workers.findings import PLACE
from pipeline.workers.hash_files import HashWriter, by_range
from pipeline.workers.passes import Pass, Settlement, run_pass
from pipeline.workers.unit_stream import UnitStream
from transforms.arrays.ragged import Ragged, arrow_of, numpy_of
from transforms.arrays.texts import plain
from transforms.fields import SCORES
from transforms.prepare import check_records, row_hashes
from transforms.rows.columns import as_text
from transforms.rows.spans import span_bytes
from transforms.rows.validate import Checked

SEEDS = (2, 0x9E3779B97F4A7C15)


class _Fingerprints(UnitStream):
    """Writes a record for each valid row: the two halves of its fingerprint, and its place in the unit."""

    @functools.cached_property
    def _writer(self) -> HashWriter:
        return HashWriter(self.job.workspace, "fingerprints")

    def work_on(self, batch: Batch) -> np.ndarray:
        recipe = self.job.recipe
        checked = check_records(batch.records, batch.columns, recipe)
        labels = [_label_bytes(batch, checked, name) for name in recipe.labels]
        labels += checked.values.values()
        if recipe.token_labels:
            labels.append(span_bytes(checked.spans))
        halves = [row_hashes(checked, recipe.texts, seed, labels) for seed in SEEDS]
        records = np.stack([*halves, batch.places.astype(np.uint64)], axis=1)
        valid = checked.verdicts.passed()
        return records if valid is None else records[valid]

    def write(self, result: np.ndarray) -> None:
        self._writer.add(result)

    def stage(self) -> Receipt:
        return Receipt(files=self._writer.finish(), outcomes=[])

    def discard(self) -> None:
        """Nothing stays open between batches."""


def _label_bytes(batch: Batch, checked: Checked, name: str) -> Ragged:
    if name in SCORES:
        scores = checked.scores[name] + 0.0  # Makes -0.0 into 0.0.
        return Ragged.from_matrix(scores.view(np.uint8).reshape(-1, 8))
    return Ragged.from_arrow(as_text(plain(batch.records.batch[batch.columns.fields[name]])))


def _find(job: Job, plan: Plan) -> Settlement:
    owned = [(task, file) for task in plan.tasks if task.receipt for file in task.receipt["files"]]
    repeated: dict[int, list[np.ndarray]] = {}
    for parts in by_range([file for _, file in owned], job.workspace.locate([]), job.workspace.is_remote):
        parts = [_readable(task, part) for (task, _), part in zip(owned, parts, strict=True)]
        ends = np.cumsum([len(part) for part in parts])
        masks = np.split(_repeats(np.concatenate(parts)), ends[:-1])
        for (task, _), part, mask in zip(owned, parts, masks, strict=True):
            if mask.any():
                repeated.setdefault(task.unit.number, []).append(part[mask, 2].astype(np.int64))
    ordered = ((unit, np.sort(np.concatenate(places))) for unit, places in repeated.items())
    return Settlement((unit, pa.record_batch([arrow_of(places)], [PLACE])) for unit, places in ordered)


def _readable(task: Task, records: np.ndarray) -> np.ndarray:
    """The rows of a file that is left out take nothing from later files."""
    if not task.unreadable:
        return records
    pieces = records[:, 2] >> np.uint64(ROW_BITS)
    return records[~np.isin(pieces, list(task.unreadable))]


def _repeats(records: np.ndarray) -> np.ndarray:
    """A mask of the records whose fingerprint an earlier one has."""
    high, low = records[:, 0].copy(), records[:, 1]
    order = np.argsort(high)
    ties = np.flatnonzero(np.diff(high[order]) == 0)
    # Only the few with an equal first half need the slow, stable sort on both.
    is_suspect = np.zeros(len(records), bool)
    is_suspect[order[ties]] = is_suspect[order[ties + 1]] = True
    suspects = np.flatnonzero(is_suspect)
    suspects = suspects[np.lexsort((low[suspects], high[suspects]))]
    repeated = np.zeros(len(records), bool)
    repeated[suspects[1:]] = (np.diff(high[suspects]) == 0) & (np.diff(low[suspects]) == 0)
    return repeated


def _leave_out(job: Job, batch: Batch, found: pa.RecordBatch) -> Batch:
    return replace(batch, duplicates=np.searchsorted(batch.places, numpy_of(found[PLACE])))


def _is_asked_for(job: Job) -> bool:
    return job.settings.dedupe


DUPLICATES = Pass(DUPLICATES_PASS, _Fingerprints, _find, _leave_out, _is_asked_for)


def find_duplicates(job: Job, plan: Plan) -> Plan:
    """With `dedupe`, tell each task which of its rows to leave out."""
    return run_pass(job, plan, DUPLICATES)
