"""Fills the template from a manifest."""

import functools
import heapq
import marshal
import shlex
import sys
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from pipeline.display import percent, visible
from pipeline.format.manifest import InputEntry, Manifest
from pipeline.format.workspace import FAILED, REPORT
from pipeline.publishing.blame import blamed_files
from pipeline.publishing.report.changes import changes
from pipeline.publishing.report.histograms import length_histogram, score_histogram
from pipeline.publishing.report.tables import MOST_ROWS, SHARES, pair_table, rater_table, system_table
from transforms.cache import cached, digest
from transforms.rows.outliers import distribution_of
from transforms.rows.scales import score_text
from transforms.rows.statistics import LEFT_OUT

MOST_CHARACTERS = 800
TEMPLATES = ("macros.html", "report.html", "style.html")


def render_report(
    manifest: Manifest, previous: Manifest | None, failed_gates: Sequence[str], out: str, time: datetime
) -> str:
    """`time` is in UTC."""
    stats, inputs = manifest["stats"], manifest["inputs"]
    if len(inputs) > MOST_ROWS:
        inputs = heapq.nlargest(MOST_ROWS, inputs, key=_interest)
    scores = distribution_of(stats["scores"]) if "score" in stats else None
    inspect = ["tercet", "inspect", out, "--rejects"]
    return _template().render(
        manifest,
        failed_gates=failed_gates,
        out=out,
        time=f"{time:%Y-%m-%d %H:%M:%S} UTC",
        failed_report=f"{FAILED}/{REPORT}",
        list_rejects=shlex.join([*inspect, "--failed"] if failed_gates else inspect),
        most=MOST_ROWS,
        totals={"tokens": 0, "unknown": 0, "empty_hyp": 0} | stats.get("totals", {}),
        shown_inputs=inputs,
        left_out=[name for name, number in manifest["counts"].items() if number and name in LEFT_OUT],
        blamed_files=sorted(blamed_files(manifest["inputs"]), key=lambda file: -file.rows),
        pair_table=pair_table(stats, scores),
        system_table=system_table(stats, scores),
        rater_table=rater_table(manifest["ratings"].get("raters", []) if "ratings" in manifest else []),
        length_histogram=length_histogram(stats.get("lengths", {}), manifest["recipe"]["max_len"]),
        distribution=scores,
        score_histogram=score_histogram(scores, stats["score"]) if scores else [],
        changes=changes(previous, manifest) if previous else None,
    )


def _interest(entry: InputEntry) -> tuple[int, int, int]:
    """Decides which inputs are shown, when there is no room for all."""
    counts = entry["counts"]
    return counts["rejected"], counts["truncated"], counts["read"]


@functools.cache
def _template() -> Any:
    import jinja2  # Workers, and commands that only read, have no use for it.

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True, finalize=_shown
    )
    environment.globals.update(percent=percent, score_text=score_text, shares=SHARES)
    macros, page, style = (Path(__file__).with_name(name).read_text(encoding="utf-8") for name in TEMPLATES)
    source = macros + page.replace("<style></style>\n", style)
    # Compiling takes many times as long as rendering, and every build renders.
    key = digest(source, Path(__file__).read_bytes(), jinja2.__version__, sys.version)
    code = marshal.loads(cached("report", key, lambda: marshal.dumps(environment.compile(source))))
    return jinja2.Template.from_code(environment, code, environment.globals)


def _shown(value: object) -> object:
    """What the template prints for a value, before it is escaped."""
    if type(value) is int:
        return f"{value:,}"
    return visible(value, MOST_CHARACTERS) if type(value) is str else value
