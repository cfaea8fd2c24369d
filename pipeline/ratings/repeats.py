"""Finds MQM ratings whose records are all there twice, as when a file has been joined to itself.

Published ratings do repeat a record now and then, and their scores count it twice. So it takes a run of such ratings.
"""

from typing import NamedTuple

import numpy as np

from pipeline.ratings.grouping import Groups, group
from pipeline.ratings.scans import MqmMarks, MqmRecords

RUN = 10  # Of one rater's consecutive ratings of one system.
FEW = 3  # Enough if they are all the ratings.


class Repeats(NamedTuple):
    ratings: int
    record: int  # One in a run,
    twin: int  # and its repeat.


def find_repeats(records: MqmRecords, marks: MqmMarks, ratings: Groups) -> Repeats | None:
    # Few ratings have a second record like their first, and only those are grouped.
    is_like_first = np.ones(len(records), bool)
    for codes in (records.category.codes, records.severity.codes):
        is_like_first &= codes == codes[ratings.first_rows][ratings.of_row]
    is_like_first[ratings.first_rows] = False
    is_repeated = ratings.any(is_like_first)
    if np.count_nonzero(is_repeated) < FEW:
        return None
    rows = np.flatnonzero(is_repeated[ratings.of_row])
    counts = records.span_count[rows]
    first_marks = np.cumsum(records.span_count, dtype=np.int32)[rows] - counts
    edges = (np.append(edge, -1)[np.where(counts > 0, first_marks, -1)] for edge in (marks.start, marks.end))
    twins = group(ratings.of_row[rows], records.category.codes[rows], records.severity.codes[rows], *edges)
    is_repeated[ratings.of_row[rows[twins.first_rows[twins.sums() == 1]]]] = False

    rating = 0 if is_repeated.all() else _start_of_a_run(records, ratings, is_repeated)
    if rating is None:
        return None
    record = ratings.first_rows[rating]
    _, twin, *_ = rows[twins.of_row == twins.of_row[np.searchsorted(rows, record)]]
    return Repeats(int(np.count_nonzero(is_repeated)), int(record), int(twin))


def _start_of_a_run(records: MqmRecords, ratings: Groups, is_repeated: np.ndarray) -> int | None:
    if np.count_nonzero(is_repeated) < RUN:
        return None
    order = np.lexsort([names.codes[ratings.first_rows] for names in (records.rater, records.system)])
    places = np.flatnonzero(is_repeated[order])
    starts = places[: len(places) - RUN + 1]
    runs = starts[places[RUN - 1 :] - starts == RUN - 1]
    return int(order[runs[0]]) if len(runs) else None
