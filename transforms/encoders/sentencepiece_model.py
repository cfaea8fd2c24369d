"""A SentencePiece model, tokenized by the fastest path that gives the library's ids."""

import functools
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import sentencepiece

from transforms.arrays.ragged import Ragged, offsets_of
from transforms.cache import cached_for_encoder, digest
from transforms.encoders.in_parts import word_by_word
from transforms.encoders.memo import Tokenize
from transforms.encoders.positions import Locate, from_pairs
from transforms.encoders.sentencepiece_proto import (
    BPE,
    CONTROL,
    NORMAL,
    UNIGRAM,
    UNKNOWN,
    UNUSED,
    USER_DEFINED,
    parse_model,
)
from transforms.encoders.unigram import FastUnigram
from transforms.encoders.unigram_tables import (
    MARK,
    Spacing,
    UnigramModel,
    UnigramTables,
    normalization_rules,
    prepare_tables,
)
from transforms.errors import ConfigError
from transforms.lazy import once

# Ties that the library settles by rounding. If a release rounds otherwise, these show it and the kernel is not used.
TIE_PROBES = [
    f"{'so it goes on and on ' * repeats}{tail}".encode()
    for repeats in range(0, 120, 3)
    for tail in ("....", "!!!!! ------", "'''''", "1000000", "、、、、", "xxxxxxx aaaaa")
]


@dataclass(frozen=True)
class Renumbering:
    """The ids of the model that a SentencePiece file belongs to."""

    key: object  # Changes whenever the other fields do.
    vocabulary: Callable[[], Mapping[str, int]]
    markers: Collection[int]  # Ids that no text may produce.


@dataclass(frozen=True)
class _ModelFacts:
    ids: np.ndarray  # By the library's id.
    silenced: tuple[int, ...]  # Pieces that would forge a marker.
    special: Mapping[int, str]
    own_ids: Mapping[str, int | None]  # Of unk, bos, eos and pad.
    tables: UnigramTables | None
    by_word: bool


class SentencePieceModel:
    """With a warm cache, the library itself is loaded only when a text needs it."""

    def __init__(self, serialized: bytes, name: str, renumbering: Renumbering | None = None) -> None:
        key = (digest(serialized), renumbering and renumbering.key, sentencepiece.__version__)
        facts = cached_for_encoder("sentencepiece", key, lambda: _study(serialized, name, renumbering))
        self.size, self.special, self.own_ids = len(facts.ids), facts.special, facts.own_ids
        self._processor = once(lambda: _load(serialized, name, facts.silenced))
        self._library_ids = once(lambda: {token: index for index, token in enumerate(facts.ids.tolist())})
        library = _library(self._processor, facts.ids)
        self.tokenize: Tokenize = library
        self.locate: Locate = self._library_positions
        if facts.tables:
            self.tokenize = fast = FastUnigram(facts.tables, library)
            self.locate = functools.partial(fast.locate, self._library_positions)
        elif facts.by_word:
            self.tokenize = word_by_word(library)

    def _library_positions(self, texts: Ragged) -> Ragged:
        strings = [text.decode() for text in texts.to_bytes()]
        rows = self._processor().encode(strings, num_threads=1, return_type="offset_mapping")
        return from_pairs(row["offsets"] for row in rows)

    def detokenize(self, ids: list[int]) -> str:
        return self._processor().decode([self._library_ids()[token] for token in ids])


def _load(serialized: bytes, name: str, silenced: Collection[int]) -> Any:
    if silenced:
        proto = parse_model(serialized, name)
        for index in silenced:
            proto.pieces[index].type = CONTROL
        serialized = proto.SerializeToString()
    try:
        return sentencepiece.SentencePieceProcessor(model_proto=serialized)
    except (RuntimeError, OSError, ValueError) as error:
        raise ConfigError(f"sentencepiece cannot use {name}: {error}") from error


def _library(processor: Callable[[], Any], ids: np.ndarray) -> Tokenize:
    def tokenize(texts: Ragged) -> Ragged:
        rows = processor().encode(texts.to_bytes(), num_threads=1, return_type="numpy")
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        return Ragged(ids[np.frombuffer(b"".join(rows), np.int32)], offsets_of(lengths))

    return tokenize


