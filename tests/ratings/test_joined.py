"""Ratings in files of their own, joined to an input."""

import json
import statistics
from pathlib import Path

import pytest

from pipeline import build, open_dataset
from tests.ratings.material import (
    OUTPUTS,
    SOURCES,
    built,
    esa,
    marked,
    nonzero,
    scores,
    write_esa,
    write_lines,
    write_tsv,
    write_wmt_folder,
)
from tests.support import read_rejects, read_split, write_parquet
from transforms import ConfigError, GateError

pytestmark = pytest.mark.usefixtures("without_beam")


@pytest.fixture(autouse=True)
def wmt_folder(in_a_folder_of_its_own):
    write_wmt_folder()


def rating(system, segment, score, **others):
    return {"system": system, "segment_id": segment, "score": score, **others}


def table_rows(**others):
    return [
        {"system": system, "segment_id": segment, "src": SOURCES[segment], "hyp": hyp, **others}
        for system, lines in OUTPUTS.items()
        for segment, hyp in enumerate(lines)
    ]


TABLE = [rating("alpha", 0, 80, rater="ann"), rating("alpha", 0, 60, rater="bo"), rating("beta", 3, 10, rater="ann")]


def test_a_table_rates_a_wmt_folder_and_a_table_alike():
    write_tsv("ratings.tsv", [*TABLE, rating("gamma", 1, 5, rater="ann")])
    for inputs in ("txt", write_parquet(Path("rows.parquet"), table_rows())):
        summary, rows = built(inputs, ratings="ratings.tsv")
        assert scores(rows) == scores(rows, "score") == {("alpha", 0): 70, ("beta", 3): 10}
        assert scores(rows, "raters") == {("alpha", 0): 2, ("beta", 3): 1}
        assert rows["beta", 3]["hyp"] == OUTPUTS["beta"][3]
        assert rows["beta", 3]["spans"] is None  # Nothing is known of its errors.
        assert nonzero(summary["counts"]) == {"read": 8, "written": 2, "unrated": 6}
        assert nonzero(summary["ratings"]) == {"read": 4, "used": 3, "unmatched": 1}
        assert any("gamma" in note for note in summary["notes"])


def test_unrated_rows_are_written_where_no_score_is_needed():
    _, rows = built("txt", ratings=write_tsv("ratings.tsv", TABLE), mode="inference")
    assert list(scores(rows).values()) == [70, *[None] * 6, 10]


@pytest.mark.parametrize(
    "text",
    [
        "SYSTEM;Segment_ID;Score\r\nalpha;0;70,5\r\n\r\nbeta;3;10,0\r\n",
        "\ufeffsystem,seg_id,score\n alpha ,0.0,70.5\nbeta,03,10\n,,\n",
        "lp,system,segment_id,score\nEN-DE,Alpha,0,70.5\nen-de,BETA,3,10",
        "Ratings of March\nsystem,segment_id,score\nalpha,0,70.5\nbeta,3,10",
    ],
)
def test_a_table_as_people_save_it(text):
    Path("ratings.csv").write_bytes(text.encode())
    summary, rows = built("txt", ratings="ratings.csv")
    assert scores(rows) == {("alpha", 0): 70.5, ("beta", 3): 10}
    assert nonzero(summary["ratings"]) == {"read": 2, "used": 2}


def test_appraises_export():
    records = [
        esa("ann", "beta", 2, 40, [(22, 28, "major"), (7, 8, "undecided"), ("missing", "missing", "minor")], ended=9),
        esa("ann", "beta", 2, 99, ended=5),
        esa("bo", "beta", 2, 60),
        esa("ann", "alpha", 0, 1, kind="BAD"),
        esa("ann", "ende-tutorial1", 0, 1),
        esa("ann", "alpha", 1, 1, doc="harbour#dup"),
        esa("ann", "alpha", 1, 1, doc="canary"),
    ]
    summary, rows = built("txt", ratings=write_esa("esa.csv", records))
    assert scores(rows) == {("beta", 2): 50}
    assert marked(rows["beta", 2]) == [("Quadrat", "major"), ("🌨", "undecided"), ("", "minor")]
    assert rows["beta", 2]["spans"][2]["start"] == len(OUTPUTS["beta"][2])
    assert nonzero(summary["ratings"]) == {"read": 7, "used": 2, "control": 4, "superseded": 1}


def test_a_later_wave_supersedes_an_earlier_one():
    write_esa("wave1.csv", [esa("ann", "beta", 0, 30, ended=7)])
    write_esa("wave2.csv", [esa("ann", "beta", 0, 20, ended=3)])
    assert scores(built("txt", ratings="wave*.csv")[1]) == {("beta", 0): 30}


def test_a_span_outside_its_text_is_a_reject():
    write_esa("esa.csv", [esa("ann", "alpha", 0, 50, [(3, 400, "major")]), esa("ann", "alpha", 1, 50)])
    assert list(built("txt", ratings="esa.csv")[1]) == [("alpha", 1)]
    assert [(one["origin_row"], one["reason"]) for one in read_rejects("out")] == [(0, "bad_span")]


