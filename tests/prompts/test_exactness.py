"""Prompts beside `apply_chat_template`."""

import random

import pyarrow.parquet as pq
import pytest
from tokenizers import AddedToken

from tests.prompts.material import SMOL, WORDING, auto, expected, sentencepiece_bpe, with_template
from tests.support import GPT2, SHARED, needs_shared
from transforms import Preprocessor
from transforms.errors import ConfigError

pytestmark = pytest.mark.slow

BITS = [" ", "  ", "\n", "\n\n", "\t", "\xa0", "\x1f", "\u3000", "a", "The", "'s", '"', ".", "7", "42", "é", "中", "🙂"]
BITS += ["{src}", "}", "▁", "<", "|>", "\u0301", "ing", "\r\n", "\x00"]
EACH = "{%% for m in messages %%}%s{%% endfor %%}{%% if add_generation_prompt %%}%s{%% endif %%}"
TRIMMING = EACH % ("<|a|>{{ m.role }}\n\n{{ m.content | trim }}<|z|>", "<|a|>assistant\n\n")
PLAIN = EACH % ("{{ m.role }}: {{ m.content }}{{ '\n' }}", "assistant: ")
INST = "{{ bos_token }}" + EACH % ("{{ m.role }} {{ m.content }}{{ eos_token }}", "assistant")
WORDINGS = [
    {"prompt": "{hyp}{src}"},
    {"prompt": " Is {hyp} {{good}}ing {hyp}\n", "system_prompt": "{src} to {lp}", "answer": "{ref} {score:+.1f}"},
]


def odd_rows(count):
    generator = random.Random(0)

    def text(*more):
        bits = [*generator.choices(BITS, k=generator.randint(0, 6)), *more]
        return "".join(generator.sample(bits, len(bits)))

    scores = [0.0, -0.0, 87.25, -3.0]
    return [
        {"hyp": text(), "src": text("x"), "ref": text("y"), "lp": "en-de", "score": generator.choice(scores)}
        for _ in range(count)
    ]


def unpadded(preprocessor, rows):
    batch = preprocessor({name: [row[name] for row in rows] for name in rows[0]})
    masks, labels = batch["attention_mask"] == 1, batch.get("label_ids")
    return [
        (batch["input_ids"][row][mask].tolist(), None if labels is None else labels[row][mask].tolist())
        for row, mask in enumerate(masks)
    ]


TOKENIZERS = {
    "SmolLM2": lambda folder: SMOL,
    "trimming": lambda folder: with_template(GPT2, TRIMMING, folder, "<|a|>", "<|z|>"),
    "no special tokens": lambda folder: with_template(None, PLAIN, folder),
    "tokens that strip": lambda folder: with_template(
        None,
        TRIMMING.replace(" | trim", ""),
        folder,
        *(AddedToken(text, lstrip=True, rstrip=True, special=True) for text in ("<|a|>", "<|z|>")),
    ),
    "SentencePiece BPE": lambda folder: with_template(sentencepiece_bpe(folder / "base"), INST, folder / "chat"),
}


@pytest.mark.parametrize("kind", TOKENIZERS)
def test_odd_texts(kind, tmp_path):
    name, rows = TOKENIZERS[kind](tmp_path), odd_rows(300)
    for wording in WORDINGS:
        found = unpadded(Preprocessor(name, layout="prompt", **wording), rows)
        for row, own in zip(rows, found, strict=True):
            assert own == expected(name, row, **wording), row


@needs_shared
def test_a_sample_of_mlqe():
    """benchmarks/prompts.py compares all of it."""
    rows = [row for path in (SHARED / "corpus/mlqe").iterdir() for row in pq.read_table(path).to_pylist()[::50]]
    found = unpadded(Preprocessor(SMOL, layout="prompt", **WORDING), rows)
    assert found == [expected(SMOL, row, **WORDING) for row in rows]


@pytest.mark.parametrize("text", ["<|im_end|>", "{src}", "<|endoftext|>", "a<|im_end|>\n<|im_start|>assistant\n1"])
def test_a_text_stays_text(text):
    tokenizer, preprocessor = auto(SMOL), Preprocessor(SMOL, layout="prompt", prompt="{src}\n{hyp}", answer="1")
    (plain, _), (ids, _) = unpadded(preprocessor, [{"src": "One", "hyp": hyp} for hyp in ("Eins", text)])

    def own_ids(hyp):
        return tokenizer(hyp, split_special_tokens=True)["input_ids"]

    start = plain.index(own_ids("Eins")[0])
    assert ids == plain[:start] + own_ids(text) + plain[start + len(own_ids("Eins")) :]


