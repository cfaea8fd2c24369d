"""Batches, epochs and the collator."""

import json

import datasets
import numpy as np
import pyarrow as pa
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from pipeline import Collator, build, open_dataset
from pipeline.reading.loader.batches import picker
from pipeline.reading.loader.epoch import Sampling, plan_epoch
from tests.support import GPT2, SHARED, T5, WORDS, needs_shared, triples, write_parquet
from transforms import ConfigError

ROWS = 90


def make(folder, **options):
    for part in range(3):
        write_parquet(folder / f"in/{part}.parquet", triples(ROWS // 3, part))
    build(folder / "in", folder / "out", quiet=True, **{"mode": "train", **options})
    return folder / "out"


def legacy_tokenizer(folder, side):
    """Its vocabulary holds the padding symbol as a word too, so no mask can be told from the ids."""
    words = ["<EOS>", "<SOS>", "<PAD>", "<UNK>", *(word for pair in WORDS[1:] for word in pair)]
    vocabulary = {word: place for place, word in enumerate(words)} | {"the": 2}
    settings = {"tokenizer": "space", "padding": side}
    feature = {"str2idx": vocabulary, "max_sequence_length": 20, "preprocessing": settings}
    (folder / "metadata.json").write_text(json.dumps({"text": feature}))
    return folder / "metadata.json"


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return make(tmp_path_factory.mktemp("loader"))


@pytest.fixture(scope="module")
def split(out):
    return open_dataset(out)["train"]


def indexes(batches):
    return [batch["index"].tolist() for batch in batches]


def assert_same(batch, other):
    assert {name: values.tolist() for name, values in batch.items()} == {name: other[name].tolist() for name in batch}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"input_format": "mixed", "max_len": 40},
        {"layout": "separate", "input_format": "mixed", "engine": "sentencepiece"},
        {"layout": "metricx24", "tokenizer": T5},
        {"layout": "metricx23", "tokenizer": GPT2},
    ],
    ids=str,
)
def test_batches_hold_the_stored_rows_padded(tmp_path, options):
    dataset = open_dataset(make(tmp_path, **options))
    split, pad_id = dataset["train"], dataset.manifest["tokenizer"]["pad_id"] or 0
    names = [name for name in split.column_names if name.endswith("input_ids")]
    for batch in split.batches(7, seed=1, group_by_length=True, pad_to_multiple_of=4):
        rows = split[batch["index"]]
        for name in names:
            width = -(-max(map(len, rows[name])) // 4) * 4
            mask = batch[name.replace("input_ids", "attention_mask")]
            assert batch[name].tolist() == [ids + [pad_id] * (width - len(ids)) for ids in rows[name]]
            assert mask.tolist() == [[1] * len(ids) + [0] * (width - len(ids)) for ids in rows[name]]
        assert batch["score"].tolist() == rows["score"]
        assert batch["labels"].tolist() == np.float32(rows["score"]).tolist()
        assert_same(Collator(split, pad_to_multiple_of=4)([split[index] for index in batch["index"]]), batch)


@pytest.mark.parametrize("side", ["left", "right"])
def test_rows_stored_padded_keep_their_width_and_get_a_true_mask(tmp_path, side):
    out = make(tmp_path, layout="separate", input_format="mixed", tokenizer=legacy_tokenizer(tmp_path, side))
    split = open_dataset(out)["train"]
    batch = next(split.batches(ROWS))
    for place, row in enumerate(split):
        lengths = dict(zip(["hyp", *row["input_format"].split("-")], row["segment_lengths"], strict=True))
        for text in ("hyp", "src", "ref"):
            mask = sorted([1] * lengths.get(text, 0) + [0] * (20 - lengths.get(text, 0)), reverse=side == "right")
            assert batch[f"{text}_input_ids"][place].tolist() == (row[f"{text}_input_ids"] or [2] * 20)
            assert batch[f"{text}_attention_mask"][place].tolist() == mask
    assert_same(Collator(out)(list(datasets.load_from_disk(out)["train"])), batch)
    assert {len(rows) for rows in indexes(split.batches(max_tokens=3 * 20 * 5))} == {5}


def test_labels_follow_the_mode_and_other_columns_can_be_added(tmp_path):
    batch = next(open_dataset(make(tmp_path, mode="eval"))["train"].batches(2, tensors="torch"))
    assert set(batch) == {"input_ids", "attention_mask", "index", "labels", "score", "lp", "segment_id", "raw_score"}
    assert (batch["lp"], batch["input_ids"].dtype, batch["labels"].dtype) == (["en-de"] * 2, torch.int64, torch.float32)
    split = open_dataset(make(tmp_path, mode="inference"))["train"]
    assert set(next(split.batches(2))) == {"input_ids", "attention_mask", "index"}
    assert set(Collator(split)([split[0]])) == {"input_ids", "attention_mask"}
    batch = next(split.batches(2, columns=["truncated", "full_lengths"]))
    assert (batch["truncated"].tolist(), batch["full_lengths"]) == ([False] * 2, split[:2]["full_lengths"])


@given(
    widths=st.integers(1, 3).flatmap(
        lambda columns: st.lists(st.lists(st.integers(0, 300), min_size=columns, max_size=columns), min_size=1)
    ),
    limits=st.tuples(st.none() | st.integers(1, 9), st.none() | st.integers(900, 3000)).filter(any),
    seed=st.none() | st.integers(0, 2**64),
    grouped=st.booleans(),
    world_size=st.integers(1, 6),
)
def test_an_epoch_has_every_row_once_across_ranks(widths, limits, seed, grouped, world_size):
    widths, (batch_size, max_tokens) = np.array(widths, np.int32), limits
    plans = [plan_epoch(widths, Sampling(*limits, seed, 0, grouped, rank, world_size)) for rank in range(world_size)]
    assert len({len(plan.starts) for plan in plans}) == 1
    real, fillers, sizes = [], 0, set()
    for plan in plans:
        for start, end in zip(plan.starts, plan.ends, strict=True):
            rows = plan.order[start:end]
            assert 1 <= len(rows) <= (batch_size or len(widths))
            assert widths[rows].max(axis=0).sum() * len(rows) <= (max_tokens or np.inf)
            real += rows.tolist() if start < plan.first_filler else []
            fillers += start >= plan.first_filler
            sizes.add(len(rows))
    assert sorted(real) == list(range(len(widths)))
    assert fillers < world_size and (not fillers or sizes == {1})


@given(batch_size=st.integers(1, 40), world_size=st.integers(2, 7), seed=st.integers(0, 99), grouped=st.booleans())
def test_ranks_share_a_split_and_mark_their_fillers(split, batch_size, world_size, seed, grouped):
    options = {"seed": seed, "group_by_length": grouped, "world_size": world_size}
    ranks = [list(split.batches(batch_size, rank=rank, **options)) for rank in range(world_size)]
    assert len(set(map(len, ranks))) == 1
    assert sorted(row for rank in ranks for batch in rank for row in batch["index"][~batch["filler"]]) == [*range(ROWS)]


@given(done=st.integers(0, 30), rank=st.integers(0, 1))
def test_resuming_gives_the_rest_of_the_epoch(split, done, rank):
    options = {"max_tokens": 600, "seed": 3, "epoch": 2, "group_by_length": True, "rank": rank, "world_size": 2}
    first = split.batches(**options)
    before = indexes(batch for _, batch in zip(range(done), first, strict=False))
    assert before + indexes(split.batches(start=first.position, **options)) == indexes(split.batches(**options))


def test_the_order_depends_on_seed_and_epoch_alone(split):
    orders = [indexes(split.batches(8, seed=seed, epoch=epoch)) for seed, epoch in [(0, 0), (0, 1), (1, 0), (0, 0)]]
    assert orders[0] == orders[3] and len(set(map(str, orders))) == 3
    assert indexes(split.batches(80)) == [list(range(80)), list(range(80, ROWS))]
    assert len(split.batches(8)) == len(orders[0]) == 12


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize("layout", ["unite", "separate"])
def test_grouped_batches_of_real_data_are_under_5_percent_padding(tmp_path, layout):
    build(SHARED / "corpus/mlqe", tmp_path / "out", layout=layout, engine="sentencepiece", quiet=True)
    batches = open_dataset(tmp_path / "out")["train"].batches(32, seed=1, group_by_length=True)
    masks = [values for batch in batches for name, values in batch.items() if name.endswith("mask")]
    assert sum(mask.size for mask in masks) < 1.05 * sum(mask.sum() for mask in masks)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give batch_size, max_tokens or both"),
        ({"batch_size": 0}, "batch_size must be a whole number of at least 1"),
        ({"batch_size": 2, "start": -1}, "start must be"),
        ({"max_tokens": 10}, "one row needs"),
        ({"batch_size": 2, "rank": 2, "world_size": 2}, "rank 2 needs a world_size above it"),
        ({"batch_size": 2, "columns": ["scor"]}, "Did you mean 'score'"),
        ({"batch_size": 2, "tensors": "jax"}, "'numpy' or 'torch'"),
    ],
)
def test_impossible_options_are_refused_at_once(split, options, message):
    with pytest.raises(ConfigError, match=message):
        split.batches(**options)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_collator_serves_a_dataloader(out, split):
    theirs = datasets.load_from_disk(out)["train"]
    for rows, workers in [(split, 0), (split, 1), (theirs, 0), (theirs.with_format("torch"), 0)]:
        loader = torch.utils.data.DataLoader(rows, batch_size=16, collate_fn=Collator(out), num_workers=workers)
        for batch, expected in zip(loader, split.batches(16), strict=True):
            assert set(batch) == {"input_ids", "attention_mask", "labels"}
            assert_same(batch, expected)
    assert "labels" not in Collator(out, labels=False)([split[0]])


