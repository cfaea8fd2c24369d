"""MQM files become a row for each translation."""

import json
import random
import re
import statistics
from collections import defaultdict
from pathlib import Path

import pytest

from pipeline import build
from pipeline.beam import ReadShards
from pipeline.reading.verify import verify
from tests.ratings.material import built, error, marked, nonzero, scores, write_tsv
from tests.support import read_rejects, read_split, write_parquet
from transforms import ConfigError, GateError

pytestmark = pytest.mark.usefixtures("without_beam")

RECORDS = [
    error("alpha", 0, "ann", "<v>Das</v> Fähre ist spät", "Fluency/Grammar", "Major"),
    error("beta", 0, "ann", "Die Fähre ist spät."),
    error("alpha", 0, "ann", "Das Fähre ist <v>spät</v>", "Fluency/Punctuation", "Minor"),
    error("human", 0, "bo", "Die Fähre <v>verspätet</v> sich.", "Style", "Minor"),
    error("alpha", 0, "bo", "Das Fähre ist spät<v> </v>", "Accuracy/Omission", "Minor"),
]


def test_records_become_rows():
    summary, rows = built(write_tsv("mqm.tsv", RECORDS))
    assert scores(rows) == pytest.approx({("alpha", 0): -3.05, ("beta", 0): 0, ("human", 0): -1})
    assert [row["origin_row"] for row in rows.values()] == [0, 1, 3]
    assert (rows["alpha", 0]["hyp"], rows["alpha", 0]["raters"]) == ("Das Fähre ist spät", 2)
    assert [tuple(span.values()) for span in rows["alpha", 0]["spans"]] == [
        (0, 3, "major", "Fluency/Grammar", "ann"),
        (14, 18, "minor", "Fluency/Punctuation", "ann"),
        (18, 18, "minor", "Accuracy/Omission", "bo"),
    ]
    assert rows["beta", 0]["spans"] == []
    assert nonzero(summary["counts"]) == {"read": 5, "written": 3, "merged": 2}
    assert nonzero(summary["ratings"]) == {"read": 4, "used": 4}
    verify("out")


def test_the_ids_are_those_of_the_plain_texts():
    _, rows = built(write_tsv("mqm.tsv", RECORDS), reference="human", input_format="src-ref")
    assert {row["ref"] for row in rows.values()} == {"Die Fähre verspätet sich."}
    plain = [{name: row[name] for name in ("src", "hyp", "ref")} for row in rows.values()]
    build(write_parquet(Path("plain.parquet"), plain), "plain")
    assert read_split("plain")["input_ids"].to_pylist() == [
        rows[system, 0]["input_ids"] for system in ("alpha", "beta")
    ]


@pytest.mark.parametrize(
    ("category", "severity", "weights", "score", "has_span"),
    [
        ("Style", "NEUTRAL", None, 0, False),
        ("Non-translation!", "HOTW-test", None, 0, False),
        ("non-translation!", "Minor", None, -25, True),
        ("Source issue", "Major", None, 0, False),
        ("Accuracy/Creative Reinterpretation", "Major", None, 0, False),
        ("fluency/punctuation", "minor", None, -0.1, True),
        ("Fluency/Punctuation", "Major", None, -5, True),
        ("Style", "Critical", None, -5, True),
        ("Style", "Critical", "Critical=10", -10, True),
        ("Fluency/Punctuation", "Minor", "critical=10,minor/fluency/punctuation=1", -1, True),
        ("Fluency/Punctuation", "Minor", "minor=2", -0.1, True),
        ("Style", "Grave", {"grave": 7}, -7, True),
    ],
)
def test_weights(category, severity, weights, score, has_span):
    _, rows = built(
        write_tsv("mqm.tsv", [error("a", 0, "ann", "ein <v>Wort</v>", category, severity)]), weights=weights
    )
    assert scores(rows) == {("a", 0): score}
    assert marked(rows["a", 0]) == ([("Wort", severity.lower())] if has_span else [])


def test_a_mark_that_is_unclosed_or_in_the_source():
    records = [
        error("a", 0, "ann", "🙂 ein <v>langes Wort", "Style", "Minor"),
        error("a", 0, "ann", "🙂 ein langes Wort", "Accuracy/Omission", "Major", source="<v>Source</v> 0."),
    ]
    (row,) = built(write_tsv("mqm.tsv", records))[1].values()
    assert (row["raw_score"], row["src"], marked(row)) == (-6, "Source 0.", [("langes Wort", "minor")])


def random_records(generator):
    records = []
    for system, segment in ((system, segment) for system in "abc" for segment in range(12)):
        words = generator.choices(["Uhr", "Fähre", "🌨", "alt", "雪"], k=generator.randint(1, 6))
        for rater in generator.sample(["ann", "bo", "cy"], generator.randint(1, 3)):
            for severity in generator.choices(["Minor", "Major", "Neutral"], k=generator.randint(1, 3)):
                at = generator.randrange(len(words))
                target = " ".join([*words[:at], f"<v>{words[at]}</v>", *words[at + 1 :]])
                records.append(error(system, segment, rater, target, "Style", severity))
    generator.shuffle(records)
    return records


