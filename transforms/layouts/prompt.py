"""Rows for a language model: a prompt in its chat template, and perhaps the answer."""

import dataclasses
from dataclasses import dataclass
from typing import ClassVar

from transforms.encoders.hf_files import CHAT_TEMPLATE
from transforms.encoders.loading import Tokenizer
from transforms.errors import ConfigError
from transforms.layouts.assembler import Assembles
from transforms.layouts.base import Layout, Request

PROMPT = "prompt"  # The layout, and its only input format.
TEMPLATE_FILES = (CHAT_TEMPLATE, "tokenizer_config.json")


@dataclass(frozen=True)
class PromptLayout(Layout):
    takes_prompt: ClassVar[bool] = True

    def assembler(self, request: Request) -> Assembles:
        from transforms.layouts.prompt_assembler import PromptAssembler
        from transforms.prompts.tokenizer import prompt_tokenizer

        return PromptAssembler(prompt_tokenizer(request.encoder, request.wording), request.max_len)

    def adapt_tokenizer(self, tokenizer: Tokenizer) -> Tokenizer:
        from transforms.prompts.chat_template import FIXED_DATE

        files = template, settings = [tokenizer.contents.get(name, b"") for name in TEMPLATE_FILES]
        # Without that file, the model would pass for one that has no chat template.
        if tokenizer.may_lack_files and not template and b'"chat_template"' not in settings:
            raise ConfigError(
                f"the hub cannot be reached, and its cache may lack the chat template of {tokenizer.name}. Try again "
                "online, or give the model's folder."
            )
        if not any(b"strftime_now" in content for content in files):
            return tokenizer
        note = (
            f"the chat template of {tokenizer.name} asks for today's date. It is given {FIXED_DATE:%Y-%m-%d}, so that "
            "the ids are the same on any day."
        )
        return dataclasses.replace(tokenizer, note=" ".join(filter(None, [tokenizer.note, note])))
