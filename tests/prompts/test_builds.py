"""Prompts in builds, batches and pipelines."""

import apache_beam as beam
import datasets
import pytest
from apache_beam.testing.util import assert_that, equal_to

from pipeline import Collator, build, open_dataset
from tests.prompts.material import SMOL, WORDING, auto, expected, with_template
from tests.support import ROOT, read_rejects, read_split, triples, write_parquet
from transforms import ConfigError, decode_targets_and_predictions, load_encoder
from transforms.beam import PrepareTriples
from transforms.encoders import hf_files

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("without_beam")]
OPTIONS = {"layout": "prompt", "tokenizer": SMOL}
WORDS = ["--layout", "prompt", "--tokenizer", SMOL]


def built(tmp_path, rows, **options):
    build(write_parquet(tmp_path / "in.parquet", rows), tmp_path / "out", **OPTIONS | options)
    return tmp_path / "out"


@pytest.mark.parametrize("mode", ["inference", "train"])
def test_batches_have_the_answers_as_labels(mode, tmp_path, tercet):
    rows = triples(6)
    out = built(tmp_path, rows, mode=mode, **WORDING)
    stored = read_split(out).to_pylist()
    assert [(row["input_ids"], row["label_ids"]) for row in stored] == [expected(SMOL, row, **WORDING) for row in rows]
    split = open_dataset(out)["train"]
    (batch,) = split.batches(6)
    width = batch["input_ids"].shape[1]
    assert batch["labels"].tolist() == [row["label_ids"] + [-100] * (width - row["length"]) for row in stored]
    for source in (split.__getitems__(list(range(6))), list(datasets.load_from_disk(out)["train"])):
        collated = Collator(out, tensors="numpy")(source)
        assert set(collated) == {"input_ids", "attention_mask", "labels"}
        assert all((collated[name] == batch[name]).all() for name in collated)
    targets, _ = decode_targets_and_predictions(batch["labels"], batch["input_ids"], load_encoder(SMOL))
    assert targets == [f"{row['score']:.0f}\n" for row in rows]
    assert tercet("verify", out).status == 0
    shown = tercet("inspect", out, "--row", 0).out
    assert "<|im_end|>\\n<|im_start|>user\\nRate this en-de translation." in shown and "\nanswer: " in shown


def test_batches_without_an_answer_are_padded_on_the_left(tmp_path):
    rows = [{"mt": "Kurz."}, {"mt": "Ein viel längerer Satz."}]
    out = built(tmp_path, rows, prompt="Rate {hyp}")
    short, long = (expected(SMOL, {"hyp": row["mt"]}, prompt="Rate {hyp}")[0] for row in rows)
    gap = len(long) - len(short)
    for batch in (next(open_dataset(out)["train"].batches(2)), Collator(out)(read_split(out).to_pylist())):
        assert batch["input_ids"].tolist() == [[auto(SMOL).pad_token_id] * gap + short, long]
        assert batch["attention_mask"][0].tolist() == [0] * gap + [1] * len(short)
        assert "labels" not in batch


def test_a_missing_value_is_a_reject(tmp_path):
    good = {"hyp": "Ja.", "Domain": "news", "level": "3.0", "z": 0.5, "sure": True}
    faults = [{"Domain": None}, {"Domain": " "}, {"level": "high"}, {"level": "2.5"}, {"z": None}, {"z": float("nan")}]
    rows = [good, *(good | fault for fault in faults), good | {"Domain": "long " * 99}]
    out = built(tmp_path, rows, prompt="{hyp} {level:d} {z} {sure}", answer="{domain}", max_len=80, max_reject_rate=1)
    (row,) = read_split(out).to_pylist()
    assert row["input_ids"] == expected(SMOL, {}, prompt="Ja. 3 0.5 True", answer="news")[0]
    reasons = ["missing_label"] * 2 + ["bad_score"] * 2 + ["missing_label", "bad_score", "too_long"]
    assert [reject["reason"] for reject in read_rejects(out)] == reasons


def test_dedupe_counts_every_named_column_and_splits_need_no_source(tmp_path):
    rows = [{"hyp": f"Satz {n}", "domain": domain, "other": m} for n in range(20) for m, domain in enumerate("aab")]
    out = built(tmp_path, rows, prompt="{domain}: {hyp}", dedupe=True, split="train=0.5,test=0.5")
    kept = [read_split(out, name)["origin_row"].to_pylist() for name in ("train", "test")]
    assert all(kept) and sorted(kept[0] + kept[1]) == [row for row in range(60) if row % 3 != 1]


