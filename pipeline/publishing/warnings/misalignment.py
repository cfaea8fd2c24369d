"""Translations that do not belong to the sources or references beside them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from pipeline.format.places import Place, place_in, reference_role
from pipeline.publishing.groups import Group, by, group_name
from pipeline.publishing.warnings.suspicion import Suspicion, file_of
from transforms.errors import listing
from transforms.rows.alignment import ALIGNED_CORRELATION, COMPARISONS, MOMENTS, length_correlation
from transforms.rows.outcome import Position, Slip

NOUNS = {"hyp": "translations", "src": "sources", "ref": "references"}
CLEARLY_ALIGNED = 0.8
SAME_PLACE = 20  # The lines by which the search may misplace a slip.


def misaligned(groups: Sequence[Group]) -> Iterator[Suspicion]:
    yield from _slipping(groups)
    yield from _uncorrelated([group for group in groups if not group.slips])


def _uncorrelated(groups: Sequence[Group]) -> Iterator[Suspicion]:
    misfits = [misfit for group in groups if (misfit := _misfit(group))]
    sharing = Counter((file_of(group, other), group.lp) for group in groups for other in MOMENTS) if misfits else {}
    failing = Counter((file_of(one.group, one.other), one.group.lp) for one in misfits)

    def fault(one: _Misfit) -> tuple[str, str, str]:
        shared = file_of(one.group, one.other), one.group.lp
        is_most = failing[shared] > 1 and 2 * failing[shared] > sharing[shared]
        culprit = one.other if one.fits_third or is_most else "hyp"
        return file_of(one.group, culprit), culprit, one.other

    for (file, culprit, other), own in by(misfits, fault).items():
        figures = listing([f"{one.group.name or 'all rows'}: {one.correlation:.2f}" for one in own])
        or_else = ", or holds output that is no translation" if culprit == "hyp" else ""
        yield Suspicion(
            [one.group for one in own],
            f"{file} looks misaligned{or_else}. The lengths of translations and their {NOUNS[other]} usually "
            f"correlate at 0.8 or more, but not here ({figures}).",
        )


class _Misfit(NamedTuple):
    group: Group
    other: str  # The text that its translations do not fit.
    correlation: float
    fits_third: bool


def _misfit(group: Group) -> _Misfit | None:
    known = {other: found for other in MOMENTS if (found := length_correlation(group.sums, other)) is not None}
    for other, correlation in known.items():
        if correlation < ALIGNED_CORRELATION:
            return _Misfit(group, other, correlation, fits_third=max(known.values()) >= CLEARLY_ALIGNED)
    return None


def _slipping(groups: Sequence[Group]) -> Iterator[Suspicion]:
    """A source or reference that slips does so for every system, and gets one warning."""
    found = [_Slipped.of(group) for group in groups if group.slips]
    _blame_shared_files(found, groups)

    def fault(one: _Slipped) -> tuple[str | None, str, str, str]:
        system = "" if one.culprit in ("src", "ref") else one.group.system
        return one.culprit, one.place(one.culprit).file, one.group.lp, system

    for (_, file, pair, _), own in by(found, fault).items():
        first = own[0].group
        name = first.name if len(own) == 1 and file == first.input["name"] else group_name(pair)
        subject = f"{file} looks misaligned ({name})" if name else f"{file} looks misaligned"
        yield Suspicion([one.group for one in own], f"{subject}: {own[0].in_words()}")


@dataclass
class _Slipped:
    """Where two of a group's texts are out of step."""

    group: Group
    start: Slip
    last: Position
    culprit: str | None  # The text that has slipped, if that is known.

    @classmethod
    def of(cls, group: Group) -> "_Slipped":
        compared = [texts for texts in COMPARISONS if any(tuple(slip["texts"]) == texts for slip in group.slips)]
        slips = [slip for slip in group.slips if tuple(slip["texts"]) == compared[0]]
        start = min(slips, key=lambda slip: _number(slip["first"]))
        last = max((slip["last"] for slip in slips), key=_number)
        # Of three texts, it is the one that is out of step with both others.
        (culprit,) = set(compared[0]) & set(compared[1]) if len(compared) == 2 else (None,)
        return cls(group, start, last, culprit)

    def place(self, text: str | None, line: int = 1) -> Place:
        return place_in(self.group.input, reference_role(self.start["ref_index"]) if text == "ref" else text, line)

    def in_words(self) -> str:
        (text, other), offset = self.start["texts"], self.start["offset"]
        lines = "a line" if abs(offset) == 1 else f"{abs(offset)} lines"
        stretch = ""
        if self.last["origin_row"] is not None:
            stretch = f" from about {self._position(self.start['first'])} to {self._position(self.last)}"
        # A text that fits later rows has lost a line, unless the other has gained one.
        short, long = (text, other) if offset > 0 else (other, text)
        guesses = {
            short: f"{self._holder(short)} may lack {lines}",
            long: f"{self._holder(long)} may have {lines} too many",
        }
        advice = guesses[self.culprit] if self.culprit else ", or ".join(guesses.values())
        return f"{NOUNS[text]} and {NOUNS[other]} are {lines} out of step{stretch}. Where that starts, {advice}."

    def _holder(self, text: str) -> str:
        return self.place(text).file if self.group.input.get("aligned_with") else f"the column of {NOUNS[text]}"

    def _position(self, position: Position) -> str:
        line = position["line"]
        return f"line {self.place(self.culprit, line).line}" if line else f"record {position['origin_row']}"


def _blame_shared_files(found: Sequence[_Slipped], groups: Sequence[Group]) -> None:
    """With only two texts, a file is at fault if most of the systems that share it slip in one way and at one place."""
    sharing = Counter(file for group in groups for file in group.input.get("aligned_with", {}).values())
    in_doubt = [one for one in found if not one.culprit]
    alike = by(in_doubt, lambda one: (one.place(one.start["texts"][1]).file, one.start["offset"]))
    for (file, _), own in alike.items():
        middle = median(_number(one.start["first"]) for one in own)
        agreeing = [one for one in own if abs(_number(one.start["first"]) - middle) <= SAME_PLACE]
        if len(agreeing) > 1 and 0 < sharing[file] < 2 * len(agreeing):
            for one in agreeing:
                one.culprit = one.start["texts"][1]


def _number(position: Position) -> int:
    return position["origin_row"] or 0
