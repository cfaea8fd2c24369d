"""A build of prompts with SmolLM2, beside `datasets.map` with `apply_chat_template`. All ids are compared."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from benchmarks import corpora
from benchmarks.harness import ROOT, Bench, Row, Timing

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = 'Score this {lp} translation from 0 to 100.\n\nSource: "{src}"\nTranslation: "{hyp}"\nScore:'
OPTIONS = ["--layout", "prompt", "--tokenizer", SMOL, "--prompt", PROMPT]


def run(bench: Bench) -> Iterator[Row]:
    mlqe, theirs = bench.shared / "corpus/mlqe", bench.work / "datasets-prompts"
    bench.build(corpora.first_rows(bench, 100), *OPTIONS)()  # Fills the cache.
    script = bench.process(bench.full_python, ROOT / "benchmarks/datasets_prompts.py", mlqe, theirs, SMOL, PROMPT)

    def uncached_script() -> Timing:
        shutil.rmtree(theirs, ignore_errors=True)
        return script()

    peer, ours = bench.compare(uncached_script, bench.build(mlqe, *OPTIONS))
    assert _ids(bench.out / "train").equals(_ids(theirs / "dataset")), "the ids differ"
    yield Row("build, mlqe, `prompt` with SmolLM2", ours, "datasets_prompts.py", peer, at_least=20)


def _ids(folder: Path) -> pa.ChunkedArray:
    table = pa.concat_tables(pa.ipc.open_stream(path).read_all() for path in sorted(folder.glob("*.arrow")))
    return table["input_ids"].cast(pa.list_(pa.int32()))
