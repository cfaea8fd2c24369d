"""What a batch of records has become."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from transforms.rows.validate import Checked


@dataclass(frozen=True)
class Prepared:
    valid: pa.RecordBatch
    rejects: pa.RecordBatch | None
    rows: np.ndarray  # Which records are in `valid`.
    splits: np.ndarray | None  # For each of those, its place in the recipe's splits.
    checked: Checked
