"""Warnings that name the pair, the system and the file whose rows look wrong."""

import random

import numpy as np
import pytest

from pipeline import build
from tests.publishing.pages import table_of, text_of
from tests.ratings.material import write_lines, write_tsv
from tests.support import SHARED, needs_shared, triples, write_parquet
from transforms.rows.groups import Sums, group_kernels, new_table
from transforms.rows.scales import IN_A_SYSTEM, Scored, on_other_scales

pytestmark = pytest.mark.usefixtures("without_beam")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def warnings_of(tmp_path, rows, **options):
    write_parquet(tmp_path / "in.parquet", rows)
    return build("in.parquet", "out", **options)["warnings"]


@pytest.mark.parametrize(
    ("output", "told", "label"),
    [
        (lambda row: " " * (row["segment_id"] % 2), "empty: 11 of 20 rows", "empty"),
        (lambda row: row["src"], "a copy of the source: 11 of 20 rows", "copies source"),
        (lambda row: f"{row['ref']} ", "a copy of the reference: 11 of 20 rows", "copies reference"),
    ],
)
def test_output_that_is_mostly_no_translation(tmp_path, tercet, output, told, label):
    rows = triples(40) + [row | {"lp": "de-fr"} for row in triples(40)]
    for row in rows[1:21:2]:
        row["hyp"] = output(row)
    assert not warnings_of(tmp_path, rows)
    rows[21]["hyp"] = output(rows[21])
    warning = f"en-de system1 in in.parquet is mostly {told}."
    assert warnings_of(tmp_path, rows) == [warning]
    assert warning in text_of(tmp_path / "out", "warnings")
    assert next(iter(table_of(tmp_path / "out", "systems"))) == f"en-de system1 {label}"
    assert f"warning: {warning}" in tercet("build", "in.parquet", "-o", "out").err


def test_the_summary_says_whose_the_empty_translations_are(tmp_path, tercet):
    rows = triples(60, systems=6)
    for place in (0, 6, 12, 1, 7, 2, 8, 3):
        rows[place]["hyp"] = ""
    told = tercet("build", write_parquet(tmp_path / "in.parquet", rows), "-o", "out").err
    assert "empty hyp   8 (en-de system0 3, en-de system1 2, en-de system2 2, others 1), kept" in told


@pytest.mark.parametrize("packed", [False, True])
def test_one_bad_file_of_a_sound_system_is_named(tmp_path, monkeypatch, packed):
    monkeypatch.setattr("pipeline.planning.units.FEW_SOURCES", 1 if packed else 100)
    for day in range(5):
        rows = triples(20, day, systems=1)
        write_parquet(tmp_path / f"in/{day}.parquet", [row | {"hyp": ""} for row in rows] if day == 3 else rows)
    (warning,) = build("in", "out")["warnings"]
    assert warning.startswith("en-de system0 in in/3.parquet is mostly empty: 20 of 20")


def test_many_warnings_of_a_kind_are_counted(tmp_path):
    warnings = warnings_of(tmp_path, [row | {"hyp": ""} for row in triples(200, systems=25)])
    assert len(warnings) == 11 and warnings[-1].startswith("15 more warnings of this kind (empty) are about en-de")


SCALES = {
    "z": lambda draw: draw.gauss(0, 1),
    "z - 2": lambda draw: draw.gauss(-2, 1),
    "z * 20": lambda draw: draw.gauss(0, 20),
    "0-1": lambda draw: draw.triangular(0, 1, 0.8),
    "1-5": lambda draw: draw.randint(1, 5),
    "0-100": lambda draw: draw.triangular(0, 100, 85),
    "MQM": lambda draw: -draw.choice([0, 0, 0, 0, 0.1, 1, 1, 2, 5, 6, 25]),
    "penalties": lambda draw: draw.choice([0, 0, 0, 0, 0.1, 1, 1, 2, 5, 6, 25]),
    "0-100, bad": lambda draw: min(100, draw.expovariate(1 / 8)),
    "z, bad": lambda draw: draw.gauss(-1.5, 1),
    "MQM, bad": lambda draw: -draw.choice([5, 10, 25, 25]),
}


def scored_rows(usual, odd, is_odd):
    """Three pairs of three systems, with 150 rows for each."""
    draw = random.Random(0)
    rows = [row | {"lp": pair} for pair in ("en-de", "de-fr", "fr-ja") for row in triples(450, systems=3)]
    return [row | {"score": float(SCALES[odd if is_odd(row) else usual](draw))} for row in rows]


def is_one_system(row):
    return (row["lp"], row["system"]) == ("de-fr", "system1")


OTHER_SCALES = [
    ("z", "0-100"), ("z", "0-1"), ("z", "z * 20"), ("0-100", "z"), ("0-100", "0-1"), ("0-100", "1-5"),
    ("0-1", "0-100"), ("MQM", "penalties"), ("MQM", "z"), ("MQM", "0-100"),
]  # fmt: skip


