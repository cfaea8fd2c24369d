"""Several candidates and several references."""

import json
import random

import apache_beam as beam
import pandas
import pyarrow as pa
import pytest
from apache_beam.testing.util import assert_that, equal_to

from pipeline import build
from pipeline.beam import ReadShards
from pipeline.reading.verify import verify
from pipeline.sources import expansion
from pipeline.sources.file_types import aligned
from pipeline.sources.text import repeated_lines
from tests.support import ROOT, data_bytes, read_rejects, read_split, write_parquet
from transforms.beam import PrepareTriples
from transforms.errors import ConfigError

pytestmark = pytest.mark.usefixtures("without_beam")
LISTS = {"candidates": "list", "reference": "all"}


def write(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def records(count, seed=0):
    generator, made = random.Random(seed), []
    for number in range(count):
        hyps = [f'Brot "{number}" {index} 🥖' for index in range(generator.randint(1, 4))]
        refs = [generator.choice([None, " ", f"Laib {number}"]) for _ in range(generator.randint(0, 2))]
        refs.insert(generator.randint(0, len(refs)), f"Laden {number}")
        made.append({"src": f"Bread {number}", "hyp": hyps, "ref": refs, "score": [generator.random() for _ in hyps]})
    return made


def flattened(made):
    return [
        {"src": one["src"], "hyp": hyp, "ref": ref, "score": one["score"][h], "at": number, "h": h, "r": r}
        for number, one in enumerate(made)
        for h, hyp in enumerate(one["hyp"])
        for r, ref in enumerate(one["ref"])
        if ref and ref.strip()
    ]


@pytest.mark.parametrize("kind", ["parquet", "jsonl", "csv"])
def test_lists_give_the_rows_of_the_flat_table(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(expansion, "BATCH_BYTES", 2000)
    made, path = records(40), tmp_path / f"in.{kind}"
    if kind == "parquet":
        write_parquet(path, made)
    elif kind == "jsonl":
        write(path, map(json.dumps, made))
    else:
        frame = pandas.DataFrame(made)
        frame.assign(**{name: frame[name].map(json.dumps) for name in ("hyp", "ref", "score")}).to_csv(
            path, index=False
        )
    summary = build(path, tmp_path / "out", mode="train", **LISTS)
    build(write_parquet(tmp_path / "flat.parquet", flattened(made)), tmp_path / "flat", mode="train")
    ours, flat = read_split(tmp_path / "out").to_pydict(), read_split(tmp_path / "flat").to_pydict()
    names = {"input_ids": "input_ids", "score": "score", "origin_row": "at", "hyp_index": "h", "ref_index": "r"}
    assert {name: ours[name] for name in names} == {name: flat[other] for name, other in names.items()}
    assert summary["counts"]["read"] == verify(tmp_path / "out")[1] == len(flat["at"])


def test_bad_lists_are_rejected_and_can_be_traced(tmp_path, tercet):
    good = {"src": "Bread", "hyp": ["a", "b"], "ref": "[Beifall]", "score": [1, 2]}
    changes = [{"hyp": [None, "b"]}, {"hyp": "a"}, {"hyp": [1, 2]}, {"score": [1]}, {"score": 1}, {"ref": {"a": "b"}}]
    changes += [{"hyp": [], "score": []}, {"ref": ["", None]}, {"ref": []}]
    lines = [json.dumps(good | change) for change in changes] + ["{broken"]
    path = write(tmp_path / "in.jsonl", lines)
    summary = build(path, tmp_path / "out", mode="train", max_reject_rate=1, **LISTS)
    rejects = read_rejects(tmp_path / "out")
    assert [(one["origin_row"], one["hyp_index"], one["reason"], one["column"]) for one in rejects] == [
        (0, 0, "missing_text", "hyp"),
        (1, None, "bad_record", "hyp"),
        (2, None, "bad_record", "hyp"),
        (3, None, "bad_record", "score"),
        (4, None, "bad_record", "score"),
        (5, None, "bad_record", "ref"),
        (6, None, "missing_text", "hyp"),
        (7, 0, "blank_text", "ref"),
        (7, 1, "blank_text", "ref"),
        (8, 0, "missing_text", "ref"),
        (8, 1, "missing_text", "ref"),
        (9, None, "bad_record", None),
    ]
    assert rejects[3]["record"].decode() == lines[3] and "one value for each candidate" in rejects[3]["message"]
    assert json.loads(rejects[8]["record"])["hyp"] == "b"
    assert summary["counts"]["read"] == 13 and verify(tmp_path / "out")[1] == 1
    shown = tercet("inspect", tmp_path / "out", "--origin", "in.jsonl:0").out
    assert "hyp_index 0, ref_index 0: rejected as missing_text" in shown
    assert "hyp_index 1, ref_index 0: row 0 of train" in shown
    assert "no record 10" in tercet("inspect", tmp_path / "out", "--origin", "in.jsonl:10").err


def test_a_record_that_would_grow_too_large_is_rejected(tmp_path):
    made = [*records(1), {"src": "a", "hyp": ["b"] * 5000, "ref": ["c"] * 5000, "score": None}]
    build(write_parquet(tmp_path / "in.parquet", made), tmp_path / "out", max_reject_rate=1, **LISTS)
    assert ["256 MiB" in one["message"] for one in read_rejects(tmp_path / "out")] == [True]


@pytest.mark.parametrize("split_by", [None, "hyp"])
def test_a_records_rows_share_a_split(tmp_path, split_by):
    path = write_parquet(tmp_path / "in.parquet", [one | {"src": None} for one in records(60)])
    build(path, tmp_path / "out", input_format="ref", split="a=0.5,b=0.5", split_by=split_by, **LISTS)
    first, second = (set(read_split(tmp_path / "out", name)["origin_row"].to_pylist()) for name in "ab")
    assert first and second and not first & second


def test_dedupe_and_rebuilds(tmp_path, monkeypatch):
    monkeypatch.setattr(expansion, "BATCH_BYTES", 300)
    made = [{"src": "Bread", "hyp": ["a", "b", "a"], "ref": ["x"]}, {"src": "Bread", "hyp": ["b", "c"], "ref": ["x"]}]
    path = write_parquet(tmp_path / "in.parquet", made)
    summary = build(path, tmp_path / "out", dedupe=True, **LISTS)
    rows = read_split(tmp_path / "out").select(["origin_row", "hyp_index"]).to_pydict()
    assert rows == {"origin_row": [0, 0, 1], "hyp_index": [0, 1, 1]} and summary["counts"]["duplicates"] == 2

    files = {"src": write(tmp_path / "src", "ab"), "hyp": write(tmp_path / "hyp", "cd"), "input_format": "src"}
    build(out=tmp_path / "text", candidates=1, **files)
    before = data_bytes(tmp_path / "text")
    with pytest.raises(ConfigError, match=r"--candidates 2 needs 4 lines for the 2 of .*src, but it has 2"):
        build(out=tmp_path / "text", candidates=2, **files)
    build(out=tmp_path / "text", candidates=1, **files)
    assert data_bytes(tmp_path / "text") == before


def test_lines_stay_in_step_across_batches(tmp_path, monkeypatch, tercet):
    monkeypatch.setattr(aligned, "BATCH_BYTES", 400)
    monkeypatch.setattr(repeated_lines, "BATCH_BYTES", 50)
    words = ["--src", write(tmp_path / "src", [f"s{n}" for n in range(50)])]
    words += ["--ref", *(write(tmp_path / name, [f"{name}{n}" for n in range(50)]) for name in "xy")]
    words += ["--hyp", write(tmp_path / "hyp", [f"h{n}" for n in range(350)])]
    words += ["--score", write(tmp_path / "score", range(350))]
    words += ["--tags", write(tmp_path / "tags", ["BAD" if n % 3 else "OK" for n in range(350)])]
    words += ["--mode", "train", "--keep-text", "--token-labels", "-o", tmp_path / "out"]
    assert "--candidates 7" in tercet("build", *words).err
    assert tercet("build", *words, "--candidates", 7, "--dry-run").status == 0
    assert tercet("build", *words, "--candidates", 7).status == 0
    names = ["src", "hyp", "ref", "score", "segment_id", "hyp_index", "ref_index"]
    rows = read_split(tmp_path / "out").to_pylist()
    assert [(*map(row.get, names), max(row["label_ids"]) > 0) for row in rows] == [
        (f"s{n // 7}", f"h{n}", f"{name}{n // 7}", n, n // 7, n % 7, index, n % 3 > 0)
        for n in range(350)
        for index, name in enumerate("xy")
    ]
    assert "has 350 records" in tercet("inspect", tmp_path / "out", "--origin", "hyp:350").err


def test_what_cannot_work_is_refused_by_name(tmp_path):
    table, ratings = write_parquet(tmp_path / "in.parquet", records(2)), ROOT / "examples/ratings"
    own_index = write_parquet(tmp_path / "own.parquet", [{"src": "a", "hyp": "b", "ref": "c", "ref_index": "d"}])
    cases = [
        (table, {"candidates": 2}, "list for a table"),
        (table, {"candidates": "many"}, "expected list"),
        (table, {"reference": "all", "input_format": "src"}, "use none"),
        (table, {**LISTS, "standardize": "lp"}, "--standardize"),
        (ratings / "txt", {"candidates": "list"}, "number for aligned text"),
        (ratings / "txt", {"reference": "all", "ratings": ratings / "scores.csv"}, "--ratings"),
        (ratings / "mqm.tsv", {"reference": "all"}, "MQM"),
    ]
    for inputs, options, message in cases:
        with pytest.raises(ConfigError, match=message):
            build(inputs, tmp_path / "out", **options)
    text = write(tmp_path / "text", "a")
    with pytest.raises(ConfigError, match="'ref_index' of its own"):
        build(own_index, tmp_path / "out", src=text, hyp=text, ref=[text, text])


@pytest.mark.slow
def test_read_shards_gives_a_builds_rows(tmp_path):
    made = records(10)
    path = write(tmp_path / "in.jsonl", map(json.dumps, made))
    expected = [(row["hyp"], row["ref"], row["h"], row["r"]) for row in flattened(made)]
    names = ("hyp", "ref", "hyp_index", "ref_index")
    with beam.Pipeline("FnApiRunner") as pipeline:
        valid = (pipeline | ReadShards(path, **LISTS) | PrepareTriples(keep_text=True, split="a=0.5,b=0.5")).valid
        rows = valid | beam.FlatMap(pa.RecordBatch.to_pylist) | beam.Map(lambda row: tuple(map(row.get, names)))
        assert_that(rows, equal_to(expected))
    with pytest.raises(Exception, match="Give split_by"), beam.Pipeline("FnApiRunner") as pipeline:
        _ = pipeline | ReadShards(path, **LISTS) | PrepareTriples(split="a=0.5,b=0.5", split_by="ref")
