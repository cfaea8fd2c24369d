"""What `lookup` found, as lines for a terminal."""

from collections.abc import Iterator, Mapping

from pipeline.cli.common_lines import counted, labelled, left_out_lines, note_lines, tally, warning_lines
from pipeline.cli.inspect_mark_lines import mark_lines
from pipeline.display import percent, visible
from pipeline.format.places import record_name
from pipeline.reading.inspection.found import Combination, Overview, Record, Reject, Rejects, Segment, WrittenRecord
from transforms.errors import listing
from transforms.fields import HYP_INDEX, REF_INDEX, TEXTS
from transforms.layouts import LAYOUTS
from transforms.rows.other_formats import FORMAT_COLUMNS
from transforms.rows.token_labels import LABEL_IDS

RECORD_CHARACTERS = 300
# What the lines about a row's segments and origin already say.
TOLD = {*TEXTS, "length", "segment_lengths", "full_lengths", "truncated", "origin_file", "origin_row"}
TOLD.update(*(layout.id_columns(TEXTS) for layout in LAYOUTS.values()))
NOT_WRITTEN = {
    "duplicate": "is a duplicate: an earlier record has the same texts and labels, so --dedupe left it out.",
    "merged": "was merged: it is part of an earlier record's row, or is of the system that serves as the reference.",
    "unrated": "has no rating, and this mode needs a score.",
    "merged or duplicate": "was merged into another record's row, or its own row is a duplicate of an earlier one.",
    "unrated or duplicate": "has no rating, or is a duplicate of an earlier row.",
    "duplicate or absent": "gave only duplicates of earlier rows, or lies past the end of its file.",
    "unpublished": "was not rejected. Its build failed a gate, so no rows were published.",
    "absent": "is in neither the dataset nor its rejects. The pipeline that wrote them did not pass it on.",
}


def overview_lines(found: Overview) -> Iterator[str]:
    recipe, counts, totals = found["recipe"], found["counts"], found["totals"]
    outcome = "were valid, but nothing was published" if found["failed_gates"] else "written"
    yield f"{found['out']}: {counts['written']:,} of {counts['read']:,} rows {outcome}"
    for gate in found["failed_gates"]:
        yield labelled("failed", gate)
    yield labelled("recipe", "layout {layout}, format {input_format}, mode {mode}, max_len {max_len}".format(**recipe))
    yield labelled("tokenizer", found["tokenizer"]["name"])
    yield labelled("inputs", listing([one["name"] for one in found["inputs"]], 3))
    yield labelled("splits", tally(found["splits"]))
    if any(found["pairs"]):
        pairs = [f"{lp or '(none)'} {figures['written']:,}" for lp, figures in found["pairs"].items()]
        yield labelled("pairs", listing(pairs, 20))
    yield labelled("rejected", counted(counts["rejected"], found["reasons"]))
    yield from left_out_lines(counts, found["ratings"])
    cut = {name: one["truncated"] for name, one in found["segments"].items() if one["truncated"]}
    yield labelled("truncated", counted(counts["truncated"], cut))
    if totals:
        yield labelled("ids", f"{totals['tokens']:,}, of which {percent(totals['unknown'], totals['tokens'])} unknown")
    yield labelled("columns", ", ".join(found["columns"]))
    yield labelled("report", found["report"])
    yield from note_lines(found["notes"])
    yield from warning_lines(found["skipped"], found["warnings"])


def record_lines(found: Record) -> Iterator[str]:
    if found["status"] == "written":
        yield from _row_lines(found)
        yield from _combination_lines(found.get("combinations", []))
    elif found["status"] == "rejected":
        yield f"{_origin(found)} was rejected as {found['reason']}: {found['message']}"
        yield f"  {found['record']}"
        yield from _combination_lines(found.get("combinations", []))
    else:
        yield f"{_origin(found)} {NOT_WRITTEN[found['status']]}"


def reject_lines(found: Rejects) -> Iterator[str]:
    for reject in found["rejects"]:
        yield f"{_origin(reject)}  {reject['reason']}: {reject['message']}"
        yield f"  {visible(reject['record'], RECORD_CHARACTERS)}"
    if len(found["rejects"]) < found["count"]:
        yield f"These are the first {len(found['rejects']):,} of {found['count']:,}. --limit 0 shows all."
    yield f"Rejected: {counted(sum(found['reasons'].values()), found['reasons'])}"


def _combination_lines(combinations: list[Combination]) -> Iterator[str]:
    if len(combinations) > 1:
        yield "The record's rows:"
        for one in combinations:
            outcome = f"rejected as {one['reason']}" if one["reason"] else f"row {one['index']} of {one['split']}"
            yield f"  {_indexes(one)}: {outcome}"


def _indexes(found: Mapping[str, object]) -> str:
    return ", ".join(f"{name} {found[name]}" for name in (HYP_INDEX, REF_INDEX) if found.get(name) is not None)


def _row_lines(found: WrittenRecord) -> Iterator[str]:
    row, segments = found["row"], found["segments"]
    yield f"Row {found['index']} of {found['split']}, from {_origin(found)}"
    marks, told = found["marks"], set(TOLD)
    if marks:
        told.add("spans")
    has_answer = segments[-1]["name"] == "answer"
    if has_answer or (marks and marks["tokens"] is not None):
        told.add(LABEL_IDS)
    for input_format in found["other_formats"]:
        told.update(f"{name}_{input_format}" for name in FORMAT_COLUMNS)
    for name, value in row.items():
        if name not in told:
            yield labelled(name, value)
    for segment in segments:
        yield from _segment_lines(segment, segment["name"])
    for input_format, own_segments in found["other_formats"].items():
        for segment in own_segments:
            yield from _segment_lines(segment, f"{segment['name']} in format {input_format}")
    if marks:
        yield from mark_lines(marks)
    if found["undecoded"]:
        yield f"note: the ids cannot be decoded: {found['undecoded']}"
    elif row["truncated"] and "hyp" not in row and segments[0]["name"] != "prompt":
        yield "note: build with --keep-text to see the text that was removed."


def _segment_lines(segment: Segment, heading: str) -> Iterator[str]:
    removed = f", {segment['removed']:,} more removed" if segment["removed"] else ""
    yield f"{heading}: {len(segment['ids']):,} ids{removed}"
    if segment["text"] is not None:
        yield labelled("text", segment["text"])
    if segment["removed_text"]:
        yield labelled("removed", segment["removed_text"])
    yield labelled("ids", " ".join(map(str, segment["ids"])))


def _origin(found: Record | Reject) -> str:
    if found["origin_file"] is None:  # A user's own pipeline need not give one.
        return "an unnamed input"
    place = str(found.get("place") or record_name(found["origin_file"], found["origin_row"]))
    return f"{place}, {indexes}" if (indexes := _indexes(found)) else place
