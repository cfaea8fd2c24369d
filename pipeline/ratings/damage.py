"""Works out whose rating a damaged record of an MQM file was part of, so that the rest of it is not taken for whole."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.planning.units import Batch
from pipeline.sources.labels import Labelling
from transforms.arrays.ragged import arrow_of, strings_of
from transforms.arrays.texts import plain
from transforms.rows.columns import as_text

KEYS = ("lp", "system", "doc", "segment_id", "rater")


def recovered_keys(batch: Batch, labelling: Labelling) -> dict[str, pa.Array]:
    """The key columns, with what the bytes of a record that could not be parsed still show."""
    records, survey = batch.records, batch.input.survey
    broken = np.array(sorted(row for row, (field, _) in records.damage.items() if field is None), np.int64)
    if not len(broken) or not records.originals:
        return {}
    lines = [line.decode(errors="replace") for line in records.originals(broken).to_pylist()]
    is_broken = arrow_of(np.isin(np.arange(len(records.batch)), broken))
    separator, width, columns = survey.how.get("separator"), len(survey.schema), {}
    for field in KEYS:
        position = labelling.fields.get(field, width)
        if position >= width:  # It is absent, or a constant.
            continue
        if isinstance(separator, str):
            # Texts are what holds stray separators, so a cell after the translation is counted from the end.
            index = position if position < labelling.fields["hyp"] else position - width
            values = [_cell(line.split(separator), index) for line in lines]
        else:
            values = [_json_value(line, survey.schema.names[position]) for line in lines]
        columns[field] = pc.replace_with_mask(as_text(plain(records.batch[position])), is_broken, strings_of(values))
    return columns


def _cell(cells: list[str], index: int) -> str | None:
    return cells[index].strip(' "') if -len(cells) <= index < len(cells) else None


def _json_value(line: str, key: str) -> str | None:
    found = re.search(rf'"{re.escape(key)}"\s*:\s*(?:"([^"]*)"|([\d.]+))', line)
    return found[1] or found[2] if found else None