def test_a_users_own_collate_function_sees_ordinary_rows(split):
    loader = torch.utils.data.DataLoader(split, batch_size=2, collate_fn=lambda rows: [dict(row) for row in rows])
    assert next(iter(loader)) == [split[0], split[1]]


@pytest.mark.slow
def test_trainer_trains_on_either_kind_of_split(out, split, tmp_path):
    def trained(rows, **arguments):
        torch.manual_seed(0)
        sizes = {"hidden_size": 4, "intermediate_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1}
        config = transformers.XLMRobertaConfig(vocab_size=250_002, num_labels=1, **sizes)
        quiet = {"save_strategy": "no", "report_to": "none", "disable_tqdm": True, "use_cpu": True}
        trainer = transformers.Trainer(
            transformers.XLMRobertaForSequenceClassification(config),
            transformers.TrainingArguments(tmp_path, max_steps=2, **quiet, **arguments),
            data_collator=Collator(out),
            train_dataset=rows,
        )
        return trainer, trainer.train().training_loss

    theirs = datasets.load_from_disk(out)["train"]
    trainer, loss = trained(split)
    assert trainer.predict(split).label_ids.tolist() == np.float32(split["score"]).tolist()
    assert trained(theirs, remove_unused_columns=False)[1] == pytest.approx(loss)
    assert trained(theirs.rename_column("score", "labels"))[1] == pytest.approx(loss)
    with pytest.raises(ConfigError, match="remove_unused_columns=False"):
        trained(theirs)


@pytest.mark.parametrize(
    ("kind", "wrap"),
    [
        (pa.binary(), lambda blob: blob),
        (pa.list_(pa.binary()), lambda blob: [blob]),
        (pa.struct({"blob": pa.binary()}), lambda blob: {"blob": blob}),
    ],
)
def test_rows_are_picked_from_a_column_of_three_gigabytes(kind, wrap):
    values = [wrap(b"first"), None, wrap(bytes(3_000_000))]
    chunk = pa.array(values, kind)
    pick = picker(pa.chunked_array([chunk[:0], chunk] * 1000))  # The chunks share their memory.
    assert pick(np.array([2999, 0, 1501, 3])) == [values[2], values[0], None, values[0]]
