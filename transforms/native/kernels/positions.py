"""Finds where Unigram pieces lie in their text, by normalizing it again and laying the pieces along it."""

from typing import NamedTuple

from transforms.native.kernels import trie, utf8
from transforms.native.kernels.constants import (
    AT_FIRST_SPACE,
    AT_LAST_SPACE,
    AT_WORD,
    FLAG_BITS,
    MAPPED,
    SPACE,
    UNKNOWN,
    WORD_START,
)
from transforms.native.kernels.toolkit import Bytes, Int32s, Int64s, helper, kernel

GIVE_UP = -1


class Normalized(NamedTuple):
    codes: Int32s
    origins: Int32s  # For each code, the place in the text of the character that it came from.
    capacity: int
    mark_origin: int  # Which character a word-start mark counts as coming from.


@helper
def _append(text: Normalized, size: int, code: int, origin: int) -> int:
    """Add a code; a run of spaces becomes one word start."""
    if text.codes[size - 1] == WORD_START:
        if code == SPACE:
            if text.mark_origin == AT_LAST_SPACE:
                text.origins[size - 1] = origin
            return size
        # `sentencepiece` drops the spaces that a text starts with.
        if text.mark_origin == AT_WORD or (text.mark_origin == AT_FIRST_SPACE and size == 1):
            text.origins[size - 1] = origin
    text.codes[size] = WORD_START if code == SPACE else code
    text.origins[size] = origin
    return size + 1


@helper
def _normalize(
    characters: Int32s, last_character: int, replacements: Int32s, data: Bytes, at: int, end: int, text: Normalized
) -> int:
    """Write a text's codes and their origins, and return their number."""
    text.codes[0], text.origins[0] = WORD_START, 0
    size, origin, expanded = 1, 0, False
    while at < end:
        point, at = utf8.decode(data, at)
        entry = characters[min(point, last_character)]
        value = entry >> FLAG_BITS
        if size >= text.capacity:
            return GIVE_UP
        if not entry & MAPPED:
            size, expanded = _append(text, size, value, origin), False
        elif replacements[value + 1] < 0:
            # A character that is removed before the first word, or after an expansion, shifts the libraries' offsets.
            if size == 1 or expanded:
                return GIVE_UP
        else:
            expanded = replacements[value + 2] >= 0
            while replacements[value + 1] >= 0:
                if size >= text.capacity:
                    return GIVE_UP
                value += 1
                size = _append(text, size, replacements[value], origin)
        origin += 1
    text.codes[size], text.origins[size] = UNKNOWN, origin
    return size


@helper
def _end_of_unknown(nodes: Int32s, node_ids: Int32s, unknown_id: int, codes: Int32s, at: int, size: int) -> int:
    """An unknown id covers a run of characters that are no pieces. It gives up if one of them may start a piece."""
    while at < size and node_ids[codes[at]] == unknown_id:
        if trie.child(nodes, codes[at] + 0, codes[at + 1]) != trie.NO_NODE:
            return GIVE_UP
        at += 1
    return at


@kernel
def locate(
    characters: Int32s,
    last_character: int,
    replacements: Int32s,
    nodes: Int32s,
    node_ids: Int32s,
    id_lengths: Int32s,
    unknown_id: int,
    mark_origin: int,
    codes: Int32s,
    origins: Int32s,
    capacity: int,
    data: Bytes,
    offsets: Int64s,
    ids: Int32s,
    id_offsets: Int64s,
    count: int,
    out: Int32s,
    is_left: Bytes,
) -> int:
    """Write a start and an end for each id that the Unigram kernel gave, and mark the texts that need the library.

    `codes` and `origins` have room for one more than `capacity`.
    """
    text = Normalized(codes, origins, capacity, mark_origin)
    for row in range(count):
        size = _normalize(characters, last_character, replacements, data, offsets[row], offsets[row + 1], text)
        is_left[row] = size == GIVE_UP
        start = 0
        for token in range(id_offsets[row], id_offsets[row + 1]):
            if ids[token] == unknown_id:
                end = _end_of_unknown(nodes, node_ids, unknown_id, codes, start, size)
            else:
                end = start + id_lengths[ids[token]]
            if not start < end <= size:
                is_left[row] = True
                break
            out[2 * token] = origins[start]
            # In `sentencepiece` a piece ends where the next begins, and in `tokenizers` with its last character.
            out[2 * token + 1] = origins[end] if mark_origin == AT_FIRST_SPACE else origins[end - 1] + 1
            start = end
        # Only trailing spaces may be left over. More is, if the text normalizes to the unknown id's own name.
        if start < size and not (start == size - 1 and codes[start] == WORD_START):
            is_left[row] = True
    return 0
