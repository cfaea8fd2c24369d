"""`tercet inspect`."""

import json
import re

import apache_beam as beam
import pytest

from pipeline import build, open_dataset
from pipeline.beam import WriteDataset
from tests.reading.test_loader import legacy_tokenizer
from tests.support import BERT, T5, triples, write_parquet
from transforms.beam import PrepareTriples

LONG = {
    "hyp": "rain falls on quiet streets while we wait for bread " * 3 + "before sunrise",
    "src": "baker opens her shop before sunrise and we wait " * 3 + "for bread",
    "ref": "seven lanterns and seven quiet streets " * 4 + "and rain",
}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("inspect"), triples(30)
    rows[1]["ref"] = " "
    rows[2] = rows[0]
    rows[3] |= {"hyp": "bell\x07 \x1b[2J\x9b\u202e", "src": "a", "ref": "b", "score": None}
    rows[4] |= {"system": "red\x1b[31m\r\nRow 9", "raw_score": float("nan")}
    for name, own in {"a/data.parquet": rows, "b/data.parquet": triples(10, 1)}.items():
        write_parquet(folder / name, own)
    build([folder / "a", folder / "b"], folder / "out", mode="train", dedupe=True, split="train=0.6,test=0.4")
    return folder / "out"


@pytest.fixture
def found(tercet):
    def run(*words):
        done = tercet("inspect", *words, "--json")
        assert done.status == 0, done.err
        return json.loads(done.out, parse_constant=pytest.fail)

    return run


def test_the_summary(tercet, found, out):
    shown = tercet("inspect", out).out
    assert "37 of 40 rows written" in shown and "2 (blank_text 1, missing_label 1)" in shown
    assert found(out)["counts"] == {
        "read": 40,
        "written": 37,
        "rejected": 2,
        "duplicates": 1,
        "merged": 0,
        "unrated": 0,
        "truncated": 0,
    }


@pytest.mark.slow
def test_every_record_is_accounted_for_by_its_origin(tercet, found, out):
    dataset = open_dataset(out)
    fates = [found(out, "--origin", f"a/data.parquet:{row}") for row in range(4)]
    assert [fate["status"] for fate in fates] == ["written", "rejected", "duplicate", "rejected"]
    assert "rejected as blank_text" in tercet("inspect", out, "--origin", "a/data.parquet:1").out
    assert "is a duplicate" in tercet("inspect", out, "--origin", "a/data.parquet:2").out
    for name, split in dataset.items():
        last = split[-1]
        fate = found(out, "--origin", f"{last['origin_file']}:{last['origin_row']}")
        assert (fate["split"], fate["index"], fate["row"]) == (name, len(split) - 1, last)
        assert found(out, "--row", -1, "--split", name) == fate


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"input_format": "mixed"},
        {"layout": "comet", "engine": "sentencepiece", "max_len": 60},
        {"layout": "separate", "engine": "sentencepiece", "max_len": 20},
        {"layout": "metricx24", "tokenizer": T5, "max_len": 60},
        {"tokenizer": BERT},
        {"layout": "separate", "tokenizer": "left"},
    ],
    ids=str,
)
def test_what_is_kept_and_what_was_removed_make_up_the_text(tercet, found, tmp_path, options):
    if options.get("tokenizer") == "left":
        options = options | {"tokenizer": legacy_tokenizer(tmp_path, "left")}
    out = tmp_path / "out"
    build(write_parquet(tmp_path / "in.parquet", [LONG]), out, **{"max_len": 40, "keep_text": True, **options})
    segments = found(out, "--row", 0)["segments"]
    assert any(segment["removed"] for segment in segments)
    for segment in segments:
        whole = segment["text"] + (segment["removed_text"] or "")
        assert re.sub(r"</?s>|<[SE]OS>|\[\w+\]|\w+:|#| ", "", whole) == LONG[segment["name"]].replace(" ", "")
    assert "more removed" in tercet("inspect", out, "--row", 0).out


