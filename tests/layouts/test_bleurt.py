"""The layout `bleurt`, against plain Python that follows BLEURT's rule, and `token_type_ids`."""

import functools
import itertools
import json
import shutil

import pytest
import sentencepiece
from transformers import AutoTokenizer

from pipeline import Collator, build, open_dataset
from tests.encoders.material import seeded_texts, train
from tests.support import BERT, XLMR, read_split, triples, write_parquet
from transforms import ConfigError, Preprocessor
from transforms.encoders.loading import find_tokenizer

pytestmark = pytest.mark.slow
auto = functools.cache(AutoTokenizer.from_pretrained)
ROW = {"hyp": "Regen fällt.", "src": "Rain falls.", "ref": "Es regnet."}


def bleurt_rows(pairs, max_len, opening=101, separator=102):
    """Padded ids and types, for the ids of each reference and translation."""
    ids, types = [], []
    for ref, hyp in pairs:
        while len(ref) + len(hyp) + 3 > max_len:
            ref, hyp = (ref[:-1], hyp) if len(ref) > len(hyp) else (ref, hyp[:-1])
        ids.append([opening, *ref, separator, *hyp, separator])
        types.append([0] * (len(ref) + 2) + [1] * (len(hyp) + 1))
    width = max(map(len, ids))
    padded = ([row + [0] * (width - len(row)) for row in rows] for rows in (ids, types))
    return dict(zip(("input_ids", "token_type_ids"), padded, strict=True))


def bert_rows(refs, hyps, max_len):
    ids = (auto(BERT)(list(texts), add_special_tokens=False)["input_ids"] for texts in (refs, hyps))
    return bleurt_rows(zip(*ids, strict=True), max_len)


def as_lists(batch):
    return {name: batch[name].tolist() for name in ("input_ids", "token_type_ids")}


@pytest.mark.parametrize("max_len", [6, 7, 12, 13, 512])
def test_every_pair_of_lengths_is_cut_as_bleurt_cuts_it(max_len):
    texts = [" ".join("abcdefghijklmn"[:count]) for count in range(15)]
    refs, hyps = zip(*itertools.product(texts, texts), strict=True)
    found = Preprocessor(BERT, max_len, layout="bleurt")({"ref": refs, "hyp": hyps})
    assert as_lists(found) == bert_rows(refs, hyps, max_len)


def test_a_model_like_rembert_gets_the_ids_of_its_sentencepiece_file(tmp_path):
    markers = {"pad_id": 0, "unk_id": 1, "bos_id": -1, "eos_id": -1, "control_symbols": ["[CLS]", "[SEP]", "[MASK]"]}
    library = sentencepiece.SentencePieceProcessor(str(train(tmp_path / "sentencepiece.model", **markers)))
    settings = {"tokenizer_class": "RemBertTokenizer", "do_lower_case": False, "keep_accents": True}
    settings["pad_token"] = "<pad>"  # The class's default differs between releases of transformers.
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    refs, hyps = seeded_texts(100, 1, 12), seeded_texts(100, 2, 12)
    found = Preprocessor(tmp_path, 24, layout="bleurt")({"ref": refs, "hyp": hyps})
    assert as_lists(found) == bleurt_rows(zip(library.encode(refs), library.encode(hyps), strict=True), 24, 2, 3)


