"""Splitting and de-duplication."""

import datasets
import pytest
import xxhash

from pipeline import build
from pipeline.workers import hash_files
from tests.support import read_split, triples, write_parquet

SHARES = "train=0.7,validation=0.2,test=0.1"
NAMES = ("train", "validation", "test")


def split_of(text):
    place = xxhash.xxh64_intdigest(text.encode()) / 2**64
    return NAMES[(place >= 0.7) + (place >= 0.9)]


@pytest.mark.parametrize("input_format", ["src-ref", "ref"])
def test_a_rows_split_is_a_hash_of_its_source_or_else_its_reference(tmp_path, input_format):
    rows = triples(600)
    if input_format == "ref":
        rows = [row | {"src": None} if place % 10 < 2 else row for place, row in enumerate(rows)]
    summary = build(
        write_parquet(tmp_path / "in.parquet", rows), tmp_path / "out", split=SHARES, input_format=input_format
    )
    for name in NAMES:
        expected = [place for place, row in enumerate(rows) if split_of(row["src"] or row["ref"]) == name]
        assert read_split(tmp_path / "out", name)["origin_row"].to_pylist() == expected
        assert summary["splits"][name] == len(expected) > 0
    assert summary["overlap"] == 0


def test_split_by_a_column(tmp_path):
    rows = [row | {"Doc": place // 20 if place >= 20 else None} for place, row in enumerate(triples(400))]
    build(write_parquet(tmp_path / "in.parquet", rows), tmp_path / "out", split=SHARES, split_by="doc", keep_text=True)
    for name in NAMES:
        for row in read_split(tmp_path / "out", name).to_pylist():
            assert split_of(row["src"] if row["Doc"] is None else str(row["Doc"])) == name


def test_an_empty_split_still_opens(tmp_path):
    build(write_parquet(tmp_path / "in.parquet", triples(4)), tmp_path / "out", split={"train": 1, "test": 0})
    assert datasets.load_from_disk(tmp_path / "out").num_rows == {"train": 4, "test": 0}


@pytest.fixture(params=[False, True], ids=["all at once", "range by range"])
def hash_ranges(request, monkeypatch):
    if request.param:
        monkeypatch.setattr(hash_files, "RECORDS_AT_ONCE", 16)
        monkeypatch.setattr(hash_files, "FILE_RECORDS", 1)


def test_texts_in_several_splits_are_counted(tmp_path, hash_ranges):
    rows = triples(200)
    reversed_rows = [row | {"src": row["ref"], "ref": row["src"]} for row in rows]
    summary = build(write_parquet(tmp_path / "in.parquet", rows + reversed_rows), tmp_path / "out", split=SHARES)
    assert summary["overlap"] == 2 * sum(split_of(row["src"]) != split_of(row["ref"]) for row in rows[::2]) > 0


def test_dedupe_keeps_the_first_across_files(tmp_path, hash_ranges):
    rows = triples(50)
    write_parquet(tmp_path / "in/a.parquet", [*rows[:30], rows[3], rows[4] | {"score": 9.0}])
    write_parquet(tmp_path / "in/b.parquet", [row | {"ref": "not needed", "system": "other"} for row in rows[20:]])
    (tmp_path / "in/c.tsv").write_text(
        f"src\thyp\tscore\n{rows[0]['src']}\t{rows[0]['hyp']}\t{rows[0]['score']}0\nab\tc\t1\na\tbc\t1\n"
    )
    options = {"input_format": "src", "mode": "train", "dedupe": True}
    assert build(tmp_path / "in", tmp_path / "out", **options)["counts"]["duplicates"] == 12
    assert read_split(tmp_path / "out")["origin_row"].to_pylist() == [*range(30), 31, *range(10, 30), 1, 2]

    (tmp_path / "in/a.parquet").unlink()
    summary = build(tmp_path / "in", tmp_path / "out", **options)
    assert (summary["counts"]["duplicates"], summary["rebuilt"]) == (0, {"duplicates changed": 2})


def test_an_empty_split_is_explained(tmp_path, tercet):
    source = write_parquet(tmp_path / "in.parquet", triples(40))
    done = tercet("build", source, "-o", tmp_path / "out", "--split", SHARES, "--split-by", "lp")
    assert "too few different values of lp" in done.err and f'["{split_of("en-de")}"]' in done.err
    (tmp_path / "recipe.toml").write_text('[[input]]\npaths = "in.parquet"\nsplit = "test"')
    (warning,) = build(recipe=tmp_path / "recipe.toml", out=tmp_path / "out", split=SHARES)["warnings"]
    assert "train or validation. Every input names its own split" in warning


@pytest.mark.usefixtures("without_beam")
def test_splits_far_from_their_shares_are_told_with_the_actual_ones(tmp_path):
    names = [f"doc{number}" for number in range(100)]
    docs = [[doc for doc in names if split_of(doc) == split] for split in NAMES]
    five = [*docs[0][:2], *docs[1][:2], docs[2][0]]
    rows = [row | {"doc": five[place % 5]} for place, row in enumerate(triples(20))]
    write_parquet(tmp_path / "in.parquet", rows)
    write_parquet(tmp_path / "own.parquet", triples(30, 1))
    (tmp_path / "recipe.toml").write_text(
        '[[input]]\npaths = "in.parquet"\n[[input]]\npaths = "own.parquet"\nsplit = "test"\nconstant = {doc = "own"}'
    )
    summary = build(recipe=tmp_path / "recipe.toml", out=tmp_path / "out", split=SHARES, split_by="doc")
    (warning,) = summary["warnings"]
    assert "train 40.0% for 70%, validation 40.0% for 20%, test 20.0% for 10%" in warning
    assert summary["document_overlap"] == 0


@pytest.mark.usefixtures("without_beam")
@pytest.mark.parametrize(("count", "systems"), [(60, 1), (400, 2), (3000, 10)])
def test_chance_is_not_worth_a_warning(tmp_path, count, systems):
    for seed in range(8):
        source = write_parquet(tmp_path / "in.parquet", triples(count, seed, systems))
        summary = build(source, tmp_path / "out", split=SHARES)
        assert summary["warnings"] == [] and "document_overlap" not in summary


@pytest.mark.usefixtures("without_beam")
@pytest.mark.parametrize("as_name", [str, int])
def test_documents_in_several_splits_are_counted_within_their_pairs(tmp_path, tercet, hash_ranges, as_name):
    splits = {}
    for seed, lp in enumerate(["en-de", "cs-uk"]):
        rows = [row | {"lp": lp, "Doc": as_name(place // 4)} for place, row in enumerate(triples(120, seed))]
        write_parquet(tmp_path / f"in/{lp}.parquet", [*rows, *(row | {"Doc": None} for row in rows)])
        for row in rows:
            splits.setdefault((lp, row["Doc"]), set()).add(split_of(row["src"]))
    expected = sum(len(found) > 1 for found in splits.values())
    summary = build(tmp_path / "in", tmp_path / "out", split=SHARES)
    assert 0 < expected < len(splits) and (summary["document_overlap"], summary["overlap"]) == (expected, 0)
    shown = tercet("build", tmp_path / "in", "-o", tmp_path / "out", "--split", SHARES).err
    assert f"documents   {expected} in more than one split" in shown