def test_tags_keep_their_spans_beside_ratings_that_are_only_scores():
    write_lines("beta.tags", ["OK", "BAD OK OK", "OK", "OK OK BAD"])
    write_tsv("ratings.tsv", [rating("beta", segment, 5) for segment in (1, 2, 3)])
    files = {"src": "txt/sources/en-de.txt", "hyp": "txt/system-outputs/en-de/beta.txt", "tags": "beta.tags"}
    _, rows = built(None, **files, ratings="ratings.tsv", token_labels=True)
    assert [marked(row) for row in rows.values()] == [[("Er", "major")], [("es.", "major")]]
    (reject,) = read_rejects("out")
    assert (reject["origin_row"], reject["reason"], "tag" in reject["message"]) == (2, "bad_span", True)


def test_appraises_export_saved_with_decimal_commas():
    Path("esa.csv").write_text("ann;alpha;0;TGT;eng;deu;50;harbour;FALSE;[];1,5;2,5\n")
    assert scores(built("txt", ratings="esa.csv")[1]) == {("alpha", 0): 50}


def test_ids_that_are_no_numbers_match_exactly():
    rows = [{"system": "a", "segment_id": name, "src": "Snow.", "hyp": name} for name in ("aB", "Ab", "7")]
    write_tsv("ratings.tsv", [rating("a", "Ab", 1), rating("a", 7, 2)])
    build(write_parquet(Path("rows.parquet"), rows), "out", input_format="src", ratings="ratings.tsv")
    assert read_split("out")["score"].to_pylist() == [None, 1, 2]


def test_a_score_file():
    lines = [f"{system}\t{score}" for system in ("beta", "alpha") for score in (len(system), "None", -0.5, "None")]
    summary, rows = built("txt", ratings=write_lines("en-de.mqm.seg.score", lines))
    assert scores(rows) == {("alpha", 0): 5, ("alpha", 2): -0.5, ("beta", 0): 4, ("beta", 2): -0.5}
    assert nonzero(summary["ratings"]) == {"read": 4, "used": 4}
    with pytest.raises(ConfigError, match="has 3 lines for system beta"):
        built("txt", ratings=write_lines("en-de.mqm.seg.score", lines[1:]))
    with pytest.raises(ConfigError, match="for each sys"):
        built("txt", ratings=write_lines("en-de.mqm.sys.score", ["alpha 1"]))
    with pytest.raises(ConfigError, match="both rate segment 0"):
        built("txt", ratings=[write_lines(f"en-de.{name}.seg.score", lines) for name in ("mqm", "wmt-z")])


def test_rating_files():
    def found(start, end, severity, score, in_source=False):
        where = {"start": start, "end": end, "is_source_error": in_source}
        return where | {"category": "fluency", "severity": severity, "score": score}

    errors = json.dumps({"errors": [found(0, 3, "major", 5), found(0, 9, "minor", 1, in_source=True)]})
    write_lines("en-de.mqm.rater1.seg.rating", [f"beta\t{errors}\tann", *["beta\tNone"] * 3])
    write_lines("en-de.mqm.rater2.seg.rating", [*['beta\t{"errors": []}'] * 2, *["beta\tNone"] * 2])
    _, rows = built("txt", ratings="*.rating")
    assert scores(rows) == {("beta", 0): -3, ("beta", 1): 0}
    assert [marked(row) for row in rows.values()] == [[("Das", "major")], []]


def test_lines_that_are_off_by_one_stop_the_build():
    shifted = [esa("ann", "alpha", line + 1, 50, doc="harbour") for line in (0, 1)]
    with pytest.raises(ConfigError, match=r"'harbour'.*'winter'.*off by one"):
        built("txt", ratings=write_esa("esa.csv", shifted))
    with pytest.raises(ConfigError, match=r"1 to 4.*0 to 3.*off by one"):
        built("txt", ratings=write_tsv("ratings.tsv", [rating("alpha", line + 1, 50) for line in range(4)]))


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([rating("alpha", segment, 1) for segment in (0, 70, 80)], "another test set"),
        ([rating("alpha", 0, "good")], "line 2: its score is not"),
        ([rating("gamma", 0, 1)], "they rate en-de gamma"),
        ([rating("alpha", 0, 1, lp="en-cs")], "they rate en-cs alpha"),
        ([rating("alpha", 0, "good" if row else 1, rater=row) for row in range(20)], r"19 of 20 ratings.*line 3"),
    ],
)
@pytest.mark.parametrize("mode", ["train", "inference"])
def test_ratings_that_do_not_fit_fail_the_gate(records, message, mode):
    with pytest.raises(GateError, match=message):
        built("txt", ratings=write_tsv("ratings.tsv", records), mode=mode)
    assert not Path("out/manifest.json").exists()


