"""The figures of language pairs, systems and raters, in the manifest and in the report."""

import random
import statistics

import apache_beam as beam
import pyarrow as pa
import pytest

from pipeline import build, open_dataset
from pipeline.beam import WriteDataset
from tests.publishing.pages import table_of, text_of
from tests.ratings.material import write_tsv
from tests.support import read_split, triples, write_parquet
from transforms.beam import PrepareTriples

pytestmark = pytest.mark.usefixtures("without_beam")
UNKNOWN_ID, UNKNOWN_TEXT = 3, "\U00013000"


def mixed_rows(seed, count=300):
    generator, rows = random.Random(seed), triples(count, seed)
    for row in rows:
        row |= {"lp": generator.choice(["en-de", "de-fr", None]), "system": generator.choice("abc")}
        odd = ["", " \u3000", row["src"], f"{row['ref']} ", f"{UNKNOWN_TEXT} und {UNKNOWN_TEXT}", None]
        row["hyp"] = generator.choice([row["hyp"]] * 6 + odd)
    return rows


def figures_of(rows):
    scores = [row["score"] for row in rows]
    return {
        "written": len(rows),
        "truncated": sum(row["truncated"] for row in rows),
        "tokens": sum(len(row["input_ids"]) for row in rows),
        "unknown": sum(row["input_ids"].count(UNKNOWN_ID) for row in rows),
        "empty": sum(not row["hyp"].strip() for row in rows),
        "src_copies": sum(row["hyp"].strip() == row["src"] for row in rows),
        "ref_copies": sum(row["hyp"].strip() == row["ref"] for row in rows),
        "score": {
            "rows": len(rows),
            "mean": pytest.approx(statistics.mean(scores), abs=1e-5),
            "spread": pytest.approx(statistics.pstdev(scores), abs=1e-5),
            "least": min(scores),
            "most": max(scores),
        },
    }


def assert_figures_are_the_rows(out):
    rows, stats = read_split(out).to_pylist(), open_dataset(out).manifest["stats"]
    assert stats["pairs"].keys() == stats["systems"].keys() == {"en-de", "de-fr", ""}
    for pair, entry in stats["pairs"].items():
        own = [row for row in rows if (row["lp"] or "") == pair]
        assert entry == figures_of(own)
        assert stats["systems"][pair] == {
            name: figures_of([row for row in own if row["system"] == name]) for name in "abc"
        }
    assert stats["totals"]["empty_hyp"] == figures_of(rows)["empty"] > 0


@pytest.mark.parametrize("seed", range(3))
def test_the_figures_are_those_of_the_written_rows(tmp_path, seed):
    for number in range(3):
        write_parquet(tmp_path / f"in/{number}.parquet", mixed_rows(3 * seed + number), row_group_size=70)
    build(tmp_path / "in", tmp_path / "out", mode="train", max_len=64, keep_text=True, max_reject_rate=1)
    assert_figures_are_the_rows(tmp_path / "out")


@pytest.mark.parametrize("keep_text", [True, False])
def test_a_users_pipeline_tells_of_texts_only_if_it_keeps_them(tmp_path, keep_text):
    options, out = {"mode": "train", "max_len": 64, "keep_text": keep_text}, tmp_path / "out"
    with beam.Pipeline("FnApiRunner") as pipeline:
        prepare = PrepareTriples(**options)
        _ = pipeline | beam.Create(mixed_rows(0)) | prepare | WriteDataset(out, prepare, max_reject_rate=1)
    assert ("Empty" in table_of(out, "pairs")["en-de"]) == keep_text
    if keep_text:
        assert_figures_are_the_rows(out)


@pytest.mark.parametrize(
    "change",
    [
        lambda batch: batch.drop_columns("hyp").append_column("hyp", pa.nulls(len(batch), pa.string())),
        lambda batch: batch.drop_columns("hyp").append_column("hyp", pa.array(range(len(batch)))),
        lambda batch: batch.append_column("hyp", batch["src"]),
        lambda batch: batch.drop_columns("lp").append_column("lp", batch["lp"].dictionary_encode()),
    ],
)
def test_columns_that_a_users_pipeline_has_changed_raise_no_alarm(tmp_path, change):
    with beam.Pipeline("FnApiRunner") as pipeline:
        prepare = PrepareTriples(keep_text=True)
        prepared = pipeline | beam.Create([pa.RecordBatch.from_pylist(triples(200))]) | prepare
        changed = {"valid": prepared.valid | beam.Map(change), "rejects": prepared.rejects}
        _ = changed | WriteDataset(tmp_path / "out", prepare)
    manifest = open_dataset(tmp_path / "out").manifest
    assert not manifest["warnings"] and manifest["stats"]["pairs"]["en-de"]["written"] == 200


def test_too_many_systems_count_together_and_their_pairs_stay_apart(tmp_path, monkeypatch):
    monkeypatch.setattr("transforms.rows.groups.MAX_GROUPS", 5)
    rows = [row | {"lp": pair} for pair in ("en-de", "de-fr") for row in triples(8, systems=4)]
    build(write_parquet(tmp_path / "in.parquet", rows), tmp_path / "out")
    table = table_of(tmp_path / "out", "systems")
    assert {name: cells["Rows"] for name, cells in table.items()} == {"de-fr (many)": "8", "en-de (many)": "8"}


