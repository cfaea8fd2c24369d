"""Unigram tokenization with a memo of words. docs/tokenizers.md gives the argument that it is exact."""

from typing import NamedTuple

import numpy as np

from transforms.native.kernels import trie, utf8
from transforms.native.kernels.constants import (
    BASE,
    DONE,
    FLAG_BITS,
    FOLLOWER,
    JOINER,
    MAPPED,
    MAX_WORD_CHARS,
    MEMO_ENTRIES,
    NEEDS_LIBRARY,
    NEEDS_NORMALIZER,
    NODE_SIZE,
    POISON,
    SCORE,
    SPACE,
    TRICKY,
    UNKNOWN,
    WORD_START,
    WORDS_AT_ONCE,
)
from transforms.native.kernels.toolkit import (
    Bytes,
    Float32s,
    Float64s,
    Int32s,
    Int64s,
    UInt64s,
    copy,
    helper,
    kernel,
    load64,
    match32,
    prefetch,
    trailing_zeros,
)

U = np.uint64
KEY_BYTES, MEMO_IDS = 31, 7
SLOT_SHIFT = U(64 - (MEMO_ENTRIES.bit_length() - 1))
# A memo entry's tag is `horizon << 4 | has_unknown << 3 | id count`. It holds less than `horizon` ids into a text.
FAR = 1 << 26
# The library starts its float32 score afresh at this size, which we leave to it.
SCORE_RESET = 100_000.0
ROUNDING = 2.0**-24


class Rules(NamedTuple):
    characters: Int32s
    last_character: int
    replacements: Int32s  # For a mapped character: its own code, the codes that replace it, and -1.
    pairs: Int64s  # Sorted `first << 21 | second` of the rules that span several characters.
    pair_count: int


class Model(NamedTuple):
    nodes: Int32s
    node_scores: Float32s  # The same memory as `nodes`.
    node_ids: Int32s
    character_scores: Float64s  # By code. One that is not a piece has the unknown id's score.
    single_precision: int


class Lattice(NamedTuple):
    codes: Int32s
    best: Float64s  # By end position: the best path's score,
    runner_up: Float64s  # that of the best path with another last piece,
    back: Int64s  # and the best path's last `node << 32 | start`.


@helper
def _starts_rule(rules: Rules, first: int, second: int) -> bool:
    pair, low, high = first << 21 | second, 0, rules.pair_count
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if rules.pairs[middle] < pair else (low, middle)
    return low < rules.pair_count and rules.pairs[low] == pair


@helper
def _append(codes: Int32s, size: int, code: int) -> int:
    """Add a code; a run of spaces becomes one word start."""
    if code != SPACE:
        codes[size] = code
    elif codes[size - 1] != WORD_START:
        codes[size] = WORD_START
    else:
        return size
    return size + 1


@helper
def _normalize(rules: Rules, data: Bytes, at: int, end: int, normalized: int, codes: Int32s) -> int:
    """Write a word's codes and return their number, or minus the reason that it needs other help."""
    codes[0] = WORD_START
    size, previous, previous_mapped = 1, 0x20, 0
    while at < end:
        if size >= MAX_WORD_CHARS:
            return -NEEDS_LIBRARY
        point, at = utf8.decode(data, at)
        entry = rules.characters[min(point, rules.last_character)]
        value = entry >> FLAG_BITS
        if entry & (FOLLOWER | JOINER | TRICKY) and not normalized:
            joined = entry & JOINER and previous_mapped
            if entry & TRICKY or joined or (entry & FOLLOWER and _starts_rule(rules, previous, point)):
                return -NEEDS_NORMALIZER
        if not entry & MAPPED:
            size = _append(codes, size, value)
        elif normalized:
            size = _append(codes, size, rules.replacements[value])
        else:
            while rules.replacements[value + 1] >= 0:
                if size >= MAX_WORD_CHARS:
                    return -NEEDS_LIBRARY
                value += 1
                size = _append(codes, size, rules.replacements[value])
        previous, previous_mapped = point, entry & MAPPED
    size -= codes[size - 1] == WORD_START
    codes[size] = UNKNOWN  # No piece holds it, so it ends every walk through the trie.
    return size


