"""The scoring example beside COMET's `predict`, on a tiny model. It needs the environment of `./run.sh test-lowest`."""

import csv
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.corpora import derived
from benchmarks.harness import ROOT, Bench, Row

COMET_PYTHON = ROOT / ".venv-lowest/bin/python"
SAVE_MODEL = """
import pathlib, sys
from tests.metrics.tiny_comet import save_checkpoint, save_encoder, tiny_model
encoder, folder = map(pathlib.Path, sys.argv[1:])
save_checkpoint(tiny_model("UnifiedMetric", save_encoder(encoder)), folder)
"""


@derived
def tiny_checkpoint(bench: Bench, folder: Path) -> None:
    # A checkpoint holds its encoder's path, so that cannot lie in this folder, which is renamed.
    subprocess.run([COMET_PYTHON, "-c", SAVE_MODEL, bench.work / "tiny_encoder", folder], check=True, cwd=ROOT)


@derived
def wmt_folder(bench: Bench, folder: Path, pair: str) -> None:
    table = pq.read_table(bench.wmt22 / f"{pair}.parquet")
    for system in table["system"].unique().to_pylist():
        rows = table.filter(pc.equal(table["system"], system)).sort_by("segment_id")
        names = f"sources/{pair}.txt", f"references/{pair}.refA.txt", f"system-outputs/{pair}/{system}.txt"
        for text, name in zip(("src", "ref", "hyp"), names, strict=True):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text("".join(line + "\n" for line in rows[text].to_pylist()), encoding="utf-8")


def run(bench: Bench) -> Iterator[Row]:
    if not COMET_PYTHON.exists():
        print("scoring is left out: run ./run.sh test-lowest first, which installs COMET.", file=sys.stderr)
        return
    inputs = wmt_folder(bench, "de-en"), tiny_checkpoint(bench) / "checkpoints/model.ckpt"
    ranking, means = bench.work / "ranking.tsv", bench.work / "means.json"
    example = COMET_PYTHON, ROOT / "examples/score_with_comet.py"
    bench.process(*example, ROOT / "examples/ratings/txt", inputs[1], "-o", ranking)()  # Fills the cache.
    ours, theirs = bench.compare(
        bench.process(*example, *inputs, "-o", ranking),
        bench.process(COMET_PYTHON, ROOT / "benchmarks/comet_predict.py", *inputs, means),
    )
    found = {row["system"]: row["score"] for row in csv.DictReader(ranking.read_text().splitlines(), delimiter="\t")}
    for system, mean in json.loads(means.read_text()).items():
        np.testing.assert_allclose(float(found[system]), mean, atol=1e-7, err_msg=system)
    yield Row("ranking wmt22's de-en systems with a tiny `UnifiedMetric`", ours, "COMET's `predict`", theirs)
