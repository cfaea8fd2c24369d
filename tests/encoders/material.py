"""Tokenizers and awkward texts for comparing encoders with their libraries."""

import functools
import importlib.util
import io
import json
import random
import shutil
from pathlib import Path

import sentencepiece
from hypothesis import strategies as st

from tests.support import T5, triples
from transforms.encoders.loading import find_tokenizer

MISTRAL = Path(importlib.util.find_spec("mistral_common").origin).with_name("data") / "tokenizer.model.v1"

FRAGMENTS = [
    *["the", "baker", "Straße", "пекарня", "दुकान", "කොළඹ", "ร้าน", "面包店", "パン屋", "빵집", "مخبز", "0042", "x"],
    *[" ", " ", " ", "  ", "\t", "\n", "\r\n", "\x85", "\xa0", "\u2028", "\u3000", "\u200b", "\u200d", "\ufeff", "\0"],
    *[".", "....", "!!!", "-----", "''", "、、、", "000", "…", "▁", "▁▁", "½", "™", "ﬁ", "ﷺ", "㌀", "´", "¨", "İ", "Σ"],
    *["e\u0301", "\u0301", "\u0323\u0302", "ｶ", "ﾞ", "か\u3099", "\u1112\u1161\u11ab", "ෙ", "ා", "ำ", "\u0600", "ª"],
    *["👩", "🏽", "\ufe0f", "🇱🇻", "©", "\U00010200", "𝐀", "\U0010ffff", "<", ">", "\u0338", "＜", "＞", "/s"],
]  # fmt: skip
odd_texts = st.lists(st.sampled_from(FRAGMENTS) | st.characters(codec="utf-8"), max_size=25).map("".join)


def seeded_texts(count, seed=0, longest=40):
    generator = random.Random(seed)
    return ["".join(generator.choices(FRAGMENTS, k=generator.randrange(longest))) for _ in range(count)]


def tie_texts():
    """The same tied words at ever larger running scores, which make the library round them differently."""
    tails = ["....", ".......", "!!!!!", "------", "'''''", "1000000", "、、、、", "aaaaaaa", "******"]
    lead = "Rain falls on the quiet street. "
    return [f"{lead * repeats}{tail} and so {tail}" for repeats in range(0, 260, 2) for tail in tails]


@functools.cache
def model_file(name):
    found = find_tokenizer(name)
    return found.files[found.model_file]


def t5_folder(folder, model=None):
    """A folder like mT5's: a SentencePiece model, T5's unless one is given, and no tokenizer.json."""
    folder.mkdir(exist_ok=True)
    shutil.copy(model or model_file(T5), folder / "spiece.model")
    (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "T5Tokenizer", "extra_ids": 0}))
    return folder


def train(path, **options):
    """A small model of the made-up sentences."""
    sentences = [row[side] for row in triples(400) for side in ("src", "hyp")] + seeded_texts(200, longest=12)
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(sentence.replace("\0", "") for sentence in sentences),
        model_writer=model,
        **{"vocab_size": 600, "hard_vocab_limit": False, "minloglevel": 2, "num_threads": 1, **options},
    )
    path.write_bytes(model.getvalue())
    return path


def library_ids(path, texts):
    return _library(path).encode(list(texts))


@functools.cache
def _library(path):
    return sentencepiece.SentencePieceProcessor(str(path))