def test_scores_from_an_mqm_file(tmp_path, tercet):
    wording = ["--prompt", "{src} = {hyp}", "--answer", "{score:.0f}"]
    done = tercet("build", ROOT / "examples/ratings/mqm.tsv", "-o", tmp_path, *WORDS, *wording, "--keep-text")
    assert done.status == 0, done.err
    rows = read_split(tmp_path).to_pylist()
    assert len({row["score"] for row in rows}) > 1
    for row in rows:
        assert row["input_ids"] == expected(SMOL, row, prompt=wording[1], answer=wording[3])[0]
    assert tercet("inspect", tmp_path, "--row", 0).status == 0


def test_candidates(tmp_path):
    wording = {"prompt": "{domain} {hyp_index}: {hyp}", "answer": "{score:.0f}"}
    out = built(
        tmp_path, [{"hyp": ["Ja.", "Nein."], "score": [1.0, 2.0], "domain": "news"}], candidates="list", **wording
    )
    rows = [{"domain": "news", "hyp_index": n, "hyp": hyp, "score": n + 1} for n, hyp in enumerate(["Ja.", "Nein."])]
    assert read_split(out)["input_ids"].to_pylist() == [expected(SMOL, row, **wording)[0] for row in rows]


def test_a_changed_chat_template_is_a_rebuild(tmp_path):
    for word in ("Old", "New"):
        name = with_template(None, word + " {{ messages[0].content }}", tmp_path / "model")
        out = built(tmp_path, [{"hyp": "day"}], tokenizer=name, prompt="{hyp}")
        assert auto(name).decode(read_split(out)["input_ids"][0].as_py()) == f"{word} day"


def test_dicts_in_a_pipeline():
    rows = [{"hyp": "Ja.", "level": 3}, {"hyp": "Nein.", "level": 2.5}, {"hyp": "Doch."}]
    wording = {"prompt": "{hyp}", "answer": "{level}"}
    with beam.Pipeline("FnApiRunner") as pipeline:
        prepared = pipeline | beam.Create(rows) | PrepareTriples(**OPTIONS, **wording)
        found = prepared.valid | beam.Map(lambda row: (row["input_ids"], row["label_ids"]))
        assert_that(found, equal_to([expected(SMOL, row, **wording) for row in rows[:2]]), label="valid")
        assert_that(prepared.rejects | beam.Map(lambda row: row["reason"]), equal_to(["missing_label"]))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--prompt", "{hyp} {sytsem}"], "names {sytsem}, and there is no such column. Did you mean 'system'?"),
        (["--prompt", "{hyp}", "--answer", "{score:.0q}"], "--answer: {score:.0q} has no format spec for a number"),
        (["--prompt", '{hyp} as {"score": "n"}'], "Write {{ or }} for a brace"),
        (["--prompt", "{hyp} }"], "Write {{ or }} for a brace"),
        (["--prompt", "{hyp:.3}"], "only numbers take"),
        (["--prompt", "{src}"], "does not name the translation"),
        (["--prompt", "{hyp}", "--max-len", "20"], "--max-len 20 leaves no room for text"),
        (["--prompt", "{hyp}", "--token-labels"], "does not take --token-labels"),
        (["--prompt", "{hyp}", "--input-format", "mixed"], "Leave out --input-format"),
        (["--prompt", "{hyp}", "--special-tokens", "ids"], "does not take --special-tokens ids"),
        ([], "needs --prompt"),
    ],
)
def test_bad_input_gets_one_message(words, cause, tmp_path, tercet):
    done = tercet("build", write_parquet(tmp_path / "in.parquet", triples(2)), "-o", tmp_path / "out", *WORDS, *words)
    assert done.status == 2 and cause in done.err and done.err.count("\n") == 1


def test_a_chat_template_that_the_hubs_cache_may_lack_is_not_done_without(tmp_path, monkeypatch):
    with_template(None, "{{ messages[0].content }}", tmp_path / "model")
    files = hf_files.in_folder(tmp_path / "model")
    monkeypatch.setattr(hf_files, "on_hub", lambda _: (files, False))
    built(tmp_path, triples(2), tokenizer="some/model", prompt="Rate {hyp}")
    del files[hf_files.CHAT_TEMPLATE]
    with pytest.raises(ConfigError, match="may lack the chat template"):
        built(tmp_path, triples(2), tokenizer="some/model", prompt="Rate {hyp}")


def test_a_judges_scores_go_back_to_their_lines(tmp_path):
    rows = triples(4)
    out = built(tmp_path, [rows[0] | {"src": None}, *rows[1:]], prompt="{src} = {hyp}")
    (table,) = open_dataset(out)["train"].export_scores([7, 8, 9], "segments", tmp_path / "scores.tsv").tables.values()
    assert table.select(["score", "reason"]).to_pydict() == {
        "score": [None, 7, 8, 9],
        "reason": ["missing_text", None, None, None],
    }
