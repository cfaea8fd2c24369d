"""From ratings to the labels of their translations, and from those to a finding for each unit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from pipeline.ratings.frames import Frame, Names
from pipeline.ratings.grouping import group
from pipeline.ratings.scans import Places
from pipeline.workers.findings import PLACE
from transforms.arrays.ragged import arrow_of, offsets_of

NONE = -1


@dataclass(frozen=True)
class Ratings(Frame):
    """One rater's judgement of one translation in each row."""

    translation: np.ndarray
    lp: Names
    rater: Names
    score: np.ndarray
    is_reference: np.ndarray  # If so, it is left out of the statistics that scores are standardized by.
    has_spans: np.ndarray  # If not, nothing is known of its errors, which is not the same as having none.


@dataclass(frozen=True)
class Spans(Frame):
    translation: np.ndarray
    start: np.ndarray
    end: np.ndarray
    is_appraises: np.ndarray  # If so, it counts UTF-16 units, and an omission is at -1.
    severity: Names
    category: Names
    rater: Names

    @classmethod
    def none(cls) -> "Spans":
        numbers, names = np.zeros(0, np.int32), Names.repeated("", 0)
        return cls(numbers, numbers, numbers, np.zeros(0, bool), names, names, names)


@dataclass(frozen=True)
class Edits(Frame):
    """What happens to a record apart from its labels."""

    fault: Names  # Why it is rejected with the rest of its rating.
    hyp_tail: Names
    src_tail: Names
    ref: Names

    @classmethod
    def none(cls, rows: int) -> "Edits":
        return cls(*[Names.repeated("", rows)] * 4)


@dataclass(frozen=True)
class Rated:
    """The records that a finding is about, in order, and the ratings of their translations."""

    places: Places
    translation: np.ndarray  # Of each record, from 0, or NONE.
    ratings: Ratings
    spans: Spans
    edits: Edits

    @classmethod
    def none(cls) -> "Rated":
        numbers, flags, names = np.zeros(0, np.int32), np.zeros(0, bool), Names.repeated("", 0)
        ratings = Ratings(numbers, names, names, np.zeros(0), flags, flags)
        return cls(Places(numbers, numbers, np.zeros(0, np.int64)), numbers, ratings, Spans.none(), Edits.none(0))


@dataclass(frozen=True)
class Labels(Frame):
    """By translation. The last row, with no raters, is for NONE."""

    raw_score: np.ndarray
    score: np.ndarray
    raters: np.ndarray
    has_spans: np.ndarray
    first_span: np.ndarray
    span_count: np.ndarray


def findings(
    parts: Sequence[Rated], units: Sequence[int], standardize: str | None
) -> Iterator[tuple[int, pa.RecordBatch]]:
    """A table for each of these units, even if it is empty: a record that is not in it gives no row."""
    scores = _standardized([part.ratings for part in parts], standardize)
    labelled = [_labelled(part, own) for part, own in zip(parts, scores, strict=True)]
    for unit in units:
        batches = [_finding(part, *found, unit) for part, found in zip(parts, labelled, strict=True)]
        filled = [batch for batch in batches if len(batch)]
        if len(filled) > 1:  # Small files of several kinds can share a unit.
            yield unit, pa.concat_batches(filled).sort_by(PLACE)
        else:
            yield unit, (filled or batches)[0]


def _standardized(parts: Sequence[Ratings], by: str | None) -> list[np.ndarray]:
    """Each part's z-scores, within groups that reach over all the parts. A group without variance gets 0."""
    if not by:
        return [part.score for part in parts]
    ratings = Ratings.stacked(parts) if len(parts) > 1 else parts[0]
    if not ratings:
        return [part.score for part in parts]
    ratings = ratings.in_one_case()
    groups = group(ratings.lp.codes, ratings.rater.codes) if by == "rater" else group(ratings.lp.codes)
    counted = ~ratings.is_reference
    counts = groups.sums(counted)
    # Measured from the group's least score, equal scores have exactly no variance, whatever the rounding.
    least = groups.least(np.where(counted, ratings.score, np.inf))
    deviations = ratings.score - np.where(counts > 0, least, 0)[groups.of_row]
    deviations -= (groups.sums(deviations * counted) / np.maximum(counts, 1))[groups.of_row]
    spreads = np.sqrt(groups.sums(deviations**2 * counted) / np.maximum(counts - 1, 1))[groups.of_row]
    scores = np.divide(deviations, spreads, out=np.zeros(len(ratings)), where=spreads > 0)
    return np.split(scores, np.cumsum([len(part) for part in parts])[:-1])


def _labelled(part: Rated, scores: np.ndarray) -> tuple[Labels, np.ndarray]:
    """The labels, and the order that puts the spans with their translations."""
    ratings, size = part.ratings, int(part.translation.max(initial=NONE)) + 2

    def sums(values: np.ndarray | None) -> np.ndarray:
        return np.bincount(ratings.translation, values, size)

    raters = sums(None).astype(np.int32)
    span_counts = np.bincount(part.spans.translation, minlength=size).astype(np.int32)
    labels = Labels(
        raw_score=sums(ratings.score) / np.maximum(raters, 1),
        score=sums(scores) / np.maximum(raters, 1),
        raters=raters,
        has_spans=sums(ratings.has_spans) > 0,
        first_span=np.cumsum(span_counts, dtype=np.int32) - span_counts,
        span_count=span_counts,
    )
    return labels, np.argsort(part.spans.translation, kind="stable").astype(np.int32)


def _finding(part: Rated, labels: Labels, span_order: np.ndarray, unit: int) -> pa.RecordBatch:
    units = part.places.unit
    rows = slice(*np.searchsorted(units, np.array([unit, unit + 1], units.dtype)).tolist())
    own = labels[part.translation[rows]]
    offsets = offsets_of(own.span_count)
    chosen = np.repeat(own.first_span - offsets[:-1], own.span_count) + np.arange(offsets[-1])
    # A translation's number changes with rows in other units, and so must stay out of the finding.
    spans = part.spans[span_order[chosen]].to_arrow().drop_columns("translation").to_struct_array()
    columns = {
        PLACE: arrow_of(part.places.place[rows]),
        "raw_score": arrow_of(own.raw_score),
        "score": arrow_of(own.score),
        "raters": arrow_of(own.raters),
        "spans": pa.ListArray.from_arrays(arrow_of(offsets.astype(np.int32)), spans, mask=arrow_of(~own.has_spans)),
    }
    edits = part.edits[rows].to_arrow()
    return pa.RecordBatch.from_arrays([*columns.values(), *edits.columns], [*columns, *edits.schema.names])
