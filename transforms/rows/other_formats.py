"""With `--input-format all`, a row holds its other formats in columns such as `input_ids_src`."""

from collections.abc import Mapping
from typing import Any

from transforms.layouts.assembler import INPUT_IDS
from transforms.rows.token_labels import HYP_OFFSETS, LABEL_IDS

# The columns that each format has for itself. Those of the default format have no suffix.
FORMAT_COLUMNS = (INPUT_IDS, "length", "segment_lengths", "full_lengths", HYP_OFFSETS, LABEL_IDS)


def with_suffix(columns: Mapping[str, Any], suffix: str) -> dict[str, Any]:
    return {name + suffix: values for name, values in columns.items()}


def row_in_format(row: Mapping[str, Any], suffix: str) -> dict[str, Any]:
    """The row as a build of the format with this suffix would name its columns."""
    return {**row, **{name: row[name + suffix] for name in FORMAT_COLUMNS if name + suffix in row}}
