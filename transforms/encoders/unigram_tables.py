"""Decides whether the Unigram kernel is exact for a model, and prepares its tables."""

import enum
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import sentencepiece

from transforms.encoders.sentencepiece_proto import new_model
from transforms.encoders.trie import build_trie, number_characters
from transforms.errors import ConfigError
from transforms.native.kernels import constants as c

MARK = "\u2581"
UNKNOWN_PENALTY = 10
# Unicode's White_Space, at which `tokenizers` splits words.
WHITESPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
# Letters that Unicode's rules can join to the character before them, as they do every mark.
JOINING_LETTERS = "\u0e33\u0eb3\uff9e\uff9f"
JOINING_CATEGORIES = frozenset(["Mn", "Mc", "Me", "Cf", "Cc", "Cn"])


class Spacing(enum.Enum):
    """How normalized text becomes words."""

    SENTENCEPIECE = enum.auto()  # Spaces part them. The other three are pipelines of the `tokenizers` library.
    ANY_WHITESPACE = enum.auto()
    KEEP_TRAILING = enum.auto()  # Spaces part them, and those at the end are one more word, an empty one.
    STRIP_TRAILING = enum.auto()  # Spaces part them, and any whitespace at the end is dropped.


MARK_ORIGINS = {
    Spacing.SENTENCEPIECE: c.AT_FIRST_SPACE,
    Spacing.ANY_WHITESPACE: c.AT_WORD,
    Spacing.KEEP_TRAILING: c.AT_LAST_SPACE,
    Spacing.STRIP_TRAILING: c.AT_LAST_SPACE,
}


@dataclass(frozen=True)
class UnigramModel:
    """A model that turns runs of spaces into one word-start mark, and begins each text with one."""

    pieces: Mapping[str, tuple[float, int]]  # Each piece's score and id.
    reserved: frozenset[str]  # Strings that the library treats in a way of its own.
    unknown_id: int
    lowest_score: float
    charsmap: bytes
    spacing: Spacing
    byte_fallback: bool

    @property
    def like_tokenizers(self) -> bool:
        return self.spacing is not Spacing.SENTENCEPIECE


@dataclass(frozen=True)
class TrailingSpace:
    """The id of a word-start mark alone, and a pattern for the texts that end in a space once normalized."""

    id: int
    pattern: str


@dataclass(frozen=True)
class UnigramTables:
    characters: np.ndarray
    replacements: np.ndarray
    pairs: np.ndarray
    nodes: np.ndarray
    node_ids: np.ndarray
    character_scores: np.ndarray
    id_scores: np.ndarray
    id_lengths: np.ndarray  # In characters.
    unknown_id: int
    byte_fallback: bool
    like_tokenizers: bool
    mark_origin: int
    largest_score: float
    tie_tolerance: float
    charsmap: bytes
    reserved: frozenset[str]
    trailing_space: TrailingSpace | None


def prepare_tables(model: UnigramModel, rules: Mapping[str, str]) -> UnigramTables | None:
    """None if a text's words cannot be tokenized one by one."""
    spaces = WHITESPACE if model.spacing is Spacing.ANY_WHITESPACE else " "
    spans_words = any(MARK in piece[1:] for piece in model.pieces) or any(" " in source for source in rules)
    # The library keeps the inner spaces of one replacement, where the kernel would merge them.
    keeps_spaces = any("  " in target for target in rules.values())
    hidden = any(MARK in token[1:] or not set(spaces).isdisjoint(token) for token in model.reserved)
    if spans_words or keeps_spaces or hidden or MARK not in model.pieces or MARK in model.reserved:
        return None

    # A mark that the text itself holds gets a code of its own, under a character that no text can hold.
    literal_mark = "\ud800"
    pieces = {**model.pieces, **dict.fromkeys([*model.reserved, literal_mark], (c.POISON, 0))}
    codes = {**number_characters(pieces, c.FIRST_CODE), MARK: c.WORD_START, literal_mark: c.LITERAL_MARK}
    nodes, ends = build_trie(list(pieces), codes)
    scores = np.array([score for score, _ in model.pieces.values()])
    ids = np.array([piece_id for _, piece_id in model.pieces.values()])
    if model.like_tokenizers:
        unknown_score = model.lowest_score - UNKNOWN_PENALTY
    else:
        unknown_score = float(np.float32(model.lowest_score) - np.float32(UNKNOWN_PENALTY))

    node_scores = np.full(len(nodes), -np.inf, np.float32)
    node_scores[ends] = [score for score, _ in pieces.values()]
    nodes[:, c.SCORE] = node_scores.view(np.int32)
    character_scores = node_scores[: max(codes.values()) + 1].astype(np.float64)
    character_scores[np.isneginf(character_scores)] = unknown_score
    node_ids = np.full(len(nodes), model.unknown_id, np.int32)
    node_ids[ends] = [piece_id for _, piece_id in pieces.values()]
    id_scores = np.full(max(ids.max(), model.unknown_id) + 1, unknown_score, np.float32)
    id_scores[ids] = scores
    id_lengths = np.zeros(len(id_scores), np.int32)
    id_lengths[ids] = np.fromiter(map(len, model.pieces), np.int32)

    largest_score = max(float(np.abs(scores).max()), abs(unknown_score), 1.0)
    if largest_score > 1000:
        return None
    text_codes = {**codes, MARK: c.LITERAL_MARK, **dict.fromkeys(spaces, c.SPACE)}
    characters, replacements = _character_tables(model, rules, text_codes)
    pairs = sorted({ord(source[0]) << 21 | ord(source[1]) for source in rules if len(source) > 1})
    return UnigramTables(
        characters,
        replacements,
        np.array(pairs, np.int64),
        nodes,
        node_ids,
        character_scores,
        id_scores,
        id_lengths,
        model.unknown_id,
        model.byte_fallback,
        model.like_tokenizers,
        MARK_ORIGINS[model.spacing],
        largest_score,
        _tie_tolerance(scores, largest_score) if model.like_tokenizers else 0.0,
        model.charsmap,
        model.reserved,
        _trailing_space(model, rules) if model.spacing is Spacing.KEEP_TRAILING else None,
    )


