"""Fills the template from a manifest."""

import functools
import heapq
import marshal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pipeline.display import percent, visible
from pipeline.format.manifest import InputEntry, Manifest
from pipeline.publishing.report.changes import changes
from pipeline.publishing.report.histograms import length_histogram, score_histogram
from transforms.cache import cached, digest
from transforms.rows.statistics import LEFT_OUT

MOST_ROWS = 40  # In any table or list, so that the page's size has a bound.
MOST_CHARACTERS = 600


def render_report(manifest: Manifest, previous: Manifest | None, failed_gates: Sequence[str]) -> str:
    stats, inputs = manifest["stats"], manifest["inputs"]
    if len(inputs) > MOST_ROWS:
        inputs = heapq.nlargest(MOST_ROWS, inputs, key=_interest)
    return _template().render(
        manifest,
        failed_gates=failed_gates,
        most=MOST_ROWS,
        totals={"tokens": 0, "unknown": 0, "empty_hyp": 0} | stats.get("totals", {}),
        shown_inputs=inputs,
        left_out=[name for name, number in manifest["counts"].items() if number and name in LEFT_OUT],
        pairs=_largest_first(stats.get("pairs", {})),
        length_histogram=length_histogram(stats.get("lengths", {}), manifest["recipe"]["max_len"]),
        score_histogram=score_histogram(stats.get("scores", {})),
        changes=changes(previous, manifest) if previous else None,
    )


def _interest(entry: InputEntry) -> tuple[int, int, int]:
    """Decides which inputs are shown, when there is no room for all."""
    counts = entry["counts"]
    return counts["rejected"], counts["truncated"], counts["read"]


def _largest_first(pairs: dict[str, dict[str, int]]) -> list[tuple[str, dict[str, int]]]:
    if not any(pairs):  # No row names its language pair.
        return []
    names = sorted(pairs, key=lambda name: (-pairs[name]["written"], name))
    return [(name, pairs[name]) for name in names]


@functools.cache
def _template() -> Any:
    import jinja2  # Workers, and commands that only read, have no use for it.

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True, finalize=_shown
    )
    environment.globals["percent"] = percent
    source = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    # Compiling takes many times as long as rendering, and every build renders.
    key = digest(source, Path(__file__).read_bytes(), jinja2.__version__, sys.version)
    code = marshal.loads(cached("report", key, lambda: marshal.dumps(environment.compile(source))))
    return jinja2.Template.from_code(environment, code, environment.globals)


def _shown(value: object) -> object:
    """What the template prints for a value, before it is escaped."""
    if type(value) is int:
        return f"{value:,}"
    return visible(value, MOST_CHARACTERS) if type(value) is str else value
