"""The tables that a pass leaves for units. Each has a row for some of a unit's records, in order of their `place`."""

import numpy as np
import pyarrow as pa

from pipeline.format.receipts import StagedFile
from pipeline.format.workspace import Workspace
from pipeline.planning.plan import Finding
from pipeline.planning.units import Batch
from transforms.arrays.ragged import numpy_of

PLACE = "place"


def stage_table(workspace: Workspace, kind: str, table: pa.Table) -> StagedFile:
    """It is named by its content, so the same finding gives the same key to its unit's shards."""
    draft = workspace.new_draft()
    with pa.OSFile(bytes(draft), "wb") as file, pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table.combine_chunks())
    return StagedFile(kind=kind, rows=len(table), **workspace.stage(draft))


def read_table(workspace: Workspace, file: StagedFile) -> pa.Table:
    with workspace.open_staged(file) as stored:
        return pa.ipc.open_stream(stored).read_all()


class OpenFinding:
    def __init__(self, workspace: Workspace, finding: Finding) -> None:
        self._table, self._apply = read_table(workspace, finding.file), finding.apply
        self._places = np.concatenate([numpy_of(chunk) for chunk in self._table[PLACE].chunks])

    def applied_to(self, batch: Batch) -> Batch:
        places = batch.places
        if not len(places):
            return batch
        first, end = np.searchsorted(self._places, [places[0], places[-1] + 1]).tolist()
        return self._apply(batch, self._table.slice(first, end - first))
