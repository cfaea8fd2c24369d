"""MQM files: from a record for each error to a rating for each rater, and a row for each translation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from pipeline.format.manifest import RatingsEntry
from pipeline.planning.job import Job
from pipeline.ratings.frames import Names
from pipeline.ratings.grouping import Groups, group, look_up
from pipeline.ratings.labels import NONE, Edits, Rated, Ratings, Spans
from pipeline.ratings.repeats import find_repeats
from pipeline.ratings.scans import MqmMarks, MqmRecords, Places
from pipeline.ratings.tally import count, systems_of
from pipeline.ratings.weights import Weighed
from pipeline.sources.source import ANY_PAIR, Source
from transforms.arrays.ragged import arrow_of, strings_of
from transforms.errors import ConfigError, listing, suggestion

WITH_ITS_RATING = "another record of its rating is rejected, and without it the rating would look better than it is"


@dataclass(frozen=True)
class MqmFiles:
    sources: Sequence[Source]  # All the build's, by number.
    places: Places
    records: MqmRecords
    marks: MqmMarks

    def name_of(self, row: int) -> str:
        return self.places.name_of(row, self.sources)

    def describe(self, row: int) -> str:
        records = self.records
        pair = f" in {records.lp.at(row)}" if records.lp.at(row) else ""
        return f"segment {records.segment.at(row)} of system {records.system.at(row)}{pair}"


def rate(job: Job, files: MqmFiles, weighed: Weighed, account: RatingsEntry) -> Rated:
    records = files.records
    _check_references(job, files)
    translations = group(records.lp.codes, records.system.codes, records.doc.codes, records.segment.codes)
    ratings = group(translations.of_row, records.rater.codes)
    faults = _faults(records, weighed.weights, ratings)
    is_rejected = records.is_faulty | ~faults.equals("")
    _require_agreement(files, translations, ratings)

    is_used = ~is_rejected & ~records.is_reference
    _count_ratings(records, ratings, is_used, is_rejected, account)
    if job.recipe.token_labels and (unplaced := is_used & weighed.has_span & records.is_unmarked).any():
        first = files.name_of(int(unplaced.argmax()))
        account["warnings"].append(f"{unplaced.sum():,} errors are marked nowhere and label no token, such as {first}.")
    is_lead, numbers = _leads(translations, is_used)
    scored = _scored(records, ratings, weighed, is_used, numbers)
    hyp_tails = _shortest(records.hyp_tail, translations, records.is_faulty)[translations.of_row]
    del translations, ratings  # With millions of records, their memory is needed.
    spans = _spans(files, is_used & weighed.has_span, numbers, hyp_tails)

    shown = is_lead | is_rejected
    edits = Edits(
        fault=faults[shown],
        hyp_tail=hyp_tails[shown],
        src_tail=_source_tails(records)[shown],
        ref=_references(records, hyp_tails, shown),
    )
    return Rated(files.places[shown], np.where(is_lead, numbers, NONE)[shown], scored, spans, edits)


def _leads(translations: Groups, is_used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A mask of each translation's first used record, where its row stands; and by record, that row's number."""
    rows = np.arange(len(is_used), dtype=np.int32)
    leads = translations.least(np.where(is_used, rows, len(rows)))
    has_row = leads < len(rows)
    numbers = np.where(has_row, np.cumsum(has_row, dtype=np.int32) - 1, NONE)
    return leads[translations.of_row] == rows, numbers[translations.of_row]


def _scored(records: MqmRecords, ratings: Groups, weighed: Weighed, is_used: np.ndarray, row: np.ndarray) -> Ratings:
    used = is_used[ratings.first_rows]
    firsts = ratings.first_rows[used]
    scores = 0.0 - ratings.sums(weighed.weights)[used]  # Not a minus sign, which would give -0.0.
    yes, no = np.ones(len(firsts), bool), np.zeros(len(firsts), bool)
    return Ratings(row[firsts], records.lp[firsts], records.rater[firsts], scores, is_reference=no, has_spans=yes)


