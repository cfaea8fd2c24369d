"""What became of some of one input's records, measured as they pass. It fits in JSON."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, TypedDict

import numpy as np
import pyarrow as pa

from transforms.arrays.ragged import numpy_of
from transforms.arrays.texts import PLAIN_TYPES
from transforms.encoders.base import Encoder
from transforms.fields import REF_INDEX, TEXTS
from transforms.native.kernels.sums import REF_COPIES, SRC_COPIES, UNTRANSLATED
from transforms.recipe import Recipe
from transforms.rows import statistics
from transforms.rows.alignment import MOMENTS, Stretch, log_lengths, series_of, slipped_stretches
from transforms.rows.causes import Cause, add_causes, causes_of
from transforms.rows.columns import flat_column
from transforms.rows.groups import Groups, group_kernels, group_rows, merged, new_table
from transforms.rows.prepared import Prepared
from transforms.rows.statistics import Stats
from transforms.rows.validate import Checked, check_texts

COPIES = {("hyp", "src"): SRC_COPIES, ("hyp", "ref"): REF_COPIES, ("ref", "src"): UNTRANSLATED}


class Position(TypedDict):
    origin_row: int | None
    line: int | None


class Slip(TypedDict):
    """A `Stretch`, in the terms of its input."""

    lp: str
    system: str
    texts: Sequence[str]  # Its text, and the other.
    ref_index: int
    offset: int
    first: Position
    last: Position


class Outcome(TypedDict):
    """Of small files that are prepared together, the first has all that `statistics.describe` gives."""

    stats: Stats
    causes: list[Cause]  # Of its rejects.
    groups: dict[str, dict[str, Sequence[float]]]  # `Sums`, by language pair and system.
    slips: list[Slip]


class _Texts(NamedTuple):
    checked: Checked
    records: np.ndarray  # Which of them are written.
    lines: np.ndarray | None


def new_outcome(stats: Stats | None = None, rejects: pa.RecordBatch | None = None) -> Outcome:
    causes = causes_of(rejects) if rejects else []
    return Outcome(stats=stats or statistics.combine([]), causes=causes, groups={}, slips=[])


def add_outcome(total: Outcome, more: Outcome) -> None:
    """`more` is of later records."""
    statistics.add(total["stats"], more["stats"])
    add_causes(total["causes"], more["causes"])
    total["slips"] += more["slips"]
    for pair, systems in more["groups"].items():
        for system, sums in systems.items():
            _add_group(total, pair, system, sums)


def measure(
    prepared: Prepared, lines: np.ndarray | None, recipe: Recipe, encoder: Encoder, bounds: np.ndarray
) -> list[Outcome]:
    """That of each input whose records lie between two of the `bounds`. `lines` are the records'."""
    written = np.searchsorted(prepared.rows, bounds)
    each = _count_each(prepared, bounds, written)
    _count_special_tokens(each, prepared, recipe, encoder.tokens_kept_as_text, bounds)
    if len(prepared.valid):
        texts = _Texts(prepared.checked, prepared.rows, lines)
        _measure_rows(each, prepared.valid, written, texts, recipe, encoder.unknown_id)
    return each


def measure_written(valid: pa.RecordBatch, recipe: Recipe, unknown_id: int | None) -> Outcome:
    """That of rows from a user's own pipeline. Their texts are judged if it has kept them."""
    columns = {name: flat_column(valid, name) for name in TEXTS}
    kept = {name: column for name, column in columns.items() if column is not None and column.type in PLAIN_TYPES}
    texts = None
    if "hyp" in kept and not kept["hyp"].null_count:
        texts = _Texts(check_texts(kept, recipe, {}), np.arange(len(valid)), None)
    outcome = new_outcome(statistics.count(valid, None))
    _measure_rows([outcome], valid, np.array([0, len(valid)]), texts, recipe, unknown_id)
    return outcome


