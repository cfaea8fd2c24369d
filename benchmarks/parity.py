"""Compares both engines with their libraries on every distinct text of the three corpora. It is not timed."""

import sys
from collections.abc import Iterator

import pyarrow as pa
import sentencepiece

from benchmarks import corpora
from benchmarks.encoders import model_file
from benchmarks.harness import T5, XLMR, Bench, Row
from transforms import load_encoder

STEP = 50_000


def run(bench: Bench) -> Iterator[Row]:
    from transformers import AutoTokenizer

    folders = (bench.shared / "corpus/mlqe", bench.wmt22, bench.large)
    texts = corpora.distinct_texts(path for folder in folders for path in folder.glob("*.parquet"))
    for name in (XLMR, T5):
        library, auto = sentencepiece.SentencePieceProcessor(str(model_file(name))), AutoTokenizer.from_pretrained(name)
        markers = [token for token in auto.all_special_tokens if token != auto.unk_token]
        engines = {
            "sentencepiece": (load_encoder(model_file(name)), library.encode),
            "transformers": (
                load_encoder(name, "transformers"),
                lambda part, auto=auto: auto(part, verbose=False)["input_ids"],
            ),
        }
        for engine, (encoder, peer) in engines.items():
            differing = []
            for start in range(0, len(texts), STEP):
                part = texts[start : start + STEP].to_pylist()
                ours, theirs = encoder.encode(part), pa.array(peer(part), pa.list_(pa.int32()))
                if ours != theirs:
                    differing += [text for text, a, b in zip(part, ours, theirs, strict=True) if a != b]
            unexplained = [text for text in differing if not any(marker in text for marker in markers)]
            if unexplained:
                raise AssertionError(f"{name}, {engine}: {len(unexplained)} texts differ, such as {unexplained[0]!r}")
            apart = f", apart from {len(differing)} that spell a marker" * bool(differing)
            print(f"{name}, {engine}: {len(texts):,} texts have the library's ids{apart}", file=sys.stderr)
    return iter(())
