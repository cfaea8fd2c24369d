"""A row's marked errors, as lines for a terminal."""

import itertools
from collections.abc import Iterator, Sequence

from pipeline.cli.common_lines import labelled
from pipeline.reading.inspection.found import LabelledToken, MarkedSpan, Marks

NOTES = {
    "offsets": "the errors are shown as the whole tokens that they touch.",
    "decoded": "the errors are cut from the decoded ids, so they are off wherever the tokenizer changed the text.",
}


def mark_lines(marks: Marks) -> Iterator[str]:
    spans = marks["spans"]
    yield "errors: not rated" if spans is None else f"errors: {len(spans):,} marked"
    if spans and marks["text"] is not None:
        yield labelled("in", marks["text"])
    for span in spans or ():
        yield _span_line(span)
    if marks["tokens"] is not None:
        yield from _token_lines(marks["tokens"])
    if spans and marks["text_from"] in NOTES:
        yield f"note: {NOTES[marks['text_from']]} Build with --keep-text to see them exactly."


def _span_line(span: MarkedSpan) -> str:
    parts = [f"{span['start']}-{span['end']}"]
    if span["start"] == span["end"]:
        parts.append("(an omission)")
    elif span["text"] is not None:
        parts.append(f'"{span["text"]}"')
    if span["category"]:
        parts.append(span["category"])
    if span["rater"]:
        parts.append(f"by {span['rater']}")
    return labelled(span["severity"] or "(unknown)", "  ".join(parts))


def _token_lines(tokens: Sequence[LabelledToken]) -> Iterator[str]:
    """A line for each run of tokens with one label."""
    errors = sum(token["severity"] is not None for token in tokens)
    yield f"label_ids: {errors:,} of the translation's {len(tokens):,} ids are errors"
    for (label, severity), run in itertools.groupby(tokens, lambda token: (token["label"], token["severity"])):
        texts = (str(token["id"]) if token["text"] is None else token["text"] for token in run)
        yield labelled(f"{label} {severity or ''}", " | ".join(texts))
