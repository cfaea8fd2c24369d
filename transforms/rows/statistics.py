"""Figures about a prepared batch. They are nested dicts of integers, so they add up in any order and fit in JSON."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.arrays.ragged import numpy_of, strings_of
from transforms.layouts import LAYOUTS, id_columns
from transforms.prepare import Prepared, Preparer
from transforms.recipe import MIXED, Recipe
from transforms.rows.alignment import moments


class Counts(TypedDict):
    read: int
    written: int
    rejected: int
    duplicates: int
    truncated: int


Alignment = dict[str, dict[str, dict[str, int]]]  # By language pair and system, what `length_correlation` needs.


class Stats(TypedDict, total=False):
    counts: Counts
    reasons: dict[str, int]  # Rejects by reason.
    totals: dict[str, int]  # tokens, unknown (tokens), empty_hyp
    lengths: dict[str, int]  # Rows by the first length of their bin.
    scores: dict[str, int]  # Rows by score, cut to seven binary digits.
    segments: dict[str, dict[str, int]]  # By text: rows, truncated (rows), removed (ids)
    pairs: dict[str, dict[str, int]]  # By language pair: written, truncated, tokens, unknown
    alignment: Alignment


# Each row's group, and each group's language pair and system, which are empty if not known.
Groups = tuple[np.ndarray, list[tuple[str, str]]]

LENGTH_BINS = 64
# Language pairs and systems are told apart only while a batch has at most this many, or a receipt would have no bound.
MAX_GROUPS = 1000
OTHER = "(many)"


def add(total: Any, more: Mapping[str, Any]) -> None:
    """Add to `Stats`, or to any part of them."""
    for key, value in more.items():
        if isinstance(value, dict):
            add(total.setdefault(key, {}), value)
        else:
            total[key] = total.get(key, 0) + value


def combine(parts: Iterable[Stats]) -> Stats:
    total = Stats(counts=Counts(read=0, written=0, rejected=0, duplicates=0, truncated=0))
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
        "counts": Counts(read=read, written=written, rejected=rejected, duplicates=duplicates, truncated=truncated),
        "reasons": {reason["values"]: reason["counts"] for reason in reasons},
    }


def describe(valid: pa.RecordBatch, recipe: Recipe, unknown_id: int | None, groups: Groups | None = None) -> Stats:
    """What can be told from some written rows alone."""
    lengths, unknown = numpy_of(valid["length"]), _unknown_ids(valid, recipe, unknown_id)
    step = length_step(recipe.max_len)
    bins = np.bincount(lengths // step)
    stats: Stats = {
        "totals": {"tokens": int(lengths.sum()), "unknown": int(unknown.sum())},
        "lengths": {str(index * step): int(bins[index]) for index in np.flatnonzero(bins)},
        "scores": _score_bins(numpy_of(valid["score"])) if "score" in recipe.labels else {},
        "segments": _segments(valid, recipe),
    }
    weights = {"written": None, "truncated": numpy_of(valid["truncated"]), "tokens": lengths, "unknown": unknown}
    for (pair, _), figures in _sums(groups or _groups(valid), weights):
        add(stats, {"pairs": {pair: figures}})
    return stats


def measure(prepared: Prepared, preparer: Preparer) -> Stats:
    """`count` and `describe`, and what only the texts can tell: `empty_hyp` and `alignment`."""
    valid, texts = prepared.valid, prepared.checked.texts
    stats = count(valid, prepared.rejects, prepared.checked.verdicts.rows - len(valid) - len(prepared.rejects or ()))
    if len(valid):
        groups = _groups(valid)
        stats |= describe(valid, preparer.recipe, preparer.encoder.unknown_id, groups)
        hyp_bytes, other_bytes = (
            texts[name].lengths[prepared.rows] for name in ("hyp", "src" if "src" in texts else "ref")
        )
        stats["totals"]["empty_hyp"] = int(np.count_nonzero(hyp_bytes == 0))
        for (pair, system), sums in _sums(groups, moments(hyp_bytes, other_bytes)):
            add(stats, {"alignment": {pair: {system: sums}}})
    return stats


def _segments(valid: pa.RecordBatch, recipe: Recipe) -> dict[str, dict[str, int]]:
    figures: dict[str, dict[str, int]] = {}
    for input_format in recipe.formats:
        rows = valid.select(["full_lengths", "segment_lengths"])
        if recipe.input_format == MIXED:
            rows = rows.filter(pc.equal(valid["input_format"], strings_of([input_format])[0]))
        texts = LAYOUTS[recipe.layout].segments[input_format]
        removed = numpy_of(rows[0].flatten()) - numpy_of(rows[1].flatten())
        for place, text in enumerate(texts):
            lost = removed[place :: len(texts)]
            own = {"rows": len(lost), "truncated": int(np.count_nonzero(lost)), "removed": int(lost.sum())}
            add(figures, {text: own})
    return figures


def _sums(groups: Groups, weights: Mapping[str, np.ndarray | None]) -> Iterator[tuple[tuple[str, str], dict[str, int]]]:
    """Each group's name, and its sum of each weight. None counts rows."""
    places, names = groups
    # Rows of one group mostly come in runs, and summing runs is much faster than `bincount` on every row.
    starts = np.flatnonzero(np.diff(places, prepend=-1))
    runs = (
        np.diff(starts, append=len(places)) if weight is None else np.add.reduceat(weight, starts, dtype=np.float64)
        for weight in weights.values()
    )
    table = np.array([np.bincount(places[starts], run, len(names)) for run in runs], np.int64)
    return zip(names, (dict(zip(weights, column, strict=True)) for column in table.T.tolist()), strict=True)


def _groups(valid: pa.RecordBatch) -> Groups:
    (pairs, pair_names), (systems, system_names) = (_codes(valid, name) for name in ("lp", "system"))
    if len(pair_names) * len(system_names) > 50 * MAX_GROUPS:
        systems, system_names = systems * 0, [OTHER]
    combined = pairs * len(system_names) + systems
    present = np.bincount(combined) > 0
    names = [divmod(code, len(system_names)) for code in np.flatnonzero(present).tolist()]
    return (np.cumsum(present) - 1)[combined], [(pair_names[pair], system_names[system]) for pair, system in names]


def _codes(valid: pa.RecordBatch, name: str) -> tuple[np.ndarray, list[str]]:
    if name not in valid.schema.names or pa.types.is_nested(valid[name].type):
        return np.zeros(len(valid), np.int32), [""]
    encoded = valid[name].dictionary_encode("encode")
    if len(encoded.dictionary) > MAX_GROUPS:
        return np.zeros(len(valid), np.int32), [OTHER]
    return numpy_of(encoded.indices), ["" if value is None else str(value) for value in encoded.dictionary.to_pylist()]


def _unknown_ids(valid: pa.RecordBatch, recipe: Recipe, unknown_id: int | None) -> np.ndarray:
    """How many unknown ids each row has."""
    unknown = np.zeros(len(valid), np.int64)
    for name in id_columns(recipe.layout, recipe.texts) if unknown_id is not None else ():
        places = np.flatnonzero(numpy_of(valid[name].values) == unknown_id)
        if len(places):
            unknown += np.diff(np.searchsorted(places, numpy_of(valid[name].offsets)))
    return unknown


def _score_bins(scores: np.ndarray) -> dict[str, int]:
    fractions, exponents = np.frexp(np.where(np.abs(scores) < 2.0**-10, 0, scores))
    values, counts = np.unique(np.ldexp(np.trunc(fractions * 128) / 128, exponents), return_counts=True)
    return dict(zip(map(repr, values.tolist()), counts.tolist(), strict=True))
