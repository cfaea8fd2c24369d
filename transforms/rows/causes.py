"""Why an input's records were rejected: each reason and column, with a count and an example."""

from typing import NotRequired, TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.arrays.ragged import numpy_of, strings_of
from transforms.fields import REF_INDEX
from transforms.rows.excerpts import abridged

EXAMPLE_CHARACTERS = 400


class Example(TypedDict):
    """A reject as JSON values, with its record abridged."""

    origin_file: str | None
    origin_row: int | None
    line: int | None
    reason: str
    column: str | None
    message: str
    record: str
    hyp_index: NotRequired[int | None]
    ref_index: NotRequired[int | None]


class Cause(TypedDict):
    rows: int
    first: Example


def causes_of(rejects: pa.RecordBatch) -> list[Cause]:
    """In the order of their first rows."""
    names = [name for name in ("reason", "column", REF_INDEX) if name in rejects.schema.names]
    parts = [rejects[name].cast(pa.string()) for name in names]
    keys = pc.binary_join_element_wise(*parts, strings_of([" "])[0], null_handling="replace").dictionary_encode()
    _, firsts, counts = np.unique(numpy_of(keys.indices), return_index=True, return_counts=True)
    causes: list[Cause] = []
    for first, rows in zip(firsts.tolist(), counts.tolist(), strict=True):
        (example,) = rejects[first : first + 1].to_pylist()
        example["record"] = abridged(example["record"], EXAMPLE_CHARACTERS)
        add_causes(causes, [Cause(rows=rows, first=example)])
    return causes


def add_causes(causes: list[Cause], later: list[Cause]) -> None:
    for cause in later:
        same = next((known for known in causes if _key(known) == _key(cause)), None)
        if same:
            same["rows"] += cause["rows"]
        else:
            causes.append(cause.copy())


def _key(cause: Cause) -> tuple[str, str | None, int | None]:
    """Each of several references can be a file of its own."""
    example = cause["first"]
    return example["reason"], example["column"], example.get("ref_index") if example["column"] == "ref" else None
