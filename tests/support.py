"""Made-up data and small helpers that many tests share."""

import os
import random
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the shared reference data is not beside the checkout")
only_lowest = pytest.mark.skipif(not os.environ.get("TERCET_TEST_LOWEST"), reason="only for ./run.sh test-lowest")

XLMR, T5 = "FacebookAI/xlm-roberta-base", "google-t5/t5-small"
BERT, GPT2 = "google-bert/bert-base-multilingual-cased", "openai-community/gpt2"

WORDS = [
    ("the", "die"), ("baker", "Bäckerin"), ("opens", "öffnet"), ("her", "ihren"), ("shop", "Laden"),
    ("before", "vor"), ("sunrise", "Sonnenaufgang"), ("and", "und"), ("rain", "Regen"), ("falls", "fällt"),
    ("on", "auf"), ("quiet", "stille"), ("streets", "Straßen"), ("while", "während"), ("we", "wir"),
    ("wait", "warten"), ("for", "für"), ("bread", "Brot"), ("seven", "sieben"), ("lanterns", "Laternen"),
]  # fmt: skip


def triples(count, seed=0, systems=2):
    """Distinct rows with every standard field. Each source is translated by `systems` systems."""
    generator, rows = random.Random(seed), []
    for index in range(count):
        segment, system = divmod(index, systems)
        if system == 0:
            words = generator.choices(WORDS, k=generator.randint(2, 30))
        source, reference = (" ".join(side) + f" {seed}-{segment}." for side in zip(*words, strict=True))
        hypothesis = " ".join(word for _, word in words if generator.random() > 0.1) + f" {seed}-{index}!"
        score = round(generator.uniform(-2, 2), 3)
        labels = {"lp": "en-de", "system": f"system{system}", "segment_id": segment}
        rows.append({**labels, "src": source, "hyp": hypothesis, "ref": reference, "score": score, "raw_score": 50.0})
    return rows


def write_parquet(path, rows, **options):
    """`rows` is a list of dicts, or a dict of columns."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(rows) if isinstance(rows, list) else pa.table(rows), path, **options)
    return path


def read_split(out, split="train"):
    """A split as plain pyarrow reads it."""
    return pa.concat_tables(pa.ipc.open_stream(path).read_all() for path in sorted(Path(out, split).glob("*.arrow")))


def read_rejects(out):
    return [row for path in sorted(Path(out, "rejects").glob("*.parquet")) for row in pq.read_table(path).to_pylist()]


def data_bytes(out):
    """The content of every shard and reject file, by its path in the dataset."""
    return {str(path.relative_to(out)): path.read_bytes() for path in Path(out).glob("[!.]*/part-*")}


def command(*words):
    """The arguments that run tercet as a process of its own."""
    return [sys.executable, "-m", "pipeline", *map(str, words)]


def run_process(*words, **options):
    return subprocess.run(command(*words), capture_output=True, text=True, timeout=300, **options)
