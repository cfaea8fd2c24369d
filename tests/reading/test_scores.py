"""`tercet export --scores`."""

import csv
import random

import numpy as np
import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline import build, open_dataset
from tests.support import ROOT, triples, write_parquet
from transforms.errors import ConfigError

pytestmark = pytest.mark.usefixtures("without_beam")


def write(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join((line if isinstance(line, bytes) else line.encode()) + b"\n" for line in lines))
    return path


def read_tsv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def wmt_folder(folder, broken=()):
    """Each translation is the score that it should get."""
    write(folder / "sources/en-de.txt", ["One", "Two", "Three"])
    write(folder / "references/en-de.refA.txt", ["Eins", "Zwei", "Drei"])
    for system, lines in {"north": ["1", "2", "90"], "south": ["3", "4", "5"]}.items():
        write(folder / f"system-outputs/en-de/{system}.txt", [b"\xff" if line in broken else line for line in lines])
    return folder


def scored(inputs, out, **options):
    build(inputs, out, keep_text=True, input_format=options.pop("input_format", "src-ref"), **options)
    split = open_dataset(out)["train"]
    return split, np.array(split["hyp"], float)


def test_a_reject_keeps_its_line_and_skews_no_mean(tmp_path, tercet):
    _, scores = scored(wmt_folder(tmp_path / "in", ["5"]), tmp_path / "out")
    np.save(tmp_path / "scores.npy", scores.astype(np.float32))
    (tmp_path / "scores.txt").write_text("\ufeff" + "".join(f"{score}\r\n" for score in scores))
    export = ("export", tmp_path / "out", "-o", tmp_path / "a.tsv", "--scores")
    assert tercet(*export, tmp_path / "scores.npy", "--to", "segments").status == 0
    lines = (tmp_path / "a.tsv").read_text().splitlines()
    assert lines[0] == "origin_file\torigin_row\tlp\tsystem\tsegment_id\tscore\treason"
    assert [line.split("\t", 1)[1] for line in lines[-2:]] == [
        "1\ten-de\tsouth\t1\t4\t",
        "2\ten-de\tsouth\t2\t\tinvalid_utf8",
    ]
    assert tercet(*export, tmp_path / "scores.txt", "--to", "systems").status == 0
    ranking = ["lp\tsystem\tscore\tsegments", "en-de\tsouth\t3.5\t2", "en-de\tnorth\t1.5\t2"]
    assert (tmp_path / "a.tsv").read_text().splitlines() == ranking
    assert tercet(*export, tmp_path / "scores.txt", "--to", "systems", "--lower-is-better").status == 0
    assert [row["system"] for row in read_tsv(tmp_path / "a.tsv")] == ["north", "south"]
    done = tercet(*export, tmp_path / "scores.txt", "--to", "mt-metrics-eval", "--name", "M")
    assert done.status and "line 3 of" in done.err and "south.txt" in done.err


@pytest.mark.parametrize(("input_format", "name"), [("src-ref", "My-22-refA"), ("src", "My-22-src")])
def test_mt_metrics_evals_files(tmp_path, input_format, name):
    split, scores = scored(wmt_folder(tmp_path / "in"), tmp_path / "out", input_format=input_format)
    split.export_scores(scores, "mt-metrics-eval", tmp_path / "in", name="My-22", lower_is_better=True)
    folder = tmp_path / "in/metric-scores/en-de"
    segments = "north\t-1\nnorth\t-2\nnorth\t-90\nsouth\t-3\nsouth\t-4\nsouth\t-5\n"
    assert (folder / f"{name}.seg.score").read_text() == segments
    assert (folder / f"{name}.sys.score").read_text() == "north\t-31\nsouth\t-4\n"


def test_system_means_of_a_shuffled_table_equal_pandas(tmp_path):
    generator = random.Random(0)
    rows = [row | {"lp": lp} for lp in ("en-de", "de-en") for row in triples(90, systems=3)]
    rows = generator.sample(rows, 160)
    for row in rows:
        row |= {"hyp": str(generator.random()), "src": row["src"] if generator.random() > 0.05 else None}
    split, _ = scored(write_parquet(tmp_path / "in.parquet", rows), tmp_path / "out")
    scores = np.full(len(split), np.nan)
    for batch in split.batches(8, seed=1, group_by_length=True, columns=["hyp"]):
        scores[batch["index"]] = np.array(batch["hyp"], float)
    (note,) = split.export_scores(scores, "systems", tmp_path / "a.tsv").notes
    assert f"{len(rows) - len(split)} unscored records" in note
    frame = pandas.DataFrame(rows).dropna().astype({"hyp": float})
    wide = frame.pivot(index=["lp", "segment_id"], columns="system", values="hyp").dropna()
    found = {(row["lp"], row["system"]): float(row["score"]) for row in read_tsv(tmp_path / "a.tsv")}
    assert found == pytest.approx(wide.groupby("lp").mean().stack().to_dict())


