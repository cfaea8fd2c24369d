"""Line-aligned text: a system's output, and files that hold its sources, references and labels line for line."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import NotRequired, cast

import numpy as np
import pyarrow as pa

from pipeline.format.places import OF_EACH_CANDIDATE
from pipeline.sources.file_types import documents, tags
from pipeline.sources.source import BATCH_BYTES, File, Part, Records, Source, Survey
from pipeline.sources.text.cells import Cells, peek_lines, take_lines
from pipeline.sources.text.decimals import DecimalHow, DecimalSurvey, with_decimal_points
from pipeline.sources.text.repeated_lines import Lines, RepeatedLines
from pipeline.sources.text.window import TextHow, open_text
from transforms.arrays.ragged import arrow_of
from transforms.errors import ConfigError, InputError
from transforms.rows.records import Fault
from transforms.rows.rejects import as_json
from transforms.rows.spans import SPANS

_FIELDS = ("hyp", "src", "ref", "score")  # A line of these files is a cell as it stands.


class AlignedHow(DecimalHow):
    hyp: TextHow
    src: NotRequired[TextHow]
    ref: NotRequired[TextHow]
    score: NotRequired[TextHow]
    tags: NotRequired[TextHow]
    docs: NotRequired[TextHow]
    lines: int  # Of hyp.


class WrongLength(ConfigError):
    """One system's own files do not fit, and the files that it shares with others agree among themselves."""

    lines: int | None = None  # Of hyp, if that is what differs from the shared files.


def shared_files(source: Source) -> tuple[File, ...]:
    return tuple(file for role, file in source.aligned.items() if role not in OF_EACH_CANDIDATE)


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
    _require_equal_lengths(source, counts)
    if word_counts:
        tags.require_in_step(word_counts["hyp"], word_counts["tags"], files["tags"].name)
    marks = decimals.how() if "score" in files else DecimalHow()
    return Survey(_schema(source), cast(AlignedHow, {**texts, "lines": counts["hyp"], **marks}))


def read(source: Source, survey: Survey[AlignedHow], part: Part, needed: Mapping[str, int]) -> Iterator[Records]:
    files = _files(source)
    with contextlib.ExitStack() as stack:
        readers: dict[str, Lines | RepeatedLines] = {}
        for role, file in files.items():
            window = stack.enter_context(open_text(file, source.dialect.encoding, BATCH_BYTES // len(files)))
            times = _times(source, role)
            readers[role] = Lines(window) if times == 1 else RepeatedLines(window, times)
        done = 0
        while any(ready := [reader.ready() for reader in readers.values()]):
            count = min(ready)
            if not count:
                raise InputError("it, or a file aligned to it, changed while it was being read.")
            lines = {role: reader.take(count) for role, reader in readers.items()}
            yield _records(source, lines, np.arange(done, done + count, dtype=np.int64), survey)
            done += count


def _records(source: Source, lines: Mapping[str, pa.Array], numbers: np.ndarray, survey: Survey[AlignedHow]) -> Records:
    """`lines` are by role, and `numbers` count them from 0."""
    columns = {**lines, "segment_id": arrow_of(numbers // _lines_per_source(source))}
    if source.has_all_references:
        columns["ref"] = _as_lists([columns.pop(role) for role in _reference_roles(source)])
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
    roles = ("hyp", "src", *_reference_roles(source), "score", "tags", "docs")
    return {role: files[role] for role in roles if role in files}


def _lines_per_source(source: Source) -> int:
    return source.candidates if isinstance(source.candidates, int) else 1


def _times(source: Source, role: str) -> int:
    """How many lines of hyp go with each line of this file."""
    return 1 if role in OF_EACH_CANDIDATE else _lines_per_source(source)


def _require_equal_lengths(source: Source, counts: Mapping[str, int]) -> None:
    unequal = [role for role, lines in counts.items() if lines * _times(source, role) != counts["hyp"]]
    if not unequal:
        return
    shared = {role: lines for role, lines in counts.items() if role not in OF_EACH_CANDIDATE}
    role = next((role for role in unequal if role in shared), unequal[0])
    message = _unequal(source, role, counts["hyp"], counts[role])
    if len(set(shared.values())) > 1:
        lengths = ", ".join(f"{source.aligned[role].name} has {lines:,}" for role, lines in shared.items())
        raise ConfigError(f"{message} The files that every system is aligned to differ among themselves: {lengths}.")
    error = WrongLength(message)
    error.lines = counts["hyp"] if role in shared else None
    raise error


def _unequal(source: Source, role: str, hyp_lines: int, lines: int) -> str:
    times, name = _times(source, role), source.aligned[role].name
    if times > 1:
        return (
            f"--candidates {times} needs {times * lines:,} lines for the {lines:,} of {name}, but it has "
            f"{hyp_lines:,}. Empty lines count too."
        )
    message = (
        f"aligned files need the same number of lines, but {source.name} has {hyp_lines:,} "
        f"and {name} has {lines:,}. Empty lines count too."
    )
    if role not in OF_EACH_CANDIDATE and lines and hyp_lines % lines == 0:
        message += f" If each source has several translations, give --candidates {hyp_lines // lines}."
    return message


def _as_lists(references: list[pa.Array]) -> pa.Array:
    """Each line's references. They are bytes, so that a reject can show one that is not UTF-8."""
    files, lines = len(references), len(references[0])
    by_line = np.arange(files * lines).reshape(files, lines).T.ravel()
    items = pa.concat_arrays(references).view(pa.binary()).take(arrow_of(by_line))
    return pa.FixedSizeListArray.from_arrays(items, files)


def _reference_roles(source: Source) -> list[str]:
    return [role for role in source.aligned if role.startswith("ref")]


def _schema(source: Source) -> pa.Schema:
    files = _files(source)
    types = {field: pa.string() for field in _FIELDS if field in files} | {"segment_id": pa.int64()}
    if source.has_all_references:
        types["ref"] = pa.list_(pa.binary(), len(_reference_roles(source)))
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
