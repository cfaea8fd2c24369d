"""What must hold under every release of the libraries that setup.py allows."""

import importlib.metadata
import os
import runpy
import shutil
import subprocess
import sys
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
from packaging.requirements import Requirement
from packaging.version import Version
from tokenizers import Regex, Tokenizer, normalizers, pre_tokenizers

from pipeline.runners.wheel import write_wheel
from tests.encoders.material import model_file, seeded_texts, t5_folder, train
from tests.support import BERT, GPT2, ROOT, T5, XLMR, only_lowest, triples, write_parquet
from transforms import cache, load_encoder

# Trailing and unusual whitespace, and letters that only SentencePiece's normalizer changes.
TEXTS = ["rain ", "rain\x85falls\x85", "rain <unk> falls", " ", "ｒａｉｎ ﬁ ½", *seeded_texts(500, longest=6)]


@pytest.fixture
def requirements(monkeypatch):
    declared = {}
    monkeypatch.setattr("setuptools.setup", declared.update)
    runpy.run_path(str(ROOT / "setup.py"))
    lines = declared["install_requires"] + declared["extras_require"]["comet"][:1]
    return {requirement.name: requirement.specifier for requirement in map(Requirement, lines)}


def test_the_releases_that_drop_the_normalizer_are_refused(requirements):
    releases = ["4.57.6", "5.0.0", "5.1.0", "5.2.0", "5.3.0"]
    assert list(requirements["transformers"].filter(releases)) == ["4.57.6", "5.3.0"]


@only_lowest
def test_the_lowest_environment_has_every_floor(requirements):
    for name, specifiers in requirements.items():
        (floor,) = (specifier.version for specifier in specifiers if specifier.operator == ">=")
        assert Version(importlib.metadata.version(name)) == Version(floor), name


@only_lowest
def test_comet_encodes_as_we_do_in_one_process():
    from comet.encoders.xlmr import XLMREncoder
    from transformers import XLMRobertaTokenizerFast

    upstream = XLMREncoder.__new__(XLMREncoder)
    vars(upstream)["tokenizer"] = XLMRobertaTokenizerFast.from_pretrained(XLMR)
    vars(upstream)["model"] = SimpleNamespace(config=SimpleNamespace(max_position_embeddings=514))
    expected = [ids[ids != 1].tolist() for ids in upstream.prepare_sample(TEXTS)["input_ids"]]
    assert load_encoder(XLMR, "transformers").encode(TEXTS).to_pylist() == expected


@pytest.mark.slow
@pytest.mark.parametrize("name", [XLMR, T5])
def test_a_bare_sentencepiece_model_gives_the_ids_of_the_published_tokenizer(tmp_path, name):
    shutil.copy(model_file(name), tmp_path)
    shutil.copy(model_file(name).with_name("config.json"), tmp_path)
    assert load_encoder(tmp_path, "transformers").encode(TEXTS) == load_encoder(name, "transformers").encode(TEXTS)


def test_user_defined_pieces_are_pieces_like_any_other(tmp_path):
    model = train(tmp_path / "small.model", pad_id=0, eos_id=1, unk_id=2, bos_id=-1, user_defined_symbols=["x"])
    encoder = load_encoder(t5_folder(tmp_path / "t5", model), "transformers")
    assert encoder.decode(encoder.encode(["rainxrain"])) == ["rainxrain"]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "trailing"), [(XLMR, [6]), (T5, [])])
def test_a_tokenizer_json_that_splits_only_at_spaces(tmp_path, name, trailing):
    """XLM-R's runs as it is written, as it does in COMET. T5's splits at any whitespace, as in transformers 5."""
    tokenizer = Tokenizer.from_file(str(model_file(name).with_name("tokenizer.json")))
    tokenizer.normalizer = normalizers.Sequence([tokenizer.normalizer, normalizers.Replace(Regex(" {2,}"), " ")])
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    shutil.copy(model_file(name).with_name("config.json"), tmp_path)
    plain, spaced = load_encoder(tmp_path).encode(["rain", "rain "]).to_pylist()
    assert spaced == plain[:-1] + trailing + plain[-1:]


def test_tables_are_not_shared_between_releases_of_numpy(tmp_path, monkeypatch):
    monkeypatch.setenv("TERCET_CACHE", str(tmp_path))
    for release in ("2.3.5", "1.26.4"):
        monkeypatch.setattr("numpy.__version__", release)
        assert cache.cached_for_encoder("tables", "key", lambda release=release: release) == release


# As if torch were not installed, which transformers remarks on as it is imported.
WITHOUT_TORCH = "import sys; sys.modules['torch'] = None\n"


def run_python(code, tmp_path, *words, **environment):
    environment = os.environ | {"TERCET_CACHE": str(tmp_path / "cache")} | environment
    words = [sys.executable, "-c", WITHOUT_TORCH + code, *map(str, words)]
    done = subprocess.run(words, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.slow
def test_transformers_prints_nothing_in_a_build(tmp_path):
    """Version 4 warns of its legacy behaviour for a bare T5 model, and of byte fallback."""
    model = train(tmp_path / "small.model", pad_id=0, eos_id=1, unk_id=2, bos_id=-1, byte_fallback=True)
    code = """
from pipeline.cli import main
source, out, *tokenizers = sys.argv[1:]
for tokenizer in tokenizers:
    assert main(["build", source, "-o", out, "--layout", "metricx24", "--tokenizer", tokenizer, "--quiet"]) == 0
assert "transformers" in sys.modules
"""
    source = write_parquet(tmp_path / "in.parquet", triples(4))
    load_encoder(BERT), load_encoder(GPT2)  # Their downloads may print.
    done = run_python(code, tmp_path, source, tmp_path / "out", t5_folder(tmp_path / "t5", model), BERT, GPT2)
    assert (done.stdout, done.stderr) == ("", "")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "level"),
    [
        ("", 30),
        ("os.environ['TRANSFORMERS_VERBOSITY'] = 'info'", 20),
        ("import transformers as t; t.logging.set_verbosity(10)", 10),
    ],
    ids=["default", "environment", "set"],
)
def test_a_program_keeps_its_logging_and_environment(tmp_path, before, level):
    code = f"""
import logging, os, pathlib, warnings
from transforms.encoders.hf_auto_tokenizer import load_auto
os.environ.pop("TRANSFORMERS_VERBOSITY", None)
{before}
settings = dict(os.environ), list(warnings.filters)
print("loading", file=sys.stderr)
load_auto({{path.name: path.read_bytes() for path in pathlib.Path(sys.argv[1]).iterdir()}}, "the folder")
assert settings == (dict(os.environ), list(warnings.filters))
assert logging.getLogger("transformers").level == {level}
logging.getLogger("transformers.anything").warning("still heard")
"""
    (line,) = run_python(code, tmp_path, t5_folder(tmp_path / "t5")).stderr.partition("loading\n")[2].splitlines()
    assert line.endswith("still heard")


def test_workers_get_a_numpy_that_the_launchers_pyarrow_can_use(tmp_path):
    with zipfile.ZipFile(write_wheel(tmp_path, ())) as archive:
        metadata = next(archive.read(name) for name in archive.namelist() if name.endswith("METADATA"))
    assert f"Requires-Dist: numpy>={Version(np.__version__).major}" in metadata.decode().splitlines()