@pytest.mark.parametrize(("usual", "odd"), [*OTHER_SCALES, ("z", "z - 2")])
def test_a_pair_on_another_scale(tmp_path, usual, odd):
    (warning,) = warnings_of(tmp_path, scored_rows(usual, odd, lambda row: row["lp"] == "de-fr"), mode="train")
    assert warning.startswith("the scores of de-fr in in.parquet seem to be on another scale")


@pytest.mark.parametrize(("usual", "odd"), OTHER_SCALES)
def test_a_system_on_another_scale(tmp_path, usual, odd):
    (warning,) = warnings_of(tmp_path, scored_rows(usual, odd, is_one_system), mode="train")
    assert warning.startswith("the scores of de-fr system1 in in.parquet seem to be on another scale")


@pytest.mark.parametrize("usual", ["z", "0-100", "MQM"])
def test_a_bad_system_or_one_wild_score_is_no_other_scale(tmp_path, usual):
    rows = scored_rows(usual, f"{usual}, bad", is_one_system)
    assert not warnings_of(tmp_path, rows, mode="train")
    rows[0]["score"] = -999.0
    assert warnings_of(tmp_path, rows, mode="train") == [
        "1 score lies far from the rest, out to -999. Look at en-de system0 in in.parquet."
    ]


def test_scores_that_are_all_the_same_unless_they_are_only_carried_along(tmp_path):
    rows = triples(100) + [row | {"lp": "de-fr", "score": 0.0} for row in triples(100)]
    assert warnings_of(tmp_path, rows, mode="train") == ["all 100 scores of de-fr in in.parquet are 0."]
    assert not warnings_of(tmp_path, rows)


@pytest.mark.parametrize("seed", range(40))
def test_whatever_their_sizes_and_order_no_group_on_the_usual_scale_is_blamed(seed):
    draw = random.Random(seed)
    usual, odd = draw.choice(OTHER_SCALES)
    names = draw.sample([usual] * 12 + [odd] * 2, 14)
    groups = []
    for name in names:
        rows = draw.choice([3, 25, 60, 150, 400]) if name == usual else 120
        table = new_table(1)
        scores = np.array([SCALES[name](draw) for _ in range(rows)], float)
        group_kernels().add_scores(np.zeros(rows, np.int64), rows, scores, table)
        groups.append(Scored(Sums._make(table[0]), IN_A_SYSTEM))
    assert on_other_scales(groups)[0] == [place for place, name in enumerate(names) if name == odd]


def test_a_file_on_another_scale_where_rows_name_no_pair_or_system(tmp_path):
    for name, scores in {"a": [0.25, 0.75] * 30, "b": [25, 75] * 20, "c": [0.5, 1] * 30}.items():
        write_tsv(f"in/{name}.tsv", [{"src": "a", "hyp": "b", "score": score} for score in scores])
    assert build("in", "out", mode="train", input_format="src")["warnings"] == [
        "the scores of in/b.tsv seem to be on another scale: 25 to 75, with a mean of 50.0. "
        "The rest are 0.25 to 1, with a mean of 0.625."
    ]


def slipped(lines, at, change):
    """With so many lines more, or fewer, before the line `at`, and cut or filled to its old length."""
    moved = lines[:at] + ["Eins mehr."] * max(change, 0) + lines[at - min(change, 0) :]
    return (moved + ["Ende."] * 2)[: len(lines)]


def write_aligned(systems=("hyp",), **slips):
    rows = triples(998, systems=1)
    for name in ("src", "ref", *systems):
        lines = [row.get(name, row["hyp"]) for row in rows]
        write_lines(f"{'systems/' * (name in systems)}{name}.txt", slipped(lines, 498, slips.get(name, 0)))
    return {"src": "src.txt", "ref": "ref.txt", "hyp": "systems/*.txt"}


def start_of(warning, unit="line"):
    return int(warning.split(f"from about {unit} ")[1].split()[0])


@pytest.mark.parametrize("text", ["hyp", "src", "ref"])
@pytest.mark.parametrize(("change", "advice"), [(-1, "lack a line"), (1, "have a line too many"), (-2, "lack 2 lines")])
def test_a_slip_is_blamed_on_its_file_and_found_near_its_line(text, change, advice):
    (warning,) = build(out="out", **write_aligned(("hyp", "other", "third"), **{text: change}))["warnings"]
    file = "systems/hyp.txt" if text == "hyp" else f"{text}.txt"
    assert warning.startswith(f"{file} looks misaligned") and warning.endswith(f"{file} may {advice}.")
    assert abs(start_of(warning) - 499) <= 5


@pytest.mark.parametrize(("text", "has_references"), [("hyp", True), ("src", True), ("ref", True), ("src", False)])
def test_a_file_in_another_order_is_the_one_that_is_named(text, has_references):
    files = write_aligned(("hyp", "other", "third")) | ({} if has_references else {"ref": None, "input_format": "src"})
    file = "systems/hyp.txt" if text == "hyp" else f"{text}.txt"
    write_lines(file, [row[text] for row in triples(998, seed=1, systems=1)])
    (warning,) = build(out="out", **files)["warnings"]
    assert warning.startswith(f"{file} looks misaligned")


