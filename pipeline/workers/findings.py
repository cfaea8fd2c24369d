"""The tables that a pass leaves for units. Each has a row for some of a unit's records, in order of their `place`."""

import numpy as np
import pyarrow as pa

from pipeline.format.receipts import StagedFile
from pipeline.format.shards import Draft
from pipeline.format.workspace import Workspace
from pipeline.planning.job import Job
from pipeline.planning.plan import Finding
from pipeline.planning.units import Batch
from transforms.arrays.ragged import numpy_of

PLACE = "place"


class TableDraft:
    """A private file of batches. It is named by its content, so the same finding gives its unit the same key."""

    def __init__(self, workspace: Workspace, kind: str, schema: pa.Schema) -> None:
        self._kind, self._draft = kind, Draft(workspace, kind, schema, "arrow")
        self.write, self.discard = self._draft.write, self._draft.discard

    def stage(self) -> StagedFile:
        file = self._draft.stage()
        return StagedFile(kind=self._kind, rows=file["rows"], bytes=file["bytes"], checksum=file["checksum"])


def stage_finding(workspace: Workspace, kind: str, rows: pa.RecordBatch) -> StagedFile:
    draft = TableDraft(workspace, kind, rows.schema)
    draft.write(rows)
    return draft.stage()


class OpenFinding:
    def __init__(self, job: Job, finding: Finding) -> None:
        with job.workspace.open_staged(finding.file) as stored:
            self._rows = pa.ipc.open_stream(stored).read_next_batch()
        self._job, self._apply, self._places = job, finding.apply, numpy_of(self._rows[PLACE])

    def applied_to(self, batch: Batch) -> Batch:
        places, first, end = batch.places, 0, 0
        if len(places):
            first, end = np.searchsorted(self._places, [places[0], places[-1] + 1]).tolist()
        return self._apply(self._job, batch, self._rows[first:end])