def test_a_file_without_ratings_fails_the_gate():
    with pytest.raises(GateError, match="no rating"):
        built("txt", ratings=write_lines("ratings.csv", ["system,segment_id,score"]), mode="inference")


def test_a_bad_rating_is_counted_and_named():
    summary, rows = built("txt", ratings=write_tsv("ratings.tsv", [*TABLE, rating("beta", 3, "<b>", rater="bo")]))
    assert (rows["beta", 3]["raters"], summary["ratings"]["rejected"]) == (1, 1)
    assert "ratings.tsv, line 5" in summary["warnings"][0]


def test_several_pairs_need_an_lp_on_both_sides():
    write_wmt_folder(pair="en-nl")
    with pytest.raises(ConfigError, match="no lp, but the input has several"):
        built("txt", ratings=write_tsv("ratings.tsv", TABLE))
    write_tsv("rated/en-nl.tsv", TABLE)
    assert set(scores(built("txt", ratings="rated/{lp}.tsv")[1], "lp").values()) == {"en-nl"}
    write_tsv("rated/en-de.tsv", TABLE)
    with pytest.raises(ConfigError, match="no lp, but its ratings have several"):
        built(write_parquet(Path("rows.parquet"), table_rows()), ratings="rated/{lp}.tsv")


def test_two_translations_under_one_key_stop_the_build():
    rows = table_rows()
    write_parquet(Path("rows.parquet"), [*rows, rows[0] | {"hyp": "Ein anderer Satz."}])
    with pytest.raises(ConfigError, match="different translations"):
        built("rows.parquet", ratings=write_tsv("ratings.tsv", TABLE))


def test_the_references_ratings_stay_out_of_the_z_scores():
    write_lines("txt/system-outputs/en-de/refA.txt", OUTPUTS["alpha"])
    values = {("alpha", 0): 10, ("alpha", 1): 20, ("beta", 0): 60, ("refA", 0): 100}
    write_tsv("ratings.tsv", [rating(*key, score, rater="ann") for key, score in values.items()])
    _, rows = built("txt", ratings="ratings.tsv", standardize="rater")
    spread = statistics.stdev([10, 20, 60])
    assert scores(rows, "score") == pytest.approx({key: (score - 30) / spread for key, score in values.items()})
    assert scores(rows) == values


def test_standardizing_a_plain_table():
    given = [("en-de", "ann", 1), ("en-de", "ann", 3), ("en-de", "bo", 8), ("en-nl", "ann", 0.1), ("en-nl", "ann", 0.1)]
    rows = [{"lp": lp, "rater": rater, "score": score, "raw_score": 7.0} for lp, rater, score in given]
    rows.append(rows[0] | {"score": None})
    write_parquet(Path("rows.parquet"), [row | {"src": "Snow.", "hyp": "Schnee."} for row in rows])
    spread = statistics.stdev([1, 3, 8])
    for by, expected in {"rater": [-(0.5**0.5), 0.5**0.5, 0], "lp": [-3 / spread, -1 / spread, 4 / spread]}.items():
        summary = build("rows.parquet", "out", input_format="src", mode="train", standardize=by)
        table = read_split("out").to_pydict()
        assert table["score"] == pytest.approx([*expected, 0, 0])
        assert (table["raw_score"], table["raw_score_input"]) == ([1, 3, 8, 0.1, 0.1], [7] * 5)
        assert summary["reasons"] == {"missing_label": 1}


def test_standardizing_by_rater_needs_raters():
    with pytest.raises(ConfigError, match="names no rater"):
        built("txt", ratings=write_tsv("ratings.tsv", [rating("alpha", 0, 1)]), standardize="rater")
    write_parquet(Path("rows.parquet"), [*table_rows(score=1, rater="ann"), *table_rows(score=2, rater=" ")])
    with pytest.raises(ConfigError, match=r"rows.parquet, record 8 names no rater"):
        built("rows.parquet", standardize="rater")


def test_a_table_with_two_scores_needs_a_choice():
    write_tsv("ratings.tsv", [rating("alpha", 0, 0.5, raw_score=80)])
    with pytest.raises(ConfigError, match="both score and raw_score"):
        built("txt", ratings="ratings.tsv")
    for name, expected in (("score", 0.5), ("raw_score", 80)):
        assert scores(built("txt", ratings="ratings.tsv", column={"score": name})[1]) == {("alpha", 0): expected}


def test_a_system_that_is_its_own_reference_is_named():
    write_lines("txt/system-outputs/en-de/refA.txt", OUTPUTS["alpha"])
    assert any("en-de refA" in note and "itself" in note for note in build("txt", "out")["notes"])
    split = open_dataset("out")["train"]
    assert split.export_scores([1] * 12, "systems", "s.tsv").tables["s.tsv"]["system"].to_pylist() == ["alpha", "beta"]
    split.export_scores([1] * 12, "mt-metrics-eval", "wmt", name="M")
    assert Path("wmt/metric-scores/en-de/M-refA.sys.score").read_text().split()[::2] == ["alpha", "beta"]
