"""Figures about a prepared batch. They are nested dicts of integers, so they add up in any order and fit in JSON."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.layouts import id_columns
from transforms.prepare import Prepared, Preparer
from transforms.ragged import numpy_of

Stats = dict[str, Any]

COUNTS = ("read", "written", "rejected", "duplicates", "truncated")
LENGTH_BINS = 64
# Language pairs and systems are told apart only while a batch has at most this many, or a receipt would have no bound.
MAX_GROUPS = 1000
OTHER = "(many)"


def add(total: Stats, more: Mapping[str, Any]) -> Stats:
    for key, value in more.items():
        total[key] = add(total.get(key, {}), value) if isinstance(value, Mapping) else total.get(key, 0) + value
    return total


def combine(parts: Iterable[Mapping[str, Any]]) -> Stats:
    total: Stats = {"counts": dict.fromkeys(COUNTS, 0)}
    for part in parts:
        add(total, part)
    return total


def length_step(max_len: int) -> int:
    """The width of a bin in the `lengths` histogram."""
    return -(-max_len // LENGTH_BINS)


def count(prepared: Prepared) -> Stats:
    """`counts`, and rejects by reason under `reasons`."""
    read, written = prepared.checked.verdicts.rows, len(prepared.valid)
    rejected = len(prepared.rejects) if prepared.rejects else 0
    values = (read, written, rejected, read - written - rejected, prepared.valid["truncated"].true_count)
    reasons = pc.value_counts(prepared.rejects["reason"]).to_pylist() if prepared.rejects else []
    return {
        "counts": dict(zip(COUNTS, values, strict=True)),
        "reasons": {reason["values"]: reason["counts"] for reason in reasons},
    }


def measure(prepared: Prepared, preparer: Preparer) -> Stats:
    """`count`, and these, over the written rows:

    totals     tokens, unknown (tokens), empty_hyp
    lengths    rows by the first length of their bin
    scores     rows by score, rounded to seven binary digits
    segments   by text: rows, truncated (rows), removed (ids)
    pairs      by language pair: written, truncated, tokens, unknown
    alignment  by language pair, then system: the sums that `length_correlation` needs
    """
    valid, recipe, stats = prepared.valid, preparer.recipe, count(prepared)
    if not len(valid):
        return stats
    lengths, unknown = numpy_of(valid["length"]), _unknown_ids(valid, preparer)
    hyp_bytes = prepared.checked.texts["hyp"].lengths[prepared.rows]
    totals = {"tokens": lengths.sum(), "unknown": unknown.sum(), "empty_hyp": np.count_nonzero(hyp_bytes == 0)}
    step = length_step(recipe.max_len)
    bins = np.bincount(lengths // step)
    stats["totals"] = {name: int(total) for name, total in totals.items()}
    stats["lengths"] = {str(index * step): int(bins[index]) for index in np.flatnonzero(bins)}
    if "score" in recipe.labels:
        stats["scores"] = _score_bins(numpy_of(valid["score"]))
    for group in prepared.groups:
        removed = group.assembled.full - group.assembled.kept
        for text, lost in zip(preparer.assemblers[group.input_format].segments, removed, strict=True):
            figures = {"rows": len(lost), "truncated": int(np.count_nonzero(lost)), "removed": int(lost.sum())}
            add(stats, {"segments": {text: figures}})

    other = prepared.checked.texts["src" if "src" in prepared.checked.texts else "ref"].lengths[prepared.rows]
    groups, names = _groups(valid)
    weights = {"written": None, "truncated": numpy_of(valid["truncated"]), "tokens": lengths, "unknown": unknown}
    by_pair, by_system = _sums(groups, len(names), weights), _sums(groups, len(names), _moments(hyp_bytes, other))
    for (pair, system), figures, moments in zip(names, by_pair, by_system, strict=True):
        add(stats, {"pairs": {pair: figures}, "alignment": {pair: {system: moments}}})
    return stats


def length_correlation(sums: Mapping[str, int]) -> float | None:
    """How well translations' lengths follow their sources'. None where too few or too even sources cannot tell."""
    n = sums["n"]
    spread_x, spread_y = (n * sums[axis * 2] - sums[axis] ** 2 for axis in "xy")
    if n < 50 or spread_y < (n * MIN_SPREAD) ** 2:
        return None
    return (n * sums["xy"] - sums["x"] * sums["y"]) / (spread_x * spread_y) ** 0.5 if spread_x else 0.0


# Lengths are compared as logarithms, in 32nds of a doubling, so that a few runaway outputs do not decide the result.
LOG_SCALE = 32
MIN_SPREAD = LOG_SCALE // 4


def _moments(hyp_bytes: np.ndarray, other_bytes: np.ndarray) -> dict[str, np.ndarray]:
    present = (hyp_bytes > 0) & (other_bytes > 0)
    x, y = (_LOG_LENGTHS[np.minimum(size, len(_LOG_LENGTHS) - 1)] * present for size in (hyp_bytes, other_bytes))
    return {"n": present, "x": x, "y": y, "xx": x * x, "yy": y * y, "xy": x * y}


_LOG_LENGTHS = np.round(np.log2(np.arange(1 << 14) + 8) * LOG_SCALE)


def _sums(groups: np.ndarray, size: int, weights: Mapping[str, np.ndarray | None]) -> list[dict[str, int]]:
    # Rows of one group mostly come in runs, and summing runs is much faster than `bincount` on every row.
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    runs = (
        np.diff(starts, append=len(groups)) if weight is None else np.add.reduceat(weight, starts, dtype=np.float64)
        for weight in weights.values()
    )
    table = np.array([np.bincount(groups[starts], run, size) for run in runs], np.int64)
    return [dict(zip(weights, column, strict=True)) for column in table.T.tolist()]


def _groups(valid: pa.RecordBatch) -> tuple[np.ndarray, list[tuple[str, str]]]:
    """Each row's group, and each group's language pair and system, which are empty if not known."""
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


def _unknown_ids(valid: pa.RecordBatch, preparer: Preparer) -> np.ndarray:
    """How many unknown ids each row has."""
    unknown = np.zeros(len(valid), np.int64)
    for name in id_columns(preparer.recipe.layout, preparer.recipe.texts):
        places = np.flatnonzero(numpy_of(valid[name].values) == preparer.encoder.unknown_id)
        if len(places):
            unknown += np.diff(np.searchsorted(places, numpy_of(valid[name].offsets)))
    return unknown


def _score_bins(scores: np.ndarray) -> dict[str, int]:
    fractions, exponents = np.frexp(np.where(np.abs(scores) < 2.0**-10, 0, scores))
    values, counts = np.unique(np.ldexp(np.trunc(fractions * 128) / 128, exponents), return_counts=True)
    return dict(zip(map(repr, values.tolist()), counts.tolist(), strict=True))
