"""Kernels that measure groups of rows. `groups` has each row's group, and `table` a row of `Sums` for each group."""

import math

from transforms.native.kernels import sums as s
from transforms.native.kernels.arguments import Bytes, Float64s, Int32s, Int64s
from transforms.native.kernels.texts import equal
from transforms.native.kernels.toolkit import helper, kernel

MOST_PADDING = 4  # A copy may have this many spaces more, or fewer, at its ends.
LARGEST_SCORE = 1e100  # Larger ones count as this in sums, which would otherwise overflow.

# In 32nds of a doubling. With these, no stretch of an aligned system in WMT22, WMT23, WMT24's en-hi or MLQE-PE has
# evidence of over 140, and no shuffled system over 240.
WORST_MISFIT, HANDICAP, SURE_EVIDENCE = 48, 3, 400
FURTHEST_SLIP = 2


@kernel
def add_rows(groups: Int64s, count: int, truncated: Bytes, tokens: Int32s, unknown: Int64s, table: Float64s) -> int:
    for row in range(count):
        at = groups[row] * s.WIDTH
        table[at + s.ROWS] += 1
        table[at + s.TRUNCATED] += truncated[row]
        table[at + s.TOKENS] += tokens[row]
        table[at + s.UNKNOWN] += unknown[row]
    return 0


@kernel
def add_scores(groups: Int64s, count: int, scores: Float64s, table: Float64s) -> int:
    """A score that is not finite is passed over."""
    for row in range(count):
        at, score = groups[row] * s.WIDTH, scores[row]
        if math.isfinite(score):
            bounded = max(-LARGEST_SCORE, min(score, LARGEST_SCORE))
            table[at + s.SCORED] += 1
            table[at + s.POSITIVE] += score > 0
            table[at + s.NEGATIVE] += score < 0
            table[at + s.LOG_SIZES] += math.log2(abs(score)) if score else 0
            table[at + s.TOTAL] += bounded
            table[at + s.SQUARES] += bounded * bounded
            table[at + s.LEAST] = min(table[at + s.LEAST], score)
            table[at + s.MOST] = max(table[at + s.MOST], score)
    return 0


@kernel
def add_empty(groups: Int64s, count: int, lengths: Int32s, table: Float64s) -> int:
    for row in range(count):
        table[groups[row] * s.WIDTH + s.SEEN] += 1
        if not lengths[row]:
            table[groups[row] * s.WIDTH + s.EMPTY] += 1
    return 0


@kernel
def add_moments(groups: Int64s, count: int, xs: Int32s, ys: Int32s, column: int, table: Float64s) -> int:
    """Add to the `Moments` that start at this column. A log length of 0 stands for an empty text."""
    for row in range(count):
        at, x, y = groups[row] * s.WIDTH + column, xs[row], ys[row]
        if x and y:
            table[at] += 1
            table[at + 1] += x
            table[at + 2] += y
            table[at + 3] += x * x
            table[at + 4] += y * y
            table[at + 5] += x * y
    return 0


@helper
def _trimmed(data: Bytes, start: int, end: int) -> tuple[int, int]:
    while start < end and data[start] <= 0x20:
        start += 1
    while start < end and data[end - 1] <= 0x20:
        end -= 1
    return start, end - start


@kernel
def add_copies(
    groups: Int64s,
    count: int,
    records: Int64s,
    texts: Bytes,
    text_offsets: Int64s,
    others: Bytes,
    other_offsets: Int64s,
    other_lengths: Int32s,
    column: int,
    table: Float64s,
) -> int:
    """Count the rows whose two texts are equal. `records` has each row's place in the offsets."""
    for row in range(count):
        record = records[row]
        start, end = text_offsets[record], text_offsets[record + 1]
        other_start, other_end = other_offsets[record], other_offsets[record + 1]
        if other_lengths[row] and abs((end - start) - (other_end - other_start)) <= MOST_PADDING:
            start, size = _trimmed(texts, start, end)
            other_start, other_size = _trimmed(others, other_start, other_end)
            if size == other_size and equal(texts, start, others, other_start, size):
                table[groups[row] * s.WIDTH + column] += 1
    return 0


@helper
def _misfit(xs: Int32s, ys: Int32s, at: int, offset: int) -> int:
    """How differently two texts change in length from the row before. That cancels the ratio of their languages."""
    return min(abs((xs[at] - xs[at - 1]) - (ys[at + offset] - ys[at + offset - 1])), WORST_MISFIT)


@helper
def _note_slips(xs: Int32s, ys: Int32s, rows: Int32s, count: int, offset: int, found: Int64s, place: int) -> None:
    """Kadane's search for stretches in which the `ys` that lie `offset` rows away fit twice as well as a row's own."""
    evidence, peak, start = 0, 0, 0
    for at in range(FURTHEST_SLIP + 1, count - FURTHEST_SLIP):
        if evidence <= 0:
            evidence, peak, start = 0, SURE_EVIDENCE, at
        evidence += _misfit(xs, ys, at, 0) - 2 * _misfit(xs, ys, at, offset) - HANDICAP
        if evidence > peak:
            peak = evidence
            if not found[place + s.OFFSET] or rows[start] < found[place + s.FIRST]:
                found[place + s.OFFSET], found[place + s.FIRST] = offset, rows[start]
            found[place + s.LAST] = max(found[place + s.LAST], rows[at])


@kernel
def find_slips(
    order: Int64s,
    bounds: Int64s,
    series_count: int,
    xs: Int32s,
    ys: Int32s,
    own_xs: Int32s,
    own_ys: Int32s,
    own_rows: Int32s,
    found: Int64s,
) -> int:
    """For each series, the first and last rows at which two texts are out of step, and by how many rows at the first.

    A series' rows lie between two `bounds` in `order`. The `own` arrays are scratch space, each as long as `order`.
    `found` starts as zeros.
    """
    for series in range(series_count):
        count = 0
        for place in range(bounds[series], bounds[series + 1]):
            row = order[place]
            if xs[row] and ys[row]:
                own_xs[count], own_ys[count], own_rows[count] = xs[row], ys[row], row
                count += 1
        for offset in range(-FURTHEST_SLIP, FURTHEST_SLIP + 1):
            if offset:
                _note_slips(own_xs, own_ys, own_rows, count, offset, found, series * s.SLIP_WIDTH)
    return 0
