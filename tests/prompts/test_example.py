"""examples/finetune_judge.py."""

import re
import runpy
import sys

import pytest
from transformers import LlamaConfig, LlamaForCausalLM, set_seed

from pipeline import build
from tests.prompts.material import with_template
from tests.support import ROOT, triples, write_parquet


@pytest.mark.slow
def test_it_learns_the_answers(tmp_path, monkeypatch, capsys, without_beam):
    tokenizer = with_template(None, "{{ messages | map(attribute='content') | join }}", tmp_path / "t")
    rows = [row | {"hyp": row["hyp"][-8:]} for row in triples(40)]
    options = {"layout": "prompt", "prompt": "{hyp}", "answer": " good", "split": "train=0.8,validation=0.2"}
    build(write_parquet(tmp_path / "in.parquet", rows), tmp_path / "out", tokenizer=tokenizer, **options)
    set_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    LlamaForCausalLM(LlamaConfig(vocab_size=300, **sizes)).save_pretrained(tmp_path / "tiny")
    words = [tmp_path / "out", tmp_path / "judge", "--model", tmp_path / "tiny", "--epochs", 2, "--learning-rate", 0.1]
    monkeypatch.setattr(sys, "argv", ["finetune_judge.py", *map(str, words)])
    runpy.run_path(str(ROOT / "examples/finetune_judge.py"), run_name="__main__")
    before, after = map(float, re.search(r"(\S+) before, (\S+) after", capsys.readouterr().out).groups())
    assert after < before / 2 and (tmp_path / "judge/model.safetensors").exists()
