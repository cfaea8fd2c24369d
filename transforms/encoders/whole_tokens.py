"""Finds the tokens that are kept whole in texts, and tokenizes what lies between them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from transforms.arrays.ragged import Ragged, offsets_of
from transforms.arrays.texts import code_point_counts
from transforms.encoders.memo import Tokenize
from transforms.encoders.positions import Locate


@dataclass(frozen=True)
class _Parted:
    """Texts, cut at their tokens. A text with `k` tokens has `k + 1` parts, which may be empty."""

    runs: Ragged  # A part, then the token after it, and so on. After a text's last part, that token is empty.
    tokens: np.ndarray  # Which token each one is.
    parts_before: np.ndarray  # For each token, the part that it follows.
    first_parts: np.ndarray  # For each text and for the end.

    @property
    def parts(self) -> Ragged:
        return self.runs.take(np.arange(0, len(self.runs), 2))

    def joined(self, of_parts: Ragged, of_tokens: np.ndarray) -> Ragged:
        """Each text's values, from those of its parts and a matrix with a row for each token."""
        offsets, width = of_parts.offsets - of_parts.offsets[0], of_tokens.shape[1]
        values = np.insert(of_parts.flat, np.repeat(offsets[self.parts_before + 1], width), of_tokens.ravel())
        first_tokens = self.first_parts - np.arange(len(self.first_parts))
        return Ragged(values, offsets[self.first_parts] + width * first_tokens)


class _Finder:
    """Of tokens that overlap, it takes the first, and of those the longest."""

    def __init__(self, tokens: Collection[str]) -> None:
        self.tokens = sorted(tokens, key=str.encode)
        self._encoded = [token.encode() for token in self.tokens]
        self._sizes = np.array([len(token) for token in self._encoded])
        self._first_bytes = {token[0] for token in self._encoded}
        self._by_size = []
        for size in sorted(set(self._sizes.tolist())):
            places = np.flatnonzero(self._sizes == size)
            self._by_size.append((size, places, np.array([self._encoded[place] for place in places], f"S{size}")))

    def cut(self, texts: Ragged) -> _Parted | None:
        """None if no text holds a token."""
        data = texts.flat
        hits = [np.flatnonzero(data == byte) for byte in self._first_bytes]
        if not any(map(len, hits)):
            return None
        offsets = texts.offsets - texts.offsets[0]
        starts, tokens = self._matches(data, offsets, np.sort(np.concatenate(hits)))
        if not len(starts):
            return None
        first_tokens = np.searchsorted(starts, offsets)
        part_starts = np.insert(starts + self._sizes[tokens], first_tokens[:-1], offsets[:-1])
        part_ends = np.insert(starts, first_tokens[1:], offsets[1:])
        rows = np.searchsorted(offsets, starts, "right") - 1
        return _Parted(
            runs=Ragged(data, np.column_stack([part_starts, part_ends]).ravel()),
            tokens=tokens,
            parts_before=np.arange(len(starts)) + rows,
            first_parts=first_tokens + np.arange(len(offsets)),
        )

    def _matches(self, data: np.ndarray, offsets: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of `starts` at which a token stands, and which one."""
        room = offsets[np.searchsorted(offsets, starts, "right")] - starts
        tokens = np.full(len(starts), -1)
        for size, places, spellings in self._by_size:
            if len(fitting := np.flatnonzero(room >= size)):
                written = sliding_window_view(data, size)[starts[fitting]].view(spellings.dtype).ravel()
                nearest = np.minimum(np.searchsorted(spellings, written), len(spellings) - 1)
                is_token = spellings[nearest] == written
                tokens[fitting[is_token]] = places[nearest[is_token]]
        starts, tokens = starts[tokens >= 0], tokens[tokens >= 0]
        apart = _without_overlaps(starts, starts + self._sizes[tokens])
        return starts[apart], tokens[apart]


def _without_overlaps(starts: np.ndarray, ends: np.ndarray) -> np.ndarray | slice:
    if (starts[1:] >= ends[:-1]).all():
        return slice(None)
    kept, reached = [], 0
    for index, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
        if start >= reached:
            kept.append(index)
            reached = end
    return np.array(kept)


def around_tokens(tokens: Mapping[str, int], tokenize: Tokenize) -> Tokenize:
    """Give each of `tokens` its id wherever it stands, and tokenize what lies between them by itself."""
    if not tokens:
        return tokenize
    finder = _Finder(tokens)
    ids = np.array([[tokens[token]] for token in finder.tokens], np.int32)

    def tokenize_around(texts: Ragged) -> Ragged:
        parted = finder.cut(texts)
        if parted is None:
            return tokenize(texts)
        return parted.joined(tokenize(parted.parts), ids[parted.tokens])

    return tokenize_around


def locate_around_tokens(tokens: Collection[str], locate: Locate) -> Locate:
    """The positions of the ids that `around_tokens` gives."""
    if not tokens:
        return locate
    finder = _Finder(tokens)

    def locate_around(texts: Ragged) -> Ragged:
        parted = finder.cut(texts)
        if parted is None:
            return locate(texts)
        # Each part's start and end, in code points of its own text.
        bounds = offsets_of(code_point_counts(parted.runs)).reshape(-1, 2)
        bounds -= np.repeat(bounds[parted.first_parts[:-1], :1], np.diff(parted.first_parts), axis=0)
        within = locate(parted.parts)
        moved = within.flat + np.repeat(bounds[:, 0].astype(np.int32), within.lengths)
        of_tokens = np.column_stack([bounds[parted.parts_before, 1], bounds[parted.parts_before + 1, 0]])
        return parted.joined(Ragged(moved, within.offsets - within.offsets[0]), of_tokens)

    return locate_around


def unless_holding(tokens: Collection[str], usual: Tokenize, otherwise: Tokenize) -> Tokenize:
    """Send the texts that hold any of `tokens` another way. It serves for a `Locate` too."""
    if not tokens:
        return usual

    def either(texts: Ragged) -> Ragged:
        rows = texts.rows_containing(tokens)
        if not len(rows):
            return usual(texts)
        others = usual(texts.with_rows(rows, Ragged.from_bytes([b""] * len(rows))))
        return others.with_rows(rows, otherwise(texts.take(rows)))

    return either
