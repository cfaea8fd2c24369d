"""Appraise's export of Error Span Annotation, as WMT publishes it."""

import csv
import dataclasses
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.ratings.frames import Names, key_names, lowered_names, trimmed_names
from pipeline.ratings.grouping import group
from pipeline.ratings.records import (
    CONTROL,
    OMISSION,
    RATING,
    Faults,
    RatingBatch,
    RatingKind,
    RatingRecords,
    RatingSpans,
    list_sizes,
    owners_of,
)
from pipeline.ratings.tables import read_records, score_numbers
from pipeline.sources.source import Source
from transforms.arrays.ragged import numpy_of, strings_of
from transforms.rows.columns import as_text
from transforms.rows.json_cells import parse_json_cells
from transforms.rows.records import Records
from transforms.rows.spans import positions
from transforms.rows.validate import usable_scores

COLUMNS = ("rater", "system", "line", "type", "from", "to", "score", "doc", "unused", "errors", "started", "ended")
ERRORS = pa.list_(
    pa.struct({"start_i": pa.float64(), "end_i": pa.float64(), "severity": pa.string(), "error_type": pa.string()})
)


def is_esa(first_line: str) -> bool:
    """It has no header, so it is known by the shape of its first record."""
    for separator in ",;\t":
        cells = dict(enumerate(next(csv.reader([first_line], delimiter=separator), [])))
        if len(cells) >= len(COLUMNS) and cells[COLUMNS.index("errors")].startswith("["):
            return cells[COLUMNS.index("type")].isupper()
    return False


def _read(source: Source, _weights: Mapping[str, float]) -> Iterator[RatingBatch]:
    dialect = dataclasses.replace(source.dialect, header=COLUMNS, quoting="csv")
    for records, lines in read_records(dataclasses.replace(source, file_type="csv", dialect=dialect, columns={})):
        yield _ratings(records, lines)


def _ratings(records: Records, lines: np.ndarray) -> RatingBatch:
    batch, faults = records.batch, Faults(len(lines))
    for row, (_, message) in records.damage.items():
        faults.add(message, row)
    system, doc, segment = key_names(batch["system"]), trimmed_names(batch["doc"]), key_names(batch["line"])
    is_control = ~trimmed_names(batch["type"]).equals("TGT") | doc.equals("canary")
    is_control |= system.holds("tutorial") | doc.holds("#")
    is_control[list(records.damage)] = False
    scores = score_numbers(batch["score"], faults)
    times, has_time = usable_scores(pc.replace_substring(as_text(batch["ended"]), ",", "."))
    faults.add("its end time is not a number", ~has_time)
    faults.add("its system or line is empty", system.equals("") | segment.equals(""))
    spans, span_counts, has_spans = _spans(batch["errors"], faults)
    found = RatingRecords(
        line=lines,
        lp=_pairs(trimmed_names(batch["from"]), trimmed_names(batch["to"])),
        system=system,
        segment=segment,
        doc=doc,
        rater=key_names(batch["rater"]),
        score=scores,
        time=np.where(has_time, times, -np.inf),
        role=np.where(is_control, CONTROL, RATING).astype(np.uint8),
        fault=faults.names(),
        has_spans=has_spans,
        span_count=span_counts,
    )
    return found, spans


def _spans(cells: pa.Array, faults: Faults) -> tuple[RatingSpans, np.ndarray, np.ndarray]:
    """The spans, how many each record has, and which records have a list of them."""
    numeric = pc.replace_substring_regex(as_text(cells), r'("(?:start|end)_i"\s*:\s*)"missing"', rf"\1 {OMISSION}")
    lists, is_wrong = parse_json_cells(numeric, ERRORS)
    errors, counts = lists.flatten(), list_sizes(lists)
    (start, bad_start), (last, bad_end) = positions(errors.field("start_i")), positions(errors.field("end_i"))
    is_omission = (start == OMISSION) & (last == OMISSION)
    faults.add("its spans are not Appraise's JSON", is_wrong)
    is_improper = bad_start | bad_end | ((start < 0) & ~is_omission)
    faults.add("a span has no proper start and end", owners_of(is_improper, counts))
    end = np.where(is_omission, OMISSION, last + 1).astype(np.int32)
    spans = RatingSpans(start, end, lowered_names(errors.field("severity")), trimmed_names(errors.field("error_type")))
    return spans, counts, numpy_of(lists.is_valid())


def _pairs(sources: Names, targets: Names) -> Names:
    pairs = group(sources.codes, targets.codes)
    names = [f"{_short(sources.at(row))}-{_short(targets.at(row))}" for row in pairs.first_rows.tolist()]
    return Names.of(strings_of(names))[pairs.of_row]


def _short(code: str) -> str:
    """A language's two-letter code, if it has one."""
    import pycountry

    return getattr(pycountry.languages.get(alpha_3=code), "alpha_2", code)


ESA = RatingKind("esa", _read, is_appraises=True)
