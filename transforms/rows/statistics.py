"""Figures about a prepared batch. They are nested dicts of integers, so they add up in any order and fit in JSON."""

from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.arrays.ragged import numpy_of, strings_of
from transforms.layouts import LAYOUTS
from transforms.recipe import MIXED, Recipe
from transforms.rows.columns import flat_column
from transforms.rows.token_labels import severity_levels


class Counts(TypedDict):
    read: int
    written: int
    rejected: int
    duplicates: int
    merged: int  # Records of an MQM file that went into another's row.
    unrated: int
    truncated: int


class Stats(TypedDict, total=False):
    counts: Counts
    reasons: dict[str, int]  # Rejects by reason.
    totals: dict[str, int]  # tokens, unknown (tokens); with token labels, spans and labelling_spans
    lengths: dict[str, int]  # Rows by the first length of their bin.
    scores: dict[str, int]  # Rows by score, cut to SCORE_DIGITS.
    segments: dict[str, dict[str, int]]  # By text: rows, truncated (rows), removed (ids)
    with_special_tokens: int  # Rows whose source holds one, if there are any and no option says how to read them.


LEFT_OUT = ("duplicates", "merged", "unrated")  # The counts of valid records that give no row.
LENGTH_BINS = 64
SCORE_DIGITS = 7  # The binary digits that the histogram keeps of a score.


def add(total: Any, more: Mapping[str, Any]) -> None:
    """Add to `Stats`, or to any part of them."""
    for key, value in more.items():
        if isinstance(value, dict):
            add(total.setdefault(key, {}), value)
        else:
            total[key] = total.get(key, 0) + value


def combine(parts: Iterable[Stats]) -> Stats:
    total = Stats(counts=Counts(read=0, written=0, rejected=0, duplicates=0, merged=0, unrated=0, truncated=0))
    for part in parts:
        add(total, part)
    return total


def length_step(max_len: int) -> int:
    """The width of a bin in the `lengths` histogram."""
    return -(-max_len // LENGTH_BINS)


def count(valid: pa.RecordBatch | None, rejects: pa.RecordBatch | None, duplicates: int = 0) -> Stats:
    """`counts`, and rejects by reason under `reasons`."""
    written, rejected = len(valid or ()), len(rejects or ())
    truncated = valid["truncated"].true_count if valid else 0
    read = written + rejected + duplicates
    reasons = pc.value_counts(rejects["reason"]).to_pylist() if rejects else []
    return {
        "counts": Counts(
            read=read,
            written=written,
            rejected=rejected,
            duplicates=duplicates,
            merged=0,
            unrated=0,
            truncated=truncated,
        ),
        "reasons": {reason["values"]: reason["counts"] for reason in reasons},
    }


def describe(valid: pa.RecordBatch, recipe: Recipe, unknown: np.ndarray, scores: np.ndarray | None) -> Stats:
    """What is only ever shown for a whole dataset. The last two are what `unknown_ids` and `scores_of` give."""
    lengths = numpy_of(valid["length"])
    step = length_step(recipe.max_len)
    bins = np.bincount(lengths // step)
    stats: Stats = {
        "totals": {"tokens": int(lengths.sum()), "unknown": int(unknown.sum())},
        "lengths": {str(index * step): int(bins[index]) for index in np.flatnonzero(bins)},
        "scores": {} if scores is None else _score_bins(scores[np.isfinite(scores)]),
        "segments": _segments(valid, recipe),
    }
    if recipe.token_labels:
        levels = severity_levels(valid["spans"].flatten())
        stats["totals"] |= {"spans": len(levels), "labelling_spans": int(np.count_nonzero(levels))}
    return stats


def unknown_ids(valid: pa.RecordBatch, recipe: Recipe, unknown_id: int | None) -> np.ndarray:
    """How many unknown ids each row has."""
    unknown = np.zeros(len(valid), np.int64)
    if unknown_id is None:
        return unknown
    for name in recipe.id_columns:
        places = np.flatnonzero(numpy_of(valid[name].values) == unknown_id)
        if len(places):
            unknown += np.diff(np.searchsorted(places, numpy_of(valid[name].offsets)))
    return unknown


def scores_of(valid: pa.RecordBatch) -> np.ndarray | None:
    """With NaN for nulls. Where the mode needs no score, the column may be missing or hold anything."""
    column = flat_column(valid, "score")
    if column is None or not (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
        return None
    scores = numpy_of(column.cast(pa.float64(), safe=False))
    return np.where(numpy_of(column.is_valid()), scores, np.nan) if column.null_count else scores


def _segments(valid: pa.RecordBatch, recipe: Recipe) -> dict[str, dict[str, int]]:
    figures: dict[str, dict[str, int]] = {}
    for input_format in recipe.formats:
        suffix = recipe.suffixes.get(input_format, "")
        rows = valid.select([f"full_lengths{suffix}", f"segment_lengths{suffix}"])
        if recipe.input_format == MIXED:
            rows = rows.filter(pc.equal(valid["input_format"], strings_of([input_format])[0]))
        texts = LAYOUTS[recipe.layout].segments[input_format]
        full, kept = rows.columns
        removed = numpy_of(full.flatten()) - numpy_of(kept.flatten())
        for place, text in enumerate(texts):
            if suffix and text in figures:  # With `all`, a text counts once: in the first format that has it.
                continue
            lost = removed[place :: len(texts)]
            own = {"rows": len(lost), "truncated": int(np.count_nonzero(lost)), "removed": int(lost.sum())}
            add(figures, {text: own})
    return figures


def _score_bins(scores: np.ndarray) -> dict[str, int]:
    fractions, exponents = np.frexp(np.where(np.abs(scores) < 2.0**-40, 0, scores))
    steps = 2**SCORE_DIGITS
    values, counts = np.unique(np.ldexp(np.trunc(fractions * steps) / steps, exponents), return_counts=True)
    return dict(zip(map(repr, values.tolist()), counts.tolist(), strict=True))
