"""Reads from a tokenizer.json which kernel, if any, gives the library's ids for it."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from transforms.encoders.fast import byte_level_bpe, character_bpe
from transforms.encoders.fast.merges import MAX_RANK, BpeModel
from transforms.encoders.fast.rules import MARK, Normalization, Spacing, normalization_rules
from transforms.encoders.fast.tables import Tables
from transforms.encoders.fast.unigram import UnigramModel, unigram_tables
from transforms.encoders.fast.wordpiece import wordpiece_tables
from transforms.encoders.hf_definition import (
    Definition,
    charsmap_of,
    is_unigram,
    merge_pairs,
    spacing_of,
    steps_of,
    without_ids,
)
from transforms.encoders.hf_model import HfModel
from transforms.native.kernels import constants as c

MARK_SPACES = {"type": "Replace", "pattern": {"String": " "}, "content": MARK}
PREPEND_MARK = {"type": "Prepend", "prepend": MARK}
# Gemma's, which finds no space after its normalizer.
SPLIT_SPACES = {"type": "Split", "pattern": {"String": " "}, "behavior": "MergedWithPrevious", "invert": False}
MAX_ID = 1 << 22  # Tables have a place for every id up to the largest.
TOKEN_RULES = ("normalized", "single_word", "lstrip", "rstrip")


@dataclass(frozen=True)
class Shortcuts:
    tables: Tables | None = None
    splits_at_spaces: bool = False
    # The library cuts a text at its added tokens before all else, and treats each part as a text.
    plain_tokens: Mapping[str, int] = field(default_factory=dict)  # Those at which we can cut too.
    other_tokens: tuple[str, ...] = ()  # A text that holds one goes to the library.


def shortcuts_for(model: HfModel, definition: Definition) -> Shortcuts:
    """Unless it is a Unigram model's, `definition` has been through `as_understood`, so its steps lack no setting."""
    found = [token for token in definition["added_tokens"] if model.reads_special_tokens or not token["special"]]
    if is_unigram(definition):
        return _for_unigram(model, definition, found)
    definition = definition | {"model": without_ids(definition["model"], model.barred_ids)}
    normalizers, splitters = _normalizers(definition), _splitters(definition)
    like_bert = [step["type"] for step in [*normalizers, *splitters]] == ["BertNormalizer", "BertPreTokenizer"]
    splits_at_spaces = like_bert and not any(" " in token["content"] for token in definition["added_tokens"])
    if max(definition["model"]["vocab"].values(), default=0) > MAX_ID:
        return Shortcuts(splits_at_spaces=splits_at_spaces)
    tables = None
    if like_bert and "max_input_chars_per_word" in definition["model"]:
        tables = wordpiece_tables(definition["model"], normalizers[0], has_offsets=not _trimmers(definition))
    elif "merges" in definition["model"]:
        tables = _for_bpe(model, definition)
    if tables and normalizers and any(token["normalized"] for token in found):
        tables = _for_normalized_tokens(tables, normalizers, found)
    if not tables:
        return Shortcuts(splits_at_spaces=splits_at_spaces)

    # These two treat a part that opens the text otherwise than one after a token.
    can_cut = not _trimmers(definition) and all(step.get("prepend_scheme") != "first" for step in splitters)
    plain, others = _plain_and_other(found) if can_cut else ({}, [token["content"] for token in found])
    if plain and not model.reads_special_tokens:
        # A special token that stays text still hides any other that it overlaps.
        others += [token["content"] for token in definition["added_tokens"] if token["special"]]
    return Shortcuts(tables, splits_at_spaces, plain, tuple(others))


def _plain_and_other(tokens: list[Any]) -> tuple[dict[str, int], list[str]]:
    """The tokens that match just as they are written, with their ids, and those that the library must find."""
    plain, others = {}, []
    for token in tokens:
        if any(token[rule] for rule in TOKEN_RULES):
            others.append(token["content"])
        else:
            plain[token["content"]] = token["id"]
    return plain, others


def _for_normalized_tokens(tables: Tables, normalizers: list[Any], tokens: list[Any]) -> Tables | None:
    """Such tokens can be looked for in the text as written only if the normalizer changes neither."""
    if normalizers == [{"type": "NFC"}] and all(token["content"].isascii() for token in tokens if token["normalized"]):
        return dataclasses.replace(tables, load_normalizer=None)
    return None


def _normalization(model: HfModel, definition: Definition, spacing: Spacing, reserved: set[str]) -> Normalization:
    charsmap = charsmap_of(definition)
    return Normalization(charsmap, normalization_rules(charsmap, model.name), spacing, frozenset(reserved))


def _for_unigram(model: HfModel, definition: Definition, found: list[Any]) -> Shortcuts:
    spacing = spacing_of(definition)
    if not spacing or not model.facts.unknown:
        return Shortcuts()
    plain, others = _plain_and_other(found) if model.reads_special_tokens else ({}, [])
    normalization = _normalization(model, definition, spacing, {*model.facts.added, *others})
    pieces, markers = definition["model"], model.barred_ids
    vocab = pieces["vocab"]
    unigram = UnigramModel(
        pieces={token: (score, index) for index, (token, score) in enumerate(vocab) if token and index not in markers},
        unknown_id=pieces["unk_id"],
        lowest_score=min(score for _, score in vocab),
        byte_fallback=pieces.get("byte_fallback", False),
    )
    tables = unigram_tables(unigram, normalization)
    # A mark that survives at the end of a text could not be told from a trailing space.
    ends_are_plain = spacing is Spacing.KEEP_TRAILING and normalization.rules.get(MARK) == " "
    splits_at_spaces = bool(tables) and (spacing is Spacing.ANY_WHITESPACE or ends_are_plain)
    return Shortcuts(tables, splits_at_spaces, plain, tuple(others))


