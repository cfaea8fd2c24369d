"""Gathers the scans and the files of ratings on one worker, and works out the labels."""

from collections.abc import Iterator
from typing import TypeVar

import numpy as np

from pipeline.format.manifest import RatingsEntry
from pipeline.planning.job import Job
from pipeline.planning.plan import Plan
from pipeline.ratings import mqm
from pipeline.ratings.files import read_files
from pipeline.ratings.joining import RatedInputs, join
from pipeline.ratings.labels import Edits, Rated, Ratings, Spans, findings
from pipeline.ratings.raters import describe_raters
from pipeline.ratings.records import PLACEHOLDER
from pipeline.ratings.scans import MqmMarks, MqmRecords, Places, RatingScan, Scores, Translations, load, places_of
from pipeline.ratings.tally import count, new_account
from pipeline.ratings.weights import DEFAULT_WEIGHTS, weigh
from pipeline.workers.passes import Settlement
from transforms.errors import ConfigError, listing

Scanned = TypeVar("Scanned", Translations, Scores)


def settle_ratings(job: Job, plan: Plan) -> Settlement:
    account = new_account()
    parts = [*_from_mqm(job, plan, account), *_from_files(job, plan, account), *_from_scores(job, plan, account)]
    describe_raters([part.ratings for part in parts], job.settings.standardize, account)
    units = [
        task.unit.number for task in plan.tasks if any(RatingScan.wants(piece.input) for piece in task.unit.pieces)
    ]
    return Settlement(findings(parts or [Rated.none()], units, job.settings.standardize), account)


def _from_mqm(job: Job, plan: Plan, account: RatingsEntry) -> Iterator[Rated]:
    records = load(job.workspace, plan, MqmRecords)
    if records is None:
        return
    marks = load(job.workspace, plan, MqmMarks) or MqmMarks(np.zeros(0, np.int32), np.zeros(0, np.int32))
    places = places_of(plan, MqmRecords, records.place)
    if (readable := _readable(plan, places)) is not None:
        records, places, marks = records[readable], places[readable], marks[np.repeat(readable, records.span_count)]
    weighed = weigh(records.severity, records.category, job.settings.weights)
    if unused := sorted(job.settings.weights.keys() - DEFAULT_WEIGHTS.keys() - weighed.lines):
        account["warnings"].append(f"no error in the MQM files is {listing(unused)}, which --weights names.")
    if len(records):
        yield mqm.rate(job, mqm.MqmFiles(job.sources, places, records, marks), weighed, account)


def _from_files(job: Job, plan: Plan, account: RatingsEntry) -> Iterator[Rated]:
    rows = load(job.workspace, plan, Translations)
    if rows is None:
        return
    rows, places = _readable_rows(plan, rows)
    for sources, numbers in job.rating_files:
        files = read_files(sources, job.settings.weights)
        if files is None:
            account["failures"].append(f"there is no rating in {listing([source.name for source in sources])}")
            continue
        account["files"] += files.entries()
        is_own = np.isin(places.source, numbers)
        own = slice(None) if is_own.all() else is_own
        if is_own.any():
            yield join(RatedInputs(job.sources, places[own], rows[own]), files, job.settings.standardize, account)
        else:
            count(account, unmatched=files.records.role != PLACEHOLDER)


def _from_scores(job: Job, plan: Plan, account: RatingsEntry) -> Iterator[Rated]:
    rows = load(job.workspace, plan, Scores)
    if rows is None:
        return
    rows, places = _readable_rows(plan, rows)
    if job.settings.standardize == "rater" and (anonymous := rows.rater.equals("")).any():
        name = places.name_of(int(anonymous.argmax()), job.sources)
        raise ConfigError(f"{name} names no rater. Fill that in, or use --standardize lp.")
    numbers = np.arange(len(rows), dtype=np.int32)
    count(account, used=np.ones(len(rows), bool))
    ratings = Ratings(numbers, rows.lp, rows.rater, rows.score, rows.is_reference, np.zeros(len(rows), bool))
    yield Rated(places, numbers, ratings, Spans.none(), Edits.none(len(rows)))


def _readable_rows(plan: Plan, rows: Scanned) -> tuple[Scanned, Places]:
    places = places_of(plan, type(rows), rows.place)
    readable = _readable(plan, places)
    return (rows, places) if readable is None else (rows[readable], places[readable])


def _readable(plan: Plan, places: Places) -> np.ndarray | None:
    """A mask without the rows of a source that failed in another of its units. None if there is no such source."""
    skipped = [task.unit.pieces[piece].input.source.number for task in plan.tasks for piece in task.unreadable]
    return ~np.isin(places.source, skipped) if skipped else None
