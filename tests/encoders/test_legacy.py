"""The encoder for Ludwig metadata, against the plain Python that Ludwig runs."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer

from pipeline import build
from tests.encoders.material import odd_texts, seeded_texts
from tests.support import BERT, read_split, write_parquet
from transforms import ConfigError, Preprocessor, load_encoder

SPLITTERS = {
    "space": lambda text: [token for token in text.strip().split(" ") if token],
    "space_punct": lambda text: re.findall(r"\w+|[^\w\s]", text),
    "characters": list,
    "underscore": lambda text: re.split(r"\s*_\s*", text.strip()),
    "comma": lambda text: re.split(r"\s*,\s*", text.strip()),
    "untokenized": lambda text: [text],
    "stripped": lambda text: [text.strip()],
}
SYMBOLS = ["<EOS>", "<SOS>", "<PAD>", "<UNK>"]


def feature(tokens=("rain", "falls"), symbols=SYMBOLS, width=6, **preprocessing):
    ids = {token: index for index, token in enumerate(dict.fromkeys([*symbols, *tokens]))}
    return {"str2idx": ids, "max_sequence_length": width, "preprocessing": {"tokenizer": "space", **preprocessing}}


def saved(folder, **features):
    (folder / "metadata.json").write_text(json.dumps(features))
    return folder / "metadata.json"


@pytest.mark.slow
@pytest.mark.parametrize("tokenizer", SPLITTERS)
@pytest.mark.parametrize(("lowercase", "padding"), [(True, "right"), (False, "left")])
def test_rows_match_plain_python(tmp_path_factory, tokenizer, lowercase, padding):
    def split(text):
        return SPLITTERS[tokenizer](text.lower() if lowercase else text)

    texts = [text.replace(".", " ,").replace("!", "_").replace("x", "ΟΣ") for text in seeded_texts(600, longest=14)]
    made = feature([token for text in texts[::2] for token in split(text)], tokenizer=tokenizer, width=9)
    made["preprocessing"] |= {"lowercase": lowercase, "padding": padding}
    encoder = load_encoder(saved(tmp_path_factory.mktemp("legacy"), text=made))

    def row(text):
        ids = [1, *(made["str2idx"].get(token, 3) for token in split(text)), 0][:9]
        return ids + [2] * (9 - len(ids)) if padding == "right" else [2] * (9 - len(ids)) + ids

    @given(st.lists(odd_texts))
    def check(more):
        assert encoder.encode(more).to_pylist() == list(map(row, more))

    check()
    assert encoder.encode(texts).to_pylist() == list(map(row, texts))


def test_ludwig_04_has_no_markers_and_splits_at_any_whitespace(tmp_path):
    path = saved(tmp_path, text=feature(symbols=["<PAD>", "<UNK>"], width=4))
    assert load_encoder(path).encode(["rain\tfalls\n now", ""]).to_pylist() == [[2, 3, 1, 0], [1, 0, 0, 0]]
    with pytest.raises(ConfigError, match="layout unite needs markers"):
        Preprocessor(path)


def test_levels_nulls_and_decoding(tmp_path):
    words, characters = feature(), feature("rain ", width=4)
    both = {f"word_{key}": value for key, value in words.items()} | {f"char_{k}": v for k, v in characters.items()}
    both["preprocessing"] = {"word_tokenizer": "space", "char_tokenizer": "characters", "fill_value": "rain"}
    path = saved(tmp_path, text=both, label={"str2idx": {"yes": 0}}, data_hdf5_fp="elsewhere")
    assert load_encoder(path).encode([None, "falls"]).to_pylist() == [[1, 4, 0, 2, 2, 2], [1, 5, 0, 2, 2, 2]]
    assert load_encoder(path).decode([[1, 4, 5, 0, 2]]) == ["rain falls"]
    assert load_encoder(path, level="char").encode(["rain"]).to_pylist() == [[1, 4, 5, 6]]
    assert load_encoder(path, level="char").decode([[1, 4, 5, 6]]) == ["rai"]


@pytest.mark.slow
def test_hf_tokenizer(tmp_path):
    made = feature(tokenizer="hf_tokenizer", pretrained_model_name_or_path=BERT, lowercase=True, width=5)
    short, long = AutoTokenizer.from_pretrained(BERT)(["rain", "rain falls on the street"])["input_ids"]
    rows = load_encoder(saved(tmp_path, text=made)).encode(["Rain", "Rain falls on the street"]).to_pylist()
    assert rows == [[*short, 0, 0], long[:5]]


def test_whole_builds(tmp_path):
    path = saved(tmp_path, text=feature(padding="left", width=4))
    rows = write_parquet(tmp_path / "in.parquet", {"hyp": ["rain <EOS> falls"], "src": ["falls"]})
    options = {"tokenizer": path, "input_format": "src"}
    build(rows, tmp_path / "separate", layout="separate", **options)
    (row,) = read_split(tmp_path / "separate").to_pylist()
    assert [row["hyp_input_ids"], row["src_input_ids"]] == load_encoder(path).encode(
        ["rain <EOS> falls", "falls"]
    ).to_pylist()
    assert (row["segment_lengths"], row["full_lengths"], row["truncated"]) == ([4, 3], [5, 3], True)
    build(rows, tmp_path / "joint", **options)
    assert read_split(tmp_path / "joint")["input_ids"].to_pylist() == [[1, 4, 3, 5, 0, 0, 5, 0]]


@pytest.mark.parametrize(
    ("features", "options", "message"),
    [
        ({"a": feature(), "b": feature()}, {}, "several text features: a, b"),
        ({"title": feature()}, {"feature": "titel"}, "no text feature 'titel'. Did you mean 'title'"),
        ({"a": {"word_str2idx": {}, "word_max_sequence_length": 3}}, {"level": "char"}, "no level 'char'"),
        ({"a": feature(tokenizer="english_tokenize")}, {}, "spaCy tokenizer 'english_tokenize'"),
        ({"a": feature(tokenizer="german_lemmatize_filter")}, {}, "spaCy"),
        ({"a": feature(tokenizer="gpt2bpe")}, {}, "unknown tokenizer"),
        ({"a": feature(symbols=["<PAD>"])}, {}, "lacks its symbol '<UNK>'"),
        ({"a": feature(width=0)}, {}, "max_sequence_length"),
        ({"a": feature(padding="middle")}, {}, "neither 'left' nor 'right'"),
        ({"a": {"mean": 1}}, {}, "Ludwig metadata with a text feature"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_metadata_that_cannot_be_used(tmp_path, features, options, message):
    with pytest.raises(ConfigError, match=message):
        load_encoder(saved(tmp_path, **features), **options)
