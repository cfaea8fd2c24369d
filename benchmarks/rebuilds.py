"""Rebuilding `large` after no change, and after one small file is added."""

import json
import sys
from collections.abc import Iterator

from benchmarks import corpora
from benchmarks.harness import Bench, Row, Timing


def run(bench: Bench) -> Iterator[Row]:
    options = ["--input-format", "src"]
    bench.build(bench.large, *options)()
    unchanged = bench.build(bench.large, *options, fresh=False)

    def one_more() -> Timing:
        timing = bench.build(corpora.first_rows(bench, 100), bench.large, *options, fresh=False)()
        shards = json.loads((bench.out / ".tercet/summary.json").read_text())["value"]["summary"]["shards"]
        if shards["built"] != 1:
            raise AssertionError(f"adding one file gave {shards}")
        unchanged()
        return timing

    same, added, floor = bench.compare(
        unchanged, one_more, bench.process(sys.executable, "-c", "import apache_beam", fresh=False)
    )
    yield Row("rebuild, large, nothing changed", same, "importing Beam", floor, at_most=2)
    yield Row("rebuild, large, one small file added, one shard built", added, "importing Beam", floor)
