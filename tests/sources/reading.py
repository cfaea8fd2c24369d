"""Reads a file as a build would, into plain Python values."""

import contextlib
import json
import pickle
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow as pa
import pytest

from pipeline.sources.file_types import aligned, delimited, jsonl
from pipeline.sources.source import Dialect, File, Source
from pipeline.sources.text import decimals
from pipeline.storage import store_for
from transforms.fields import match_columns

READERS = {"csv": delimited, "tsv": delimited, "jsonl": jsonl, "aligned": aligned}
PUBLISHED = Path(__file__).parents[3] / "shared" / "published"
needs_published = pytest.mark.skipif(not PUBLISHED.is_dir(), reason="needs the published data in ../shared")


@dataclass
class Result:
    schema: pa.Schema
    how: dict
    rows: list = field(default_factory=list)  # None for a damaged record. Text that is not UTF-8 is bytes.
    lines: list = field(default_factory=list)
    damage: dict = field(default_factory=dict)
    originals: dict = field(default_factory=dict)
    batches: int = 0


def file_at(path, content=None):
    if content is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return File(path.name, store_for(str(path)).stat(str(path)))


def read_file(path, content=None, *, block=None, needed=(), columns=None, **dialect):
    source = Source(file_at(path, content), path.suffix[1:], dialect=Dialect(**dialect), columns=columns or {})
    return read_source(source, block, needed)


def read_source(source, block=None, needed=()):
    reader = READERS[source.file_type]
    with mock.patch.object(reader, "BATCH_BYTES", block) if block else contextlib.nullcontext():
        survey = pickle.loads(pickle.dumps(reader.survey(source)))
        assert json.loads(json.dumps(survey.how)) == survey.how
        matched = match_columns(survey.schema.names, source.columns, needed)
        decimals.require_clear_scores(survey.how, needed)
        batches = list(reader.read(source, survey, survey.parts[0], {name: matched[name] for name in needed}))
    result = Result(survey.schema, survey.how, batches=len(batches))
    for records in batches:
        assert records.batch.schema == survey.schema
        records.batch.validate()
        for row, why in records.damage.items():
            result.damage[len(result.rows) + row] = why
            result.originals[len(result.rows) + row] = records.originals(np.array([row]))[0].as_py()
        rows = zip(*map(_values, records.batch.columns), strict=True)
        result.rows += [None if row in records.damage else list(values) for row, values in enumerate(rows)]
        result.lines += records.lines.tolist()
    return result


def _values(column):
    if column.type != pa.string():
        return column.to_pylist()
    return [value if value is None else _text(value) for value in column.view(pa.binary()).to_pylist()]


def _text(value):
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value
