"""Opening a dataset, and reading its rows."""

import contextlib
import json
import os
import pickle
import shutil
import subprocess
import sys
import threading

import boto3
import numpy as np
import pytest
from moto.server import ThreadedMotoServer

import pipeline.reading.dataset
from pipeline import build, open_dataset
from pipeline.format.manifest import sealed
from tests.support import read_split, triples, write_parquet
from transforms import ConfigError, TercetError


def make(folder, seed=0, **options):
    for part in range(3):
        write_parquet(folder / f"in/{part}.parquet", triples(20, seed + part))
    build(folder / "in", folder / "out", quiet=True, **{"mode": "train", **options})
    return folder / "out"


def python(code, *words, **options):
    done = subprocess.run([sys.executable, "-c", code, *map(str, words)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return make(tmp_path_factory.mktemp("dataset"), split="train=0.7,test=0.3")


@pytest.fixture
def copy(out, tmp_path):
    return shutil.copytree(out, tmp_path / "copy")


@pytest.mark.parametrize("output_type", ["arrow", "feather", "parquet"])
def test_indexing_agrees_with_a_list_of_the_rows(tmp_path, output_type):
    table = read_split(make(tmp_path))
    split, rows = open_dataset(make(tmp_path, output_type=output_type))["train"], table.to_pylist()
    assert len(split.shards) > 1
    assert split.to_table().equals(table)
    assert list(split) == rows == [split[index - 60] for index in range(len(split))]
    for key in [slice(None), slice(15, 45), slice(20, 40), slice(50, 99), slice(9, 3), slice(None, None, -7)]:
        assert split[key] == {name: [row[name] for row in rows[key]] for name in table.column_names}
    assert split[np.array([59, 0, -2])]["score"] == [rows[index]["score"] for index in (59, 0, -2)]
    assert split["lp"] == ["en-de"] * 60
    assert next(split.batches(60))["index"].tolist() == list(range(60))
    with pytest.raises(IndexError, match="60 rows"):
        split[60]


@pytest.mark.parametrize("output_type", ["arrow", "feather", "parquet"])
def test_an_empty_split_has_its_columns_and_no_batches(tmp_path, output_type):
    split = open_dataset(make(tmp_path, split="train=0.99999,test=0.00001", output_type=output_type))["test"]
    assert (len(split), split[:]["score"], split.to_table().column_names) == (0, [], split.column_names)
    assert list(split.batches(max_tokens=99, seed=1, group_by_length=True, world_size=2, columns=["lp"])) == []


def test_it_is_a_mapping_of_the_manifests_splits(copy):
    shutil.copy(next(copy.glob("test/part-*")), copy / "train/part-99999-0123456789abcdef.arrow")
    dataset = open_dataset(copy)
    assert list(dataset) == ["train", "test"] and "dev" not in dataset
    assert sum(split.to_table().num_rows for split in dataset.values()) == 60
    assert list(open_dataset(copy, ["test"])) == ["test"]
    with pytest.raises(KeyError, match="Did you mean 'train'"):
        dataset["trian"]
    with pytest.raises(ConfigError, match="no dataset"):
        open_dataset(copy / "train")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.unlink(), "is missing"),
        (lambda path: os.truncate(path, 1000), "has 1,000 bytes, not"),
        (lambda path: os.truncate(path, 0), "has 0 bytes, not"),
        (lambda path: path.write_bytes(b"\x07" * path.stat().st_size), "is damaged"),
    ],
)
def test_a_bad_shard_is_named(copy, damage, message):
    shard = next(copy.glob("train/part-*"))
    damage(shard)
    with pytest.raises(TercetError, match=f"{shard.name} {message}"):
        open_dataset(copy)["train"].to_table()


def test_damaged_offsets_never_reach_the_kernel(copy):
    shard = min(copy.glob("train/part-*"))
    offsets = read_split(copy)["input_ids"].chunk(0).offsets.to_numpy().copy()
    wild = np.where(np.arange(len(offsets)) == 1, np.int32(2**30), offsets)
    shard.write_bytes(shard.read_bytes().replace(offsets.tobytes(), wild.tobytes()))
    with pytest.raises(TercetError, match="damaged"):
        open_dataset(copy)["train"].batches(4)


