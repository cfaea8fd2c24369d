"""What `lookup` found, as lines for a terminal."""

from collections.abc import Iterator, Mapping
from typing import Any

from pipeline.cli.summary_lines import remarks, tally
from pipeline.display import visible
from pipeline.publishing.report import percent
from transforms.errors import listing
from transforms.fields import TEXTS
from transforms.layouts import id_columns

RECORD_CHARACTERS = 300
# What the lines about a row's segments and origin already say.
TOLD = {
    *id_columns("unite", TEXTS),
    *id_columns("separate", TEXTS),
    *TEXTS,
    *("length", "segment_lengths", "full_lengths", "truncated", "origin_file", "origin_row"),
}
NOT_WRITTEN = {
    "duplicate": "is a duplicate: an earlier record has the same texts and labels, so --dedupe left it out.",
    "unpublished": "was not rejected. Its build failed a gate, so no rows were published.",
    "absent": "is in neither the dataset nor its rejects. The pipeline that wrote them did not pass it on.",
}


def summary_lines(found: Mapping[str, Any]) -> Iterator[str]:
    recipe, counts, totals = found["recipe"], found["counts"], found["totals"]
    outcome = "were valid, but nothing was published" if found["failed_gates"] else "written"
    yield f"{found['out']}: {counts['written']:,} of {counts['read']:,} rows {outcome}"
    yield from (_line("failed", gate) for gate in found["failed_gates"])
    yield _line("recipe", "layout {layout}, format {input_format}, mode {mode}, max_len {max_len}".format(**recipe))
    yield _line("tokenizer", found["tokenizer"]["name"])
    yield _line("inputs", listing([one["name"] for one in found["inputs"]], 3))
    yield _line("splits", tally(found["splits"]))
    if any(found["pairs"]):
        yield _line(
            "pairs", listing([f"{lp or '(none)'} {one['written']:,}" for lp, one in found["pairs"].items()], 20)
        )
    yield _line("rejected", _counted(counts["rejected"], found["reasons"]))
    if recipe["dedupe"]:
        yield _line("duplicates", f"{counts['duplicates']:,}")
    cut = {name: one["truncated"] for name, one in found["segments"].items() if one["truncated"]}
    yield _line("truncated", _counted(counts["truncated"], cut))
    if totals:
        yield _line("ids", f"{totals['tokens']:,}, of which {percent(totals['unknown'], totals['tokens'])} unknown")
    yield _line("columns", ", ".join(found["columns"]))
    yield _line("report", found["report"])
    yield from remarks(found)


def record_lines(found: Mapping[str, Any]) -> Iterator[str]:
    if found["status"] == "written":
        yield from _row_lines(found)
    elif found["status"] == "rejected":
        yield f"{_origin(found)} was rejected as {found['reason']}: {found['message']}"
        yield f"  {found['record']}"
    else:
        yield f"{_origin(found)} {NOT_WRITTEN[found['status']]}"


def reject_lines(found: Mapping[str, Any]) -> Iterator[str]:
    for reject in found["rejects"]:
        yield f"{_origin(reject)}  {reject['reason']}: {reject['message']}"
        yield f"  {visible(reject['record'], RECORD_CHARACTERS)}"
    if len(found["rejects"]) < found["count"]:
        yield f"These are the first {len(found['rejects']):,} of {found['count']:,}. --limit 0 shows all."
    yield f"Rejected: {_counted(sum(found['reasons'].values()), found['reasons'])}"


def _row_lines(found: Mapping[str, Any]) -> Iterator[str]:
    row, segments = found["row"], found["segments"]
    yield f"Row {found['index']} of {found['split']}, from {_origin(found)}"
    yield from (_line(name, value) for name, value in row.items() if name not in TOLD)
    for segment in segments:
        removed = f", {segment['removed']:,} more removed" * bool(segment["removed"])
        yield f"{segment['name']}: {len(segment['ids']):,} ids{removed}"
        if segment["text"] is not None:
            yield _line("text", segment["text"])
        if segment["removed_text"]:
            yield _line("removed", segment["removed_text"])
        yield _line("ids", " ".join(map(str, segment["ids"])))
    if found["undecoded"]:
        yield f"note: the ids cannot be decoded: {found['undecoded']}"
    elif row["truncated"] and "hyp" not in row:
        yield "note: build with --keep-text to see the text that was removed."


def _origin(found: Mapping[str, Any]) -> str:
    if found["origin_file"] is None:  # A user's own pipeline need not give one.
        return "an unnamed input"
    return f"{found['origin_file']}:{found['origin_row']}" + (f" (line {found['line']})" if found.get("line") else "")


def _counted(total: int, parts: Mapping[str, int]) -> str:
    return f"{total:,} ({tally(parts)})" if parts else f"{total:,}"


def _line(title: str, value: object) -> str:
    return f"  {title:<11} {value}"
