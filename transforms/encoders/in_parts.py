"""Tokenizing a text word by word."""

import numpy as np

from transforms.arrays.frame import BARE
from transforms.arrays.ragged import Ragged
from transforms.encoders.memo import TextMemo, Tokenize

CHUNK_BYTES = 1 << 18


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
