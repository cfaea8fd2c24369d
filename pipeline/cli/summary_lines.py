"""A build's summary, and a dry run's, in words."""

import json
import os
from collections.abc import Iterator, Mapping
from typing import Any

from pipeline.display import visible
from transforms.errors import listing

SHOWN_CHARACTERS = 70
MAIN_REASONS = 3


def describe_summary(summary: Mapping[str, Any]) -> str:
    if summary.get("dry_run"):
        lines = [*_dry_run(summary), *remarks(summary), "Dry run: nothing was written."]
    elif "counts" in summary:
        lines = [*_outcome(summary), *remarks(summary), *_next_steps(summary)]
    else:
        job = f"Job {summary['job']} is submitted" if "job" in summary else "The job is made, and is Beam's to start"
        lines = [f"{job}. It publishes to {summary['out']} if the data passes the gates."]
    return "\n".join(map(visible, lines))


def tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())


def _outcome(summary: Mapping[str, Any]) -> Iterator[str]:
    counts, shards, out = summary["counts"], summary["shards"], _near(summary["out"])
    yield f"Wrote {counts['written']:,} of {counts['read']:,} rows to {out} in {summary['seconds']:.1f} s."
    yield f"  splits      {tally(summary['splits'])}"
    if len(summary["splits"]) > 1:
        yield f"  overlap     {summary['overlap']:,} sources or references are in more than one split"
    reasons = f" ({tally(summary['reasons'])}), kept in {_near(summary['rejects'])}" if summary["rejects"] else ""
    yield f"  rejected    {counts['rejected']:,}{reasons}"
    for reason in list(summary["reasons"])[:MAIN_REASONS]:
        yield f"                {reason}, such as: {summary['first_messages'][reason]}"
    if counts["duplicates"]:
        yield f"  duplicates  {counts['duplicates']:,}"
    yield f"  truncated   {counts['truncated']:,}"
    if summary["unknown"]:
        yield f"  unknown ids {summary['unknown']:,} ({100 * summary['unknown'] / summary['tokens']:.2g}%)"
    if summary["empty_hyp"]:
        yield f"  empty hyp   {summary['empty_hyp']:,}, kept"
    why = f" ({', '.join(f'{reason}: {count:,}' for reason, count in summary['rebuilt'].items())})"
    yield f"  shards      {shards['built']:,} built{why * bool(shards['built'])}, {shards['reused']:,} reused"
    if summary["removed_inputs"]:
        yield f"  removed     {listing(summary['removed_inputs'])}"


def remarks(summary: Mapping[str, Any]) -> Iterator[str]:
    yield from (f"note: {note}" for note in summary["notes"])
    yield from warning_lines(summary)


def warning_lines(summary: Mapping[str, Any]) -> Iterator[str]:
    yield from (f"warning: skipped {file['message']}" for file in summary.get("skipped", ()))
    yield from (f"warning: {warning}" for warning in summary.get("warnings", ()))


def _next_steps(summary: Mapping[str, Any]) -> Iterator[str]:
    out = json.dumps(_near(summary["out"]), ensure_ascii=False)
    split = json.dumps(max(summary["splits"], key=summary["splits"].get))
    yield f"Report: {_near(summary['report'])}"
    other = f", or datasets.load_from_disk({out})[{split}]" * (summary["output_type"] == "arrow")
    yield f"Open it with pipeline.open_dataset({out})[{split}]{other}"


def _dry_run(summary: Mapping[str, Any]) -> Iterator[str]:
    for one in summary["inputs"]:
        yield f"{one['name']}: {one['file_type']}"
        details = {"read as": one["read_as"], "aligned": one["aligned_with"], "fields": one["columns"]}
        for title, values in (details | {"constants": one["constants"]}).items():
            if values:
                yield f"  {title:<10} {_pairs(values)}"
        if one["other_columns"]:
            yield f"  {'also kept':<10} {', '.join(map(repr, one['other_columns']))}"
        if one["split"]:
            yield f"  {'split':<10} {one['split']}"
        yield from (f"  {f'row {place}':<10} {_pairs(row)}" for place, row in enumerate(one["rows"]))
    yield f"Columns: {', '.join(map(repr, summary['columns']))}"


def _pairs(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={visible(repr(value), SHOWN_CHARACTERS)}" for name, value in values.items())


def _near(url: str) -> str:
    """A path under the working folder, without that folder."""
    return url.removeprefix(os.path.join(os.getcwd(), ""))
