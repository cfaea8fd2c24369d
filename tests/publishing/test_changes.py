"""What the report says has changed since the previous build."""

import json
import shutil
from pathlib import Path

import pytest

from pipeline import build
from pipeline.publishing.report.changes import changes
from tests.publishing.pages import text_of
from tests.ratings.material import error, write_lines, write_tsv
from tests.support import ROOT, triples, write_parquet

pytestmark = pytest.mark.usefixtures("without_beam")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def told_after(*inputs, **options):
    build(*inputs, out="out", **options)
    return text_of(Path("out"), "changes").removeprefix("Since the previous build ")


def test_counts_options_and_files():
    for seed, name in enumerate(["kept", "edited", "gone"]):
        write_parquet(Path(f"in/{name}.parquet"), triples(10, seed))
    build("in", "out", max_len=64)
    assert told_after("in", max_len=64) == "Nothing changed."
    Path("in/gone.parquet").rename("in/new.parquet")
    write_parquet(Path("in/edited.parquet"), triples(6, 7))
    told = told_after("in", max_len=99).replace("in/", "")
    assert "read 30 26 −4" in told and "--max-len 64 99" in told
    assert "Files added 1 new.parquet Files changed 1 edited.parquet Files removed 1 gone.parquet" in told


@pytest.mark.parametrize(
    ("before", "now", "told"),
    [
        ({}, {"column": {"score": "z"}}, "column for score in in/0.tsv and 1 more score z"),
        ({"constant": {"year": 2022}}, {"constant": {"year": 2023}}, "constant year in in/0.tsv and 1 more 2022 2023"),
        ({}, {"constant": {"lp": "de-fr"}}, "constant lp in in/0.tsv and 1 more none de-fr"),
        ({"quoting": "none"}, {"quoting": "csv"}, "quoting in in/0.tsv and 1 more none csv"),
    ],
)
def test_how_the_inputs_are_read(before, now, told):
    for seed in range(2):
        write_tsv(f"in/{seed}.tsv", [row | {"z": 0.5, "hyp": f'"{row["hyp"]}"'} for row in triples(6, seed)])
    build("in", "out", mode="train", **{"quoting": "none"} | before)
    assert told in told_after("in", mode="train", **{"quoting": "none"} | now)


def test_another_reference_among_the_rated_systems():
    write_tsv("mqm.tsv", [error(system, 0, "r", f"Von {system}.") for system in "abc"])
    build("mqm.tsv", "out", reference="a")
    assert "reference in mqm.tsv a b" in told_after("mqm.tsv", reference="b")


@pytest.mark.parametrize("edited", ["src", "ref", "score", "hyp"])
def test_of_aligned_text_only_the_edited_file_has_changed(edited):
    files = {name: str(write_lines(f"{name}.txt", ["1", "2"])) for name in ("src", "ref", "score", "hyp")}
    build(out="out", mode="train", **files)
    write_lines(files[edited], ["1", "3"])
    assert told_after(mode="train", **files) == f"Files changed 1 {edited}.txt"


def test_an_edited_file_of_ratings():
    write_parquet(Path("in.parquet"), triples(2))
    ratings = [{"system": f"system{number}", "segment_id": 0, "score": 1} for number in range(2)]
    build("in.parquet", "out", ratings=write_tsv("ratings.tsv", ratings))
    write_tsv("ratings.tsv", [rating | {"score": 2} for rating in ratings])
    assert told_after("in.parquet", ratings="ratings.tsv") == "Files changed 1 ratings.tsv"


def test_inputs_in_another_order():
    names = [write_parquet(Path(f"{seed}.parquet"), triples(2, seed)) for seed in range(2)]
    build(names, "out")
    assert told_after(names[::-1]) == "The same inputs are in another order."


def test_a_skipped_file_is_not_removed():
    for seed in range(3):
        write_parquet(Path(f"in/{seed}.parquet"), triples(4, seed))
    build("in", "out")
    Path("in/1.parquet").write_bytes(b"PAR1")
    assert build("in", "out", skip_bad_files=True)["removed_inputs"] == []
    told = text_of(Path("out"), "changes")
    assert told.endswith("Files now skipped 1 in/1.parquet") and "removed" not in told


def test_a_released_manifest_is_blamed_for_no_more_than_it_shows():
    shutil.copytree(ROOT / "tests/released/format-1", "out")
    files = {name: str(write_lines(f"{name}.txt", ["a"])) for name in ("src", "ref", "hyp")}
    assert "--offsets" not in told_after(**files)  # It had no such option.
    now = json.loads(Path("out/manifest.json").read_text())
    before = now | {"inputs": [now["inputs"][0] | {"content": "other", "key": "other"}]}
    del before["inputs"][0]["contents"]
    assert changes(before, now).files == {"Changed, or aligned to a file that has": ["hyp.txt"]}
