"""Every record is written, rejected or counted as a duplicate, and gates decide what is published."""

import json
import math
import random

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline import build
from tests.support import T5, data_bytes, read_rejects, read_split, triples, write_parquet
from transforms import GateError


def raw_strings(values):
    return pa.array(values, pa.binary()).view(pa.string())


def test_every_reason_that_parquet_can_give(tmp_path):
    good = {"hyp": b"b", "src": b"a", "score": "0.5", "raw_score": 1.0, "lp": "en-de", "segment_id": 1}
    cases = [
        ({}, None),
        ({"hyp": b""}, None),
        ({"score": " \u22121e-3 "}, None),
        ({"hyp": b"caf\xe9", "src": None}, ("invalid_utf8", "hyp")),
        ({"hyp": None, "src": b" "}, ("missing_text", "hyp")),
        ({"src": "\u3000\t".encode(), "score": None}, ("blank_text", "src")),
        ({"src": b"a" * (2**20 + 1), "lp": ""}, ("oversized", "src")),
        ({"score": ""}, ("missing_label", "score")),
        ({"lp": " ", "score": "high"}, ("missing_label", "lp")),
        ({"segment_id": None}, ("missing_label", "segment_id")),
        ({"score": "n/a"}, ("bad_score", "score")),
        ({"score": "1e999"}, ("bad_score", "score")),
        ({"raw_score": math.nan}, ("bad_score", "raw_score")),
        ({"hyp": b"b " * 20}, ("too_long", None)),
    ]
    columns = {name: [(good | changes)[name] for changes, _ in cases] for name in good}
    source = write_parquet(
        tmp_path / "in/a.parquet", columns | {name: raw_strings(columns[name]) for name in ("hyp", "src")}
    )
    write_parquet(tmp_path / "in/b.parquet", [good | {"hyp": 42}, good | {"hyp": None}])
    write_parquet(tmp_path / "in/c.parquet", [good | {"score": [0.5]}])
    options = {"input_format": "src", "mode": "eval", "max_len": 12, "truncation": "reject"}
    summary = build(source.parent, tmp_path / "out", max_reject_rate=1, **options)

    rejects = read_rejects(tmp_path / "out")
    expected = [(row, *fault) for row, (_, fault) in enumerate(cases) if fault]
    expected += [(0, "bad_record", "hyp"), (1, "missing_text", "hyp"), (0, "bad_record", "score")]
    assert [(row["origin_row"], row["reason"], row["column"]) for row in rejects] == expected
    assert read_split(tmp_path / "out")["score"].to_pylist() == [0.5, 0.5, -0.001]
    assert (summary["counts"]["read"], summary["counts"]["rejected"], summary["empty_hyp"]) == (17, 14, 1)
    record = json.loads(rejects[0]["record"].decode(errors="surrogateescape"))
    assert record["hyp"].encode(errors="surrogateescape") == b"caf\xe9" and record["lp"] == "en-de"


def test_a_text_that_is_not_needed_rejects_nothing(tmp_path):
    columns = {
        "hyp": ["b"] * 2,
        "src": ["a"] * 2,
        "ref": raw_strings([b"caf\xe9", None]),
        "doc": raw_strings([b"\xff", b"x"]),
    }
    build(write_parquet(tmp_path / "in.parquet", columns), tmp_path / "out", input_format="src", keep_text=True)
    assert read_split(tmp_path / "out").select(["ref", "doc"]).to_pydict() == {
        "ref": ["caf\ufffd", None],
        "doc": ["\ufffd", "x"],
    }


texts = (
    st.none()
    | st.sampled_from([b"", b" ", b"\xff", b"rain", b"rain falls " * 9])
    | st.text(max_size=30).map(str.encode)
)


@pytest.mark.usefixtures("without_beam")
@settings(max_examples=40)
@given(
    rows=st.lists(st.tuples(texts, texts, texts, st.none() | st.floats() | st.just(1.0)), max_size=30),
    options=st.fixed_dictionaries(
        {
            "input_format": st.sampled_from(["src", "ref", "src-ref", "mixed"]),
            "layout": st.sampled_from(["unite", "comet", "metricx24"]),
            "mode": st.sampled_from(["train", "inference"]),
            "truncation": st.sampled_from(["layout", "balanced", "reject"]),
            "max_len": st.integers(16, 40),
            "dedupe": st.booleans(),
            "tokenizer": st.just(T5),
        }
    ),
)
def test_every_row_is_accounted_for(tmp_path_factory, rows, options):
    folder = tmp_path_factory.mktemp("accounted")
    *columns, scores = zip((b"b", b"a", b"c", 0.0), *rows, *rows[:3], strict=True)
    source = write_parquet(
        folder / "in.parquet",
        dict(zip(["hyp", "src", "ref"], map(raw_strings, columns), strict=True)) | {"score": scores},
    )
    counts = build(source, folder / "out", max_reject_rate=1, **options)["counts"]
    written, rejects = read_split(folder / "out").to_pylist(), read_rejects(folder / "out")
    assert counts["read"] == len(scores) == len(written) + len(rejects) + counts["duplicates"]
    assert (counts["written"], counts["rejected"]) == (len(written), len(rejects))
    assert len({row["origin_row"] for row in written + rejects}) == len(written) + len(rejects)
    assert options["dedupe"] or not counts["duplicates"]
    assert all(len(row["input_ids"]) == row["length"] <= options["max_len"] for row in written)
    assert options["truncation"] != "reject" or not counts["truncated"]