def _count_ratings(
    records: MqmRecords, ratings: Groups, is_used: np.ndarray, is_rejected: np.ndarray, account: RatingsEntry
) -> None:
    rejected, used = ratings.any(is_rejected), ratings.any(is_used)
    of_reference = ~rejected & ~used
    count(account, used=used, rejected=rejected, unmatched=of_reference)
    if of_reference.any():
        firsts = ratings.first_rows[of_reference]
        named = systems_of(records.lp[firsts], records.system[firsts])
        account["notes"].append(f"The ratings of the reference label no row, and count as unmatched: {named}.")


def _faults(records: MqmRecords, weights: np.ndarray, ratings: Groups) -> Names:
    """For each record that has no fault of its own, why it is a `bad_rating`, if it is. That starts with the field."""
    messages, codes = ["", WITH_ITS_RATING], np.zeros(len(records), np.int32)
    unweighed = np.isnan(weights)
    codes[unweighed] = len(messages) + records.severity.codes[unweighed].astype(np.int32)
    for severity in records.severity.values.to_pylist():
        advice = f"has no weight; give it one with --weights {severity}=NUMBER" if severity else "is empty"
        messages.append(f"severity {severity!r} {advice}")
    for field, names in (("rater", records.rater), ("segment_id", records.segment), ("system", records.system)):
        codes[names.equals("")] = len(messages)
        messages.append(f"{field} is null or empty")
    in_bad_rating = ratings.any(records.is_faulty | (codes > 0))[ratings.of_row]
    codes[in_bad_rating & (codes == 0)] = messages.index(WITH_ITS_RATING)
    codes[records.is_faulty] = 0
    return Names.of(strings_of(messages))[codes]


def _require_agreement(files: MqmFiles, translations: Groups, ratings: Groups) -> None:
    records, sources = files.records, files.places.source
    is_sound = ~(records.is_faulty | records.system.equals("") | records.segment.equals(""))
    splits = Names.of(strings_of([source.split for source in files.sources])).codes[sources]
    if rows := translations.first_difference(records.texts_hash, is_sound):
        raise ConfigError(
            f"{files.name_of(rows[0])} and {files.name_of(rows[1])} are both {files.describe(rows[0])}, but their "
            "texts differ. If they are of different language pairs, name those with {lp} in the path or --constant "
            "lp=PAIR. If they are of different test sets, build those apart."
        )
    if rows := translations.first_difference(splits, is_sound):
        raise ConfigError(
            f"{files.name_of(rows[0])} and {files.name_of(rows[1])} are both {files.describe(rows[0])}, but their "
            "inputs name different splits. One translation is one row, so give them the same."
        )
    lacks_doc = records.doc.equals("")
    if (lacks_doc & is_sound).any() and not lacks_doc.all():
        alike = group(records.lp.codes, records.system.codes, records.segment.codes, records.texts_hash)
        if rows := alike.first_difference(lacks_doc, is_sound):
            raise ConfigError(
                f"{files.name_of(rows[0])} and {files.name_of(rows[1])} are both {files.describe(rows[0])}, but only "
                "one names a doc, so they would become two rows. Give both the same."
            )
    if rows := ratings.first_difference(sources, is_sound):
        raise ConfigError(
            f"{files.name_of(rows[0])} and {files.name_of(rows[1])} both hold the rating by "
            f"{records.rater.at(rows[0])} of {files.describe(rows[0])}, whose errors would count twice. Leave one out."
        )
    if repeats := find_repeats(records, files.marks, ratings):
        raise ConfigError(
            f"{files.name_of(repeats.record)} is repeated in {files.name_of(repeats.twin)}, and {repeats.ratings:,} "
            "ratings have all their records more than once, so their errors would count twice. Remove the repeats."
        )


def _shortest(tails: Names, groups: Groups, is_faulty: np.ndarray) -> Names:
    """Of each group's trailing whitespace."""
    order = np.argsort([len(tail) for tail in tails.values.to_pylist()], kind="stable")
    ranks = np.argsort(order).astype(tails.codes.dtype)[tails.codes]
    ranks[is_faulty] = len(order) - 1
    return Names(groups.least(ranks), tails.values.take(arrow_of(order)))