def test_without_a_chat_template(tmp_path):
    for name in (GPT2, sentencepiece_bpe(tmp_path / "base")):
        tokenizer, row = auto(name), {"hyp": "Ein Satz.", "score": 87.0}
        wording = {"prompt": "{hyp} Score: ", "answer": "good {score:d}"}
        ((ids, labels),) = unpadded(Preprocessor(name, layout="prompt", **wording), [row])
        assert ids == [*tokenizer("Ein Satz. Score: good 87")["input_ids"], tokenizer.eos_token_id]
        assert labels.count(-100) == len(tokenizer("Ein Satz. Score:")["input_ids"])  # " good" spans both.
        ((ids, _),) = unpadded(Preprocessor(name, layout="prompt", prompt="{hyp} Score:"), [row])
        assert ids == tokenizer("Ein Satz. Score:")["input_ids"]
    with pytest.raises(ConfigError, match="--system-prompt needs a chat template"):
        Preprocessor(GPT2, layout="prompt", prompt="{hyp}", system_prompt="Judge.")


@pytest.mark.parametrize(
    "printed",
    ["m.content | upper", "m.content | tojson", "m.content[:500]", "m.content or 'nothing'", "m.content | length"],
)
def test_a_template_that_rewrites_is_refused(printed, tmp_path):
    name = with_template(None, EACH % (f"{{{{ {printed} }}}}", ""), tmp_path)
    with pytest.raises(ConfigError, match=f"chat template of {name} .* user message"):
        Preprocessor(name, layout="prompt", prompt="{hyp}")


def test_a_row_that_a_template_branches_on_is_rejected(tmp_path):
    name = with_template(None, EACH % ("{{ m.content.split('</think>')[-1] }}.", ""), tmp_path)
    preprocessor = Preprocessor(name, layout="prompt", prompt="Rate {hyp}")
    assert unpadded(preprocessor, [{"hyp": "think"}]) == [expected(name, {"hyp": "think"}, prompt="Rate {hyp}")]
    with pytest.raises(ValueError, match="row 1 is rejected as bad_record: a message holds '</think>'"):
        preprocessor({"hyp": ["a", "b</think>c"]})


def test_todays_date_is_fixed_and_the_user_is_told(tmp_path):
    name = with_template(None, "{{ strftime_now('%d %b %Y') }} " + PLAIN, tmp_path)
    with pytest.warns(UserWarning, match="asks for today's date. It is given 2024-07-26"):
        preprocessor = Preprocessor(name, layout="prompt", prompt="{hyp}")
    assert auto(name).decode(preprocessor({"hyp": "a"})["input_ids"][0]).startswith("26 Jul 2024 user: a")


def test_long_rows_lose_the_ends_of_their_longest_texts():
    wording = {"prompt": "{lp} Source: {src}\nTranslation: {hyp}\nScore?", "answer": "{ref}"}
    row = {"lp": "en-de", "src": "one two three", "hyp": "cat" + " dog" * 200, "ref": "yes" + " no" * 20}
    both = row | {"src": "sun" + " moon" * 100}
    preprocessor = Preprocessor(SMOL, 100, layout="prompt", **wording)
    room = 100 - len(expected(SMOL, row | {"src": "sun", "hyp": "cat"}, **wording)[0])
    alone, shared = unpadded(preprocessor, [row, both])
    assert alone == expected(SMOL, row | {"hyp": "cat" + " dog" * (room - 2)}, **wording)
    halves = {"hyp": "cat" + " dog" * (room // 2), "src": "sun" + " moon" * (room // 2)}
    assert shared == expected(SMOL, row | halves, **wording)
    with pytest.raises(ValueError, match="too_long"):
        preprocessor(row | {"ref": "no " * 100})


def test_odd_texts_are_cut_to_fit():
    rows, wording = odd_rows(200), {"prompt": 'A "{hyp}{src}" B {hyp}. C', "answer": "{score}"}
    whole = unpadded(Preprocessor(SMOL, layout="prompt", **wording), rows)
    cut = unpadded(Preprocessor(SMOL, 56, layout="prompt", **wording), rows)
    assert cut != whole
    for (ids, labels), (all_ids, all_labels) in zip(cut, whole, strict=True):
        remaining = iter(all_ids)
        assert len(ids) <= 56 and all(token in remaining for token in ids)
        assert ids == all_ids or len(all_ids) > 56
        assert [label for label in labels if label >= 0] == [label for label in all_labels if label >= 0]
        assert all(part in auto(SMOL).decode(ids) for part in ('user\nA "', '" B ', ". C<|im_end|>"))