def test_a_table_with_gaps_or_repeats_is_refused(tmp_path):
    rows = [row | {"hyp": "1"} for row in triples(6)]
    split, scores = scored(write_parquet(tmp_path / "gap.parquet", rows[:-1]), tmp_path / "gap")
    with pytest.raises(ConfigError, match="as in --name M-refA"):
        split.export_scores(scores, "mt-metrics-eval", tmp_path / "a", name="M")
    with pytest.raises(ConfigError, match="system1 has none for segment 2 of en-de"):
        split.export_scores(scores, "mt-metrics-eval", tmp_path / "a", name="M-refA")
    split, scores = scored(write_parquet(tmp_path / "twice.parquet", rows + rows[:1]), tmp_path / "twice")
    with pytest.raises(ConfigError, match=r"parquet, record 0 and .*parquet, record 6 are both segment 0"):
        split.export_scores(scores, "systems", tmp_path / "a")
    assert not (tmp_path / "a").exists()


def test_unrated_lines_keep_their_place_and_merged_records_have_none(tmp_path):
    ratings = write(tmp_path / "r.csv", ["system,segment_id,score", "north,0,1", "north,2,1", "south,1,1", "south,2,1"])
    split, scores = scored(wmt_folder(tmp_path / "in"), tmp_path / "out", ratings=ratings, mode="train")
    split.export_scores(scores, "segments", tmp_path / "a.tsv")
    found = [row["score"] or row["reason"] for row in read_tsv(tmp_path / "a.tsv")]
    assert found == ["1", "unrated", "90", "unrated", "4", "5"]
    build(ROOT / "examples/ratings/mqm.tsv", tmp_path / "mqm", reference="human")
    split = open_dataset(tmp_path / "mqm")["train"]
    split.export_scores(range(len(split)), "segments", tmp_path / "a.tsv")
    assert [int(row["origin_row"]) for row in read_tsv(tmp_path / "a.tsv")] == split["origin_row"]


def test_names_stay_text_and_a_skipped_file_is_named(tmp_path):
    names = ["=1+1", 'a\t"b"\nc']
    write_parquet(tmp_path / "in/a.parquet", [triples(1)[0] | {"hyp": "1", "system": name} for name in names])
    write(tmp_path / "in/b.parquet", ["not Parquet"])
    split, scores = scored(tmp_path / "in", tmp_path / "out", skip_bad_files=True)
    (note,) = split.export_scores(scores, "segments", tmp_path / "a.tsv").notes
    assert "b.parquet" in note
    assert [row["system"] for row in read_tsv(tmp_path / "a.tsv")] == [" =1+1", names[1]]
    with pytest.raises(ConfigError, match="skipped"):
        split.export_scores(scores, "mt-metrics-eval", tmp_path / "a", name="M-refA")


def test_one_of_several_splits_has_only_its_rows(tmp_path):
    rows = [row | {"hyp": "1"} for row in triples(40)]
    rows[0]["src"] = None
    split, scores = scored(write_parquet(tmp_path / "in.parquet", rows), tmp_path / "out", split="train=0.5,test=0.5")
    split.export_scores(scores, "segments", tmp_path / "a.tsv")
    assert [int(row["origin_row"]) for row in read_tsv(tmp_path / "a.tsv")] == split["origin_row"]
    with pytest.raises(ConfigError, match="has only"):
        split.export_scores(scores, "mt-metrics-eval", tmp_path / "a", name="M-refA")


def test_refusals(tmp_path):
    split, scores = scored(wmt_folder(tmp_path / "in"), tmp_path / "out")
    file, target = write(tmp_path / "scores.txt", "123456"), tmp_path / "a.tsv"
    cases = [
        (scores[1:], "segments", target, "5 scores, but split 'train' has 6 rows"),
        ([1, 2, np.nan, 4, 5, 6], "segments", target, "row 2 is nan"),
        (np.ones((3, 2)), "segments", target, "shape"),
        ([None] * 6, "segments", target, "must be numbers"),
        (write(tmp_path / "bad.txt", ["1", "", "3"]), "segments", target, "line 2 of"),
        (tmp_path / "none.npy", "segments", target, "no file of scores"),
        (scores, "best", target, "without --candidates"),
        (scores, "mt-metrics-eval", target, "--name"),
        (scores, "segments", tmp_path / "in/sources/en-de.txt", "input"),
        (scores, "segments", tmp_path / "out/manifest.json", "own files"),
        (file, "segments", file, "scores itself"),
    ]
    for values, to, path, message in cases:
        with pytest.raises(ConfigError, match=message):
            split.export_scores(values, to, path)
    scored(tmp_path / "in", tmp_path / "out", max_len=100)
    with pytest.raises(ConfigError, match="rebuilt since"):
        split.export_scores(scores, "segments", target)
    split, scores = scored(tmp_path / "in", tmp_path / "deduped", dedupe=True)
    with pytest.raises(ConfigError, match="--dedupe"):
        split.export_scores(scores, "segments", target)
    assert not target.exists()


