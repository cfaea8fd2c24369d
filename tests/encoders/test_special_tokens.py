"""`special_tokens="ids"` against transformers' default behaviour, and the gate that asks for the option."""

import functools
import json
import pickle
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer
from transformers import AutoTokenizer

from pipeline import build
from tests.encoders.material import FRAGMENTS, library_ids, model_file
from tests.support import BERT, GPT2, T5, XLMR, read_split, triples, write_parquet
from transforms import ConfigError, Preprocessor, load_encoder
from transforms.arrays.ragged import Ragged
from transforms.encoders.hf_engines import TokenizersEngine
from transforms.encoders.loading import find_tokenizer
from transforms.encoders.whole_tokens import around_tokens, locate_around_tokens

pytestmark = pytest.mark.slow
auto = functools.cache(AutoTokenizer.from_pretrained)
TYPED = [
    "</s>",
    " </s> ",
    "<s>",
    "<pad>",
    "<unk>",
    "<mask>",
    " <mask> ",
    "＜/s＞",
    "<\x01/s>",
    "＜mask＞",
    "</s",
    "[SEP]",
]
TYPED += ["[UNK]", "[MASK]", "[sep]", "<extra_id_1>", "<extra_id_10>", "<|endoftext|>"]


@functools.cache
def reading_ids(name, engine="transformers"):
    return load_encoder(name, engine, special_tokens="ids")


def typed_texts(count=3000):
    generator = random.Random(0)
    return ["".join(generator.choices(FRAGMENTS + TYPED * 2, k=generator.randrange(10))) for _ in range(count)]


def ids_and_offsets(encoder, texts):
    ragged = Ragged.from_bytes([text.encode() for text in texts])
    offsets = [list(map(tuple, row.reshape(-1, 2).tolist())) for row in encoder.locate(ragged).rows()]
    return list(zip(texts, encoder.tokenize(ragged).to_arrow().to_pylist(), offsets, strict=True))


def documents(count):
    return [row | {name: f"So. </s> {row[name]}" for name in ("src", "hyp", "ref")} for row in triples(count)]


@pytest.mark.parametrize("name", [XLMR, T5, BERT, GPT2])
def test_ids_and_offsets_are_those_of_transformers(name):
    texts = typed_texts()
    theirs = auto(name)(texts, add_special_tokens=False, return_offsets_mapping=True)
    expected = zip(texts, theirs["input_ids"], theirs["offset_mapping"], strict=True)
    for found, wanted in zip(ids_and_offsets(reading_ids(name), texts), expected, strict=True):
        assert found == wanted


