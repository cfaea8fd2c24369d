"""The transforms for a user's own pipeline give what a build gives."""

import pickle
import subprocess
import sys

import apache_beam as beam
import datasets
import pyarrow as pa
import pytest
from apache_beam.metrics import MetricsFilter
from apache_beam.testing.util import assert_that, equal_to

from pipeline import build, open_dataset
from pipeline.beam import ReadShards, WriteDataset
from pipeline.reading.verify import verify
from tests.support import ROOT, T5, read_rejects, read_split, triples, write_parquet
from transforms import ConfigError
from transforms.beam import PrepareTriples
from transforms.encoders.loading import find_tokenizer


def local():
    return beam.Pipeline("FnApiRunner")


def without_origin(rows):
    return [{name: value for name, value in row.items() if not name.startswith("origin")} for row in rows]


@pytest.mark.parametrize("form", ["batches", "dicts"])
def test_prepare_triples_matches_a_build(tmp_path, form):
    rows = triples(30)
    rows[4]["src"], rows[9]["score"] = None, float("inf")
    options = {"mode": "train", "max_len": 50, "layout": "comet"}
    counts = build(write_parquet(tmp_path / "in.parquet", rows), tmp_path / "out", **options)["counts"]
    batch = pa.RecordBatch.from_pylist(rows)
    as_rows = beam.FlatMap(lambda element: without_origin([element] if form == "dicts" else element.to_pylist()))

    pipeline = local()
    outputs = pipeline | beam.Create(rows if form == "dicts" else [batch[:7], batch[7:]]) | PrepareTriples(**options)
    assert_that(outputs.valid | "valid" >> as_rows, equal_to(without_origin(read_split(tmp_path / "out").to_pylist())))
    reasons = outputs.rejects | "rejects" >> as_rows | beam.Map(lambda row: row["reason"])
    assert_that(reasons, equal_to(["missing_text", "bad_score"]), label="reasons")
    counters = pipeline.run().metrics().query(MetricsFilter().with_namespace("tercet"))["counters"]
    assert not any(counts.pop(name) for name in ("duplicates", "merged", "unrated"))
    assert {one.key.metric.name: one.result for one in counters} == counts | {
        "rejected_missing_text": 1,
        "rejected_bad_score": 1,
    }


def test_odd_dict_rows_are_rejected_one_by_one():
    good = {"MT": "b", "source": "a", "meta": {"any": [1, "thing"]}, "origin_row": 0}
    rows = [
        good,
        good | {"MT": 5, "origin_row": 1},
        {"MT": "b", "origin_row": 2},
        good | {"MT": b"\xff", "origin_row": 3},
    ]
    with local() as pipeline:
        outputs = pipeline | beam.Impulse() | beam.FlatMap(lambda _: rows) | PrepareTriples(input_format="src")
        valid = outputs.valid | beam.Map(lambda row: (row["input_ids"], row["meta"]))
        assert_that(valid, equal_to([([0, 876, 2, 2, 10, 2], good["meta"])]))
        rejects = outputs.rejects | beam.Map(lambda row: (row["origin_row"], row["reason"]))
        assert_that(rejects, equal_to([(1, "bad_record"), (2, "missing_text"), (3, "invalid_utf8")]), label="rejects")


def test_what_cannot_work_is_refused_before_the_job():
    with pytest.raises(ConfigError, match="Did you mean 'max_len'"):
        PrepareTriples(max_length=5)
    with pytest.raises(ConfigError, match="no room"):
        PrepareTriples(max_len=5)


def test_a_portable_tokenizer_needs_no_files(tmp_path):
    for name, path in find_tokenizer(T5).files.items():
        (tmp_path / name).write_bytes(path.read_bytes())
    found = find_tokenizer(tmp_path)
    sent, key = pickle.dumps(found.portable()), found.key
    for path in tmp_path.iterdir():
        path.unlink()
    assert pickle.loads(sent).key == key and pickle.loads(sent).load().encode(["rain"]).to_pylist() == [[3412, 1]]


