"""Translations that do not belong to the sources or references beside them."""

from collections import Counter
from collections.abc import Iterator, Sequence

from pipeline.format.places import Place, place_in
from pipeline.publishing.groups import Group, by, group_name
from pipeline.publishing.warnings.suspicion import Suspicion
from transforms.errors import listing
from transforms.rows.alignment import ALIGNED_CORRELATION, COMPARISONS, length_correlation
from transforms.rows.outcome import Position, Slip

NOUNS = {"hyp": "translations", "src": "sources", "ref": "references"}


def misaligned(groups: Sequence[Group]) -> Iterator[Suspicion]:
    if any(group.slips for group in groups):
        yield from _slipping(groups)
    yield from _uncorrelated([group for group in groups if not group.slips])


def _uncorrelated(groups: Sequence[Group]) -> Iterator[Suspicion]:
    correlations = {group: length_correlation(group.sums) for group in groups}
    low = [group for group, found in correlations.items() if found is not None and found < ALIGNED_CORRELATION]
    for name, own in by(low, lambda group: group.input["name"]).items():
        figures = listing([f"{group.name or 'all rows'}: {correlations[group]:.2f}" for group in own])
        yield Suspicion(
            own,
            f"{name} looks misaligned. The lengths of translations and their sources usually correlate at 0.8 "
            f"or more, but not here ({figures}).",
        )


def _slipping(groups: Sequence[Group]) -> Iterator[Suspicion]:
    """A source or reference that slips does so for every system, and gets one warning."""
    slipping = [group for group in groups if group.slips]
    sharing, slipping_too = Counter(map(_source_of, groups)), Counter(map(_source_of, slipping))

    def culprit(group: Group) -> str | None:
        """The text that is out of step with both others, or with most of the systems."""
        compared = {frozenset(slip["texts"]) for slip in group.slips}
        if len(compared) == 2:
            (common,) = frozenset.intersection(*compared)
            return common
        systems = slipping_too[_source_of(group)]
        if len(compared) == 1 and systems > 1 and 2 * systems > sharing[_source_of(group)]:
            return group.slips[0]["texts"][1]
        return None

    def fault(group: Group) -> tuple[str | None, str, str, str]:
        text = culprit(group)
        return text, _place(group, text).file, group.lp, "" if text in ("src", "ref") else group.system

    for (text, file, pair, system), own in by(slipping, fault).items():
        subject = f" ({name})" if (name := group_name(pair, system)) else ""
        yield Suspicion(own, f"{file} looks misaligned{subject}: {_slip_in_words(own[0], text)}")


def _slip_in_words(group: Group, culprit: str | None) -> str:
    of_each = ([slip for slip in group.slips if tuple(slip["texts"]) == texts] for texts in COMPARISONS)
    slips = next(own for own in of_each if own and culprit in (None, *own[0]["texts"]))
    text, other = slips[0]["texts"]
    first = min(slips, key=lambda slip: _number(slip["first"]))
    last = max((slip["last"] for slip in slips), key=_number)
    lines = "a line" if abs(first["offset"]) == 1 else f"{abs(first['offset'])} lines"
    stretch = ""
    if first["first"]["origin_row"] is not None:
        stretch = f" from about {_position(group, culprit, first['first'])} to {_position(group, culprit, last)}"
    advice = _advice(group, first, culprit, lines)
    return f"{NOUNS[text]} and {NOUNS[other]} are {lines} out of step{stretch}. Where that starts, {advice}."


def _advice(group: Group, slip: Slip, culprit: str | None, lines: str) -> str:
    """A text that fits later rows has lost a line, unless the other has gained one."""
    short, long = slip["texts"] if slip["offset"] > 0 else reversed(slip["texts"])
    guesses = {
        short: f"{_holder(group, short)} may lack {lines}",
        long: f"{_holder(group, long)} may have {lines} too many",
    }
    return guesses[culprit] if culprit else ", or ".join(guesses.values())


def _holder(group: Group, text: str) -> str:
    return _place(group, text).file if _has_own_file(group, text) else f"the column of {NOUNS[text]}"


def _has_own_file(group: Group, text: str | None) -> bool:
    """Of several references, it is not known which one has slipped."""
    return bool(group.input.get("aligned_with")) and not (text == "ref" and "all_references" in group.input)


def _place(group: Group, text: str | None, line: int = 1) -> Place:
    return place_in(group.input, text if _has_own_file(group, text) else None, line)


def _position(group: Group, text: str | None, position: Position) -> str:
    line = position["line"]
    return f"line {_place(group, text, line).line}" if line else f"record {position['origin_row']}"


def _number(position: Position) -> int:
    return position["origin_row"] or 0


def _source_of(group: Group) -> tuple[str, str]:
    return _place(group, "src").file, group.lp
