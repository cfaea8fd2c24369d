"""The fast Unigram path: a kernel for nearly all texts, and the library for the rest."""

import functools
import threading
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.arrays.ragged import NO_ROWS, Ragged, numpy_of, offsets_of
from transforms.encoders.memo import Tokenize
from transforms.encoders.positions import Locate
from transforms.encoders.unigram_tables import UnigramTables, charsmap_normalizer
from transforms.native.kernels import constants as c
from transforms.native.loader import kernels

# For each word size, which bytes of a 32-byte key belong to the word.
KEY_MASKS = (np.tri(32, 32, -1, np.uint8) * 0xFF).view(np.uint64)


class _Workspace(threading.local):
    """The kernel, bound to the tables and to one thread's memo and lattice."""

    kernel: Callable[..., int] | None = None

    def bind(self, tables: UnigramTables) -> Callable[..., int]:
        memory = np.zeros(8 * c.MEMO_ENTRIES + 8, np.uint64)
        memo = memory[-memory.ctypes.data % 64 // 8 :]  # So that an entry is exactly one cache line.
        size = c.MAX_WORD_CHARS + 2
        self.kernel = kernels("transforms.native.kernels.unigram").tokenize.bind(
            *(tables.characters, len(tables.characters) - 1, tables.replacements, tables.pairs, len(tables.pairs)),
            *(tables.nodes, tables.nodes.view(np.float32), tables.node_ids, tables.character_scores),
            *(tables.id_scores, tables.unknown_id, tables.byte_fallback),
            *(not tables.like_tokenizers, tables.largest_score, tables.tie_tolerance),
            *(KEY_MASKS, memo, memo.view(np.int32), np.empty(3 * c.WORDS_AT_ONCE, np.int64)),
            *(np.empty(size, np.int32), np.empty(size), np.empty(size), np.zeros(size, np.int64)),
        )
        return self.kernel


class FastUnigram:
    def __init__(self, tables: UnigramTables, library: Tokenize) -> None:
        self._tables, self._library, self._workspace = tables, library, _Workspace()

    def __call__(self, texts: Ragged) -> Ragged:
        ids, unusual, hard = self._run(texts, normalized=False)
        if len(unusual) and self._tables.reserved:
            reserved = np.intersect1d(unusual, texts.rows_containing(self._tables.reserved))
            unusual, hard = np.setdiff1d(unusual, reserved), np.union1d(hard, reserved)
        if len(unusual):
            # The library's normalizer loads in an instant, unlike its vocabulary.
            normal = [self._normalize(text.decode()).encode() for text in texts.to_bytes(unusual)]
            patch, _, still_hard = self._run(Ragged.from_bytes(normal), normalized=True)
            ids, hard = ids.with_rows(unusual, patch), np.union1d(hard, unusual[still_hard])
        if len(hard):
            ids = ids.with_rows(hard, self._library(Ragged.from_bytes(texts.to_bytes(hard))))
        return ids

    def locate(self, library: Locate, texts: Ragged) -> Ragged:
        """The positions of the ids, from `library` for the texts that the kernels cannot manage alone."""
        ids, unusual, hard = self._run(texts, normalized=False)
        tables = self._tables
        # A text that normalizes to more than this goes to the library.
        capacity = int(texts.lengths.max(initial=0)) + 256
        codes, origins = np.empty((2, capacity + 1), np.int32)
        positions = Ragged(np.empty(2 * ids.offsets[-1], np.int32), 2 * ids.offsets)
        is_left = np.empty(len(texts), np.uint8)
        kernels("transforms.native.kernels.positions").locate(
            *(tables.characters, len(tables.characters) - 1, tables.replacements, tables.nodes, tables.node_ids),
            *(tables.id_lengths, tables.unknown_id, tables.mark_origin, codes, origins, capacity),
            *(texts.values, texts.offsets, ids.values, ids.offsets, len(texts), positions.values, is_left),
        )
        is_left[unusual] = is_left[hard] = True
        if len(left := np.flatnonzero(is_left)):
            positions = positions.with_rows(left, library(texts.take(left)))
        return positions

    def _run(self, texts: Ragged, normalized: bool) -> tuple[Ragged, np.ndarray, np.ndarray]:
        """The ids, the rows that need the library's normalizer, and those that need the whole library."""
        kernel = self._workspace.kernel or self._workspace.bind(self._tables)
        texts, count = texts.padded(), len(texts)
        # A text that normalizes to more than this goes to the library.
        capacity = int(texts.offsets[-1] - texts.offsets[0]) + count + 256
        ids, outcomes = Ragged(np.empty(capacity, np.int32), np.empty(count + 1, np.int64)), np.empty(count, np.uint8)
        left = kernel(normalized, texts.values, texts.offsets, count, ids.values, capacity, ids.offsets, outcomes)
        if trailing := self._tables.trailing_space:
            ids = _append_where(texts, " $" if normalized else trailing.pattern, ids, trailing.id)
        if not left:
            return ids, NO_ROWS, NO_ROWS
        return ids, np.flatnonzero(outcomes == c.NEEDS_NORMALIZER), np.flatnonzero(outcomes == c.NEEDS_LIBRARY)

    @functools.cached_property
    def _normalize(self) -> Callable[[str], str]:
        if not self._tables.like_tokenizers:
            return charsmap_normalizer(self._tables.charsmap).Normalize
        # Importing the submodule by name fails if another thread is importing the package just then.
        from tokenizers import normalizers

        return normalizers.Precompiled(self._tables.charsmap).normalize_str


def _append_where(texts: Ragged, pattern: str, ids: Ragged, token: int) -> Ragged:
    """One more id for each text that matches. A pattern that is tied to the end costs the same for any length."""
    matches = numpy_of(pc.match_substring_regex(texts.to_arrow().view(pa.large_string()), pattern))
    if not matches.any():
        return ids
    return Ragged(np.insert(ids.flat, ids.offsets[1:][matches], token), offsets_of(ids.lengths + matches))