def test_a_row_is_shown_without_its_text_or_its_tokenizer(tercet, tmp_path):
    tokenizer = legacy_tokenizer(tmp_path, "right")
    build(write_parquet(tmp_path / "in.parquet", [LONG]), tmp_path / "out", tokenizer=tokenizer, max_len=30)
    assert "--keep-text" in tercet("inspect", tmp_path / "out", "--row", 0).out
    tokenizer.unlink()
    shown = tercet("inspect", tmp_path / "out", "--row", 0).out
    assert "more removed" in shown and "cannot be decoded" in shown


def test_the_rejects(tercet, found, out):
    assert [reject["origin_row"] for reject in found(out, "--rejects")["rejects"]] == [1, 3]
    (reject,) = found(out, "--rejects", "--reason", "missing_label")["rejects"]
    assert json.loads(reject["record"])["hyp"].startswith("bell\x07")
    assert "the first 1 of 2" in tercet("inspect", out, "--rejects", "--limit", 1).out


@pytest.mark.parametrize("words", ["--rejects", "--origin a/data.parquet:3", "--origin a/data.parquet:4"])
def test_control_characters_never_reach_the_terminal(tercet, found, out, words):
    for shown in (tercet("inspect", out, *words.split(), *more).out for more in ([], ["--json"])):
        assert all(line.isprintable() and not line.startswith("Row 9") for line in shown.split("\n"))
        assert re.search(r"\\(x|u00)1b", shown)
    found(out, *words.split())


def test_a_failed_build_can_be_read(tercet, found, tmp_path):
    out, good = tmp_path / "out", write_parquet(tmp_path / "good.parquet", triples(4))
    bad = write_parquet(tmp_path / "bad.parquet", [LONG, LONG | {"src": ""}])
    assert tercet("build", bad, "-o", out, "--max-reject-rate", 0).status == 3
    only = tercet("inspect", out)
    assert "nothing was published" in only.out and ".tercet/failed" in only.err
    assert found(out, "--origin", "bad.parquet:0")["status"] == "unpublished"
    assert "only its rejects" in tercet("inspect", out, "--row", 0).err

    build(good, out)
    assert tercet("inspect", out, "--failed").status == 2
    tercet("build", bad, "-o", out, "--max-reject-rate", 0)
    assert "Add --failed" in tercet("inspect", out, "--rejects").err
    assert [found(out, "--rejects", *more)["count"] for more in ([], ["--failed"])] == [0, 1]
    assert found(out / ".tercet/failed", "--origin", "bad.parquet:1")["reason"] == "blank_text"


def test_rows_from_a_users_own_pipeline_need_no_origin(tercet, tmp_path):
    prepare = PrepareTriples()
    with beam.Pipeline("FnApiRunner") as pipeline:
        _ = pipeline | beam.Create([LONG, LONG | {"src": ""}]) | prepare | WriteDataset(tmp_path / "out", prepare)
    assert "from an unnamed input" in tercet("inspect", tmp_path / "out", "--row", 0).out
    assert "an unnamed input  blank_text" in tercet("inspect", tmp_path / "out", "--rejects").out
    assert "no origin" in tercet("inspect", tmp_path / "out", "--origin", "(pipeline):0").err
    assert "None" not in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--row 99", "there is no row 99"),
        ("--row 0 --split tset", "Did you mean 'test'"),
        ("--split test", "--split needs --row"),
        ("--origin data.parquet", "FILE:ROW"),
        ("--origin data.parquet:0", "Give more of its path"),
        ("--origin other.parquet:0", "not among this dataset's inputs"),
        ("--origin b/data.parquet:10", "has 10 records"),
        ("--rejects --reason blank", "Did you mean 'blank_text'"),
        ("--rejects --limit many", "--limit: expected a whole number"),
    ],
)
def test_a_mistake_gets_one_message(tercet, out, words, message):
    done = tercet("inspect", out, *words.split())
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1) and message in done.err
