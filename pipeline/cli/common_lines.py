"""The wording that `build` and `inspect` share."""

from collections.abc import Iterable, Iterator, Mapping
from typing import cast

from pipeline.format.manifest import RatingCounts, SkippedEntry
from transforms.rows.statistics import Counts


def labelled(title: str, value: object) -> str:
    return f"  {title:<11} {value}"


def tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())


def counted(total: int, parts: Mapping[str, int]) -> str:
    return f"{total:,} ({tally(parts)})" if parts else f"{total:,}"


def left_out_lines(counts: Counts, ratings: RatingCounts | None) -> Iterator[str]:
    """The valid records that gave no row, and what became of the ratings."""
    if counts["duplicates"]:
        yield labelled("duplicates", f"{counts['duplicates']:,}")
    if counts["merged"]:
        yield labelled("merged", f"{counts['merged']:,} records, into the rows of their translations, or as references")
    if counts["unrated"]:
        yield labelled("unrated", f"{counts['unrated']:,}, left out")
    if ratings:
        parts = {name: number for name, number in cast(dict[str, int], ratings).items() if number and name != "read"}
        yield labelled("ratings", counted(ratings["read"], parts))


def note_lines(notes: Iterable[str]) -> Iterator[str]:
    for note in notes:
        yield f"note: {note}"


def warning_lines(skipped: Iterable[SkippedEntry], warnings: Iterable[str] = ()) -> Iterator[str]:
    for file in skipped:
        yield f"warning: skipped {file['message']}"
    for warning in warnings:
        yield f"warning: {warning}"
