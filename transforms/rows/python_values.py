"""Python values as Arrow columns, with those of a wrong type marked instead of converted, and the way back."""

import numbers
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from transforms.arrays.ragged import arrow_of, strings_of
from transforms.fields import SCORES, TEXTS
from transforms.rows.columns import TEXT_TYPES, as_text, to_json
from transforms.rows.excerpts import quoted

NONE = type(None)


def column_of(values: Sequence[Any], field: str | None) -> tuple[pa.Array, dict[int, tuple[str | None, str]]]:
    """The array, and its damage by row. A text or score `field` admits only some types; a mixed column becomes text."""
    kinds = set(map(type, values)) - {NONE}
    if field in TEXTS and all(issubclass(kind, str) for kind in kinds):
        try:
            return pa.array(values, pa.large_string()), {}
        except UnicodeEncodeError:
            pass  # A lone surrogate goes on as its bytes, which validation rejects.
    elif field not in TEXTS and (field not in SCORES or kinds <= {int, float}):
        try:
            return pa.array(values), {}
        except (pa.ArrowException, UnicodeEncodeError, OverflowError):
            pass
    values = [value.tolist() if hasattr(value, "tolist") else value for value in values]
    if field not in (*TEXTS, *SCORES):
        return strings_of([value if isinstance(value, str | NONE) else to_json(value) for value in values]), {}
    allowed: tuple[type, ...] = (str, bytes, NONE)
    expected = "text"
    if field in SCORES:
        allowed += (numbers.Real, Decimal)
        expected = "a number"
    wrong = {row for row, value in enumerate(values) if not isinstance(value, allowed) or isinstance(value, bool)}
    cells = [None if row in wrong else _as_bytes(value) for row, value in enumerate(values)]
    damage = {
        row: (field, f"{field} is not {expected} but {type(values[row]).__name__}: {quoted(values[row])}")
        for row in sorted(wrong)
    }
    return pa.array(cells, pa.large_binary()), dict(damage)


def _as_bytes(value: Any) -> bytes | None:
    return value if isinstance(value, bytes | NONE) else str(value).encode(errors="surrogatepass")


def printable_column(values: Sequence[Any]) -> pa.Array:
    """For a placeholder. Whole numbers beside floats become text, or 87 would print as 87.0 in some batches only."""
    if {int, float} <= set(map(type, values)):
        values = [None if value is None else str(value) for value in values]
    return column_of(values, None)[0]


def python_values(column: pa.Array, rows: np.ndarray) -> list[Any]:
    """These rows of a `plain` column. Text comes as bytes, since it need not be UTF-8."""
    if pa.types.is_nested(column.type):  # Not all of these have a kernel for `take`.
        return [_nested_value(column, row) for row in rows.tolist()]
    column = column.take(arrow_of(rows))
    if pa.types.is_temporal(column.type):  # Python's own types hold fewer dates and digits than Arrow's.
        column = as_text(column)
    return (column.cast(pa.large_binary()) if column.type in TEXT_TYPES else column).to_pylist()


def _nested_value(column: pa.Array, row: int) -> object:
    try:
        return column[row].as_py()
    except (OverflowError, ValueError):
        return column.slice(row, 1).to_string(skip_new_lines=True)
