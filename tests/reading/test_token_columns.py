"""Spans, token labels and offsets, as the loader, the collator, `datasets` and `export` give them."""

import re

import datasets
import pytest
import torch
import transformers

from pipeline import Collator, build, open_dataset
from tests.reading.test_loader import assert_same
from tests.support import T5, XLMR, triples, write_parquet
from transforms import ConfigError

pytestmark = pytest.mark.usefixtures("without_beam")
MARKS = ["spans", "label_ids", "hyp_offsets"]


def marked(rows):
    """Every "Brot" is a major error."""
    for row in rows:
        words = re.finditer("Brot", row["hyp"])
        row["spans"] = [{"start": word.start(), "end": word.end(), "severity": "major"} for word in words]
    return rows


def make(folder, **options):
    for part in range(3):
        rows = triples(12, part)
        rows[5]["hyp"] = ""
        write_parquet(folder / f"in/{part}.parquet", marked(rows))
    build(folder / "in", folder / "out", **{"token_labels": True, "offsets": True, "keep_text": True, **options})
    return folder / "out"


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "train"},
        {"layout": "comet", "input_format": "mixed", "max_len": 40, "output_type": "feather"},
        {"layout": "separate", "input_format": "mixed"},
        {"layout": "metricx23", "tokenizer": T5, "output_type": "parquet"},
        {"layout": "metricx24", "tokenizer": T5, "input_format": "mixed"},
        {"layout": "metricx24", "tokenizer": T5, "max_len": 40, "output_type": "parquet"},
    ],
    ids=str,
)
def test_each_value_stands_at_its_id(tmp_path, options):
    split = open_dataset(make(tmp_path, **options))["train"]
    ids = "hyp_input_ids" if options.get("layout") == "separate" else "input_ids"
    errors = 0
    for batch in split.batches(7, seed=1, pad_to_multiple_of=8):
        rows, width = [split[index] for index in batch["index"]], batch[ids].shape[1]
        assert batch["label_ids"].dtype == batch["hyp_offsets"].dtype == batch[ids].dtype
        assert batch["hyp_offsets"].shape == (len(rows), width, 2)
        for row, labels, offsets in zip(rows, batch["label_ids"], batch["hyp_offsets"], strict=True):
            assert labels.tolist() == row["label_ids"] + [-100] * (width - len(row[ids]))
            assert offsets[labels != -100].tolist() == row["hyp_offsets"]
            assert not offsets[labels == -100].any()
            assert all(row["hyp"][start:end].strip() in "Brot" for start, end in offsets[labels == 2])
            errors += (labels == 2).sum()
        labels = [row["score"] for row in rows] if "mode" in options else batch["label_ids"]
        assert batch["labels"] == pytest.approx(labels)
        for same in (rows, split.__getitems__(batch["index"])):
            collated = Collator(split, pad_to_multiple_of=8)(same)
            assert {"labels", "label_ids", "hyp_offsets"} <= set(collated)
            assert_same(collated, batch)
    assert errors


def test_batches_equal_those_of_transformers(tmp_path):
    split = open_dataset(make(tmp_path, layout="separate"))["train"]
    tokenizer, batch = transformers.AutoTokenizer.from_pretrained(XLMR), next(split.batches(len(split)))
    encoded = tokenizer(split["hyp"], padding=True, return_offsets_mapping=True, return_tensors="np")
    assert batch["hyp_offsets"].tolist() == encoded["offset_mapping"].tolist()
    rows = [{"input_ids": row["hyp_input_ids"], "labels": row["label_ids"]} for row in split]
    assert (
        batch["label_ids"].tolist()
        == transformers.DataCollatorForTokenClassification(tokenizer)(rows)["labels"].tolist()
    )