def test_an_open_dataset_outlives_a_rebuild(tmp_path):
    rows = read_split(make(tmp_path)).to_pylist()
    split = open_dataset(tmp_path / "out")["train"]
    make(tmp_path, seed=9, keep_builds=0)
    assert list(split) == rows
    assert next(split.batches(1))["input_ids"].tolist() == [rows[0]["input_ids"]]
    with pytest.raises(TercetError, match="rebuilt since it was opened"):
        pickle.loads(pickle.dumps(split))[0]


def test_a_rebuild_during_opening_gives_the_new_dataset(tmp_path, monkeypatch):
    read_manifest = pipeline.reading.dataset.read_manifest

    def read_then_rebuild(workspace):
        monkeypatch.undo()
        manifest = read_manifest(workspace)
        make(tmp_path, seed=9, keep_builds=0)
        return manifest

    out = make(tmp_path)
    monkeypatch.setattr(pipeline.reading.dataset, "read_manifest", read_then_rebuild)
    assert open_dataset(out)["train"].to_table().equals(read_split(out))


def test_a_pickle_holds_no_rows(out):
    split = open_dataset(out)["train"]
    next(split.batches(4))
    assert len(pickle.dumps(split)) < 2000
    assert list(pickle.loads(pickle.dumps(split))) == list(split)


def test_thousands_of_shards_need_no_descriptors_memory_or_heavy_imports(copy):
    manifest = json.loads((copy / "manifest.json").read_text())
    first = manifest["splits"]["train"]["shards"][0]
    shards = [first | {"path": f"train/{place}.arrow"} for place in range(2000)]
    for shard in shards:
        os.link(copy / first["path"], copy / shard["path"])
    manifest["splits"]["train"]["shards"] = shards
    (copy / "manifest.json").write_text(sealed(manifest))
    code = """
import resource, sys, pyarrow, pipeline
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
split = pipeline.open_dataset(sys.argv[1])["train"]
split.to_table(), split[-1]
print(pyarrow.total_allocated_bytes(), sum(len(batch["lp"]) for batch in split.batches(512, seed=1, columns=["lp"])))
print(*{"apache_beam", "torch", "pandas", "transformers"} & set(sys.modules))
"""
    assert python(code, copy) == ["0", str(2000 * first["rows"])]


def test_a_remote_dataset_is_read_from_a_local_copy(out):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        endpoint = "http://{}:{}".format(*server.get_host_and_port())
        keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
        client = boto3.client("s3", "us-east-1", endpoint_url=endpoint, **keys)
        client.create_bucket(Bucket="opened")
        for path in [out / "manifest.json", *out.glob("*/part-*")]:
            client.upload_file(path, "opened", f"out/{path.relative_to(out)}")
        code = """
import pickle, pipeline, pipeline.storage
split = pipeline.open_dataset("s3://opened/out")["train"]
pipeline.storage.store_for("s3://opened").delete(shard.url for shard in split.shards)
print(*next(pickle.loads(pickle.dumps(split)).batches(99))["score"])
"""
        settings = {name.upper(): value for name, value in keys.items()} | {"AWS_ENDPOINT_URL": endpoint}
        scores = python(code, env=os.environ | settings)
    finally:
        server.stop()
    assert list(map(float, scores)) == read_split(out)["score"].to_pylist()


def test_the_shards_of_a_remote_dataset_are_downloaded_at_the_same_time(out, bucket, tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.reading.loader.shard._downloads", lambda: tmp_path)  # It has no earlier copies.
    shards = list(out.glob("*/part-*"))
    for path in [out / "manifest.json", *shards]:
        bucket.store.write(f"{bucket.url}/out/{path.relative_to(out)}", path.read_bytes())
    met = threading.Event()
    together = threading.Barrier(len(shards), met.set, timeout=20)

    def wait_for_the_others(request):
        if bucket.server.is_download(request) and "part-" in request.path:
            with contextlib.suppress(threading.BrokenBarrierError):
                together.wait()

    bucket.server.fault = wait_for_the_others
    assert open_dataset(f"{bucket.url}/out")["train"].to_table().equals(read_split(out))
    assert len(shards) > 1 and met.is_set()