def _source_tails(records: MqmRecords) -> Names:
    """The same for every system's copy of a source, or their rows could fall into different splits."""
    if len(records.src_tail.values) == 1:
        return records.src_tail
    copies = group(records.lp.codes, records.doc.codes, records.segment.codes, records.src_hash)
    return _shortest(records.src_tail, copies, records.is_faulty)[copies.of_row]


def _references(records: MqmRecords, tails: Names, shown: np.ndarray) -> Names:
    """For the records that are marked as shown, the reference's translation of their segment, if it has one."""
    usable = np.flatnonzero(records.is_reference & ~records.is_faulty)
    if not len(usable):
        return Names.repeated("", int(shown.sum()))
    # With the source among the keys, another test set's segment of the same number is not taken for it.
    keys = (records.lp.codes, records.doc.codes, records.segment.codes, records.src_hash)
    usable = usable[group(*(key[usable] for key in keys)).first_rows]
    parts = [records.reference_text[usable], tails[usable]]
    texts = pc.binary_join_element_wise(
        *(part.values.take(arrow_of(part.codes)) for part in parts), strings_of([""])[0]
    )
    found = look_up([key[shown] for key in keys], [key[usable] for key in keys])
    return Names.stacked([Names.of(texts), Names.repeated("", 1)])[found]


def _spans(files: MqmFiles, is_wanted: np.ndarray, translation: np.ndarray, tails: Names) -> Spans:
    """The arguments are by record. Spans are clipped to the text with that trailing whitespace."""
    records = files.records
    owners = np.repeat(np.arange(len(records), dtype=np.int32), records.span_count)
    marks, owners = files.marks[is_wanted[owners]], owners[is_wanted[owners]]
    lengths = (records.hyp_characters + tails.each(pc.utf8_length(tails.values)))[owners]
    return Spans(
        translation=translation[owners],
        start=np.minimum(marks.start, lengths, out=marks.start),
        end=np.minimum(marks.end, lengths, out=marks.end),
        is_appraises=np.zeros(len(owners), bool),
        severity=records.severity[owners],
        category=records.category[owners],
        rater=records.rater[owners],
    )


def _check_references(job: Job, files: MqmFiles) -> None:
    """A pair whose reference is misnamed would otherwise have every row rejected, or keep the reference as a system."""
    records = files.records
    if not any(source.references for source in files.sources):
        return
    rows = group(files.places.source, records.lp.codes, records.is_faulty).first_rows
    asked = {(records.lp.at(row), _references_of(files, row)) for row in rows[~records.is_faulty[rows]]}
    known = {ANY_PAIR, *records.lp.distinct(), *(source.constants.get("lp") for source in files.sources)}
    for pair in {pair for source in files.sources for pair in source.references} - known:
        hint = (
            suggestion(pair, records.lp.distinct()) if any(records.lp.distinct()) else "They have no lp: leave it out."
        )
        raise ConfigError(f"--reference names the pair {pair!r}, which is not among the inputs. {hint}")
    for pair, references in sorted(asked):
        name = dict(references).get(pair, dict(references).get(ANY_PAIR))
        systems = records.system[records.lp.equals(pair) & ~records.is_faulty].distinct()
        where = f" in {pair}" if pair else ""
        if name and name.lower() not in map(str.lower, systems):
            raise ConfigError(f"--reference names {name!r}, which is no system{where}. {suggestion(name, systems)}")
        if references and not name and "ref" in job.recipe.required:
            raise ConfigError(
                f"--reference names no system{where or ' for the files without an lp'}. Add --reference "
                f"{pair and f'{pair}='}NAME, with one of: {listing(systems, len(systems))}."
            )


def _references_of(files: MqmFiles, row: int) -> tuple[tuple[str, str], ...]:
    return tuple(files.sources[files.places.source[row]].references.items())