def test_every_output_type_and_datasets_keep_the_columns(tmp_path):
    out = make(tmp_path)
    split, theirs = open_dataset(out)["train"], datasets.load_from_disk(out)["train"]
    expected = split.to_table(MARKS).to_pydict()
    assert theirs.select_columns(MARKS).to_dict() == expected
    for rows in (
        theirs,
        theirs.with_format("torch"),
        theirs.with_format("numpy"),
        theirs.rename_column("label_ids", "labels"),
    ):
        assert_same(Collator(out)(list(rows)), next(split.batches(len(split))))
    for output_type in ("feather", "parquet"):
        other = make(tmp_path / output_type, output_type=output_type)
        assert open_dataset(other)["train"].to_table(MARKS).to_pydict() == expected
    files = sorted(map(str, tmp_path.glob("parquet/out/train/*.parquet")))
    assert datasets.Dataset.from_parquet(files, cache_dir=tmp_path / "cache", columns=MARKS).to_dict() == expected


def test_the_collator_gives_the_labels_that_are_chosen(tmp_path):
    split = open_dataset(make(tmp_path, mode="train"))["train"]
    whole = next(split.batches(2))
    for rows in ([split[0], split[1]], split.__getitems__([0, 1])):
        assert set(Collator(split, labels=False)(rows)) == {"input_ids", "attention_mask", "hyp_offsets"}
        for choice, key in (("score", "labels"), ("tokens", "label_ids")):
            batch = Collator(split, labels=choice)(rows)
            assert set(batch) == {"input_ids", "attention_mask", "labels"}
            assert batch["labels"].tolist() == whole[key].tolist()
    with pytest.raises(ValueError, match="label_ids does not fit its input_ids"):
        Collator(split)([split[0] | {"input_ids": [0, 2]}])
    with pytest.raises(ValueError, match="hyp_offsets does not fit its input_ids"):
        Collator(split, labels=False)([split[0] | {"input_ids": [0, 2]}])


def test_an_inputs_own_columns_of_those_names_are_no_labels(tmp_path):
    rows = [row | {"label_ids": "mine", "hyp_offsets": 7} for row in triples(2)]
    build(write_parquet(tmp_path / "in.parquet", rows), tmp_path / "out")
    split = open_dataset(tmp_path / "out")["train"]
    assert set(next(split.batches(2))) == {"input_ids", "attention_mask", "index"}
    assert Collator(split, labels=False)(list(split)).keys() == {"input_ids", "attention_mask"}
    for labels, message in (("tokens", "--token-labels"), ("score", "--mode train"), ("spans", "not 'spans'")):
        with pytest.raises(ConfigError, match=message):
            Collator(split, labels=labels)


@pytest.mark.slow
def test_trainer_trains_a_token_classifier(tmp_path):
    out = make(tmp_path, mode="train")

    def loss(rows):
        torch.manual_seed(0)
        sizes = {"hidden_size": 4, "intermediate_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1}
        config = transformers.XLMRobertaConfig(vocab_size=250_002, num_labels=4, **sizes)
        quiet = {"save_strategy": "no", "report_to": "none", "disable_tqdm": True, "use_cpu": True}
        trainer = transformers.Trainer(
            transformers.XLMRobertaForTokenClassification(config),
            transformers.TrainingArguments(tmp_path / "model", max_steps=2, **quiet),
            data_collator=Collator(out, labels="tokens"),
            train_dataset=rows,
        )
        return trainer.train().training_loss

    ours = loss(open_dataset(out)["train"])
    assert 0 < ours == pytest.approx(loss(datasets.load_from_disk(out)["train"]))


@pytest.mark.parametrize("target", ["comet", "metricx"])
def test_export_says_that_it_leaves_them_out(tercet, tmp_path, target):
    done = tercet("export", make(tmp_path), "--to", target, "-o", tmp_path / "exported")
    assert done.status == 0 and "left out" in done.err and ", ".join(MARKS) in done.err
    assert not any(name in (tmp_path / "exported").read_text("utf-8") for name in MARKS)
