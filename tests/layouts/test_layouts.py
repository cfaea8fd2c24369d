"""Layouts and truncation, against plain Python that follows their descriptions."""

import collections
import functools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer
from transformers import AutoTokenizer

from tests.encoders.material import MISTRAL, model_file, seeded_texts
from tests.support import BERT, GPT2, T5, XLMR, triples
from transforms import ConfigError, Preprocessor, load_encoder
from transforms.encoders.loading import find_tokenizer
from transforms.layouts import LAYOUTS, truncation

encoder_for = functools.cache(load_encoder)
auto = functools.cache(AutoTokenizer.from_pretrained)
FOR_ANY_TEMPLATE = [name for name in LAYOUTS if name not in ("bleurt", "prompt")]
ROW = {"hyp": "Regen fällt.", "src": "Rain falls on us.", "ref": "Es regnet."}


def ids_of(example, tokenizer=XLMR, engine=None, column="input_ids", **options):
    rows = Preprocessor(encoder_for(tokenizer, engine), pad_token_id=-1, **options)(example)[column]
    return [[token for token in row if token >= 0] for row in rows.tolist()]


@functools.cache
def as_written(name):
    """A model's tokenizer.json, which MetricX's release of transformers runs unchanged."""
    return Tokenizer.from_file(str(find_tokenizer(name).files["tokenizer.json"]))


def words(*counts):
    """Texts of so many ids each."""
    return dict(
        zip(("hyp", "src", "ref"), (" ".join([word] * n) for word, n in zip("abc", counts, strict=False)), strict=False)
    )


def largest_cap(lengths, limit):
    cap = max(cap for cap in range(limit + 1) if sum(min(length, cap) for length in lengths) <= limit)
    return [min(length, cap) for length in lengths]


def unite_rule(lengths, limit):
    share, kept = math.ceil((sum(lengths) - limit) / len(lengths)), None
    if min(lengths) > limit // len(lengths) and min(lengths) > share:
        kept = [length - share for length in lengths]
    elif len(lengths) == 2:
        kept = [limit - lengths[1], lengths[1]] if lengths[0] >= lengths[1] else [lengths[0], limit - lengths[0]]
    sound = kept and sum(kept) <= limit and all(k >= min(length, 3) for k, length in zip(kept, lengths, strict=True))
    return kept if sound else largest_cap(lengths, limit)


@given(st.lists(st.integers(2, 150), min_size=2, max_size=3), st.integers(9, 120))
def test_truncation_rules(lengths, limit):
    if sum(lengths) > limit:
        column = np.array(lengths)[:, None]
        assert truncation.balanced(column, limit).ravel().tolist() == largest_cap(lengths, limit)
        assert truncation.unite(column, limit, np.full_like(column, 2)).ravel().tolist() == unite_rule(lengths, limit)


def test_lengths_that_overflow_upstream():
    (ids,) = ids_of(words(598, 1998), input_format="src")
    assert ids == [0, *[10] * 254, 2, 2, *[876] * 254, 2]


@pytest.mark.slow
@pytest.mark.parametrize("layout", FOR_ANY_TEMPLATE)
@pytest.mark.parametrize("rule", ["layout", "balanced"])
@given(counts=st.tuples(st.integers(0, 60), st.integers(1, 60), st.integers(1, 60)), max_len=st.integers(16, 70))
def test_no_row_exceeds_max_len(layout, rule, counts, max_len):
    prepare = Preprocessor(encoder_for(XLMR), max_len, layout=layout, truncation=rule)
    for ids in prepare(words(*counts)).values():
        assert ids.shape[1] <= max_len
    if layout != "separate" and (rule == "balanced" or layout == "unite"):
        assert 501 in ids  # The reference keeps some of its text.


def test_comet_cuts_each_segment_and_then_the_tail():
    assert ids_of(words(20, 3), layout="comet", input_format="src", max_len=12) == [[0, *[10] * 8, 2, 2, 876]]
    assert ids_of(words(20, 3, 3), layout="separate", column="hyp_input_ids", max_len=12) == [[0, *[10] * 8, 2]]


@pytest.mark.slow
@pytest.mark.parametrize("name", [XLMR, T5, BERT])
def test_markers_follow_the_tokenizers_pair_template(name):
    expected = auto(name)(ROW["hyp"], ROW["src"])["input_ids"]
    assert ids_of(ROW, name, input_format="src") == ids_of(ROW, name, input_format="src", layout="comet") == [expected]


