"""Files as other tools store them, built by the command and compared with their expected results."""

import json

import pytest

from tests.support import SHARED, needs_shared, read_split

STORED = SHARED / "published" / "stored"
CASES = json.loads((STORED / "expected.json").read_bytes()) if STORED.is_dir() else {}


@needs_shared
@pytest.mark.parametrize("name", CASES)
def test_a_stored_file_gives_its_rows_or_stops(name, tercet, tmp_path, monkeypatch):
    case, out = CASES[name], tmp_path / "out"
    monkeypatch.chdir(STORED)
    done = tercet("build", *case["args"], "-o", out, "--keep-text")
    if "stops" in case:
        assert done.status == 2 and case["stops"] in done.err
        assert not (out / "manifest.json").exists()
        return
    assert done.status == 0, done.err
    if "warns" in case:
        assert case["warns"] in done.err
        return
    splits = dict.fromkeys(row.get("split", "train") for row in case["rows"])
    rows = [row | {"split": split} for split in splits for row in read_split(out, split).to_pylist()]
    assert [{key: row[key] for key in wanted} for row, wanted in zip(rows, case["rows"], strict=True)] == case["rows"]