@helper
def _viterbi(model: Model, lattice: Lattice, size: int, score_so_far: float) -> None:
    """The libraries' search, with their rounding and their order among ties."""
    codes, best, runner_up, back = lattice
    best[0] = score_so_far
    for end in range(1, size + 1):
        best[end] = runner_up[end] = -np.inf
        # The walks below would wait for these nodes one at a time.
        prefetch(model.nodes, (model.nodes[codes[end - 1] * NODE_SIZE + BASE] + codes[end]) * NODE_SIZE)
    for start in range(size):
        here, node, end = best[start], codes[start] + 0, start + 1
        score = here + model.character_scores[node]
        while True:
            if model.single_precision:
                score = np.float64(np.float32(score))
            leader, link, second = best[end], back[end], runner_up[end]
            wins = score > leader
            loser = leader if wins else score
            best[end] = score if wins else leader
            back[end] = link ^ ((link ^ (node << 32 | start)) & -np.int64(wins))
            runner_up[end] = loser if loser > second else second
            node = trie.child(model.nodes, node, codes[end])
            if node == trie.NO_NODE:
                break
            score = here + model.node_scores[node * NODE_SIZE + SCORE]
            end += 1


@helper
def _trace(model: Model, lattice: Lattice, size: int, out: Int32s, at: int) -> tuple[int, float]:
    """Write the best path's ids. Returns their number, and the path's lead over every other."""
    codes, best, runner_up, back = lattice
    first, end, lead = size, size, np.inf
    while end:
        first -= 1
        codes[first] = model.node_ids[back[end] >> 32]
        lead = min(lead, best[end] - runner_up[end])
        end = back[end] & 0xFFFFFFFF
    for index in range(size - first):
        out[at + index] = codes[first + index]
    return size - first, lead


@helper
def _key(data: Bytes, at: int, size: int, masks: UInt64s) -> tuple[np.uint64, np.uint64, np.uint64, np.uint64]:
    """A short word's bytes, zero-filled, with its size last."""
    return (
        load64(data, at) & masks[4 * size],
        load64(data, at + 8) & masks[4 * size + 1],
        load64(data, at + 16) & masks[4 * size + 2],
        load64(data, at + 24) & masks[4 * size + 3] | U(size) << U(56),
    )


@helper
def _find_words(data: Bytes, at: int, end: int, masks: UInt64s, memo: UInt64s, words: Int64s) -> tuple[int, int]:
    """List the next words' starts, sizes and memo slots. Fetching the slots together hides their cache misses."""
    count = 0
    while at < end and count < WORDS_AT_ONCE:
        size = trailing_zeros(match32(data, at, 0x20) | 1 << 32)
        step = size
        while step == 32 and at + size < end:
            step = trailing_zeros(match32(data, at + size, 0x20) | 1 << 32)
            size += step
        size = min(size, end - at)
        a, b, c, d = _key(data, at, min(size, KEY_BYTES), masks)
        mixed = a * U(0x9E3779B185EBCA87) + b * U(0xC2B2AE3D27D4EB4F) + c * U(0x165667B19E3779F9) + d * U(0x85EBCA77)
        slot = np.int64((mixed ^ mixed >> U(32)) * U(0x27D4EB2F165667C5) >> SLOT_SHIFT)
        prefetch(memo, 8 * slot)
        words[3 * count], words[3 * count + 1], words[3 * count + 2] = at, size, slot
        count += size > 0
        at += size + 1
    return count, at


@helper
def _fuse_unknowns(out: Int32s, first: int, end: int, unknown_id: int) -> int:
    kept, previous = first, -1
    for at in range(first, end):
        out[kept] = current = out[at]
        kept += (current != unknown_id) | (previous != unknown_id)
        previous = current
    return kept


