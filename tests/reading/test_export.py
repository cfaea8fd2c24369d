"""`tercet export`."""

import csv
import datetime
import json
import os
import shutil

import datasets
import pandas
import pytest
import transformers
from pandas._libs.parsers import STR_NA_VALUES

from pipeline import build, open_dataset
from pipeline.format.workspace import Workspace
from tests.support import XLMR, triples, write_parquet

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
    assert rows == [(row["src"], row["hyp"] or " ", row["ref"], row["score"]) for row in split]
    frame = pandas.read_csv(tmp_path / "new/a.csv")  # As COMET does.
    assert list(frame.columns[:5]) == ["src", "mt", "ref", "score", "system"]
    assert frame["mt"].tolist() == [text or " " for text in split["hyp"]]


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


def through_pandas(tercet, folder, columns):
    build(write_parquet(folder / "in.parquet", columns), folder / "out", input_format="src", keep_text=True)
    assert tercet("export", folder / "out", "--to", "comet", "-o", folder / "a.csv").status == 0
    with open(folder / "a.csv", "rb") as file:  # Given a path, some versions cut a large file by the number of cores.
        return pandas.read_csv(file)


@pytest.fixture(scope="module")
def ids():
    tokenizer = transformers.AutoTokenizer.from_pretrained(XLMR)
    return lambda texts: tokenizer(list(texts))["input_ids"]


@pytest.mark.slow
def test_missing_values_and_formulas_stay_text_with_the_same_ids(tercet, tmp_path, ids):
    risky = [
        *sorted(STR_NA_VALUES),
        "=1+1",
        "+1",
        "- Ja.",
        "@SUM(A1)",
        "\t=1",
        "\r=1",
        "\n=1",
        "＝1+1",
        "＠a",
        "－1",
        "＋1",
    ]
    safe = ["none", "None.", "1+1=2", " =1", "0042", "a\n=1"]
    texts, expected = risky + safe, [f" {text}" for text in risky] + safe
    sources = [text or "None" for text in texts]
    columns = dict.fromkeys(["hyp", "ref", "system", "lp", "segment_id"], texts) | {"src": sources}
    frame = through_pandas(tercet, tmp_path, columns)
    for name in ("mt", "ref", "system", "lp", "segment_id"):
        assert frame[name].tolist() == expected
    assert ids(frame["mt"]) == ids(texts) and ids(frame["src"]) == ids(sources)


def test_scores_kept_as_text_stay_numbers_and_are_no_formulas(tercet, tmp_path):
    columns = {"src": ["a"] * 3, "hyp": ["b"] * 3, "score": ["-0.5", "", "NA"], "raw_score": ["=1+1", "-1", None]}
    frame = through_pandas(tercet, tmp_path, columns)
    assert frame["score"].fillna(9).tolist() == [-0.5, 9, 9]
    assert frame["raw_score"].fillna("null").tolist() == [" =1+1", "-1", "null"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "texts",
    [
        ["007", "1.50", "-3", " 1e3 "],
        ["true", "FALSE"],
        ["inf", "Infinity", ".5"],
        ["word"] * 65_536 + ["007"],
        ["007"] * 65_536 + ["word"],
    ],
    ids=["numbers", "booleans", "infinite", "last chunk", "first chunk"],
)
def test_pandas_retypes_no_column_of_texts(tercet, tmp_path, ids, texts):
    others = dict.fromkeys(["system", "lp", "segment_id", "score", "raw_score"], [1] * len(texts))
    frame = through_pandas(tercet, tmp_path, dict.fromkeys(["src", "hyp", "ref"], texts) | others)
    for name in ("src", "mt", "ref"):
        read, written = zip(*set(zip(frame[name].tolist(), texts, strict=True)), strict=True)
        assert all(isinstance(text, str) for text in read) and ids(read) == ids(written)


