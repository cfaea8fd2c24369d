"""The manifest's fine counts of lengths and scores, gathered into bars."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from transforms.rows.statistics import length_step

MOST_BARS, MOST_TICKS = 64, 6
SCORE_DIGITS = 7  # Binary digits that the manifest keeps of a score.


@dataclass(frozen=True)
class Bar:
    span: str
    rows: int
    tick: str  # For its left edge, or empty.


def length_histogram(counts: Mapping[str, int], max_len: int) -> list[Bar]:
    if not counts:
        return []
    step = length_step(max_len)
    width = step * (max(map(int, counts)) // step // (MOST_BARS + 1) + 1)
    rows = Counter[int]()
    for length, count in counts.items():
        rows[int(length) // width] += count
    places = range(max(rows) + 1)
    return [Bar(f"{at * width}–{(at + 1) * width - 1}", rows[at], _tick(at, places, width)) for at in places]


def score_histogram(counts: Mapping[str, int]) -> list[Bar]:
    if not counts:
        return []
    scores = {float(score): count for score, count in counts.items()}
    low, high = min(scores), max(scores)
    # A power of two no finer than the stored scores holds a whole number of their steps, so no false comb appears.
    finest = math.frexp(max(-low, high) or 1)[1] - SCORE_DIGITS
    spread = high / MOST_BARS - low / MOST_BARS
    width = math.ldexp(1, max(finest, math.frexp(spread)[1]) if spread else finest)
    rows = Counter[int]()
    for score, count in scores.items():
        # Digits were cut toward zero, so a negative score stands for values just below it.
        rows[math.ceil(score / width) - 1 if score < 0 else math.floor(score / width)] += count
    places = range(min(rows), max(rows) + 1)
    return [Bar(f"{at * width:.4g} to {(at + 1) * width:.4g}", rows[at], _tick(at, places, width)) for at in places]


def _tick(place: int, places: range, width: float) -> str:
    every = 1 << ((len(places) - 1) // MOST_TICKS).bit_length()
    return "" if place % every else f"{place * width:.4g}"