def _for_bpe(model: HfModel, definition: Definition) -> Tables | None:
    settings = definition["model"]
    vocabulary, pairs = settings["vocab"], merge_pairs(settings)
    has_affixes = settings.get("continuing_subword_prefix") or settings.get("end_of_word_suffix")
    has_empty_side = not all(left and right for left, right in pairs)
    has_odd_ids = len(set(vocabulary.values())) < len(vocabulary)
    lacks_unknown = settings.get("unk_token") is not None and settings["unk_token"] not in vocabulary
    if has_affixes or has_empty_side or has_odd_ids or lacks_unknown or len(pairs) > MAX_RANK:
        return None
    bpe = BpeModel(vocabulary, {pair: rank for rank, pair in enumerate(pairs)})
    splitters = _splitters(definition)
    if splitters and splitters[-1]["type"] == "ByteLevel":
        steps = _byte_level_steps(definition)
        return byte_level_bpe.byte_level_tables(bpe, steps) if steps else None
    tables = _for_characters(model, definition, bpe)
    return dataclasses.replace(tables, ruler=None) if tables and _trimmers(definition) else tables


def _byte_level_steps(definition: Definition) -> byte_level_bpe.ByteLevelSteps | None:
    *earlier, byte_level = _splitters(definition)
    normalizers, trimmers = _normalizers(definition), _trimmers(definition)
    adds_space = byte_level["add_prefix_space"]  # To each part that an earlier step has made.
    splitting = _splitting(earlier, byte_level["use_regex"])
    if not splitting or (earlier and adds_space) or normalizers not in ([], [{"type": "NFC"}]) or len(trimmers) > 1:
        return None
    return byte_level_bpe.ByteLevelSteps(
        splitting=splitting,
        prefix=c.UNLESS_SPACE if adds_space else c.NO_PREFIX,
        composes=bool(normalizers),
        takes_whole_words=definition["model"].get("ignore_merges", False),
        trims_offsets=bool(trimmers),
        keeps_first_space=any(trimmer["add_prefix_space"] for trimmer in trimmers),
    )


def _splitting(earlier: list[Any], uses_gpt2: bool) -> byte_level_bpe.Splitting | None:
    if uses_gpt2 and not earlier:
        return byte_level_bpe.Splitting(byte_level_bpe.GPT2)
    if len(earlier) != 1:
        return None
    (step,) = earlier
    if uses_gpt2 and step == {"type": "Digits", "individual_digits": True}:
        return byte_level_bpe.Splitting(byte_level_bpe.GPT2._replace(digits_apart=True, max_digits=1))
    # The patterns match all of a text, so keeping the matches and setting them apart are the same.
    keeps_matches = (step.get("behavior"), step.get("invert")) in (("Isolated", False), ("Removed", True))
    if not uses_gpt2 and step["type"] == "Split" and keeps_matches:
        return byte_level_bpe.splitting_of(step["pattern"].get("Regex", ""))
    return None


def _for_characters(model: HfModel, definition: Definition, bpe: BpeModel) -> Tables | None:
    settings, vocabulary = definition["model"], bpe.vocabulary
    fallback = character_bpe.BYTE_PIECES if settings.get("byte_fallback") else []
    # The kernel takes these never to be merged, nor to stand for their own text. In a trained model they are not.
    stand_ins = {*fallback, *filter(None, [settings.get("unk_token")])}
    are_merged = any(not stand_ins.isdisjoint([*pair, "".join(pair)]) for pair in bpe.ranks)
    if settings.get("ignore_merges") or are_merged or any(len(token) == 1 for token in stand_ins):
        return None
    unknowns = character_bpe.Unknowns(
        id=vocabulary.get(settings.get("unk_token"), c.NO_ID),
        are_fused=settings.get("fuse_unk", False),
        byte_ids=tuple(vocabulary.get(piece, c.NO_ID) for piece in fallback),
    )
    if spacing := spacing_of(definition):
        return character_bpe.normalized_tables(bpe, unknowns, _normalization(model, definition, spacing, set()))
    normalizers, splitters = _normalizers(definition), _splitters(definition)
    if normalizers in ([MARK_SPACES], [PREPEND_MARK, MARK_SPACES]) and splitters in ([], [SPLIT_SPACES]):
        prefix = c.ALWAYS if PREPEND_MARK in normalizers else c.NO_PREFIX
    elif not normalizers and [(step["type"], step.get("replacement")) for step in splitters] == [("Metaspace", MARK)]:
        (metaspace,) = splitters
        prefix = c.NO_PREFIX if metaspace["prepend_scheme"] == "never" else c.UNLESS_SPACE
        if metaspace["split"]:
            bpe = BpeModel(vocabulary, {pair: rank for pair, rank in bpe.ranks.items() if pair[1][0] != MARK})
    else:
        return None
    return character_bpe.verbatim_tables(bpe, unknowns, prefix, like_sentencepiece=False)


def _normalizers(definition: Definition) -> list[Any]:
    return steps_of(definition["normalizer"], "normalizers")


def _splitters(definition: Definition) -> list[Any]:
    return steps_of(definition["pre_tokenizer"], "pretokenizers")


def _trimmers(definition: Definition) -> list[Any]:
    """The post-processors that move offsets off an id's spaces."""
    return [step for step in steps_of(definition["post_processor"], "processors") if step.get("trim_offsets")]
