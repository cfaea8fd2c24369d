"""From a prompt's values to its ids.

Tokens merge across the border of template and text, but never across a special token. So each *run* of text between
two of those is joined and tokenized whole, by an encoder to which nothing is special.
"""

import itertools
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.arrays.frame import BARE, Frame
from transforms.arrays.ragged import Ragged, arrow_of, numpy_of, offsets_of
from transforms.encoders.base import Encoder
from transforms.encoders.memo import TextMemo
from transforms.errors import ConfigError
from transforms.fields import TEXTS
from transforms.layouts.assembler import INPUT_IDS, Assembled, Texts
from transforms.layouts.truncation import balanced
from transforms.prompts.script import Marker, joined
from transforms.prompts.tokenizer import PromptTokenizer
from transforms.prompts.wording import Placeholder

SHORT_VALUE = 32  # A value of another column with at most this many ids is a name or a number, and is never cut.


class _Remembering:
    """An encoder that looks at each distinct text once."""

    def __init__(self, encoder: Encoder) -> None:
        assert encoder.locate is not None
        self._ids, self._positions = TextMemo(encoder.tokenize), TextMemo(encoder.locate)

    def ids(self, texts: Ragged) -> Ragged:
        return self._look_up(self._ids, texts)

    def positions(self, texts: Ragged) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each id of all the texts: its row, and where it starts and ends."""
        pairs = self._look_up(self._positions, texts)
        return np.repeat(np.arange(len(pairs)), pairs.lengths // 2), pairs.flat[::2], pairs.flat[1::2]

    @staticmethod
    def _look_up(memo: TextMemo, texts: Ragged) -> Ragged:
        values, starts, ends = memo.look_up([texts.spans()])
        counts = (ends - starts)[0]
        return BARE.join(values, starts, counts, counts)


@dataclass(frozen=True)
class _Run:
    places: range  # Of its pieces.
    encoder: _Remembering

    def text(self, texts: list[pa.Array]) -> Ragged:
        return joined([texts[place] for place in self.places])

    def start_of(self, piece: int, texts: list[pa.Array]) -> np.ndarray:
        """In code points, for each row."""
        before = (numpy_of(pc.utf8_length(texts[place])) for place in range(self.places.start, piece))
        return sum(before, np.zeros(len(texts[0]), np.int64))


class PromptAssembler:
    """A row's segments are its prompt and its answer. One that cannot be cut to `max_len` is left too long."""

    frame = Frame(BARE.markers * 2)

    def __init__(self, tokenizer: PromptTokenizer, max_len: int) -> None:
        self._script, self._max_len = tokenizer.script, max_len
        pieces = self._script.pieces
        at_start = _Remembering(tokenizer.at_start)
        after_marker = _Remembering(tokenizer.after_marker)
        self._runs: list[_Run] = []
        markers = [list(self._script.opening)]  # Those before each run, and those after the last.
        for place, piece in enumerate(pieces):
            if isinstance(piece, Marker):
                markers[-1].append(piece.id)
            elif not place or isinstance(pieces[place - 1], Marker):
                rest = itertools.takewhile(lambda later: not isinstance(later, Marker), pieces[place:])
                self._runs.append(_Run(range(place, place + len(list(rest))), after_marker if place else at_start))
                markers.append([])
        *openings, closing = map(tuple, markers)
        closings = [*[()] * (len(openings) - 1), closing]
        self._around_runs = Frame(tuple(zip(openings, closings, strict=True)))
        self._answer_markers = sum(isinstance(piece, Marker) for piece in pieces[self._script.answer_start :])
        self._check(tokenizer)

    def __call__(self, values: Texts, rows: np.ndarray | None) -> Assembled:
        texts = self._fill(values, rows)
        ids = [run.encoder.ids(run.text(texts)) for run in self._runs]
        answer, whole = self._answer_lengths(texts, ids), self._lengths(ids)
        if len(long := np.flatnonzero(whole > self._max_len)):
            long_texts = [text.take(arrow_of(long)) for text in texts]
            cut = self._cut(long_texts, [one.take(long) for one in ids], whole[long] - self._max_len)
            ids = [one.with_rows(long, patch) for one, patch in zip(ids, cut, strict=True)]
        joined_ids = self._join(ids)
        kept = np.stack([joined_ids.lengths - answer, answer])
        return Assembled({INPUT_IDS: joined_ids}, kept, np.stack([whole - answer, answer]), kept)

    def triggered(self, values: Texts, rows: np.ndarray) -> list[tuple[str, np.ndarray]]:
        """Each string that the chat template treats in a way of its own, with those of the rows that hold it."""
        if not self._script.triggers:
            return []
        texts = self._fill(values, rows)
        return [
            (trigger, rows[joined([texts[place] for place in places]).rows_containing([trigger])])
            for places, trigger in self._script.triggers
        ]

    def _fill(self, values: Texts, rows: np.ndarray | None) -> list[pa.Array]:
        return self._script.fill(values, rows, len(values["hyp"] if rows is None else rows))

    def _lengths(self, ids: list[Ragged]) -> np.ndarray:
        return np.sum([one.lengths for one in ids], axis=0) + self._around_runs.sizes.sum()

    def _join(self, ids: list[Ragged]) -> Ragged:
        runs = Ragged.concatenate(ids)
        return self._around_runs.join(runs.values, runs.offsets, runs.lengths, self._lengths(ids))

    def _answer_lengths(self, texts: list[pa.Array], ids: list[Ragged]) -> np.ndarray:
        border, count = self._script.answer_start, len(texts[0])
        lengths = np.full(count, self._answer_markers, np.int64)
        for run, run_ids in zip(self._runs, ids, strict=True):
            if run.places.start >= border:
                lengths += run_ids.lengths
            elif border in run.places:
                rows, _, ends = run.encoder.positions(run.text(texts))
                lengths += np.bincount(rows[ends > run.start_of(border, texts)[rows]], minlength=count)
        return lengths

    def _cut(self, texts: list[pa.Array], ids: list[Ragged], excess: np.ndarray) -> list[Ragged]:
        """Cap the prompt's values evenly. An id that holds any of the template stays, and so does a value's first."""
        count = len(excess)
        rows_of, found = [], []  # Each value's run, the places of its ids in that, and how many each row has.
        for index, run in enumerate(self._runs):
            rows, starts, ends = run.encoder.positions(run.text(texts))
            rows_of.append(rows)
            for place in run.places:
                piece = self._script.pieces[place]
                if isinstance(piece, Placeholder) and place < self._script.answer_start:
                    first, last = run.start_of(place, texts)[rows], run.start_of(place + 1, texts)[rows]
                    inside = (starts >= first) & (starts < last) & (ends <= last)
                    if piece.name not in TEXTS:
                        inside &= (np.bincount(rows[inside], minlength=count) > SHORT_VALUE)[rows]
                    found.append((index, np.flatnonzero(inside), np.bincount(rows[inside], minlength=count)))
        if not found:
            return ids
        lengths = np.stack([sizes for _, _, sizes in found])
        caps = np.maximum(balanced(lengths, lengths.sum(axis=0) - excess), 1)
        stays = [np.ones(len(rows), bool) for rows in rows_of]
        for (index, places, sizes), cap in zip(found, caps, strict=True):
            rows = rows_of[index][places]
            ranks = np.arange(len(places)) - offsets_of(sizes)[rows]
            stays[index][places[ranks >= cap[rows]]] = False
        return [
            Ragged(one.flat[stay], offsets_of(np.bincount(rows[stay], minlength=count)))
            for one, rows, stay in zip(ids, rows_of, stays, strict=True)
        ]

    def _check(self, tokenizer: PromptTokenizer) -> None:
        name = tokenizer.at_start.name
        for value, expected in tokenizer.samples.items():
            if self._ids_with(value) != expected:
                raise ConfigError(
                    f"layout prompt cannot give the ids of apply_chat_template for {name}: its special tokens change "
                    "how the text beside them is tokenized."
                )
        for trigger, rows in self.triggered(self._all_alike(""), np.arange(1)):
            if len(rows):
                raise ConfigError(f"the chat template of {name} acts on {trigger!r}, so a message cannot hold that.")
        placeholders = sum(isinstance(piece, Placeholder) for piece in self._script.pieces)
        if (least := len(self._ids_with("")) + placeholders) > self._max_len:
            raise ConfigError(
                f"--max-len {self._max_len} leaves no room for text: the prompt's template, with an id for each "
                f"placeholder, needs {least}."
            )

    def _all_alike(self, value: str) -> Texts:
        keys = [piece.key for piece in self._script.pieces if isinstance(piece, Placeholder)]
        return dict.fromkeys(keys, Ragged.from_bytes([value.encode()]))

    def _ids_with(self, value: str) -> list[int]:
        texts = self._fill(self._all_alike(value), None)
        return self._join([run.encoder.ids(run.text(texts)) for run in self._runs]).flat.tolist()
