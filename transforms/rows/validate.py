"""Decides which rows are rejected, and why."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.arrays import texts as text_checks
from transforms.arrays.ragged import Ragged, arrow_of, numpy_of, strings_of
from transforms.arrays.texts import PLAIN_TYPES
from transforms.fields import SCORES, TEXTS
from transforms.native.kernels.constants import BLANK, FINE, NOT_UTF8
from transforms.recipe import MIXED, Recipe
from transforms.rows.excerpts import around_damage, quoted
from transforms.rows.python_values import python_values
from transforms.rows.records import Damage, Fault, faults_by_message
from transforms.rows.spans import outside_text, parse_spans, rows_with

MAX_TEXT_BYTES = 1 << 20
# In order: a row gets the first that applies.
REASONS = {
    "bad_record": "{column} is not {kind}: {value}",
    "bad_rating": "its rating cannot be scored",
    "invalid_utf8": "{column} is not valid UTF-8: {value}; a text file in another encoding needs --encoding",
    "missing_text": "{column} is null",
    "blank_text": "{column} is empty or whitespace",
    "oversized": "{column} is over 1 MiB",
    "missing_label": "{column} is null or empty",
    "bad_score": "{column} is not a finite number: {value}",
    "bad_span": "{column} does not fit hyp: {value}",
    "too_long": "the row has more ids than --max-len allows",
}
UNREADABLE_SPANS = "spans is no list, or JSON list, of objects with a whole start and end and a severity as text"
NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"


@dataclass
class Verdicts:
    """The faults of a batch's rows."""

    rows: int
    faults: list[Fault] = field(default_factory=list)

    def add(self, reason: str, column: str | None, mask: np.ndarray, message: str | None = None) -> None:
        if mask.any():
            message = message or REASONS[reason].format(column=column)
            self.faults.append(Fault(reason, column, message, np.flatnonzero(mask)))

    def add_values(self, reason: str, column: str, mask: np.ndarray, values: pa.Array) -> None:
        self.faults += bad_values(reason, column, mask, values)

    def passed(self) -> np.ndarray | None:
        """The rows with no fault; None for all."""
        if not self.faults:
            return None
        mask = np.ones(self.rows, bool)
        mask[np.concatenate([fault.rows for fault in self.faults])] = False
        return np.flatnonzero(mask)

    def rejects(self) -> tuple[np.ndarray, list[pa.Array]]:
        """The rows with a fault, and the reason, column and message of each one's first."""
        faults = sorted(self.faults, key=lambda fault: list(REASONS).index(fault.reason))
        first = np.full(self.rows, -1)
        for index in reversed(range(len(faults))):
            first[faults[index].rows] = index
        rows = np.flatnonzero(first >= 0)
        reasons = [fault.reason for fault in faults]
        columns = [fault.column for fault in faults]
        messages = [fault.message for fault in faults]
        return rows, [strings_of(part).take(arrow_of(first[rows])) for part in (reasons, columns, messages)]


@dataclass
class Checked:
    """A batch's fields in the form that later steps use. What a rejected row holds is arbitrary."""

    verdicts: Verdicts
    texts: dict[str, Ragged] = field(default_factory=dict)
    lacking: dict[str, np.ndarray] = field(default_factory=dict)  # By text, the rows where it is null or blank, if any.
    blank_hyps: np.ndarray | None = None  # The rows whose translation is empty or whitespace, if there may be any.
    scores: dict[str, np.ndarray] = field(default_factory=dict)
    values: dict[str, Ragged] = field(default_factory=dict)  # Of a prompt's other placeholders, by their keys.
    spans: pa.ListArray | None = None  # As SPANS, if they are among the fields.

    def has(self, text: str) -> np.ndarray:
        lacking = self.lacking.get(text)
        return np.full(self.verdicts.rows, text in self.texts) if lacking is None else ~lacking


def check(fields: Mapping[str, pa.Array], recipe: Recipe, damage: Damage, allow_blank: bool = False) -> Checked:
    """`fields` are `plain` arrays of equal length."""
    checked = check_texts(fields, recipe, damage, allow_blank)
    for name in recipe.labels:
        _check_label(checked, name, fields[name])
    if "spans" in fields:
        _check_spans(checked, fields["spans"], recipe.token_labels)
    return checked