def test_references_that_are_the_sources():
    files = write_aligned(("hyp", "other"))
    write_lines("ref.txt", [row["src"] for row in triples(998, systems=1)])
    told = "the references in ref.txt are mostly a copy of the source: 1,996 of 1,996 rows."
    assert build(out="out", **files)["warnings"] == [told]


def test_with_two_texts_either_may_have_slipped_unless_most_systems_have():
    files = write_aligned(src=1) | {"ref": None, "input_format": "src"}
    (warning,) = build(out="out", **files)["warnings"]
    assert warning.endswith("systems/hyp.txt may lack a line, or src.txt may have a line too many.")
    write_aligned(("hyp", "other"), src=1)
    (warning,) = build(out="out", **files)["warnings"]
    assert warning.startswith("src.txt looks misaligned") and "hyp.txt" not in warning


def test_systems_that_slip_in_their_own_ways_do_not_blame_their_source():
    files = write_aligned(("hyp", "other"), hyp=-1, other=1) | {"ref": None, "input_format": "src"}
    assert [told.split()[0] for told in build(out="out", **files)["warnings"]] == [
        "systems/hyp.txt",
        "systems/other.txt",
    ]
    write_lines("systems/other.txt", slipped([row["hyp"] for row in triples(998, systems=1)], 100, -1))
    assert [told.split()[0] for told in build(out="out", **files)["warnings"]] == [
        "systems/hyp.txt",
        "systems/other.txt",
    ]


@pytest.mark.parametrize(("text", "file"), [("hyp", "systems/hyp.txt"), ("ref", "ref.txt")])
@pytest.mark.parametrize("references", [["ref.txt", "ref2.txt"], ["ref2.txt", "ref.txt"]])
def test_a_slip_with_several_references(text, file, references):
    write_lines("ref2.txt", [row["ref"].upper() for row in triples(998, systems=1)])
    (warning,) = build(out="out", **write_aligned(**{text: -1}) | {"ref": references})["warnings"]
    assert warning.startswith(file) and warning.endswith(f"{file} may lack a line.")


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize(("text", "file"), [("hyp", "systems/hyp.txt"), ("src", "src.txt")])
def test_a_slip_with_candidates_is_told_in_the_lines_of_its_file(count, text, file):
    files = write_aligned(src=-(text == "src"))
    candidates = [f"{row['hyp']} {index}" for row in triples(998, systems=1) for index in range(count)]
    write_lines("systems/hyp.txt", slipped(candidates, 498, -(text == "hyp")))
    (warning,) = build(out="out", candidates=count, **files)["warnings"]
    assert warning.endswith(f"{file} may lack a line.") and abs(start_of(warning) - 499) <= 20


def test_raters_are_compared_only_within_pairs_that_are_standardized(tmp_path):
    rows = [row | {"rater": row["system"]} for row in scored_rows("0-100", "0-1", lambda row: row["lp"] == "de-fr")]
    assert not warnings_of(tmp_path, rows, mode="train", standardize="lp")
    rows = [row | {"rater": row["system"]} for row in scored_rows("0-100", "0-1", is_one_system)]
    assert "the rater de-fr system1 seem" in warnings_of(tmp_path, rows, mode="train", standardize="lp")[-1]


def test_a_slip_among_systems_that_take_turns_in_several_units(tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.sources.file_types.parquet.PART_ROWS", 400)
    rows = triples(3000, systems=3)
    own = rows[1::3]
    for row, hyp in zip(own, slipped([row["hyp"] for row in own], 450, -1), strict=True):
        row["hyp"] = hyp
    write_parquet(tmp_path / "in.parquet", rows, row_group_size=400)
    summary = build("in.parquet", "out")
    (warning,) = summary["warnings"]
    assert summary["shards"]["built"] > 5 and warning.startswith("in.parquet looks misaligned (en-de system1)")
    assert abs(start_of(warning, "record") - 1351) <= 15 and " to record 29" in warning
    assert build("in.parquet", "out")["warnings"] == [warning]  # From the receipts.


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "options", "named"),
    [
        ("corpus/mlqe", {"mode": "train"}, []),
        ("corpus/mlqe", {"mode": "train", "column": {"score": "raw_score"}}, []),
        ("corpus/wmt22", {}, ["ja-en AIST", "ru-sah Lan-Bridge"]),
        ("ratings/wmt24-en-hi.tar.xz", {}, ["en-hi ONLINE-empty"]),
        ("ratings/wmt24-en-hi.tar.xz", {"mode": "train", "ratings": SHARED / "ratings/esa_wave2_en-hi.csv"}, []),
        ("ratings/mqm_ted_ende.tsv", {"input_format": "src"}, []),
        ("ratings/mqm_ted_ende.tsv", {"input_format": "src", "standardize": "rater"}, []),
    ],
)
def test_published_data_gets_no_false_alarm(source, options, named):
    warnings = build(SHARED / source, "out", **options)["warnings"]
    assert len(warnings) == len(named) and all(name in told for name, told in zip(named, warnings, strict=True))
