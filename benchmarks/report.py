"""What the report costs: the CPU time of the functions that serve it, within a whole build."""

import json
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator

from benchmarks.harness import Bench, Row, Timing

# Runs the command, and prints the CPU time of the whole process and of each wrapped function.
_TIMED_BUILD = """
import atexit, json, time
from pipeline.cli import entry
from pipeline.publishing import commit
from transforms.rows import outcome

spent = {}

def wrap(module, name):
    function, spent[name] = getattr(module, name), []
    def timed(*arguments):
        started = time.thread_time()
        result = function(*arguments)
        spent[name].append(time.thread_time() - started)
        return result
    setattr(module, name, timed)

wrap(outcome, "_measure_rows"), wrap(commit, "make_manifest"), wrap(commit, "render_report")
atexit.register(lambda: print(json.dumps({"all": time.process_time()} | {name: sum(spent[name]) for name in spent})))
entry.run()
"""


def run(bench: Bench) -> Iterator[Row]:
    words = [sys.executable, "-c", _TIMED_BUILD, "build", bench.large.folder, "-o", bench.out, "--input-format", "src"]
    runs = []
    for _ in range(bench.repeats + 1):  # The first fills the cache.
        shutil.rmtree(bench.out, ignore_errors=True)
        runs.append(json.loads(subprocess.check_output([*map(str, words), "--quiet"])))

    def median(*names: str) -> Timing:
        return Timing(statistics.median(sum(one[name] for name in names) for one in runs[1:]))

    page = ("make_manifest", "render_report")
    parts = {"warnings, manifest and page": page, "the same with measuring the rows": (*page, "_measure_rows")}
    for what, names in parts.items():
        yield Row(f"{bench.large}: {what}", median(*names), "the whole build", median("all"), at_most=0.05)
