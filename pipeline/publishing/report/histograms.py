"""The manifest's fine counts of lengths and scores, gathered into bars."""

import bisect
import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from transforms.rows.scales import ScoreSummary
from transforms.rows.statistics import SCORE_DIGITS, length_step

MOST_BARS, MOST_TICKS = 64, 6
OUTLYING_GAP = 4  # A score is an outlier beyond a gap of this many times the range of the scores within.


@dataclass(frozen=True)
class Bar:
    span: str
    rows: int
    tick: str  # For its left edge, or empty.
    is_outlying: bool = False


@dataclass(frozen=True)
class ScoreChart:
    bars: list[Bar]  # The outliers on either side have one.
    median: float  # Cut to SCORE_DIGITS.
    usual: tuple[float, float]  # What lies outside these is an outlier.

    @property
    def outliers(self) -> int:
        return sum(bar.rows for bar in self.bars if bar.is_outlying)


def length_histogram(counts: Mapping[str, int], max_len: int) -> list[Bar]:
    if not counts:
        return []
    step = length_step(max_len)
    last_step = max(map(int, counts)) // step
    steps_in_a_bar = last_step // (MOST_BARS + 1) + 1
    width = step * steps_in_a_bar
    rows = Counter[int]()
    for length, count in counts.items():
        rows[int(length) // width] += count
    places = range(max(rows) + 1)
    return [Bar(f"{at * width}–{(at + 1) * width - 1}", rows[at], _tick(at, places, width)) for at in places]


def score_chart(counts: Mapping[str, int], summary: ScoreSummary) -> ScoreChart:
    scores = sorted((float(score), count) for score, count in counts.items())
    values, reached = [value for value, _ in scores], list(itertools.accumulate(count for _, count in scores))

    def ranked(rank: int) -> int:
        return bisect.bisect_right(reached, rank)

    rows = reached[-1]
    median = values[ranked((rows - 1) // 2)] / 2 + values[ranked(rows // 2)] / 2
    # The middle half of the rows, and of the distinct scores too, since most rows can have the same one.
    quarter = (len(values) + 1) // 4
    first = min(ranked((rows + 1) // 4), quarter)
    last = max(ranked(rows - 1 - (rows + 1) // 4), len(values) - 1 - quarter)
    first, last = _without_gaps(values, first, last)

    bars, low, high = _score_bars(dict(scores[first : last + 1])), -math.inf, math.inf
    if first:
        low = values[first - 1] / 2 + values[first] / 2
        bars.insert(0, Bar(f"down to {summary['least']:.4g}", reached[first - 1], "", is_outlying=True))
    if last < len(values) - 1:
        high = values[last] / 2 + values[last + 1] / 2
        bars.append(Bar(f"up to {summary['most']:.4g}", rows - reached[last], "", is_outlying=True))
    return ScoreChart(bars, min(max(median, summary["least"]), summary["most"]), (low, high))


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


def _score_bars(scores: Mapping[float, int]) -> list[Bar]:
    low, high = min(scores), max(scores)
    # A power of two no finer than the stored scores holds a whole number of their steps, so no false comb appears.
    _, largest_exponent = math.frexp(max(-low, high) or 1)
    exponent = largest_exponent - SCORE_DIGITS
    narrowest = high / MOST_BARS - low / MOST_BARS
    if narrowest:
        exponent = max(exponent, math.frexp(narrowest)[1])
    width = math.ldexp(1, exponent)
    rows = Counter[int]()
    for score, count in scores.items():
        # Digits were cut toward zero, so a negative score stands for values just below it.
        place = math.ceil(score / width) - 1 if score < 0 else math.floor(score / width)
        rows[place] += count
    places = range(min(rows), max(rows) + 1)
    return [Bar(f"{at * width:.4g} to {(at + 1) * width:.4g}", rows[at], _tick(at, places, width)) for at in places]


def _tick(place: int, places: range, width: float) -> str:
    bars_to_a_tick = (len(places) - 1) // MOST_TICKS
    every = 2 ** bars_to_a_tick.bit_length()  # The next power of two.
    return "" if place % every else f"{place * width:.4g}"