def spoiled(count, bad, seed=0):
    return [row | {"src": " "} if place < bad else row for place, row in enumerate(triples(count, seed))]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ([(100, 10)], [], None),
        ([(11, 10)], [], None),
        ([(99, 98)], [], "98 of 99 rows of .*0.parquet were rejected"),
        ([(12, 11), (2000, 0)], [], "11 of 12 rows of .*0.parquet were rejected"),
        ([(100, 11)], [], "11 of 100 rows of .*0.parquet were rejected (11%)"),
        ([(100, 50), (2000, 0)], [], "(50 as blank_text"),
        ([(60, 10), (60, 10)], [], "rows of the build"),
        ([(100, 50)], ["--max-reject-rate", "0.5"], None),
        ([(10, 1)], ["--max-reject-rate", "0"], "over --max-reject-rate 0"),
        ([(5, 5)], ["--max-reject-rate", "1"], "no valid row"),
        ([(10, 1)], ["--min-rows", "10"], "9 rows are valid, fewer than --min-rows 10"),
        ([(10, 1)], ["--min-rows", "9", "--max-truncated-rate", "0", "--max-unknown-rate", "0"], None),
        ([(10, 1)], ["--max-len", "12", "--max-truncated-rate", "0.5"], "9 of 9 rows were truncated"),
        ([(10, 1)], ["--tokenizer", T5, "--max-unknown-rate", "0.001"], "ids are unknown"),
    ],
)
def test_gates(tmp_path, tercet, files, options, message):
    out = tmp_path / "out"
    build(write_parquet(tmp_path / "old.parquet", triples(3)), out)
    before = data_bytes(out), (out / "manifest.json").read_bytes()
    for place, (count, bad) in enumerate(files):
        rows = [row | {"hyp": "面" + row["hyp"]} for row in spoiled(count, bad, place)]
        write_parquet(tmp_path / f"in/{place}.parquet", rows)
    done = tercet("build", tmp_path / "in", "-o", out, *options)
    assert done.status == (3 if message else 0), done.err
    if message:
        assert all(part in done.err for part in message.split(".*")) and done.err.count("\n") == 1
        assert (data_bytes(out), (out / "manifest.json").read_bytes()) == before
        assert f"{out}/.tercet/failed/rejects" in done.err
        assert len(read_rejects(out / ".tercet/failed")) == sum(bad for _, bad in files)


def test_a_looser_gate_reuses_the_work_of_the_build_that_failed(tmp_path):
    source = write_parquet(tmp_path / "in.parquet", spoiled(100, 50))
    with pytest.raises(GateError) as failure:
        build(source, tmp_path / "out")
    assert failure.value.summary["counts"]["rejected"] == 50
    assert build(source, tmp_path / "out", max_reject_rate=0.5)["shards"] == {"built": 0, "reused": 1}
    assert not (tmp_path / "out/.tercet/failed").exists()


def test_a_misaligned_system_is_named(tmp_path):
    rows = triples(400)
    shuffled = [row["hyp"] for row in rows[1::2]]
    random.Random(0).shuffle(shuffled)
    assert not build(write_parquet(tmp_path / "in.parquet", rows), tmp_path / "out")["warnings"]
    for row, hyp in zip(rows[1::2], shuffled, strict=True):
        row["hyp"] = hyp
    (warning,) = build(write_parquet(tmp_path / "in.parquet", rows), tmp_path / "out")["warnings"]
    assert "looks misaligned" in warning and "en-de system1" in warning and "system0" not in warning


def test_a_doubtful_quote_among_real_line_breaks_stops_the_build(tmp_path, tercet):
    (tmp_path / "in.csv").write_text("src,mt,n\n" + 'a,"two\nlines",1\n' * 2 + 'a,"b,1\nc,d",1\n')
    done = tercet("build", tmp_path / "in.csv", "-o", tmp_path / "out", "--input-format", "src")
    assert done.status == 2 and "in.csv: a quote on line 6 joins lines" in done.err


def test_the_summary_explains_rejects_and_unknown_ids(tmp_path, tercet):
    (tmp_path / "in.csv").write_bytes("src,mt\ncafé,b\na,~\n".encode("cp1252"))
    done = tercet("build", tmp_path / "in.csv", "-o", tmp_path / "out", "--input-format", "src", "--tokenizer", T5)
    assert done.status == 0 and "needs --encoding" in done.err and "unknown ids 1 (" in done.err
