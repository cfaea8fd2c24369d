"""How segments that are too long together get shorter.

Lengths are indexed by segment, then row, and count a segment's markers. Only rows over the limit come here.
"""

import numpy as np


def balanced(lengths: np.ndarray, limit: int) -> np.ndarray:
    """Cap the segments at the largest length at which they fit."""
    ascending = np.sort(lengths, axis=0)
    shorter = np.cumsum(ascending, axis=0) - ascending
    # Each guess spares the k shortest and shares the rest of the room. Every guess fits, and the right k gives most.
    guesses = (limit - shorter) // np.arange(len(lengths), 0, -1)[:, None]
    return np.minimum(lengths, guesses.max(axis=0))


def unite(lengths: np.ndarray, limit: int, markers: np.ndarray) -> np.ndarray:
    """UniTE's rule, or `balanced` where that would overflow or leave a segment without its text."""
    segments, shortest = len(lengths), lengths.min(axis=0)
    share = -((limit - lengths.sum(axis=0)) // segments)
    even = balanced(lengths, limit)
    otherwise = even
    if segments == 2:
        is_longer = np.arange(2)[:, None] == lengths.argmax(axis=0)
        otherwise = np.where(is_longer, limit - shortest, lengths)
    kept = np.where((shortest > limit // segments) & (shortest > share), lengths - share, otherwise)
    sound = (kept.sum(axis=0) <= limit) & (kept >= np.minimum(lengths, markers + 1)).all(axis=0)
    return np.where(sound, kept, even)


def head(lengths: np.ndarray, limit: int) -> np.ndarray:
    """Keep the first `limit` ids of the segments laid end to end."""
    return np.diff(np.minimum(np.cumsum(lengths, axis=0), limit), axis=0, prepend=0)
