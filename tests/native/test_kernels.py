"""The text kernels and the memo, against Python and the xxhash library, and the loading of kernels."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xxhash
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import ROOT
from transforms.arrays import texts
from transforms.arrays.ragged import Ragged
from transforms.encoders import memo
from transforms.native.kernels.constants import BLANK, FINE, NOT_UTF8
from transforms.native.loader import kernels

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
        kernels("transforms.native.kernels.texts").hash_texts(
            np.zeros(1, np.uint8), np.zeros(2, np.int32), 1, np.zeros(1)
        )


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


HASH = """
from transforms.arrays.ragged import Ragged
print(Ragged.from_bytes([b"rain"]).hashes()[0])
"""


def python(code, folder, **settings):
    """Runs in the folder, with a cache of its own there."""
    environment = os.environ | {"TERCET_CACHE": str(folder / "cache"), **settings}
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_kernels_compile_while_numba_is_disabled(tmp_path):
    shown = python(HASH + "import numba; print(numba.config.DISABLE_JIT)", tmp_path, NUMBA_DISABLE_JIT="1")
    assert shown.split() == [str(xxhash.xxh64_intdigest(b"rain")), "1"]


def test_a_kernel_that_cannot_be_linked_is_an_error(tmp_path):
    code = """
import llvmlite.binding as llvm
from transforms import TercetError
from transforms.native import loader as native
from transforms.native.kernels import toolkit
source = "declare i64 @nowhere() define i64 @f() { %a = call i64 @nowhere() ret i64 %a }"
toolkit.compile_kernels = lambda _, machine: [("f", "f", [], machine.emit_object(llvm.parse_assembly(source)))]
try:
    native.kernels("transforms.native.kernels.rows").f()
except TercetError as error:
    print(error)
"""
    assert "cannot be linked" in python(code, tmp_path)


@pytest.mark.slow
def test_the_cache_key_follows_numba_and_the_loader_without_importing_numba(tmp_path):
    code = """
import sys
from transforms.native import loader as native
native.cached = lambda name, key, make: print(key) or []
native.kernels("transforms.native.kernels.rows")
assert "numba" not in sys.modules
"""
    shutil.copytree(ROOT / "transforms", tmp_path / "transforms")
    (tmp_path / "numba").mkdir()
    for name in ("__init__.py", "_version.py"):
        shutil.copy(Path(importlib.util.find_spec("numba").origin).with_name(name), tmp_path / "numba")
    keys = [python(code, tmp_path), python(code, tmp_path)]
    for changed in ("numba/_version.py", "transforms/native/loader.py"):
        with open(tmp_path / changed, "a") as file:
            file.write("# Another release.\n")
        keys.append(python(code, tmp_path))
    assert keys[0] == keys[1] and len(set(keys)) == 3
