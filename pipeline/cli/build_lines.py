"""What `build` returned, as lines for a terminal."""

import json
import os
from collections.abc import Iterator

from pipeline.cli.common_lines import counted, labelled, left_out_lines, note_lines, tally, warning_lines
from pipeline.publishing.summary import Submission, Summary
from pipeline.storage import with_slashes
from transforms.errors import listing

MAIN_REASONS = 3


def summary_lines(summary: Summary) -> Iterator[str]:
    yield from _outcome(summary)
    yield from note_lines(summary["notes"])
    yield from warning_lines(summary["skipped"], summary["warnings"])
    yield from _next_steps(summary)


def submission_lines(submission: Submission) -> Iterator[str]:
    state = "The job is made, and is Beam's to start"
    if "job" in submission:
        state = f"Job {submission['job']} is submitted"
    yield f"{state}. It publishes to {submission['out']} if the data passes the gates."


def _outcome(summary: Summary) -> Iterator[str]:
    counts, out = summary["counts"], _relative(summary["out"])
    yield f"Wrote {counts['written']:,} of {counts['read']:,} rows to {out} in {summary['seconds']:.1f} s."
    yield labelled("splits", tally(summary["splits"]))
    if len(summary["splits"]) > 1:
        yield labelled("overlap", f"{summary['overlap']:,} sources or references are in more than one split")
    if documents := summary.get("document_overlap"):
        yield labelled("documents", f"{documents:,} in more than one split; --split-by doc keeps each in one")
    yield from _rejected(summary)
    yield from left_out_lines(counts, summary.get("ratings"))
    yield labelled("truncated", f"{counts['truncated']:,}")
    if summary["unknown"]:
        share = 100 * summary["unknown"] / summary["tokens"]
        yield labelled("unknown ids", f"{summary['unknown']:,} ({share:.2g}%)")
    if summary["empty_hyp"]:
        named = summary["empty_hyp_in"]
        others = {"others": rest} if named and (rest := summary["empty_hyp"] - sum(named.values())) else {}
        yield labelled("empty hyp", f"{counted(summary['empty_hyp'], named | others)}, kept")
    yield labelled("shards", _shards(summary))
    if summary["removed_inputs"]:
        yield labelled("removed", listing(summary["removed_inputs"]))


def _rejected(summary: Summary) -> Iterator[str]:
    rejected = counted(summary["counts"]["rejected"], summary["reasons"])
    if summary["rejects"]:
        rejected += f", kept in {_relative(summary['rejects'])}"
    yield labelled("rejected", rejected)
    for reason in list(summary["reasons"])[:MAIN_REASONS]:
        place, message = summary["first_places"][reason], summary["first_messages"][reason]
        yield labelled("", f"  {reason}, such as {place}: {message}")


def _shards(summary: Summary) -> str:
    shards = summary["shards"]
    built = f"{shards['built']:,} built"
    if shards["built"]:
        reasons = ", ".join(f"{reason}: {count:,}" for reason, count in summary["rebuilt"].items())
        built += f" ({reasons})"
    return f"{built}, {shards['reused']:,} reused"


def _next_steps(summary: Summary) -> Iterator[str]:
    rows = summary["splits"]
    largest = max(rows, key=lambda name: rows[name])
    out, split = json.dumps(_relative(summary["out"]), ensure_ascii=False), json.dumps(largest)
    ways = [f"pipeline.open_dataset({out})[{split}]"]
    if summary["output_type"] == "arrow":
        ways.append(f"datasets.load_from_disk({out})[{split}]")
    yield f"Report: {_relative(summary['report'])}"
    yield f"Open it with {', or '.join(ways)}"


def _relative(url: str) -> str:
    """A path under the working folder, without that folder."""
    return url.removeprefix(with_slashes(os.path.join(os.getcwd(), "")))