def test_a_build_with_token_labels_and_its_batches(tmp_path, tercet, without_beam):
    spans = [{"start": 0, "end": 1, "severity": "major"}]
    rows = [
        {"ref": f"[SEP] {row['ref']}" if row["segment_id"] == 1 else row["ref"], "hyp": row["hyp"], "spans": spans}
        for row in triples(12)
    ]
    out, path = tmp_path / "out", write_parquet(tmp_path / "in.parquet", rows)
    build(path, out=out, layout="bleurt", tokenizer=BERT, max_len=40, offsets=True, token_labels=True, keep_text=True)
    tokenize = functools.partial(auto(BERT), add_special_tokens=False, split_special_tokens=True)
    expected = bleurt_rows([(tokenize(row["ref"]).input_ids, tokenize(row["hyp"]).input_ids) for row in rows], 40)
    split = open_dataset(out)["train"]
    (batch,) = split.batches(12)
    assert as_lists(batch) == expected
    stored = read_split(out).select(["input_ids"]).to_pylist()
    assert as_lists(Collator(out, labels=False, tensors="numpy")(stored)) == expected
    assert ((batch["label_ids"] != -100) == batch["token_type_ids"]).all()
    for row, types, labels, offsets in zip(
        rows, batch["token_type_ids"], batch["label_ids"], batch["hyp_offsets"], strict=True
    ):
        theirs = tokenize(row["hyp"], return_offsets_mapping=True)["offset_mapping"][: types.sum() - 1]
        assert list(map(tuple, offsets[types == 1].tolist())) == [*theirs, (0, 0)]
        assert labels[types == 1].tolist() == [2] + [0] * len(theirs)
    assert tercet("verify", out).status == 0
    shown = tercet("inspect", out, "--row", split["truncated"].index(True)).out
    assert shown.index("[CLS]") < shown.rindex("[SEP]")
    assert "major" in shown


def test_what_bleurt_cannot_use_is_refused():
    with pytest.raises(ConfigError, match="a pair template like BERT's"):
        Preprocessor(XLMR, layout="bleurt")
    for input_format in ("src", "mixed"):
        with pytest.raises(ConfigError, match="--input-format"):
            Preprocessor(BERT, layout="bleurt", input_format=input_format)


@pytest.mark.parametrize("layout", ["unite", "comet"])
def test_token_types_are_those_of_transformers(layout):
    found = Preprocessor(BERT, layout=layout, input_format="src")(ROW)
    assert found["token_type_ids"].tolist() == [auto(BERT)(ROW["hyp"], ROW["src"])["token_type_ids"]]


def test_no_token_types_where_they_have_no_use(tmp_path):
    shutil.copy(find_tokenizer(BERT).files["vocab.txt"], tmp_path)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "distilbert"}))
    for tokenizer, layout in [(XLMR, "unite"), (tmp_path, "unite"), (BERT, "separate"), (BERT, "metricx24")]:
        assert not any("token_type" in name for name in Preprocessor(tokenizer, layout=layout)(ROW))


def test_each_of_all_formats_has_its_token_types(tmp_path, without_beam):
    build(write_parquet(tmp_path / "in.parquet", [ROW]), out=tmp_path / "out", tokenizer=BERT, input_format="all")
    (batch,) = open_dataset(tmp_path / "out")["train"].batches(1)
    for found in (batch, Preprocessor(BERT, input_format="all")(ROW)):
        for text in ("src", "ref"):
            assert found[f"token_type_ids_{text}"].tolist() == [auto(BERT)(ROW["hyp"], ROW[text])["token_type_ids"]]


def test_comets_form_pads_token_types_with_ones(tmp_path, without_beam):
    rows = [{"hyp": "a", "src": "b"}, {"hyp": "a b", "src": "c"}]
    path = write_parquet(tmp_path / "in.parquet", rows)
    build(path, out=tmp_path / "out", layout="comet", tokenizer=BERT, input_format="src")
    (batch,) = open_dataset(tmp_path / "out")["train"].batches(2, form="comet")
    assert batch["inputs"][0]["token_type_ids"].tolist() == [[0, 0, 0, 1, 1, 1], [0, 0, 0, 0, 1, 1]]


def test_a_typed_separator_does_not_end_the_first_type(tmp_path, without_beam):
    texts, out = {"ref": ["a [SEP] b", "c"], "hyp": ["d", "e [SEP] f g h"]}, tmp_path / "out"
    options = {"layout": "bleurt", "tokenizer": BERT, "special_tokens": "ids"}
    build(write_parquet(tmp_path / "in.parquet", texts), out=out, **options)
    expected = as_lists(auto(BERT)(texts["ref"], texts["hyp"], padding=True, return_tensors="np"))
    assert as_lists(next(open_dataset(out)["train"].batches(2))) == expected
    assert as_lists(Collator(out, tensors="numpy")(read_split(out).to_pylist())) == expected
    assert as_lists(Preprocessor(**options)(texts)) == expected
