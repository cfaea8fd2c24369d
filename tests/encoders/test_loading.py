"""What can be named as a tokenizer, and the interface that all encoders share."""

import json
import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
import torch
from transformers import AutoTokenizer

from tests.encoders.material import MISTRAL, library_ids, model_file, seeded_texts
from tests.support import BERT, GPT2, T5, XLMR
from transforms import ConfigError, Preprocessor, cache, decode_targets_and_predictions, load_encoder


@pytest.fixture(scope="module")
def xlmr():
    return load_encoder(XLMR)


def copy_of(name, folder, *files):
    folder.mkdir(exist_ok=True)
    for file in files:
        shutil.copy(model_file(name).with_name(file), folder)
    return folder


def test_xlmr_ids_are_the_librarys_shifted(xlmr):
    texts = seeded_texts(500)
    expected = [[0, *(token + 1 if token else 3 for token in ids), 2] for ids in library_ids(model_file(XLMR), texts)]
    assert xlmr.encode(texts).to_pylist() == expected
    assert xlmr.encode(["Hello"]).type == pa.list_(pa.int32())
    assert xlmr.decode([[0, 35378, 2]]) == ["Hello"]


@pytest.mark.parametrize(
    "form",
    [
        tuple,
        np.array,
        pa.array,
        lambda texts: pa.array(texts, pa.large_string()),
        lambda texts: pa.array(texts, pa.string_view()),
        lambda texts: pa.array(texts).dictionary_encode(),
        lambda texts: pa.array(["skipped", *texts])[1:],
        lambda texts: pa.chunked_array([texts[:1], [], texts[1:]], pa.string()),
    ],
)
def test_texts_come_in_any_form(xlmr, form):
    texts = ["Hello", "", "Straße"]
    assert xlmr.encode(form(texts)) == xlmr.encode(texts)


def test_texts_that_cannot_be_encoded(xlmr):
    assert xlmr.encode([]).to_pylist() == []
    with pytest.raises(ValueError, match="text 1 is null"):
        xlmr.encode(["a", None])
    with pytest.raises(ValueError, match="text 1 is not valid UTF-8"):
        xlmr.encode(pa.array([b"a", b"\xff"]))
    with pytest.raises(TypeError, match="list of texts"):
        xlmr.encode("Hello")
    with pytest.raises(ValueError, match="id 999999 is not in the vocabulary"):
        xlmr.decode([[999_999]])


@pytest.mark.slow
@pytest.mark.parametrize("name", [XLMR, T5])
@pytest.mark.parametrize("engine", ["sentencepiece", "transformers"])
def test_a_literal_unknown_is_the_unknown_id(name, engine):
    texts = ["<unk>", "a<unk>b <unk> <unk>", "<unk><unk>"]
    assert (
        load_encoder(name, engine).encode(texts).to_pylist() == AutoTokenizer.from_pretrained(name)(texts)["input_ids"]
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", [XLMR, T5, BERT, GPT2])
def test_decoding_matches_transformers(name):
    encoder, texts = load_encoder(name), ["Rain falls on the quiet street", ""]
    assert encoder.decode(encoder.encode(texts)) == texts
    assert pickle.loads(pickle.dumps(encoder)).encode(texts) == encoder.encode(texts)


def test_a_model_file_gives_raw_ids_except_to_a_preprocessor_beside_its_folder(xlmr, tmp_path):
    assert load_encoder(model_file(XLMR)).encode(["Hello"]).to_pylist() == [[35377]]
    with pytest.warns(UserWarning, match="beside its model's tokenizer files"):
        beside = Preprocessor(model_file(XLMR), input_format="src")
    assert beside({"hyp": "Hello", "src": "Hello"})["input_ids"].tolist() == [[0, 35378, 2, 2, 35378, 2]]
    alone = Preprocessor(
        copy_of(XLMR, tmp_path, "sentencepiece.bpe.model") / "sentencepiece.bpe.model", input_format="src"
    )
    assert alone({"hyp": "Hello", "src": "Hello"})["input_ids"].tolist() == [[1, 35377, 2, 2, 35377, 2]]


@pytest.mark.slow
@pytest.mark.parametrize(
    "files",
    [("tokenizer.json",), ("spiece.model", "config.json"), ("tokenizer.json", "tokenizer_config.json", "config.json")],
)
def test_folders_with_some_of_the_files(tmp_path, files):
    texts = ["Rain falls </s> <extra_id_3>", "a <unk> b"]
    assert load_encoder(copy_of(T5, tmp_path, *files)).encode(texts) == load_encoder(T5).encode(texts)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["sentencepiece", "transformers"])
def test_a_saved_tokenizer_with_added_tokens(tmp_path, engine):
    saved = AutoTokenizer.from_pretrained(T5)
    saved.add_tokens(["[MQM]"])
    saved.save_pretrained(copy_of(T5, tmp_path, "spiece.model"))
    encoder, texts = load_encoder(tmp_path, engine), ["rain [MQM] falls", "no token"]
    assert encoder.encode(texts).to_pylist() == saved(texts)["input_ids"]
    assert "[MQM] falls" in encoder.decode(encoder.encode(texts))[0]


