"""`--input-format all` holds, side by side, just what a build of each format gives."""

import json

import apache_beam as beam
import numpy as np
import pytest
from apache_beam.testing.util import assert_that, equal_to

from pipeline import Collator, build, open_dataset
from tests.support import T5, XLMR, data_bytes, read_rejects, read_split, triples, write_parquet
from transforms import Preprocessor
from transforms.beam import PrepareTriples

pytestmark = pytest.mark.usefixtures("without_beam")

THREE = {"src-ref": "", "src": "_src", "ref": "_ref"}
SUFFIXES = {"unite": THREE, "comet": THREE, "metricx24": THREE, "metricx23": {"ref": "", "src": "_src"}}
COLUMNS = ["input_ids", "length", "segment_lengths", "full_lengths", "hyp_offsets", "label_ids"]
ROWS = [row | {"spans": [{"start": 1, "end": 4, "severity": "major"}]} for row in triples(30)]
MARKED = {"max_len": 48, "offsets": True, "token_labels": True}


def built(tmp_path, input_format, layout="comet", rows=ROWS, **options):
    source, out = write_parquet(tmp_path / "in.parquet", rows), tmp_path / input_format
    tokenizer = T5 if layout.startswith("metricx") else XLMR
    build(source, out, layout=layout, tokenizer=tokenizer, input_format=input_format, quiet=True, **options)
    return out


@pytest.mark.parametrize("layout", SUFFIXES)
def test_rows_and_batches_are_those_of_each_format(tmp_path, tercet, layout):
    out = built(tmp_path, "all", layout, **MARKED)
    table, split = read_split(out), open_dataset(out)["train"]
    batches = [next(split.batches(30)), Collator(out, tensors="numpy")(list(split))]
    batches.append(Collator(out, tensors="numpy")(split.__getitems__(range(30))))
    shown = json.loads(tercet("inspect", out, "--row", 3, "--json").out)
    truncated = np.zeros(30, bool)
    for input_format, suffix in SUFFIXES[layout].items():
        alone = built(tmp_path, input_format, layout, **MARKED)
        expected = read_split(alone)
        for name in COLUMNS:
            assert table[name + suffix] == expected[name]
        truncated |= expected["truncated"].to_numpy()
        expected_batch = next(open_dataset(alone)["train"].batches(30))
        for batch in batches:
            for name in ("input_ids", "attention_mask", "hyp_offsets", "label_ids"):
                np.testing.assert_array_equal(batch[name + suffix], expected_batch[name])
        segments = json.loads(tercet("inspect", alone, "--row", 3, "--json").out)["segments"]
        assert segments == (shown["other_formats"][input_format] if suffix else shown["segments"])
    assert 0 < truncated.sum() < 30
    assert table["truncated"].to_pylist() == truncated.tolist()
    segments = open_dataset(out).manifest["stats"]["segments"]
    assert {text: figures["rows"] for text, figures in segments.items()} == {"hyp": 30, "src": 30, "ref": 30}
    assert tercet("verify", out).status == 0
    assert "hyp in format src: " in tercet("inspect", out, "--row", 3).out


def test_a_row_is_rejected_if_any_format_rejects_it(tmp_path):
    short = {"src": "Rain.", "hyp": "Regen.", "ref": "Es regnet."}
    rows = [short | {"src": "rain " * 99}, short | {"ref": "Regen " * 99}, short | {"src": None}, short]
    out = built(tmp_path, "all", "metricx23", rows, max_len=48, truncation="reject", max_reject_rate=1)
    assert [row["reason"] for row in read_rejects(out)] == ["too_long", "too_long", "missing_text"]
    assert read_split(out)["origin_row"].to_pylist() == [3]


def test_separate_columns_already_hold_every_format(tmp_path):
    assert data_bytes(built(tmp_path, "all", "separate")) == data_bytes(built(tmp_path, "src-ref", "separate"))


def test_splits_dedupe_and_a_column_with_a_taken_name(tmp_path):
    rows = [row | {"length_src": "mine"} for row in ROWS * 2]
    dataset = open_dataset(built(tmp_path, "all", rows=rows, dedupe=True, split="train=0.5,test=0.5,none=0"))
    kept = [row for split in dataset.values() for row in split]
    assert sorted(row["origin_row"] for row in kept) == list(range(30))
    assert all(row["length_src"] == len(row["input_ids_src"]) and row["length_src_input"] == "mine" for row in kept)
    assert list(dataset["none"].batches(4)) == []


def test_each_candidate_has_every_format(tmp_path):
    rows = [{"src": "Rain.", "hyp": ["Regen.", "Es regnet."], "ref": "Es regnet gerade."}]
    table = read_split(built(tmp_path, "all", rows=rows, candidates="list"))
    for input_format, suffix in THREE.items():
        assert table["input_ids" + suffix] == read_split(built(tmp_path, input_format, rows=rows, candidates="list"))[0]
    assert table["hyp_index"].to_pylist() == [0, 1]


def test_max_tokens_counts_every_format(tmp_path):
    for batch in open_dataset(built(tmp_path, "all"))["train"].batches(max_tokens=900):
        assert sum(batch["input_ids" + suffix].size for suffix in THREE.values()) <= 900


def test_a_choice_of_labels_holds_for_every_format(tmp_path):
    out = built(tmp_path, "all", mode="train", **MARKED)
    batch = Collator(out, labels="score", tensors="numpy")(list(open_dataset(out)["train"]))
    names = {name + suffix for name in ("input_ids", "attention_mask") for suffix in THREE.values()}
    assert batch.keys() == names | {"labels"}


def test_the_preprocessor_gives_each_format():
    example = {name: [row[name] for row in ROWS] for name in ("src", "hyp", "ref", "spans")}
    together = Preprocessor(input_format="all", **MARKED)(example)
    for input_format, suffix in THREE.items():
        for name, expected in Preprocessor(input_format=input_format, **MARKED)(example).items():
            np.testing.assert_array_equal(together.pop(name + suffix), expected)
    assert not together


@pytest.mark.slow
def test_prepare_triples_gives_the_rows_of_a_build(tmp_path):
    names = [name + suffix for name in COLUMNS for suffix in THREE.values()]
    expected = [[row[name] for name in names] for row in read_split(built(tmp_path, "all", **MARKED)).to_pylist()]
    with beam.Pipeline("FnApiRunner") as pipeline:
        prepared = pipeline | beam.Create(ROWS) | PrepareTriples(layout="comet", input_format="all", **MARKED)
        assert_that(prepared.valid | beam.Map(lambda row: [row[name] for name in names]), equal_to(expected))
