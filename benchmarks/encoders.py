"""`encoder.encode` on one core, from an empty memo, with its ids checked against the peer's."""

import gc
import json
import os
import re
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import sentencepiece

from benchmarks import corpora
from benchmarks.harness import BERT, T5, XLMR, Bench, Row, Timing, call
from transforms import SentencePieceEncoder, SentencePieceOptions, load_encoder
from transforms.arrays.ragged import Ragged
from transforms.arrays.texts import text_chunks
from transforms.encoders.loading import find_tokenizer
from transforms.rows.token_labels import offsets_array

GPT2 = "openai-community/gpt2"


def model_file(name: str) -> Path:
    found = find_tokenizer(name)
    return found.files[found.model_file]


def run(bench: Bench) -> Iterator[Row]:
    from transformers import AutoTokenizer

    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    wmt22, large = (corpora.distinct_texts(folder.glob("*.parquet")) for folder in (bench.wmt22, bench.large))
    unspaced = [path for folder in (bench.wmt22, bench.large) for path in folder.glob("en-[jz][ah].parquet")]
    sample = wmt22.take(np.arange(0, len(wmt22), 5))
    where = "import mistral_common as package; print(package.__path__[0])"
    mistral = Path(
        subprocess.check_output([bench.full_python, "-c", where], text=True).strip(), "data/tokenizer.model.v1"
    )

    for what, path, texts, target in [
        ("XLM-R, wmt22", model_file(XLMR), wmt22, 4),
        ("XLM-R, large", model_file(XLMR), large, 4),
        ("XLM-R, Chinese and Japanese", model_file(XLMR), corpora.distinct_texts(unspaced, ["hyp", "ref"]), 2),
        ("T5, wmt22", model_file(T5), wmt22, None),
        ("Mistral's BPE, wmt22", mistral, wmt22, None),
    ]:
        library = sentencepiece.SentencePieceProcessor(str(path))
        peer = lambda texts, library=library: library.encode(texts, num_threads=1, return_type="numpy")  # noqa: E731
        yield _row(bench, what, lambda path=path: load_encoder(path), "`sentencepiece`", peer, texts, target)

    options, library = (
        SentencePieceOptions.from_model(model_file(XLMR)),
        sentencepiece.SentencePieceProcessor(str(model_file(XLMR))),
    )
    peer = lambda texts: library.encode(texts, num_threads=1, return_type="numpy")  # noqa: E731
    yield _row(
        bench, "XLM-R from options, wmt22", lambda: SentencePieceEncoder(options), "`sentencepiece`", peer, wmt22
    )

    for what, name in {"XLM-R": XLMR, "multilingual BERT": BERT, "GPT-2": GPT2}.items():
        backend = AutoTokenizer.from_pretrained(name).backend_tokenizer
        peer = lambda texts, backend=backend: [row.ids for row in backend.encode_batch_fast(texts)]  # noqa: E731
        what = f"{what}, transformers engine, a fifth of wmt22"
        yield _row(bench, what, lambda name=name: load_encoder(name, "transformers"), "`tokenizers`", peer, sample)

    for what, name in {"XLM-R": XLMR, "T5": T5, "multilingual BERT": BERT}.items():
        backend = AutoTokenizer.from_pretrained(name).backend_tokenizer
        yield _offsets_row(bench, f"{what}, transformers engine, a fifth of wmt22", name, backend, sample)

    metadata = corpora.ludwig(bench) / "metadata.json"
    loop = _plain_loop(json.loads(metadata.read_text())["text"])
    yield _row(bench, "Ludwig metadata, wmt22", lambda: load_encoder(metadata), "regex and dict loop", loop, wmt22, 5)


def _plain_loop(feature: dict[str, Any]) -> Callable[[list[str]], list[list[int]]]:
    find, look_up, width = re.compile(r"\w+|[^\w\s]").findall, feature["str2idx"].get, feature["max_sequence_length"]
    return lambda texts: [
        ([1] + [look_up(token, 3) for token in find(text.lower())] + [0] + [2] * width)[:width] for text in texts
    ]


def _row(
    bench: Bench,
    what: str,
    load: Callable[[], Any],
    peer_name: str,
    peer: Callable[[list[str]], Any],
    texts: pa.Array,
    target: float | None = None,
) -> Row:
    timings = _compare(bench, what, load, lambda encoder, strings: encoder.encode(strings), peer, texts)
    return Row(f"`encode`: {what}", timings[0], peer_name, timings[1], at_least=target)


def _offsets_row(bench: Bench, what: str, name: str, backend: Any, texts: pa.Array) -> Row:
    def locate(encoder: Any, strings: list[str]) -> pa.Array:
        return offsets_array(Ragged.concatenate([encoder.locate(chunk) for chunk in text_chunks(strings)]))

    def load() -> Any:
        encoder = load_encoder(name, "transformers")
        locate(encoder, ["\x01This text needs the library, which the peer has loaded too."])
        return encoder

    def peer(strings: list[str]) -> list[Any]:
        return [row.offsets for row in backend.encode_batch(strings, add_special_tokens=False)]

    timings = _compare(bench, what, load, locate, peer, texts)
    return Row(f"Offsets: {what}", timings[0], "`tokenizers`", timings[1])


def _compare(
    bench: Bench,
    what: str,
    load: Callable[[], Any],
    encode: Callable[[Any, list[str]], pa.Array],
    peer: Callable[[list[str]], Any],
    texts: pa.Array,
) -> list[Timing]:
    results = {}

    def ours() -> Timing:
        results.pop("ours", None)
        # New strings each time, because Python keeps the UTF-8 form that the first reader makes.
        encoder, strings = load(), texts.to_pylist()
        return call(lambda: results.update(ours=encode(encoder, strings)))()

    def theirs() -> Timing:
        results.pop("theirs", None)
        strings = texts.to_pylist()
        gc.disable()  # Its many small objects would otherwise be charged for the collector's passes.
        try:
            return call(lambda: results.update(theirs=peer(strings)))()
        finally:
            gc.enable()

    encode(load(), ["Compiled and cached."])
    timings = bench.compare(ours, theirs)
    if results["ours"] != pa.array(results["theirs"], results["ours"].type):
        raise AssertionError(f"{what}: the results differ from the peer's")
    return timings
