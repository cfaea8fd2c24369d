"""The rules by which segments that are too long get shorter.

Lengths are indexed by segment, then row, and count a segment's markers.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

COMET_MARGIN = 2  # COMET encodes each text, with the tokenizer's markers, to at most `max_len` less this.


@dataclass(frozen=True)
class Room:
    max_len: int
    markers: np.ndarray  # How many each segment has, as a column.
    encoder_markers: int  # How many the encoder puts around a text that stands alone.


@dataclass(slots=True)
class Cut:
    framed: np.ndarray  # Segment lengths once texts have been shortened, with all their markers.
    kept: np.ndarray  # The same after any cut at the tail, which spares no marker.


@dataclass(frozen=True)
class Rule:
    cut: Callable[[Room, np.ndarray], Cut]
    least_len: Callable[[Room], int]  # The smallest `max_len` that it accepts.


def balanced(lengths: np.ndarray, limit: int) -> np.ndarray:
    """Cap the segments of rows that are over the limit at the largest length at which they fit."""
    ascending = np.sort(lengths, axis=0)
    shorter = np.cumsum(ascending, axis=0) - ascending
    # Each guess spares the k shortest and shares the rest of the room. Every guess fits, and the right k gives most.
    guesses = (limit - shorter) // np.arange(len(lengths), 0, -1)[:, None]
    return np.minimum(lengths, guesses.max(axis=0))


def unite(lengths: np.ndarray, limit: int, markers: np.ndarray) -> np.ndarray:
    """UniTE's rule for rows over the limit, or `balanced` where that would overflow or take a segment's whole text."""
    segments, shortest = len(lengths), lengths.min(axis=0)
    excess = lengths.sum(axis=0) - limit
    share = (excess + segments - 1) // segments
    even = balanced(lengths, limit)
    otherwise = even
    if segments == 2:
        is_longer = np.arange(2)[:, None] == lengths.argmax(axis=0)
        otherwise = np.where(is_longer, limit - shortest, lengths)
    all_can_share = (shortest > limit // segments) & (shortest > share)
    kept = np.where(all_can_share, lengths - share, otherwise)
    fits = kept.sum(axis=0) <= limit
    keeps_text = (kept >= np.minimum(lengths, markers + 1)).all(axis=0)
    return np.where(fits & keeps_text, kept, even)


def longer_first(lengths: np.ndarray, limit: int, markers: np.ndarray) -> np.ndarray:
    """What is left of two segments over the limit when the longer text, or the second on a tie, loses id after id."""
    (first, second), room = lengths - markers, limit - markers.sum()
    # The first keeps what the second leaves, or the larger half if that is more.
    kept = np.minimum(first, np.maximum(room - second, (room + 1) // 2))
    return np.stack([kept, room - kept]) + markers


def head(lengths: np.ndarray, limit: int) -> np.ndarray:
    """Keep the first `limit` ids of the segments laid end to end."""
    ends = np.minimum(np.cumsum(lengths, axis=0), limit)
    return np.diff(ends, axis=0, prepend=0)


def least_shared_len(markers: np.ndarray) -> int:
    """The shortest row of which an even share holds any segment's markers and one id of its text."""
    return (int(markers.max()) + 1) * len(markers)


def _shorten_long_rows(
    lengths: np.ndarray, limit: int, shorten: Callable[..., np.ndarray], *more: object
) -> np.ndarray:
    long = np.flatnonzero(lengths.sum(axis=0) > limit)
    if not len(long):
        return lengths
    kept = lengths.copy()
    kept[:, long] = shorten(lengths[:, long], limit, *more)
    return kept


def _evenly(room: Room, full: np.ndarray) -> Cut:
    kept = _shorten_long_rows(full, room.max_len, balanced)
    return Cut(kept, kept)


def _like_unite(room: Room, full: np.ndarray) -> Cut:
    kept = _shorten_long_rows(full, room.max_len, unite, room.markers)
    return Cut(kept, kept)


def _like_bleurt(room: Room, full: np.ndarray) -> Cut:
    kept = _shorten_long_rows(full, room.max_len, longer_first, room.markers)
    return Cut(kept, kept)


def _at_the_tail(room: Room, full: np.ndarray) -> Cut:
    return Cut(full, _shorten_long_rows(full, room.max_len, head))


def _each_at_its_tail(room: Room, full: np.ndarray) -> Cut:
    return Cut(full, np.minimum(full, room.max_len))


def _each_like_comet(room: Room, full: np.ndarray) -> Cut:
    text_limit = room.max_len - COMET_MARGIN - room.encoder_markers
    kept = np.minimum(full, text_limit + room.markers)
    return Cut(kept, kept)


def _like_comet(room: Room, full: np.ndarray) -> Cut:
    return _at_the_tail(room, _each_like_comet(room, full).kept)


def _least_shared(room: Room) -> int:
    return least_shared_len(room.markers)


def _least_each_like_comet(room: Room) -> int:
    return max(int(room.markers.max()), room.encoder_markers + COMET_MARGIN) + 1


def _least_like_comet(room: Room) -> int:
    return max(_least_shared(room), _least_each_like_comet(room))


# For segments that share a row.
EVENLY = Rule(_evenly, _least_shared)
LIKE_UNITE = Rule(_like_unite, _least_shared)
LIKE_COMET = Rule(_like_comet, _least_like_comet)
LIKE_BLEURT = Rule(_like_bleurt, _least_shared)
AT_THE_TAIL = Rule(_at_the_tail, _least_shared)
# For segments in columns of their own.
EACH_LIKE_COMET = Rule(_each_like_comet, _least_each_like_comet)
EACH_AT_ITS_TAIL = Rule(_each_at_its_tail, least_len=lambda room: 1)
