"""Line-aligned text: a system's output, and files that hold its sources, references and labels line for line."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import NotRequired, cast

import numpy as np
import pyarrow as pa

from pipeline.sources.file_types import documents
from pipeline.sources.source import BATCH_BYTES, File, Part, Records, Source, Survey
from pipeline.sources.text.cells import peek_lines, take_lines
from pipeline.sources.text.decimals import DecimalHow, DecimalSurvey, with_decimal_points
from pipeline.sources.text.window import TextHow, open_text
from transforms.errors import ConfigError, InputError

_FIELDS = ("hyp", "src", "ref", "score")  # A line of these files is a cell as it stands.
_ROLES = (*_FIELDS, "docs")


class AlignedHow(DecimalHow):
    hyp: TextHow
    src: NotRequired[TextHow]
    ref: NotRequired[TextHow]
    score: NotRequired[TextHow]
    docs: NotRequired[TextHow]
    lines: int


def survey(source: Source) -> Survey[AlignedHow]:
    files = _files(source)
    decimals = DecimalSurvey(source.dialect.decimal)
    texts: dict[str, TextHow] = {}
    counts = {}
    for field, file in files.items():
        try:
            counts[field], texts[field] = _examine(
                file, source.dialect.encoding, decimals if field == "score" else None
            )
        except InputError as error:
            if field == "hyp":
                raise
            raise InputError(f"its {field} file {file.name} cannot be read: {error}") from error
        if counts[field] != counts["hyp"]:
            raise ConfigError(
                f"aligned files need the same number of lines, but {source.name} has {counts['hyp']:,} "
                f"and {file.name} has {counts[field]:,}. Empty lines count too."
            )
    marks = decimals.how() if "score" in files else DecimalHow()
    return Survey(_schema(files), cast(AlignedHow, {**texts, "lines": counts["hyp"], **marks}))


def read(source: Source, survey: Survey[AlignedHow], part: Part, needed: Mapping[str, int]) -> Iterator[Records]:
    files = _files(source)
    with contextlib.ExitStack() as stack:
        windows = {
            field: stack.enter_context(open_text(file, source.dialect.encoding, BATCH_BYTES // len(files)))
            for field, file in files.items()
        }
        done = 0
        while any(window.end for window in windows.values()):
            lines = {field: peek_lines(window) for field, window in windows.items()}
            count = min(map(len, lines.values()))
            if not count:
                raise InputError("it, or a file aligned to it, changed while it was being read.")
            columns = {field: take_lines(windows[field], lines[field], count).strings(0) for field in files}
            if "score" in columns:
                columns["score"] = with_decimal_points(columns["score"], survey.how)
            if "docs" in columns:
                columns |= documents.columns_of(columns["docs"])
            numbers = np.arange(done, done + count, dtype=np.int64)
            columns["segment_id"] = pa.Array.from_buffers(pa.int64(), count, [None, pa.py_buffer(numbers)])
            arrays = [columns[name] for name in survey.schema.names]
            yield Records(pa.RecordBatch.from_arrays(arrays, schema=survey.schema), lines=numbers + 1)
            done += count


def _files(source: Source) -> dict[str, File]:
    files = {"hyp": source.file, **source.aligned}
    return {role: files[role] for role in _ROLES if role in files}


def _schema(files: Mapping[str, File]) -> pa.Schema:
    types = {field: pa.string() for field in _FIELDS if field in files} | {"segment_id": pa.int64()}
    if "docs" in files:
        types |= documents.COLUMNS
    return pa.schema(types)


def _examine(file: File, encoding: str | None, decimals: DecimalSurvey | None) -> tuple[int, TextHow]:
    """A file's number of lines, and how it is read."""
    count = 0
    with open_text(file, encoding, BATCH_BYTES) as window:
        while window.end:
            lines = peek_lines(window)
            if decimals:
                decimals.see(lines.strings(0), np.arange(len(lines)) + count + 1)
            count += len(take_lines(window, lines, len(lines)))
        return count, window.how
