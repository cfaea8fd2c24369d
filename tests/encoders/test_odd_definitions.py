"""Files that the library accepts, though no trainer writes them, give its ids and offsets."""

import json

import pytest
from tokenizers import Tokenizer

from tests.encoders.test_bpe_and_wordpiece import assert_like_the_library
from transforms import load_encoder

PIECES = {"▁": 0, "a": 1, "b": 2, "ab": 3}
METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": False}
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
BERT_SETTINGS = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": None, "lowercase": True}


def bpe(more=(), merges=(), **settings):
    return {"type": "BPE", "vocab": PIECES | dict(more), "merges": [["a", "b"], *merges], **settings}


def added(content, token_id, special=False):
    rules = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return [{"id": token_id, "content": content, "special": special, **rules}]


def wordpiece(longest):
    settings = {"unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": longest}
    return {"type": "WordPiece", "vocab": {"[UNK]": 0, "a": 1, "b": 2, "##b": 3}, **settings}


def in_sequence(step):
    return {"type": "Sequence", "processors": [step]}


BYTES = {"model": bpe({"Ġ": 4, "Ġa": 5}, [["Ġ", "a"]]), "pre_tokenizer": BYTE_LEVEL}
BERT = {"normalizer": {"type": "BertNormalizer", **BERT_SETTINGS}, "pre_tokenizer": {"type": "BertPreTokenizer"}}
UNIGRAM = {
    "model": {"type": "Unigram", "unk_id": 4, "vocab": [[piece, -1.0] for piece in [*PIECES, "<unk>"]]},
    "pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "WhitespaceSplit"}, METASPACE | {"split": True}]},
}
MISNUMBERED = {
    "a gap": added("ba", 10),
    "a piece under a new id": added("ab", 5),
    "the id of another piece": added("ba", 1),
    "out of order": added("ba", 6) + added("bb", 5),
    "twice": added("ba", 5) + added("ba", 6) + added("bb", 7),
    "an empty one": added("", 5) + added("ba", 6),
}
CASES = {
    "an added token that the library numbers otherwise": {"added_tokens": added("ba", 10)},
    "an added token that is a piece": {"added_tokens": added("ab", 4)},
    "an empty added token": {"added_tokens": added("", 4)},
    "an unknown token that is no piece": {"model": bpe(unk_token="<unk>")},
    "a piece with a character that is none": {"model": bpe({"a😀": 4, "a😀▁": 5}, [["a😀", "▁"]])},
    "a huge id": {"model": bpe({"c": 2**31})},
    "trimming within two sequences": BYTES | {"post_processor": in_sequence(in_sequence(BYTE_LEVEL))},
    "a normalizer without a type": BERT | {"model": wordpiece(100), "normalizer": BERT_SETTINGS},
    "no limit on a word": BERT | {"model": wordpiece(2**64 - 1)},
}


def saved(folder, parts):
    path = folder / "made.json"
    path.write_text(json.dumps({"added_tokens": [], "model": bpe(), "pre_tokenizer": METASPACE} | parts))
    return path


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_like_the_library(tmp_path, case):
    path = saved(tmp_path, CASES[case])
    assert_like_the_library(load_encoder(path), Tokenizer.from_file(str(path)), ["ab a", "b a", "abbab  ba"])


@pytest.mark.slow
def test_an_unknown_token_of_one_character_is_not_fused_where_it_is_typed(tmp_path):
    path = saved(tmp_path, {"model": bpe({"?": 4}, unk_token="?", fuse_unk=True)})
    encoder = load_encoder(path, special_tokens="ids")
    assert_like_the_library(encoder, Tokenizer.from_file(str(path)), ["a??b", "azzb"])


@pytest.mark.slow
@pytest.mark.parametrize("case", MISNUMBERED)
def test_a_unigram_models_added_tokens_have_the_librarys_ids(tmp_path, case):
    path = saved(tmp_path, UNIGRAM | {"added_tokens": MISNUMBERED[case]})
    encoder, library = load_encoder(path, special_tokens="ids"), Tokenizer.from_file(str(path))
    assert_like_the_library(encoder, library, ["ab a", "b a", "abbab  ba"])
    assert encoder.vocab_size == library.get_vocab_size()


@pytest.mark.slow
@pytest.mark.parametrize("parts", [UNIGRAM, {}], ids=["unigram", "bpe"])
def test_a_special_token_does_not_bar_the_piece_whose_id_it_claims(tmp_path, parts):
    path = saved(tmp_path, parts | {"added_tokens": added("<pad>", PIECES["ab"], special=True)})
    encoder, library = load_encoder(path), Tokenizer.from_file(str(path))
    assert_like_the_library(encoder, library, ["ab a"])
    assert encoder.pad_id == library.token_to_id("<pad>")
