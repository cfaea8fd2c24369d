"""What a build's workers are told, and what passes between its stages."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.config.options import Settings
from pipeline.format.lock import Lease
from pipeline.format.workspace import Workspace
from pipeline.planning.plan import Unit
from transforms.cache import digest
from transforms.encoders.loading import Tokenizer
from transforms.prepare import Preparer, preparer_for
from transforms.recipe import Recipe

# A unit's `files` (each with its kind, rows, bytes and checksum, and a shard with its split), and for each of its
# pieces under `pieces`, either `stats` and `examples`, or why it was `unreadable`.
Receipt = dict[str, Any]


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    settings: Settings
    tokenizer: Tokenizer
    schema: pa.Schema
    splits: tuple[str, ...]
    lease: Lease

    @property
    def workspace(self) -> Workspace:
        return self.lease.workspace

    @property
    def preparer(self) -> Preparer:
        return preparer_for(self.recipe, self.tokenizer)


@dataclass(frozen=True)
class Task:
    unit: Unit
    duplicates: Mapping[int, np.ndarray] = field(default_factory=dict)  # By piece, the sorted origin rows to leave out.
    unreadable: Mapping[int, str] = field(default_factory=dict)  # By piece, why it is left out.
    receipt: Receipt | None = None
    reused: bool = False

    @property
    def key(self) -> str:
        dropped = [part for piece, rows in sorted(self.duplicates.items()) for part in (piece, rows.tobytes())]
        return digest(self.unit.key, *dropped) if dropped else self.unit.key


def spread_unreadable(tasks: Iterable[Task]) -> list[Task]:
    """All tasks in order, with every piece of a file marked unreadable if one is."""
    ordered = sorted(tasks, key=lambda task: task.unit.number)
    bad = {task.unit.pieces[piece].input.number: why for task in ordered for piece, why in task.unreadable.items()}

    def marked(task: Task) -> Task:
        numbers = (piece.input.number for piece in task.unit.pieces)
        return replace(task, unreadable={piece: bad[number] for piece, number in enumerate(numbers) if number in bad})

    return list(map(marked, ordered)) if bad else ordered