@settings(max_examples=30)
@given(st.integers(0, 2**32), st.sampled_from([None, 1, 3]), st.integers(1, 3))
def test_segments_has_one_line_for_each_line_of_aligned_input(tmp_path_factory, seed, candidates, references):
    folder, generator = tmp_path_factory.mktemp("lines"), random.Random(seed)
    sources, times, too_long = generator.randint(1, 12), candidates or 1, b"Brot " * 60

    def lines(count, flaws):  # The first is sound, so that the build has a row.
        texts = [str(generator.randrange(1000)).encode() for _ in range(count)]
        return texts[:1] + [generator.choice(flaws) if generator.random() < 0.25 else text for text in texts[1:]]

    src = lines(sources, [b"", b"\xff", too_long])
    refs = [lines(sources, [b"", b" ", b"\xff", too_long]) for _ in range(references)]
    hyps = {system: lines(sources * times, [b"\xff", too_long]) for system in ("b", "a")}
    build(
        out=folder / "out",
        src=write(folder / "src.txt", src),
        ref=[write(folder / f"ref{index}.txt", ref) for index, ref in enumerate(refs)],
        hyp=[write(folder / f"{system}.txt", hyp) for system, hyp in hyps.items()],
        candidates=candidates,
        keep_text=True,
        max_len=40,
        truncation="reject",
        max_reject_rate=1,
    )
    split = open_dataset(folder / "out")["train"]
    split.export_scores([int(row["hyp"]) + int(row["ref"]) / 1000 for row in split], "segments", folder / "a.tsv")

    found = read_tsv(folder / "a.tsv")
    expected = [(system, line, text) for system, hyp in hyps.items() for line, text in enumerate(hyp)]
    assert len(found) == len(expected)
    for row, (system, line, text) in zip(found, expected, strict=True):
        segment, index = divmod(line, times)
        assert (row["system"], int(row["origin_row"]), int(row["segment_id"])) == (system, line, segment)
        assert row.get("hyp_index") == (str(index) if candidates else None)
        usable = [int(ref[segment]) for ref in refs if ref[segment].isdigit()]
        if text.isdigit() and src[segment].isdigit() and usable:
            assert float(row["score"]) == pytest.approx(int(text) + np.mean(usable) / 1000)
            assert bool(row["reason"]) == any(ref[segment] in (b"\xff", too_long) for ref in refs)
        else:
            assert row["reason"] and not row["score"]


def test_the_best_candidates_keep_their_sources_lines(tmp_path):
    src, hyp = write(tmp_path / "src.txt", ["One", "", "Three"]), write(tmp_path / "hyp.txt", "123465")
    split, scores = scored(None, tmp_path / "out", src=src, hyp=hyp, candidates=2, input_format="src")
    (note,) = split.export_scores(scores, "best", tmp_path / "best.txt").notes
    assert (tmp_path / "best.txt").read_text() == "2\n\n6\n" and "line 2 is empty" in note
    split.export_scores(scores, "best", tmp_path / "best.txt", lower_is_better=True)
    assert (tmp_path / "best.txt").read_text() == "1\n\n5\n"
    split.export_scores(scores, "systems", tmp_path / "a.tsv")
    assert [(row["score"], row["segments"]) for row in read_tsv(tmp_path / "a.tsv")] == [("3.5", "2")]

    rows = [{"src": "One", "hyp": ["a", "b\r\nc"], "ref": ["x", "y"]}, {"src": "Two", "hyp": ["d", "e"], "ref": ["z"]}]
    table = write_parquet(tmp_path / "in.parquet", rows)
    build(table, tmp_path / "lists", candidates="list", reference="all", keep_text=True)
    open_dataset(tmp_path / "lists")["train"].export_scores([9, 0, 5, 5, 1, 1], "best", tmp_path / "best.txt")
    assert (tmp_path / "best.txt").read_text() == "b c\nd\n"


def test_mt_metrics_eval_names_every_reference(tmp_path):
    write(wmt_folder(tmp_path / "in") / "references/en-de.refB.txt", ["Ein", "", "Drey"])
    split, scores = scored(tmp_path / "in", tmp_path / "out", reference="all")
    split.export_scores(scores + split["ref_index"], "mt-metrics-eval", tmp_path, name="M")
    lines = (tmp_path / "metric-scores/en-de/M-refA.refB.seg.score").read_text().splitlines()
    assert lines[:3] == ["north\t1.5", "north\t2", "north\t90.5"]
