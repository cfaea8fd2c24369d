"""A column of spans: when it is one, what is rejected, and what becomes of it in a build."""

import csv
import json

import apache_beam as beam
import datasets
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from pipeline import build, open_dataset
from pipeline.beam import ReadShards, WriteDataset
from tests.support import read_rejects, read_split, write_parquet
from transforms import ConfigError, GateError
from transforms.beam import PrepareTriples
from transforms.rows.spans import SPANS

TEXTS = {"src": "It rains.", "hyp": "Es 𝐀 regnet.", "ref": "Es regnet."}


def span(start=0, end=2, severity="Major", **details):
    return {"start": start, "end": end, "severity": severity, **details}


def write(path, rows):
    if path.suffix == ".parquet":
        return write_parquet(path, rows)
    with path.open("w", newline="", encoding="utf-8") as file:
        if path.suffix == ".jsonl":
            file.writelines(json.dumps(row) + "\n" for row in rows)
        else:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            for row in rows:
                writer.writerow(
                    {key: json.dumps(cell) if isinstance(cell, list) else cell for key, cell in row.items()}
                )
    return path


@pytest.mark.parametrize("suffix", ["parquet", "jsonl", "csv"])
def test_spans_are_parsed_and_checked(tmp_path, tercet, without_beam, suffix):
    good = [[span(category="Style")], [], [span(12, 12)], [span(0, 12, "neutral")]]
    bad = [[span(end=13)], [span(), span(-1)], [span(3, 2)], [span(end=None)], [span(severity=None)], None]
    source = write(tmp_path / f"in.{suffix}", [TEXTS | {"annotations": spans} for spans in good + bad])
    assert tercet("build", source, "-o", tmp_path / "out", "--token-labels", "--max-reject-rate", 1).status == 0
    table = read_split(tmp_path / "out")
    assert table.schema.field("spans").type == SPANS and "hyp_offsets" not in table.schema.names
    assert table["spans"][0].as_py() == [span(severity="major", category="Style", rater=None)]
    assert [max(labels) for labels in table["label_ids"].to_pylist()] == [2, 0, 0, 0]
    assert [reject["reason"] for reject in read_rejects(tmp_path / "out")] == ["bad_span"] * 5 + ["missing_label"]


@pytest.mark.parametrize("names", [["spans"], ["annotations"], ["spans", "annotations"]])
def test_an_unrelated_column_is_carried_as_it_is(tmp_path, without_beam, names):
    values = ["two notes", None, "[1, 2]", json.dumps([span(end=99)])]
    source = write_parquet(tmp_path / "in.parquet", [TEXTS | dict.fromkeys(names, value) for value in values])
    build(source, tmp_path / "out", offsets=True)
    assert read_split(tmp_path / "out").select(names).to_pydict() == dict.fromkeys(names, values)


def test_a_chosen_column_is_checked_without_labels(tmp_path, without_beam):
    rows = [TEXTS | {"errors": errors} for errors in ("[]", None, "two notes", json.dumps([span(end=99)]))]
    build(write_parquet(tmp_path / "in.parquet", rows), tmp_path / "out", column="spans=errors", max_reject_rate=1)
    assert read_split(tmp_path / "out")["spans"].to_pylist() == [[], None]
    assert [reject["reason"] for reject in read_rejects(tmp_path / "out")] == ["bad_span"] * 2


def test_a_severity_that_is_not_utf8_rejects_its_row(tmp_path, without_beam):
    rows = [TEXTS | {"spans": [span(severity=severity)]} for severity in (b"major", b"maj\xf6r")]
    build(write_parquet(tmp_path / "in.parquet", rows), tmp_path / "out", token_labels=True, max_reject_rate=1)
    assert [(reject["origin_row"], reject["reason"]) for reject in read_rejects(tmp_path / "out")] == [(1, "bad_span")]


def test_labels_need_spans(tmp_path, without_beam):
    with pytest.raises(ConfigError, match=r"MQM file.*--ratings.*'spans'.*--tags"):
        build(write_parquet(tmp_path / "in.parquet", [TEXTS]), tmp_path / "out", token_labels=True)