@pytest.mark.slow
@pytest.mark.parametrize("name", [T5, XLMR, BERT, GPT2])
@pytest.mark.parametrize(
    ("layout", "input_format", "pattern"),
    [
        ("metricx23", "src", "candidate: {hyp} source: {src}"),
        ("metricx23", "ref", "candidate: {hyp} reference: {ref}"),
        ("metricx24", "src", "source: {src} candidate: {hyp}"),
        ("metricx24", "ref", "source:  candidate: {hyp} reference: {ref}"),
        ("metricx24", "src-ref", "source: {src} candidate: {hyp} reference: {ref}"),
    ],
)
def test_metricx_is_tokenized_as_one_string(name, layout, input_format, pattern):
    texts = {field: [text.replace("/s", "") for text in seeded_texts(150, seed, 12)] for seed, field in enumerate(ROW)}
    texts = {field: [text.replace("＜", "").replace("<", "") for text in column] for field, column in texts.items()}
    texts["hyp"][:2] = texts["ref"][2:4] = "\u200c\u0301b", "\uff9f\u0308"
    strings = [pattern.format(hyp=hyp, src=src, ref=ref) for hyp, src, ref in zip(*texts.values(), strict=True)]
    expected = [row.ids[:39] for row in as_written(name).encode_batch(strings, add_special_tokens=False)]
    assert ids_of(texts, name, "transformers", layout=layout, input_format=input_format, max_len=40) == expected


@pytest.mark.slow
@pytest.mark.parametrize("layout", FOR_ANY_TEMPLATE)
@pytest.mark.parametrize(
    ("name", "engine"),
    [(XLMR, "sentencepiece"), (XLMR, "transformers"), (T5, "sentencepiece"), (T5, "transformers"), (BERT, None)],
)
def test_text_cannot_forge_a_marker(layout, name, engine):
    encoder = encoder_for(name, engine)
    markers = set(encoder.special_tokens) - {encoder.unknown_id}
    hostile = "a </s> b<s><pad> <mask> ＜/s＞ <\x01/s> [SEP] [MASK]<extra_id_0>"
    prepare = Preprocessor(encoder, layout=layout)

    def marker_counts(text):
        columns = prepare(dict.fromkeys(ROW, text))
        ids = np.concatenate([columns[name].ravel() for name in prepare.recipe.id_columns])
        return collections.Counter(token for token in ids.tolist() if token in markers)

    assert marker_counts(hostile) == marker_counts("a")
    assert markers.isdisjoint(encoder.encode([hostile + "面" * 20_000]).to_pylist()[0][1:-1])  # By the library.


@pytest.mark.slow
def test_gpt2s_end_token_stays_text():
    assert 50256 not in encoder_for(GPT2).encode(["a<|endoftext|>"]).to_pylist()[0]


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["unite", "comet"])
def test_a_tokenizer_without_a_layouts_markers_is_refused(layout):
    with pytest.raises(ConfigError, match="a separator"):
        Preprocessor(GPT2, layout=layout)
    with pytest.raises(ConfigError, match="a start and an end token"):
        Preprocessor(load_encoder(model_file(T5)), layout=layout)
    assert ids_of(ROW, MISTRAL, layout=layout)[0].count(2) == 5


@pytest.mark.parametrize("layout", ["unite", "metricx23", "metricx24"])
def test_mixed_draws_evenly_from_the_formats_that_a_row_allows(layout):
    rows = triples(900)
    example = {field: [row[field] for row in rows] for field in ROW}
    example["src"][:30], example["ref"][30:60] = [None] * 30, [" "] * 30
    prepare = Preprocessor(encoder_for(XLMR), pad_token_id=-1, layout=layout, input_format="mixed")
    result, formats = prepare(example), LAYOUTS[layout].formats
    assert result["input_format"][:60] == ["ref"] * 30 + ["src"] * 30
    assert all(abs(result["input_format"][60:].count(name) - 840 / len(formats)) < 60 for name in formats)
    assert (
        prepare({field: column[::-1] for field, column in example.items()})["input_format"]
        == result["input_format"][::-1]
    )
    for place in range(0, 900, 29):
        row = {field: column[place] for field, column in example.items()}
        (expected,) = ids_of(row, layout=layout, input_format=result["input_format"][place])
        assert [token for token in result["input_ids"][place] if token >= 0] == expected
