"""The report's tables of language pairs, systems and raters, with the rows that stand out first."""

import heapq
import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from pipeline.format.manifest import DatasetStats, RaterEntry
from transforms.rows.outliers import Distribution
from transforms.rows.scales import ScoreSummary

MOST_ROWS = 40  # In any table or list, so that the page's size has a bound.
# For each count, what it is a share of, and the share from which it stands out.
SHARES = {
    "empty": ("written", 0.02),
    "src_copies": ("written", 0.1),
    "ref_copies": ("written", 0.25),
    "truncated": ("written", 0.05),
    "unknown": ("tokens", 0.01),
}
SPREAD_RATIO = 3
ENOUGH_SCORES = 10  # The spread of fewer tells nothing, and their mean must lie further out.


@dataclass(frozen=True)
class Line:
    lp: str
    name: str | None  # Of a system or a rater.
    rows: int
    figures: Mapping[str, Any]  # A `GroupEntry` or a `RaterEntry`.
    # By column, how far it is from what is usual. From 1 on, it stands out.
    distances: Mapping[str, float] = field(default_factory=dict)
    marked: frozenset[str] = frozenset()

    @property
    def warned(self) -> list[str]:
        return self.figures.get("warned", [])

    @property
    def score(self) -> ScoreSummary | None:
        return self.figures.get("score")


class Typical(NamedTuple):
    """The medians of a table's means and spreads."""

    mean: float
    spread: float


@dataclass(frozen=True)
class Table:
    lines: list[Line]
    hidden: int
    counts: list[str]  # Those of SHARES that it has a column for.
    typical: Typical | None  # If it has scores.


def pair_table(stats: DatasetStats, scores: Distribution | None) -> Table | None:
    pairs = stats.get("pairs", {})
    lines = (Line(pair, None, entry["written"], entry) for pair, entry in pairs.items())
    return _table(lines, scores) if any(pairs) else None


def system_table(stats: DatasetStats, scores: Distribution | None) -> Table | None:
    pairs = stats.get("systems", {})
    lines = (Line(pair, name, one["written"], one) for pair, systems in pairs.items() for name, one in systems.items())
    return _table(lines, scores) if pairs else None


def rater_table(raters: Sequence[RaterEntry]) -> Table | None:
    """Their scores are as given, so they need not be on the scale of the histogram."""
    lines = (Line(one["lp"], one["rater"], one["score"]["rows"], one) for one in raters)
    return _table(lines, None) if raters else None


def _table(unjudged: Iterable[Line], scores: Distribution | None) -> Table:
    lines = list(unjudged)
    typical = _typical([line.score for line in lines if line.score])
    lines = [replace(line, distances=_distances(line, typical, scores)) for line in lines]
    worst = _worst_in_each_column(lines) if len(lines) > MOST_ROWS else {}

    def with_marks(line: Line) -> Line:
        far = (column for column, distance in line.distances.items() if distance >= 1 or worst.get(column) is line)
        return replace(line, marked=frozenset(far))

    def claim(line: Line) -> tuple[object, ...]:
        return any(line is other for other in worst.values()), _concern(line)

    shown = list(map(with_marks, heapq.nlargest(MOST_ROWS, lines, key=claim)))
    standing_out = sorted((line for line in shown if line.warned or line.marked), key=_concern, reverse=True)
    others = sorted((line for line in shown if not (line.warned or line.marked)), key=lambda line: (line.lp, line.name))
    counts = [name for name in SHARES if any(name in line.figures for line in lines)]
    counts = [name for name in counts if "copies" not in name or any(line.figures.get(name) for line in lines)]
    return Table([*standing_out, *others], len(lines) - len(shown), counts, typical)


def _concern(line: Line) -> tuple[bool, float, int]:
    return bool(line.warned), max(line.distances.values(), default=0), line.rows


def _worst_in_each_column(lines: Sequence[Line]) -> dict[str, Line]:
    worst: dict[str, Line] = {}
    for line in lines:
        for column, distance in line.distances.items():
            if distance > (worst[column].distances[column] if column in worst else 0):
                worst[column] = line
    return worst


def _typical(scores: Sequence[ScoreSummary]) -> Typical | None:
    if not scores:
        return None
    telling = [one for one in scores if one["rows"] >= ENOUGH_SCORES] or scores
    return Typical(
        statistics.median(one["mean"] for one in telling), statistics.median(one["spread"] for one in telling)
    )


def _distances(line: Line, typical: Typical | None, scores: Distribution | None) -> dict[str, float]:
    figures, score = line.figures, line.score
    found = {
        name: figures[name] / figures[whole] / limit for name, (whole, limit) in SHARES.items() if figures.get(name)
    }
    if score and scores and not scores.holds(score["least"], score["most"]):
        found["range"] = 1
    if score and typical and typical.spread:
        weight = min(1, math.sqrt(score["rows"] / ENOUGH_SCORES))
        found["mean"] = weight * abs(score["mean"] - typical.mean) / typical.spread
        if weight == 1:
            ratio = max(score["spread"] / typical.spread, 0.01)
            found["spread"] = (max(ratio, 1 / ratio) - 1) / (SPREAD_RATIO - 1)
    return found
