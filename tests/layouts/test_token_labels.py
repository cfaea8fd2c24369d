"""`hyp_offsets` and `label_ids` in each layout, against the tokenizers' own libraries."""

import functools
import random

import pytest
from transformers import AutoTokenizer

import pipeline
from tests.encoders.material import seeded_texts
from tests.support import BERT, XLMR, read_split, triples, write_parquet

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