RECIPE = """
input_format = "src"
keep_text = true
skip_bad_files = true
[[input]]
paths = ["../data/latest.csv", "../data/broken.parquet"]
[[input]]
src = "../data/test.en"
hyp = "../data/test.de"
ref = "../data/linked.ref"
score = "../data/test.score"
"""
INPUTS = {
    "v2.csv": "src,hyp\nGood day,Guten Tag\n",
    "broken.parquet": "not Parquet",
    "test.en": "Rain\n",
    "test.de": "Regen\n",
    "test.ref": "Der Regen\n",
    "test.score": "1\n",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Built from a recipe. The data and the dataset lie elsewhere, and two inputs are links."""
    project, data, out = map(tmp_path_factory.mktemp, ["project", "data", "built"])
    for name, content in INPUTS.items():
        (data / name).write_text(content)
    (data / "latest.csv").symlink_to("v2.csv")
    (data / "linked.ref").symlink_to("test.ref")
    (project / "data").symlink_to(data)
    (project / "recipes").mkdir()
    (project / "recipes/a.toml").write_text(RECIPE)
    build(recipe=project / "recipes/a.toml", out=out / "out")
    return project, data, out / "out"


@pytest.mark.parametrize("name", INPUTS)
def test_no_input_is_replaced(tercet, project, tmp_path, monkeypatch, name):
    project, data, out = project
    (tmp_path / "link").symlink_to(project / "data" / name)
    for folder, path in [(project, f"data/{name}"), (project / "recipes", data / name), (tmp_path, "link")]:
        monkeypatch.chdir(folder)
        done = tercet("export", out, "--to", "comet", "-o", path)
        assert done.status == 2 and "the dataset's input" in done.err
    assert (data / name).read_text() == INPUTS[name]


@pytest.mark.parametrize("name", ["v2.csv", "broken.parquet", "test.en", "test.de", "test.score"])
@pytest.mark.parametrize("lost", ["the list", "the folder"])
def test_no_input_is_replaced_when_nothing_says_where_it_lies(tercet, project, tmp_path, lost, name):
    _, data, out = project
    copy = shutil.copytree(out, tmp_path / "copy")
    if lost == "the list":
        shutil.rmtree(copy / ".tercet")
    else:
        Workspace(str(copy)).remember("inputs", [f"/moved/away/{name}"])
    done = tercet("export", copy, "--to", "comet", "-o", data / name)
    assert done.status == 2 and (data / name).read_text() == INPUTS[name]


@pytest.mark.parametrize("to", ["comet", "metricx"])
def test_an_earlier_export_is_replaced_even_under_an_inputs_name(tercet, project, tmp_path, monkeypatch, to):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other").write_text("old")
    for path in ["data/latest.csv", "data/latest.csv", "other"]:
        assert tercet("export", project[2], "--to", to, "-o", path).status == 0
        assert "Guten Tag" in (tmp_path / path).read_text()


def test_an_export_that_became_an_input_is_kept_even_if_edited(tercet, out, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert tercet("export", out, "--to", "comet", "-o", "a.csv", "--split", "train").status == 0
    build("a.csv", "again", keep_text=True)
    (tmp_path / "a.csv").write_bytes((tmp_path / "a.csv").read_bytes().replace(b"spaced", b"edited by now"))
    assert tercet("export", "again", "--to", "comet", "-o", "a.csv").status == 2


@pytest.mark.parametrize("linked", ["train", "manifest.json", ".tercet"])
def test_no_file_of_the_dataset_is_replaced_through_a_link(tercet, out, tmp_path, linked):
    copy = shutil.copytree(out, tmp_path / "copy")
    (copy / linked).symlink_to((copy / linked).rename(tmp_path / "moved"))
    inside = [path.name for path in (copy / linked).glob("*") if path.is_file()] or [""]
    for path in (place / name for place in (copy / linked, tmp_path / "moved") for name in inside):
        done = tercet("export", copy, "--to", "comet", "-o", path, "--split", "train")
        assert done.status == 2 and "own files" in done.err
