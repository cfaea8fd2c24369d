"""What a lookup finds, and `inspect --json` prints."""

from typing import Any, Literal, NotRequired, TypedDict

from pipeline.format.manifest import GroupEntry, InputEntry, RatingCounts, SkippedEntry, TokenizerEntry
from transforms.rows.causes import Example
from transforms.rows.statistics import Counts

Row = dict[str, Any]  # By column.
Unstored = Literal[
    "duplicate",
    "merged",
    "unrated",
    "merged or duplicate",
    "unrated or duplicate",
    "unpublished",
    "absent",
    "duplicate or absent",
]


class Overview(TypedDict):
    """The parts of a manifest that people ask about."""

    out: str
    recipe: dict[str, Any]
    tokenizer: TokenizerEntry
    columns: dict[str, str]
    counts: Counts
    reasons: dict[str, int]
    ratings: RatingCounts | None
    overlap: int
    inputs: list[InputEntry]
    splits: dict[str, int]
    totals: dict[str, int]  # This and the next three are those of `DatasetStats`.
    segments: dict[str, dict[str, int]]
    pairs: dict[str, GroupEntry]
    systems: dict[str, dict[str, GroupEntry]]
    skipped: list[SkippedEntry]
    warnings: list[str]
    notes: list[str]
    report: str
    failed_gates: list[str]
    later_failure: str | None


class Segment(TypedDict):
    name: str
    ids: list[int]
    removed: int  # Ids that truncation took.
    text: str | None
    removed_text: str | None  # Known only if the texts were kept.


class MarkedSpan(TypedDict):
    start: int
    end: int
    text: str | None  # None if the dataset does not hold that part of the translation.
    severity: str | None
    category: str | None
    rater: str | None


class LabelledToken(TypedDict):
    position: int  # In `label_ids`.
    id: int
    text: str | None
    label: int
    severity: str | None


# What the spans' texts are taken from: the kept text, the ids at their offsets, or the text that all the ids decode to.
TextSource = Literal["hyp", "offsets", "decoded"]


class Marks(TypedDict):
    text: str | None  # The translation.
    text_from: TextSource | None
    spans: list[MarkedSpan] | None  # None if it was not rated.
    tokens: list[LabelledToken] | None  # Those of the translation's segment, with --token-labels.


class Combination(TypedDict):
    """One of the rows of a record with several candidates or references. It has a split and an index, or a reason."""

    hyp_index: int | None
    ref_index: int | None
    split: str | None
    index: int | None
    reason: str | None


class WrittenRecord(TypedDict):
    status: Literal["written"]
    split: str
    index: int
    origin_file: str | None
    origin_row: int | None
    segments: list[Segment]
    other_formats: dict[str, list[Segment]]  # With `all`, the segments of each format but the default.
    undecoded: str | None  # Why the segments have no text.
    marks: Marks | None  # If the dataset has spans.
    row: Row
    combinations: NotRequired[list[Combination]]


class Reject(Example):
    """With its record whole."""

    place: str  # The file and line to mend, in words.


class RejectedRecord(Reject):
    status: Literal["rejected"]
    combinations: NotRequired[list[Combination]]


class UnstoredRecord(TypedDict):
    """One that is in neither the shards nor the rejects."""

    status: Unstored
    origin_file: str
    origin_row: int


Record = WrittenRecord | RejectedRecord | UnstoredRecord


class Rejects(TypedDict):
    count: int  # Of all that match, listed or not.
    reasons: dict[str, int]
    rejects: list[Reject]
