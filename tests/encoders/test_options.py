"""Each SentencePiece option changes the result, and impossible ones are refused."""

import dataclasses
import random

import pytest

from tests.encoders.material import MISTRAL, library_ids, model_file, seeded_texts
from tests.support import T5
from transforms import ConfigError, SentencePieceEncoder, SentencePieceOptions, load_encoder

TOKENS = ["<unk>", "<s>", "</s>", "▁", "a", "b", "c", "ab", "bc", "▁a", "a▁", " ", "[B]", "[E]", "[U]"]
SCORES = {"ab": -1.0, "bc": -2.0, "a": -1.0, "c": -9.0}
VOCABULARY = [(token, SCORES.get(token, -3.0)) for token in TOKENS]
BYTES = [(f"<0x{byte:02X}>", 0.0) for byte in range(256)]


def tokens(text, **changes):
    options = SentencePieceOptions(**{"model_type": "unigram", "vocabulary": VOCABULARY, **changes})
    names = dict(enumerate(token for token, _ in options.vocabulary))
    return [names.get(token, token) for token in SentencePieceEncoder(options).encode([text]).to_pylist()[0]]


@pytest.mark.parametrize(
    ("text", "given", "changes", "before", "after"),
    [
        ("abc", {}, {"model_type": "bpe"}, "<s>|a|bc", "<s>|ab|c"),
        ("abc", {}, {"vocabulary": [*VOCABULARY, ("abc", -1.0)]}, "<s>|a|bc", "<s>|abc"),
        ("é", {"vocabulary": VOCABULARY + BYTES}, {"byte_fallback": True}, "<s>|<unk>", "<s>|<0xC3>|<0xA9>"),
        ("b", {}, {"add_dummy_prefix": True}, "<s>|b", "<s>|▁|b"),
        ("a", {"add_dummy_prefix": True}, {"treat_whitespace_as_suffix": True}, "<s>|▁a", "<s>|a▁"),
        (" b  b", {}, {"remove_extra_whitespaces": True}, "<s>|▁|b|▁|▁|b", "<s>|b|▁|b"),
        ("b b", {}, {"escape_whitespaces": False}, "<s>|b|▁|b", "<s>|b| |b"),
        ("b", {}, {"add_bos": False}, "<s>|b", "b"),
        ("b", {}, {"add_eos": True}, "<s>|b", "<s>|b|</s>"),
        ("b", {}, {"bos_token": "[B]"}, "<s>|b", "[B]|b"),
        ("b", {"add_eos": True}, {"eos_token": "[E]"}, "<s>|b|</s>", "<s>|b|[E]"),
        ("z", {}, {"unk_token": "[U]"}, "<s>|<unk>", "<s>|[U]"),
        ("b</s>b", {}, {"special_tokens": {"</s>": 2}}, "<s>|b|<unk>|b", "<s>|b|</s>|b"),
        ("ab", {}, {"piece_types": {"ab": "unused"}}, "<s>|ab", "<s>|a|b"),
    ],
    ids=lambda value: ",".join(value) if isinstance(value, dict) else None,
)
def test_an_option_changes_the_result(text, given, changes, before, after):
    assert tokens(text, **given) == before.split("|")
    assert tokens(text, **given | changes) == after.split("|")


def test_normalization_data_changes_the_result():
    data = SentencePieceOptions.from_model(model_file(T5)).precompiled_normalization_data
    assert tokens("ｂ") == ["<s>", "<unk>"]
    assert tokens("ｂ", precompiled_normalization_data=data) == ["<s>", "b"]


def test_special_tokens_may_lie_past_the_vocabulary_and_the_longest_wins():
    special = {"<x>": 900, "<x>>": 901, "<go>": 902}
    assert tokens("a<x>><x>b", special_tokens=special, bos_token="<go>") == [902, "a", 901, 900, "b"]
    encoder = SentencePieceEncoder(SentencePieceOptions("bpe", VOCABULARY, special_tokens=special))
    assert encoder.decode([[1, 4, 901, 5]]) == ["ab"]


@pytest.mark.parametrize("path", [MISTRAL, T5])
def test_from_model_survives_json(tmp_path, path):
    path, texts = model_file(path) if path == T5 else path, seeded_texts(500)
    options = SentencePieceOptions.from_model(path)
    (tmp_path / "options.json").write_text(options.to_json())
    assert SentencePieceOptions.from_json(options.to_json()) == options
    assert load_encoder(tmp_path / "options.json").encode(texts).to_pylist() == library_ids(path, texts)
    with pytest.raises(dataclasses.FrozenInstanceError):
        options.add_bos = True


def test_byte_fallback_decodes_back_to_the_text():
    encoder, texts = SentencePieceEncoder(SentencePieceOptions.from_model(MISTRAL)), seeded_texts(500)
    assert encoder.decode(encoder.encode(texts)) == [text.replace("▁", " ") for text in texts]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "word"}, "'bpe' or 'unigram'"),
        ({"vocabulary": []}, "lacks unk_token"),
        ({"vocabulary": ["a"]}, r"\(token, score\) pairs"),
        ({"vocabulary": [*VOCABULARY, ("a", 0.0)]}, "duplicate token 'a'"),
        ({"vocabulary": [*VOCABULARY, ("", 0.0)]}, "non-empty text"),
        ({"vocabulary": [*VOCABULARY, ("\ud800", 0.0)]}, "non-empty text"),
        ({"vocabulary": [*VOCABULARY, ("z", float("nan"))]}, "not a finite number"),
        ({"vocabulary": VOCABULARY + BYTES[:-2], "byte_fallback": True}, "2 are missing, first <0xFE>"),
        ({"bos_token": "<go>"}, "lacks bos_token"),
        ({"add_eos": "yes"}, "add_eos cannot be a str"),
        ({"special_tokens": {"<x>": 4}}, "belongs to 'a'"),
        ({"special_tokens": {"<x>": -1}}, "needs an id"),
        ({"precompiled_normalization_data": b"\x04\0\0\0damaged"}, "normalization data .* is damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_impossible_options_are_refused(changes, message):
    with pytest.raises(ConfigError, match=message):
        tokens("a", **changes)


def test_a_misspelt_json_key_gets_a_suggestion():
    with pytest.raises(ConfigError, match="Did you mean 'add_bos'"):
        SentencePieceOptions.from_json('{"model_type": "bpe", "vocabulary": [], "add_boss": true}')


@pytest.mark.slow
def test_damaged_normalization_data_never_crashes():
    data, generator = SentencePieceOptions.from_model(model_file(T5)).precompiled_normalization_data, random.Random(0)
    refused = 0
    for _ in range(12):
        damaged, at = bytearray(data), generator.randrange(len(data) - 400)
        damaged[at : at + 400] = generator.randbytes(400)
        try:
            tokens("".join(seeded_texts(50)), precompiled_normalization_data=bytes(damaged))
        except ConfigError:
            refused += 1
    assert refused
