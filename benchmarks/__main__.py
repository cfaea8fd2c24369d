"""Times tercet beside its peers, and prints Markdown tables. See docs/performance.md."""

import argparse
import dataclasses
import importlib
import platform
import tempfile
from pathlib import Path

from benchmarks.data import open_bench
from benchmarks.harness import ROOT
from benchmarks.parity import TOKENIZERS
from pipeline.parallel import usable_cores
from transforms import TercetError

# Each is a module with `run(bench)`, which yields rows, and has the minutes that it takes.
SUITES = {
    "encoders": 9,
    "interfaces": 1,
    "builds": 7,
    "layouts": 1,
    "file_types": 6,
    "archives": 4,
    "stored": 1,
    "ratings": 6,
    "scores": 2,
    "prompts": 3,
    "rebuilds": 1,
    "scaling": 2,
    "cores": 1,
    "loader": 1,
    "report": 1,
    "scoring": 2,
    "parity": 25,
}
HEADING = "| what | tercet | beside | its time | ratio | target |\n|---|---|---|---|---|---|"
SHARED = ROOT.parent / "shared"

times = "".join(f"\n  {suite:12}{minutes:3}" for suite, minutes in SUITES.items())
parser = argparse.ArgumentParser(
    "./run.sh bench",
    description=__doc__,
    epilog=f"the suites, and roughly the minutes that each takes on two cores with the project's corpora:{times}",
    formatter_class=argparse.RawDescriptionHelpFormatter,
)
parser.add_argument("suites", nargs="*", metavar="SUITE", help="any of those below (default: all)")
parser.add_argument("--data", type=Path, help="a WMT folder or an archive of one (default: the corpora in ../shared)")
parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "tercet-bench"), help="for scratch files")
parser.add_argument("--repeats", type=int, default=3, help="the runs of which a time is the median (default: 3)")
parser.add_argument(
    "--tokenizers",
    nargs="+",
    default=(),
    choices=TOKENIZERS,
    metavar="NAME",
    help=f"those that parity checks: any of {', '.join(TOKENIZERS)} (default: all)",
)
arguments = parser.parse_args()
if unknown := set(arguments.suites) - set(SUITES):
    parser.error(f"there is no suite {unknown.pop()!r}.")
if arguments.repeats < 1:
    parser.error("--repeats is at least 1.")
if not (arguments.data or (SHARED / "corpus").is_dir()):
    parser.error("give a WMT folder with --data. docs/performance.md says where to get one.")

try:
    bench = open_bench((arguments.data or SHARED).resolve(), arguments.work.absolute(), arguments.repeats)
except TercetError as error:
    parser.error(str(error))
bench = dataclasses.replace(bench, tokenizers=arguments.tokenizers)
print(f"{platform.machine()}, {usable_cores()} cores, Python {platform.python_version()}, median of {bench.repeats}")
print("; ".join(dict.fromkeys(f"{one}: {one.rows:,} rows" for one in (bench.scored, bench.main, bench.large))))
for suite in arguments.suites or SUITES:
    module = importlib.import_module(f"benchmarks.{suite}")
    for place, row in enumerate(module.run(bench)):
        if not place:
            print(f"\n{module.__doc__}\n\n{HEADING}")
        print(row, flush=True)
