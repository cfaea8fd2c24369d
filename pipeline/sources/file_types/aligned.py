"""Line-aligned text: a system's output, and files that hold its sources, references and labels line for line."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import NotRequired, cast

import numpy as np
import pyarrow as pa

from pipeline.sources.file_types import documents, tags
from pipeline.sources.source import BATCH_BYTES, File, Part, Records, Source, Survey
from pipeline.sources.text.cells import Cells, peek_lines, take_lines
from pipeline.sources.text.decimals import DecimalHow, DecimalSurvey, with_decimal_points
from pipeline.sources.text.window import TextHow, open_text
from transforms.arrays.ragged import arrow_of
from transforms.errors import ConfigError, InputError
from transforms.rows.records import Fault
from transforms.rows.rejects import as_json
from transforms.rows.spans import SPANS

_FIELDS = ("hyp", "src", "ref", "score")  # A line of these files is a cell as it stands.
_ROLES = (*_FIELDS, "tags", "docs")


class AlignedHow(DecimalHow):
    hyp: TextHow
    src: NotRequired[TextHow]
    ref: NotRequired[TextHow]
    score: NotRequired[TextHow]
    tags: NotRequired[TextHow]
    docs: NotRequired[TextHow]
    lines: int


def survey(source: Source) -> Survey[AlignedHow]:
    files = _files(source)
    decimals = DecimalSurvey(source.dialect.decimal)
    word_counts: dict[str, list[np.ndarray]] = {"hyp": [], "tags": []} if "tags" in files else {}

    def see(role: str, lines: Cells, done: int) -> None:
        if role == "score":
            decimals.see(lines.strings(0), np.arange(len(lines)) + done + 1)
        elif role in word_counts:
            word_counts[role].append(tags.word_counts(lines.strings(0)))

    texts: dict[str, TextHow] = {}
    counts = {}
    for role, file in files.items():
        try:
            counts[role], texts[role] = _examine(file, source.dialect.encoding, functools.partial(see, role))
        except InputError as error:
            if role == "hyp":
                raise
            raise InputError(f"its {role} file {file.name} cannot be read: {error}") from error
        if counts[role] != counts["hyp"]:
            raise ConfigError(
                f"aligned files need the same number of lines, but {source.name} has {counts['hyp']:,} "
                f"and {file.name} has {counts[role]:,}. Empty lines count too."
            )
    if word_counts:
        tags.require_in_step(word_counts["hyp"], word_counts["tags"], files["tags"].name)
    marks = decimals.how() if "score" in files else DecimalHow()
    return Survey(_schema(files), cast(AlignedHow, {**texts, "lines": counts["hyp"], **marks}))


def read(source: Source, survey: Survey[AlignedHow], part: Part, needed: Mapping[str, int]) -> Iterator[Records]:
    files = _files(source)
    with contextlib.ExitStack() as stack:
        windows = {
            role: stack.enter_context(open_text(file, source.dialect.encoding, BATCH_BYTES // len(files)))
            for role, file in files.items()
        }
        done = 0
        while any(window.end for window in windows.values()):
            peeked = {role: peek_lines(window) for role, window in windows.items()}
            count = min(map(len, peeked.values()))
            if not count:
                raise InputError("it, or a file aligned to it, changed while it was being read.")
            lines = {role: take_lines(windows[role], peeked[role], count).strings(0) for role in files}
            yield _records(lines, np.arange(done, done + count, dtype=np.int64), survey)
            done += count


def _records(lines: Mapping[str, pa.Array], numbers: np.ndarray, survey: Survey[AlignedHow]) -> Records:
    """`lines` are by role, and `numbers` count them from 0."""
    columns = {**lines, "segment_id": arrow_of(numbers)}
    faults, originals = tuple[Fault, ...](), None
    if "score" in lines:
        columns["score"] = with_decimal_points(lines["score"], survey.how)
    if "docs" in lines:
        columns |= documents.columns_of(lines["docs"])
    if "tags" in lines:
        # A reject shows its tags, and the words that they were counted against.
        originals = functools.partial(as_json, pa.RecordBatch.from_pydict(columns))
        tagged = tags.read_tags(lines["hyp"], lines["tags"])
        columns |= {"hyp": tagged.hyp, "spans": tagged.spans}
        faults = tagged.faults
    batch = pa.RecordBatch.from_arrays([columns[name] for name in survey.schema.names], schema=survey.schema)
    return Records(batch, lines=numbers + 1, originals=originals, faults=faults)


def _files(source: Source) -> dict[str, File]:
    files = {"hyp": source.file, **source.aligned}
    return {role: files[role] for role in _ROLES if role in files}


def _schema(files: Mapping[str, File]) -> pa.Schema:
    types = {field: pa.string() for field in _FIELDS if field in files} | {"segment_id": pa.int64()}
    if "tags" in files:
        types["spans"] = SPANS
    if "docs" in files:
        types |= documents.COLUMNS
    return pa.schema(types)


def _examine(file: File, encoding: str | None, see: Callable[[Cells, int], None]) -> tuple[int, TextHow]:
    """A file's number of lines, and how it is read. `see` gets each run of lines, and how many came before it."""
    count = 0
    with open_text(file, encoding, BATCH_BYTES) as window:
        while window.end:
            lines = peek_lines(window)
            see(lines, count)
            count += len(take_lines(window, lines, len(lines)))
        return count, window.how
