"""The errors that are marked in a row's translation: its spans, and its tokens' labels."""

from collections.abc import Mapping, Sequence
from typing import Any

from pipeline.format.manifest import Manifest
from pipeline.reading.inspection.found import LabelledToken, MarkedSpan, Marks, Row, Segment, TextSource
from pipeline.reading.inspection.segments import Decoder
from transforms.rows.spans import SPANS
from transforms.rows.token_labels import HYP_OFFSETS, LABEL_IDS, SEVERITIES

LABEL_NAMES = dict(enumerate(SEVERITIES, 1))


def describe_marks(manifest: Manifest, row: Row, segments: Sequence[Segment], decoder: Decoder | None) -> Marks | None:
    """None for a dataset without spans. An input's own column can have any of these names, and hold anything."""
    if not has_spans(manifest):
        return None
    recipe = manifest["recipe"]
    # A prompt has no segment for the translation, and comes with no decoder.
    place = 0 if recipe.get("prompt") else [segment["name"] for segment in segments].index("hyp")
    ids = segments[place]["ids"]
    offsets = row[HYP_OFFSETS] if recipe.get("offsets") else None

    text: str | None = row.get("hyp")
    source: TextSource | None = None
    if text is not None:
        source = "hyp"
    elif decoder:
        text = decoder.text_of(ids[decoder.opening :], keep_special=False)
        source = "decoded" if offsets is None else "offsets"

    def text_of(span: Mapping[str, Any]) -> str | None:
        start, end = span["start"], span["end"]
        if start == end:
            return ""
        if decoder and offsets is not None and source == "offsets":
            covered = [token for token, (first, last) in zip(ids, offsets, strict=True) if first < end and last > start]
            return decoder.text_of(covered) or None
        return (text or "")[start:end] or None

    spans = None
    if row["spans"] is not None:
        spans = [_marked(span, text_of(span)) for span in row["spans"]]
    tokens = None
    if recipe.get("token_labels"):
        first = sum(len(segment["ids"]) for segment in segments[:place])
        tokens = _labelled(ids, first, row[LABEL_IDS], decoder)
    return Marks(text=text, text_from=source, spans=spans, tokens=tokens)


def has_spans(manifest: Manifest) -> bool:
    return manifest["columns"].get("spans") == str(SPANS)


def _marked(span: Mapping[str, Any], text: str | None) -> MarkedSpan:
    return MarkedSpan(
        start=span["start"],
        end=span["end"],
        text=text,
        severity=span["severity"],
        category=span["category"],
        rater=span["rater"],
    )


def _labelled(ids: list[int], first: int, labels: list[int], decoder: Decoder | None) -> list[LabelledToken]:
    return [
        LabelledToken(
            position=position,
            id=token,
            text=decoder.text_of([token]) if decoder else None,
            label=labels[position],
            severity=LABEL_NAMES.get(labels[position]),
        )
        for position, token in enumerate(ids, first)
    ]
