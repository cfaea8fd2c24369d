"""The two ways to run the transformers engine: the ids of `AutoTokenizer`, less any that the model bars from text."""

import functools
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from transforms.arrays.ragged import Ragged
from transforms.cache import cached_for_encoder
from transforms.encoders.hf_definition import charsmap_of, spacing_of
from transforms.encoders.hf_few_pieces import FewPieces
from transforms.encoders.hf_model import HfModel
from transforms.encoders.in_parts import word_by_word
from transforms.encoders.memo import Tokenize
from transforms.encoders.positions import Locate, from_pairs
from transforms.encoders.unigram import FastUnigram
from transforms.encoders.unigram_tables import (
    MARK,
    WHITESPACE,
    Spacing,
    UnigramModel,
    UnigramTables,
    normalization_rules,
    prepare_tables,
)
from transforms.encoders.whole_tokens import around_tokens, locate_around_tokens, unless_holding
from transforms.errors import ConfigError
from transforms.lazy import once


class TokenizersEngine:
    """For a tokenizer that the `tokenizers` library runs, which is loaded only when a text needs it."""

    def __init__(self, model: HfModel) -> None:
        self._backend = once(lambda: _load_backend(model))
        tables, self.splits_at_spaces = cached_for_encoder("shortcuts", model.key, lambda: _shortcuts(model))
        self.trailing_space_id = tables.trailing_space.id if tables and tables.trailing_space else None
        self.tokenize: Tokenize = self._library
        self.locate: Locate = self._library_positions
        if tables:
            self.tokenize = fast = FastUnigram(tables, self._library)
            self.locate = functools.partial(fast.locate, self._rare_positions)
            self._few_pieces = once(lambda: FewPieces(model.definition()))
            if model.reads_special_tokens:
                self._cut_at_special_tokens(model)
        else:
            self._backend()  # So that a damaged file is refused now.
            self.tokenize = word_by_word(self._library) if self.splits_at_spaces else self._library

    def _cut_at_special_tokens(self, model: HfModel) -> None:
        """The library cuts a text at its tokens before all else, and the kernel's models treat each part alike."""
        plain, others = cached_for_encoder("whole", model.key, lambda: _whole_tokens(model))
        self.tokenize = unless_holding(others, around_tokens(plain, self.tokenize), self._library)
        self.locate = unless_holding(others, locate_around_tokens(plain, self.locate), self._library_positions)

    def _library(self, texts: Ragged) -> Ragged:
        strings = [text.decode() for text in texts.to_bytes()]
        rows = self._backend().encode_batch_fast(strings, add_special_tokens=False)
        return Ragged.from_lists([row.ids for row in rows])

    def _rare_positions(self, texts: Ragged) -> Ragged:
        positions = self._few_pieces().positions(texts, self.tokenize(texts))
        return self._library_positions(texts) if positions is None else positions

    def _library_positions(self, texts: Ragged) -> Ragged:
        strings = [text.decode() for text in texts.to_bytes()]
        return from_pairs(row.offsets for row in self._backend().encode_batch(strings, add_special_tokens=False))

    def detokenize(self, ids: list[int]) -> str:
        return self._backend().decode(ids, skip_special_tokens=False)


class PythonEngine:
    """For a tokenizer that transformers runs in Python, such as ByT5's."""

    splits_at_spaces = False
    trailing_space_id = None
    locate = None

    def __init__(self, model: HfModel) -> None:
        self._auto, self._facts = model.auto(), model.facts
        self._barred, self._splits_special = list(model.barred_ids), not model.reads_special_tokens

    def tokenize(self, texts: Ragged) -> Ragged:
        settings = {"add_special_tokens": False, "split_special_tokens": self._splits_special, "verbose": False}
        ids = Ragged.from_lists([self._auto(text.decode(), **settings)["input_ids"] for text in texts.to_bytes()])
        if self._facts.unknown:
            ids.values[np.isin(ids.values, self._barred)] = self._facts.unknown.id
        return ids

    def detokenize(self, ids: list[int]) -> str:
        return self._auto.decode(ids)


