"""The text kernels and the memo, against Python and the xxhash library."""

import sys

import numpy as np
import pytest
import xxhash
from hypothesis import given, settings
from hypothesis import strategies as st

from transforms import memo, texts
from transforms.kernels.constants import BLANK, FINE, NOT_UTF8
from transforms.native import kernels
from transforms.ragged import Ragged

EDGE_BYTES = [0x20, 0x41, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0, 0xC2, 0xDF, 0xE0, 0xED, 0xEF, 0xF0, 0xF4, 0xF5]
nearly_utf8 = st.lists(
    st.sampled_from(EDGE_BYTES).map(lambda byte: bytes([byte])) | st.text(max_size=30).map(str.encode)
)


def finding(text):
    try:
        return FINE if text.decode().strip() else BLANK
    except UnicodeDecodeError:
        return NOT_UTF8


def findings(rows):
    found = texts.inspect(Ragged.from_bytes(rows))
    return [FINE] * len(rows) if found is None else found.tolist()


@settings(max_examples=500)
@given(st.lists(nearly_utf8.map(b"".join), max_size=4))
def test_validity_is_pythons(rows):
    assert findings(rows) == list(map(finding, rows))


def test_every_short_sequence_of_edge_bytes():
    rows = [
        bytes([a, b, c, d]).strip(b"A") for a in EDGE_BYTES for b in EDGE_BYTES for c in EDGE_BYTES for d in EDGE_BYTES
    ]
    assert findings(rows) == list(map(finding, rows))


def test_a_character_that_straddles_two_texts_spoils_both():
    assert findings([b"a\xc3", b"", b"\xa9b"]) == [NOT_UTF8, BLANK, NOT_UTF8]


def test_blank_is_pythons_whitespace():
    rows = [chr(point).encode() for point in range(sys.maxunicode + 1) if not 0xD800 <= point < 0xE000]
    assert findings(rows) == list(map(finding, rows))


@given(st.lists(st.binary(max_size=200)), st.integers(0, 2**64 - 1))
def test_hashes_are_xxh64(rows, seed):
    assert Ragged.from_bytes(rows).hashes(seed).tolist() == [xxhash.xxh64_intdigest(row, seed) for row in rows]


def test_a_kernel_refuses_an_array_of_the_wrong_type():
    with pytest.raises(TypeError, match="contiguous int64"):
        kernels("transforms.kernels.texts").hash_texts(np.zeros(1, np.uint8), np.zeros(2, np.int32), 1, np.zeros(1))


class Counting:
    """Gives each byte as an id, and remembers what it was asked."""

    def __init__(self):
        self.seen = []

    def __call__(self, rows):
        self.seen += rows.to_bytes()
        return Ragged(rows.values.astype(np.int32), rows.offsets)


def look_up(table, rows):
    ids, starts, ends = table.look_up([Ragged.from_bytes(rows).spans()])
    return [bytes(ids[start:end].tolist()) for start, end in zip(starts[0], ends[0], strict=True)]


@given(st.lists(st.lists(st.binary(max_size=12) | st.sampled_from([b"rain", b"rain falls down"]), max_size=20)))
def test_a_tiny_memo_never_changes_a_result(batches):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(memo, "MEMO_BYTES", 64)
        patch.setattr(memo, "MEMO_TEXTS", 8)
        table = memo.TextMemo(Counting())
        assert [look_up(table, rows) for rows in batches] == batches


def test_each_distinct_text_is_tokenized_once_across_batches(monkeypatch):
    monkeypatch.setattr(memo, "MEMO_BYTES", 1000)
    tokenize = Counting()
    table = memo.TextMemo(tokenize)
    look_up(table, [b"rain", b"falls", b"rain"])
    look_up(table, [b"falls", b"now"])
    assert tokenize.seen == [b"rain", b"falls", b"now"]
