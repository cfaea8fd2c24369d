"""Tokenizing a text in parts: around whole tokens, or word by word."""

import re
from collections.abc import Collection, Mapping

import numpy as np

from transforms.arrays.frame import BARE
from transforms.arrays.ragged import Ragged
from transforms.encoders.memo import TextMemo, Tokenize
from transforms.encoders.positions import Locate

CHUNK_BYTES = 1 << 18


def around_tokens(tokens: Mapping[str, int], tokenize: Tokenize) -> Tokenize:
    """Give each of `tokens` its id wherever it stands, and tokenize what lies between them by itself."""
    if not tokens:
        return tokenize
    ids_of = {token.encode(): [token_id] for token, token_id in tokens.items()}
    pattern = _any_of(tokens)

    def tokenize_around(texts: Ragged) -> Ragged:
        ids, rows = tokenize(texts), texts.rows_containing(tokens)
        if not len(rows):
            return ids
        split = [pattern.split(text) for text in texts.to_bytes(rows)]
        parts = [part for text in split for part in text]
        whole = np.flatnonzero([part in ids_of for part in parts])
        between = tokenize(Ragged.from_bytes([b"" if part in ids_of else part for part in parts]))
        patch = between.with_rows(whole, Ragged.from_lists([ids_of[parts[index]] for index in whole]))
        first_parts = np.cumsum([0, *map(len, split)])
        return ids.with_rows(rows, Ragged(patch.values, patch.offsets[first_parts]))

    return tokenize_around


def locate_around_tokens(tokens: Collection[str], locate: Locate) -> Locate:
    """The positions of the ids that `around_tokens` gives."""
    if not tokens:
        return locate
    pattern = _any_of(tokens)

    def locate_around(texts: Ragged) -> Ragged:
        rows = texts.rows_containing(tokens)
        if not len(rows):
            return locate(texts)
        # Whole, these texts would need the library, which is slow to load.
        positions = locate(texts.with_rows(rows, Ragged.from_bytes([b""] * len(rows))))
        split = [pattern.split(text) for text in texts.to_bytes(rows)]  # Every second part is a token.
        between = iter(locate(Ragged.from_bytes([part for parts in split for part in parts[::2]])).rows())
        patch = []
        for parts in split:
            row, start = list[int](), 0
            for index, part in enumerate(parts):
                end = start + len(part.decode())
                row += [start, end] if index % 2 else (next(between) + start).tolist()
                start = end
            patch.append(row)
        return positions.with_rows(rows, Ragged.from_lists(patch))

    return locate_around


def _any_of(tokens: Collection[str]) -> re.Pattern[bytes]:
    longest_first = sorted(map(str.encode, tokens), key=len, reverse=True)
    return re.compile(b"(%b)" % b"|".join(map(re.escape, longest_first)))


def word_by_word(tokenize: Tokenize) -> Tokenize:
    """Send each distinct word to a slow tokenizer once. Only for one whose ids of "A B" are those of A, then of B.

    Only a lone space between two words splits them: some models have pieces for runs of spaces.
    """
    memo = TextMemo(tokenize)

    def tokenize_chunk(texts: Ragged) -> Ragged:
        data, offsets = texts.flat, texts.offsets - texts.offsets[0]
        # 0x81 ends U+2581 and 0xE2 begins it. Such models read that character as one more space.
        splits = np.zeros(len(data) + 1, bool)
        before, after = data[:-2], data[2:]
        splits[1 : max(len(data) - 1, 1)] = (
            (data[1:-1] == 0x20) & (before != 0x20) & (before != 0x81) & (after != 0x20) & (after != 0xE2)
        )
        splits[offsets] = splits[offsets - 1] = False
        spaces = np.flatnonzero(splits)
        places = np.searchsorted(spaces, offsets)
        starts, ends = np.insert(spaces + 1, places[:-1], offsets[:-1]), np.insert(spaces, places[1:], offsets[1:])
        ids, id_starts, id_ends = memo.look_up([(data, starts, ends)])
        counts = (id_ends - id_starts)[0]
        words = BARE.join(ids, id_starts, counts, counts)
        return Ragged(words.values, words.offsets[places + np.arange(len(offsets))])

    return lambda texts: Ragged.concatenate([tokenize_chunk(chunk) for chunk in texts.chunks(CHUNK_BYTES)])