def _load_backend(model: HfModel) -> Any:
    from tokenizers import Tokenizer, models

    definition, markers = model.definition(), model.barred_ids
    pieces = definition["model"]
    try:
        backend = Tokenizer.from_str(json.dumps(definition))
        # The vocabulary itself can match "</s>", so the model is swapped for one without the markers. Swapping it
        # in place keeps the ids of added tokens.
        if isinstance(pieces["vocab"], list):
            # Not through JSON, whose parser in this library can change a score's last bit, and with it a tie.
            vocab = [("" if index in markers else token, score) for index, (token, score) in enumerate(pieces["vocab"])]
            backend.model = models.Unigram(vocab, pieces["unk_id"], pieces.get("byte_fallback", False))
        else:
            backend.model = Tokenizer.from_str(json.dumps({"model": _without(pieces, markers)})).model
    except Exception as error:  # The library raises nothing narrower.
        raise ConfigError(f"the tokenizer of {model.name} is damaged: {error}") from error
    backend.encode_special_tokens = not model.reads_special_tokens
    backend.no_padding()
    backend.no_truncation()
    return backend


def _without(pieces: Mapping[str, Any], markers: frozenset[int]) -> dict[str, Any]:
    """A BPE, WordPiece or WordLevel model that lacks these ids."""
    gone = {token for token, index in pieces["vocab"].items() if index in markers and token != pieces.get("unk_token")}
    kept = {**pieces, "vocab": {token: index for token, index in pieces["vocab"].items() if token not in gone}}
    if "merges" in pieces:
        pairs = (merge.split(" ") if isinstance(merge, str) else merge for merge in pieces["merges"])
        kept |= {"merges": [pair for pair in pairs if gone.isdisjoint([*pair, "".join(pair)])], "dropout": None}
    return kept


def _whole_tokens(model: HfModel) -> tuple[dict[str, int], list[str]]:
    """The tokens that match just as they are written, with their ids, and those that the library must find."""
    plain, others = {}, []
    for token in model.definition()["added_tokens"]:
        if any(token[rule] for rule in ("normalized", "single_word", "lstrip", "rstrip")):
            others.append(token["content"])
        else:
            plain[token["content"]] = token["id"]
    return plain, others


def _shortcuts(model: HfModel) -> tuple[UnigramTables | None, bool]:
    """The kernel's tables if it is exact for this tokenizer, and whether its words can be tokenized apart."""
    definition, facts = model.definition(), model.facts
    spacing = spacing_of(definition)
    if not spacing or not facts.unknown:
        normalizer = (definition.get("normalizer") or {}).get("type")
        splitter = (definition.get("pre_tokenizer") or {}).get("type")
        like_bert = normalizer == "BertNormalizer" and splitter == "BertPreTokenizer"
        return None, like_bert and not any(" " in token for token in [*facts.added, *facts.special.values()])
    pieces, charsmap = definition["model"], charsmap_of(definition)
    markers, vocab, rules = model.barred_ids, pieces["vocab"], normalization_rules(charsmap, model.name)
    reserved = set(facts.added)
    if model.reads_special_tokens:
        reserved.update(_whole_tokens(model)[1])
    if spacing is Spacing.STRIP_TRAILING:
        # Whitespace that the rules leave alone is text, except at the very end.
        reserved |= {space for space in WHITESPACE if space != " " and space not in rules}
    unigram = UnigramModel(
        pieces={token: (score, index) for index, (token, score) in enumerate(vocab) if token and index not in markers},
        reserved=frozenset(reserved),
        unknown_id=pieces["unk_id"],
        lowest_score=min(score for _, score in vocab),
        charsmap=charsmap,
        spacing=spacing,
        byte_fallback=pieces.get("byte_fallback", False),
    )
    tables = prepare_tables(unigram, rules)
    # A mark that survives at the end of a text could not be told from a trailing space.
    ends_are_plain = spacing is Spacing.KEEP_TRAILING and rules.get(MARK) == " "
    return tables, bool(tables) and (spacing is Spacing.ANY_WHITESPACE or ends_are_plain)