def usable_scores(column: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """A `plain` column as numbers, and a mask of those that a build would accept as scores."""
    checked, is_usable = Checked(Verdicts(len(column))), np.ones(len(column), bool)
    _check_label(checked, "score", column)
    for fault in checked.verdicts.faults:
        is_usable[fault.rows] = False
    return checked.scores["score"], is_usable


def check_texts(fields: Mapping[str, pa.Array], recipe: Recipe, damage: Damage, allow_blank: bool = False) -> Checked:
    """Texts that the recipe does not need are seen, but not judged."""
    checked = Checked(Verdicts(len(fields["hyp"])))
    for row, (column, message) in damage.items():
        checked.verdicts.faults.append(Fault("bad_record", column, message, np.array([row])))
    for name in TEXTS:
        if name in fields:
            _check_text(checked, name, fields[name], name in recipe.texts, name in recipe.required, allow_blank)
    if recipe.input_format == MIXED:
        alone = ~(checked.has("src") | checked.has("ref"))
        null = np.all([_nulls(fields[name]) for name in ("src", "ref") if name in fields], axis=0)
        column = "src" if "src" in fields else "ref"
        checked.verdicts.add("missing_text", column, alone & null)
        checked.verdicts.add("blank_text", column, alone)
    return checked


def bad_values(reason: str, column: str, mask: np.ndarray, values: pa.Array) -> list[Fault]:
    """The faults of the marked rows, whose messages quote their `plain` values."""
    if not mask.any():
        return []
    rows, quote = np.flatnonzero(mask), around_damage if reason == "invalid_utf8" else quoted
    message = functools.partial(REASONS[reason].format, column=column, kind="a number" if column in SCORES else "text")
    messages = (message(value=quote(value)) for value in python_values(values, rows))
    return faults_by_message(reason, column, rows, messages)


def _nulls(column: pa.Array) -> np.ndarray:
    return numpy_of(column.is_null())


def _check_text(checked: Checked, name: str, column: pa.Array, used: bool, required: bool, allow_blank: bool) -> None:
    verdicts = checked.verdicts
    if column.type not in PLAIN_TYPES:
        if used:
            verdicts.add_values("bad_record", name, ~_nulls(column), column)
        column = pa.nulls(len(column), pa.string())
    checked.texts[name] = texts = Ragged.from_arrow(column)
    findings = text_checks.inspect(texts)
    if findings is not None or column.null_count:
        null = _nulls(column)
        findings = np.where(null, FINE, FINE if findings is None else findings)
        blank = findings == BLANK
        if name == "hyp":  # An empty translation is a real output, and is scored like any other.
            checked.blank_hyps, blank = blank, np.zeros_like(blank)
        checked.lacking[name] = null | blank
        if used:
            verdicts.add_values("invalid_utf8", name, findings == NOT_UTF8, column)
        if required:
            verdicts.add("missing_text", name, null)
        if required and not allow_blank:
            verdicts.add("blank_text", name, blank)
    if used and len(texts.flat) > MAX_TEXT_BYTES:
        verdicts.add("oversized", name, texts.lengths > MAX_TEXT_BYTES)


def _check_label(checked: Checked, name: str, column: pa.Array) -> None:
    verdicts, is_text = checked.verdicts, column.type in PLAIN_TYPES
    missing = _nulls(column) if column.null_count else np.zeros(len(column), bool)
    findings = text_checks.inspect(Ragged.from_arrow(column)) if is_text else None
    if findings is not None:
        missing = missing | (findings == BLANK)
        if name not in SCORES:
            verdicts.add_values("invalid_utf8", name, ~missing & (findings == NOT_UTF8), column)
    verdicts.add("missing_label", name, missing)
    kind = column.type
    is_number = pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind)
    if pa.types.is_nested(kind) or (name in SCORES and not (is_number or is_text)):
        verdicts.add_values("bad_record", name, ~missing, column)
        checked.scores[name] = np.zeros(len(column))
    elif name in SCORES:
        checked.scores[name] = scores = _parse_scores(column) if is_text else _as_floats(column)
        verdicts.add_values("bad_score", name, ~missing & ~np.isfinite(scores), column)


def _check_spans(checked: Checked, column: pa.Array, for_labels: bool) -> None:
    verdicts = checked.verdicts
    spans, is_unreadable = parse_spans(column)
    checked.spans = spans
    verdicts.add("bad_span", "spans", is_unreadable, UNREADABLE_SPANS)
    rows, misfits = outside_text(spans, text_checks.code_point_counts(checked.texts["hyp"]))
    messages = (REASONS["bad_span"].format(column="spans", value=misfit) for misfit in misfits)
    verdicts.faults += faults_by_message("bad_span", "spans", rows, messages)
    if for_labels:
        is_missing = _nulls(spans) & ~is_unreadable
        verdicts.add("missing_label", "spans", is_missing, "spans is null; a translation with no errors has []")
        # Such a span would pass for no error.
        lacks_severity = rows_with(spans, _nulls(spans.values.field("severity")))
        verdicts.add("bad_span", "spans", lacks_severity, "a span has no severity")


def _as_floats(column: pa.Array) -> np.ndarray:
    if pa.types.is_decimal(column.type):  # Arrow's direct cast is not correctly rounded.
        column = column.cast(pa.string())
    return numpy_of(column if column.type == pa.float64() else column.cast(pa.float64(), safe=False))


def _parse_scores(column: pa.Array) -> np.ndarray:
    """NaN for what is not a number."""
    trimmed = pc.replace_substring(pc.utf8_trim_whitespace(text_checks.readable(column)), "\N{MINUS SIGN}", "-")
    numbers = numpy_of(pc.and_kleene(pc.match_substring_regex(trimmed, NUMBER), trimmed.is_valid()))
    scores = np.full(len(column), np.nan)
    scores[numbers] = _as_floats(trimmed.filter(arrow_of(numbers)))
    return scores