def _study(serialized: bytes, name: str, renumbering: Renumbering | None) -> _ModelFacts:
    proto = parse_model(serialized, name)
    rules = normalization_rules(proto.normalizer_spec.precompiled_charsmap, name)
    pieces = [(piece.piece, piece.score, piece.type) for piece in proto.pieces]
    ids = list(range(len(pieces)))
    silenced: tuple[int, ...] = ()
    if renumbering:
        ids, silenced = _renumber(pieces, name, renumbering)
    for index in silenced:
        pieces[index] = (*pieces[index][:2], CONTROL)
    processor = _load(serialized, name, silenced)
    own = {role: getattr(processor, f"{role}_id")() for role in ("unk", "bos", "eos", "pad")}
    special = {ids[index]: text for index, (text, _, kind) in enumerate(pieces) if kind in (UNKNOWN, CONTROL)}
    id_array = np.array(ids, np.int32)

    spec, kind = proto.normalizer_spec, proto.trainer_spec.model_type
    marks_words = (
        spec.add_dummy_prefix and spec.escape_whitespaces and not proto.trainer_spec.treat_whitespace_as_suffix
    )
    tables = None
    if marks_words and kind == UNIGRAM and spec.remove_extra_whitespaces and own["unk"] >= 0:
        tables = prepare_tables(_unigram_model(proto, pieces, ids, ids[own["unk"]]), rules)
    if tables:
        library, probes = _library(lambda: processor, id_array), Ragged.from_bytes(TIE_PROBES)
        if FastUnigram(tables, library)(probes).to_arrow() != library(probes).to_arrow():
            tables = None
    by_word = marks_words and kind == BPE and _merges_stay_in_words(pieces, rules, spec.remove_extra_whitespaces)
    own_ids = {role: ids[index] if index >= 0 else None for role, index in own.items()}
    return _ModelFacts(id_array, silenced, special, own_ids, tables, by_word)


def _renumber(
    pieces: list[tuple[str, float, int]], name: str, renumbering: Renumbering
) -> tuple[list[int], tuple[int, ...]]:
    vocabulary = renumbering.vocabulary()
    for text, _, kind in pieces:
        if kind != CONTROL and text not in vocabulary:
            raise ConfigError(f"the model's vocabulary lacks the piece {text!r} of {name}. Use --engine transformers.")
    ids = [vocabulary.get(text, -1) for text, _, _ in pieces]
    matchable = (index for index, (_, _, kind) in enumerate(pieces) if kind in (NORMAL, USER_DEFINED))
    return ids, tuple(index for index in matchable if ids[index] in renumbering.markers)


def _unigram_model(proto: Any, pieces: list[tuple[str, float, int]], ids: list[int], unknown_id: int) -> UnigramModel:
    normal = {text: (score, token) for (text, score, kind), token in zip(pieces, ids, strict=True) if kind == NORMAL}
    return UnigramModel(
        pieces=normal,
        reserved=frozenset(text for text, _, kind in pieces if kind == USER_DEFINED),
        unknown_id=unknown_id,
        lowest_score=min((score for score, _ in normal.values()), default=0.0),
        charsmap=proto.normalizer_spec.precompiled_charsmap,
        spacing=Spacing.SENTENCEPIECE,
        byte_fallback=proto.trainer_spec.byte_fallback,
    )


def _merges_stay_in_words(pieces: list[tuple[str, float, int]], rules: Mapping[str, str], trims: bool) -> bool:
    """Whether a BPE model gives the two sides of a lone space the same ids apart as together."""
    texts = [text for text, _, kind in pieces if kind in (NORMAL, USER_DEFINED)]
    # A rule can make spaces or remove a word. That is harmless only where extra spaces are dropped.
    plain_rules = not rules or (trims and rules.get(MARK) == " " and not any(" " in source for source in rules))
    return (
        plain_rules
        and MARK in texts
        and not any(MARK in text.lstrip(MARK) or " " in text for text in texts)
        and not any(kind == UNUSED or (kind == USER_DEFINED and MARK in text) for text, _, kind in pieces)
    )