@pytest.mark.parametrize(
    "kind",
    [pa.int8(), pa.float16(), pa.bool_(), pa.date32(), pa.decimal128(22), pa.binary(), pa.null(), pa.list_(pa.int32())],
)
def test_a_system_column_of_any_type(tmp_path, kind):
    values = pa.array([0, 0, 1, None, 1], pa.int32())
    if kind == pa.null() or pa.types.is_list(kind):
        systems, expected = pa.nulls(5, kind), []
    else:
        systems, expected = (values.cast(pa.string()) if kind == pa.binary() else values).cast(kind), [1, 2, 2]
    source = write_parquet(tmp_path / "in.parquet", {"src": ["a"] * 5, "hyp": ["b"] * 5, "system": systems})
    build(source, tmp_path / "out", input_format="src")
    found = open_dataset(tmp_path / "out").manifest["stats"].get("systems", {"": {}})[""]
    assert sorted(entry["written"] for entry in found.values()) == expected


def test_the_tables_show_them(tmp_path):
    rows = [row | {"score": float(place // 2 % 2)} for place, row in enumerate(triples(40))]
    rows[1]["hyp"], rows[3]["hyp"], rows[5]["hyp"], rows[7]["hyp"] = "", " ", UNKNOWN_TEXT, "lang " * 600
    build(write_parquet(tmp_path / "in.parquet", rows), tmp_path / "out", mode="train")
    systems = table_of(tmp_path / "out", "systems")
    assert list(systems) == ["en-de system1", "en-de system0"]
    scores = {"Rows": "20", "Mean score": "0.50", "Spread": "0.50", "Range": "0 to 1"}
    assert systems["en-de system0"].items() >= (scores | {"Empty": "0", "Truncated": "0", "Unknown ids": "0"}).items()
    assert systems["en-de system1"].items() >= (scores | {"Empty": "!2 10.0%", "Truncated": "!1 5.0%"}).items()
    assert systems["en-de system1"]["Unknown ids"].startswith("1 ")
    assert table_of(tmp_path / "out", "pairs")["en-de"]["Empty"] == "!2 5.0%"


@pytest.mark.parametrize(("column", "section"), [("lp", "pairs"), ("system", "systems")])
def test_a_table_that_is_cut_keeps_and_marks_the_worst(tmp_path, column, section):
    def rows_of(name, count, change=lambda row: {}):
        return [row | {column: name} | change(row) for row in triples(count, systems=1)]

    rows = [row for number in range(50) for row in rows_of(f"large{number}", 100)]
    rows[0]["hyp"] = UNKNOWN_TEXT  # Too few to stand out, but the most of any.
    rows += rows_of("low", 6, lambda row: {"score": row["score"] - 3})
    rows += rows_of("empty", 3, lambda _: {"hyp": ""})
    rows += rows_of("long", 2, lambda _: {"hyp": "lang " * 600})
    rows += rows_of("wild", 1, lambda _: {"score": -999})
    build(write_parquet(tmp_path / "in.parquet", rows), tmp_path / "out", mode="train")
    table = {
        name.removeprefix("en-de ").split()[0]: cells for name, cells in table_of(tmp_path / "out", section).items()
    }
    assert len(table) == 40 and "14 more are in manifest.json" in text_of(tmp_path / "out", section)
    assert set(list(table)[:4]) == {"low", "empty", "long", "wild"}
    worst = {"low": "Mean score", "empty": "Empty", "long": "Truncated", "wild": "Range", "large0": "Unknown ids"}
    assert all(table[name][title].startswith("!") for name, title in worst.items())


def test_raters_have_a_table_and_one_on_another_scale_is_named(tmp_path):
    generator, rows = random.Random(0), triples(60)
    given = {
        "Ada": [generator.randint(40, 100) for _ in rows],
        "Ben": [generator.randint(30, 100) for _ in rows],
        "Cy": [generator.randint(1, 5) for _ in rows],
        "Di": [70] * len(rows),
    }
    ratings = [
        {"system": row["system"], "segment_id": row["segment_id"], "rater": rater, "score": score}
        for rater, scores in given.items()
        for row, score in zip(rows, scores, strict=True)
    ]
    source, out = write_parquet(tmp_path / "in.parquet", rows), tmp_path / "out"
    (warning,) = build(source, out, ratings=write_tsv(tmp_path / "ratings.tsv", ratings))["warnings"]
    assert "the rater Cy seem to be on another scale: 1 to 5" in warning.replace("en-de ", "")
    table = {name.removeprefix("en-de "): cells for name, cells in table_of(out, "raters").items()}
    assert list(table) == ["Cy other scale", "Di", "Ada", "Ben"] and table["Di"]["Spread"] == "!0.0"
    assert table["Ada"] == {
        "Ratings": "60",
        "Mean score": f"{statistics.mean(given['Ada']):.1f}",
        "Spread": f"{statistics.pstdev(given['Ada']):.1f}",
        "Range": f"{min(given['Ada'])} to {max(given['Ada'])}",
    }
    assert not build(source, out, ratings=tmp_path / "ratings.tsv", standardize="rater")["warnings"]
    assert len(table_of(out, "raters")) == 4