@pytest.mark.parametrize("seed", range(4))
def test_scattered_records_give_what_plain_python_does(seed):
    records, costs, spans = random_records(random.Random(seed)), defaultdict(float), defaultdict(list)
    for one in records:
        key = one["system"], one["seg_id"]
        costs[key, one["rater"]] -= {"Minor": 1, "Major": 5, "Neutral": 0}[one["severity"]]
        if one["severity"] != "Neutral":
            spans[key].append((re.search("<v>(.*)</v>", one["target"])[1], one["severity"].lower()))
    raw, standard = defaultdict(list), defaultdict(list)
    for (key, rater), cost in costs.items():
        own = [value for (_, whose), value in costs.items() if whose == rater]
        raw[key].append(cost)
        standard[key].append((cost - statistics.mean(own)) / statistics.stdev(own))
    write_tsv("in/ann.tsv", [one for one in records if one["rater"] == "ann"])
    write_parquet(Path("in/bo.parquet"), [one for one in records if one["rater"] == "bo"], row_group_size=7)
    Path("in/cy.jsonl").write_text("".join(json.dumps(one) + "\n" for one in records if one["rater"] == "cy"))

    _, rows = built("in", standardize="rater")
    assert scores(rows) == pytest.approx({key: statistics.mean(values) for key, values in raw.items()})
    assert scores(rows, "score") == pytest.approx({key: statistics.mean(values) for key, values in standard.items()})
    assert {key: sorted(marked(row)) for key, row in rows.items()} == {key: sorted(spans[key]) for key in raw}


@pytest.mark.parametrize(
    ("change", "reason"),
    [({"severity": "Grave"}, "bad_rating"), ({"source": ""}, "blank_text"), ({"target": "ein\tTab"}, "bad_record")],
)
def test_a_bad_record_takes_the_rest_of_its_rating_with_it(change, reason):
    records = [RECORDS[0] | change, *RECORDS[1:]]
    summary, rows = built(write_tsv("mqm.tsv", records))
    assert [(one["origin_row"], one["reason"]) for one in read_rejects("out")] == [(0, reason), (2, "bad_rating")]
    assert b"<v>sp" in read_rejects("out")[1]["record"]
    assert (rows["alpha", 0]["raw_score"], rows["alpha", 0]["raters"], rows["alpha", 0]["origin_row"]) == (-1, 1, 4)
    assert nonzero(summary["ratings"]) == {"read": 4, "used": 3, "rejected": 1}


def test_many_unknown_severities_fail_the_gate():
    records = [error("a", segment, "ann", "<v>Wort</v>", "Style", "Grave") for segment in range(20)]
    with pytest.raises(GateError, match="--weights grave=NUMBER"):
        built(write_tsv("mqm.tsv", [*records, *RECORDS]))


def test_records_that_disagree_stop_the_build():
    with pytest.raises(ConfigError, match=r"mqm.tsv, record 0 and mqm.tsv, record 5 .* texts differ"):
        built(write_tsv("mqm.tsv", [*RECORDS, error("alpha", 0, "cy", "Etwas anderes")]))
    with pytest.raises(ConfigError, match="would count twice"):
        built([write_tsv("mqm.tsv", RECORDS), write_tsv("copy.tsv", RECORDS)])
    write_tsv("more.tsv", [error("beta", 0, "cy", "Die Fähre ist spät.")])
    Path("r.toml").write_text('[[input]]\npaths = "mqm.tsv"\nsplit = "a"\n[[input]]\npaths = "more.tsv"\nsplit = "b"')
    with pytest.raises(ConfigError, match="different splits"):
        built(None, recipe="r.toml")


def test_language_pairs_keep_their_translations_and_references_apart():
    write_tsv("en-de.tsv", RECORDS)
    write_tsv("en-nl.tsv", [error("alpha", 0, "ann", "De pont is laat."), error("mens", 0, "ann", "Laat.")])
    build("{lp}.tsv", "out", reference=["human", "en-nl=mens"], keep_text=True)
    rows = read_split("out").select(["lp", "system", "ref"]).to_pylist()
    assert [tuple(row.values()) for row in rows[1:]] == [
        ("en-de", "beta", "Die Fähre verspätet sich."),
        ("en-nl", "alpha", "Laat."),
    ]


@pytest.mark.parametrize(
    ("reference", "message"),
    [(None, "Its systems are: alpha, beta, human"), ("humans", "'human'"), ("en-de=human", "'en-de', which is not")],
)
def test_a_reference_that_is_missing_or_misnamed(reference, message):
    with pytest.raises(ConfigError, match=message):
        build(write_tsv("mqm.tsv", RECORDS), "out", reference=reference)