@pytest.mark.parametrize("rule", ["lstrip", "rstrip", "single_word", "normalized", None])
def test_a_tokens_own_rules_hold_where_trailing_spaces_count(rule, tmp_path):
    definition = json.loads(find_tokenizer(T5).files["tokenizer.json"].read_text())
    merge = {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "}
    definition["normalizer"] = {"type": "Sequence", "normalizers": [definition["normalizer"], merge]}
    definition["pre_tokenizer"] = definition["pre_tokenizer"]["pretokenizers"][-1]
    if rule:
        definition["added_tokens"][1][rule] = True
    (path := tmp_path / "tokenizer.json").write_text(json.dumps(definition))
    texts = typed_texts()
    rows = Tokenizer.from_file(str(path)).encode_batch(texts, add_special_tokens=False)
    for found, row in zip(ids_and_offsets(reading_ids(path), texts), rows, strict=True):
        assert found[1:] == (row.ids, row.offsets), found[0]


def test_documents_do_not_need_the_library(monkeypatch):
    for method in ("_library", "_library_positions"):
        monkeypatch.setattr(TokenizersEngine, method, lambda *_: pytest.fail("the library was called"))
    encoder = load_encoder(XLMR, "transformers", special_tokens="ids")
    assert all(2 in ids for _, ids, _ in ids_and_offsets(encoder, [row["hyp"] for row in documents(50)]))


def test_the_sentencepiece_engine_tokenizes_each_stretch_by_itself():
    before, after = library_ids(model_file(T5), ["Rain.... ", "falls\x85"])
    encoder = pickle.loads(pickle.dumps(reading_ids(T5, "sentencepiece")))
    assert encoder.encode(["Rain.... </s>falls\x85<pad>"]).to_pylist() == [[*before, 1, *after, 0, 1]]


@given(st.lists(st.text("abé", max_size=8), max_size=5), st.sets(st.text("abé", min_size=1, max_size=3), min_size=1))
def test_the_first_and_then_the_longest_token_wins(texts, tokens):
    ids = {token: -place for place, token in enumerate(sorted(tokens), 1)}
    pattern = re.compile("|".join([*sorted(tokens, key=len, reverse=True), "."]))
    ragged = Ragged.from_bytes([text.encode() for text in ["ab", *texts]])
    ragged = Ragged(ragged.values, ragged.offsets[1:])

    def each_character(values):
        return lambda parts: Ragged.from_lists([values(part.decode()) for part in parts.to_bytes()])

    found = around_tokens(ids, each_character(lambda part: list(map(ord, part))))(ragged)
    expected = [[ids.get(match) or ord(match) for match in pattern.findall(text)] for text in texts]
    assert found.to_arrow().to_pylist() == expected
    spans = each_character(lambda part: [at + end for at in range(len(part)) for end in (0, 1)])
    expected = [[bound for match in pattern.finditer(text) for bound in match.span()] for text in texts]
    assert locate_around_tokens(ids, spans)(ragged).to_arrow().to_pylist() == expected


def test_metricx_reads_them_in_its_one_string():
    prepare = Preprocessor(T5, layout="metricx23", special_tokens="ids")
    (ids,) = prepare({"hyp": "a </s>", "ref": "</s> b"})["input_ids"].tolist()
    assert ids == auto(T5)("candidate: a </s> reference: </s> b")["input_ids"][:-1]


def test_what_cannot_read_them_is_refused():
    with pytest.raises(ConfigError, match="--special-tokens ids needs a hub model"):
        load_encoder(model_file(T5), special_tokens="ids")
    with pytest.raises(ConfigError, match="'ids' or 'text'"):
        load_encoder(T5, special_tokens="yes")
    with pytest.raises(ConfigError, match="to load_encoder"):
        Preprocessor(load_encoder(T5), special_tokens="ids")


def test_a_file_of_documents_needs_the_option_either_way(tmp_path, tercet):
    rows, out = documents(6), tmp_path / "out"
    inputs = [write_parquet(tmp_path / "docs.parquet", rows), write_parquet(tmp_path / "plain.parquet", triples(40))]
    words = ["build", *inputs, "-o", out, "--layout", "comet", "--input-format", "src"]
    for _ in range(2):  # The second time, from receipts.
        done = tercet(*words)
        assert done.status == 3
        assert re.search(r"most rows of \S*docs.parquet hold .* --special-tokens ids", done.err)
    assert tercet(*words, "--special-tokens", "text").status == 0
    assert read_split(out)["input_ids"][0].as_py().count(2) == 3
    assert tercet(*words, "--special-tokens", "ids", "--offsets").status == 0
    expected = auto(XLMR)([row["hyp"] for row in rows], [row["src"] for row in rows])["input_ids"]
    assert read_split(out)["input_ids"].to_pylist()[:6] == expected
    assert tercet("verify", out).status == 0
    assert "</s> " in tercet("inspect", out, "--row", 0).out


def test_half_of_the_written_rows_is_not_most(tmp_path, without_beam):
    rejected = documents(1)[0] | {"hyp": None}
    build(write_parquet(tmp_path / "in.parquet", [*documents(3), rejected, *triples(3)]), out=tmp_path / "out")
    assert len(read_split(tmp_path / "out")) == 6
