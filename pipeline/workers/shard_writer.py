"""The one writer of shards, behind both a build and `WriteDataset`, and what it hands to the commit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from pipeline.format.manifest import InputDescription
from pipeline.format.receipts import Receipt, StagedFile
from pipeline.format.shards import Draft
from pipeline.planning.job import Job
from pipeline.planning.plan import Outline
from pipeline.workers import overlap
from pipeline.workers.hash_files import HashWriter
from transforms.rows.outcome import Outcome, add_outcome, new_outcome


@dataclass(frozen=True)
class Rows:
    """Finished rows, with the outcome of one input's records."""

    by_folder: Mapping[str, pa.RecordBatch]  # By split, with the rejects under their folder's name.
    outcome: Outcome
    text_hashes: Sequence[np.ndarray] = ()  # For the count of texts that splits share.


@dataclass(frozen=True)
class StagedInput:
    identity: int | str  # The same wherever else the input has rows.
    description: InputDescription
    outcome: Outcome
    fault: str | None = None  # Why it is left out, if it is.


@dataclass(frozen=True)
class StagedUnit:
    """What one writer wrote."""

    schema: pa.Schema  # Of its shards.
    files: Sequence[StagedFile]
    inputs: Sequence[StagedInput]
    # The rest is only for a unit that was planned, and so can be reused.
    number: int = 0
    keys: tuple[str, str] | None = None  # The unit's, and its task's.
    reused: bool = False
    private_files: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Staged:
    """One worker's shards, which wait in OUT for the commit."""

    outline: Outline
    units: tuple[StagedUnit, ...]


class ShardWriter:
    """Writes one file for each split, and one for the rejects. A split's rows must all have one schema."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._drafts: dict[str, Draft] = {}
        self._text_hashes = HashWriter(job.workspace, overlap.KIND)
        self._outcomes: dict[object, Outcome] = {}

    @property
    def rows(self) -> int:
        return sum(draft.rows for draft in self._drafts.values())

    def write(self, input_key: object, rows: Rows) -> None:
        for folder, batch in rows.by_folder.items():
            if len(batch):
                self._draft(folder, batch.schema).write(batch)
        for hashes in rows.text_hashes:
            self._text_hashes.add(hashes)
        add_outcome(self._outcome(input_key), rows.outcome)

    def stage(self, input_keys: Sequence[object]) -> Receipt:
        """Finish the files. The receipt has an outcome for each of these inputs."""
        files = [draft.stage() for draft in self._drafts.values()]
        self._drafts.clear()
        return Receipt(files=files + self._text_hashes.finish(), outcomes=list(map(self._outcome, input_keys)))

    def discard(self) -> None:
        for draft in self._drafts.values():
            draft.discard()

    def _draft(self, folder: str, schema: pa.Schema) -> Draft:
        if folder not in self._drafts:
            self._drafts[folder] = Draft(self._job.workspace, folder, schema, self._job.settings.output_type)
        return self._drafts[folder]

    def _outcome(self, input_key: object) -> Outcome:
        if input_key not in self._outcomes:
            self._outcomes[input_key] = new_outcome()
        return self._outcomes[input_key]
