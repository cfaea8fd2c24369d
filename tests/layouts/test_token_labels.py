"""`hyp_offsets` and `label_ids` in each layout, against the tokenizers' own libraries."""

import functools
import random
import re
from types import SimpleNamespace

import pytest
import sentencepiece
from transformers import AutoTokenizer

import pipeline
from tests.encoders.material import model_file, seeded_texts, t5_folder
from tests.encoders.test_legacy import feature, saved
from tests.layouts.test_metricx import PATTERNS, converted
from tests.support import BERT, GPT2, SHARED, T5, XLMR, needs_shared, only_lowest, read_split, triples, write_parquet
from transforms import ConfigError, Preprocessor

pytestmark = pytest.mark.usefixtures("without_beam")
LEVELS = {"minor": 1, "major": 2, "critical": 3}
auto = functools.cache(AutoTokenizer.from_pretrained)


def rated_rows(seed=0):
    """Plain and odd translations, with spans that overlap, touch the ends, or are empty."""
    generator, rows = random.Random(seed), triples(400, seed)
    for row, odd in zip(rows, ["", " ", "a <unk> b<unk>", *seeded_texts(300, seed, longest=12)], strict=False):
        row["hyp"] = odd
    for row in rows:
        row["spans"] = []
        for _ in range(generator.randrange(4)):
            start, end = sorted(generator.choices(range(len(row["hyp"]) + 1), k=2))
            row["spans"].append({"start": start, "end": end, "severity": generator.choice([*LEVELS, "neutral"])})
    return rows


def labels_by_library(encoding, spans, shift=0):
    labels = [0] * len(encoding.ids)
    for span in spans:
        for character in range(span["start"], span["end"]):
            token = encoding.char_to_token(character + shift)
            if token is not None:
                labels[token] = max(labels[token], LEVELS.get(span["severity"], 0))
    return labels


def built(tmp_path, rows, **options):
    source = write_parquet(tmp_path / "in.parquet", rows)
    pipeline.build(source, out=tmp_path / "out", offsets=True, token_labels=True, **options)
    return read_split(tmp_path / "out").to_pylist()


@pytest.mark.parametrize("max_len", [512, 24])
@pytest.mark.parametrize(
    ("layout", "name", "input_format"),
    [("unite", XLMR, "src-ref"), ("comet", XLMR, "mixed"), ("separate", XLMR, "mixed"), ("comet", BERT, "src")],
)
def test_a_translation_between_markers(tmp_path, layout, name, input_format, max_len):
    rows = rated_rows()
    options = {"layout": layout, "tokenizer": name, "input_format": input_format, "max_len": max_len}
    for row, got in zip(rows, built(tmp_path, rows, engine="transformers", **options), strict=True):
        size, ids = got["segment_lengths"][0], got.get("input_ids") or got["hyp_input_ids"]
        encoding = auto(name)([row["hyp"]], truncation=True, max_length=max(size, 3))[0]
        assert ids[:size] == encoding.ids
        assert list(map(tuple, got["hyp_offsets"])) == encoding.offsets
        assert got["label_ids"] == labels_by_library(encoding, row["spans"]) + [-100] * (len(ids) - size)


def test_unite_follows_the_positions_of_sentencepiece(tmp_path):
    """There a word's first piece covers the space before it."""
    text, spans = " Der 𝐀  Bäcker", [{"start": 6, "end": 7, "severity": "Critical"}]
    (got,) = built(tmp_path, [{"hyp": text, "src": "The baker", "spans": spans}], input_format="src")
    found = sentencepiece.SentencePieceProcessor(str(model_file(XLMR))).encode(text, return_type="offset_mapping")
    offsets = [(0, 0), *map(tuple, found["offsets"]), (0, 0)]
    assert list(map(tuple, got["hyp_offsets"])) == offsets
    assert got["label_ids"] == [3 if start == 6 else 0 for start, _ in offsets] + [-100] * got["segment_lengths"][1]
    assert got["label_ids"].count(3) == 1


