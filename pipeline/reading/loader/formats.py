"""The ids and token columns of each input format that a row holds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from pipeline.reading.loader.batches import Batch, model_inputs
from pipeline.reading.loader.padding import IdColumn, RowShape, locate_ids
from pipeline.reading.loader.token_columns import TokenColumn, locate_tokens
from transforms.rows.other_formats import with_suffix


@dataclass(frozen=True)
class FormatColumns:
    """One format's columns, named without their suffix."""

    suffix: str
    ids: list[IdColumn]
    tokens: list[TokenColumn]

    @classmethod
    def locate(cls, table: pa.Table, shape: RowShape, suffix: str) -> "FormatColumns":
        """The table has the columns that `stored_names` gives."""
        table = table.rename_columns([name.removesuffix(suffix) for name in table.column_names])
        ids = locate_ids(table, shape)
        return cls(suffix, ids, locate_tokens(table, ids[0]))

    def pad(self, rows: np.ndarray, multiple: int) -> Batch:
        batch = model_inputs(self.ids, self.tokens, None, rows, multiple)
        batch.pop("labels", None)
        return batch


def stored_names(shape: RowShape, token_columns: Sequence[str], suffix: str) -> list[str]:
    """The columns that hold one format's ids and these token columns."""
    return [name + suffix for name in dict.fromkeys([*shape.needed, *shape.needed_for(token_columns)])]


def suffixed_inputs(formats: Sequence[FormatColumns], rows: np.ndarray, multiple: int) -> Batch:
    batch: Batch = {}
    for columns in formats:
        batch |= with_suffix(columns.pad(rows, multiple), columns.suffix)
    return batch
