"""The wording that `build` and `inspect` share."""

from collections.abc import Iterable, Iterator, Mapping

from pipeline.format.manifest import SkippedEntry


def labelled(title: str, value: object) -> str:
    return f"  {title:<11} {value}"


def tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())


def counted(total: int, parts: Mapping[str, int]) -> str:
    return f"{total:,} ({tally(parts)})" if parts else f"{total:,}"


def note_lines(notes: Iterable[str]) -> Iterator[str]:
    for note in notes:
        yield f"note: {note}"


def warning_lines(skipped: Iterable[SkippedEntry], warnings: Iterable[str] = ()) -> Iterator[str]:
    for file in skipped:
        yield f"warning: skipped {file['message']}"
    for warning in warnings:
        yield f"warning: {warning}"
