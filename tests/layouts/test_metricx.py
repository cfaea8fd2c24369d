"""The MetricX layouts give the ids of transformers 4.30.2, whichever release is installed."""

import json
import pickle
import random
import shutil

import pytest
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from pipeline import build
from tests.encoders.material import FRAGMENTS, model_file, t5_folder, train
from tests.support import T5, read_split, triples, write_parquet
from transforms import Preprocessor, load_encoder
from transforms.encoders.sentencepiece_proto import parse_model

PATTERNS = {
    ("metricx23", "src"): "candidate: {hyp} source: {src}",
    ("metricx23", "ref"): "candidate: {hyp} reference: {ref}",
    ("metricx24", "src"): "source: {src} candidate: {hyp}",
    ("metricx24", "ref"): "source:  candidate: {hyp} reference: {ref}",
    ("metricx24", "src-ref"): "source: {src} candidate: {hyp} reference: {ref}",
}
SPECIAL_IDS = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}


def converted(path):
    """What 4.30.2 makes of a SentencePiece model."""
    proto = parse_model(path.read_bytes(), path.name)
    tokenizer = Tokenizer(models.Unigram([(piece.piece, piece.score) for piece in proto.pieces], unk_id=2))
    charsmap = proto.normalizer_spec.precompiled_charsmap
    rules = [normalizers.Precompiled(charsmap)] if charsmap else []
    tokenizer.normalizer = normalizers.Sequence([*rules, normalizers.Replace(Regex(" {2,}"), " ")])
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.add_special_tokens(["<unk>"])
    return tokenizer


def awkward_rows(count):
    """Short texts, so that every fragment is often at an end."""
    generator = random.Random(0)
    fragments = [part for part in FRAGMENTS if part != "/s"] + [" ", "<unk>", "\x01", "\x85", "[X]", "-------"] * 3
    return [
        {name: "".join(generator.choices(fragments, k=generator.randrange(6))) for name in ("hyp", "src", "ref")}
        for _ in range(count)
    ]


def ids_of(tokenizer, rows, layout="metricx24", input_format="src-ref", **options):
    prepare = Preprocessor(tokenizer, layout=layout, input_format=input_format, pad_token_id=-1, **options)
    padded = prepare({name: [row[name] for row in rows] for name in ("hyp", "src", "ref")})["input_ids"]
    return [ids[ids >= 0].tolist() for ids in padded]


def expected_ids(library, rows, layout="metricx24", input_format="src-ref"):
    strings = [PATTERNS[layout, input_format].format(**row) for row in rows]
    return [encoding.ids for encoding in library.encode_batch(strings, add_special_tokens=False)]


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    return t5_folder(tmp_path_factory.mktemp("bare"))


def test_ids_that_4_30_2_gave(bare):
    rows = [{"hyp": hyp, "src": "rain ", "ref": "rain"} for hyp in ("rain", "rain\t", "", "rain\x85", "rain <unk>")]
    opening = [1391, 10, 3412, 4775, 10]
    endings = [[3412], [3412, 3], [3], [3412, 2], [3412, 3, 2]]
    assert ids_of(bare, rows, input_format="src") == [opening + ending for ending in endings]


@pytest.mark.parametrize("case", PATTERNS, ids=" ".join)
def test_a_folder_with_only_a_sentencepiece_model(bare, case):
    rows = awkward_rows(1500)
    expected = expected_ids(converted(model_file(T5)), rows, *case)
    assert ids_of(bare, rows, *case) == expected
    assert ids_of(bare, rows, *case, max_len=16) == [ids[:15] for ids in expected]


@pytest.mark.parametrize(
    "options",
    [
        {"user_defined_symbols": ["[X]", "x"], "byte_fallback": True, "character_coverage": 0.98},
        {"normalization_rule_name": "nfkc"},
        {"split_by_whitespace": False},
    ],
    ids=str,
)
def test_other_sentencepiece_models(tmp_path, options):
    model, rows = train(tmp_path / "small.model", **SPECIAL_IDS, **options), awkward_rows(1000)
    assert ids_of(t5_folder(tmp_path / "t5", model), rows) == expected_ids(converted(model), rows)


@pytest.mark.slow
@pytest.mark.parametrize("steps", ["T5's own", "4.30.2's", "4.56's"])
def test_a_tokenizer_json_runs_as_it_is_written(tmp_path, steps):
    path = t5_folder(tmp_path) / "tokenizer.json"
    if steps == "T5's own":
        shutil.copy(model_file(T5).with_name("tokenizer.json"), path)
    else:
        tokenizer = converted(model_file(T5))
        if steps == "4.56's":
            strip, merge = normalizers.Strip(left=False), normalizers.Replace(Regex(" {2,}"), "▁")
            tokenizer.normalizer = normalizers.Sequence([tokenizer.normalizer[0], strip, merge])
        tokenizer.add_special_tokens(["<pad>", "</s>"])
        tokenizer.save(str(path))
    rows = awkward_rows(1500)
    assert ids_of(tmp_path, rows) == expected_ids(Tokenizer.from_file(str(path)), rows)


def test_a_tie_that_the_parser_of_tokenizer_json_turns():
    path, rows = model_file(T5).with_name("tokenizer.json"), [{"hyp": "-------", "src": "a", "ref": "b"}]
    parsed, exact = Tokenizer.from_file(str(path)), Tokenizer.from_file(str(path))
    exact.model = models.Unigram([tuple(piece) for piece in json.loads(path.read_bytes())["model"]["vocab"]], 2)
    assert ids_of(T5, rows) == expected_ids(parsed, rows) != expected_ids(exact, rows)


def test_every_way_to_name_the_tokenizer(bare, tmp_path):
    rows = [{"hyp": "Regen ", "src": "rain\x85", "ref": "Es regnet.\n"}]
    expected = expected_ids(converted(model_file(T5)), rows)
    assert ids_of(load_encoder(bare, "transformers"), rows) == expected
    assert ids_of(pickle.loads(pickle.dumps(Preprocessor(bare, layout="metricx24").encoder)), rows) == expected
    with pytest.warns(UserWarning, match="beside its model's tokenizer files"):
        assert ids_of(bare / "spiece.model", rows) == expected
    build(write_parquet(tmp_path / "in.parquet", rows), tmp_path / "out", layout="metricx24", tokenizer=str(bare))
    (row,) = read_split(tmp_path / "out").to_pylist()
    assert [row["input_ids"]] == expected and sum(row["segment_lengths"]) == len(expected[0])


def test_ordinary_rows_stay_in_the_kernel(bare, monkeypatch):
    monkeypatch.setattr("transforms.encoders.hf_engines._load_backend", None)
    rows = [row | {"ref": row["ref"] + " ", "hyp": "cafe\u0301 <unk> ------- "} for row in triples(50)]
    assert ids_of(bare, rows) == expected_ids(converted(model_file(T5)), rows)