@kernel
def tokenize(
    characters: Int32s,
    last_character: int,
    replacements: Int32s,
    pairs: Int64s,
    pair_count: int,
    nodes: Int32s,
    node_scores: Float32s,
    node_ids: Int32s,
    character_scores: Float64s,
    id_scores: Float32s,
    unknown_id: int,
    byte_fallback: int,
    single_precision: int,
    largest_score: float,
    tie_tolerance: float,
    masks: UInt64s,
    memo: UInt64s,
    memo_ids: Int32s,
    words: Int64s,
    codes: Int32s,
    best: Float64s,
    runner_up: Float64s,
    back: Int64s,
    normalized: int,
    data: Bytes,
    offsets: Int64s,
    count: int,
    out: Int32s,
    capacity: int,
    out_offsets: Int64s,
    outcomes: Bytes,
) -> int:
    """Tokenize padded, valid texts. Returns how many are left empty for other help, as `outcomes` tells."""
    rules = Rules(characters, last_character, replacements, pairs, pair_count)
    model = Model(nodes, node_scores, node_ids, character_scores, single_precision)
    lattice = Lattice(codes, best, runner_up, back)
    filled = deferred = out_offsets[0] = 0
    for row in range(count):
        at, first, outcome, tags = offsets[row], filled, DONE, 0
        # The library's running score, brought up to date only when a search needs it.
        running, scored = np.float32(0), first
        while at < offsets[row + 1] and outcome == DONE:
            found, at = _find_words(data, at, offsets[row + 1], masks, memo, words)
            for word in range(found):
                start, size, slot = words[3 * word], words[3 * word + 1], words[3 * word + 2]
                memorable = size <= KEY_BYTES and not normalized
                a, b, c, d = _key(data, start, min(size, KEY_BYTES), masks)
                differs = (a ^ memo[8 * slot]) | (b ^ memo[8 * slot + 1]) | (c ^ memo[8 * slot + 2])
                tag = memo_ids[16 * slot + 15]
                known = (differs | (d ^ memo[8 * slot + 3])) == 0
                if known and memorable and filled - first < tag >> 4 and filled + 8 <= capacity:
                    copy(out, filled, memo_ids, 16 * slot + 8, 8)
                    filled += tag & 7
                    tags |= tag
                    continue

                chars = _normalize(rules, data, start, start + size, normalized, codes)
                if chars < 0 or filled + chars > capacity:
                    outcome = -chars if chars < 0 else NEEDS_LIBRARY
                    break
                while single_precision and scored < filled:
                    running += id_scores[out[scored]]
                    scored += 1
                _viterbi(model, lattice, chars, np.float64(running))
                added, lead = _trace(model, lattice, chars, out, filled)
                resets = single_precision and abs(running) + chars * largest_score >= SCORE_RESET
                if resets or best[chars] > POISON / 2 or lead < tie_tolerance * chars:
                    outcome = NEEDS_LIBRARY
                    break
                tag = added & 7
                for index in range(filled, filled + added):
                    tag |= (out[index] == unknown_id) << 3
                tags |= tag
                if memorable and added <= MEMO_IDS:
                    horizon = float(FAR)
                    if single_precision:
                        # Rounding moves a path's score by at most `drift` for each id before the word's end.
                        drift = (chars + 1) * ROUNDING * largest_score
                        horizon = lead / (2 * drift) - (filled - first) - 2 * chars
                        horizon = min(horizon, 0.99 * SCORE_RESET / largest_score - chars, FAR)
                    memo[8 * slot], memo[8 * slot + 1], memo[8 * slot + 2], memo[8 * slot + 3] = a, b, c, d
                    for index in range(added):
                        memo_ids[16 * slot + 8 + index] = out[filled + index]
                    memo_ids[16 * slot + 15] = int(max(horizon, 0.0)) << 4 | tag
                filled += added
        if tags & 8 and outcome == DONE:
            if byte_fallback:
                outcome = NEEDS_LIBRARY
            filled = _fuse_unknowns(out, first, filled, unknown_id)
        if outcome != DONE:
            filled = first
            deferred += 1
        outcomes[row], out_offsets[row + 1] = outcome, filled
    return deferred
