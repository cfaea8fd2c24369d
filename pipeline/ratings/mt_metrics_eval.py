"""The files in mt-metrics-eval's `human-scores`, which have a line for every segment of each system, in order."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.ratings.frames import Names, key_names, lowered_names, trimmed_names
from pipeline.ratings.records import (
    PLACEHOLDER,
    RATING,
    Faults,
    RatingBatch,
    RatingKind,
    RatingRecords,
    RatingSpans,
    list_sizes,
    owners_of,
)
from pipeline.ratings.tables import score_numbers
from pipeline.ratings.weights import weigh
from pipeline.sources.compression import COMPRESSED_SUFFIX
from pipeline.sources.source import Source
from pipeline.sources.text.cells import read_lines
from transforms.arrays.ragged import arrow_of, numpy_of, strings_of
from transforms.errors import ConfigError
from transforms.rows.json_cells import numbers_of, parse_json_cells
from transforms.rows.spans import positions

FILE_NAME = re.compile(
    r"(?:(?P<lp>[^./]+-[^./]+)\.)?(?P<name>[^/]*?)\.?\b(?P<level>seg|sys|doc|domain)\.(?P<kind>score|rating)"
)
SCORE_LINE = r"^\s*(?P<system>\S.*?)\s+(?P<value>\S+)\s*$"
RATING_LINE = r"^\s*(?P<system>[^\t]+)\t(?P<value>[^\t]+?)\s*(?:\t(?P<rater>[^\t]*?)\s*)?$"
ERROR_FIELDS = {"start": pa.float64(), "end": pa.float64(), "category": pa.string(), "severity": pa.string()}
ERROR_FIELDS |= {"score": pa.float64(), "is_source_error": pa.bool_()}
ERRORS = pa.struct({"errors": pa.list_(pa.struct(ERROR_FIELDS))})


@dataclass(frozen=True)
class _Lines:
    numbers: np.ndarray
    cells: pa.StructArray
    system: Names
    segment: Names
    is_unrated: np.ndarray

    def records(
        self, source: Source, rater: Names, scores: np.ndarray, faults: Faults, span_counts: np.ndarray | None
    ) -> RatingRecords:
        rows = len(self.numbers)
        return RatingRecords(
            line=self.numbers,
            lp=Names.repeated(str(source.constants.get("lp") or _name_parts(source)["lp"] or ""), rows),
            system=self.system,
            segment=self.segment,
            doc=Names.repeated("", rows),
            rater=rater,
            score=scores,
            time=np.zeros(rows),
            role=np.where(self.is_unrated, PLACEHOLDER, RATING).astype(np.uint8),
            fault=faults.names(),
            has_spans=np.full(rows, span_counts is not None),
            span_count=np.zeros(rows, np.int32) if span_counts is None else span_counts,
        )


def kind_of(source: Source) -> RatingKind | None:
    parts = _name_parts(source)
    if not parts:
        return None
    if parts["level"] != "seg":
        raise ConfigError(f"it has a score for each {parts['level']}, not for each segment. Give the `seg` files only.")
    return SCORES if parts["kind"] == "score" else RATINGS


def _name_parts(source: Source) -> dict[str, str]:
    found = FILE_NAME.fullmatch(COMPRESSED_SUFFIX.sub("", source.name).rpartition("/")[2])
    return found.groupdict() if found else {}


def _lines(source: Source, pattern: str) -> Iterator[_Lines]:
    seen = Counter[str]()
    for texts, numbers in read_lines(source.file, source.dialect.encoding):
        filled = pc.match_substring_regex(texts, r"\S")
        texts, numbers = texts.filter(filled), numbers[numpy_of(filled)].astype(np.int32)
        cells = pc.extract_regex(texts, pattern)
        if cells.null_count:  # Nothing tells whose line it is, so all that system's later ones would be off by one.
            row = int(numpy_of(cells.is_null()).argmax())
            raise ConfigError(f"line {numbers[row]} is not a system and its rating: {texts[row].as_py()[:100]!r}.")
        system, segments = key_names(cells.field("system")), np.empty(len(cells), np.int64)
        for code, name in enumerate(system.values.to_pylist()):
            rows = np.flatnonzero(system.codes == code)
            segments[rows] = seen[name] + np.arange(len(rows))
            seen[name] += len(rows)
        is_unrated = numpy_of(pc.match_substring_regex(cells.field("value"), "^None$"))
        yield _Lines(numbers, cells, system, Names.of(arrow_of(segments)), is_unrated)


def _read_scores(source: Source, _weights: Mapping[str, float]) -> Iterator[RatingBatch]:
    for lines in _lines(source, SCORE_LINE):
        faults = Faults(len(lines.numbers))
        scores = score_numbers(lines.cells.field("value"), faults)
        rater = Names.repeated(str(source.constants.get("rater", "")), len(scores))
        yield lines.records(source, rater, scores, faults, None), RatingSpans.none()


def _read_ratings(source: Source, weights: Mapping[str, float]) -> Iterator[RatingBatch]:
    for lines in _lines(source, RATING_LINE):
        rows, faults = len(lines.numbers), Faults(len(lines.numbers))
        cells = pc.if_else(arrow_of(lines.is_unrated), pa.nulls(rows, pa.string()), lines.cells.field("value"))
        (lists,) = parse_json_cells(cells, ERRORS)[0].flatten()
        faults.add("it is not JSON with a list of errors", numpy_of(lists.is_null()))
        errors, counts = lists.flatten(), list_sizes(lists)
        severity, category = lowered_names(errors.field("severity")), trimmed_names(errors.field("category"))
        weighed, own = weigh(severity, category, weights), np.abs(numbers_of(errors.field("score")))
        costs = np.where(np.isnan(own) | weighed.is_chosen, weighed.weights, own)
        faults.add("an error has no score, and its severity no weight", owners_of(~np.isfinite(costs), counts))
        (start, bad_start), (end, bad_end) = positions(errors.field("start")), positions(errors.field("end"))
        in_source = errors.field("is_source_error")
        is_span = weighed.has_span & ~(numpy_of(in_source) & numpy_of(in_source.is_valid()))
        faults.add("an error has no proper start and end", owners_of(is_span & (bad_start | bad_end), counts))

        scores = 0.0 - np.bincount(np.repeat(np.arange(rows), counts), costs, rows)
        span_counts = np.bincount(owners_of(is_span, counts), minlength=rows).astype(np.int32)
        # As in that tool, a line that names no rater is by the one that the file is named for.
        default = str(source.constants.get("rater", _name_parts(source)["name"]))
        raters = key_names(lines.cells.field("rater"))
        names = [default if name in ("", "None") else name for name in raters.values.to_pylist()]
        spans = RatingSpans(start, end, severity, category)[is_span]
        yield lines.records(source, raters.respelled(strings_of(names)), scores, faults, span_counts), spans


SCORES = RatingKind("seg.score", _read_scores, is_positional=True)
RATINGS = RatingKind("seg.rating", _read_ratings, is_positional=True)
