"""report.html: one self-contained page about a build, made from its manifest alone."""

import functools
import heapq
import marshal
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pipeline.display import visible
from pipeline.publishing.report.changes import changes
from pipeline.publishing.report.histograms import length_histogram, score_histogram
from transforms.cache import cached, digest

MOST_ROWS = 40  # In any table or list, so that the page's size has a bound.
MOST_CHARACTERS = 600
RANKING = ("rejected", "truncated", "read")


def render_report(manifest: Mapping[str, Any], previous: Mapping[str, Any] | None, failed_gates: Sequence[str]) -> str:
    stats, inputs = manifest["stats"], manifest["inputs"]
    pairs = stats.get("pairs", {})
    if len(inputs) > MOST_ROWS:
        inputs = heapq.nlargest(MOST_ROWS, inputs, lambda one: [one["counts"][key] for key in RANKING])
    return _template().render(
        manifest,
        failed_gates=failed_gates,
        most=MOST_ROWS,
        totals={"tokens": 0, "unknown": 0, "empty_hyp": 0} | stats.get("totals", {}),
        shown_inputs=inputs,
        pairs=sorted(pairs.items(), key=lambda pair: (-pair[1]["written"], pair[0])) if any(pairs) else [],
        length_histogram=length_histogram(stats.get("lengths", {}), manifest["recipe"]["max_len"]),
        score_histogram=score_histogram(stats.get("scores", {})),
        changes=previous and changes(previous, manifest),
    )


def percent(part: int, whole: int) -> str:
    """Rounding never makes a few look like none, nor most like all."""
    if not part:
        return "0%"
    share = 100 * part / whole
    if share < 0.01:
        return "<0.01%"
    return f"{share:.2f}%" if share < 1 else "100%" if part == whole else f"{min(share, 99.9):.1f}%"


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
