"""Gates, the report and `inspect` name the file and line to mend, and what is wrong there."""

import json
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline import build
from tests.publishing.pages import text_of
from tests.ratings.material import error, write_lines, write_tsv
from tests.support import read_rejects, triples, write_parquet
from transforms import GateError
from transforms.rows.excerpts import abridged, around_damage

pytestmark = pytest.mark.usefixtures("without_beam")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def failed_gates(*inputs, **options):
    with pytest.raises(GateError) as failure:
        build(*inputs, out="out", **options)
    return failure.value.summary["failed_gates"]


def blanked(rows, **places):
    for column, chosen in places.items():
        for place in chosen:
            rows[place][column] = " "
    return rows


@pytest.mark.parametrize("packed", [False, True])
def test_each_file_has_its_own_reasons_and_examples(tmp_path, monkeypatch, packed):
    monkeypatch.setattr("pipeline.planning.units.FEW_SOURCES", 1 if packed else 100)
    write_tsv("in/a.tsv", blanked(triples(100, 1), src=range(3)))
    write_tsv("in/b.tsv", blanked(triples(100, 2), src=[0], ref=range(24, 84)))
    of_file, of_build = failed_gates("in")
    assert of_file.startswith("61 of 100 rows of in/b.tsv were rejected")
    assert "(60 as blank_text, first at in/b.tsv, line 26 (record 24): ref is empty or whitespace; " in of_file
    assert of_file.endswith("; 1 as blank_text, first at in/b.tsv, line 2 (record 0): src is empty or whitespace)")
    assert of_build == "64 of 200 rows of the build were rejected (32%), over --max-reject-rate 0.1"
    of_b, of_a = text_of(tmp_path / "out/.tercet/failed", "rejects").split(" in/a.tsv blank_text ")
    assert "in/b.tsv blank_text in 1 row: src is empty or whitespace in/b.tsv, line 2 (record 0)" in of_b
    assert "in 60 rows, such as: ref is empty or whitespace in/b.tsv, line 26 (record 24)" in of_b and "2-24!" in of_b
    assert of_a.startswith("in 3 rows, such as: src is empty or whitespace in/a.tsv, line 2") and "1-0!" in of_a


def test_aligned_text_blames_the_file_that_holds_the_value(tmp_path, tercet):
    rows = triples(30, systems=1)
    rows[4]["src"], rows[9]["score"], rows[14]["ref"] = "", "n/a", " "
    files = {
        name: str(write_lines(f"{name}.txt", [str(row[name]) for row in rows])) for name in ("src", "ref", "score")
    }
    files["hyp"] = str(write_lines("hyp.txt", [row["hyp"] for row in rows]))
    places = [
        f"{name}.txt, line {row + 1} (record {row} of hyp.txt)" for name, row in [("src", 4), ("score", 9), ("ref", 14)]
    ]
    summary = build(out="out", mode="train", **files)
    assert summary["first_places"] == {"blank_text": places[0], "bad_score": places[1]}
    told, listed = text_of(tmp_path / "out", "rejects"), tercet("inspect", "out", "--rejects").out
    assert all(place in told and place in listed for place in places) and "hyp.txt, line" not in told + listed
    assert tercet("inspect", "out", "--origin", "hyp.txt:9").out.startswith(f"{places[1]} was rejected as bad_score")
    (gate,) = failed_gates(mode="train", max_reject_rate=0, **files)
    assert f"first at {places[0]}: src is empty" in gate and gate.endswith("'n/a'; 1 for other causes)")


def test_systems_that_share_a_bad_source_fail_the_gate_together():
    for name in "abcdefg":
        write_lines(f"systems/{name}.txt", ["x", "y"])
    files = {"hyp": "systems/*.txt", "src": str(write_lines("src.txt", ["a", ""])), "input_format": "src"}
    of_files, _ = failed_gates(max_reject_rate=0, **files)
    assert "too many of systems/b.txt and 5 more (1 as blank_text, first at src.txt, line 2" in of_files


def test_a_gate_on_no_rows_names_the_skipped_files(tmp_path):
    (tmp_path / "a.parquet").write_bytes(b"PAR1")
    assert failed_gates("a.parquet", skip_bad_files=True)[0].endswith("0 read, after skipping a.parquet")


def test_in_an_mqm_file_the_record_at_fault_is_shown_before_those_that_go_with_it(tmp_path):
    records = [error(system, 0, "r", "Das Boot") for system in ("human", "a")] + [error("a", 1, "r", "Ein Haus")]
    records += [error("b", 0, "r", "<v>Der</v> Boot", "Style", severity) for severity in ("Minor", "Majr")]
    summary = build(write_tsv("mqm.tsv", records), "out", reference="human")
    assert summary["first_places"]["bad_rating"] == "mqm.tsv, line 6 (record 4)"
    told = text_of(tmp_path / "out", "rejects")
    assert "severity 'majr' has no weight" in told and "--reference names has no usable text for this segment" in told


