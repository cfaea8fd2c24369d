"""Show a dataset's summary, one of its rows segment by segment, what became of an input's record, or the rejects."""

import argparse
import json
import sys
from collections.abc import Iterator

from pipeline.cli.inspect_lines import overview_lines, record_lines, reject_lines
from pipeline.display import visible
from pipeline.reading.inspection import lookup
from pipeline.reading.inspection.found import Overview, Record, Rejects
from transforms.errors import ConfigError
from transforms.options import count, option_error
from transforms.rows.columns import to_json

SHOWN_REJECTS = 20
NEEDS = {"split": "row", "reason": "rejects", "limit": "rejects"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", metavar="OUT", help="the dataset's folder or URL")
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--row", type=int, metavar="N", help="decode this row of a split, counting from 0")
    what.add_argument("--origin", metavar="FILE:ROW", help="say what became of this record of an input")
    what.add_argument("--rejects", action="store_true", default=None, help="list the rejected records")
    parser.add_argument("--split", metavar="NAME", help="the split for --row (default: train, or else the first)")
    parser.add_argument("--reason", metavar="NAME", help="list only the rejects with this reason")
    parser.add_argument(
        "--limit", metavar="N", help=f"list this many rejects, or for 0 all (default: {SHOWN_REJECTS}; all with --json)"
    )
    parser.add_argument("--failed", action="store_true", help="look at the latest build, which failed a gate")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> None:
    for name, needed in NEEDS.items():
        if getattr(arguments, name) is not None and getattr(arguments, needed) is None:
            raise ConfigError(f"--{name} needs --{needed}.")
    build = lookup.find_build(arguments.out, arguments.failed)
    found, lines = _look_up(build, arguments)
    if arguments.json:
        # JSON has no NaN, which a column carried over from an input may hold.
        print(json.dumps(json.loads(to_json(found), parse_constant=lambda _: None)))
    else:
        print("\n".join(map(visible, lines)))
    if build.later_failure:
        print(f"note: a later build failed a gate. Add --failed to see it, in {build.later_failure}.", file=sys.stderr)
    elif build.failed_gates:
        print(f"note: this is a build that failed a gate, kept in {build.workspace.url}.", file=sys.stderr)


def _look_up(build: lookup.Build, arguments: argparse.Namespace) -> tuple[Overview | Record | Rejects, Iterator[str]]:
    """What the arguments ask for, and its lines."""
    if arguments.row is not None:
        row = lookup.row(build, arguments.split, arguments.row)
        return row, record_lines(row)
    if arguments.origin is not None:
        record = lookup.origin(build, arguments.origin)
        return record, record_lines(record)
    if arguments.rejects:
        rejects = lookup.rejects(build, arguments.reason, _limit(arguments))
        return rejects, reject_lines(rejects)
    overview = lookup.overview(build)
    return overview, overview_lines(overview)


def _limit(arguments: argparse.Namespace) -> int | None:
    """How many rejects to list, or None for all."""
    if not arguments.limit:
        return None if arguments.json else SHOWN_REJECTS
    with option_error("limit"):
        return count(0)(arguments.limit) or None
