"""Builds from made-up ratings of real translations, beside a script with pandas and `AutoTokenizer`."""

import random
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.corpora import derived
from benchmarks.harness import ROOT, Bench, Row

KEYS, OPTIONS = ["lp", "system", "segment_id"], ["--mode", "train", "--standardize", "rater"]
LABELS = ["--token-labels", "--engine", "transformers"]  # The engines differ in which token a space belongs to.


@derived
def mqm_files(bench: Bench, folder: Path) -> None:
    """Three raters for each translation of wmt22, who each mark up to two errors."""
    generator = random.Random(0)
    for path in sorted(bench.wmt22.glob("*.parquet")):
        with open(folder / f"{path.stem}.tsv", "w", encoding="utf-8") as file:
            print(*KEYS, "rater", "src", "ref", "hyp", "category", "severity", sep="\t", file=file)
            for row in pq.read_table(path).to_pylist():
                src, ref, hyp = (" ".join(row[name].split()) for name in ("src", "ref", "hyp"))
                for rater in generator.sample(range(10), 3):
                    for judgement in _judgements(hyp, generator):
                        print(*map(row.get, KEYS), f"rater{rater}", src, ref, *judgement, sep="\t", file=file)


def _judgements(hyp: str, generator: random.Random) -> Iterator[tuple[str, str, str]]:
    errors = generator.choice([0, 1, 1, 2]) if hyp else 0
    if not errors:
        yield hyp, "No-error", "No-error"
    for _ in range(errors):
        start = generator.randrange(len(hyp))
        end = start + generator.randint(1, 15)
        yield f"{hyp[:start]}<v>{hyp[start:end]}</v>{hyp[end:]}", "Style", generator.choice(["Minor", "Major"])


@derived
def score_table(bench: Bench, folder: Path, corpus: str, raters: int) -> None:
    keys, generator = pq.read_table(getattr(bench, corpus), columns=KEYS), np.random.default_rng(0)
    rater = np.repeat(np.arange(raters) * 5, len(keys)) + generator.integers(5, size=raters * len(keys))
    table = pa.concat_tables([keys] * raters).append_column("rater", [rater])
    table = table.append_column("score", [generator.integers(101, size=len(table))])
    pyarrow.csv.write_csv(table.take(generator.permutation(len(table))), folder / "ratings.csv")


def run(bench: Bench) -> Iterator[Row]:
    bench.build(ROOT / "examples/ratings/mqm.tsv", "--reference", "human", *LABELS)()  # Fills the cache.
    mqm, scores = mqm_files(bench), score_table(bench, "wmt22", 3) / "ratings.csv"
    cases = {
        "MQM files": ([mqm], ["mqm", mqm]),
        "MQM files, `--token-labels`": ([mqm, *LABELS], ["mqm", mqm, "labels"]),
        "`--ratings`": ([bench.wmt22, "--ratings", scores], ["table", bench.wmt22, scores]),
    }
    theirs = bench.work / "pandas.arrow"
    for what, (options, words) in cases.items():
        script = bench.process(bench.full_python, ROOT / "benchmarks/pandas_ratings.py", theirs, *words)
        peer, ours = bench.compare(script, bench.build(*options, *OPTIONS))
        _check_same(bench.out, theirs)
        yield Row(f"build, 1.1 million ratings, {what}", ours, "pandas_ratings.py", peer, at_least=5)

    large = [bench.large, "--input-format", "src"]
    many = score_table(bench, "large", 6) / "ratings.csv"
    rated, plain = bench.compare(bench.build(*large, "--ratings", many, *OPTIONS), bench.build(*large))
    yield Row("build, large, with 10.3 million ratings", rated, "without ratings", plain)


def _check_same(out: Path, theirs: Path) -> None:
    ours = pa.concat_tables(pa.ipc.open_stream(path).read_all() for path in sorted(out.glob("train/*.arrow")))
    expected = pa.ipc.open_stream(theirs).read_all()
    for name in ("raw_score", "score", "raters"):
        np.testing.assert_allclose(ours[name], expected[name], atol=1e-9, err_msg=name)
    # The script cuts rows in another way, and its engine breaks a few ties between equally likely pieces otherwise.
    for name in {"input_ids", "label_ids"}.intersection(expected.column_names):
        pairs = zip(ours[name].to_numpy(), expected[name].to_numpy(), strict=True)
        differing = sum(not np.array_equal(*pair) for pair in pairs)
        assert differing < len(ours) / 200, f"{differing} rows have other {name}"