def test_with_candidates_and_references_the_line_is_that_of_the_blamed_file(tmp_path):
    write_lines("hyp.txt", [f"Satz {number}" for number in range(12)])
    write_lines("src.txt", ["a", "b", "", "d"])
    write_lines("ref0.txt", ["a", "b", "c", "d"])
    (tmp_path / "ref1.txt").write_bytes(b"a\nb\nc\nd\xff\n")
    summary = build(
        out="out", hyp="hyp.txt", src="src.txt", ref=["ref0.txt", "ref1.txt"], candidates=3, encoding="utf-8"
    )
    assert summary["first_places"] == {
        "blank_text": "src.txt, line 3 (record 6 of hyp.txt)",
        "invalid_utf8": "ref1.txt, line 4 (record 9 of hyp.txt)",
    }


def test_a_records_number_is_never_shown_as_a_line(tmp_path, tercet):
    write_tsv("in/a.tsv", blanked(triples(30), src=[24]))
    write_parquet(tmp_path / "in/b.parquet", blanked(triples(30), src=[7]))
    built = tercet("build", "in", "-o", "out").err
    for told in (text_of(tmp_path / "out", "rejects"), tercet("inspect", "out", "--rejects").out):
        assert "in/a.tsv, line 26 (record 24)" in told and "in/b.parquet, record 7" in told and ".tsv:" not in told
    assert "such as in/a.tsv, line 26 (record 24): src is empty" in built


def test_every_failed_gate_is_told_and_the_advice_works(tmp_path, tercet):
    source = write_parquet(tmp_path / "in.parquet", triples(40))
    build(source, "my out")
    write_parquet(source, blanked(triples(40), src=range(25)))
    with pytest.raises(GateError) as failure:
        build(source, "my out", min_rows=30)
    told = text_of(tmp_path / "my out/.tercet/failed", "gates")
    for flag in ("--min-rows", "--max-reject-rate", "--max-shrink"):
        assert flag in told and flag in str(failure.value)
    advice = text_of(tmp_path / "my out/.tercet/failed", "rejects").split("To list them all: tercet ")[1]
    listed = tercet(*shlex.split(advice.split(f" {source}")[0]), "--json")
    assert json.loads(listed.out)["count"] == 25


def test_a_gate_on_special_tokens_hides_no_other(tmp_path):
    rows = [row | {"src": f"{row['src']} </s> more"} for row in triples(20)]
    special, truncated = failed_gates(write_parquet(tmp_path / "in.parquet", rows), max_len=32, max_truncated_rate=0)
    assert "--special-tokens" in special and "--max-truncated-rate" in truncated


@pytest.mark.parametrize("options", [{}, {"standardize": "lp"}])
def test_a_long_example_is_whole_characters_and_its_message_has_the_value(tmp_path, options):
    long = "あ" * 300
    rows = [{"lp": "ja-en", "src": long, "score": score, "hyp": f"x{long}"} for score in (1, "sehr gut", 2)]
    build(write_tsv("in.tsv", rows), "out", mode="train", input_format="src", **options)
    told = text_of(tmp_path / "out", "rejects")
    assert "score is not a finite number: 'sehr gut'" in told and "あ … あ" in told and "\\x" not in told


def test_a_score_that_the_mode_does_not_need_is_not_judged_for_being_standardized():
    rows = [row | {"score": "n/a" if place % 2 else place} for place, row in enumerate(triples(10))]
    assert build(write_tsv("in.tsv", rows), "out", standardize="lp")["counts"]["written"] == 10


def test_messages_quote_each_rows_own_value(tmp_path):
    spans = [[], [], [], [], [{"start": 0, "end": 1, "severity": "minor"}, {"start": 2, "end": 9, "severity": "major"}]]
    columns = {
        "src": [b"a", "ü".encode() * 99 + b"\xdfe" + b"n" * 99, b"a", b"a", b"a"],
        "hyp": ["Haus"] * 5,
        "score": ["1", "1", "inf", "w" * 99, "1"],
        "spans": spans,
    }
    build(write_parquet(tmp_path / "in.parquet", columns), "out", mode="train", input_format="src", token_labels=True)
    assert [reject["message"].split(";")[0] for reject in read_rejects("out")] == [
        f"src is not valid UTF-8: '…{'ü' * 20}\\xdfe{'n' * 18}…'",
        "score is not a finite number: 'inf'",
        f"score is not a finite number: '{'w' * 20} … {'w' * 20}'",
        "spans does not fit hyp: 2 to 9, in 4 characters",
    ]


@given(st.text(st.characters(codec="utf-8", exclude_characters="\\")), st.integers(2, 30))
def test_only_damage_is_shown_as_an_escape(text, most):
    assert "\\x" not in abridged(text.encode(), most)
    assert around_damage(text.encode() + b"\xff" + text.encode()).count("\\x") == 1