def test_rows_with_other_spans_are_no_duplicates(tmp_path, without_beam):
    spans = [[], [span()], [span(severity="minor")], [span(end=3)], [span(), span()], [span(severity="MAJOR")], []]
    source = write_parquet(tmp_path / "in.parquet", [TEXTS | {"spans": one} for one in spans])
    build(source, tmp_path / "out", token_labels=True, dedupe=True)
    assert read_split(tmp_path / "out")["origin_row"].to_pylist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("output_type", ["arrow", "parquet"])
def test_the_columns_come_and_go_with_their_options(tmp_path, tercet, without_beam, output_type):
    source, out = write_parquet(tmp_path / "in.parquet", [TEXTS | {"spans": [span()]}] * 3), tmp_path / "out"
    for offsets, labels in [(False, False), (True, False), (False, True), (True, True)]:
        options = {"layout": "comet", "input_format": "mixed", "output_type": output_type}
        build(source, out, offsets=offsets, token_labels=labels, **options)
        row = open_dataset(out)["train"][0]
        assert ("hyp_offsets" in row, "label_ids" in row) == (offsets, labels)
        assert tercet("verify", out).status == 0
    if output_type == "arrow":
        assert datasets.load_from_disk(str(out))["train"][0]["hyp_offsets"][:3] == [[0, 0], [0, 2], [3, 4]]


def through_beam(source, out, change=lambda element: element):
    prepare = PrepareTriples(layout="comet", offsets=True, token_labels=True)
    with beam.Pipeline("FnApiRunner") as pipeline:
        rows = pipeline | source | prepare
        outputs = {"valid": rows.valid | beam.Map(change), "rejects": rows.rejects}
        _ = outputs | WriteDataset(out, prepare, max_reject_rate=1)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["dicts", "batch", "file"])
def test_a_users_pipeline_writes_what_a_build_does(tmp_path, form):
    rows = [TEXTS | {"annotations": spans} for spans in ([span()], [], [span(end=99)], None)]
    options = {"layout": "comet", "offsets": True, "token_labels": True, "max_reject_rate": 1}
    build(write_parquet(tmp_path / "in.parquet", rows), tmp_path / "built", **options)
    sources = {
        "dicts": beam.Create([*rows[:3], TEXTS], reshuffle=False),
        "batch": beam.Create([pa.RecordBatch.from_pylist(rows)]),
        "file": ReadShards(tmp_path / "in.parquet"),
    }
    through_beam(sources[form], tmp_path / "piped")
    built, piped = (read_split(tmp_path / out).drop(["origin_file", "origin_row"]) for out in ("built", "piped"))
    assert piped == built
    assert sorted(reject["reason"] for reject in read_rejects(tmp_path / "piped")) == ["bad_span", "missing_label"]


@pytest.mark.slow
@pytest.mark.parametrize("column", ["hyp_offsets", "label_ids"])
def test_verify_finds_a_column_that_does_not_fit_its_ids(tmp_path, tercet, column):
    def shortened(batch):
        return batch.set_column(batch.schema.names.index(column), column, pc.list_slice(batch[column], 1))

    through_beam(beam.Create([pa.RecordBatch.from_pylist([TEXTS | {"spans": [span()]}])]), tmp_path / "out", shortened)
    done = tercet("verify", tmp_path / "out")
    assert done.status and f"{column} does not fit its ids" in done.err


def test_severities_that_label_nothing_are_not_published_in_silence(tmp_path):
    rows = [TEXTS | {"spans": [span(severity="high", rater=7)]}, TEXTS | {"spans": [span(rater=12)]}]
    with pytest.raises(GateError, match="none of the 1 spans"):
        build(write(tmp_path / "a.jsonl", rows[:1]), tmp_path / "out", token_labels=True)
    summary = build(write(tmp_path / "a.jsonl", rows), tmp_path / "out", token_labels=True)
    assert "1 of 2 spans" in summary["warnings"][0]
    assert [spans[0]["rater"] for spans in read_split(tmp_path / "out")["spans"].to_pylist()] == ["7", "12"]