def test_names_match_whatever_their_case():
    options = {"input_format": "src-ref", "standardize": "rater"}
    _, clean = built(write_tsv("mqm.tsv", RECORDS), reference="human", **options)
    typed = RECORDS[2] | {"system": "ALPHA", "rater": "Ann", "doc": "Doc0"}
    assert built(write_tsv("mqm.tsv", [*RECORDS[:2], typed, *RECORDS[3:]]), reference="Human", **options)[1] == clean


def test_a_segment_that_the_reference_lacks_is_a_reject():
    built(write_tsv("mqm.tsv", [*RECORDS, error("beta", 1, "bo", "Uhr")]), reference="human", input_format="src-ref")
    assert [(one["origin_row"], one["reason"]) for one in read_rejects("out")] == [(5, "missing_text")]


def test_a_reference_of_another_source_is_not_taken():
    records = [*RECORDS, error("gamma", 0, "bo", "Uhr", source="A clock.")]
    built(write_tsv("mqm.tsv", records), reference="human", input_format="src-ref")
    assert [(one["origin_row"], one["reason"]) for one in read_rejects("out")] == [(5, "missing_text")]


def test_a_record_without_its_document_does_not_halve_a_rating():
    with pytest.raises(ConfigError, match="only one names a doc"):
        built(write_tsv("mqm.tsv", [RECORDS[0] | {"doc": ""}, *RECORDS[1:]]))


def test_errors_that_are_marked_nowhere():
    records = [
        error("a", 0, "ann", "<v>ein</v> Wort", "Style", "Minor"),
        error("a", 1, "ann", "kein Satz", "Non-translation!", "Major"),
        error("a", 2, "ann", "zwei <v>Wörter</v>", "Non-translation!", "Major"),
        error("a", 3, "ann", "drei Wörter", "Style", "Major"),
    ]
    summary, rows = built(write_tsv("mqm.tsv", records), token_labels=True)
    assert [[text for text, _ in marked(row)] for row in rows.values()] == [["ein"], ["kein Satz"], ["Wörter"], []]
    assert summary["warnings"] == ["1 errors are marked nowhere and label no token, such as mqm.tsv, record 3."]


def test_marks_are_taken_as_text_only_on_request():
    assert build(write_tsv("mqm.tsv", RECORDS), "out", input_format="src", file_type="tsv")["counts"]["written"] == 5
    write_tsv("mqm.tsv", [{name: value for name, value in one.items() if name != "rater"} for one in RECORDS[:4]])
    with pytest.raises(ConfigError, match="no column for rater"):
        built("mqm.tsv", mode="inference")
    assert built("mqm.tsv", constant={"rater": "all"})[1]["alpha", 0]["raw_score"] == -5.1


def test_duplicates_are_found_among_the_finished_rows():
    twin = [one | {"system": "gamma"} for one in RECORDS if one["system"] == "alpha"]
    summary, rows = built(write_tsv("mqm.tsv", [*RECORDS, *twin, twin[0] | {"system": "delta"}]), dedupe=True)
    assert [system for system, _ in rows] == ["alpha", "beta", "human", "delta"]
    assert nonzero(summary["counts"]) == {"read": 9, "written": 4, "merged": 4, "duplicates": 1}


def test_the_command_the_report_and_inspect_account_for_them(tercet):
    done = tercet("build", write_tsv("mqm.tsv", RECORDS), "-o", "out", "--reference", "human")
    for text in (done.err, tercet("inspect", "out").out):
        assert re.search(r"merged +3 ", text)
        assert re.search(r"ratings +4 \(used 3, unmatched 1\)", text)
    assert "was merged" in tercet("inspect", "out", "--origin", "mqm.tsv:2").out
    assert re.search(r"<td>used</td>.*?>3 <small>75", Path("out/report.html").read_text(), re.DOTALL)


def test_read_shards_does_not_pass_marks_on_as_text():
    with pytest.raises(ConfigError, match="BuildDataset"):
        ReadShards(write_tsv("mqm.tsv", RECORDS))


@pytest.mark.parametrize("repeated", [slice(None), slice(20, 60), slice(1, None, 2)])
@pytest.mark.parametrize("times", [1, 2])
def test_a_file_that_repeats_its_ratings_stops_the_build(repeated, times):
    records = [
        error(system, segment, "r", "<v>Das</v> Boot", "Style", "Major") for segment in range(40) for system in "ab"
    ]
    with pytest.raises(ConfigError, match=r"record \d+ is repeated in mqm.tsv, record \d+, and [48]0 ratings"):
        build(write_tsv("mqm.tsv", records + records[repeated] * times), "out", input_format="src")


def test_ratings_may_repeat_a_record_here_and_there_or_an_error_in_two_places():
    def errors(segment):
        targets = ["<v>Das</v> Boot", "<v>Das</v> Boot" if segment % 5 else "Das <v>Boot</v>"]
        return [error("a", segment, "r", target, "Style", "Major") for target in targets]

    build(
        write_tsv("mqm.tsv", [record for segment in range(40) for record in errors(segment)]), "out", input_format="src"
    )
    assert read_split("out")["score"].to_pylist() == [-10] * 40
