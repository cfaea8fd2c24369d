"""Small files that are prepared together give what they give one by one."""

import csv
import json
import random

import pyarrow as pa
import pytest

from pipeline import build
from pipeline.workers import joining
from tests.ratings.material import error, write_tsv
from tests.support import read_rejects, read_split, triples, write_parquet
from transforms import ConfigError

pytestmark = pytest.mark.usefixtures("without_beam")

FLAWS = [
    {"hyp": None},
    {"hyp": ""},
    {"src": " "},
    {"ref": None},
    {"score": None},
    {"src": "an </s> inside"},
    {"hyp": "lang " * 90},
    {"lp": "de-fr"},
    {"system": None},
]


def dirty_rows(generator):
    """Few seeds make them, so files repeat each other's rows."""
    rows = triples(generator.choice([1, 4, 9, 120]), seed=generator.randrange(6))
    if len(rows) > 100 and generator.random() < 0.5:  # Misaligned.
        rows = [row | {"hyp": other["hyp"]} for row, other in zip(rows, reversed(rows), strict=True)]
    return [
        row | generator.choice(FLAWS) if place and generator.random() < 0.2 else row for place, row in enumerate(rows)
    ]


def write_file(stem, kind, rows, generator):
    path = stem.with_suffix(f".{kind}")
    if kind == "parquet":
        write_parquet(path, pa.Table.from_pylist(rows)[: generator.choice([0, 200, 200, 200])].to_pydict())
    elif kind == "csv":
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    else:
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    if kind != "parquet" and generator.random() < 0.3:
        path.write_bytes(path.read_bytes().replace(b"rain", b"r\xffin", 1) + b'{"broken\n')


def write_dirty_folder(folder, generator, change=lambda row: row):
    folder.mkdir()
    for run, kind in enumerate(generator.sample(["parquet", "csv", "jsonl"] * 2, 6)):
        extra = generator.choice([{}, {"doc": "harbour"}])
        for number in range(4):
            rows = [change(row | extra) for row in dirty_rows(generator)]
            write_file(folder / f"{run}-{number}", kind, rows, generator)
    return folder


@pytest.fixture
def same_either_way(tmp_path, monkeypatch):
    """Builds with a unit for each file and with packs, and gives the manifest that they agree on."""

    def outcome(inputs, out, options):
        build(inputs, out, max_reject_rate=1, **options)
        manifest = json.loads((out / "manifest.json").read_text())
        rows = {name: read_split(out, name).to_pylist() for name in manifest["splits"]}
        of_files = ("units", "splits", "rejects", "checksum")
        return {name: value for name, value in manifest.items() if name not in of_files}, rows, read_rejects(out)

    def compare(inputs, **options):
        plain = outcome(inputs, tmp_path / "plain", options)
        sizes, join = [], joining.join
        monkeypatch.setattr(joining, "join", lambda batches: sizes.append(len(batches)) or join(batches))
        monkeypatch.setattr("pipeline.planning.units.FEW_SOURCES", 1)
        assert outcome(inputs, tmp_path / "packed", options) == plain
        assert max(sizes) > 1
        return plain[0]

    monkeypatch.chdir(tmp_path)
    return compare


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "options"),
    [
        (0, {"mode": "train", "max_len": 64}),
        (1, {"dedupe": True, "truncation": "reject", "max_len": 100}),
        (2, {"split": "train=0.6,dev=0.4", "input_format": "mixed", "keep_text": True}),
        (3, {"mode": "train", "standardize": "lp", "dedupe": True, "layout": "separate", "special_tokens": "text"}),
    ],
)
def test_dirty_files(tmp_path, same_either_way, seed, options):
    folder = write_dirty_folder(tmp_path / "in", random.Random(seed))
    (folder / "2-1b.parquet").write_bytes(b"PAR1 and no more")
    whole = write_parquet(folder / "3-1b.parquet", triples(9)).read_bytes()
    (folder / "3-1b.parquet").write_bytes(whole[:4] + bytes(40) + whole[44:])  # Only reading it shows the damage.
    manifest = same_either_way("in", skip_bad_files=True, **options)
    assert len(manifest["skipped"]) == 2 and len(manifest["reasons"]) > 2
    assert any("misaligned" in warning for warning in manifest["warnings"])
    assert "special_tokens" in options or any(one.get("with_special_tokens") for one in manifest["inputs"])


def test_the_candidates_of_a_record_stay_in_one_split(tmp_path, same_either_way):
    for number in range(5):
        rows = [
            {"src": row["src"], "hyp": [row["hyp"], None, row["ref"]], "system": ["a", "b", f"c{row['hyp']}"]}
            for row in triples(8, number)
        ]
        write_parquet(tmp_path / f"in/{number}.parquet", rows)
    options = {"candidates": "list", "input_format": "src", "split": "train=0.5,dev=0.5"}
    assert same_either_way("in", **options)["counts"]["rejected"] == 40


def test_mqm_files(same_either_way):
    generator = random.Random(0)
    for rater in range(6):
        records = [
            error(system, segment, f"r{rater}", "<v>Das</v> Boot", "Style", generator.choice(["Major"] * 5 + ["Odd"]))
            for system in "ab"
            for segment in generator.sample(range(20), 5)
        ]
        write_tsv(f"in/{rater}.tsv", records)
    counts = same_either_way("in", mode="train", input_format="src", token_labels=True)["counts"]
    assert counts["merged"] and counts["rejected"]


def test_ratings_in_a_file_of_their_own(tmp_path, same_either_way):
    for number in range(5):
        rows = [
            {"system": f"s{number}", "segment_id": at, "src": row["src"], "hyp": row["hyp"]}
            for at, row in enumerate(triples(6))
        ]
        write_parquet(tmp_path / f"in/{number}.parquet", rows)
    rated = [{"system": f"s{number}", "segment_id": at, "score": at} for number in range(5) for at in range(number)]
    ratings = write_parquet(tmp_path / "ratings.parquet", rated)
    manifest = same_either_way("in", ratings=ratings, mode="train", input_format="src")
    assert [one["counts"]["unrated"] for one in manifest["inputs"]] == [6, 5, 4, 3, 2]


def test_files_keep_their_pairs_when_together_they_have_too_many(tmp_path, same_either_way, monkeypatch):
    monkeypatch.setattr("transforms.rows.groups.MAX_GROUPS", 3)
    for number in range(5):
        write_parquet(tmp_path / f"in/{number}.parquet", [row | {"lp": f"en-x{number}"} for row in triples(4)])
    assert len(same_either_way("in")["stats"]["pairs"]) == 5


def test_an_error_names_the_file_that_causes_it(tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.planning.units.FEW_SOURCES", 1)
    monkeypatch.chdir(tmp_path)
    for name, size in {"a": 1, "b": 2**60 + 1, "c": 3, "d": 0.5}.items():
        write_parquet(tmp_path / f"in/{name}.parquet", [row | {"size": size} for row in triples(2)])
    with pytest.raises(ConfigError, match=r"b\.parquet: column 'size' does not fit"):
        build("in", "out")
