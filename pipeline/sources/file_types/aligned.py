"""Line-aligned text: a system's output, and files that hold its sources, references and scores line for line."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.sources.compression import COMPRESSED_SUFFIX
from pipeline.sources.source import BATCH_BYTES, File, Part, Records, Source, Survey
from pipeline.sources.text.cells import peek_lines, take_lines
from pipeline.sources.text.decimals import DecimalSurvey, with_decimal_points
from pipeline.sources.text.window import open_text
from pipeline.sources.wmt import OUTPUT_NAME
from transforms.errors import ConfigError, InputError

_FIELDS = ("hyp", "src", "ref", "score")
_EXTENSION = re.compile(r"(?<=[^/])\.[A-Za-z]\w*$")  # The ".1" of "model-4.1" is not one.


def survey(source: Source) -> Survey:
    files = _files(source)
    decimals = DecimalSurvey(source.dialect.decimal)
    how: dict[str, Any] = {}
    counts = {}
    for field, file in files.items():
        try:
            counts[field], how[field] = _examine(file, source.dialect.encoding, decimals if field == "score" else None)
        except InputError as error:
            if field == "hyp":
                raise
            raise InputError(f"its {field} file {file.name} cannot be read: {error}") from error
        if counts[field] != counts["hyp"]:
            raise ConfigError(
                f"aligned files need the same number of lines, but {source.name} has {counts['hyp']:,} "
                f"and {file.name} has {counts[field]:,}. Empty lines count too."
            )
    schema = pa.schema([*((field, pa.string()) for field in files), ("segment_id", pa.int64())])
    return Survey(schema, {**how, "lines": counts["hyp"], **(decimals.how() if "score" in files else {})})


def read(source: Source, survey: Survey, part: Part, needed: Mapping[str, int]) -> Iterator[Records]:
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
            numbers = np.arange(done, done + count, dtype=np.int64)
            columns["segment_id"] = pa.Array.from_buffers(pa.int64(), count, [None, pa.py_buffer(numbers)])
            yield Records(pa.RecordBatch.from_arrays(list(columns.values()), schema=survey.schema), lines=numbers + 1)
            done += count


def _files(source: Source) -> dict[str, File]:
    files = {"hyp": source.file, **source.aligned}
    return {field: files[field] for field in _FIELDS if field in files}


def _examine(file: File, encoding: str | None, decimals: DecimalSurvey | None) -> tuple[int, Mapping[str, Any]]:
    """A file's number of lines, and how it is read."""
    count = 0
    with open_text(file, encoding, BATCH_BYTES) as window:
        while window.end:
            lines = peek_lines(window)
            if decimals:
                decimals.see(lines.strings(0), np.arange(len(lines)) + count + 1)
            count += len(take_lines(window, lines, len(lines)))
        return count, window.how


def system_names(hyp_paths: list[str]) -> list[str]:
    """Each file's name without its extension, or as much more of its path as tells it from the others."""
    choices = {path: _possible_names(path) for path in hyp_paths}
    while True:
        uses = Counter(names[0] for names in choices.values())
        clashing = [names for names in choices.values() if uses[names[0]] > 1 and len(names) > 1]
        if not clashing:
            return [choices[path][0] for path in hyp_paths]
        for names in clashing:
            del names[0]


def _possible_names(path: str) -> list[str]:
    parts = COMPRESSED_SUFFIX.sub("", path).split("/")
    tails = ["/".join(parts[start:]) for start in reversed(range(len(parts)))]
    published = OUTPUT_NAME.fullmatch(parts[-1])
    names = [name for tail in tails for name in (_EXTENSION.sub("", tail), tail)]
    return [*([published["name"]] if published else []), *names, path]
