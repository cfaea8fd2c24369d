"""Gives a batch of records the labels that the ratings pass found for them."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.planning.job import Job
from pipeline.planning.units import Batch
from pipeline.ratings.marks import unmark
from pipeline.ratings.mqm import WITH_ITS_RATING
from pipeline.ratings.records import OMISSION
from pipeline.sources.labels import LabelKind, Labelling
from pipeline.workers.findings import PLACE
from transforms.arrays.ragged import Ragged, arrow_of, numpy_of, strings_of
from transforms.arrays.texts import PLAIN_TYPES, plain, readable
from transforms.fields import SCORES, TEXTS
from transforms.recipe import Recipe
from transforms.rows.records import Fault
from transforms.rows.rejects import originals_of
from transforms.rows.spans import SPANS, parse_spans
from transforms.rows.validate import UNREADABLE_SPANS, bad_values

NO_REFERENCE = "ref is missing: the system that --reference names has no usable text for this segment and source"


def apply_labels(job: Job, batch: Batch, found: pa.RecordBatch) -> Batch:
    labelling = batch.input.labelling
    if labelling is None:
        return batch
    batch = _without_absent(job, batch, labelling, numpy_of(found[PLACE]))
    # A record that the finding lacks gets a row of nulls.
    rows = pc.index_in(arrow_of(batch.places), found[PLACE])
    labels = {name: found[name].take(rows) for name in found.schema.names}
    columns, faults = list(batch.records.batch.columns), list(batch.records.faults)

    if labelling.kind is LabelKind.MQM:
        for name in labelling.fields.keys() & set(TEXTS):
            tails = _texts(labels[f"{name}_tail"], blank="") if name != "ref" else None
            columns[labelling.fields[name]] = unmark(columns[labelling.fields[name]]).texts(tails)
        faults += _rating_faults(labels["fault"])
    if labelling.kind is LabelKind.STANDARDIZED:
        added = _standardized(labels, plain(columns[labelling.fields["score"]]), job.recipe, faults)
    else:
        added = _rated(labels, plain(columns[labelling.fields["hyp"]]))
        if labelling.kind is LabelKind.JOINED and "spans" in labelling.fields:
            added["spans"] = _or_own(added["spans"], columns[labelling.fields["spans"]], job.recipe, faults)
        if "ref" in labelling.added and "ref" in job.recipe.required and added["ref"].null_count:
            faults.append(Fault("missing_text", "ref", NO_REFERENCE, np.flatnonzero(numpy_of(added["ref"].is_null()))))
    arrays = [*(columns[place] for place in labelling.kept), *(added[name] for name in labelling.added)]
    labelled = pa.RecordBatch.from_arrays(arrays, labelling.schema.names)
    records = replace(batch.records, batch=labelled, originals=originals_of(batch.records), faults=tuple(faults))
    return replace(batch, records=records, columns=labelling.columns)


def _without_absent(job: Job, batch: Batch, labelling: Labelling, places: np.ndarray) -> Batch:
    """Leave out the records that the finding lacks, where that means that they give no row."""
    if labelling.kind is LabelKind.MQM:
        reason = "merged"
    elif labelling.kind is LabelKind.JOINED and _needs_scores(job.recipe):
        reason = "unrated"
    else:
        return batch
    stays = np.zeros(len(batch.places), bool)
    stays[np.searchsorted(batch.places, places)] = True
    stays[list(batch.records.damage)] = True
    return batch.keeping(np.flatnonzero(stays), reason)


def _needs_scores(recipe: Recipe) -> bool:
    return any(name in recipe.required for name in SCORES)


def _rated(labels: dict[str, pa.Array], hyp: pa.Array) -> dict[str, pa.Array]:
    is_rated = pc.greater(labels["raters"], arrow_of(np.zeros(1, np.int32))[0])
    added = {
        name: pc.if_else(is_rated, labels[name], pa.nulls(len(hyp), labels[name].type))
        for name in ("raw_score", "score", "raters")
    }
    return added | {"spans": _spans(labels["spans"], hyp), "ref": _texts(labels["ref"], blank=None)}


def _or_own(rated: pa.Array, own: pa.Array, recipe: Recipe, faults: list[Fault]) -> pa.Array:
    """Where the ratings are only scores, a row keeps the spans of its input, such as those of its tags."""
    if own.type != SPANS and not recipe.token_labels:  # A column with such a name can hold anything.
        return rated
    parsed, is_wrong = parse_spans(own)
    if len(wrong := np.flatnonzero(is_wrong & numpy_of(rated.is_null()))):
        faults.append(Fault("bad_span", "spans", UNREADABLE_SPANS, wrong))
    return pc.coalesce(rated, parsed)


def _standardized(
    labels: dict[str, pa.Array], own_scores: pa.Array, recipe: Recipe, faults: list[Fault]
) -> dict[str, pa.Array]:
    """A score that is there but is no number stays one that validation rejects for that, and not as missing."""
    is_blank = own_scores.is_null()
    if own_scores.type in PLAIN_TYPES:
        is_blank = pc.or_kleene(is_blank, pc.match_substring_regex(readable(own_scores), r"^\s*$"))
    otherwise = pc.if_else(is_blank, pa.nulls(len(is_blank), pa.float64()), arrow_of(np.full(len(is_blank), np.nan)))
    if _needs_scores(recipe):  # Only here can the message still quote it.
        is_wrong = numpy_of(pc.and_not(labels["score"].is_null(), is_blank))
        faults += bad_values("bad_score", "score", is_wrong, own_scores)
    return {name: pc.coalesce(labels[name], otherwise) for name in ("raw_score", "score")}


def _rating_faults(messages: pa.DictionaryArray) -> list[Fault]:
    codes, present = numpy_of(messages.indices), numpy_of(messages.is_valid())
    faults = []
    for code in np.flatnonzero(np.bincount(codes[present])).tolist():
        if message := messages.dictionary[code].as_py():
            column = None if message == WITH_ITS_RATING else message.split()[0]
            faults.append(Fault("bad_rating", column, message, np.flatnonzero(present & (codes == code))))
    return faults


def _spans(lists: pa.ListArray, hyp: pa.Array) -> pa.Array:
    """The spans as a dataset has them."""
    items, offsets = lists.values, numpy_of(lists.offsets)
    owners = np.repeat(np.arange(len(lists)), np.diff(offsets))
    texts = readable(hyp) if hyp.type in PLAIN_TYPES else pa.nulls(len(hyp), pa.string())
    lengths = numpy_of(pc.utf8_length(texts))[owners]
    start, end = (numpy_of(items.field(name)).copy() for name in ("start", "end"))
    is_appraises = numpy_of(items.field("is_appraises"))
    is_omission = is_appraises & (start == OMISSION)
    if is_appraises.any():
        _count_code_points(Ragged.from_arrow(texts), owners, is_appraises & ~is_omission, start, end)
    start[is_omission] = end[is_omission] = lengths[is_omission]

    fields = {"start": arrow_of(start), "end": arrow_of(end)}
    fields |= {name: _texts(items.field(name), blank=None) for name in ("severity", "category", "rater")}
    values = pa.StructArray.from_arrays(list(fields.values()), list(fields)).cast(SPANS.value_type)
    return pa.ListArray.from_arrays(arrow_of(offsets), values, SPANS, mask=lists.is_null())


def _count_code_points(
    texts: Ragged, owners: np.ndarray, chosen: np.ndarray, start: np.ndarray, end: np.ndarray
) -> None:
    """Turn the chosen spans' UTF-16 units into code points. They differ only in a text with a four-byte character."""
    wide_bytes = np.flatnonzero(texts.flat >= 0xF0) + texts.offsets[0]
    wide_rows = np.searchsorted(texts.offsets, wide_bytes, "right") - 1
    for span in np.flatnonzero(chosen & np.isin(owners, wide_rows)).tolist():
        (text,) = texts.to_bytes(owners[span : span + 1])
        points = np.frombuffer(text.decode().encode("utf-32-le"), np.uint32)
        wide = np.flatnonzero(points > 0xFFFF)
        second_halves = wide + np.arange(len(wide)) + 1
        # A span that cuts a character in half takes all of it.
        start[span] -= np.count_nonzero(second_halves <= start[span])
        end[span] -= np.count_nonzero(second_halves < end[span])


def _texts(names: pa.DictionaryArray, blank: str | None) -> pa.Array:
    """With this in place of empty and null ones."""
    texts, (empty, replacement) = names.dictionary.take(names.indices), strings_of(["", blank])
    return pc.coalesce(pc.if_else(pc.equal(texts, empty), replacement, texts), replacement)
