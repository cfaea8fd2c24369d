"""Chat tokenizers of several kinds, and what transformers makes of a row."""

import functools
import importlib.resources

from tokenizers import ByteLevelBPETokenizer
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from tests.support import triples
from transforms.encoders.hf_auto_tokenizer import load_auto

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
WORDING = {"prompt": 'Rate this {lp} translation.\nSource: "{src}"\n\nTranslation: {hyp}', "answer": "{score:.0f}"}

auto = functools.cache(AutoTokenizer.from_pretrained)


def _tiny():
    trained = ByteLevelBPETokenizer()
    trained.train_from_iterator([f"{row['src']}:  \n\n" for row in triples(20)], vocab_size=300, show_progress=False)
    return PreTrainedTokenizerFast(tokenizer_object=trained._tokenizer)


def with_template(name, template, folder, *tokens):
    """With no `name`, a tiny BPE tokenizer, which is quick to save and load."""
    tokenizer = AutoTokenizer.from_pretrained(name) if name else _tiny()
    tokenizer.add_tokens(list(tokens), special_tokens=True)
    tokenizer.chat_template = template
    tokenizer.save_pretrained(folder)
    return str(folder)


def sentencepiece_bpe(folder):
    """Mistral's first tokenizer, as a model folder."""
    model = importlib.resources.files("mistral_common") / "data/tokenizer.model.v1"
    settings = b'{"tokenizer_class": "LlamaTokenizer", "legacy": false, "add_bos_token": true}'
    load_auto({"tokenizer.model": model.read_bytes(), "tokenizer_config.json": settings}, "v1").save_pretrained(folder)
    return str(folder)


def messages(row, prompt, system_prompt=None, answer=None):
    written = {"system": system_prompt, "user": prompt, "assistant": answer}
    return [{"role": role, "content": text.format(**row)} for role, text in written.items() if text]


def expected(name, row, **wording):
    """The row's ids and labels."""
    tokenizer, chat = auto(name), messages(row, **wording)
    if not wording.get("answer"):
        return tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=True)["input_ids"], None
    ids = tokenizer.apply_chat_template(chat, return_dict=True)["input_ids"]
    border = len(tokenizer.apply_chat_template(chat[:-1], add_generation_prompt=True, tokenize=False))
    whole = tokenizer.apply_chat_template(chat, tokenize=False)
    offsets = tokenizer(whole, add_special_tokens=False, return_offsets_mapping=True)["offset_mapping"]
    return ids, [token if end > border else -100 for token, (_, end) in zip(ids, offsets, strict=True)]