def normalization_rules(charsmap: bytes, name: str) -> dict[str, str]:
    try:
        return dict(charsmap_normalizer(charsmap).Decompile()) if charsmap else {}
    except (RuntimeError, OSError, ValueError) as error:
        raise ConfigError(f"the precompiled normalization data of {name} is damaged: {error}") from error


def charsmap_normalizer(charsmap: bytes) -> Any:
    """The library's normalizer, set to apply the rules and leave spaces alone."""
    spaces = dict.fromkeys(["add_dummy_prefix", "escape_whitespaces", "remove_extra_whitespaces"], False)
    proto = new_model(normalizer_spec={"precompiled_charsmap": charsmap, **spaces})
    return sentencepiece.SentencePieceNormalizer(model_proto=proto.SerializeToString())


def _trailing_space(model: UnigramModel, rules: Mapping[str, str]) -> TrailingSpace:
    """The pattern holds where each character is normalized by itself, as in every text that the kernel normalizes."""

    def any_of(characters: list[str]) -> str:
        return "[" + "".join(f"\\x{{{ord(character):x}}}" for character in characters) + "]"

    mapped = {source: target for source, target in rules.items() if len(source) == 1}
    pattern = any_of([" ", *(source for source, target in mapped.items() if target.endswith(" "))])
    if removed := [source for source, target in mapped.items() if not target]:
        pattern += any_of(removed) + "*"
    return TrailingSpace(model.pieces[MARK][1], pattern + "$")


def _tie_tolerance(scores: np.ndarray, largest_score: float) -> float:
    """The lead, for each character, below which our float32 copies of float64 scores might rank paths wrongly."""
    sums_are_exact = np.array_equal(scores.astype(np.float32), scores) and not np.any(scores * 2.0**28 % 1)
    return 0.0 if sums_are_exact else 4 * largest_score * 2.0**-24


def _character_tables(
    model: UnigramModel, rules: Mapping[str, str], codes: Mapping[str, int]
) -> tuple[np.ndarray, np.ndarray]:
    followers = {source[1] for source in rules if len(source) > 1}
    mapped = {source: target for source, target in rules.items() if len(source) == 1}
    size = max(0x10000, *map(ord, [*codes, *followers, *mapped])) + 2
    characters = np.zeros(size, np.int32)
    characters[[*map(ord, codes)]] = np.array([*codes.values()]) << c.FLAG_BITS
    replacements: list[int] = []
    for source, target in mapped.items():
        characters[ord(source)] = len(replacements) << c.FLAG_BITS | c.MAPPED
        replacements += [*(codes.get(character, c.UNKNOWN) for character in source + target), -1]
    characters[[*map(ord, followers)]] |= c.FOLLOWER
    # Reserved strings are matched before normalization, which must not be allowed to hide them.
    tricky = {character for token in model.reserved for character in token if character in mapped}
    if model.like_tokenizers and model.charsmap:
        from tokenizers.normalizers import Precompiled

        # This library applies a rule to a whole grapheme, and so drops what is joined to a mapped character.
        normalize = Precompiled(model.charsmap).normalize_str
        tricky |= {source for source, target in mapped.items() if normalize(source + "0") != target + normalize("0")}
        joiners = [point for point in range(0x10000) if unicodedata.category(chr(point)) in JOINING_CATEGORIES]
        characters[[*joiners, *map(ord, JOINING_LETTERS), *range(0x10000, size)]] |= c.JOINER
    characters[[*map(ord, tricky)]] |= c.TRICKY
    return characters, np.array(replacements, np.int32)
