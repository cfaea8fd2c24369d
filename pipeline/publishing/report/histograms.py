"""The manifest's fine counts of lengths and scores, gathered into bars."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from transforms.rows.outliers import Distribution
from transforms.rows.scales import ScoreSummary
from transforms.rows.statistics import SCORE_DIGITS, length_step

MOST_BARS, MOST_TICKS = 64, 6


@dataclass(frozen=True)
class Bar:
    span: str
    rows: int
    tick: str  # For its left edge, or empty.
    is_outlying: bool = False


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


def score_histogram(scores: Distribution, summary: ScoreSummary) -> list[Bar]:
    """The outliers on either side share a bar."""
    below = Bar(f"down to {summary['least']:.4g}", scores.below, "", is_outlying=True)
    above = Bar(f"up to {summary['most']:.4g}", scores.above, "", is_outlying=True)
    return [bar for bar in (below, *_score_bars(scores.usual), above) if bar.rows or not bar.is_outlying]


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
