"""`tercet export`."""

import csv
import datetime
import json
import os

import datasets
import pandas
import pytest

from pipeline import build, open_dataset
from tests.support import triples, write_parquet

AWKWARD = [
    '"Quoted", she said',
    " spaced ",
    "two\nlines\r\nthree\r",
    "tab\t\\n",
    "0042",
    "日本語 🥖",
    "a\u2028b\x85c",
    "",
]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("export"), triples(40)
    for row, text in zip(rows, AWKWARD, strict=False):
        row |= {"hyp": text, "score": 0.1 + 0.2}
    for part in range(2):
        write_parquet(folder / f"in/{part}.parquet", rows[part::2])
    build(folder / "in", folder / "out", mode="train", keep_text=True, split="train=0.99999,test=0.00001")
    return folder / "out"


def test_comet_reads_the_texts_unchanged(tercet, out, tmp_path):
    assert tercet("export", out, "--to", "comet", "-o", tmp_path / "new/a.csv", "--split", "train").status == 0
    split = open_dataset(out)["train"]
    with open(tmp_path / "new/a.csv", newline="", encoding="utf-8") as file:
        rows = [(row["src"], row["mt"], row["ref"], float(row["score"])) for row in csv.DictReader(file)]
    assert rows == [(row["src"], row["hyp"], row["ref"], row["score"]) for row in split]
    frame = pandas.read_csv(tmp_path / "new/a.csv")  # As COMET does.
    assert list(frame.columns[:5]) == ["src", "mt", "ref", "score", "system"]
    assert frame["mt"].fillna("").tolist() == split["hyp"]


def test_metricx_reads_the_texts_unchanged(tercet, out, tmp_path):
    assert tercet("export", out, "--to", "metricx", "-o", tmp_path / "a.jsonl", "--split", "train").status == 0
    split = open_dataset(out)["train"]
    read = datasets.Dataset.from_json(str(tmp_path / "a.jsonl"), cache_dir=tmp_path / "cache").to_dict()
    names = {"source": "src", "hypothesis": "hyp", "reference": "ref", "system_id": "system"}
    assert all(read[theirs] == split[ours] for theirs, ours in names.items())
    lines = (tmp_path / "a.jsonl").read_text(encoding="utf-8").splitlines()
    assert [json.loads(line)["label"] for line in lines] == split["score"]


def test_absent_texts_and_unchecked_labels(tercet, tmp_path):
    columns = {
        "hyp": ["Guten Tag"],
        "src": ["Good day"],
        "score": [float("nan")],
        "system": [datetime.date(2020, 1, 2)],
    }
    write_parquet(tmp_path / "in.parquet", columns)
    build(tmp_path / "in.parquet", tmp_path / "out", input_format="src", keep_text=True, output_type="parquet")
    for to in ("comet", "metricx"):
        assert tercet("export", tmp_path / "out", "--to", to, "-o", tmp_path / to).status == 0
    assert (tmp_path / "comet").read_text().startswith('"src","mt","score",')
    row = json.loads((tmp_path / "metricx").read_text())
    assert (row["reference"], row["label"], row["system_id"]) == ("", None, "2020-01-02")


def test_an_empty_split_gives_only_a_header(tercet, out, tmp_path):
    for to, lines in {"comet": 1, "metricx": 0}.items():
        assert tercet("export", out, "--to", to, "-o", tmp_path / to, "--split", "test").status == 0
        assert len((tmp_path / to).read_text().splitlines()) == lines


def test_a_failure_leaves_the_old_file(tercet, tmp_path):
    for part in range(2):
        write_parquet(tmp_path / f"in/{part}.parquet", triples(4, part))
    build(tmp_path / "in", tmp_path / "out", keep_text=True)
    last = max(tmp_path.glob("out/train/part-*"))
    last.write_bytes(b"\x07" * last.stat().st_size)
    (tmp_path / "a.csv").write_text("old")
    done = tercet("export", tmp_path / "out", "--to", "comet", "-o", tmp_path / "a.csv")
    assert done.status == 1 and "is damaged" in done.err
    assert (tmp_path / "a.csv").read_text() == "old" and sorted(os.listdir(tmp_path)) == ["a.csv", "in", "out"]


def test_mistakes_get_their_fix(tercet, out, tmp_path):
    build(write_parquet(tmp_path / "in.parquet", triples(2)), tmp_path / "bare")
    for words, message in [
        ([tmp_path / "bare", "-o", tmp_path / "a"], "again with --keep-text"),
        ([out, "-o", tmp_path / "a"], "Choose one with --split"),
        ([out, "-o", tmp_path / "a", "--split", "trian"], "Did you mean 'train'"),
        ([out, "-o", tmp_path, "--split", "train"], "not an ordinary file"),
    ]:
        done = tercet("export", "--to", "comet", *words)
        assert done.status == 2 and message in done.err
    assert not (tmp_path / "a").exists()
