"""A batch of input, as readers give it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

BATCH_BYTES = 1 << 22
Damage = Mapping[int, tuple[str | None, str]]


@dataclass(frozen=True)
class Records:
    """Consecutive records of one input. A damaged record keeps its row."""

    batch: pa.RecordBatch  # Strings need not be valid UTF-8.
    damage: Damage = field(default_factory=dict)  # By row: the field at fault, if one is, and what is wrong.
    lines: np.ndarray | None = None  # Each record's first line in its file, from 1.
    originals: Callable[[np.ndarray], pa.Array] | None = None  # These rows' bytes as binary; None gives JSON.


@dataclass(frozen=True)
class Origin:
    file: str | pa.Array | None  # One name, or one for each record.
    rows: np.ndarray
