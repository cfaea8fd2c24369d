"""Tells which groups have scores on another scale than the rest.

It goes by the scores' signs and their geometric mean, which one wild score hardly moves. A bad system has a low mean
on the same scale, so the mean would not do.
"""

import bisect
import itertools
import math
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple, TypedDict

from transforms.rows.groups import Sums, merged

OTHER_SCALE = "other scale"  # The label of a group that is warned of.
DIGITS = 9  # The later ones depend on the order of adding.
# A scale is larger if its typical score and its largest are both this many times the other's.
TYPICAL_RATIO, LARGEST_RATIO = 8, 4
COMMON = 0.25  # The share of scores from which a sign is common.
FEW, ENOUGH = 5, 20  # Scores that are not zero: to show a larger scale or another sign, and to show a smaller scale.


class Rarity(NamedTuple):
    """When a group lacks a sign."""

    share: float
    among: int


# Standardized, the best or worst system's scores can nearly all have one sign, but not a whole pair's.
IN_A_SYSTEM, IN_A_MIXTURE, IN_THE_REST = Rarity(0.005, 100), Rarity(0.1, 30), Rarity(0.01, 30)


class ScoreSummary(TypedDict):
    rows: int
    mean: float
    spread: float  # The standard deviation.
    least: float
    most: float


class Scored(NamedTuple):
    sums: Sums
    rarity: Rarity


def summarize_scores(sums: Sums) -> ScoreSummary:
    """The group must have a score."""
    mean = min(max(sums.total / sums.scored, sums.least), sums.most)
    variance = sums.squares / sums.scored - (sums.total / sums.scored) ** 2 if sums.least < sums.most else 0
    places = DIGITS - math.ceil(math.log10(_largest(sums) or 1))
    return ScoreSummary(
        rows=int(sums.scored),
        mean=round(mean, places) + 0.0,  # Not -0.0.
        spread=round(math.sqrt(max(variance, 0)), places),
        least=sums.least,
        most=sums.most,
    )


def score_text(value: float, scale: float = 0) -> str:
    """With the decimals that give three digits to `scale`, or to the value itself."""
    size = abs(scale or value)
    if size and not (size >= 1e-4 and max(size, abs(value)) < 1e9):
        return f"{value:.3g}"
    places = max(0, 2 - math.floor(math.log10(size))) if size else 0
    text = f"{round(value, places) + 0.0:,.{places}f}"
    return text.rstrip("0").rstrip(".") if places and not scale else text


def unlike_scores(whose: str, own: Sums, rest: Sums) -> str:
    """The warning about scores on another scale."""

    def in_words(sums: Sums) -> str:
        summary = summarize_scores(sums)
        mean = score_text(summary["mean"], 2 * summary["spread"])
        return f"{score_text(summary['least'])} to {score_text(summary['most'])}, with a mean of {mean}"

    return f"the scores of {whose} seem to be on another scale: {in_words(own)}. The rest are {in_words(rest)}."


def on_other_scales(groups: Sequence[Scored]) -> tuple[list[int], Sums]:
    """The places of the groups that are unlike the largest set of like ones, and that set's sums."""
    by_signs: dict[tuple[bool, bool], list[Sums]] = {}
    for sums in (group.sums for group in groups if _signed(group.sums) >= ENOUGH):
        rare = IN_A_MIXTURE.share * _signed(sums)
        by_signs.setdefault((sums.positive <= rare, sums.negative <= rare), []).append(sums)
    if not by_signs:
        return [], Sums()
    members = max(map(_of_middle_size, by_signs.values()), key=lambda members: sum(sums.scored for sums in members))
    rest = merged(members)
    # With the range that most of them have, whatever wild scores a few hold.
    least, most = median(sums.least for sums in members), median(sums.most for sums in members)
    usual = rest._replace(least=least, most=most)
    return [place for place, group in enumerate(groups) if _differs(group, usual)], rest


def _of_middle_size(groups: list[Sums]) -> list[Sums]:
    """Those that are on no larger or smaller scale than the one that has the middle row."""
    in_order = sorted(groups, key=_log_size)
    reached = list(itertools.accumulate(sums.scored for sums in in_order))
    middle = in_order[bisect.bisect_left(reached, reached[-1] / 2)]
    return [sums for sums in groups if not _is_larger(sums, middle) and not _is_larger(middle, sums)]


def _differs(group: Scored, rest: Sums) -> bool:
    own = group.sums
    if _signed(own) < FEW:
        return False
    if _is_larger(own, rest) or (_signed(own) >= ENOUGH and _is_larger(rest, own)):
        return True
    return _lacks_sign_of(own, rest, group.rarity) or _lacks_sign_of(rest, own, IN_THE_REST)


def _is_larger(sums: Sums, other: Sums) -> bool:
    doublings = _log_size(sums) - _log_size(other)
    return doublings >= math.log2(TYPICAL_RATIO) and _largest(sums) >= LARGEST_RATIO * _largest(other)


def _lacks_sign_of(sums: Sums, other: Sums, rarity: Rarity) -> bool:
    if _signed(sums) < rarity.among:
        return False
    return any(
        own <= rarity.share * _signed(sums) and others >= max(FEW, COMMON * _signed(other))
        for own, others in ((sums.positive, other.positive), (sums.negative, other.negative))
    )


def _log_size(sums: Sums) -> float:
    return sums.log_sizes / _signed(sums)


def _signed(sums: Sums) -> float:
    return sums.positive + sums.negative


def _largest(sums: Sums) -> float:
    return max(-sums.least, sums.most)