@pytest.mark.parametrize("max_len", [512, 30])
@pytest.mark.parametrize("layout", ["metricx23", "metricx24"])
@pytest.mark.parametrize("name", ["like mT5", GPT2])
def test_metricx_counts_from_the_start_of_the_translation(tmp_path, name, layout, max_len):
    """GPT-2's pieces can cross a space, so its string is tokenized whole."""
    if name == GPT2:
        tokenizer, library = GPT2, auto(GPT2).backend_tokenizer
    else:
        tokenizer, library = t5_folder(tmp_path / "t5"), converted(model_file(T5))
    rows = rated_rows(1)
    options = {"layout": layout, "tokenizer": tokenizer, "input_format": "mixed", "max_len": max_len}
    for row, got in zip(rows, built(tmp_path, rows, **options), strict=True):
        pattern, size = PATTERNS[layout, got["input_format"]], len(row["hyp"])
        encoding = library.encode(pattern.format(**row), add_special_tokens=False)
        shift = len(pattern.partition("{hyp}")[0].format(**row))
        first = got["segment_lengths"][0] if layout == "metricx24" else 0
        own = range(first, first + got["segment_lengths"][layout == "metricx24"])
        assert got["input_ids"] == encoding.ids[: max_len - 1]
        moved = [[min(max(place - shift, 0), size) for place in pair] for pair in encoding.offsets]
        assert got["hyp_offsets"] == [moved[token] for token in own], ascii(row["hyp"])
        labels = labels_by_library(encoding, row["spans"], shift)
        assert got["label_ids"] == [labels[token] if token in own else -100 for token in range(got["length"])]


def test_preprocessor_gives_a_builds_columns_padded(tmp_path):
    rows = rated_rows(2)[280:320]
    stored = built(tmp_path, rows, layout="comet", max_len=40)
    prepare = Preprocessor(layout="comet", max_len=40, offsets=True, token_labels=True)
    batch = prepare({name: [row[name] for row in rows] for name in rows[0]})
    assert batch["label_ids"].shape == batch["input_ids"].shape
    for row, labels, offsets in zip(stored, batch["label_ids"].tolist(), batch["hyp_offsets"].tolist(), strict=True):
        assert labels == row["label_ids"] + [-100] * (len(labels) - row["length"])
        assert offsets == row["hyp_offsets"] + [[0, 0]] * (len(offsets) - row["segment_lengths"][0])


def test_preprocessor_with_one_translation():
    prepare, texts = Preprocessor(input_format="src", token_labels=True), {"hyp": "Es regnet", "src": "Rain"}
    error = {"start": 0, "end": 2, "severity": "minor"}
    assert prepare(texts | {"annotations": [error]})["label_ids"][0, :3].tolist() == [0, 1, 0]
    assert prepare(texts | {"spans": []})["label_ids"][0, :3].tolist() == [0, 0, 0]
    with pytest.raises(ValueError, match="row 0 is rejected as bad_span"):
        prepare(texts | {"spans": [error | {"end": 10}]})
    with pytest.raises(ValueError, match="row 0 is rejected as missing_label"):
        prepare(texts | {"spans": None})
    with pytest.raises(ValueError, match="'spans' is missing"):
        prepare(texts)


def test_a_tokenizer_without_offsets_is_refused(tmp_path):
    with pytest.raises(ConfigError, match="where in a text each id comes from"):
        Preprocessor(saved(tmp_path, text=feature()), layout="separate", offsets=True)


def ted_rows():
    """A row for each rated translation, with the spans that its records mark."""
    header, *lines = (SHARED / "ratings/mqm_ted_ende.tsv").read_text().rstrip("\n").split("\n")
    rows = {}
    for line in lines:
        record = dict(zip(header.split("\t"), line.split("\t"), strict=False))
        source, text = (re.sub("</?v>", "", record[name]) for name in ("source", "target"))
        row = rows.setdefault((record["system"], record["seg_id"], text), {"src": source, "hyp": text, "spans": []})
        before, is_marked, rest = record["target"].partition("<v>")
        if is_marked:
            end = len(before) + len(rest.partition("</v>")[0])
            row["spans"].append({"start": len(before), "end": end, "severity": record["severity"].lower()})
    return list(rows.values())


@only_lowest
@pytest.mark.parametrize("make_rows", [rated_rows, pytest.param(ted_rows, marks=needs_shared)])
def test_labels_and_offsets_are_comets(tmp_path, make_rows):
    from comet.encoders.xlmr import XLMREncoder
    from comet.models.utils import LabelSet

    upstream = XLMREncoder.__new__(XLMREncoder)
    model = SimpleNamespace(config=SimpleNamespace(max_position_embeddings=514))
    vars(upstream).update(tokenizer=auto(XLMR), model=model, labelset=LabelSet())
    rows = make_rows()
    # There the last span wins, and another severity is an error.
    spans = [[span for level in LEVELS for span in row["spans"] if span["severity"] == level] for row in rows]
    expected = upstream.subword_tokenize([row["hyp"] for row in rows], spans)
    stored = built(tmp_path, rows, layout="separate", input_format="src")
    assert [row["label_ids"] for row in stored] == [labels[labels >= 0].tolist() for labels in expected["label_ids"]]
    assert [list(map(tuple, row["hyp_offsets"])) for row in stored] == expected["offsets"]
    assert sum(2 in row["label_ids"] for row in stored) > 50
