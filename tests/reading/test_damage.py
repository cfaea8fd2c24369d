"""A damaged shard gives an error or values, never a crash."""

import datetime
import json
import subprocess
import sys

import pyarrow as pa
import pytest

from pipeline import build, open_dataset
from pipeline.reading.loader import shard as shard_module
from tests.reading.test_loader import legacy_tokenizer
from tests.support import WORDS, triples, write_parquet


def make(folder, **options):
    others = {"seen": datetime.datetime(2020, 1, 2), "marks": [{"word": WORDS[1][1], "at": 1}], "blob": b"\xff"}
    write_parquet(folder / "in.parquet", [row | others for row in triples(6)])
    build(folder / "in.parquet", folder / "out", mode="train", keep_text=True, quiet=True, **options)
    return folder / "out"


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["arrow", "feather", "parquet", "padded"])
def test_no_flipped_bit_crashes_a_reader(tmp_path, kind):
    options = {"layout": "separate"} if kind == "padded" else {"output_type": kind}
    out = make(tmp_path, tokenizer=legacy_tokenizer(tmp_path, "left"), **options)  # It loads quickly, for `inspect`.
    child = [sys.executable, "-m", "tests.reading.bit_flips", out, "40"]
    done = subprocess.run(child, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr[-2000:]
    outcomes = json.loads(done.stdout)
    assert outcomes["index refused"] and outcomes["batches refused"]
    assert not {"iteration read", "origin read", "export read"} & outcomes.keys()


def test_reading_rows_or_batches_reads_no_whole_shard(tmp_path, monkeypatch):
    out = make(tmp_path)
    monkeypatch.setattr(shard_module, "checksum", pytest.fail)
    split = open_dataset(out)["train"]
    assert split[2]["origin_row"] == 2 and len(next(split.batches(4))["labels"]) == 4


def test_a_value_that_arrow_objects_to_is_no_damage(tmp_path):
    shard = next(make(tmp_path).glob("train/part-*"))
    table = pa.table({"day": pa.array([1], pa.int64()).view(pa.date64())})  # Not a whole day.
    with pa.ipc.new_stream(shard, table.schema) as writer:
        writer.write_table(table)
    checksum = shard_module.checksum(pa.BufferReader(shard.read_bytes()))
    opened = shard_module.Shard(str(shard), str(shard), 1, shard.stat().st_size, checksum, {"day": "date64[ms]"})
    assert opened.slice(0, 1) == opened.table(["day"]) == table