def by_origin(rows):
    return sorted(rows, key=lambda row: (row["origin_file"], row["origin_row"]))


@pytest.mark.slow
@pytest.mark.parametrize("output_type", ["arrow", "parquet"])
def test_reading_preparing_and_writing_match_a_build(tmp_path, output_type):
    write_parquet(tmp_path / "in/a.parquet", triples(60))
    (tmp_path / "in/b.tsv").write_text("Source\tMT\tref\tscore\tdoc\na\tb\tc\t1\td1\nshort\na\tb\tc\tbad\td2\n")
    options = {"mode": "train", "split": "train=0.7,test=0.3", "keep_text": True}
    counts = build(tmp_path / "in", tmp_path / "built", **options)["counts"]
    prepare = PrepareTriples(**options)
    with local() as pipeline:
        summary = (
            pipeline
            | ReadShards(tmp_path / "in")
            | prepare
            | WriteDataset(tmp_path / "out", prepare, output_type=output_type)
        )
        assert_that(summary | beam.Map(lambda summary: summary["counts"]), equal_to([counts]))
    assert verify(tmp_path / "out")
    for name, split in open_dataset(tmp_path / "out").items():
        assert by_origin(split.to_table().to_pylist()) == read_split(tmp_path / "built", name).to_pylist()
    ours, theirs = by_origin(read_rejects(tmp_path / "out")), read_rejects(tmp_path / "built")
    assert [row | {"record": None} for row in ours] == [row | {"record": None} for row in theirs]
    assert ours[0]["record"] == theirs[0]["record"]
    assert build(tmp_path / "in", tmp_path / "out", **options)["counts"] == counts


def test_dict_rows_with_different_columns_become_one_dataset(tmp_path):
    batches = [pa.record_batch({"hyp": ["b"], "src": ["a"], "n": [0.5]})]
    rows = [{"hyp": "b", "src": "a", "n": 1}, {"hyp": "b", "src": "a", "doc": "x"}, {"hyp": None, "src": "a"}]
    prepare = PrepareTriples(input_format="src")
    with local() as pipeline:
        outputs = pipeline | beam.Create(rows + batches, reshuffle=False) | prepare
        _ = {"valid": outputs.valid, "rejects": outputs.rejects} | WriteDataset(tmp_path / "out", prepare)
    table = datasets.load_from_disk(tmp_path / "out")["train"]
    assert {(row["n"], row["doc"]) for row in table} == {(1.0, None), (None, "x"), (0.5, None)}
    assert len(read_rejects(tmp_path / "out")) == 1


def test_a_pipeline_with_no_rows_fails_the_gate(tmp_path):
    prepare = PrepareTriples()
    with pytest.raises(Exception, match="no valid row"), local() as pipeline:
        _ = pipeline | beam.Create([]) | prepare | WriteDataset(tmp_path / "out", prepare)
    assert not (tmp_path / "out/manifest.json").exists()


@pytest.mark.slow
def test_the_example(tmp_path):
    words = [sys.executable, ROOT / "examples/own_pipeline.py", ROOT / "examples/data", tmp_path / "out"]
    assert "'written': 10, 'rejected': 2" in subprocess.run(words, capture_output=True, text=True, check=True).stdout


def test_unclear_scores_stop_a_reader_that_does_not_know_the_mode(tmp_path):
    (tmp_path / "in.tsv").write_text("src\thyp\tscore\torigin_line\na\tb\t0,5\t1\na\tb\t1.234\t2\n")
    with pytest.raises(ConfigError, match="--decimal"):
        ReadShards(tmp_path / "in.tsv")
    with local() as pipeline:
        outputs = pipeline | ReadShards(tmp_path / "in.tsv", mode="inference") | PrepareTriples(input_format="src")
        assert_that(outputs.valid | beam.FlatMap(lambda batch: batch["origin_line_input"].to_pylist()), equal_to("12"))
