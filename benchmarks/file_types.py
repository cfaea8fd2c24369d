"""A build of wmt22 from each kind of text file, beside a plain one from Parquet."""

from collections.abc import Iterator

from benchmarks import corpora
from benchmarks.harness import Bench, Row

OPTIONS = {
    "": ([], 1.5),
    ", `--split`": (["--split", "train=0.9,validation=0.1"], 1.5),
    ", `--dedupe`": (["--dedupe"], 2),
}


def run(bench: Bench) -> Iterator[Row]:
    for file_type, name in {"tsv": "TSV", "csv": "CSV", "jsonl": "JSON Lines", "aligned": "aligned text"}.items():
        folder = corpora.as_text(bench, file_type)
        bench.build(folder)()  # Fills the cache.
        parquet, *others = bench.compare(
            bench.build(bench.wmt22), *(bench.build(folder, *words) for words, _ in OPTIONS.values())
        )
        for (what, (_, target)), timing in zip(OPTIONS.items(), others, strict=True):
            yield Row(f"build, wmt22 as {name}{what}", timing, "Parquet, no option", parquet, at_most=target)