def test_a_tokenizer_that_transformers_runs_in_python(tmp_path):
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "ByT5Tokenizer"}))
    encoder = load_encoder(tmp_path)
    assert encoder.encode(["Straße"]).to_pylist() == AutoTokenizer.from_pretrained(tmp_path)(["Straße"])["input_ids"]
    assert encoder.encode(["a</s>b"]).to_pylist()[0].count(1) == 1


def test_a_revision_pins_the_hub_model(xlmr):
    assert load_encoder(f"{XLMR}@{model_file(XLMR).parent.name}").encode(["Hello"]) == xlmr.encode(["Hello"])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("cut.model", MISTRAL.read_bytes()[:1000], "not a SentencePiece model"),
        ("empty.model", b"", "not a SentencePiece model"),
        ("broken.json", b"{", "not valid JSON"),
        ("other.json", b"[1]", "not a tokenizer.json"),
        ("tokenizer.json", b'{"model": {"type": "BPE"}, "added_tokens": []}', "damaged"),
        ("tokenizer.json", b'{"model": {"type": "Odd", "vocab": {}}, "added_tokens": []}', "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_are_no_tokenizer(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ConfigError, match=message):
        load_encoder(tmp_path / name)


def test_choices_that_cannot_work(tmp_path):
    for arguments, message in [
        ((BERT, "sentencepiece"), "no files for the sentencepiece engine"),
        ((MISTRAL, "transformers"), "no files for the transformers engine"),
        ((XLMR, "fast"), "no engine 'fast'"),
        ((XLMR, None, "title"), "are for Ludwig metadata"),
        ((tmp_path,), "holds no tokenizer files"),
        (("./missing.model",), "does not exist"),
    ]:
        with pytest.raises(ConfigError, match=message):
            load_encoder(*arguments)


@pytest.mark.parametrize("form", [list, np.array, torch.tensor])
def test_decoding_targets_and_predictions(xlmr, form):
    hello, world, rain = (xlmr.encode([word]).to_pylist()[0][1] for word in ("Hello", "world", "rain"))
    targets, predictions = [[0, hello, -100, world], [-100] * 4], [[0, rain, hello, 250_100], [rain] * 4]
    assert decode_targets_and_predictions(form(targets), form(predictions), xlmr) == (["Hello world", ""], ["rain", ""])
    with pytest.raises(ValueError, match=r"\(2, 4\).*\(1, 4\)"):
        decode_targets_and_predictions(form(targets), form(predictions[:1]), xlmr)


def modules_after(code, **environment):
    script = f"import sys; from transforms import *; {code}; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.split())


def test_importing_transforms_is_light():
    assert modules_after("pass").isdisjoint(["apache_beam", "torch", "transformers", "numba", "pandas"])


@pytest.mark.slow
def test_the_cache_is_optional_and_spares_the_compiler(tmp_path):
    """From a cold cache, a warm one, a damaged one and one that cannot be written. None imports transformers."""
    code = f"assert load_encoder({T5!r}, 'transformers').encode(['rain']).to_pylist() == [[3412, 1]]"
    cold = modules_after(code, TERCET_CACHE=str(tmp_path))
    assert "numba" in cold and "transformers" not in cold
    assert "numba" not in modules_after(code, TERCET_CACHE=str(tmp_path))
    for index, path in enumerate(tmp_path.iterdir()):
        content = path.read_bytes()
        path.write_bytes(content[:-9] + b"\xcc" * 9 if index % 2 else content[: len(content) // 2])
    assert "numba" in modules_after(code, TERCET_CACHE=str(tmp_path))
    assert "numba" in modules_after(code, TERCET_CACHE=str(path / "below-a-file"))


@pytest.mark.slow
def test_offline_a_whole_cached_model_loads_and_a_partial_one_is_refused(tmp_path):
    repo = model_file(T5).parents[2]
    copy = shutil.copytree(repo, tmp_path / "hub" / repo.name, ignore=shutil.ignore_patterns("blobs", "*.safetensors"))
    offline = {"HF_HUB_CACHE": str(copy.parent), "HF_HUB_OFFLINE": "1"}
    code = f"import transforms.encoders.hf_files as hub; hub.cached = lambda *given: given[-1](); load_encoder({T5!r})"
    modules_after(code, **offline)
    (copy / model_file(T5).relative_to(repo)).unlink()
    with pytest.raises(AssertionError, match="may hold only part"):
        modules_after(code, **offline)


def test_the_cache_keeps_within_its_bound_and_leaves_other_files_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("TERCET_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "MAX_BYTES", 2500)
    (tmp_path / "mine").write_bytes(bytes(5000))
    for number in range(5):
        cache.cached("entry", cache.digest(number), lambda: bytes(1000))
    assert len(list(tmp_path.glob("entry-*"))) == 2 and (tmp_path / "mine").exists()
