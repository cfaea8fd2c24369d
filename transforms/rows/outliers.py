"""A dataset's scores in order, from its fine histogram: their median, and which of them are outliers."""

import bisect
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

OUTLYING_GAP = 4  # A score is an outlier beyond a gap of this many times the range of the scores within.


@dataclass(frozen=True)
class Distribution:
    """Its scores are cut to SCORE_DIGITS."""

    median: float
    usual: dict[float, int]  # Rows by score, without the outliers.
    below: int  # How many outliers there are on either side,
    above: int
    low: float  # and what they lie beyond.
    high: float

    def holds(self, least: float, most: float) -> bool:
        """Whether this range has no outlier."""
        return self.low <= least and most <= self.high


def distribution_of(counts: Mapping[str, int]) -> Distribution:
    """`counts` are the `scores` of `Stats`, and not empty."""
    scores = sorted((float(score), count) for score, count in counts.items())
    values, reached = [value for value, _ in scores], list(itertools.accumulate(count for _, count in scores))

    def ranked(rank: int) -> int:
        return bisect.bisect_right(reached, rank)

    rows, end = reached[-1], len(values) - 1
    # The middle half of the rows, and of the distinct scores too, since most rows can have the same one.
    quarter = (len(values) + 1) // 4
    first = min(ranked((rows + 1) // 4), quarter)
    last = max(ranked(rows - 1 - (rows + 1) // 4), end - quarter)
    first, last = _without_gaps(values, first, last)
    return Distribution(
        median=_between(values[ranked((rows - 1) // 2)], values[ranked(rows // 2)]),
        usual=dict(scores[first : last + 1]),
        below=reached[first - 1] if first else 0,
        above=rows - reached[last],
        low=_between(values[first - 1], values[first]) if first else -math.inf,
        high=_between(values[last], values[last + 1]) if last < end else math.inf,
    )


def _between(low: float, high: float) -> float:
    return low / 2 + high / 2  # Their sum could overflow.


def _without_gaps(values: Sequence[float], first: int, last: int) -> tuple[int, int]:
    """Widen a range of the sorted values by the nearer neighbour, until both lie beyond a gap."""
    while first or last < len(values) - 1:
        below = values[first] - values[first - 1] if first else math.inf
        above = values[last + 1] - values[last] if last < len(values) - 1 else math.inf
        if first < last and min(below, above) > OUTLYING_GAP * (values[last] - values[first]):
            break
        if first and below <= above:
            first -= 1
        else:
            last += 1
    return first, last