def _count_each(prepared: Prepared, bounds: np.ndarray, written: np.ndarray) -> list[Outcome]:
    """`written` are the bounds among the valid rows."""
    rejected = np.zeros_like(bounds)
    if prepared.rejects:
        rejected = np.searchsorted(prepared.checked.verdicts.rejects()[0], bounds)
    each = []
    for place, duplicates in enumerate(np.diff(bounds - written - rejected).tolist()):
        valid = prepared.valid[written[place] : written[place + 1]]
        rejects = prepared.rejects[rejected[place] : rejected[place + 1]] if prepared.rejects else None
        each.append(new_outcome(statistics.count(valid, rejects, duplicates), rejects))
    return each


def _count_special_tokens(
    each: list[Outcome], prepared: Prepared, recipe: Recipe, tokens: Collection[str], bounds: np.ndarray
) -> None:
    """Where no row is made from a source, the references stand in."""
    checked = prepared.checked
    if recipe.special_tokens or recipe.prompt or not tokens:  # In a prompt they are always text.
        return
    name = "src" if "src" in recipe.texts and "src" in checked.texts else "ref"
    rows = checked.texts[name].rows_containing(tokens)
    if not len(rows):
        return
    written = np.isin(rows, prepared.rows) & checked.has(name)[rows]
    owners = np.searchsorted(bounds, rows, "right") - 1
    for owner in np.unique(owners).tolist():
        each[owner]["stats"]["with_special_tokens"] = int(written[owners == owner].sum())


def _measure_rows(
    each: list[Outcome],
    valid: pa.RecordBatch,
    bounds: np.ndarray,
    texts: _Texts | None,
    recipe: Recipe,
    unknown_id: int | None,
) -> None:
    groups = group_rows(valid, bounds)
    table, kernels = new_table(len(groups.names)), group_kernels()
    unknown, scores = statistics.unknown_ids(valid, recipe, unknown_id), statistics.scores_of(valid)
    each[0]["stats"] |= statistics.describe(valid, recipe, unknown, scores)
    truncated, tokens = numpy_of(valid["truncated"]).view(np.uint8), numpy_of(valid["length"])
    kernels.add_rows(groups.of_row, len(valid), truncated, tokens.astype(np.int32, copy=False), unknown, table)
    if scores is not None:
        kernels.add_scores(groups.of_row, len(valid), scores, table)
    if texts:
        lengths = log_lengths(texts.checked, texts.records)
        _compare_texts(groups, texts, lengths, table)
        for stretch in slipped_stretches(series_of(groups, valid), lengths):
            owner, pair, system = groups.names[groups.of_row[stretch.first]]
            each[owner]["slips"].append(_slip(stretch, pair, system, valid, texts))
    for (owner, pair, system), sums in zip(groups.names, table.tolist(), strict=True):
        _add_group(each[owner], pair, system, sums)


def _compare_texts(groups: Groups, texts: _Texts, lengths: Mapping[str, np.ndarray], table: np.ndarray) -> None:
    kernels, rows = group_kernels(), (groups.of_row, len(texts.records))
    kernels.add_empty(*rows, lengths["hyp"], table)
    for other, column in MOMENTS.items():
        if other in lengths:
            kernels.add_moments(*rows, lengths["hyp"], lengths[other], column, table)
    for (text, other), column in COPIES.items():
        if text in lengths and other in lengths:
            left, right = texts.checked.texts[text], texts.checked.texts[other]
            both = left.values, left.offsets, right.values, right.offsets
            kernels.add_copies(*rows, texts.records, *both, lengths[other], column, table)


def _slip(stretch: Stretch, pair: str, system: str, valid: pa.RecordBatch, texts: _Texts) -> Slip:
    references = flat_column(valid, REF_INDEX)
    return Slip(
        lp=pair,
        system=system,
        texts=(stretch.text, stretch.other),
        ref_index=0 if references is None else references[stretch.first].as_py() or 0,
        offset=stretch.offset,
        first=_position(stretch.first, valid, texts),
        last=_position(stretch.last, valid, texts),
    )


def _position(row: int, valid: pa.RecordBatch, texts: _Texts) -> Position:
    line = None if texts.lines is None else int(texts.lines[texts.records[row]])
    return Position(origin_row=valid["origin_row"][row].as_py(), line=line)


def _add_group(outcome: Outcome, pair: str, system: str, sums: Sequence[float]) -> None:
    systems = outcome["groups"].setdefault(pair, {})
    systems[system] = merged([systems[system], sums]) if system in systems else sums
