"""Against the ids that the upstream preprocessors gave, and against files as they are published."""

import json
import os
import shutil
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pipeline import build
from tests.encoders.material import MISTRAL, library_ids, model_file
from tests.support import SHARED, T5, XLMR, needs_shared, read_rejects, read_split, write_parquet
from transforms import Preprocessor, SentencePieceEncoder, SentencePieceOptions, load_encoder
from transforms.arrays.ragged import Ragged

pytestmark = needs_shared
TRAPS = SHARED / "published/traps"


def lines_of(name):
    return [json.loads(line) for line in (SHARED / "reference" / name).read_bytes().splitlines()]


@pytest.mark.slow
@pytest.mark.parametrize("corpus", ["mlqe", "wmt22"])
def test_every_row_of_a_corpus(tmp_path, corpus):
    build(SHARED / "corpus" / corpus, tmp_path / "out")
    table, expected = read_split(tmp_path / "out"), pq.read_table(SHARED / f"reference/{corpus}_unite_crc32.parquet")
    ids = table["input_ids"].combine_chunks()
    checksums = map(zlib.crc32, Ragged(ids.values.to_numpy(), ids.offsets.to_numpy()).rows())
    origins = zip(map(os.path.basename, table["origin_file"].to_pylist()), table["origin_row"].to_pylist(), strict=True)
    files, rows, wanted = (column.to_pylist() for column in expected.columns)
    assert dict(zip(origins, checksums, strict=True)) == dict(zip(zip(files, rows, strict=True), wanted, strict=True))


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["unite", "comet", "separate", "metricx23", "metricx24"])
def test_layouts(tmp_path, layout):
    rows = lines_of("layouts.jsonl")
    texts = {name: [row[name] for row in rows] for name in ("hyp", "src", "ref")}
    source = write_parquet(tmp_path / "in.parquet", texts)
    options = {"layout": layout, "max_len": 512, "tokenizer": T5 if "metricx" in layout else XLMR}
    for case in rows[0][layout]:
        input_format, column = ("src-ref", f"{case}_input_ids") if layout == "separate" else (case, "input_ids")
        expected = [row[layout][case] for row in rows]
        padded = Preprocessor(input_format=input_format, pad_token_id=-1, **options)(texts)[column]
        assert [ids[ids >= 0].tolist() for ids in padded] == expected
        build(source, tmp_path / "out", input_format=input_format, **options)
        written = read_split(tmp_path / "out")
        assert written[column].to_pylist() == [expected[row] for row in written["origin_row"].to_pylist()]
        assert {reject["reason"] for reject in read_rejects(tmp_path / "out")} <= {"blank_text"}


def test_metricx_with_only_a_sentencepiece_model(tmp_path):
    shutil.copy(model_file(T5), tmp_path)
    shutil.copy(SHARED / "reference/metricx_spiece.tokenizer_config.json", tmp_path / "tokenizer_config.json")
    rows = lines_of("metricx_spiece.jsonl")
    texts = {name: [row[name] for row in rows] for name in ("hyp", "src", "ref")}
    for case in rows[0]["ids"]:
        layout, input_format = case.split()
        padded = Preprocessor(tmp_path, layout=layout, input_format=input_format, pad_token_id=-1)(texts)["input_ids"]
        assert [ids[ids >= 0].tolist() for ids in padded] == [row["ids"][case] for row in rows]


@pytest.mark.slow
def test_unite_lengths(tmp_path):
    groups = {}
    for case in lines_of("unite_lengths.jsonl"):
        groups.setdefault((case["max_len"], len(case["lengths"])), []).append(case)
    for (max_len, count), cases in groups.items():
        rows = [
            {name: "a " * (n - 2) for name, n in zip(("hyp", "src", "ref"), case["lengths"], strict=False)}
            for case in cases
        ]
        options = {"max_len": max_len, "input_format": "src" if count == 2 else "src-ref"}
        build(write_parquet(tmp_path / "in.parquet", rows), tmp_path / "out", **options)
        for case, row in zip(cases, read_split(tmp_path / "out").to_pylist(), strict=True):
            assert (
                row["full_lengths"] == case["lengths"] and row["length"] <= max_len and min(row["segment_lengths"]) > 2
            )
            assert case["kept"] in (None, row["segment_lengths"])


def test_ludwig(tmp_path):
    for case in lines_of("ludwig.jsonl"):
        feature = {name: case[name] for name in ("str2idx", "max_sequence_length")}
        feature["preprocessing"] = {name: case[name] for name in ("tokenizer", "lowercase", "padding")}
        (tmp_path / "metadata.json").write_text(json.dumps({"text": feature}))
        assert load_encoder(tmp_path / "metadata.json").encode(case["texts"]).to_pylist() == case["ids"]
    assert load_encoder(SHARED / "reference/legacy_metadata.json").encode(["hello world"]).to_pylist() == [[1, 3, 3]]


@pytest.mark.slow
@pytest.mark.parametrize("model", [XLMR, T5, MISTRAL], ids=["xlm-r", "t5", "mistral"])
def test_options_from_a_model_on_the_wmt22_texts(model):
    table, path = pq.read_table(SHARED / "corpus/wmt22"), model if model == MISTRAL else model_file(model)
    texts = pa.chunked_array([chunk for name in ("src", "hyp", "ref") for chunk in table[name].chunks]).unique()
    encoder = SentencePieceEncoder(SentencePieceOptions.from_model(path))
    ids = encoder.encode(texts)
    assert ids == pa.array(library_ids(path, texts.to_pylist()), pa.list_(pa.int32()))
    if model == MISTRAL:
        sample = np.arange(0, len(texts), 10)
        assert encoder.decode(ids.take(sample)) == [text.replace("▁", " ") for text in texts.take(sample).to_pylist()]


def test_traps(tmp_path, tercet, monkeypatch):
    monkeypatch.chdir(TRAPS)
    for name, case in json.loads((TRAPS / "expected.json").read_text()).items():
        assert tercet("build", *case["args"], "--keep-text", "-o", tmp_path / "out").status == 0, name
        assert read_split(tmp_path / "out").select(["src", "hyp", "score"]).to_pylist() == case["rows"], name
        rejects = [{key: row[key] for key in ("origin_row", "reason")} for row in read_rejects(tmp_path / "out")]
        assert rejects == case["rejects"], name


def test_mlqe_pe(tmp_path):
    for path in (SHARED / "published/mlqe-pe").glob("*/*.tsv"):
        summary = build(path, tmp_path / "out", input_format="src", mode="train", column=["score=z_mean"])
        assert (summary["counts"]["written"], summary["counts"]["read"], summary["warnings"]) == (1000, 1000, [])
