"""The whole `tercet build` process beside the scripts that people run instead."""

import shutil
import sys
from collections.abc import Iterator

from benchmarks import corpora
from benchmarks.encoders import model_file
from benchmarks.harness import XLMR, Bench, Row, Timing


def run(bench: Bench) -> Iterator[Row]:
    small = corpora.first_rows(bench, 100)
    bench.build(small)()  # Fills the cache.

    large = bench.build(bench.large, "--input-format", "src"), bench.peer("tuned_script", bench.large, "hyp,src")
    yield from _rows("build, large", bench.compare(*large), {"tuned_script.py": 3})
    targets = {"tuned_script.py": 1, "textbook_beam.py": 3, "datasets_map.py": 10}
    peers = [bench.peer(name.removesuffix(".py"), bench.wmt22) for name in targets]
    yield from _rows("build, wmt22", bench.compare(bench.build(bench.wmt22), *peers), targets)
    mlqe = bench.shared / "corpus/mlqe"
    yield from _rows(
        "build, mlqe", bench.compare(bench.build(mlqe), bench.peer("tuned_script", mlqe)), {"tuned_script.py": None}
    )

    def first_ever() -> Timing:
        shutil.rmtree(bench.work / "cache", ignore_errors=True)
        return bench.build(small, env={"TERCET_CACHE": str(bench.work / "cache")})()

    load = f"import apache_beam, sentencepiece; sentencepiece.SentencePieceProcessor({str(model_file(XLMR))!r})"
    warm, cold, floor = bench.compare(bench.build(small), first_ever, bench.process(sys.executable, "-c", load))
    yield Row("build, 100 rows", warm, "importing Beam, loading the model", floor, at_most=2)
    yield Row("the same, the first time ever", cold, "importing Beam, loading the model", floor)


def _rows(what: str, timings: list[Timing], targets: dict[str, float | None]) -> Iterator[Row]:
    for (name, target), theirs in zip(targets.items(), timings[1:], strict=True):
        yield Row(what, timings[0], name, theirs, at_least=target)
