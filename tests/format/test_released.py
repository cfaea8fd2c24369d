"""A dataset in each released format still opens, and can be rebuilt over. The folders in released/ never change."""

import shutil

import datasets
import pytest

from pipeline import build, open_dataset
from tests.support import ROOT


@pytest.mark.parametrize("released", sorted((ROOT / "tests/released").iterdir()), ids=lambda path: path.name)
def test_a_released_dataset(released, tmp_path, tercet):
    out = shutil.copytree(released, tmp_path / "out")
    options = {"recipe": ROOT / "examples/example.toml", "split": "train=0.6,validation=0.4"}
    build(out=tmp_path / "fresh", **options)
    for name, split in open_dataset(tmp_path / "fresh").items():
        assert list(open_dataset(out)[name]) == datasets.load_from_disk(out)[name].to_list() == list(split)
    assert sum(len(batch["index"]) for split in open_dataset(out).values() for batch in split.batches(4)) == 13
    assert tercet("verify", out).status == 0
    assert "missing_text" in tercet("inspect", out, "--rejects").out
    assert build(out=out, **options)["counts"]["written"] == 13
