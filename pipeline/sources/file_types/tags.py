"""Word-level tags, as the WMT quality estimation tasks publish them: OK or BAD for each word of a translation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from transforms.arrays.ragged import Ragged, arrow_of, offsets_of, repeat_text
from transforms.errors import ConfigError
from transforms.rows.records import Fault, faults_by_message
from transforms.rows.spans import SPANS

END_WORD = b"<EOS>"
SEVERITY = "major"
# The span of a line whose tags do not fit. No text holds it, so the row is rejected after a user's own steps too.
NOWHERE = -1
LEAST_SHIFTED_LINES = 3
SHIFTS = {1: "the next line", -1: "the line before"}
_LOWER_CASE_BIT = 0x20


@dataclass(frozen=True)
class Tagged:
    hyp: pa.Array  # Without END_WORD.
    spans: pa.Array
    faults: tuple[Fault, ...]


@dataclass(frozen=True)
class _Words:
    """What lies between spaces and tabs in some lines. Positions count bytes of `text`."""

    text: np.ndarray
    bounds: np.ndarray  # Line `i` is `text[bounds[i]:bounds[i + 1]]`.
    starts: np.ndarray
    ends: np.ndarray
    firsts: np.ndarray  # Line `i` has the words from `firsts[i]` up to `firsts[i + 1]`.

    @classmethod
    def of(cls, lines: pa.Array) -> "_Words":
        ragged = Ragged.from_arrow(lines)
        text, bounds = ragged.flat, ragged.offsets - ragged.offsets[0]
        in_word = (text != ord(" ")) & (text != ord("\t")) & (text != ord("\r"))
        joins_previous = np.zeros(len(text) + 1, bool)
        joins_previous[1:-1] = in_word[:-1] & in_word[1:]
        joins_previous[bounds] = False
        starts = np.flatnonzero(in_word & ~joins_previous[:-1])
        ends = np.flatnonzero(in_word & ~joins_previous[1:]) + 1
        return cls(text, bounds, starts, ends, np.searchsorted(starts, bounds))

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.firsts)

    def lines_of(self, words: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.firsts, words, "right") - 1

    def spell(self, word: bytes, chosen: np.ndarray | slice = slice(None), any_case: bool = False) -> np.ndarray:
        """Which of the chosen words are this one. With `any_case`, give it in lower-case letters."""
        starts = self.starts[chosen]
        matches = self.ends[chosen] - starts == len(word)
        for place, wanted in enumerate(word):
            found = self.text.take(starts + place, mode="clip")
            matches &= (found | _LOWER_CASE_BIT if any_case else found) == wanted
        return matches


def word_counts(lines: pa.Array) -> np.ndarray:
    return _Words.of(lines).counts.astype(np.int32)


def require_in_step(word_counts: Sequence[np.ndarray], tag_counts: Sequence[np.ndarray], name: str) -> None:
    """Stop at a run of lines whose tags fit their neighbours' words.

    Rejecting them would not do: wherever two neighbours have equally many words, the wrong tags fit.
    """
    words, tags = np.concatenate(word_counts), np.concatenate(tag_counts)
    misfits = np.flatnonzero(~_fit(words, tags))
    if not len(misfits):
        return
    # The more lines do not fit, the longer the runs that chance makes.
    least = LEAST_SHIFTED_LINES + int(math.log10(len(misfits)))
    for shift, neighbour in SHIFTS.items():
        fits_neighbour = _fit(np.roll(words, -shift), tags)
        suspects = misfits[fits_neighbour[misfits]]
        runs = np.cumsum(~fits_neighbour)[suspects]
        in_long_runs = suspects[np.bincount(runs)[runs] >= least]
        if len(in_long_runs):
            raise ConfigError(
                f"{name} is off by a line: from its line {in_long_runs[0] + 1:,}, the number of tags fits the words of "
                f"{neighbour}. Look there for a line that one of the two files lacks."
            )


def read_tags(hyp: pa.Array, tag_lines: pa.Array) -> Tagged:
    words, tags = _Words.of(hyp), _Words.of(tag_lines)
    is_bad = tags.spell(b"bad", any_case=True)
    unknown = np.flatnonzero(~(is_bad | tags.spell(b"ok", any_case=True)))
    is_wrong = ~_fit(words.counts, tags.counts)
    is_wrong[tags.lines_of(unknown)] = True

    has_end_word = words.counts > 0
    has_end_word[has_end_word] = words.spell(END_WORD, words.firsts[1:][has_end_word] - 1)
    kept_counts = words.counts - has_end_word

    bad = np.flatnonzero(is_bad)
    lines = tags.lines_of(bad)
    places = bad - tags.firsts[lines]
    has_gaps = (tags.counts != words.counts)[lines]  # The gaps around the words have tags too.
    is_gap = has_gaps & (places % 2 == 0)
    places = np.where(has_gaps, places // 2, places)
    marks_word = ~is_wrong[lines] & ~is_gap & (places < kept_counts[lines])
    spans = _spans(words, (words.firsts[lines] + places)[marks_word], np.flatnonzero(is_wrong))
    if has_end_word.any():
        hyp = _first_words(words, np.flatnonzero(has_end_word), kept_counts[has_end_word])
    return Tagged(hyp, spans, _faults(words, tags, unknown, np.flatnonzero(is_wrong)))


def _fit(word_counts: np.ndarray, tag_counts: np.ndarray) -> np.ndarray:
    return (tag_counts == word_counts) | (tag_counts == 2 * word_counts + 1)


def _spans(words: _Words, marked: np.ndarray, wrong_lines: np.ndarray) -> pa.Array:
    continuations = np.flatnonzero((words.text & 0xC0) == 0x80)  # In UTF-8, the bytes that start no code point.
    lines = words.lines_of(marked)

    def code_points(positions: np.ndarray) -> np.ndarray:
        return positions - np.searchsorted(continuations, positions)

    line_starts, places = code_points(words.bounds[lines]), np.searchsorted(lines, wrong_lines)
    arrays = [
        arrow_of(np.insert(code_points(edges[marked]) - line_starts, places, NOWHERE).astype(np.int32))
        for edges in (words.starts, words.ends)
    ]
    sizes = np.bincount(np.concatenate([lines, wrong_lines]), minlength=len(words.counts))
    arrays += [repeat_text(detail, len(arrays[0])) for detail in (SEVERITY, None, None)]
    values = pa.StructArray.from_arrays(arrays, fields=list(SPANS.value_type))
    return pa.ListArray.from_arrays(arrow_of(offsets_of(sizes).astype(np.int32)), values, SPANS)


def _first_words(words: _Words, lines: np.ndarray, counts: np.ndarray) -> pa.Array:
    """All lines, with the given ones cut after that many words."""
    starts, ends = words.bounds[:-1], words.bounds[1:].copy()
    ends[lines] = np.where(counts > 0, words.ends[words.firsts[lines] + counts - 1], starts[lines])
    # Each line becomes two rows, what stays and what goes.
    halves = Ragged(words.text, np.append(np.column_stack([starts, ends]), len(words.text)))
    kept = halves.take(np.arange(0, len(halves), 2)).to_arrow()
    return kept.cast(pa.binary()).view(pa.string())


def _faults(words: _Words, tags: _Words, unknown: np.ndarray, wrong_lines: np.ndarray) -> tuple[Fault, ...]:
    with_unknown = set(np.unique(tags.lines_of(unknown)).tolist())
    counts = zip(words.counts[wrong_lines].tolist(), tags.counts[wrong_lines].tolist(), strict=True)
    messages = []
    for line, (word_count, tag_count) in zip(wrong_lines.tolist(), counts, strict=True):
        if line in with_unknown:
            message = "a tag is neither OK nor BAD"
        else:
            message = f"the number of tags is {tag_count}, but hyp's words need {word_count} or {2 * word_count + 1}"
        messages.append(message)
    return tuple(faults_by_message("bad_span", "spans", wrong_lines, messages))
