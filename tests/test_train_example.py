"""examples/train_metric.py."""

import random
import runpy
import sys

import pytest

from pipeline import build
from tests.support import ROOT, triples, write_parquet


def run_example(monkeypatch, *words):
    monkeypatch.setattr(sys, "argv", ["train_metric.py", *map(str, words)])
    runpy.run_path(str(ROOT / "examples/train_metric.py"), run_name="__main__")


@pytest.mark.slow
def test_it_learns_what_lengths_cannot_tell(tmp_path, monkeypatch, capsys):
    generator, rows = random.Random(0), triples(600)
    for place, row in enumerate(rows):
        share = generator.random()  # Of the words, which are replaced by a wrong one.
        words = ["Hund" if generator.random() < share else word for word in row["ref"].split()]
        row |= {"hyp": " ".join(words), "score": -share, "lp": ["en-de", "en-nl"][place % 2]}
    build(
        write_parquet(tmp_path / "in.parquet", rows), tmp_path / "out", mode="train", split="train=0.8,validation=0.2"
    )
    run_example(monkeypatch, tmp_path / "out", "--epochs", 6)
    table = [line.split() for line in capsys.readouterr().out.splitlines()[1:]]
    assert [row[0] for row in table] == ["en-de", "en-nl"]
    assert all(float(spearman) > max(0.7, float(baseline)) for _, _, spearman, _, baseline, _ in table)


def test_it_says_how_to_build_what_it_needs(tmp_path, monkeypatch, capsys):
    build(write_parquet(tmp_path / "in.parquet", triples(4)), tmp_path / "out")
    with pytest.raises(SystemExit, match="2"):
        run_example(monkeypatch, tmp_path / "out")
    assert "--mode train --split" in capsys.readouterr().err
